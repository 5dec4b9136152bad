//! Tells what led up to each failed check: what was seen, in order, and never a guess at a cause.
//!
//! `scope` finds the stretch and the buckets that a check is about, `happenings` and `lines` offer
//! what could be told of them, and `story` chooses what fits.

mod happenings;
mod lines;
mod scope;
mod story;
mod troubles;

use faultgauge_record::{FORMAT, Level, Micros, Moment};
use serde::Serialize;

pub use story::{Attachment, Happening, Kind, Story};
pub use troubles::TroubleSummary;

use crate::analysis::buckets::{Bucket, State};
use crate::analysis::logs::Wanted;
use crate::analysis::{Analysis, LogSummary, MetadataPath, Summary, Verdict};
use crate::words::{clock, some_of};
use scope::Scope;
use troubles::Trouble;

/// With its headings, a run's one story fits in 40 lines.
const ROWS: usize = 30;
const FEWEST_ROWS: usize = 14;

/// What is asked of a run. By default, why its checks failed.
#[derive(Clone, Copy, Default)]
pub struct Question<'a> {
    pub at: Option<&'a Moment>,
    pub bucket: Option<&'a str>,
    /// Whatever this other run has too is left out.
    pub against: Option<&'a Analysis>,
}

#[derive(Debug, thiserror::Error)]
pub enum QuestionError {
    #[error("the run has no step `{0}`. Its steps are: {1}")]
    NoStep(String, String),
    #[error("`{0}` never came in this run, which ended at {1}")]
    NeverCame(Moment, String),
    #[error("the run has no bucket `{0}`. Its buckets are: {1}")]
    NoBucket(String, String),
    #[error(
        "the run has no history of buckets, since its system file declares none or it was recorded without one"
    )]
    NoHistory,
}

/// Serialized, it is what `explain --json` prints. Times count from the end of set-up.
#[derive(Serialize)]
pub struct Explanation<'a> {
    pub format: u32,
    pub scenario: String,
    pub verdict: Verdict,
    pub reason: String,
    /// What limits the explanation, and what sets the run apart from the other.
    pub notes: Vec<String>,
    pub stories: Vec<Story>,
    pub outages: Vec<TroubleSummary>,
    pub losses: Vec<TroubleSummary>,
    pub buckets: Vec<BucketHistory<'a>>,
    pub logs: Vec<LogSummary>,
    pub metadata_paths: Vec<MetadataPath>,
    /// Whether those belong in a short telling: for a run as a whole, or for a check on a signal.
    #[serde(skip)]
    pub(crate) is_about_metadata: bool,
}

#[derive(Serialize)]
pub struct BucketHistory<'a> {
    name: &'a str,
    changes: Vec<BucketChange<'a>>,
}

#[derive(Serialize)]
struct BucketChange<'a> {
    seconds: f64,
    #[serde(flatten)]
    state: &'a State,
    epoch: Option<u64>,
}

impl Analysis {
    pub fn explain(&self, question: Question<'_>) -> Result<Explanation<'_>, QuestionError> {
        let (summary, troubles) = (self.summary(), troubles::all(self));
        let scopes = self.scopes(question, &summary, &troubles)?;
        let only = self.asked_bucket(question)?;
        let is_asked = |it: &&Trouble| only.is_none_or(|only| it.buckets.contains(&only.name));
        let (losses, outages) = troubles.iter().filter(is_asked).partition(|it| it.is_loss);
        let histories = only.map_or_else(|| self.buckets.sorted(), |only| vec![only]);
        let is_only_here = |log: &LogSummary| {
            question
                .against
                .is_none_or(|it| !it.has_logged(log.level, &log.template))
        };
        Ok(Explanation {
            format: FORMAT,
            is_about_metadata: (question.at.is_none() && question.bucket.is_none())
                && scopes
                    .iter()
                    .any(|it| it.checks.is_empty() || !it.signals.is_empty()),
            notes: self.notes(&summary, question.against),
            stories: self.tell(&scopes, &troubles, question.against),
            outages: troubles::summaries(outages, self),
            losses: troubles::summaries(losses, self),
            buckets: histories
                .into_iter()
                .map(|it| self.history_of(it))
                .collect(),
            scenario: summary.scenario,
            verdict: summary.verdict,
            reason: summary.reason,
            logs: summary.logs.into_iter().filter(is_only_here).collect(),
            metadata_paths: summary.metadata_paths,
        })
    }

    /// Why its checks failed.
    pub(crate) fn explanation(&self) -> Explanation<'_> {
        self.explain(Question::default())
            .expect("it names no moment and no bucket")
    }

    /// Where the logs were too long to keep: an empty analysis which, given the same record,
    /// keeps the lines that this question is about.
    pub fn closer_look(&self, question: Question<'_>) -> Option<Self> {
        self.logs.lines.is_thinned.then_some(())?;
        let scopes = self.scopes(question, &self.summary(), &troubles::all(self));
        let mut fresh = Self::new(self.header.clone());
        fresh.logs.wanted = Some(Wanted {
            spans: scopes.ok()?.iter().map(|scope| scope.span).collect(),
            key: self
                .asked_bucket(question)
                .ok()?
                .and_then(|it| it.key.clone()),
        });
        Some(fresh)
    }

    fn tell(&self, scopes: &[Scope], troubles: &[Trouble], against: Option<&Self>) -> Vec<Story> {
        let rows = (ROWS / scopes.len().max(1)).max(FEWEST_ROWS);
        let common = against.map(happenings::likenesses).unwrap_or_default();
        let stories = scopes.iter().map(|scope| {
            let mut offers = happenings::offers(self, scope, troubles);
            offers.retain(|offer| !common.contains(&offer.likeness));
            offers.extend(lines::offers(self, scope, against));
            Story::new(self, scope, offers, rows)
        });
        stories.collect()
    }

    fn scopes(
        &self,
        question: Question<'_>,
        summary: &Summary,
        troubles: &[Trouble],
    ) -> Result<Vec<Scope>, QuestionError> {
        let at = question.at.map(|it| self.time_of(it)).transpose()?;
        let mut scopes = match (at, self.asked_bucket(question)?) {
            (None, None) => scope::of_failed_checks(self, summary, troubles),
            (None, Some(bucket)) => vec![Scope::whole_run(self, troubles).about(bucket)],
            (Some(at), None) => vec![Scope::around(self, at, troubles)],
            (Some(at), Some(bucket)) => vec![Scope::around(self, at, troubles).about(bucket)],
        };
        if scopes.is_empty() {
            scopes.push(Scope::whole_run(self, troubles));
        }
        Ok(scopes)
    }

    fn time_of(&self, moment: &Moment) -> Result<Micros, QuestionError> {
        let steps = Vec::from_iter(self.header.steps.iter().map(|step| &step.name));
        if let Some((step, _)) = moment
            .anchor
            .as_ref()
            .filter(|(it, _)| !steps.contains(&it))
        {
            let steps = Some(some_of(&steps, 20)).filter(|it| !it.is_empty());
            return Err(QuestionError::NoStep(
                step.clone(),
                steps.unwrap_or("none".to_owned()),
            ));
        }
        let (time, now) = (self.moment(moment), self.timeline.now);
        time.filter(|time| *time <= now).ok_or_else(|| {
            QuestionError::NeverCame(moment.clone(), clock(self.timeline.seconds_at(now)))
        })
    }

    fn asked_bucket(&self, question: Question<'_>) -> Result<Option<&Bucket>, QuestionError> {
        let unknown = |name: &str| {
            let names = Vec::from_iter(self.buckets.sorted().into_iter().map(|it| &it.name));
            match names.is_empty() {
                true => QuestionError::NoHistory,
                false => QuestionError::NoBucket(name.to_owned(), some_of(&names, 12)),
            }
        };
        let found = question
            .bucket
            .map(|name| self.buckets.get(name).ok_or_else(|| unknown(name)));
        found.transpose()
    }

    fn has_logged(&self, level: Level, template: &str) -> bool {
        self.logs.places.contains_key(&(level, template.to_owned()))
    }

    fn history_of<'a>(&self, bucket: &'a Bucket) -> BucketHistory<'a> {
        let changes = bucket.changes.iter().map(|change| BucketChange {
            seconds: self.timeline.seconds_at(change.at),
            state: &change.state,
            epoch: change.epoch,
        });
        BucketHistory {
            name: &bucket.name,
            changes: changes.collect(),
        }
    }

    fn notes(&self, summary: &Summary, against: Option<&Self>) -> Vec<String> {
        let mut notes = Vec::new();
        if self.buckets.is_empty() && self.header.loads.iter().any(|it| !it.buckets.is_empty()) {
            notes.push("This run has no history of its buckets.".to_owned());
        }
        if let Some(since) = self.buckets.full_since {
            let since = clock(self.timeline.seconds_at(since));
            notes.push(format!(
                "The buckets changed too often to keep all of their history from {since} on."
            ));
        }
        if !self.has_logs() {
            notes.push("This run has no logs.".to_owned());
        }
        let Some(other) = against else {
            return notes;
        };
        let theirs = other.summary();
        if theirs.verdict != Verdict::Pass {
            notes.push(format!(
                "The other run did not pass either: its verdict is {}.",
                theirs.verdict
            ));
        }
        if !other.has_logs() || (other.buckets.is_empty() && !self.buckets.is_empty()) {
            notes.push("The other run lacks logs or a history of its buckets, so more is shown than differs.".to_owned());
        }
        let pairs = summary.headlines().into_iter().zip(theirs.headlines());
        let pairs =
            pairs.filter(|(here, there)| here.title == there.title && here.value != there.value);
        let pairs = pairs.map(|(here, there)| {
            format!(
                "{}: {} here, {} there.",
                here.title, here.value, there.value
            )
        });
        notes.extend(Some(Vec::from_iter(pairs).join(" ")).filter(|it| !it.is_empty()));
        notes
    }
}
