//! What a story could tell, other than lines of logs: steps, servers, buckets and clients.

use std::collections::{BTreeSet, HashMap, HashSet};

use faultgauge_record::{Micros, SECOND, StepAction};

use super::scope::Scope;
use super::story::{Kind, Offer};
use super::troubles::{self, Trouble};
use crate::analysis::Analysis;
use crate::analysis::buckets::{Bucket, Change, State};
use crate::analysis::lives::Life;
use crate::analysis::load::ended;
use crate::analysis::timeline::Span;
use crate::words::{clock, count, some_of};

/// Buckets that change in the same way, each this soon after the last, share a row.
const TOGETHER: Micros = SECOND;

pub fn offers(analysis: &Analysis, scope: &Scope, troubles: &[Trouble]) -> Vec<Offer> {
    let mut offers = of_the_cluster(analysis, scope);
    offers.extend(of_troubles(analysis, scope, troubles));
    offers.extend(errors(analysis, scope));
    offers
}

pub fn of_the_cluster(analysis: &Analysis, scope: &Scope) -> Vec<Offer> {
    let mut offers = steps(analysis, scope);
    offers.extend(servers(analysis, scope));
    offers.extend(buckets(analysis, scope));
    offers
}

/// Of all that happened in a run.
pub fn likenesses(analysis: &Analysis) -> HashSet<String> {
    let troubles = troubles::all(analysis);
    let offers = offers(analysis, &Scope::whole_run(analysis, &troubles), &troubles);
    offers.into_iter().map(|offer| offer.likeness).collect()
}

fn steps(analysis: &Analysis, scope: &Scope) -> Vec<Offer> {
    let timeline = &analysis.timeline;
    let steps = timeline
        .disturbing_steps()
        .filter(|(_, span)| span.touches(scope.span));
    let offers = steps.map(|(place, span)| {
        let (spec, step) = (&analysis.header.steps[place], &timeline.steps[place]);
        let mut text = spec.about.clone();
        if !step.nodes.is_empty() {
            text += &format!(" ({})", some_of(&step.nodes, 4));
        }
        match (&spec.action, &step.failure) {
            (_, Some(why)) => text += &format!("; it failed: {why}"),
            (StepAction::Fault(_), _) if span.to != Micros::MAX => {
                text += &format!("; healed at {}", clock(timeline.seconds_at(span.to)));
            }
            _ => {}
        }
        let weight = 2.0 + scope.nearness_of(span);
        let offer = Offer::new(analysis, span.from, Kind::Step, &spec.name, text);
        offer.weighing(weight, format!("step {} {}", spec.name, spec.about))
    });
    offers.collect()
}

/// A step says that it restarts one server, but not when it came to each of several, nor where to.
fn servers(analysis: &Analysis, scope: &Scope) -> Vec<Offer> {
    let (mut offers, lives) = (Vec::new(), &analysis.lives);
    for (node, own) in &lives.0 {
        let mut offer = |at: Micros, weight: f64, likeness: &str, text: String| {
            if scope.span.contains(at) {
                let offer = Offer::new(analysis, at, Kind::Server, node, text);
                offers.push(
                    offer.weighing(weight + scope.nearness(at), format!("server {likeness}")),
                );
            }
        };
        for (at, reason) in own.iter().filter_map(|life| life.failure.as_ref()) {
            offer(*at, 3.0, "fails", reason.clone());
        }
        for (before, life) in own
            .iter()
            .zip(&own[1..])
            .filter(|(_, it)| scope.span.contains(it.started))
        {
            if life.address != before.address {
                let had_it = |(_, all): &(&String, &Vec<Life>)| {
                    all.iter()
                        .any(|it| it.started < life.started && it.address == life.address)
                };
                let other = lives
                    .0
                    .iter()
                    .filter(|(other, _)| *other != node)
                    .find(had_it);
                let whose = other.map(|(other, _)| format!(", which {other} had before"));
                let text = format!(
                    "moves from {} to {}{}",
                    before.address,
                    life.address,
                    whose.unwrap_or_default()
                );
                offer(life.started, 2.0, "moves", text);
            } else if let Some(since) = before.stopping
                && (analysis.timeline.last_disturbance(since)).is_some_and(|it| it.nodes.len() > 1)
            {
                let ready = life.ready.map(|at| clock(analysis.timeline.seconds_at(at)));
                let ready = ready.map_or("does not become ready again".to_owned(), |at| {
                    format!("is ready again at {at}")
                });
                offer(since, 1.0, "restarts", format!("is stopped, and {ready}"));
            }
        }
    }
    offers
}

/// What sets a state apart from the one before.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Difference<'a> {
    Created,
    Dropped,
    Changed {
        leaders: Option<[Option<&'a str>; 2]>,
        lost: Vec<&'a str>,
        gained: Vec<&'a str>,
    },
}

impl<'a> Difference<'a> {
    fn of(before: Option<&'a State>, after: &'a State) -> Self {
        let only_in = |one: &'a State, other: &State| {
            let members = one.isr.iter().filter(|it| !other.isr.contains(it));
            members.map(String::as_str).collect()
        };
        match before {
            _ if after.dropped => Self::Dropped,
            None => Self::Created,
            Some(before) => Self::Changed {
                leaders: (before.leader != after.leader)
                    .then(|| [before, after].map(|it| it.leader.as_deref())),
                lost: only_in(before, after),
                gained: only_in(after, before),
            },
        }
    }

    /// Its words, and the same without the servers' names.
    fn words(&self) -> (String, String) {
        let parts = match self {
            Self::Created => vec![("created", String::new())],
            Self::Dropped => vec![("dropped", String::new())],
            Self::Changed {
                leaders,
                lost,
                gained,
            } => {
                let mut parts = Vec::from_iter(leaders.map(|leaders| match leaders {
                    [Some(old), Some(new)] => ("leader changes from", format!("{old} to {new}")),
                    [_, Some(new)] => ("no longer leaderless, now led by", new.to_owned()),
                    [old, None] => ("no leader, after", old.unwrap_or_default().to_owned()),
                }));
                let members = [("ISR loses", lost), ("ISR gains", gained)].into_iter();
                parts.extend(
                    members
                        .filter(|(_, it)| !it.is_empty())
                        .map(|(verb, it)| (verb, it.join(", "))),
                );
                if parts.is_empty() {
                    parts.push(("the same leader is elected again", String::new()));
                }
                parts
            }
        };
        let named = parts
            .iter()
            .map(|(verb, names)| format!("{verb} {names}").trim_end().to_owned());
        let bare = parts.iter().map(|(verb, _)| *verb);
        (
            Vec::from_iter(named).join("; "),
            Vec::from_iter(bare).join("; "),
        )
    }
}

fn buckets(analysis: &Analysis, scope: &Scope) -> Vec<Offer> {
    let buckets = match scope.only_its_buckets {
        true => scope.histories(analysis),
        false => analysis.buckets.sorted(),
    };
    let changes = buckets.into_iter().flat_map(|bucket| {
        (bucket.changes_in(scope.span))
            .map(move |(before, change)| (Difference::of(before, &change.state), bucket, change))
    });
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|(.., change)| change.at);
    let mut groups: Vec<(Difference, Vec<(&Bucket, &Change)>)> = Vec::new();
    let mut open: HashMap<Difference, (usize, Micros)> = HashMap::new();
    for (difference, bucket, change) in changes {
        let near = open
            .get(&difference)
            .filter(|(_, last)| change.at - last <= TOGETHER);
        let place = near.map_or(groups.len(), |(place, _)| *place);
        if place == groups.len() {
            groups.push((difference.clone(), Vec::new()));
        }
        groups[place].1.push((bucket, change));
        open.insert(difference, (place, change.at));
    }
    let offers = groups.into_iter().map(|(difference, mut members)| {
        let at = members[0].1.at;
        members.sort_by_key(|(bucket, _)| !scope.buckets.contains(&bucket.name));
        let (bucket, first) = members[0];
        let (mut text, likeness) = difference.words();
        let all_agree = |same: &dyn Fn(&Change) -> bool| members.iter().all(|(_, it)| same(it));
        if difference == Difference::Created && all_agree(&|it| it.state.leader == first.state.leader) {
            text += &format!("; led by {}", first.state.leader.as_deref().unwrap_or("nobody"));
        }
        if !first.state.isr.is_empty() && all_agree(&|it| it.state.isr == first.state.isr) {
            text += &format!("; ISR is {}", first.state.isr.join(", "));
        }
        if let Some(epoch) = first.epoch.filter(|_| all_agree(&|it| it.epoch == first.epoch)) {
            text += &format!("; epoch {epoch}");
        }
        let others = BTreeSet::from_iter(members.iter().map(|(it, _)| &it.name)).len() as u64 - 1;
        if others > 0 {
            text += &format!(" (and the same for {} more)", count(others));
        }
        let is_a_repair = matches!(&difference, Difference::Changed { leaders: None, lost, .. } if lost.is_empty());
        let weight = f64::from(scope.buckets.contains(&bucket.name)) + scope.nearness(at) + if is_a_repair { 0.0 } else { 0.5 };
        Offer::new(analysis, at, Kind::Bucket, &bucket.name, text).weighing(weight, format!("bucket {likeness}"))
    });
    offers.collect()
}

fn is_about(scope: &Scope, buckets: &[String]) -> bool {
    !scope.only_its_buckets || buckets.iter().any(|it| scope.buckets.contains(it))
}

fn of_troubles(analysis: &Analysis, scope: &Scope, troubles: &[Trouble]) -> Vec<Offer> {
    let shown = troubles.iter().filter(|it| {
        let span = it.span.joined(Span {
            from: it.onset(analysis),
            to: it.onset(analysis),
        });
        span.touches(scope.span) && is_about(scope, &it.suspects(analysis))
    });
    let offers = shown.map(|trouble| {
        let (load, at) = (
            &analysis.header.loads[trouble.load].name,
            trouble.onset(analysis),
        );
        let shown = Span {
            from: at,
            ..trouble.span
        };
        let weight = f64::from(trouble.is_loss) + 2.0 * scope.nearness_of(shown);
        let likeness = format!("trouble {load} {} {}", trouble.is_loss, trouble.is_over);
        Offer::new(analysis, at, Kind::Client, load, trouble.describe(analysis))
            .weighing(weight, likeness)
    });
    offers.collect()
}

/// Of each error of each load, the example that is nearest to an onset, and after it if one is.
fn errors(analysis: &Analysis, scope: &Scope) -> Vec<Offer> {
    let mut offers = Vec::new();
    for (spec, load) in analysis.header.loads.iter().zip(&analysis.loads) {
        for (place, error) in load.errors.iter().enumerate() {
            let bucket = |it: Option<u16>| it.map(|it| spec.bucket_name(it));
            let failures = load.course.failures.of(place).iter().filter(|it| {
                scope.span.contains(ended(&it.operation))
                    && is_about(scope, bucket(it.operation.bucket).as_slice())
            });
            let weight = |at: Micros| {
                scope.nearness(at) + 0.5 * f64::from(scope.onsets.iter().any(|it| *it <= at))
            };
            let weighed = failures.rev().map(|it| (weight(ended(&it.operation)), it));
            let Some((weight, failure)) = weighed.max_by(|a, b| a.0.total_cmp(&b.0)) else {
                continue;
            };
            let text = failure.describe(spec, &error.kind.name);
            let mut offer = Offer::new(
                analysis,
                ended(&failure.operation),
                Kind::Client,
                &spec.name,
                text,
            );
            offer.happening.count = error.count;
            offers.push(offer.weighing(weight, format!("error {} {}", spec.name, error.kind.name)));
        }
    }
    offers
}
