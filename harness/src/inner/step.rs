//! Runs one step, from its moment to its last mark.
//!
//! Records `Step`, `Evidence`, `StepFailed` and `StepMissed`.

use std::pin::pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use faultgauge_faults::{FaultError, Injection, Node, Peers, StepControl, Unsettled};
use faultgauge_plan::{Action, Hold, StepPlan};
use faultgauge_record::{Event, Mark, Sink};
use faultgauge_workloads::{Load, once};
use futures_util::future::{BoxFuture, select};

use super::wait::Waiter;
use super::{Context, Run, RunError};

struct RunningStep<'a> {
    run: &'a Run,
    step: &'a StepPlan,
    targets: OnceLock<Vec<String>>,
    /// A bit for each that has been recorded.
    marks: AtomicU8,
}

/// Gives the servers what the faults need, before any has started.
pub(super) fn prepare(run: &Run) -> Result<(), RunError> {
    for StepPlan { spec, action, .. } in &run.job.plan.steps {
        let Action::Fault {
            fault, candidates, ..
        } = action
        else {
            continue;
        };
        let nodes = run.lab.nodes().iter();
        for node in nodes.filter(|node| candidates.contains(&node.name)) {
            fault
                .prepare(node)
                .context(format_args!("cannot prepare the step `{}`", spec.name))?;
            if fault.precedes_launch() && !spec.skip {
                fault.arm_before_launch(&spec.name, node);
            }
        }
    }
    Ok(())
}

/// A step that fails ends the run, since what was to follow it would test something else. An
/// optional one may miss.
pub(super) async fn execute(run: &Run, index: usize, step: &StepPlan) {
    let reached = run.unless_over(run.recorder.reach(&step.at)).await;
    if reached.is_none() || run.time_is_up.load(Ordering::Relaxed) {
        return;
    }
    let running = RunningStep {
        run,
        step,
        targets: OnceLock::new(),
        marks: AtomicU8::new(0),
    };
    let mut random = fastrand::Rng::with_seed(run.job.header.seed.wrapping_add(index as u64));
    match running.act(&mut random).await {
        Ok(()) if step.never_heals() => {}
        Ok(()) => running.healed(),
        Err(error) if step.optional && error.is_a_miss() => {
            running.fail(error.to_string());
            // What waits for its marks goes on.
            running.mark(Mark::Start);
            running.mark(Mark::On);
            running.healed();
        }
        Err(error) => {
            let (step, reason) = (step.spec.name.clone(), error.to_string());
            run.recorder.event(Event::StepFailed { step, reason });
            run.cut_short.notify_one();
        }
    }
}

impl RunningStep<'_> {
    async fn act(&self, random: &mut fastrand::Rng) -> Result<(), RunError> {
        let run = self.run;
        match &self.step.action {
            _ if self.step.spec.skip => {
                self.mark(Mark::Start);
                self.stay_on().await;
            }
            Action::Fault {
                fault,
                nodes,
                peers,
                against_clients,
                ..
            } => {
                let targets = run.targets(nodes, fault.fewest_targets(), random);
                let Some(targets) = run.unless_over(targets).await.transpose()? else {
                    return Err(RunError::EndedBefore("its servers were there"));
                };
                let is_bystander =
                    |node: &&Arc<Node>| targets.iter().all(|target| target.name != node.name);
                let nodes = match peers {
                    Some(peers) => run.select(peers, random).await?,
                    None => run
                        .lab
                        .nodes()
                        .iter()
                        .filter(is_bystander)
                        .cloned()
                        .collect(),
                };
                self.targets
                    .get_or_init(|| targets.iter().map(|node| node.name.clone()).collect());
                self.mark(Mark::Start);
                let peers = Peers {
                    nodes,
                    clients: *against_clients,
                };
                let injection = Injection {
                    step: &self.step.spec.name,
                    lab: &run.lab,
                    targets: &targets,
                    peers,
                    seed: random.u64(..),
                    control: self,
                };
                match fault.run(&injection).await {
                    // It was not confirmed, but what is to follow it still makes sense.
                    Err(FaultError::NoChance(why)) => self.fail(why),
                    outcome => outcome?,
                }
            }
            Action::FreshOp { workload, name } => {
                self.mark(Mark::Start);
                let what = (&workload.ops[0].0, workload.data.as_ref(), name.as_deref());
                let operation = once(workload.clone(), &run.clients.admin, name.clone());
                run.change_data(what, operation).await?;
                self.stay_on().await;
            }
            Action::OpVia {
                load,
                op,
                name,
                timeout,
            } => {
                self.mark(Mark::Start);
                let data = run.job.plan.loads[*load].workload.data.as_ref();
                let operation = self.load(*load).once(op.clone(), name.clone(), timeout.0);
                run.change_data((op, data, name.as_deref()), operation)
                    .await?;
                self.stay_on().await;
            }
            Action::Ladder(plan) => {
                self.mark(Mark::Start);
                let climb = run.climb(&self.step.spec.name, plan, self.load(plan.spec.load));
                let climbed = run.unless_over(climb).await;
                climbed.ok_or(RunError::EndedBefore("the ladder did"))??;
                self.stay_on().await;
            }
            Action::Idle(loads) => {
                self.mark(Mark::Start);
                let _idle = Vec::from_iter(loads.iter().map(|load| self.load(*load).idle()));
                self.stay_on().await;
            }
            Action::Wait { trigger, timeout } => {
                self.mark(Mark::Start);
                let waiter = Waiter {
                    step: &self.step.spec.name,
                    target: &self.targets,
                };
                let fired = run
                    .unless_over(run.wait_for(trigger, timeout.0, waiter, random))
                    .await;
                self.evidence(fired.ok_or(RunError::EndedBefore("the trigger fired"))??);
                self.stay_on().await;
            }
        }
        Ok(())
    }

    async fn stay_on(&self) {
        self.injected();
        self.hold().await;
    }

    fn load(&self, index: usize) -> &Load {
        &self.run.clients.loads[index]
    }

    fn fail(&self, reason: String) {
        let step = self.step.spec.name.clone();
        self.run.recorder.event(match self.step.optional {
            true => Event::StepMissed { step, reason },
            false => Event::StepFailed { step, reason },
        });
    }

    fn mark(&self, mark: Mark) {
        if self.marks.fetch_or(1 << mark as u8, Ordering::Relaxed) & 1 << mark as u8 != 0 {
            return;
        }
        let nodes = self.targets.get().cloned().unwrap_or_default();
        self.run.recorder.event(Event::Step {
            step: self.step.spec.name.clone(),
            mark,
            nodes,
        });
    }
}

#[async_trait]
impl StepControl for RunningStep<'_> {
    fn evidence(&self, text: String) {
        self.run.recorder.event(Event::Evidence {
            step: self.step.spec.name.clone(),
            text,
        });
    }

    fn injected(&self) {
        self.mark(Mark::On);
    }

    fn healed(&self) {
        self.mark(Mark::End);
    }

    async fn while_running(&self, wait: BoxFuture<'_, ()>) {
        self.run.unless_over(wait).await;
    }

    async fn hold_unless(&self, spent: BoxFuture<'_, ()>) {
        self.hold_with_overtime(spent, Box::pin(async {})).await;
    }

    async fn hold_with_overtime(&self, spent: BoxFuture<'_, ()>, overtime: BoxFuture<'_, ()>) {
        let held = async {
            match &self.step.hold {
                Hold::For(length) if length.0.is_zero() => {}
                Hold::For(length) => tokio::time::sleep(length.0).await,
                Hold::Until(moment) => self.run.recorder.reach(moment).await,
                Hold::ToTheEnd => std::future::pending().await,
            }
        };
        self.run.unless_over(select(pin!(held), spent)).await;
        self.run.unless_over(overtime).await;
        self.mark(Mark::Healing);
    }

    async fn settle(&self) -> Result<(), Unsettled> {
        self.run.settle().await
    }
}
