//! The sentences and table cells that every form of a comparison shares.

mod html;
mod plot;
pub(super) mod text;

use crate::analysis::Verdict;
use crate::comparison::compare::{
    Comparison, Interval, MetricComparison, MetricStatus, Side, Tally,
};
use crate::words::{
    build_with_checksum, command, counted, machine_name, or_dash, percent, quantity,
};

pub struct Table {
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Comparison {
    fn outcome(&self) -> &'static str {
        match self.verdict {
            Verdict::Fail => "regression",
            verdict => verdict.name(),
        }
    }

    fn sides_table(&self) -> Table {
        let row = |name: &str, describe: fn(&Side) -> String| {
            vec![
                name.to_owned(),
                describe(&self.baseline),
                describe(&self.candidate),
            ]
        };
        let mut rows = vec![
            row("system", |side| build_with_checksum(&side.system)),
            row("clients", |side| {
                Vec::from_iter(side.clients.iter().map(build_with_checksum)).join("; ")
            }),
            row("labels", |side| {
                let labels = side
                    .labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"));
                Vec::from_iter(labels).join(", ")
            }),
            row("runs", |side| match side.set_aside.len() {
                0 => side.runs.to_string(),
                aside => format!("{}, of which {aside} set aside", side.runs),
            }),
            row("machine", |side| machine_name(&side.machine)),
            row("command", |side| command(&side.command)),
        ];
        rows.retain(|row| row[1..].iter().any(|cell| !cell.is_empty()));
        Table {
            headings: &["", "baseline", "candidate"],
            rows,
        }
    }

    fn checks_table(&self) -> Table {
        let rows = self.checks.iter().map(|check| {
            let failure = check
                .candidate
                .observed
                .as_ref()
                .or(check.baseline.observed.as_ref());
            vec![
                check.name.clone(),
                check.status.words().to_owned(),
                tally(&check.baseline),
                tally(&check.candidate),
                failure.cloned().unwrap_or_default(),
            ]
        });
        Table {
            headings: &[
                "check",
                "verdict",
                "baseline",
                "candidate",
                "a failure showed",
            ],
            rows: rows.collect(),
        }
    }

    fn metrics_table(&self) -> Table {
        let rows = self.metrics.iter().map(|metric| {
            let unit = metric.metric.kind.unit();
            let [change, interval] = change_and_interval(metric);
            vec![
                metric.metric.title(),
                metric.status.words().to_owned(),
                or_dash(metric.baseline.median.map(|median| median.text(unit))),
                or_dash(metric.candidate.median.map(|median| median.text(unit))),
                change,
                interval,
                or_dash(
                    metric
                        .tolerance
                        .map(percent)
                        .or(metric.corrected_p.map(p_value)),
                ),
            ]
        });
        Table {
            headings: match self.pairs {
                None => &[
                    "metric",
                    "verdict",
                    "baseline",
                    "candidate",
                    "change",
                    "95% interval",
                    "p",
                ],
                Some(_) => &[
                    "metric",
                    "verdict",
                    "baseline",
                    "candidate",
                    "change",
                    "bounds",
                    "tolerance",
                ],
            },
            rows: rows.collect(),
        }
    }

    /// The warnings, the runs that were set aside, and the notes on metrics.
    fn notes(&self) -> Vec<String> {
        let mut notes = self.warnings.clone();
        for (name, side) in [("baseline", &self.baseline), ("candidate", &self.candidate)] {
            notes.extend(side.set_aside.iter().map(|aside| {
                format!(
                    "{name} run {} (seed {}) was set aside: {}",
                    aside.run, aside.seed, aside.reason
                )
            }));
        }
        let mut noted: Vec<(&String, Vec<String>)> = Vec::new();
        for metric in &self.metrics {
            let Some(note) = &metric.note else { continue };
            match noted.iter_mut().find(|(other, _)| *other == note) {
                Some((_, titles)) => titles.push(metric.metric.title()),
                None => noted.push((note, vec![metric.metric.title()])),
            }
        }
        notes.extend(
            noted
                .iter()
                .map(|(note, titles)| format!("{}: {note}", titles.join(", "))),
        );
        notes
    }

    /// How to read the table of metrics.
    fn method(&self) -> String {
        let tested = self
            .metrics
            .iter()
            .filter(|metric| metric.p.is_some())
            .count();
        let mut statuses = self.metrics.iter().map(|metric| metric.status);
        let scope = match statuses.any(|status| status == MetricStatus::NotComparable) {
            true => " in each metric that is comparable",
            false => "",
        };
        if let Some(pairs) = self.pairs {
            return format!(
                "Figures are medians over {} of runs, and the change is that of the median pair. Each bound holds with at least 95% confidence. A pass rules out a loss beyond both the tolerance and the metric's noise{scope}.",
                counted(pairs as u64, "pair")
            );
        }
        let limit = match self.tolerance {
            Some(share) => format!(
                "A pass rules out a loss of more than {}{scope}.",
                percent(share)
            ),
            None => "\"No significant change\" is not \"no slower\": --tolerance asks for that."
                .to_owned(),
        };
        format!(
            "Figures are medians over runs, the change is from the one to the other, its interval comes from all pairs of runs, and p is corrected for {}. {limit}",
            counted(tested as u64, "metric")
        )
    }
}

fn tally(tally: &Tally) -> String {
    match (tally.passed, tally.failed) {
        (0, 0) => "no result".to_owned(),
        (passed, 0) => format!("{passed} of {passed} passed"),
        (passed, failed) => format!("{failed} of {} failed", passed + failed),
    }
}

fn p_value(p: f64) -> String {
    match p < 0.001 {
        true => "<0.001".to_owned(),
        false => format!("{p:.3}"),
    }
}

/// As shares, unless the baseline has a zero or a never, of which there is no share.
fn change_and_interval(metric: &MetricComparison) -> [String; 2] {
    let unit = metric.metric.kind.unit();
    let spelled = |interval: Interval, size: &dyn Fn(f64) -> String| {
        let signed = |value: f64| match value {
            _ if size(value.abs()) == size(0.0) => size(0.0),
            f64::INFINITY => "+∞".to_owned(),
            f64::NEG_INFINITY => "-∞".to_owned(),
            ..0.0 => format!("-{}", size(-value)),
            _ => format!("+{}", size(value)),
        };
        let (low, high) = (signed(interval.low), signed(interval.high));
        [signed(interval.estimate), format!("{low} to {high}")]
    };
    let has_shares = (metric.baseline.observed().iter()).all(|&v| v > 0.0 && v.is_finite());
    match (metric.change, metric.difference) {
        (Some(change), _) if has_shares => {
            spelled(change, &|share| format!("{:.1}%", share * 100.0))
        }
        (_, Some(difference)) => spelled(difference, &|size| quantity(size, unit)),
        _ => [or_dash(None), or_dash(None)],
    }
}
