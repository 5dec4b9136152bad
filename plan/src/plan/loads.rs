//! A scenario's loads, and the clients that carry them.

mod suitability;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use faultgauge_record::{LoadSpec, Moment, NATIVE_CLIENT, Span};
use faultgauge_workloads::{DataSet, Op, Shape, Workload};
use serde::{Deserialize, Serialize};

use super::{BuildChoice, Context, StepPlan, shape};
use crate::input::{Amount, Key, Problem, check_name};
use crate::spec::load::Load;
use crate::spec::system::{Stale, System};

const MAX_LOADS: usize = 64;
/// The record has one byte for an operation's kind, and a step may add more.
const MAX_OPS: usize = 64;
const MAX_WEIGHT: u32 = 1_000_000;
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadPlan {
    pub workload: Workload,
    /// The client as it was written, which is its name in reports.
    pub client_name: String,
    pub client: ClientChoice,
    /// When it connects. `None` is during set-up.
    pub at: Option<Moment>,
    /// The names of the servers that it first contacts.
    pub bootstrap: Vec<String>,
    /// The rows that it writes during set-up.
    pub preload: u64,
    /// Whether `no-lost-writes` is only of other loads.
    pub may_lose_writes: bool,
}

impl LoadPlan {
    pub fn spec(&self) -> LoadSpec {
        let spec = self.workload.spec(&self.client_name);
        LoadSpec {
            writes: spec.writes && !self.may_lose_writes,
            ..spec
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClientChoice {
    Native,
    Java(BuildChoice),
    Python(BuildChoice),
    Rust(BuildChoice),
    /// The user's own program, which speaks the driver protocol.
    Exec {
        words: Vec<String>,
        folder: PathBuf,
    },
}

pub(super) fn plan(context: &Context<'_>) -> Result<Vec<LoadPlan>, Problem> {
    if context.scenario.load.len() > MAX_LOADS {
        return Err(
            Key::new(["load"]).problem(format_args!("a scenario has at most {MAX_LOADS} loads"))
        );
    }
    // A mistake in the default client is one even if no load uses it.
    if let Some(client) = &context.scenario.client {
        parse_client(context, &Key::new(["client"]), client)?;
    }
    let loads = &context.scenario.load;
    if context.document.is_overridden(&Key::new(["client"]))
        && !loads.is_empty()
        && loads.values().all(|load| load.client.is_some())
    {
        return Err(Key::new(["client"]).problem(
            "each load names its own client, so it would have no effect: set load.NAME.client",
        ));
    }
    shape::check_keys_in_all(context)?;
    context
        .scenario
        .load
        .iter()
        .enumerate()
        .map(|(index, (name, load))| plan_load(context, index, name, load))
        .collect()
}

fn plan_load(
    context: &Context<'_>,
    index: usize,
    name: &str,
    load: &Load,
) -> Result<LoadPlan, Problem> {
    let key = Key::new(["load", name]);
    check_name(&key, name)?;
    let data = load
        .data
        .as_deref()
        .map(|data| context.data_set(&key.join("data"), data))
        .transpose()?;
    let data = suitability::with_new_partitions(&key, load, data)?;
    let data = data.as_ref();
    let weights = load.weights();
    if weights.values().all(|weight| *weight == 0) {
        return Err(key
            .join("op")
            .problem("give at least one operation a weight above 0"));
    }
    if weights.len() > MAX_OPS || weights.values().any(|weight| *weight > MAX_WEIGHT) {
        return Err(key.join("op").problem(format_args!(
            "give at most {MAX_OPS} operations, with weights of up to {MAX_WEIGHT}"
        )));
    }
    let ops = weights
        .iter()
        .map(|(op, weight)| Ok((context.load_op(&key, op, data)?, *weight)));
    let ops: Vec<(Op, u32)> = ops.collect::<Result<_, Problem>>()?;

    let (rate, shape) = shape::plan(context, &key, load, data)?;
    let acks = match load.acks.as_ref().map(Amount::text).as_deref() {
        None | Some("all" | "-1") => -1,
        Some("1") => 1,
        Some(_) => {
            return Err(key
                .join("acks")
                .problem("write 1 for the leader alone, or \"all\""));
        }
    };
    if load
        .value_bytes
        .is_some_and(|bytes| bytes > MAX_VALUE_BYTES)
    {
        return Err(key
            .join("value_bytes")
            .problem(format_args!("the limit is {MAX_VALUE_BYTES} bytes")));
    }
    let timeout = check_timeout(&key, load.timeout)?;
    if load.batch_delay.is_some_and(|delay| delay.0 >= timeout) {
        return Err(key
            .join("batch_delay")
            .problem("it must be shorter than the load's time-out"));
    }

    let (client_key, client_name) = match (&load.client, &context.scenario.client) {
        (Some(own), _) => (key.join("client"), own.as_str()),
        (None, default) => (
            Key::new(["client"]),
            default.as_deref().unwrap_or(NATIVE_CLIENT),
        ),
    };
    let client = parse_client(context, &client_key, client_name)?;
    let defaults = single_op_workload(index, None, data.cloned(), timeout);
    let mut plan = LoadPlan {
        workload: Workload {
            name: name.to_owned(),
            ops,
            rate,
            shape,
            acks,
            keys: load.keys,
            value_bytes: load.value_bytes.unwrap_or(defaults.value_bytes),
            batch_delay: load
                .batch_delay
                .map_or(defaults.batch_delay, |delay| delay.0),
            batch_rows: load.batch_rows.unwrap_or(defaults.batch_rows),
            config: load.config.0.clone(),
            ..defaults
        },
        client_name: client_name.to_owned(),
        client,
        at: load.at.clone(),
        bootstrap: bootstrap(
            context,
            &key.join("bootstrap"),
            load.bootstrap.as_ref().map(|words| words.0.as_slice()),
        )?,
        preload: load.preload.unwrap_or(0),
        may_lose_writes: false,
    };
    suitability::fit(context, &mut plan.workload);
    suitability::check(context, &key, load, &plan)?;
    Ok(plan)
}

/// Tells each load which of its reads may miss an acknowledged write in this scenario.
pub(super) fn allow_stale_reads(system: &System, steps: &[StepPlan], loads: &mut [LoadPlan]) {
    let has_faults = (steps.iter()).any(|step| step.fault().is_some() && !step.spec.skip);
    let reads = system.stale_reads.iter();
    let stale = reads.filter(|(_, when)| has_faults || **when == Stale::Always);
    let stale: Vec<String> = stale.map(|(name, _)| name.clone()).collect();
    for load in loads {
        load.workload.stale_reads.clone_from(&stale);
    }
}

/// A workload with every default. Its seed is set for each run.
pub fn single_op_workload(
    index: usize,
    op: Option<Op>,
    data: Option<DataSet>,
    timeout: Duration,
) -> Workload {
    Workload {
        index,
        name: String::new(),
        seed: 0,
        ops: op.into_iter().map(|op| (op, 1)).collect(),
        data,
        rate: 1.0,
        shape: Shape::default(),
        timeout,
        keys: None,
        value_bytes: shape::VALUE_BYTES,
        acks: -1,
        stale_reads: Vec::new(),
        batch_delay: Duration::from_millis(10),
        batch_rows: shape::BATCH_ROWS,
        config: BTreeMap::new(),
    }
}

pub(super) fn check_timeout(owner: &Key, timeout: Option<Span>) -> Result<Duration, Problem> {
    match timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0) {
        timeout if timeout.is_zero() || timeout > MAX_TIMEOUT => {
            Err(owner.join("timeout").problem(format_args!(
                "give a time-out above 0 and up to {}",
                Span(MAX_TIMEOUT)
            )))
        }
        timeout => Ok(timeout),
    }
}

fn parse_client(context: &Context<'_>, key: &Key, text: &str) -> Result<ClientChoice, Problem> {
    match text.split_once(':') {
        None if text == NATIVE_CLIENT => Ok(ClientChoice::Native),
        Some((kind @ ("java" | "python" | "rust"), build)) => {
            let system = context.system;
            let (language, exists, choice): (_, _, fn(_) -> _) = match kind {
                "java" => ("Java", system.java_client.is_some(), ClientChoice::Java),
                "python" => (
                    "Python",
                    system.python_client.is_some(),
                    ClientChoice::Python,
                ),
                _ => ("Rust", system.rust_client.is_some(), ClientChoice::Rust),
            };
            if !exists {
                let name = &system.name;
                return Err(
                    key.problem(format_args!("the system `{name}` has no {language} client"))
                );
            }
            BuildChoice::parse(context.document, key, build).map(choice)
        }
        Some(("exec", command)) => {
            let words = shlex::split(command).filter(|words| !words.is_empty());
            let words = words
                .ok_or_else(|| key.problem("the command is empty, or has an unclosed quote"))?;
            let folder = std::path::absolute(context.document.folder_for(key).join("."))
                .map_err(|error| key.problem(error))?;
            Ok(ClientChoice::Exec { words, folder })
        }
        _ => Err(key.unknown(
            "client",
            text,
            [
                NATIVE_CLIENT,
                "java:VERSION",
                "java:PATH",
                "python:VERSION",
                "rust:VERSION",
                "exec:COMMAND",
            ],
        )),
    }
}

fn bootstrap(
    context: &Context<'_>,
    key: &Key,
    names: Option<&[String]>,
) -> Result<Vec<String>, Problem> {
    let serving = || {
        context
            .cluster
            .nodes
            .iter()
            .filter(|node| context.system.role[&node.role].serves_clients)
    };
    let Some(names) = names else {
        return Ok(serving().map(|node| node.name.clone()).collect());
    };
    let mut servers = Vec::new();
    for name in names {
        let before = servers.len();
        servers.extend(
            serving()
                .filter(|node| [&node.name, &node.role].contains(&name))
                .map(|node| node.name.clone()),
        );
        if servers.len() == before {
            return Err(key.unknown(
                "server or role for clients",
                name,
                serving().map(|node| &node.name),
            ));
        }
    }
    if servers.is_empty() {
        Err(key.problem("name at least one server"))
    } else {
        Ok(servers)
    }
}

impl Context<'_> {
    pub(super) fn data_set(&self, key: &Key, name: &str) -> Result<&DataSet, Problem> {
        self.data
            .iter()
            .find(|data| data.name == name)
            .ok_or_else(|| key.unknown("data", name, self.scenario.data.keys()))
    }

    pub(super) fn load_index(&self, key: &Key, name: &str) -> Result<usize, Problem> {
        self.scenario
            .load
            .get_index_of(name)
            .ok_or_else(|| key.unknown("load", name, self.scenario.load.keys()))
    }
}
