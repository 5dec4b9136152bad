//! Joins a scenario with its system into a plan, and finds every mistake before anything starts.

mod attach;
mod bench;
mod checks;
mod cluster;
mod columns;
mod data;
pub(crate) mod default_checks;
mod dry_run;
mod error_names;
mod fault_step;
mod linearizable;
mod loads;
mod names;
mod order;
mod own_signals;
mod placeholders;
mod repeats;
mod security;
mod selectors;
mod shape;
mod signals;
mod steps;
mod system;
mod trigger;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use faultgauge_faults::Survey;
use faultgauge_record::{CheckSpec, DefaultCheck, Mark, Micros, Moment, SignalSpec, Span};
use faultgauge_workloads::{Capabilities, DataSet, Op};
use serde::{Deserialize, Serialize};

pub use attach::REMOVES_WITHIN;
pub use bench::LadderPlan;
pub use cluster::{BuildChoice, Cluster};
pub use loads::{ClientChoice, LoadPlan, single_op_workload};
pub use placeholders::Placeholders;
pub use security::SecurityPlan;
pub use steps::{Action, Hold, StepPlan};
pub use system::read_system;
pub use trigger::Trigger;

use crate::input::{Document, Key, Kind, Override, Problem};
use crate::spec::cores::Pinning;
use crate::spec::failure_rate::FailureRate;
use crate::spec::scenario::{Scenario, Sizing};
use crate::spec::system::System;
use crate::{InputError, Pool};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub scenario: String,
    pub about: String,
    pub link: Option<String>,
    pub failure_rate: Option<FailureRate>,
    pub duration: Moment,
    pub patience: Option<Span>,
    pub requires: Vec<String>,
    pub system: System,
    pub cluster: Cluster,
    pub security: SecurityPlan,
    /// The servers' time-outs that `small` sizing sets, and that the scenario leaves so.
    pub small_timeouts: BTreeMap<String, String>,
    pub cores: Option<Pinning>,
    pub data: Vec<DataSet>,
    pub loads: Vec<LoadPlan>,
    pub steps: Vec<StepPlan>,
    pub signals: Vec<SignalSpec>,
    pub checks: Vec<CheckSpec>,
    pub default_checks: Vec<DefaultCheck>,
}

/// What the parts of a scenario may refer to.
struct Context<'a> {
    document: &'a Document,
    scenario: &'a Scenario,
    system: &'a System,
    cluster: &'a Cluster,
    data: &'a [DataSet],
    signals: &'a [SignalSpec],
    driver: &'a dyn Capabilities,
    ops: Vec<Op>,
    /// The settings of the servers that sources and signals depend on.
    fixed_settings: Vec<String>,
}

/// Opens a scenario by name or path, and applies the command line's changes.
pub fn open_scenario(name: &str, overrides: &[Override]) -> Result<Document, InputError> {
    let mut document = Document::open(Kind::Scenario, name, Path::new(""))?;
    overrides
        .iter()
        .try_for_each(|change| document.set(change))?;
    Ok(document)
}

/// Reads the system that a scenario names.
pub(crate) fn system_of(document: &Document, name: &str) -> Result<System, InputError> {
    let key = Key::new(["cluster", "system"]);
    let folder = document.folder_for(&key);
    if Kind::System.builtin(name).is_none() && !folder.join(name).exists() {
        let builtins = Kind::System.builtins().into_iter().map(|(name, _)| name);
        return Err(document.explain(key.unknown("system or file", name, builtins)));
    }
    read_system(&Document::open(Kind::System, name, folder)?)
}

impl Plan {
    /// Of a scenario with a pool, it checks the whole pool, and is the plan of seed 0.
    pub fn new(document: &Document) -> Result<Self, InputError> {
        Self::with_survey(document, None)
    }

    /// The same, for the pods that were found in its Kubernetes namespace.
    pub fn with_survey(document: &Document, survey: Option<&Survey>) -> Result<Self, InputError> {
        if let Some(pool) = Pool::of(document)? {
            return Self::with_survey(&pool.draw(0)?.document, survey);
        }
        let scenario = document.scenario()?;
        let system = system_of(document, &scenario.cluster.system)?;
        Self::join(document, scenario, system, survey).map_err(|problem| document.explain(problem))
    }

    pub(crate) fn join(
        document: &Document,
        mut scenario: Scenario,
        mut system: System,
        survey: Option<&Survey>,
    ) -> Result<Self, Problem> {
        let (mut sizing, mut under_faults) = (Sizing::Small, None);
        if scenario.bench.is_some() {
            (sizing, under_faults) = (Sizing::Production, bench::arrange(document, &mut scenario)?);
        }
        if scenario.patience.is_some_and(|it| it.0.as_secs() == 0) {
            return Err(Key::new(["patience"]).problem("give at least a second"));
        }
        repeats::unroll(&mut scenario)?;
        let mut small_timeouts = BTreeMap::new();
        if scenario.cluster.sizing.unwrap_or(sizing) == Sizing::Small {
            let timeouts = system.small.timeouts();
            small_timeouts.extend(timeouts.map(|(name, value)| (name.clone(), value.clone())));
            system.shrink();
        }
        let duration = (scenario.duration.clone())
            .ok_or_else(|| Key::default().problem("missing key `duration`"))?;
        if let Some(name) = scenario
            .requires
            .0
            .iter()
            .find(|name| !system.feature.contains_key(*name))
        {
            return Err(Key::new(["requires"]).unknown("feature", name, system.feature.keys()));
        }
        cluster::merge_roles(&mut scenario.cluster, &mut system);
        let mut cluster = match &scenario.cluster.attach {
            Some(attach) => attach::servers(&scenario, attach, &system, survey)?,
            None => cluster::plan(document, &scenario.cluster, &system)?,
        };
        let security = security::plan(document, &scenario.cluster, &system)?;
        if security.has_login() {
            system.ask_for_passwords();
        }
        let subjects = own_signals::add(&mut scenario, &mut system, &cluster)?;
        let scenario = &scenario;
        let fixed_settings = system::settings_read(&system);
        system::configure(&mut system, &cluster.config)?;
        let data = data::plan(scenario, &system, &cluster)?;
        small_timeouts
            .retain(|name, _| !cluster.is_attached() && !cluster.config.0.contains_key(name));
        if cluster.is_attached() {
            attach::swap_series(&mut system);
        }
        let mut signals = signals::plan(&system, &cluster.config)?;
        if cluster.is_attached() {
            attach::narrow(&mut system, &mut signals, &cluster);
        }
        let driver = system.driver.capabilities();
        let context = Context {
            document,
            scenario,
            system: &system,
            cluster: &cluster,
            data: &data,
            signals: &signals,
            driver: &*driver,
            ops: driver.ops(),
            fixed_settings,
        };

        let mut loads = loads::plan(&context)?;
        let mut steps = steps::plan(&context, &mut loads)?;
        if let Some(bench) = &scenario.bench {
            steps.extend(bench::ladders(&context, bench, &loads, under_faults)?);
        }

        loads::allow_stale_reads(&system, &steps, &mut loads);
        let checks = checks::plan(&context, &loads, &subjects)?;
        let default_checks = default_checks::plan(&context, &mut loads, &steps)?;
        let disruptions = attach::disruptions(&context, &mut steps)?;
        if cluster.is_attached() {
            attach::check(&context, &loads, &steps)?;
        }
        names::check_steps(&cluster, &steps)?;
        if default_checks.contains(&DefaultCheck::Linearizable) {
            linearizable::keep_histories(&mut loads)?;
        }
        data::check_use(&context, &duration, &loads, &default_checks)?;
        order::check(&duration, &loads, &steps, &checks)?;
        if let Some(target) = &mut cluster.kubernetes {
            target.disruptions = disruptions;
        }
        Ok(Self {
            scenario: document.title(),
            about: scenario.about.clone(),
            link: scenario.link.clone(),
            failure_rate: scenario.failure_rate,
            duration,
            patience: scenario.patience,
            small_timeouts,
            cores: scenario.cores.clone(),
            requires: scenario.requires.0.clone(),
            system,
            cluster,
            security,
            data,
            loads,
            steps,
            signals,
            checks,
            default_checks,
        })
    }

    /// The time under load, if no step takes any time to wait for its moment, to strike or to heal.
    pub fn least_length(&self) -> Duration {
        Duration::from_micros(self.earliest(&self.duration))
    }

    fn earliest(&self, moment: &Moment) -> Micros {
        let anchor = moment.anchor.as_ref().and_then(|(name, mark)| {
            let step = self.steps.iter().find(|step| step.spec.name == *name)?;
            Some(match (mark, &step.hold) {
                (Mark::Healing | Mark::End, Hold::For(span)) => {
                    self.earliest(&step.at) + span.0.as_micros() as Micros
                }
                (Mark::Healing | Mark::End, Hold::Until(until)) => self.earliest(until),
                _ => self.earliest(&step.at),
            })
        });
        anchor.unwrap_or(0) + moment.offset
    }

    /// Whether servers have to start with the Byteman agent. A skipped step counts, so that a
    /// control run differs only by the fault.
    pub fn needs_agent(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.fault().is_some_and(|fault| fault.needs_agent()))
    }
}
