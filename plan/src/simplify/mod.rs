//! The ways to make a scenario simpler. Which of them keep its failure is for runs to show.

mod pin;
mod steps;

use std::collections::BTreeSet;
use std::time::Duration;

use faultgauge_faults::Harm;
use faultgauge_record::{Micros, SECOND, Shorthand, Span};
use serde::{Deserialize, Serialize};

pub use pin::Played;

use crate::input::{Document, InputError};
use crate::plan::{Plan, system_of};
use crate::spec::scenario::Scenario;
use crate::spec::step::StepKind;
use crate::spec::system::Share;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cut {
    Step(String),
    /// The run ends this much sooner.
    End(Micros),
    Load(String),
    Data(String),
    /// The role is left with so many servers.
    Servers(String, usize),
    /// A setting of this data, or else of the cluster.
    Setting(Option<String>, String),
    /// The step is held for just so long.
    Hold(String, Micros),
    /// The step comes this much sooner, and so does all that is timed as it is and comes later.
    Sooner(String, Micros),
    /// No step is optional any more.
    Optional,
}

impl Document {
    /// Every cut that may make it simpler. Some may leave it invalid.
    pub fn cuts(&self) -> Result<Vec<Cut>, InputError> {
        let (scenario, plan) = (self.scenario()?, Plan::new(self)?);
        let steps = || {
            scenario
                .step
                .iter()
                .filter(|(_, step)| !step.is_quiet_spell())
        };
        let mut cuts = Vec::from_iter(steps().map(|(name, _)| Cut::Step(name.clone())));
        cuts.extend(scenario.load.keys().cloned().map(Cut::Load));
        let is_used = |data: &String| {
            scenario
                .load
                .values()
                .any(|it| it.data.as_ref() == Some(data))
        };
        cuts.extend(
            scenario
                .data
                .keys()
                .filter(|it| !is_used(it))
                .cloned()
                .map(Cut::Data),
        );
        // With fewer servers, the same faults could be more than the system survives.
        let destroys = plan
            .steps
            .iter()
            .any(|it| it.fault().is_some_and(|it| it.harm() > Harm::Down));
        for (name, role) in &plan.system.role {
            let count = plan.cluster.count(name);
            if !destroys && role.survives.down == Share::All {
                let fewer = BTreeSet::from([1, count - 1]).into_iter();
                let fewer = fewer.filter(|it| (1..count).contains(it));
                cuts.extend(fewer.map(|it| Cut::Servers(name.clone(), it)));
            }
        }
        let settings = scenario
            .data
            .iter()
            .map(|(name, data)| (Some(name), &data.config));
        for (data, config) in settings.chain([(None, &scenario.cluster.config)]) {
            cuts.extend(
                config
                    .0
                    .keys()
                    .map(|name| Cut::Setting(data.cloned(), name.clone())),
            );
        }
        // Less time would by itself break a lower bound.
        if plan.checks.iter().all(|check| check.min.is_none()) {
            cuts.extend(steps::spare_time(&scenario, &plan.duration).map(Cut::End));
            for (name, step) in steps() {
                let half = step.length.map_or(0, |it| it.0.as_secs() / 2 * SECOND);
                cuts.extend((half > 0).then(|| Cut::Hold(name.clone(), half)));
                let spare = step
                    .at
                    .as_ref()
                    .and_then(|at| steps::spare_time(&scenario, at));
                cuts.extend(spare.map(|spare| Cut::Sooner(name.clone(), spare)));
            }
        }
        cuts.extend(
            steps()
                .any(|(_, step)| step.optional)
                .then_some(Cut::Optional),
        );
        Ok(cuts)
    }

    /// `None` if no valid scenario is left.
    pub fn without(&self, cuts: &[Cut]) -> Option<Self> {
        let mut scenario = self.scenario().ok()?;
        let (drops, others): (Vec<&Cut>, _) =
            cuts.iter().partition(|it| matches!(it, Cut::Step(_)));
        others.into_iter().for_each(|cut| apply(&mut scenario, cut));
        steps::drop_all(&mut scenario, |name, step| {
            let idles_none = matches!(&step.kind, StepKind::Idle(own) if own.idle.0.is_empty());
            idles_none || drops.contains(&&Cut::Step(name.to_owned()))
        });
        let system = system_of(self, &scenario.cluster.system).ok()?;
        let holders = system.role.iter().filter(|(_, role)| role.holds_data);
        let holders =
            holders.map(|(name, role)| scenario.cluster.nodes.get(name).unwrap_or(&role.count));
        let holders: usize = holders.sum();
        for replicas in scenario
            .data
            .values_mut()
            .flat_map(|data| &mut data.replicas)
        {
            *replicas = (*replicas).min(
                Some(holders as u16)
                    .filter(|it| *it > 0)
                    .unwrap_or(u16::MAX),
            );
        }
        let simpler = self.standalone(&scenario).ok()?;
        (simpler.text() != self.text() && Plan::new(&simpler).is_ok()).then_some(simpler)
    }

    /// What leaves only the episodes of these steps. A `wider` focus keeps the one before each too,
    /// and holds them longer, since a failure may have come of a time-out that only just struck.
    pub fn cuts_to_focus_on(
        &self,
        suspects: &[String],
        wider: bool,
    ) -> Result<Vec<Cut>, InputError> {
        let scenario = self.scenario()?;
        let episodes = steps::episodes(&scenario);
        let is_wanted = |place: usize| {
            let mut names = episodes[place..]
                .iter()
                .take(1 + usize::from(wider))
                .flatten();
            names.any(|name| suspects.contains(name))
        };
        let others = (0..episodes.len()).filter(|place| !is_wanted(*place));
        let others = others.flat_map(|place| &episodes[place]);
        let others = others.filter(|name| !scenario.step[*name].is_quiet_spell());
        let mut cuts = Vec::from_iter(others.cloned().map(Cut::Step));
        let held = scenario
            .step
            .iter()
            .filter(|(name, _)| wider && suspects.contains(name));
        cuts.extend(held.filter_map(|(name, step)| {
            let longer = (step.length?.0.as_secs() * 5 / 4 + 1) * SECOND;
            Some(Cut::Hold(name.clone(), longer))
        }));
        // After a quiet spell, time serves only the checks that the suspects have nothing to do with.
        let ends_quietly = scenario.step.values().any(|step| step.is_quiet_spell());
        let ends = self.cuts()?.into_iter();
        cuts.extend(ends.filter(|cut| ends_quietly && matches!(cut, Cut::End(_))));
        Ok(cuts)
    }
}

fn apply(scenario: &mut Scenario, cut: &Cut) {
    match cut {
        Cut::Step(_) => unreachable!("steps are dropped together"),
        Cut::End(spare) => scenario
            .duration
            .iter_mut()
            .for_each(|it| it.offset = it.offset.saturating_sub(*spare)),
        Cut::Load(name) => {
            scenario.load.shift_remove(name);
            for step in scenario.step.values_mut() {
                if let StepKind::Idle(step) = &mut step.kind {
                    step.idle.0.retain(|load| load != name);
                }
            }
            if let Some(Shorthand::Table(check)) = scenario.check.get_mut("no-lost-writes") {
                check
                    .of
                    .iter_mut()
                    .for_each(|of| of.0.retain(|load| load != name));
            }
        }
        Cut::Data(name) => drop(scenario.data.shift_remove(name)),
        Cut::Servers(role, count) => {
            let count = *scenario
                .cluster
                .nodes
                .entry(role.clone())
                .and_modify(|it| *it = (*it).min(*count))
                .or_insert(*count);
            steps::renumber(scenario, role, count);
        }
        Cut::Setting(None, name) => drop(scenario.cluster.config.0.remove(name)),
        Cut::Setting(Some(data), name) => drop(
            scenario
                .data
                .get_mut(data)
                .map(|it| it.config.0.remove(name)),
        ),
        Cut::Hold(step, length) => {
            scenario.step[step].length = Some(Span(Duration::from_micros(*length)))
        }
        Cut::Sooner(step, spare) => {
            let at = scenario.step[step].at.clone().unwrap_or_default();
            let later = scenario
                .moments()
                .filter(|it| it.anchor == at.anchor && it.offset >= at.offset);
            later.for_each(|it| it.offset = it.offset.saturating_sub(*spare));
        }
        Cut::Optional => scenario
            .step
            .values_mut()
            .for_each(|step| step.optional = false),
    }
}
