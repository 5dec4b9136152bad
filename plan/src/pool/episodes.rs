//! Draws a plan's steps. An episode is a chain of up to three faults, and then a quiet spell.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use faultgauge_faults::Harm;
use faultgauge_record::{Mark, Moment, Span};
use indexmap::IndexMap;

use super::Episode;
use super::limits::Limits;
use super::stage::{Link, Stage};
use crate::input::{Amount, Key, Problem, Words};
use crate::spec::scenario::Scenario;
use crate::spec::step::{IdleStep, Step, StepKind, Wait, WaitForStatement, WaitStep};

/// The names of the steps that the draw adds.
pub(super) const OWN_STEPS: [&str; 5] = ["aim", "calm", "nap", "rest", "settle"];
/// About what an episode takes beside its holds.
const RECOVERY: Duration = Duration::from_secs(8);
/// About what a server takes to start, or to react to a change.
const REACTION: Duration = Duration::from_secs(4);
const SECOND: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 30;

struct Draft<'a> {
    stage: &'a Stage<'a>,
    limits: Limits<'a>,
    random: &'a mut Rng,
    /// The few entries that this plan uses. With all of them, no kind would come twice in a row.
    swarm: Vec<&'a String>,
    steps: IndexMap<String, Step>,
    episodes: Vec<Episode>,
    faults: usize,
    /// An estimate.
    elapsed: Duration,
}

pub(super) fn draw(
    stage: &Stage<'_>,
    random: &mut Rng,
) -> Result<(Scenario, Vec<Episode>), Problem> {
    let mut draft = Draft {
        stage,
        limits: stage.limits(random),
        swarm: swarm(stage, random),
        random,
        steps: IndexMap::new(),
        episodes: Vec::new(),
        faults: 0,
        elapsed: Duration::ZERO,
    };
    let (mut start, mut scenario) = (after(None, SECOND), stage.scenario.clone());
    for number in 1.. {
        let mut is_last = draft.elapsed + 2 * RECOVERY >= stage.pool.length;
        // A pool may hold nothing but servers that stay away.
        let chain = draft.chain(is_last).or_else(|_| {
            is_last = true;
            draft.chain(true)
        })?;
        let end = draft.episode(number, start, chain);
        if is_last {
            scenario.step["calm"].at = Some(end);
            break;
        }
        let calm = draft.add(format!("calm-{number}"), wait(end, Wait::Recovered, None));
        start = after(Some((&calm, Mark::End)), Duration::ZERO);
    }
    draft.steps.append(&mut scenario.step);
    scenario.step = draft.steps;
    Ok((scenario, draft.episodes))
}

fn swarm<'a>(stage: &Stage<'a>, random: &mut Rng) -> Vec<&'a String> {
    let mut left = Vec::from_iter(stage.pool.entries.keys());
    let size = random.usize(3..=8).min(left.len());
    let take = |_| left.remove(weighted(stage, &left, random));
    (0..size).map(take).collect()
}

/// The place of one of these entries.
fn weighted(stage: &Stage<'_>, entries: &[&String], random: &mut Rng) -> usize {
    let weights = || {
        entries
            .iter()
            .map(|name| u64::from(stage.pool.entries[*name].weight))
    };
    let mut rest = random.u64(..weights().sum::<u64>());
    let found =
        weights().position(|weight| rest.checked_sub(weight).map(|less| rest = less).is_none());
    found.expect("it lies below their sum")
}

fn after(anchor: Option<(&str, Mark)>, offset: Duration) -> Moment {
    Moment {
        anchor: anchor.map(|(step, mark)| (step.to_owned(), mark)),
        offset: offset.as_micros() as u64,
    }
}

/// With a time-out, it may miss.
fn wait(at: Moment, wait: Wait, timeout: Option<Duration>) -> Step {
    let timeout = timeout.map(Span);
    Step {
        optional: timeout.is_some(),
        ..Step::new(at, StepKind::Wait(WaitStep { wait, timeout }))
    }
}

impl Draft<'_> {
    /// Gives the moment at which its quiet spell begins.
    fn episode(&mut self, number: usize, mut start: Moment, chain: Vec<Link>) -> Moment {
        let nap = self.nap(number, &start, &chain);
        if let Some(nap) = &nap {
            start = after(Some((nap, Mark::On)), SECOND);
        }
        let (mut previous, mut earlier, mut episode) = (None, None, Episode::default());
        let clients = self.stage.plan.loads.iter().map(|load| &load.client_name);
        let clients = BTreeSet::from_iter(clients);
        for link in chain {
            let (kind, weight) = (self.kind_of(&link), self.stage.share_of(&link.entry));
            let name = self.place(link, previous.as_deref(), &start);
            let length = self.steps[&name].length;
            let is_long = length.is_some_and(|it| it.0 > self.stage.timeouts[0]);
            let hazard = format!("{kind}, for {clients:?}");
            let mut finer = vec![
                format!("{kind}, long: {is_long}, nap: {}", nap.is_some()),
                hazard.clone(),
            ];
            finer.extend(
                earlier
                    .replace(kind.clone())
                    .map(|it| format!("{it}, then {kind}")),
            );
            let choices = &self.stage.choices;
            let each = 4.0 * weight / choices.len() as f64;
            let settings = choices
                .iter()
                .map(|it| (format!("{kind}, with {it}"), each));
            episode.features.extend(settings);
            episode.features.push((kind, weight));
            episode
                .features
                .extend(finer.into_iter().map(|it| (it, weight / 2.0)));
            episode.hazards.push(hazard);
            if previous.is_none() {
                episode.first_step.clone_from(&name);
            }
            previous = Some(name);
        }
        self.episodes.push(episode);
        self.elapsed += RECOVERY;
        let last = previous.expect("a chain has a link");
        let end = after(Some((&last, self.steps[&last].last_mark())), Duration::ZERO);
        let Some(nap) = nap else { return end };
        let patience = self.stage.plan.patience.map(|it| it.0);
        let settle = self.add(
            format!("settle-{number}"),
            wait(end, Wait::Settled, patience),
        );
        self.steps[&nap].until = Some(after(Some((&settle, Mark::End)), Duration::ZERO));
        after(Some((&nap, Mark::End)), Duration::ZERO)
    }

    /// Its entry, with the roles that it strikes and cuts off, and whether it takes several servers.
    fn kind_of(&self, link: &Link) -> String {
        let (candidates, most) = link.targets();
        let peers = match &link.step.kind {
            StepKind::Fault(fault) => fault.peers.as_ref().map(|it| it.0.join(" ")),
            _ => None,
        };
        let kind = format!(
            "{} {} {}",
            link.entry,
            candidates.first().map_or("", String::as_str),
            peers.unwrap_or_default()
        );
        kind.replace(|it: char| it.is_ascii_digit(), "") + if most > 1 { "several" } else { "" }
    }

    fn chain(&mut self, is_last: bool) -> Result<Vec<Link>, Problem> {
        let (wanted, mut chain) = (self.one_of([1, 1, 2, 2, 2, 3]), Vec::<Link>::new());
        let faults = |chain: &[Link]| chain.iter().filter_map(Link::harm).count();
        for attempt in 0..2 * ATTEMPTS {
            if faults(&chain) >= wanted || (attempt >= ATTEMPTS && faults(&chain) > 0) {
                break;
            }
            // None of the swarm may suit this cluster.
            let all = Vec::from_iter(self.stage.pool.entries.keys());
            let from = if attempt < ATTEMPTS {
                &self.swarm
            } else {
                &all
            };
            let name = from[weighted(self.stage, from, self.random)];
            let link = self
                .stage
                .link(name, &self.stage.pool.entries[name].step, self.random);
            chain.extend(link.ok().filter(|link| {
                let has_room = match link.harm() {
                    // The cluster is never whole again after it. And beside another fault, the lost
                    // server may be left as a bucket's only in-sync replica, which no system survives.
                    Some(Harm::Gone) => is_last && faults(&chain) == 0,
                    Some(_) => chain.iter().all(|it| it.harm() != Some(Harm::Gone)),
                    None => chain.len() == faults(&chain),
                };
                has_room && self.limits.check(link, &chain).is_ok()
            }));
        }
        match faults(&chain) {
            0 => Err(Key::new(["pool"]).problem("none of its faults suits this cluster")),
            _ => Ok(chain),
        }
    }

    /// Some clients sleep through an episode, and so wake with an old view of the cluster.
    fn nap(&mut self, number: usize, start: &Moment, chain: &[Link]) -> Option<String> {
        let moves = chain
            .iter()
            .any(|link| link.plan.fault().is_some_and(|it| it.moves()));
        let never_settles = chain.iter().any(|link| link.harm() == Some(Harm::Gone));
        if never_settles || self.random.u8(..12) >= if moves { 9 } else { 2 } {
            return None;
        }
        let loads = self.stage.scenario.load.keys();
        let idle = Words(loads.filter(|_| self.random.u8(..3) > 0).cloned().collect());
        let nap = (!idle.0.is_empty())
            .then(|| Step::new(start.clone(), StepKind::Idle(IdleStep { idle })));
        nap.map(|nap| self.add(format!("nap-{number}"), nap))
    }

    /// Times a link: while the one before it is held, as that one heals, or in the recovery from it.
    fn place(&mut self, mut link: Link, previous: Option<&str>, start: &Moment) -> String {
        self.faults += 1;
        self.limits.has_moved |= link.plan.fault().is_some_and(|it| it.moves());
        self.hold(&mut link.step);
        let (mut at, window, aims) = match previous {
            None => (start.clone(), REACTION / 2, self.random.u8(..5) == 0),
            Some(name) => {
                let before = &self.steps[name];
                let (held, ends) = (
                    before.length.map_or(REACTION, |it| it.0),
                    before.last_mark(),
                );
                let (mark, offset, window) = match self.random.u8(..4) {
                    0 | 1 => (Mark::On, Duration::ZERO, held.max(SECOND)),
                    2 => (Mark::On, held, REACTION),
                    _ => (ends, Duration::ZERO, REACTION / 2),
                };
                self.elapsed = self.elapsed.saturating_sub(window / 2);
                (
                    after(Some((name, mark)), offset),
                    window,
                    self.random.u8(..3) > 0,
                )
            }
        };
        if aims && link.harm() == Some(Harm::Down) {
            at = self.aim(&mut link, at, window);
        } else if previous.is_some() {
            at.offset += self.between(Duration::ZERO, window).as_micros() as u64;
        }
        self.elapsed += link.step.length.map_or(REACTION, |it| it.0);
        link.step.at = Some(at);
        self.add(format!("{}-{}", link.entry, self.faults), link.step)
    }

    /// Makes it wait for a log statement. A fault on one server then takes the one that logged it.
    fn aim(&mut self, link: &mut Link, from: Moment, within: Duration) -> Moment {
        let (name, nodes) = (
            format!("aim-{}", self.faults),
            &self.stage.plan.cluster.nodes,
        );
        let (candidates, most) = link.targets();
        let role = nodes
            .iter()
            .find(|it| candidates.contains(&it.name))
            .map(|it| it.role.clone());
        // A server that the entry names, or chooses by its state, stays its target.
        let written = self.stage.pool.entries[&link.entry]
            .step
            .get("nodes")
            .map(ToString::to_string);
        let is_free = role
            .as_ref()
            .zip(written)
            .is_some_and(|(role, it)| it.contains(&format!("\"1:{role}\"")));
        let follows = is_free && most == 1 && link.plan.fault().is_some_and(|it| !it.moves());
        if let (StepKind::Fault(fault), true) = (&mut link.step.kind, follows) {
            fault.nodes = Some(Words(vec![format!("step:{name}")]));
        }
        let statement = Wait::Statement(WaitForStatement {
            statements: Amount::Text(self.one_of(["3%", "10%", "30%"]).to_owned()),
            nodes: role.filter(|_| follows).map(|role| Words(vec![role])),
        });
        self.add(name.clone(), wait(from, statement, Some(within)));
        after(Some((&name, Mark::End)), Duration::ZERO)
    }

    /// A hold is well within the time-outs, close to one, or past one.
    fn hold(&mut self, step: &mut Step) {
        let heals_at_once = match &step.kind {
            _ if step.length.is_some() => return,
            StepKind::Fault(own) if !own.fault.can_be_held() => return,
            StepKind::Fault(own) => own.fault.default_length() == Some(Duration::ZERO),
            StepKind::Idle(_) => false,
            StepKind::Op(_) | StepKind::Wait(_) => return,
        };
        let timeouts = &self.stage.timeouts;
        let timeout = timeouts[self.random.usize(..timeouts.len())];
        let length = match self.random.u8(..6) {
            0 | 1 if heals_at_once => return,
            0..=2 => self.between(timeouts[0] / 10, timeouts[0] / 2),
            3 => self.between(timeout * 4 / 5, timeout * 6 / 5),
            _ => self.between(timeout * 7 / 5, timeout * 3 / 2),
        };
        step.length = Some(Span(length.max(SECOND / 10)));
    }

    /// In whole seconds where that is fine enough, and otherwise in tenths.
    fn between(&mut self, least: Duration, most: Duration) -> Duration {
        let millis = self
            .random
            .u64(least.as_millis() as u64..=most.as_millis() as u64);
        let unit = if millis >= 3000 { 1000 } else { 100 };
        Duration::from_millis((millis + unit / 2) / unit * unit)
    }

    fn one_of<T: Copy, const N: usize>(&mut self, all: [T; N]) -> T {
        all[self.random.usize(..N)]
    }

    fn add(&mut self, name: String, step: Step) -> String {
        self.steps.insert(name.clone(), step);
        name
    }
}
