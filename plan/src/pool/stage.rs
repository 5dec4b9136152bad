//! What is drawn once for each plan: the cluster, the data and the loads, with the general checks.

use std::time::Duration;

use fastrand::Rng;
use faultgauge_record::{Shorthand, SignalKind, Span};
use faultgauge_workloads::OpKind;
use toml::{Table, Value, toml};

use super::limits::Limits;
use super::{Pool, any};
use crate::input::{Key, Problem, Words};
use crate::plan::{Plan, StepPlan};
use crate::spec::scenario::Scenario;
use crate::spec::selector::Selector;
use crate::spec::step::{Step, StepKind};

/// For a system that names none.
const USUAL_TIMEOUTS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(6)];
/// After 15 s without an answer, TCP may take as long again to find that the network works.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Stage<'a> {
    pub pool: &'a Pool,
    /// Its only steps are those with which every plan ends.
    pub scenario: Scenario,
    pub plan: Plan,
    /// The shortest first.
    pub timeouts: Vec<Duration>,
    pub choices: Vec<String>,
}

/// One use of an entry of the pool.
pub(super) struct Link {
    pub entry: String,
    pub step: Step,
    pub plan: StepPlan,
}

impl<'a> Stage<'a> {
    pub fn draw(pool: &'a Pool, head: &Value, random: &mut Rng) -> Result<Self, Problem> {
        let (root, mut choices) = (Key::default(), Vec::new());
        let mut table: Table = root.read(any::draw(&root, head, random, &mut choices))?;
        table.extend(toml! {
            duration = "calm.end + 1s"
            step.calm = { at = "1s", wait = "recovered" }
        });
        let mut scenario = Scenario::read(table)?;
        let own = std::mem::take(&mut scenario.timeouts);
        let named = [&own, &pool.system.timeouts]
            .into_iter()
            .find(|it| !it.is_empty());
        let mut timeouts = named.map_or(USUAL_TIMEOUTS.into(), |all| {
            Vec::from_iter(all.iter().map(|it| it.0))
        });
        timeouts.sort();
        let longest = timeouts[timeouts.len() - 1];
        let patience = *(scenario.patience).get_or_insert(Span(LEAST_PATIENCE.max(2 * longest)));

        // The scenario's own checks may lie anywhere in the last quiet spell.
        let own_checks = std::mem::take(&mut scenario.check);
        let join = |scenario: &Scenario| {
            Plan::join(&pool.document, scenario.clone(), pool.system.clone(), None)
        };
        scenario.check = own_checks.clone();
        scenario
            .check
            .retain(|name, _| crate::plan::default_checks::named(name).is_some());
        let plan = join(&scenario)?;
        let mut general = general_checks(&plan, patience, longest / 2);
        for (name, check) in own_checks {
            let is_general = general.remove(&name).is_some() || is_general(&plan, &name);
            match check {
                Shorthand::Short(false) if is_general => {}
                check => drop(scenario.check.insert(name, check)),
            }
        }
        if general.keys().any(|name| name.ends_with(SETTLES)) {
            watch_the_quiet(&mut scenario, &plan, longest * 2)?;
        }
        let general: indexmap::IndexMap<_, _> = Key::new(["check"]).read(general)?;
        scenario.check.extend(general);
        let plan = join(&scenario)?;
        Ok(Self {
            pool,
            scenario,
            plan,
            timeouts,
            choices,
        })
    }

    /// The entry's weight, where the mean is 1.
    pub fn share_of(&self, entry: &str) -> f64 {
        let entries = &self.pool.entries;
        let all: f64 = entries.values().map(|it| f64::from(it.weight)).sum();
        f64::from(entries[entry].weight) * entries.len() as f64 / all
    }

    pub fn limits(&self, random: &mut Rng) -> Limits<'_> {
        Limits::new(&self.plan, random)
    }

    /// Draws the entry's values and servers, and finds whether they suit this cluster.
    pub fn link(&self, entry: &str, template: &Value, random: &mut Rng) -> Result<Link, Problem> {
        let key = Key::new(["pool", entry]);
        let mut step = Step::read(
            &key,
            key.read(any::draw(&key, template, random, &mut Vec::new()))?,
        )?;
        if let StepKind::Fault(fault) = &mut step.kind {
            for words in [&mut fault.nodes, &mut fault.peers].into_iter().flatten() {
                *words = Words(
                    words
                        .0
                        .iter()
                        .flat_map(|it| self.by_name(it, random))
                        .collect(),
                );
            }
            if fault.fault.precedes_launch() {
                return Err(key.problem("a pool's faults come after set-up: change `from`"));
            }
        }
        if step.is_quiet_spell() {
            return Err(key.problem("each episode ends with this wait anyway: leave it out"));
        }
        (step.at, step.optional) = (Some(Default::default()), true);
        let mut alone = self.scenario.clone();
        alone.step.shift_insert(0, entry.to_owned(), step.clone());
        let plan = Plan::join(&self.pool.document, alone, self.pool.system.clone(), None);
        let plan = plan.map_err(|problem| problem.moved(&Key::new(["step", entry]), &key))?;
        Ok(Link {
            entry: entry.to_owned(),
            step,
            plan: plan.steps.into_iter().next().expect("it was put first"),
        })
    }

    /// Names the servers that the run's seed would choose, so that the plan says all.
    fn by_name(&self, word: &str, random: &mut Rng) -> Vec<String> {
        let cluster = &self.plan.cluster;
        let (count, role) = match Selector::parse(word) {
            Some(Selector::Some { count, role }) => (count, role),
            Some(Selector::Minority(role)) => (cluster.count(&role).saturating_sub(1) / 2, role),
            _ => (0, String::new()),
        };
        if !(1..=cluster.count(&role)).contains(&count) {
            return vec![word.to_owned()];
        }
        let nodes = cluster.nodes.iter().filter(|node| node.role == role);
        let mut names = Vec::from_iter(nodes.map(|node| node.name.clone()));
        random.shuffle(&mut names);
        names.truncate(count);
        names
    }
}

const CLIENTS_RECOVER: &str = "clients-recover";
const BUCKETS_GET_LEADERS: &str = "buckets-get-leaders";
const SETTLES: &str = "-settles";

fn settles(signal: &str) -> String {
    signal.replace('_', "-") + SETTLES
}

/// Whether it is a general check, even if this plan has no use for it.
fn is_general(plan: &Plan, name: &str) -> bool {
    [CLIENTS_RECOVER, BUCKETS_GET_LEADERS].contains(&name)
        || plan
            .system
            .signal
            .keys()
            .any(|signal| settles(signal) == name)
}

/// What any system owes, beside the default checks. A time-out may still strike `late` after a healing.
fn general_checks(plan: &Plan, patience: Span, late: Duration) -> Table {
    let (mut checks, patience) = (Table::new(), patience.to_string());
    let mut add = |name: String, check: Table| checks.insert(name, check.into());
    if !plan.loads.is_empty() {
        add(
            CLIENTS_RECOVER.into(),
            toml! { measure = "recovery" max = (patience.clone()) },
        );
    }
    if plan.system.buckets.are_followed() && !plan.data.is_empty() {
        add(
            BUCKETS_GET_LEADERS.into(),
            toml! { measure = "leaderless" max = patience },
        );
    }
    for (name, signal) in &plan.system.signal {
        if let Some(most) = signal
            .when_quiet
            .filter(|_| signal.kind == SignalKind::Counter)
        {
            let over = format!("calm.end + {}..", Span(late));
            let mut check = toml! { measure = (name.clone()) over = over max = most };
            if most > 0 {
                check.insert("stat".into(), "rate".into());
            }
            add(settles(name), check);
        }
    }
    checks
}

/// Ends the plan with a time in which nothing is asked of the control plane.
fn watch_the_quiet(scenario: &mut Scenario, plan: &Plan, length: Duration) -> Result<(), Problem> {
    scenario
        .duration
        .iter_mut()
        .for_each(|end| end.offset = length.as_micros() as u64);
    let loads = plan.loads.iter().map(|load| &load.workload);
    let administers =
        |kind: &OpKind| matches!(kind, OpKind::Create | OpKind::Drop(_) | OpKind::Update);
    let loads = loads.filter(|load| load.ops.iter().any(|(op, _)| administers(&op.kind)));
    let idle = Vec::from_iter(loads.map(|load| load.name.clone()));
    if !idle.is_empty() {
        let rest = Step::read(&Key::default(), toml! { at = "calm.end" idle = idle })?;
        scenario.step.insert("rest".to_owned(), rest);
    }
    Ok(())
}
