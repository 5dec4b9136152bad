//! Waits for the cluster to settle, and for the triggers of steps.

use std::time::Duration;

use faultgauge_faults::Unsettled;
use faultgauge_plan::spec::system::Source;
use faultgauge_plan::{Trigger, single_op_workload};
use faultgauge_record::{Event, Outcome, SignalKind, Sink, Span};
use faultgauge_workloads::{OpKind, try_fresh};
use futures_util::future::select_all;
use tokio::time::{Instant, sleep, timeout};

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
        let data = self.data.all();
        let buckets: usize = data.iter().map(|data| data.bucket_count()).sum();
        self.settle_within(
            SETTLES_WITHIN + Duration::from_secs(buckets as u64 / BUCKETS_PER_SECOND),
        )
        .await
    }

    async fn settle_within(&self, within: Duration) -> Result<(), Unsettled> {
        let deadline = Instant::now() + within;
        let sources = self.job.plan.system.source.values();
        let slowest = sources.map(Source::period).max().unwrap_or(Duration::MAX);
        let quiet_for = slowest.saturating_mul(3).clamp(QUIET_FOR[0], QUIET_FOR[1]);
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
                    if quiet_since >= tell_at {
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

    fn signal(&self, name: &str) -> Option<f64> {
        self.recorder.read(|analysis| analysis.signal_total(name))
    }

    /// Says what fired the trigger. Only what happens from now on counts.
    pub(super) async fn wait_for(
        &self,
        trigger: &Trigger,
        within: Duration,
        random: &mut fastrand::Rng,
    ) -> Result<String, RunError> {
        let late = |_| RunError::NoTrigger(Span(within));
        match trigger {
            Trigger::Settled => {
                self.settle_within(within).await?;
                Ok("nothing is left to repair".to_owned())
            }
            Trigger::Line { pattern, nodes } => {
                let nodes = match nodes {
                    Some(selectors) => self.select(selectors, random).await?,
                    None => self.lab.nodes().to_vec(),
                };
                let firsts = nodes.iter().map(|node| {
                    let mut watch = node.watch_lines(pattern.0.clone());
                    Box::pin(
                        async move { format!("{} logged: {}", node.name, watch.first().await) },
                    )
                });
                timeout(within, select_all(firsts))
                    .await
                    .map(|(line, ..)| line)
                    .map_err(late)
            }
            Trigger::Signal { name, min, max } => {
                let is_counter = self
                    .job
                    .plan
                    .signals
                    .iter()
                    .any(|signal| signal.name == *name && signal.kind == SignalKind::Counter);
                let reached = async {
                    let (base, verb) = if is_counter {
                        (until(|| self.signal(name)).await, "rose by")
                    } else {
                        (0.0, "is")
                    };
                    let in_bounds = |value: &f64| {
                        min.is_none_or(|min| *value >= min) && max.is_none_or(|max| *value <= max)
                    };
                    let value = until(|| Some(self.signal(name)? - base).filter(in_bounds)).await;
                    format!("{name} {verb} {value}")
                };
                timeout(within, reached).await.map_err(late)
            }
            Trigger::Outcome { load, outcome } => {
                let count = || -> u64 {
                    let ops = self
                        .recorder
                        .read(|analysis| analysis.snapshot().loads.swap_remove(*load).ops);
                    ops.iter()
                        .map(|op| match outcome {
                            Outcome::Ok => op.ok,
                            Outcome::Failed => op.failed,
                            Outcome::Unknown => op.unknown,
                        })
                        .sum()
                };
                let before = count();
                let more = timeout(
                    within,
                    until(|| Some(count() - before).filter(|more| *more > 0)),
                )
                .await
                .map_err(late)?;
                Ok(format!("operations that ended that way: {more}"))
            }
            Trigger::Moved(role) => {
                let before = self.servers.leader_of(role);
                let moved = until(|| {
                    self.servers
                        .leader_of(role)
                        .filter(|leader| Some(leader) != before.as_ref())
                });
                timeout(within, moved)
                    .await
                    .map(|leader| format!("{leader} leads now"))
                    .map_err(late)
            }
        }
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
