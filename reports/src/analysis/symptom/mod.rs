//! What went wrong in a run, in words that another run with the same trouble would share.

mod facts;

use std::collections::BTreeSet;

use faultgauge_record::{
    CheckSpec, DefaultCheck, Event, Measure, Micros, SECOND, Window, clipped, plain,
};
use serde::{Deserialize, Serialize};

use crate::analysis::check::covers;
use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, CheckResult, Verdict};
use facts::Circumstances;

/// A write that is lost was often sent a little before the fault that took it.
const AT_RISK: Micros = 2 * SECOND;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    pub check: String,
    /// It has no time, no count and no name that a plan made up.
    pub signature: String,
    pub observed: String,
    /// The circumstances, by which one bug is told from another of the same signature.
    pub facts: Vec<String>,
    /// The load that shows it, if only one does.
    pub load: Option<String>,
    /// The steps that were at work when it began, if that is known.
    pub suspects: Vec<String>,
}

/// The failed checks of one family are likely to have one cause, so only the first is a symptom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Data,
    Service,
    Rule,
    /// Those on signals.
    Churn,
    Own(usize),
}

const REPLICAS_DIFFER: (Family, u8) = (Family::Data, 1);

impl Analysis {
    /// The gravest first. A run that did not fail has none.
    pub fn symptoms(&self) -> Vec<Symptom> {
        let summary = self.summary();
        let failed = summary.checks.iter().enumerate();
        let failed = failed
            .filter(|(_, it)| it.verdict == Verdict::Fail && summary.verdict == Verdict::Fail);
        let (mut ranked, mut stuck) = (Vec::new(), Vec::new());
        for (place, result) in failed {
            let own = self.header.checks.iter().find(|it| it.name == result.name);
            let clients = own.map(|own| self.stuck_clients(own)).unwrap_or_default();
            if clients.is_empty() {
                ranked.push(self.symptoms_of(place, result, own));
            }
            stuck.extend(clients);
        }
        // In a cluster that is not whole, the ISR may be out of date.
        if ranked.iter().any(|((it, _), _)| *it == Family::Service) {
            ranked.retain(|(rank, _)| *rank != REPLICAS_DIFFER);
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.dedup_by_key(|((family, _), _)| *family);
        // A scanner waits for ever beyond the end of a log that has been cut.
        if ranked.iter().any(|((it, _), _)| *it == Family::Data) {
            stuck.retain(|it| !it.load.as_ref().is_some_and(|load| self.scans(load)));
        }
        let own = ranked.into_iter().flat_map(|(_, symptoms)| symptoms);
        own.chain(stuck).collect()
    }

    /// The symptom's facts, and then the lines of the logs.
    pub fn evidence<'a>(&'a self, symptom: &'a Symptom) -> Vec<&'a str> {
        let lines = self.logs.iter().flat_map(|(_, lines)| lines);
        let lines = lines.flat_map(|line| [&line.text].into_iter().chain(&line.cause));
        let all = [&symptom.observed]
            .into_iter()
            .chain(&symptom.facts)
            .chain(lines);
        all.map(String::as_str).collect()
    }

    /// A check on data has one for each circumstance in which it failed.
    fn symptoms_of(
        &self,
        place: usize,
        result: &CheckResult,
        own: Option<&CheckSpec>,
    ) -> ((Family, u8), Vec<Symptom>) {
        use DefaultCheck::*;
        use Family::*;

        let mut defaults = DefaultCheck::ALL.into_iter().chain([Linearizable]);
        let default = defaults.find(|it| it.name() == result.name);
        let symptom = |what: &str, times: &[Micros]| Symptom {
            signature: plain(&format!("{}: {what}", result.name)),
            check: result.name.clone(),
            observed: result.observed.clone(),
            facts: facts::of_run(self),
            load: None,
            suspects: Vec::from_iter(BTreeSet::from_iter(
                times.iter().flat_map(|it| self.at_work(*it)),
            )),
        };
        let at = |what: &str, time: Option<Micros>| vec![symptom(what, time.as_slice())];
        let each = |what: &str, mut all: Circumstances| {
            // A record of format 1 does not say where and when.
            if all.is_empty() {
                all.insert("", Vec::new());
            }
            Vec::from_iter(
                all.iter()
                    .map(|(how, times)| symptom(&format!("{what}{how}"), times)),
            )
        };
        let last = self.timeline.last_disturbance(self.timeline.end());
        let last = last.and_then(|step| step.marks.values().next().copied());
        match (default, own.map(|it| &it.measure)) {
            (Some(NoLostWrites), _) => {
                let what = "acknowledged writes are lost";
                ((Data, 0), each(what, facts::losses(self)))
            }
            (Some(ReplicasAgree), _) => {
                let what = "in-sync replicas differ";
                (REPLICAS_DIFFER, each(what, facts::differences(self)))
            }
            (Some(NoWriteAppliedTwice), _) => ((Data, 2), at("a write is applied twice", None)),
            (Some(NoWrongReads), _) => ((Data, 3), at("a read is wrong", None)),
            (Some(ScansAreExact), _) => ((Data, 4), at("a scanner gets wrong rows", None)),
            (Some(Linearizable), _) => ((Data, 5), at("a key does not act as a single copy", None)),
            (Some(NoServerFails), _) => {
                let (when, what) = self.first_server_failure().unzip();
                ((Service, 0), at(&what.unwrap_or_default(), when))
            }
            (_, Some(Measure::Leaderless)) => {
                let what = "a bucket with a running in-sync replica gets no leader";
                ((Service, 1), at(what, last))
            }
            (Some(FreshClientWorks), _) => {
                ((Service, 2), at("not even a fresh client works", last))
            }
            (Some(FullyReplicated), _) => {
                let what = match facts::misses_a_member(self) {
                    true => "a server that runs does not join the cluster again",
                    false => "the cluster does not become whole again",
                };
                ((Service, 3), at(what, last))
            }
            (_, Some(Measure::Recovery)) => {
                ((Service, 4), at("the cluster is slow to serve again", last))
            }
            (Some(LeaderInIsr), _) => {
                let first = self.buckets.strays.as_ref().map(|(state, _)| state.at);
                ((Rule, 0), at("a leader is not in its ISR", first))
            }
            (None, measure) => {
                let least = own.and_then(|it| it.min).zip(result.value);
                let is_low = least.is_some_and(|(min, value)| value < min);
                let family = match measure {
                    Some(Measure::Signal(_)) => Churn,
                    _ => Own(place),
                };
                let subject = own.and_then(|it| it.subject.as_ref());
                let subject = subject.or(result.measure.as_ref()).map_or("", |it| it);
                let what = format!("{subject} too {}", if is_low { "low" } else { "high" });
                ((family, 0), at(&what, None))
            }
        }
    }

    fn first_server_failure(&self) -> Option<(Micros, String)> {
        let mut events = self.journal.events.iter();
        events.find_map(|noted| match &noted.event {
            Event::NodeFailed { node, reason, .. } => {
                // One statement or status may stand for every fatal error, so the exception has to say which.
                let lines = self.logs.iter().flat_map(|(_, lines)| lines);
                let lines =
                    lines.filter(|it| it.node == *node && it.at.abs_diff(noted.at) < SECOND);
                let causes = lines.filter_map(|it| {
                    Some((
                        (!reason.contains(&it.text), it.at.abs_diff(noted.at)),
                        it.cause.as_ref()?,
                    ))
                });
                let what = match causes.min() {
                    Some((_, cause)) => format!("fails with {}", masked(cause)),
                    None => masked(reason),
                };
                let what = format!("a {} {what}", self.role_of(node));
                Some((noted.at, what))
            }
            _ => None,
        })
    }

    fn scans(&self, name: &str) -> bool {
        let place = self.header.loads.iter().position(|it| it.name == name);
        let mut events = self.journal.iter();
        events.any(|it| matches!(it, Event::Scanned { load, .. } if Some(*load) == place))
    }

    /// The loads that broke this check on recovery by themselves, since a fresh client worked.
    fn stuck_clients(&self, check: &CheckSpec) -> Vec<Symptom> {
        let limit = check.max.filter(|_| check.measure == Measure::Recovery);
        let (Some(limit), timeline) = (
            limit.map(|max| (max * SECOND as f64) as Micros),
            &self.timeline,
        ) else {
            return Vec::new();
        };
        let loads = self
            .header
            .loads
            .iter()
            .enumerate()
            .filter(|(_, load)| covers(check, load));
        let stuck = loads.filter_map(|(index, load)| {
            let assessments = self.recoveries[index].assess(&Window::default(), timeline);
            let mut episodes = assessments.iter().zip(&timeline.episodes);
            let (assessment, episode) = episodes.find(|(it, episode)| {
                let base = timeline.last_change(episode);
                it.at_least(base) > limit && it.stuck_for(base) > limit / 3
            })?;
            let stream = assessment.slowest()?.id;
            let op = load.ops.get(usize::from(stream.op))?;
            let on = stream.bucket.map_or(op.as_str(), |_| "a bucket");
            let errors = Vec::from_iter(self.loads[index].error_counts().into_keys()).join(", ");
            let mut facts = facts::of_run(self);
            facts.extend(load.writes.then(|| "the load is a writer".to_owned()));
            facts.push(format!("the load's errors were {errors}"));
            // A move outlasts its episode, and a client may meet an old address only much later.
            let moves = facts::moves(self).map(|(_, life)| life.started);
            let moves = moves.filter(|at| *at <= assessment.span.to);
            let mut suspects = BTreeSet::from_iter(moves.flat_map(|at| self.at_work(at)));
            suspects.extend(timeline.step_names(std::slice::from_ref(episode)));
            Some(Symptom {
                check: check.name.clone(),
                signature: plain(&format!(
                    "{}: the client {} keeps failing on {on}, although a fresh one works",
                    check.name, load.client
                )),
                observed: format!(
                    "{} ({}): {}",
                    load.name,
                    stream.name(load),
                    assessment.finding(timeline.last_change(episode))
                ),
                facts,
                load: Some(load.name.clone()),
                suspects: suspects.into_iter().collect(),
            })
        });
        stuck.collect()
    }

    /// The steps that were at work then or soon after, or else the last one before.
    fn at_work(&self, from: Micros) -> Vec<String> {
        let when = Span {
            from,
            to: from + AT_RISK,
        };
        let during = self
            .timeline
            .disturbing_steps()
            .filter(|(_, span)| span.touches(when));
        let during = Vec::from_iter(during.map(|(place, _)| &self.timeline.steps[place]));
        let before = self
            .timeline
            .last_disturbance(when.from)
            .filter(|_| during.is_empty());
        during
            .into_iter()
            .chain(before)
            .map(|step| step.name.clone())
            .collect()
    }

    fn role_of(&self, server: &str) -> &str {
        let node = self.header.nodes.iter().find(|node| node.name == server);
        node.map_or("server", |node| &node.role)
    }
}

/// The words that have no digit. A status keeps its number.
fn masked(reason: &str) -> String {
    let is_steady = |word: &&str| word.len() <= 3 || !word.contains(|c: char| c.is_ascii_digit());
    clipped(
        &Vec::from_iter(reason.split_whitespace().filter(is_steady)).join(" "),
        120,
    )
}
