//! What a story is about: a stretch of the run, the moments that matter in it, and its buckets.

use std::collections::BTreeSet;

use faultgauge_record::{CheckSpec, DefaultCheck, Event, Measure, Micros, SECOND, seconds};

use super::troubles::Trouble;
use crate::analysis::buckets::Bucket;
use crate::analysis::check::covers;
use crate::analysis::signal;
use crate::analysis::timeline::Span;
use crate::analysis::{Analysis, Summary, Verdict};
use crate::words::clock;

/// A story goes back to the start of every step that was at work this long before the trouble.
const LEAD_UP: Micros = 20 * SECOND;
const MARGIN: Micros = 2 * SECOND;
/// How long after a signal's onset, or around a moment, is still told.
const AFTERMATH: Micros = 20 * SECOND;
const AROUND: [Micros; 2] = [10 * SECOND, 5 * SECOND];

pub struct Scope {
    pub checks: Vec<String>,
    /// For a story that is of no check.
    pub title: Option<String>,
    pub span: Span,
    /// When the trouble showed. What is near one of these tells the most.
    pub onsets: Vec<Micros>,
    pub buckets: BTreeSet<String>,
    /// Whether other buckets are left out, and not merely ranked lower.
    pub only_its_buckets: bool,
    /// Those of its checks.
    pub signals: Vec<String>,
    /// Whether to say how things stood at the onset.
    pub is_a_moment: bool,
}

impl Scope {
    fn new(span: Span, onsets: Vec<Micros>) -> Self {
        Self {
            checks: Vec::new(),
            title: None,
            span,
            onsets,
            buckets: BTreeSet::new(),
            only_its_buckets: false,
            signals: Vec::new(),
            is_a_moment: false,
        }
    }

    /// From the steps that came before the onset, until this time.
    fn leading_to(analysis: &Analysis, onset: Micros, until: Micros) -> Self {
        let timeline = &analysis.timeline;
        let earlier = Vec::from_iter(
            timeline
                .disturbances()
                .into_iter()
                .filter(|it| it.from <= onset),
        );
        let recent = earlier
            .iter()
            .filter(|it| it.to.saturating_add(LEAD_UP) >= onset);
        let last = earlier.iter().max_by_key(|it| it.from);
        let starts = recent.chain(last).map(|step| step.from);
        let from = starts.fold(onset.saturating_sub(MARGIN), Micros::min);
        let from = from.max(timeline.start().filter(|it| *it <= onset).unwrap_or(0));
        let to = until
            .max(onset)
            .saturating_add(MARGIN)
            .min(timeline.now.saturating_add(1));
        Self::new(Span { from, to }, vec![onset])
    }

    pub fn whole_run(analysis: &Analysis, troubles: &[Trouble]) -> Self {
        let timeline = &analysis.timeline;
        let span = Span {
            from: timeline.start().unwrap_or(0),
            to: timeline.now.saturating_add(1),
        };
        let longest = troubles.iter().max_by_key(|it| it.span.length());
        let broke_off = timeline.start().is_none().then_some(timeline.now);
        let onsets = longest.map(|it| it.onset(analysis)).or(broke_off);
        Self {
            title: Some("What happened".to_owned()),
            ..Self::new(span, Vec::from_iter(onsets))
        }
    }

    pub fn around(analysis: &Analysis, at: Micros, troubles: &[Trouble]) -> Self {
        let span = Span {
            from: at
                .saturating_sub(AROUND[0])
                .max(analysis.timeline.start().unwrap_or(0)),
            to: at
                .saturating_add(AROUND[1])
                .min(analysis.timeline.now.saturating_add(1)),
        };
        let present = troubles.iter().filter(|it| it.span.contains(at));
        Self {
            title: Some(format!(
                "What happened around {}",
                clock(analysis.timeline.seconds_at(at))
            )),
            buckets: present.flat_map(|it| it.buckets.clone()).collect(),
            is_a_moment: true,
            ..Self::new(span, vec![at])
        }
    }

    pub fn about(self, bucket: &Bucket) -> Self {
        Self {
            title: self
                .title
                .map(|it| it.replacen("happened", &format!("happened to {}", bucket.name), 1)),
            buckets: BTreeSet::from([bucket.name.clone()]),
            only_its_buckets: true,
            ..self
        }
    }

    /// A write can be lost at any time until it is read back.
    pub fn of_trouble(analysis: &Analysis, trouble: &Trouble) -> Self {
        let until = if trouble.is_loss {
            analysis.timeline.now
        } else {
            trouble.span.to
        };
        Self {
            buckets: trouble.suspects(analysis).into_iter().collect(),
            only_its_buckets: true,
            ..Self::leading_to(analysis, trouble.onset(analysis), until)
        }
    }

    fn absorb(&mut self, other: Self) {
        self.span = self.span.joined(other.span);
        self.checks.extend(other.checks);
        self.onsets.extend(other.onsets);
        self.buckets.extend(other.buckets);
        self.signals.extend(other.signals);
    }

    /// Those of its buckets that have a history.
    pub fn histories<'a>(&self, analysis: &'a Analysis) -> Vec<&'a Bucket> {
        Vec::from_iter(
            self.buckets
                .iter()
                .filter_map(|it| analysis.buckets.get(it)),
        )
    }

    /// That of the span's nearest moment.
    pub fn nearness_of(&self, span: Span) -> f64 {
        let nearest = self
            .onsets
            .iter()
            .map(|onset| span.to.min(*onset).max(span.from));
        nearest.map(|at| self.nearness(at)).fold(0.0, f64::max)
    }

    /// 1 at an onset, and a third of that five seconds from it.
    pub fn nearness(&self, at: Micros) -> f64 {
        let distance = self.onsets.iter().map(|onset| onset.abs_diff(at)).min();
        distance.map_or(0.0, |it| (-seconds(it) / 5.0).exp())
    }
}

/// Checks that failed in the same stretch share a story.
pub fn of_failed_checks(
    analysis: &Analysis,
    summary: &Summary,
    troubles: &[Trouble],
) -> Vec<Scope> {
    let failed = summary
        .checks
        .iter()
        .filter(|it| it.verdict == Verdict::Fail);
    let mut scopes = Vec::from_iter(failed.map(|check| {
        let own = analysis
            .header
            .checks
            .iter()
            .find(|it| it.name == check.name);
        let scope = match own {
            Some(own) => of_check(analysis, summary, own, troubles),
            None => of_default_check(analysis, &check.name, troubles),
        };
        Scope {
            checks: vec![check.name.clone()],
            title: None,
            only_its_buckets: false,
            ..scope.unwrap_or_else(|| Scope::whole_run(analysis, troubles))
        }
    }));
    scopes.sort_by_key(|scope| scope.span.from);
    let mut merged: Vec<Scope> = Vec::new();
    for scope in scopes {
        match merged.last_mut() {
            Some(last) if last.span.touches(scope.span) => last.absorb(scope),
            _ => merged.push(scope),
        }
    }
    merged
}

fn of_check(
    analysis: &Analysis,
    summary: &Summary,
    check: &CheckSpec,
    troubles: &[Trouble],
) -> Option<Scope> {
    let (header, timeline) = (&analysis.header, &analysis.timeline);
    let (window, start) = (timeline.elapsed(&check.over).ok()?, timeline.start()?);
    let after = |onset: Micros| {
        Scope::leading_to(
            analysis,
            onset,
            window.to.min(onset.saturating_add(AFTERMATH)),
        )
    };
    let on_the_clock = |span: Span| Span {
        from: span.from.saturating_add(start),
        to: span.to.saturating_add(start),
    };
    if let Measure::Signal(name) = &check.measure {
        let points = analysis
            .signal(name)?
            .points(&signal::Scope::default(), timeline);
        let points = points
            .iter()
            .filter_map(|it| Some((on_the_clock(it.span), it.value?)));
        let points = Vec::from_iter(points.filter(|(span, _)| span.within(window).length() > 0));
        let peak = points.iter().map(|(_, value)| *value).fold(0.0, f64::max);
        let risen = points
            .iter()
            .find(|(_, value)| check.max.is_some() && *value > peak / 2.0);
        return Some(Scope {
            signals: vec![name.clone()],
            ..after(
                risen
                    .map_or(0, |(span, _)| span.from + span.length() / 2)
                    .clamp(window.from, window.to),
            )
        });
    }
    let is_covered = |load: usize| covers(check, &header.loads[load]);
    // Recovery counts from a healing, so the longest outage may only be that of the longest fault.
    let from_healing = check.measure == Measure::Recovery && check.over.from.is_none();
    let recoveries = summary.each_recovery().into_iter().filter_map(|it| {
        let load = header.loads.iter().position(|load| load.name == it.load)?;
        let [from, to] =
            [it.start_seconds, it.end_seconds].map(|time| (time * SECOND as f64) as Micros);
        let (span, took) = (
            on_the_clock(Span { from, to }),
            it.from_healing_seconds.or(it.not_within_seconds)?,
        );
        (from_healing && took > 0.0 && is_covered(load) && span.touches(window))
            .then_some((took, load, span))
    });
    let slowest = recoveries.max_by(|a, b| a.0.total_cmp(&b.0));
    let outages = troubles
        .iter()
        .filter(|it| !it.is_loss && is_covered(it.load) && it.span.touches(window))
        .filter(|it| {
            slowest.is_none_or(|(_, load, span)| it.load == load && it.span.touches(span))
        });
    if let Some(worst) = outages.max_by_key(|it| it.span.within(window).length()) {
        let mut scope = Scope::of_trouble(analysis, worst);
        // The check may judge only the later part of an outage.
        scope.onsets = vec![worst.span.from.max(window.from)];
        scope.span.to = scope.span.to.min(window.to.saturating_add(MARGIN));
        return Some(scope);
    }
    let loads = analysis
        .loads
        .iter()
        .enumerate()
        .filter(|(load, _)| is_covered(*load));
    let ticks = loads.flat_map(|(_, load)| load.course.ticks.until(timeline.duration()));
    let ticks = ticks.map(|(span, tick)| (on_the_clock(span).from, tick.slowest));
    let slowest = ticks
        .filter(|(at, _)| window.contains(*at))
        .max_by_key(|(_, slowest)| *slowest);
    Some(after(slowest.map_or(window.from, |(at, _)| at)))
}

fn of_default_check(analysis: &Analysis, name: &str, troubles: &[Trouble]) -> Option<Scope> {
    let timeline = &analysis.timeline;
    let check = DefaultCheck::ALL.into_iter().find(|it| it.name() == name)?;
    let since_the_last_step = || {
        let starts = timeline.disturbances().into_iter().map(|it| it.from);
        Some(Scope::leading_to(
            analysis,
            starts.max().or(timeline.start())?,
            timeline.now,
        ))
    };
    match check {
        DefaultCheck::NoLostWrites => {
            let mut losses = troubles
                .iter()
                .filter(|it| it.is_loss)
                .map(|it| Scope::of_trouble(analysis, it));
            let mut all = losses.next()?;
            losses.for_each(|other| all.absorb(other));
            Some(all)
        }
        DefaultCheck::NoServerFails => {
            let mut events = analysis.journal.events.iter();
            let first = events.find(|it| matches!(it.event, Event::NodeFailed { .. }))?;
            Some(Scope::leading_to(analysis, first.at, first.at))
        }
        DefaultCheck::FullyReplicated | DefaultCheck::FreshClientWorks => {
            let buckets = analysis.buckets.sorted().into_iter();
            let unhealthy = buckets.filter(|it| !it.is_healthy(&it.latest.state));
            Some(Scope {
                buckets: unhealthy.map(|it| it.name.clone()).collect(),
                ..since_the_last_step()?
            })
        }
        DefaultCheck::LeaderInIsr => {
            let (first, _) = analysis.buckets.strays.as_ref()?;
            Some(Scope {
                buckets: [first.name.clone()].into(),
                ..Scope::leading_to(analysis, first.at, first.at)
            })
        }
        DefaultCheck::ReplicasAgree => {
            let differences = analysis.journal.iter().flat_map(|event| match event {
                Event::ReplicasCompared { differences, .. } => &differences[..],
                _ => &[],
            });
            Some(Scope {
                buckets: differences.filter_map(|it| it.bucket.clone()).collect(),
                ..since_the_last_step()?
            })
        }
        _ => None,
    }
}
