//! One run, inside the lab. [`Run::conduct`] tells it from top to bottom.

mod clients;
mod dumps;
mod inner;
mod recorder;
mod select;
mod servers;
mod step;
mod verify;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Lab;
use faultgauge_record::{Event, Phase, Sink, Span};
use faultgauge_workloads::Load;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

pub use inner::{run_job, try_lab};

use crate::job::Job;
use crate::observe::Observers;
use crate::plan::LoadPlan;
use clients::Clients;
use recorder::Recorder;
use servers::Servers;

const SETTLES_WITHIN: Duration = Duration::from_secs(90);
const CONNECTS_WITHIN: Duration = Duration::from_secs(30);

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
        let places = job.plan.cluster.places(&job.plan.system);
        let lab = Lab::build(places, servers.clone(), Arc::clone(&sink))
            .await
            .map_err(|error| error.to_string())?;
        Ok(Self {
            observers: Observers::start(&job.plan.system, &lab, &sink),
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

        self.lab
            .start(self.lab.nodes())
            .await
            .map_err(|error| error.to_string())?;
        tokio::select! {
            set_up = self.set_up() => set_up?,
            name = self.any_server_failed() => return Err(format!("{name} failed during set-up")),
        }

        self.recorder.event(Event::Phase(Phase::Running));
        self.clients.connected().for_each(Load::start);
        let late_loads = try_join_all(plan.loads.iter().map(|load| self.start_late(load)));
        let steps = join_all(
            plan.steps
                .iter()
                .enumerate()
                .map(|(index, step)| step::play(self, index, step)),
        );
        let time = async {
            tokio::select! {
                () = self.recorder.reach(&plan.duration) => {}
                () = self.cut_short.notified() => {}
            }
            self.observers.read_all().await;
            self.clients.connected().for_each(Load::stop);
            self.recorder.event(Event::Phase(Phase::Verifying));
            self.over.send_replace(true);
            Ok(join_all(self.clients.connected().map(Load::drain)).await)
        };
        let (_, _, ledgers) = tokio::try_join!(late_loads, async { Ok(steps.await) }, time)?;

        // A probe that hung in the last seconds would pass for a client that never recovered.
        let probes = self
            .clients
            .external
            .iter()
            .map(|client| client.probe.responds());
        let probes_live = !join_all(probes).await.contains(&false);
        if probes_live
            && self
                .recorder
                .read(|analysis| analysis.summary().recovery_failed())
        {
            self.take_dumps().await;
        }
        self.verify(&ledgers).await;
        Ok(())
    }

    /// Creates the data and connects the loads, and leaves the cluster settled and freshly read.
    async fn set_up(&self) -> Result<(), String> {
        let (plan, chores) = (&self.job.plan, &self.clients.chores);
        let unsettled = |why: String| format!("the cluster did not settle during set-up: {why}");
        for data in &plan.data {
            let created = retry(CONNECTS_WITHIN, || {
                chores.native.create((chores.bootstrap)(), data)
            })
            .await;
            created.map_err(|error| format!("cannot create `{}`: {error}", data.name))?;
        }
        self.settle(SETTLES_WITHIN).await.map_err(unsettled)?;
        if !plan.loads.is_empty() {
            // The first use of each path loads classes for seconds, which is no fault's doing.
            let warmed = self.try_fresh_clients(CONNECTS_WITHIN).await;
            warmed.map_err(|why| format!("before any fault, {why}"))?;
        }
        let early_loads = plan.loads.iter().filter(|load| load.at.is_none());
        try_join_all(early_loads.map(|load| self.connect(load))).await?;
        self.observers.read_all().await;
        Ok(())
    }

    async fn any_server_failed(&self) -> &str {
        wait::until(|| {
            self.lab
                .nodes()
                .iter()
                .find(|node| node.has_failed())
                .map(|node| node.name.as_str())
        })
        .await
    }

    async fn connect(&self, load: &LoadPlan) -> Result<&Load, String> {
        let connected = retry(CONNECTS_WITHIN, || self.clients.connect(load)).await;
        connected.map_err(|error| {
            format!(
                "the load {} did not connect within {}: {error}",
                load.workload.name,
                Span(CONNECTS_WITHIN)
            )
        })
    }

    async fn start_late(&self, load: &LoadPlan) -> Result<(), String> {
        let Some(at) = &load.at else { return Ok(()) };
        let connect = async {
            self.recorder.reach(at).await;
            self.connect(load).await
        };
        self.unless_over(connect)
            .await
            .transpose()?
            .inspect(|load| load.start());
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
