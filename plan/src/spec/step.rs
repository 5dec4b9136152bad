//! A scenario's steps, as they are written.

use faultgauge_faults::Fault;
use faultgauge_record::{Mark, Moment, Outcome, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::input::{Amount, Key, Pattern, Problem, Settings, Words};

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    /// Only a benchmark's steps have none.
    pub at: Option<Moment>,
    #[serde(flatten)]
    pub kind: StepKind,
    #[serde(rename = "for")]
    pub length: Option<Span>,
    pub until: Option<Moment>,
    pub every: Option<Span>,
    pub times: Option<usize>,
    pub skip: bool,
    pub optional: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum StepKind {
    Fault(FaultStep),
    Op(OpStep),
    Idle(IdleStep),
    Wait(WaitStep),
}

/// The keys that every step has.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Timing {
    at: Option<Moment>,
    #[serde(rename = "for")]
    length: Option<Span>,
    until: Option<Moment>,
    every: Option<Span>,
    times: Option<usize>,
    #[serde(default)]
    skip: bool,
    /// The run goes on if it finds nothing to act on.
    #[serde(default)]
    optional: bool,
}

impl Step {
    const KEYS: [&str; 7] = ["at", "for", "until", "every", "times", "skip", "optional"];

    pub(crate) fn read(key: &Key, mut table: Table) -> Result<Self, Problem> {
        let timing: Timing = key.read(take(&mut table, &Self::KEYS))?;
        let kind = StepKind::read(key, table).map_err(|it| it.also_expecting(key, &Self::KEYS))?;
        Ok(Self {
            at: timing.at,
            kind,
            length: timing.length,
            until: timing.until,
            every: timing.every,
            times: timing.times,
            skip: timing.skip,
            optional: timing.optional,
        })
    }

    pub(crate) fn new(at: Moment, kind: StepKind) -> Self {
        Self {
            at: Some(at),
            kind,
            length: None,
            until: None,
            every: None,
            times: None,
            skip: false,
            optional: false,
        }
    }

    pub(crate) fn wait(&self) -> Option<&Wait> {
        match &self.kind {
            StepKind::Wait(step) => Some(&step.wait),
            _ => None,
        }
    }

    /// The servers that it acts on, or listens to.
    pub(crate) fn nodes(&self) -> Option<&Words> {
        match self.wait() {
            Some(Wait::Line(own)) => own.nodes.as_ref(),
            Some(Wait::Statement(own)) => own.nodes.as_ref(),
            _ => self.fault()?.nodes.as_ref(),
        }
    }

    /// Whether it is the wait that ends an episode.
    pub fn is_quiet_spell(&self) -> bool {
        matches!(self.wait(), Some(Wait::Recovered))
    }

    /// The last of its marks that comes while the run lasts.
    pub(crate) fn last_mark(&self) -> Mark {
        let stays = match &self.kind {
            StepKind::Fault(own) if !own.fault.heals() => return Mark::On,
            StepKind::Fault(own) => own.fault.default_length().is_none(),
            StepKind::Idle(_) => true,
            StepKind::Op(_) | StepKind::Wait(_) => false,
        };
        match stays && self.length.is_none() && self.until.is_none() {
            true => Mark::On,
            false => Mark::End,
        }
    }

    pub fn fault(&self) -> Option<&FaultStep> {
        match &self.kind {
            StepKind::Fault(step) => Some(step),
            _ => None,
        }
    }
}

impl StepKind {
    /// Its keys depend on what it does. Serde could pick by that, but would lose a mistake's place.
    fn read(key: &Key, table: Table) -> Result<Self, Problem> {
        let mut verbs = vec!["fault", "op", "idle", "wait"];
        verbs.retain(|verb| table.contains_key(*verb));
        Ok(match verbs[..] {
            ["fault"] => Self::Fault(FaultStep::read(key, table)?),
            ["op"] => Self::Op(key.read(table)?),
            ["idle"] => Self::Idle(key.read(table)?),
            ["wait"] => {
                let WaitStep { wait, timeout } = key.read(table)?;
                let wait = Wait::read(&key.join("wait"), wait)?;
                Self::Wait(WaitStep { wait, timeout })
            }
            _ => return Err(key.problem("a step has just one of `fault`, `op`, `idle` and `wait`")),
        })
    }
}

/// Moves these keys into a table of their own.
fn take(table: &mut Table, keys: &[&str]) -> Table {
    let taken = keys.iter().filter_map(|key| table.remove_entry(*key));
    taken.collect()
}

#[derive(Debug, Clone, Serialize)]
pub struct FaultStep {
    #[serde(flatten)]
    pub fault: Fault,
    pub nodes: Option<Words>,
    pub peers: Option<Words>,
}

/// The keys that every fault has. The others are the fault's own.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct FaultKeys {
    fault: String,
    nodes: Option<Words>,
    peers: Option<Words>,
}

impl FaultStep {
    fn read(key: &Key, mut own: Table) -> Result<Self, Problem> {
        let FaultKeys {
            fault: name,
            nodes,
            peers,
        } = key.read(take(&mut own, &["fault", "nodes", "peers"]))?;
        if own.contains_key("methods") {
            return Err(key.join("methods").problem("unknown key `methods`"));
        }
        // A server's settings are written in the same ways everywhere.
        if let Some(config) = own.get_mut("config") {
            let Settings(flat) = key.join("config").read(config.clone())?;
            *config = flat.into();
        }
        let fault = key.read_with(own.into(), |own| Fault::read(&name, own));
        let fault = fault.map_err(|it| it.also_expecting(key, &["nodes", "peers"]))?;
        let known = Fault::KINDS.map(|(name, _)| name);
        let fault = fault.ok_or_else(|| key.join("fault").unknown("fault", &name, known))?;
        Ok(Self {
            fault,
            nodes,
            peers,
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpStep {
    pub op: String,
    pub data: Option<String>,
    /// What a create or a drop acts on.
    #[serde(alias = "partition")]
    pub name: Option<String>,
    pub via: Option<String>,
    pub timeout: Option<Span>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IdleStep {
    pub idle: Words,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitStep<W = Wait> {
    pub wait: W,
    pub timeout: Option<Span>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    Settled,
    Recovered,
    #[serde(untagged)]
    Line(WaitForLine),
    #[serde(untagged)]
    Statement(WaitForStatement),
    #[serde(untagged)]
    Signal(WaitForSignal),
    #[serde(untagged)]
    Outcome(WaitForOutcome),
    #[serde(untagged)]
    Move(WaitForMove),
}

impl Wait {
    /// The server that logs the line is then the step's target.
    pub(crate) fn is_for_a_line(&self) -> bool {
        matches!(self, Self::Line(_) | Self::Statement(_))
    }

    fn read(key: &Key, wait: Value) -> Result<Self, Problem> {
        let has = |field: &str| wait.get(field).is_some();
        match () {
            () if wait.as_str() == Some("settled") => Ok(Self::Settled),
            () if wait.as_str() == Some("recovered") => Ok(Self::Recovered),
            () if has("statements") => key.read(wait).map(Self::Statement),
            () if has("log") => key.read(wait).map(Self::Line),
            () if has("measure") => key.read(wait).map(Self::Signal),
            () if has("outcome") => key.read(wait).map(Self::Outcome),
            () if has("moved") => key.read(wait).map(Self::Move),
            () => Err(key.problem(
                "write \"settled\", \"recovered\", or a table with one of `log`, `statements`, `measure`, `outcome` and `moved`",
            )),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForLine {
    pub log: Pattern,
    pub nodes: Option<Words>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForStatement {
    /// The share of the log statements that it waits for, such as `5%`.
    pub statements: Amount,
    pub nodes: Option<Words>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForSignal {
    pub measure: String,
    pub min: Option<Amount>,
    pub max: Option<Amount>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForOutcome {
    pub outcome: Outcome,
    pub of: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForMove {
    pub moved: String,
}
