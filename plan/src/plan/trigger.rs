//! What a step can wait for.

use faultgauge_record::{Outcome, SignalKind};
use serde::{Deserialize, Serialize};

use super::Context;
use super::checks::{Scale, bound, bounds};
use super::system::known;
use crate::input::{Key, Pattern, Problem, Words};
use crate::spec::selector::Selector;
use crate::spec::step::{
    Wait, WaitForLine, WaitForMove, WaitForOutcome, WaitForSignal, WaitForStatement,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Settled,
    /// The faults have healed, the cluster has settled and the loads work.
    Recovered,
    /// A line of one of this share of the log statements.
    Statement {
        share: f64,
        nodes: Option<Vec<Selector>>,
    },
    /// `nodes` is `None` for every server.
    Line {
        pattern: Pattern,
        nodes: Option<Vec<Selector>>,
    },
    Signal {
        name: String,
        min: Option<f64>,
        max: Option<f64>,
    },
    Outcome {
        load: usize,
        outcome: Outcome,
    },
    Moved(String),
}

/// Also says in words what is waited for.
pub(super) fn plan(
    context: &Context<'_>,
    key: &Key,
    wait: Wait,
) -> Result<(String, Trigger), Problem> {
    let selectors = |nodes: Option<Words>| {
        let nodes = nodes.map(|nodes| context.selectors(&key.join("nodes"), &nodes));
        nodes.transpose()
    };
    match wait {
        Wait::Settled => Ok(("the cluster to settle".to_owned(), Trigger::Settled)),
        Wait::Recovered => Ok((
            "the cluster and its clients to recover".to_owned(),
            Trigger::Recovered,
        )),
        Wait::Statement(WaitForStatement { statements, nodes }) => {
            let share = bound(&key.join("statements"), Scale::Share, &statements).ok();
            let share = share.filter(|share| *share > 0.0).ok_or_else(|| {
                key.join("statements")
                    .problem("write a share above 0, such as \"5%\"")
            })?;
            Ok((
                format!("one of {} of the log statements", statements.text()),
                Trigger::Statement {
                    share,
                    nodes: selectors(nodes)?,
                },
            ))
        }
        Wait::Line(WaitForLine { log, nodes }) => {
            let nodes = selectors(nodes)?;
            Ok((
                format!("a log line like `{}`", log.0),
                Trigger::Line {
                    pattern: log,
                    nodes,
                },
            ))
        }
        Wait::Signal(WaitForSignal { measure, min, max }) => {
            let signal = context.signal(&key.join("measure"), &measure, &[])?;
            let (min, max) = bounds(key, Scale::Of(signal.unit), min.as_ref(), max.as_ref())?;
            if signal.kind == SignalKind::Counter && min.is_none_or(|min| min == 0.0) {
                let why = "a counter counts from 0 here, so the wait would end at once: give a `min` above 0";
                return Err(key.problem(why));
            }
            let limits = [
                min.map(|min| format!("at least {min}")),
                max.map(|max| format!("at most {max}")),
            ];
            let limits: Vec<String> = limits.into_iter().flatten().collect();
            Ok((
                format!("{} to be {}", signal.title, limits.join(" and ")),
                Trigger::Signal {
                    name: measure,
                    min,
                    max,
                },
            ))
        }
        Wait::Outcome(WaitForOutcome { outcome, of }) => {
            let load = context.load_index(&key.join("of"), &of)?;
            Ok((
                format!(
                    "an operation of {of} to end as {}",
                    format!("{outcome:?}").to_lowercase()
                ),
                Trigger::Outcome { load, outcome },
            ))
        }
        Wait::Move(WaitForMove { moved }) => {
            if known(&key.join("moved"), "role", &moved, &context.system.role)?
                .leader
                .is_none()
            {
                return Err(key
                    .join("moved")
                    .problem("the system does not say who leads this role"));
            }
            Ok((format!("another {moved} to lead"), Trigger::Moved(moved)))
        }
    }
}
