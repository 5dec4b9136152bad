//! Takes steps out of a scenario, and ties the others together again.

use faultgauge_record::{Micros, Moment, SECOND};

use crate::input::Words;
use crate::spec::scenario::Scenario;
use crate::spec::step::{Step, StepKind};

/// The names of the steps of each episode. A quiet spell is the last of its episode.
pub(super) fn episodes(scenario: &Scenario) -> Vec<Vec<String>> {
    let names = Vec::from_iter(scenario.step.keys().cloned());
    let episodes = names.split_inclusive(|name| scenario.step[name].is_quiet_spell());
    episodes.map(<[_]>::to_vec).collect()
}

fn anchor_of(step: &Step) -> Option<&String> {
    step.at.as_ref()?.anchor.as_ref().map(|(name, _)| name)
}

pub(super) fn drop_all(scenario: &mut Scenario, is_dropped: impl Fn(&str, &Step) -> bool) {
    let mut dropped = Vec::new();
    for (name, step) in scenario
        .step
        .iter()
        .filter(|(name, step)| is_dropped(name, step))
    {
        // A wait that only aimed this fault goes with it.
        let aims = |aim: &&String| {
            let wait = scenario
                .step
                .get(*aim)
                .filter(|it| it.optional)
                .and_then(Step::wait);
            step.fault().is_some() && wait.is_some_and(|it| it.is_for_a_line())
        };
        dropped.extend(
            anchor_of(step)
                .filter(aims)
                .into_iter()
                .chain([name])
                .cloned(),
        );
    }
    for mut names in episodes(scenario) {
        let start = scenario.step[&names[0]].at.clone();
        let calm = names.pop_if(|name| scenario.step[&*name].is_quiet_spell());
        let (gone, kept): (Vec<String>, _) = names.into_iter().partition(|it| dropped.contains(it));
        if let Some(calm) = calm.filter(|_| !gone.is_empty()) {
            let is_loose = anchor_of(&scenario.step[&calm]).is_some_and(|it| gone.contains(it));
            match kept.last() {
                Some(last) if is_loose => {
                    let anchor = Some((last.clone(), scenario.step[last].last_mark()));
                    scenario.step[&calm].at = Some(Moment { anchor, offset: 0 });
                }
                Some(_) => {}
                None => {
                    scenario.step[&calm].at = start;
                    drop_one(scenario, &calm);
                }
            }
        }
        gone.iter().for_each(|name| drop_one(scenario, name));
    }
}

/// What waited for it now comes when it would have begun, and what took its targets takes its `nodes`.
fn drop_one(scenario: &mut Scenario, name: &str) {
    let step = scenario
        .step
        .shift_remove(name)
        .expect("each is dropped once");
    let start = step.at.clone().unwrap_or_default();
    for moment in scenario.moments() {
        if moment.anchor.as_ref().is_some_and(|(step, _)| step == name) {
            (moment.anchor, moment.offset) = (start.anchor.clone(), start.offset + moment.offset);
        }
    }
    let Some(Words(nodes)) = step.nodes() else {
        return;
    };
    let is_role = |word: &str| !word.contains(':') && number_of(word).is_none();
    // A wait has one target, however many servers it listens to.
    let nodes = Vec::from_iter(nodes.iter().map(|word| match step.wait() {
        Some(_) if is_role(word) => format!("1:{word}"),
        _ => word.clone(),
    }));
    for Words(words) in selectors(scenario) {
        if let Some(place) = words
            .iter()
            .position(|it| it.strip_prefix("step:") == Some(name))
        {
            words.splice(place..=place, nodes.clone());
        }
    }
}

pub(super) fn selectors(scenario: &mut Scenario) -> impl Iterator<Item = &mut Words> {
    let faults = scenario
        .step
        .values_mut()
        .filter_map(|step| match &mut step.kind {
            StepKind::Fault(own) => Some([&mut own.nodes, &mut own.peers]),
            _ => None,
        });
    faults.flatten().flatten()
}

/// The role and the number of a server's name.
fn number_of(word: &str) -> Option<(&str, usize)> {
    let (role, number) = word.rsplit_once('-')?;
    Some((role, number.parse().ok()?))
}

/// Gives the servers that steps name the lowest numbers, if a role no longer has theirs.
pub(super) fn renumber(scenario: &mut Scenario, role: &str, count: usize) {
    let own = |word: &str| {
        number_of(word)
            .filter(|(own, _)| *own == role)
            .map(|(_, number)| number)
    };
    let words = selectors(scenario).flat_map(|words| &words.0);
    let mut named = Vec::from_iter(words.filter_map(|word| own(word)));
    named.sort_unstable();
    named.dedup();
    if named.last().is_some_and(|highest| *highest > count) {
        for word in selectors(scenario).flat_map(|words| &mut words.0) {
            if let Some(number) = own(word) {
                *word = format!("{role}-{}", named.partition_point(|it| *it <= number));
            }
        }
    }
}

/// How much of the time before this moment could be tried without, in whole seconds.
pub(super) fn spare_time(scenario: &Scenario, moment: &Moment) -> Option<Micros> {
    let busy_until = scenario.step.values().filter_map(|step| {
        let at = step
            .at
            .as_ref()
            .filter(|at| at.anchor == moment.anchor && at.offset < moment.offset)?;
        Some(at.offset + step.length.map_or(0, |it| it.0.as_micros() as Micros))
    });
    let gap = moment.offset.saturating_sub(busy_until.max().unwrap_or(0)) / SECOND;
    let anchor = moment
        .anchor
        .as_ref()
        .and_then(|(name, _)| scenario.step.get(name));
    let spare = match anchor.is_some_and(Step::is_quiet_spell) {
        true => gap.saturating_sub(1),
        false => gap / 2,
    };
    (spare > 0).then_some(spare * SECOND)
}
