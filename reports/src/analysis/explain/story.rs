//! Chooses, from all that could be told, what fits in a screenful.

use std::collections::BTreeMap;

use faultgauge_record::{Event, Level, Micros};
use serde::Serialize;

use super::scope::Scope;
use crate::analysis::Analysis;
use crate::analysis::buckets::natural;
use crate::words::{clock, some_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Step,
    Server,
    Bucket,
    Client,
    Log,
}

/// One row of a story.
#[derive(Debug, Clone, Serialize)]
pub struct Happening {
    pub seconds: f64,
    pub kind: Kind,
    /// The step, the server, the bucket or the load.
    pub subject: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// The innermost exception of a line's stack trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// How many like it the whole run has.
    pub count: u64,
}

/// Something that a story could tell.
pub struct Offer {
    pub happening: Happening,
    /// How much it tells, against others of its kind.
    pub weight: f64,
    /// What it has in common with the same thing in another run.
    pub likeness: String,
}

impl Offer {
    pub fn new(analysis: &Analysis, at: Micros, kind: Kind, subject: &str, text: String) -> Self {
        Self {
            happening: Happening {
                seconds: analysis.timeline.seconds_at(at),
                kind,
                subject: subject.to_owned(),
                text,
                level: None,
                cause: None,
                count: 1,
            },
            weight: 0.0,
            likeness: String::new(),
        }
    }

    pub fn weighing(self, weight: f64, likeness: String) -> Self {
        Self {
            weight,
            likeness,
            ..self
        }
    }

    fn rows(&self) -> usize {
        1 + usize::from(self.happening.cause.is_some())
    }
}

#[derive(Serialize)]
pub struct Story {
    pub title: String,
    /// The failed checks that it is about.
    pub checks: Vec<String>,
    pub from_seconds: f64,
    pub to_seconds: f64,
    /// When the trouble showed.
    pub at_seconds: Option<f64>,
    pub buckets: Vec<String>,
    /// What holds of the stretch as a whole.
    pub facts: Vec<String>,
    pub events: Vec<Happening>,
    /// How many more there were no room for.
    pub omitted: usize,
    /// Thread dumps and lists of sockets, with their paths in the run folder.
    pub files: Vec<Attachment>,
}

#[derive(Serialize)]
pub struct Attachment {
    pub seconds: f64,
    pub path: String,
    pub about: String,
}

impl Story {
    pub(super) fn new(analysis: &Analysis, scope: &Scope, offers: Vec<Offer>, rows: usize) -> Self {
        let (timeline, offered) = (&analysis.timeline, offers.len());
        let facts = facts(analysis, scope);
        let events = choose(
            offers,
            rows.saturating_sub(facts.len()),
            scope.only_its_buckets,
        );
        let later = analysis
            .journal
            .events
            .iter()
            .filter(|it| it.at >= scope.span.from);
        let files = later.filter_map(|noted| match &noted.event {
            Event::Attached { path, about } => Some(Attachment {
                seconds: timeline.seconds_at(noted.at),
                path: path.clone(),
                about: about.clone(),
            }),
            _ => None,
        });
        let mut buckets = Vec::from_iter(scope.buckets.iter().cloned());
        buckets.sort_by_cached_key(|name| natural(name));
        let of_checks = || {
            format!(
                "What led up to the failure of {}",
                some_of(&scope.checks, 4)
            )
        };
        Self {
            title: scope.title.clone().unwrap_or_else(of_checks),
            checks: scope.checks.clone(),
            from_seconds: timeline.seconds_at(scope.span.from),
            to_seconds: timeline.seconds_at(scope.span.to),
            at_seconds: scope.onsets.iter().min().map(|at| timeline.seconds_at(*at)),
            buckets,
            facts,
            omitted: offered - events.len(),
            events,
            files: files.collect(),
        }
    }
}

/// Each kind is sure of its share of the rows. Lines come next, and what is left goes to the rest.
fn choose(offers: Vec<Offer>, rows: usize, is_about_a_bucket: bool) -> Vec<Happening> {
    let share = |kind| match kind {
        Kind::Bucket if is_about_a_bucket => rows / 2,
        Kind::Step | Kind::Server | Kind::Client => rows / 6,
        Kind::Bucket => rows / 5,
        Kind::Log => 0,
    };
    let mut taken: BTreeMap<Kind, usize> = BTreeMap::new();
    let mut offers = Vec::from_iter(by_weight(offers).into_iter().map(|offer| {
        let (kind, taken) = (
            offer.happening.kind,
            taken.entry(offer.happening.kind).or_default(),
        );
        *taken += 1;
        let turn = if *taken <= share(kind) {
            0
        } else {
            1 + u8::from(kind != Kind::Log)
        };
        (turn, offer)
    }));
    offers.sort_by_key(|(turn, _)| *turn);
    let mut left = rows;
    let fits = |offer: &Offer| {
        left.checked_sub(offer.rows())
            .map(|rest| left = rest)
            .is_some()
    };
    in_order(offers.into_iter().map(|(_, offer)| offer).filter(fits))
}

pub fn most_telling(offers: Vec<Offer>, most: usize) -> Vec<Happening> {
    in_order(by_weight(offers).into_iter().take(most))
}

pub fn by_weight(mut offers: Vec<Offer>) -> Vec<Offer> {
    offers.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    offers
}

fn in_order(offers: impl Iterator<Item = Offer>) -> Vec<Happening> {
    let mut all = Vec::from_iter(offers.map(|offer| offer.happening));
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds).then(a.kind.cmp(&b.kind)));
    all
}

fn facts(analysis: &Analysis, scope: &Scope) -> Vec<String> {
    let mut facts = Vec::new();
    for signal in scope
        .signals
        .iter()
        .filter_map(|name| analysis.signal(name))
    {
        let Some(causes) = &signal.causes else {
            continue;
        };
        let worst = causes.windows.iter().max_by_key(|it| it.too_soon);
        facts.extend(
            worst
                .filter(|it| it.too_soon > 0)
                .map(|it| format!("{}: {}.", signal.spec.title, causes.finding(it))),
        );
    }
    facts.dedup();
    let moment = scope.onsets.first().copied().filter(|_| scope.is_a_moment);
    if scope.only_its_buckets {
        let at = moment.unwrap_or(scope.span.from);
        let states = scope
            .histories(analysis)
            .into_iter()
            .filter_map(|it| it.state_before(at));
        facts.extend(states.filter(|it| !it.dropped).map(|state| {
            let (leader, when) = (
                state.leader.as_deref().unwrap_or("nobody"),
                clock(analysis.timeline.seconds_at(at)),
            );
            format!(
                "At {when} it is led by {leader}, and its ISR is {}.",
                state.isr.join(", ")
            )
        }));
    } else if let Some(at) = moment {
        facts.push(standing(analysis, at));
    }
    facts
}

/// All that is amiss at one moment.
fn standing(analysis: &Analysis, at: Micros) -> String {
    let timeline = &analysis.timeline;
    let steps = timeline
        .disturbing_steps()
        .filter(|(_, span)| span.contains(at));
    let steps = Vec::from_iter(steps.map(|(place, _)| timeline.steps[place].name.as_str()));
    let is_down = |node: &&String| {
        let life = analysis.lives.at(node, at);
        life.is_none_or(|it| {
            it.ready.is_none_or(|it| it > at) || it.ended.is_some_and(|it| it <= at)
        })
    };
    let down = Vec::from_iter(analysis.lives.0.keys().filter(is_down).map(String::as_str));
    let buckets = analysis.buckets.sorted().into_iter();
    let unhealthy = buckets.filter_map(|it| {
        Some((
            it,
            it.state_before(at).filter(|state| !it.is_healthy(state))?,
        ))
    });
    let (short, leaderless): (Vec<_>, Vec<_>) =
        unhealthy.partition(|(_, state)| state.leader.is_some());
    let [short, leaderless] =
        [short, leaderless].map(|all| Vec::from_iter(all.iter().map(|(it, _)| it.name.as_str())));
    let parts = [
        ("At work", steps),
        ("Down", down),
        ("Without a leader", leaderless),
        ("Short of replicas", short),
    ];
    let parts = parts.iter().filter(|(_, names)| !names.is_empty());
    let parts =
        Vec::from_iter(parts.map(|(what, names)| format!("{what}: {}.", some_of(names, 3))));
    match parts.is_empty() {
        true => "No step is at work then, and no server or bucket is known to be amiss.".to_owned(),
        false => parts.join(" "),
    }
}
