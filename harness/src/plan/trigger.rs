//! What a step can wait for.

use faultgauge_record::{Outcome, SignalKind};
use serde::{Deserialize, Serialize};
use toml::Value;

use super::Context;
use super::checks::{Scale, bounds};
use super::system::known;
use crate::input::{Key, Pattern, Problem};
use crate::spec::scenario::{WaitForLine, WaitForMove, WaitForOutcome, WaitForSignal};
use crate::spec::selector::Selector;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Settled,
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
    wait: Value,
) -> Result<(String, Trigger), Problem> {
    let has = |field: &str| wait.get(field).is_some();
    if wait.as_str() == Some("settled") {
        Ok(("the cluster to settle".to_owned(), Trigger::Settled))
    } else if has("log") {
        let WaitForLine { log, nodes } = key.read(wait)?;
        let nodes = nodes
            .map(|nodes| context.selectors(&key.join("nodes"), &nodes))
            .transpose()?;
        Ok((
            format!("a log line like `{}`", log.0),
            Trigger::Line {
                pattern: log,
                nodes,
            },
        ))
    } else if has("measure") {
        let WaitForSignal { measure, min, max } = key.read(wait)?;
        let signal = context.signal(&key.join("measure"), &measure, &[])?;
        let (min, max) = bounds(key, Scale::Of(signal.unit), min.as_ref(), max.as_ref())?;
        if signal.kind == SignalKind::Counter && min.is_none_or(|min| min == 0.0) {
            let why =
                "a counter counts from 0 here, so the wait would end at once: give a `min` above 0";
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
    } else if has("outcome") {
        let WaitForOutcome { outcome, of } = key.read(wait)?;
        let load = context.load_index(&key.join("of"), &of)?;
        Ok((
            format!(
                "an operation of {of} to end as {}",
                format!("{outcome:?}").to_lowercase()
            ),
            Trigger::Outcome { load, outcome },
        ))
    } else if has("moved") {
        let WaitForMove { moved } = key.read(wait)?;
        if known(&key.join("moved"), "role", &moved, &context.system.role)?
            .leader
            .is_none()
        {
            return Err(key
                .join("moved")
                .problem("the system does not say who leads this role"));
        }
        Ok((format!("another {moved} to lead"), Trigger::Moved(moved)))
    } else {
        Err(key.problem(
            "write \"settled\", or a table with one of `log`, `measure`, `outcome` and `moved`",
        ))
    }
}
