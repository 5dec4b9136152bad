//! A load's way through each episode, as the summary tells it.

use faultgauge_record::{LoadSpec, Micros, SECOND, Window, seconds};

use super::{Assessment, Recoveries};
use crate::analysis::timeline::{Episode, Timeline};
use crate::analysis::{Recovery, RecoveryState};

/// A load that is still failing this long after a healing has been watched for long enough to say
/// so. A check may set a tighter limit.
const LONG_ENOUGH: Micros = 10 * SECOND;

/// One episode, or several that came too close to be judged apart.
pub struct Judged<'a> {
    pub assessment: Assessment<'a>,
    pub episodes: &'a [Episode],
}

impl Recoveries {
    pub fn by_episode<'a>(&'a self, timeline: &'a Timeline) -> Vec<Judged<'a>> {
        let mut all: Vec<Judged<'a>> = Vec::new();
        let assessments = self.assess(&Window::default(), timeline);
        for (index, mut assessment) in assessments.into_iter().enumerate() {
            let mut first = index;
            let joins = |last: &mut Judged| {
                !assessment.was_idle_throughout() && self.was_overtaken(last, timeline)
            };
            if let Some(last) = all.pop_if(joins) {
                first -= last.episodes.len();
                assessment = last.assessment.then(assessment);
            }
            all.push(Judged {
                assessment,
                episodes: &timeline.episodes[first..=index],
            });
        }
        all
    }

    /// Whether the next fault came before there was time to tell how the load had come through.
    fn was_overtaken(&self, judged: &Judged, timeline: &Timeline) -> bool {
        let (assessment, changed) = (&judged.assessment, timeline.last_change(judged.last()));
        let left = |from: Micros| self.activity.between(from, assessment.span.to);
        match assessment.state() {
            _ if assessment.was_idle_throughout() => false,
            RecoveryState::Never => {
                left(changed) < LONG_ENOUGH.min(self.limit.unwrap_or(Micros::MAX))
            }
            RecoveryState::Unobserved => {
                let worked_again = assessment.slowest().map_or(0, |it| it.not_before);
                left(changed.max(worked_again)) < LONG_ENOUGH
            }
            RecoveryState::Recovered | RecoveryState::Unaffected => false,
        }
    }

    /// One for each first fault. A roll has the figures of its worst server, and holds the others.
    pub fn summaries(
        &self,
        load: &LoadSpec,
        client_failure: Option<&str>,
        timeline: &Timeline,
    ) -> Vec<Recovery> {
        let judged = self.by_episode(timeline).into_iter();
        let all = Vec::from_iter(judged.map(|it| it.summary(load, client_failure, timeline)));
        let of_roll = |restarts: &[Recovery]| {
            let worst = restarts.iter().max_by(|a, b| a.cmp_badness(b));
            let mut roll = worst.expect("no chunk is empty").clone();
            if restarts.len() > 1 {
                let outages = restarts.iter().filter_map(|it| it.outage_seconds);
                roll.outage_seconds = outages.reduce(f64::max);
                roll.restarts = restarts.to_vec();
            }
            roll
        };
        all.chunk_by(|a, b| a.step == b.step).map(of_roll).collect()
    }
}

impl Judged<'_> {
    fn last(&self) -> &Episode {
        self.episodes.last().expect("there is at least one")
    }

    /// A failed client's operations say nothing about recovery.
    pub fn summary(
        &self,
        load: &LoadSpec,
        client_failure: Option<&str>,
        timeline: &Timeline,
    ) -> Recovery {
        let assessment = &self.assessment;
        let steps = timeline.step_names(self.episodes);
        let servers = self.episodes.iter().flat_map(Episode::servers);
        let (from, is_known) = (assessment.span.from, assessment.is_known());
        let known = |base| is_known.then(|| seconds(assessment.at_least(base)));
        let slowest = assessment.slowest();
        let outage = assessment.streams.iter().filter_map(|s| s.outage).max();
        let fresh = assessment.fresh.worked_at;
        let since_set_up = |at: Micros| seconds(at.saturating_sub(timeline.start().unwrap_or(0)));
        let mut recovery = Recovery {
            load: load.name.clone(),
            step: steps.first().cloned().unwrap_or_default(),
            steps,
            servers: servers.cloned().collect(),
            state: assessment.state(),
            stream: slowest.map(|stream| stream.id.name(load)),
            from_injection_seconds: known(from),
            from_healing_seconds: timeline.healed(self.last()).and_then(known),
            not_within_seconds: (slowest.is_some() && !is_known)
                .then(|| seconds(assessment.at_least(from))),
            outage_seconds: outage.map(seconds),
            fresh_seconds: fresh.map(|at| seconds(assessment.activity.between(from, at))),
            finding: assessment.finding(from),
            start_seconds: since_set_up(from),
            end_seconds: since_set_up(match is_known {
                true => slowest.map_or(from, |stream| stream.not_before),
                false => assessment.span.to.max(from),
            }),
            restarts: Vec::new(),
        };
        // Anything more recent may be an operation that the fault caught in flight.
        let failing_before = slowest.and_then(|stream| stream.failing_before);
        if failing_before.is_some_and(|since| from.saturating_sub(since) > load.timeout) {
            recovery.finding += "; it was already failing before the fault";
        }
        if let (Some(reason), false) = (client_failure, is_known) {
            recovery.state = RecoveryState::Unobserved;
            recovery.not_within_seconds = None;
            recovery.outage_seconds = None;
            recovery.finding = format!("the client's probe failed: {reason}");
        }
        recovery
    }
}
