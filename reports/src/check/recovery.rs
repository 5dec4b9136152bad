//! The worst recovery among the loads and the starts that a check covers.

use faultgauge_record::{CheckSpec, Micros, Stat, seconds};

use super::{covers, operations};
use crate::estimate::Estimate;
use crate::recovery::Assessment;
use crate::{Analysis, RecoveryState};

/// One load from one start.
struct Case<'a> {
    assessment: Assessment<'a>,
    /// The time that recovery counts from.
    base: Micros,
    /// Names the load and the base.
    label: String,
}

impl Case<'_> {
    fn at_least(&self) -> Micros {
        self.assessment.at_least(self.base)
    }
}

fn cases<'a>(check: &CheckSpec, analysis: &'a Analysis) -> Vec<Case<'a>> {
    let timeline = &analysis.timeline;
    let mut cases = Vec::new();
    let loads = analysis.header.loads.iter().zip(&analysis.recoveries);
    for (load, recoveries) in loads.filter(|(load, _)| covers(check, load)) {
        let assessments = recoveries.assess(&check.over, timeline);
        // A load has nothing to answer for in an episode that it sat out, unless it sat out all.
        let ever_ran = assessments.iter().any(|a| !a.was_idle_throughout());
        for (index, assessment) in assessments.into_iter().enumerate() {
            if ever_ran && assessment.was_idle_throughout() {
                continue;
            }
            let (base, since) = match &check.over.from {
                Some(moment) => (assessment.span.from, moment.to_string()),
                None => {
                    let episode = &timeline.episodes[index];
                    let change = timeline.healed(episode).map_or("injection", |_| "healing");
                    let steps = timeline.step_names(episode).join(" + ");
                    (
                        timeline.last_change(episode),
                        format!("the {change} of {steps}"),
                    )
                }
            };
            cases.push(Case {
                assessment,
                base,
                label: format!("{}, from {since}", load.name),
            });
        }
    }
    cases
}

pub fn measure(check: &CheckSpec, analysis: &Analysis) -> Result<(Estimate, String), String> {
    let cases = cases(check, analysis);
    let slowest = cases.iter().rev().max_by_key(|case| case.at_least());
    let slowest = slowest.ok_or("no load ran through a fault")?;
    let value = seconds(slowest.at_least());
    let fair = cases.iter().map(|c| c.assessment.fairly_at_least(c.base));
    let low = seconds(fair.max().unwrap_or(0));
    let unknown = cases
        .iter()
        .rev()
        .filter(|case| !case.assessment.is_known());
    let unknown = unknown.max_by_key(|case| (case.assessment.state(), case.at_least()));
    let shortfall = unknown.map(|case| match case.assessment.state() {
        RecoveryState::Never => "it was not watched for as long as the limit".to_owned(),
        _ => "a recovery needs 3 s and 5 good operations of every stream".to_owned(),
    });
    let timeline = &analysis.timeline;
    let horizons = cases.iter().map(|case| case.assessment.span);
    let undrained = horizons
        .max_by_key(|span| span.to)
        .and_then(|span| operations::undrained(check, span, analysis));
    let estimate = Estimate::exact(value)
        .between(low, value, || {
            "the harness's own lag is greater than the margin".to_owned()
        })
        .missing(Stat::Max, shortfall)
        .missing(Stat::Max, timeline.cut_short(&check.over).or(undrained));
    let telling = match unknown {
        Some(unknown) if check.max.is_none_or(|max| value <= max) => unknown,
        _ => slowest,
    };
    let finding = telling.assessment.finding(telling.base);
    Ok((estimate, format!("{}: {finding}", telling.label)))
}
