//! One run, inside the lab or attached to a cluster. [`Run::play`] tells it from top to bottom.

mod clean_up;
mod clients;
mod data;
mod dumps;
mod error;
mod ladder;
mod launch;
mod logs;
mod process;
mod recorder;
mod replicas;
mod scratch;
mod secrets;
mod select;
mod servers;
mod set_up;
mod settle;
mod step;
mod stuck;
mod verify;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use faultgauge_faults::Lab;
use faultgauge_plan::LoadPlan;
use faultgauge_record::{Event, Phase, Sink};
use faultgauge_workloads::{Failure, Load, Security};
use futures_util::future::join_all;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

pub use process::{run_job, try_lab};

use crate::job::Job;
use crate::observe::Observers;
use clients::Clients;
use data::Data;
use error::{Context, RunError};
use recorder::Recorder;
use servers::Servers;

struct Run {
    job: Arc<Job>,
    security: Security,
    folder: PathBuf,
    recorder: Arc<Recorder>,
    servers: Arc<Servers>,
    lab: Lab,
    observers: Observers,
    clients: Clients,
    data: Data,
    /// A step asks for the run to end before its time.
    cut_short: Notify,
    /// From here on no step starts.
    time_is_up: AtomicBool,
    /// Whether the last readings have been taken too, so that faults are to heal.
    over: watch::Sender<bool>,
    /// How often threads and sockets have been dumped.
    dumps: tokio::sync::Mutex<usize>,
}

impl Run {
    /// Builds the network and starts the clients' processes, but no server yet.
    async fn build(
        job: Arc<Job>,
        security: Security,
        folder: &Path,
        recorder: &Arc<Recorder>,
        load_thread: tokio::runtime::Handle,
    ) -> Result<Self, RunError> {
        recorder.event(Event::Phase(Phase::SetUp));
        let sink: Arc<dyn Sink> = recorder.clone();
        let servers = Arc::new(Servers::new(
            Arc::clone(&job),
            security.clone(),
            folder,
            Arc::clone(&sink),
        ));
        let lab = launch::lab_for(&job.plan, folder, servers.clone(), Arc::clone(&sink)).await?;
        Ok(Self {
            observers: servers.observe(&lab),
            clients: Clients::start(
                &job,
                &security,
                folder,
                &lab,
                load_thread,
                &servers.logs,
                sink,
            )
            .await?,
            data: Data::new(job.plan.data.clone()),
            job,
            security,
            folder: folder.to_owned(),
            recorder: Arc::clone(recorder),
            servers,
            lab,
            cut_short: Notify::new(),
            time_is_up: AtomicBool::new(false),
            over: watch::Sender::new(false),
            dumps: Default::default(),
        })
    }

    /// Gives the record's last event.
    async fn execute(&self) -> Event {
        let last = tokio::select! {
            biased;
            reason = self.until_unsafe() => Event::Halted { reason },
            last = self.play() => last,
            never = self.watch_for_stuck() => match never {},
        };
        self.dump_if_left_stuck(&last).await;
        self.servers.logs.end();
        last
    }

    async fn until_unsafe(&self) -> String {
        match self.lab.kubernetes() {
            Some(kubernetes) => kubernetes.until_unsafe().await,
            None if self.job.plan.cluster.is_attached() => std::future::pending().await,
            None => scratch::until_nearly_full().await,
        }
    }

    async fn play(&self) -> Event {
        let plan = &self.job.plan;
        if let Err(failure) = self.get_ready().await {
            return failure;
        }

        // Steps, loads and the clock run side by side. Each waits for its own moment.
        self.recorder.event(Event::Phase(Phase::Running));
        let loads = plan.loads.iter().zip(&self.clients.loads);
        let loads = join_all(loads.map(|(plan, load)| self.start_load(plan, load)));
        let steps = plan.steps.iter().enumerate();
        let steps = join_all(steps.map(|(index, step)| step::execute(self, index, step)));
        let clock = async {
            tokio::select! {
                () = self.wait_for_the_end() => {}
                () = self.cut_short.notified() => {}
            }
            self.clients.loads.iter().for_each(Load::stop);
            self.time_is_up.store(true, Ordering::Relaxed);
            self.recorder.event(Event::TimeUp);
            self.observers.read_all().await;
            self.recorder.event(Event::Phase(Phase::Verifying));
            // Each step that still holds a fault now heals it.
            self.over.send_replace(true);
            join_all(self.clients.loads.iter().map(Load::drain)).await;
        };
        tokio::join!(biased; loads, steps, clock);
        self.lab.until_started().await;

        self.dump_if_a_client_is_stuck().await;
        self.verify().await;
        Event::Phase(Phase::Done)
    }

    async fn start_load(&self, plan: &LoadPlan, load: &Load) {
        let at = plan.at.clone().unwrap_or_default();
        let start = async {
            self.recorder.reach(&at).await;
            load.start_from(Some(self.recorder.time_of(&at).await));
        };
        self.unless_over(start).await;
    }

    /// The loads know their end in advance, so a busy main thread cannot make them overrun it.
    async fn wait_for_the_end(&self) {
        let duration = &self.job.plan.duration;
        let end = self.recorder.time_of(duration).await;
        self.clients.loads.iter().for_each(|load| load.end_at(end));
        self.recorder.reach(duration).await;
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

/// For requests that may come too early. It gives the last error once the time is up.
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

/// The same for a client's requests. It gives up at once on an error that would only come again.
async fn keep_asking<T, F: Future<Output = Result<T, Failure>>>(
    within: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let until_final = || async {
        attempt()
            .await
            .map(Ok)
            .or_else(|why| if why.is_final { Ok(Err(why)) } else { Err(why) })
    };
    retry(within, until_final).await?
}
