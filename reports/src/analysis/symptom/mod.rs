//! What went wrong in a run, in words that another run with the same trouble would share.

mod facts;

use faultgauge_record::{
    CheckSpec, DefaultCheck, Event, Measure, Micros, SECOND, Window, clipped, plain,
};
use serde::{Deserialize, Serialize};

use crate::analysis::check::covers;
use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, CheckResult, Verdict};

/// Lost writes were sent up to about this long before the fault that took them.
const AT_RISK: Micros = 6 * SECOND;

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
                ranked.push(self.symptom(place, result, own));
            }
            stuck.extend(clients);
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.dedup_by_key(|((family, _), _)| *family);
        ranked
            .into_iter()
            .map(|(_, symptom)| symptom)
            .chain(stuck)
            .collect()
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

    fn symptom(
        &self,
        place: usize,
        result: &CheckResult,
        own: Option<&CheckSpec>,
    ) -> ((Family, u8), Symptom) {
        use DefaultCheck::*;
        use Family::*;

        let default = DefaultCheck::ALL
            .into_iter()
            .chain([Linearizable])
            .find(|it| it.name() == result.name);
        let at = |time: Micros| {
            Some(Span {
                from: time,
                to: time,
            })
        };
        let last = self.timeline.last_disturbance(self.timeline.end());
        let last = last.and_then(|step| at(*step.marks.values().next()?));
        let failure = self
            .journal
            .events
            .iter()
            .find_map(|noted| match &noted.event {
                Event::NodeFailed { node, reason, .. } => Some((noted.at, node, reason)),
                _ => None,
            });
        let (rank, what, when) = match (default, own.map(|it| &it.measure)) {
            (Some(NoLostWrites), _) => (
                (Data, 0),
                "acknowledged writes are lost".to_owned(),
                facts::losses(self),
            ),
            (Some(ReplicasAgree), _) => ((Data, 1), "in-sync replicas differ".to_owned(), None),
            (Some(NoWriteAppliedTwice), _) => {
                ((Data, 2), "a write is applied twice".to_owned(), None)
            }
            (Some(NoWrongReads), _) => ((Data, 3), "a read is wrong".to_owned(), None),
            (Some(ScansAreExact), _) => ((Data, 4), "a scanner gets wrong rows".to_owned(), None),
            (Some(Linearizable), _) => (
                (Data, 5),
                "a key does not act as a single copy".to_owned(),
                None,
            ),
            (Some(NoServerFails), _) => {
                let what = failure.map(|(_, node, reason)| {
                    format!("a {} {}", self.role_of(node), masked(reason))
                });
                (
                    (Service, 0),
                    what.unwrap_or_default(),
                    failure.and_then(|(time, ..)| at(time)),
                )
            }
            (_, Some(Measure::Leaderless)) => (
                (Service, 1),
                "a bucket with a running in-sync replica gets no leader".to_owned(),
                last,
            ),
            (Some(FreshClientWorks), _) => (
                (Service, 2),
                "not even a fresh client works".to_owned(),
                last,
            ),
            (Some(FullyReplicated), _) => (
                (Service, 3),
                "the cluster does not become whole again".to_owned(),
                last,
            ),
            (_, Some(Measure::Recovery)) => (
                (Service, 4),
                "the cluster is slow to serve again".to_owned(),
                last,
            ),
            (Some(LeaderInIsr), _) => {
                let first = self
                    .buckets
                    .strays
                    .as_ref()
                    .and_then(|(state, _)| at(state.at));
                ((Rule, 0), "a leader is not in its ISR".to_owned(), first)
            }
            (None, measure) => {
                let is_low = own
                    .and_then(|it| it.min)
                    .zip(result.value)
                    .is_some_and(|(min, value)| value < min);
                let family = if matches!(measure, Some(Measure::Signal(_))) {
                    Churn
                } else {
                    Own(place)
                };
                let subject = own
                    .and_then(|it| it.subject.clone())
                    .or(result.measure.clone())
                    .unwrap_or_default();
                (
                    (family, 0),
                    format!("{subject} too {}", if is_low { "low" } else { "high" }),
                    None,
                )
            }
        };
        let symptom = Symptom {
            signature: plain(&format!("{}: {what}", result.name)),
            check: result.name.clone(),
            observed: result.observed.clone(),
            facts: facts::of_run(self),
            load: None,
            suspects: when
                .map(|when| self.at_work(when, default == Some(NoLostWrites)))
                .unwrap_or_default(),
        };
        (rank, symptom)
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
            facts.push(format!("the load's errors were {errors}"));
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
                suspects: timeline.step_names(std::slice::from_ref(episode)),
            })
        });
        stuck.collect()
    }

    /// The last step to have begun by then, and those that began meanwhile.
    fn at_work(&self, mut when: Span, looks_ahead: bool) -> Vec<String> {
        when.to += if looks_ahead { AT_RISK } else { 0 };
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
