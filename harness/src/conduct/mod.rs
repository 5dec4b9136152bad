//! One run, inside the lab or attached to a cluster. [`Run::conduct`] tells it from top to bottom.

mod clean_up;
mod clients;
mod dumps;
mod inner;
mod ladder;
mod launch;
mod recorder;
mod select;
mod servers;
mod set_up;
mod step;
mod verify;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Lab;
use faultgauge_record::{Event, Phase, Sink};
use faultgauge_workloads::Load;
use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

pub use inner::{run_job, try_lab};

use crate::job::Job;
use crate::observe::Observers;
use clients::Clients;
use recorder::Recorder;
use servers::Servers;

const SETTLES_WITHIN: Duration = Duration::from_secs(90);

struct Run {
    job: Arc<Job>,
    folder: PathBuf,
    recorder: Arc<Recorder>,
    servers: Arc<Servers>,
    lab: Lab,
    observers: Observers,
    clients: Clients,
    /// A step asks for the run to end before its time.
    cut_short: Notify,
    /// Whether the run's time is up.
    over: watch::Sender<bool>,
}

impl Run {
    /// Builds the network and starts the clients' processes, but no server yet.
    async fn build(
        job: Arc<Job>,
        folder: &Path,
        recorder: &Arc<Recorder>,
        load_thread: tokio::runtime::Handle,
    ) -> Result<Self, String> {
        recorder.event(Event::Phase(Phase::SetUp));
        let sink: Arc<dyn Sink> = recorder.clone();
        let servers = Arc::new(Servers::new(Arc::clone(&job), folder, Arc::clone(&sink)));
        let lab = launch::lab_for(&job.plan, folder, servers.clone(), Arc::clone(&sink)).await;
        let lab = lab.map_err(|error| error.to_string())?;
        Ok(Self {
            observers: servers.observe(&lab),
            clients: Clients::start(&job, folder, &lab, load_thread, sink).await?,
            job,
            folder: folder.to_owned(),
            recorder: Arc::clone(recorder),
            servers,
            lab,
            cut_short: Notify::new(),
            over: watch::Sender::new(false),
        })
    }

    /// An error is the harness's own. What the cluster did wrong is in the record.
    async fn conduct(&self) -> Result<(), String> {
        let plan = &self.job.plan;

        self.launch().await?;
        tokio::select! {
            set_up = self.set_up() => set_up?,
            name = self.any_server_failed() => return Err(format!("{name} failed during set-up")),
        }

        // Steps, late loads and the clock run side by side. Each waits for its own moment.
        self.recorder.event(Event::Phase(Phase::Running));
        self.clients.connected().for_each(Load::start);
        let late_loads = try_join_all(plan.loads.iter().map(|load| self.start_late(load)));
        let steps = plan.steps.iter().enumerate();
        let steps = join_all(steps.map(|(index, step)| step::play(self, index, step)));
        let clock = async {
            tokio::select! {
                () = self.recorder.reach(&plan.duration) => {}
                () = self.cut_short.notified() => {}
            }
            self.observers.read_all().await;
            self.clients.connected().for_each(Load::stop);
            self.recorder.event(Event::Phase(Phase::Verifying));
            // Each step that still holds a fault now heals it.
            self.over.send_replace(true);
            join_all(self.clients.connected().map(Load::drain)).await;
        };
        tokio::try_join!(late_loads, steps.map(Ok), clock.map(Ok))?;
        self.lab.until_started().await;

        if self.has_stuck_client().await {
            self.take_dumps().await;
        }
        self.verify().await;
        Ok(())
    }

    /// `None` if the run's time is up first.
    async fn unless_over<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut over = self.over.subscribe();
        tokio::select! {
            biased;
            _ = over.wait_for(|over| *over) => None,
            done = work => Some(done),
        }
    }
}

/// For chores that may come too early. It gives the last error once the time is up.
async fn retry<T, E, F: Future<Output = Result<T, E>>>(
    within: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, E> {
    let deadline = Instant::now() + within;
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => {}
            result => return result,
        }
        sleep(Duration::from_millis(250)).await;
    }
}
