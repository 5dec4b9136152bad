//! What a comparison found, in words.

use faultgauge_record::plain;

use super::{CheckComparison, CheckStatus, MetricComparison, MetricStatus, Size};
use crate::words::{percent, quantity};

impl CheckStatus {
    pub fn words(self) -> &'static str {
        match self {
            Self::NewlyFailing => "newly failing",
            Self::FailingMoreOften => "failing more often",
            Self::PossiblyFailing => "possibly failing",
            Self::Unjudged => "unjudged",
            Self::Fixed => "fixed",
            Self::PossiblyFixed => "possibly fixed",
            Self::StillFailing => "still failing",
            Self::Passing => "passing",
        }
    }
}

impl MetricStatus {
    pub fn words(self) -> &'static str {
        match self {
            Self::Regression => "regression",
            Self::Inconclusive => "inconclusive",
            Self::Improvement => "improvement",
            Self::WithinTolerance => "within tolerance",
            Self::NoSignificantChange => "no significant change",
            Self::Negligible => "negligible change",
            Self::NotComparable => "not comparable",
        }
    }
}

/// The bad news comes first.
pub fn reason(
    checks: &[CheckComparison],
    metrics: &[MetricComparison],
    shortage: Option<String>,
) -> String {
    use CheckStatus::*;
    let listed = |lead: &str, names: Vec<String>| {
        (!names.is_empty()).then(|| format!("{lead}: {}.", names.join(", ")))
    };
    let of_checks = |lead, status| {
        let alike = checks.iter().filter(|check| check.status == status);
        listed(lead, alike.map(|check| check.name.clone()).collect())
    };
    let of_metrics = |lead, status| {
        let alike = metrics.iter().filter(|metric| metric.status == status);
        listed(lead, alike.map(|metric| metric.metric.title()).collect())
    };
    let undecided = || of_metrics("Undecided", MetricStatus::Inconclusive);
    let sizes = metrics.iter().filter_map(|it| {
        let size = match it.could_see? {
            Size::Share(share) => percent(share),
            Size::Difference(size) => quantity(size, it.metric.kind.unit()),
        };
        Some(format!("{size} in {}", it.metric.title()))
    });
    let is_tolerated = metrics.iter().any(|metric| metric.tolerance.is_some());
    let sentences = [
        of_checks("Newly failing", NewlyFailing),
        of_checks("Failing more often", FailingMoreOften),
        of_metrics("Worse", MetricStatus::Regression),
        of_checks(
            "Failed more in the candidate, but too seldom to rule out chance",
            PossiblyFailing,
        ),
        of_checks("Without a result on one side", Unjudged),
        shortage.or_else(undecided),
        listed(
            "The least loss that these runs could have seen",
            sizes.collect(),
        ),
        of_checks("Fixed", Fixed),
        of_checks("Possibly fixed", PossiblyFixed),
        of_metrics("Better", MetricStatus::Improvement),
        of_metrics("Not comparable", MetricStatus::NotComparable),
        of_checks("Still failing", StillFailing),
    ];
    let sentences: Vec<String> = sentences.into_iter().flatten().collect();
    match sentences.is_empty() {
        true if is_tolerated => {
            "No check changed, and each metric is within its tolerance.".to_owned()
        }
        true => "No check changed, and no metric changed by enough to tell.".to_owned(),
        false => plain(&sentences.join(" ")),
    }
}
