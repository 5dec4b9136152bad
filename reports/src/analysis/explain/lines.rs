//! Which lines of the logs tell the most about a story. No word of a line counts for anything: only
//! its level, its novelty, its buckets and its time do.

use std::collections::HashMap;

use faultgauge_record::{Event, Level, Micros, SECOND, SignalSource, SignalSpec, seconds};

use super::scope::Scope;
use super::story::{Kind, Offer, by_weight};
use crate::analysis::Analysis;
use crate::analysis::logs::{Line, Template, mentions};

/// A line has to weigh this much to be told at all.
const WORTH_TELLING: f64 = 4.5;
const ERROR: f64 = 5.0;
const WARNING: f64 = 4.0;
const HAS_AN_EXCEPTION: f64 = 2.0;
const NEW_SINCE_SET_UP: f64 = 3.0;
const NAMES_A_BUCKET: f64 = 3.0;
const NEAR_A_CHANGE: f64 = 1.0;
/// It names a bucket, just after the change that is nearest to an onset. This fades in a second.
const AT_THE_TURN: f64 = 3.0;
const AT_AN_ONSET: f64 = 2.0;
/// For each weightier line of the same node and second, so that every node is heard.
const IN_A_BURST: f64 = -0.3;
/// The failed check counts such lines, holds them against their cause, or shares their chart.
const IS_COUNTED: f64 = 10.0;
/// A server that is told to stop says so at length, and the harness's own last requests are new too.
const WAS_ASKED_FOR: f64 = -7.0;
/// Looking for more buckets in every line would take too long.
const MOST_KEYS: usize = 50;

struct Scales<'a> {
    analysis: &'a Analysis,
    scope: &'a Scope,
    keys: Vec<&'a str>,
    /// When the story's buckets changed, in order.
    changes: Vec<Micros>,
    /// Of those, the nearest to each onset.
    turns: Vec<Micros>,
    /// The lines that the story's signals rest on, each with its server.
    counted: Vec<(&'a str, &'a str)>,
}

/// Of each template, the line that weighs the most.
pub fn offers(analysis: &Analysis, scope: &Scope, against: Option<&Analysis>) -> Vec<Offer> {
    let scales = Scales::new(analysis, scope);
    let templates = analysis.logs.iter();
    let templates = templates
        .filter(|(it, _)| against.is_none_or(|other| !other.has_logged(it.level, &it.text)));
    let offers = templates.filter_map(|(template, lines)| {
        let lines = lines
            .iter()
            .rev()
            .filter(|line| scope.span.contains(line.at));
        let weighed = lines.map(|line| (scales.weigh(template, line), line));
        let (weight, line) = weighed.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let mut offer = Offer::new(analysis, line.at, Kind::Log, &line.node, line.text.clone());
        offer.happening.level = Some(template.level);
        offer.happening.cause = line.cause.clone();
        offer.happening.count = template.count;
        offer.weight = weight;
        (weight >= WORTH_TELLING).then_some(offer)
    });
    let mut offers = by_weight(offers.collect());
    let mut heard: HashMap<String, Vec<f64>> = HashMap::new();
    for Offer {
        happening, weight, ..
    } in &mut offers
    {
        let earlier = heard.entry(happening.subject.clone()).or_default();
        let burst = earlier
            .iter()
            .filter(|it| (**it - happening.seconds).abs() <= 0.5);
        *weight += IN_A_BURST * burst.count() as f64;
        earlier.push(happening.seconds);
    }
    offers.retain(|offer| offer.weight >= WORTH_TELLING);
    offers
}

impl<'a> Scales<'a> {
    fn new(analysis: &'a Analysis, scope: &'a Scope) -> Self {
        // A story without buckets of its own is about those that changed in it.
        let buckets = match scope.buckets.is_empty() {
            true => Vec::from_iter(
                analysis
                    .buckets
                    .sorted()
                    .into_iter()
                    .filter(|it| it.changes_in(scope.span).next().is_some()),
            ),
            false => scope.histories(analysis),
        };
        let changes = buckets.iter().flat_map(|it| it.changes_in(scope.span));
        let mut changes = Vec::from_iter(changes.map(|(_, change)| change.at));
        changes.sort_unstable();
        let nearest = |onset: &Micros| changes.iter().copied().min_by_key(|it| it.abs_diff(*onset));
        let turns = scope.onsets.iter().filter_map(nearest).collect();
        let specs = &analysis.header.signals;
        let own = Vec::from_iter(specs.iter().filter(|it| scope.signals.contains(&it.name)));
        let is_related = |it: &&SignalSpec| {
            own.iter()
                .any(|own| own.name == it.name || (own.chart.is_some() && own.chart == it.chart))
        };
        let mut patterns = Vec::new();
        for spec in specs.iter().filter(is_related) {
            if let SignalSource::Log {
                pattern, pairing, ..
            } = &spec.source
            {
                patterns.push(pattern);
                patterns.extend(pairing.iter().map(|it| &it.proposal));
                patterns.extend(spec.explanation.iter().map(|it| &it.cause));
            }
        }
        let counted = analysis.journal.iter().filter_map(|event| match event {
            Event::Log {
                node,
                pattern,
                line,
                ..
            } if patterns.contains(&pattern) => Some((node.as_str(), line.as_str())),
            _ => None,
        });
        Self {
            analysis,
            scope,
            keys: buckets
                .iter()
                .filter_map(|it| it.key.as_deref())
                .take(MOST_KEYS)
                .collect(),
            changes,
            turns,
            counted: counted.collect(),
        }
    }

    fn weigh(&self, template: &Template, line: &Line) -> f64 {
        let (timeline, at) = (&self.analysis.timeline, line.at);
        let is_new = template.is_new(timeline);
        let names_a_bucket = self.keys.iter().any(|key| mentions(&line.text, key));
        if self.scope.only_its_buckets && !self.keys.is_empty() && !names_a_bucket {
            return 0.0;
        }
        let next = self
            .changes
            .partition_point(|it| it.saturating_add(SECOND) < at);
        let is_stopping = (self.analysis.lives.at(&line.node, at))
            .is_some_and(|it| it.stopping.is_some_and(|it| it <= at));
        // Both are cut short, and at different lengths.
        let start = &line.text[..line
            .text
            .char_indices()
            .nth(100)
            .map_or(line.text.len(), |(at, _)| at)];
        let is_counted = self
            .counted
            .iter()
            .any(|(node, whole)| *node == line.node && whole.contains(start));
        let since_a_turn = self.turns.iter().filter_map(|it| at.checked_sub(*it)).min();
        let freshness = since_a_turn.map_or(0.0, |since| (1.0 - seconds(since)).max(0.0));
        let weights = [
            (is_new && template.level == Level::Error, ERROR),
            (is_new && template.level == Level::Warn, WARNING),
            (is_new && line.cause.is_some(), HAS_AN_EXCEPTION),
            (is_new && template.level > Level::Debug, NEW_SINCE_SET_UP),
            (
                names_a_bucket && template.level > Level::Debug,
                NAMES_A_BUCKET,
            ),
            (
                self.changes
                    .get(next)
                    .is_some_and(|it| it.abs_diff(at) <= SECOND),
                NEAR_A_CHANGE,
            ),
            (names_a_bucket, AT_THE_TURN * freshness),
            (is_counted, IS_COUNTED),
            (
                is_stopping || (at > timeline.end() && template.level < Level::Warn),
                WAS_ASKED_FOR,
            ),
        ];
        let weights = weights.into_iter().filter(|(applies, _)| *applies);
        weights.map(|(_, weight)| weight).sum::<f64>() + AT_AN_ONSET * self.scope.nearness(at)
    }
}
