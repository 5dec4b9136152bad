//! Waits for the cluster to settle, and for its clients to recover.

use std::time::Duration;

use faultgauge_faults::Unsettled;
use faultgauge_plan::spec::system::Source;
use faultgauge_plan::{Action, Hold, single_op_workload};
use faultgauge_record::{DefaultCheck, Event, Mark, Moment, SignalSource, Sink, Span};
use faultgauge_workloads::{OpKind, try_fresh};
use tokio::time::{Instant, sleep};

use super::{Context, Run, RunError};

const SETTLES_WITHIN: Duration = Duration::from_secs(90);
/// Large data gets longer. It is a third of what the slowest built-in system opens on two slow cores.
const BUCKETS_PER_SECOND: u64 = 20;
/// A cluster has to stay quiet for three periods of its slowest source, within these limits.
const QUIET_FOR: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1500)];
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
const TELLS_EVERY: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(50);

impl Run {
    /// Waits until every running server is ready, nothing is left to repair and all data answers.
    pub(super) async fn settle(&self) -> Result<(), Unsettled> {
        self.settle_within(self.time_to_settle()).await
    }

    /// The same, but it does not wait to see whether that lasts, nor says why it waits.
    pub(super) async fn settle_for_now(&self) -> Result<(), Unsettled> {
        self.stay_quiet(Duration::ZERO, self.time_to_settle()).await
    }

    fn time_to_settle(&self) -> Duration {
        let data = self.data.all();
        let buckets: usize = data.iter().map(|data| data.bucket_count()).sum();
        let usual = SETTLES_WITHIN + Duration::from_secs(buckets as u64 / BUCKETS_PER_SECOND);
        self.patience().unwrap_or(usual)
    }

    /// What is left of the scenario's patience, which runs from the last healing. It is not for set-up.
    pub(super) fn patience(&self) -> Option<Duration> {
        let Span(whole) = self.job.plan.patience.filter(|_| self.has_begun())?;
        let left = whole.saturating_sub(self.lab.calm_for()).max(whole / 4);
        Some(Duration::from_secs(left.as_secs().max(2)))
    }

    /// Waits for the faults to heal, and then this long for the cluster and the loads to get over them.
    pub(super) async fn recover(&self, within: Duration) -> Result<(), RunError> {
        until(|| (!self.is_a_step_at_work()).then_some(())).await;
        let (began, plan) = (Instant::now(), &self.job.plan);
        // An operation that hangs shows only once it has timed out.
        let timeouts = plan.loads.iter().map(|load| load.workload.timeout);
        let mut shows_within = timeouts.max().unwrap_or_default().min(within / 2);
        let is_whole = !self.lab.nodes().iter().any(|node| node.is_gone());
        let recovered = async {
            match is_whole {
                true => self.settle_within(within).await?,
                // It will never settle, and has yet to notice the loss.
                false => shows_within = within / 2,
            }
            loop {
                let (waited, is_patient) = (began.elapsed(), began.elapsed() < within / 3);
                match self.recorder.read(|it| it.recovering_load(is_patient)) {
                    None if waited >= shows_within => return Ok(()),
                    Some(load) if waited >= within => {
                        return Err(RunError::Unrecovered(Span(within), load));
                    }
                    _ => sleep(4 * POLL).await,
                }
            }
        };
        let minds = plan.default_checks.contains(&DefaultCheck::NoServerFails);
        tokio::select! {
            done = recovered => done,
            name = self.any_server_failed(), if minds => Err(RunError::ServerFailed(name.to_owned())),
        }
    }

    /// Whether a fault or an idle spell has begun, and is yet to end.
    fn is_a_step_at_work(&self) -> bool {
        let steps = self.job.plan.steps.iter().filter(|step| {
            matches!(step.action, Action::Fault { .. } | Action::Idle(_))
                && !step.never_heals()
                && !matches!(step.hold, Hold::ToTheEnd)
        });
        self.recorder.read(|analysis| {
            let has = |step: &str, mark| {
                let anchor = Some((step.to_owned(), mark));
                analysis.moment(&Moment { anchor, offset: 0 }).is_some()
            };
            (steps.map(|step| &step.spec.name))
                .any(|it| has(it, Mark::Start) && !has(it, Mark::End))
        })
    }

    pub(super) async fn settle_within(&self, within: Duration) -> Result<(), Unsettled> {
        self.stay_quiet(self.quiet_for(), within).await
    }

    async fn stay_quiet(&self, quiet_for: Duration, within: Duration) -> Result<(), Unsettled> {
        let deadline = Instant::now() + within;
        let mut quiet_since = Instant::now();
        let mut tell_at = Instant::now() + TELLS_EVERY;
        loop {
            let mut trouble = self.unsettled();
            if trouble.is_none() && quiet_since.elapsed() >= quiet_for {
                trouble = self.read_all_data().await.err().map(|why| why.to_string());
                if trouble.is_none() {
                    // A reading that hangs would leave its last good value standing.
                    self.observers.read_all().await;
                    trouble = self.unsettled();
                }
                if trouble.is_none() {
                    return Ok(());
                }
            }
            match trouble {
                Some(why) if Instant::now() >= deadline => {
                    return Err(Unsettled {
                        within: Span(within),
                        why,
                    });
                }
                Some(why) => {
                    quiet_since = Instant::now();
                    if quiet_since >= tell_at && !quiet_for.is_zero() {
                        tell_at = quiet_since + TELLS_EVERY;
                        let text = format!("the cluster has not settled yet: {why}");
                        self.recorder.event(Event::Note { text });
                    }
                }
                None => {}
            }
            sleep(POLL).await;
        }
    }

    /// In set-up no fault's effects are still to show, so two periods of the sources of `settled` will do.
    fn quiet_for(&self) -> Duration {
        let (system, signals) = (&self.job.plan.system, &self.job.plan.signals);
        let settled = signals
            .iter()
            .filter(|it| system.settled.contains(&it.name));
        let of_settled = settled.filter_map(|signal| match &signal.source {
            SignalSource::Series { source, .. } => system.source.get(source),
            _ => None,
        });
        let slowest = system.source.values().map(Source::period).max();
        let periods = match of_settled.map(Source::period).max() {
            Some(period) if !self.has_begun() => period.saturating_mul(2),
            _ => slowest.unwrap_or(Duration::MAX).saturating_mul(3),
        };
        periods.clamp(QUIET_FOR[0], QUIET_FOR[1])
    }

    fn has_begun(&self) -> bool {
        let start = self.recorder.read(|it| it.moment(&Moment::default()));
        start.is_some()
    }

    fn unsettled(&self) -> Option<String> {
        if let Some(node) = self
            .lab
            .nodes()
            .iter()
            .find(|node| node.is_starting() || (node.is_up() && !node.is_ready()))
        {
            return Some(format!("{} is not ready", node.name));
        }
        let system = &self.job.plan.system;
        system
            .settled
            .iter()
            .find_map(|name| match self.signal(name) {
                Some(0.0) => None,
                Some(value) => Some(format!("{}: {value}", system.signal[name].title)),
                None => Some(self.recorder.read(|analysis| {
                    let why = analysis.why_unread(name).map(|why| format!(": {why}"));
                    format!(
                        "{} cannot be read{}",
                        system.signal[name].title,
                        why.unwrap_or_default()
                    )
                })),
            })
    }

    /// A leader may be elected seconds before it has recovered its data, so each bucket is asked.
    pub(super) async fn read_all_data(&self) -> Result<(), RunError> {
        let (admin, plan) = (&self.clients.admin, &self.job.plan);
        let ops = admin.system.capabilities.ops();
        let data = self.data.all();
        for data in data.iter().filter(|data| data.bucket_count() > 0) {
            let kind = match data.log {
                true => OpKind::BucketQuery,
                false => OpKind::Read,
            };
            let Some(read) = ops.iter().find(|op| op.kind == kind) else {
                return Ok(());
            };
            let reads = single_op_workload(
                plan.loads.len(),
                Some(read.clone()),
                Some(data.clone()),
                ANSWERS_WITHIN,
            );
            let answered = try_fresh(&reads, admin).await;
            answered.context(format_args!("`{}` does not answer reads", data.name))?;
        }
        Ok(())
    }

    pub(super) fn signal(&self, name: &str) -> Option<f64> {
        self.recorder.read(|analysis| analysis.signal_total(name))
    }
}

pub(super) async fn until<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = probe() {
            return found;
        }
        sleep(POLL).await;
    }
}
