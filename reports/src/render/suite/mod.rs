//! What the reports of a suite share.

mod html;
mod junit;
mod text;

use crate::analysis::headline::Headline;
use crate::analysis::{Summary, Verdict};
use crate::comparison::suite::{Purpose, Report, Row, Status};
use crate::words::or_dash;

impl Report {
    /// The rows that a reader has to see, under their headings.
    fn news(&self) -> Vec<(&'static str, Vec<&Row>)> {
        let headings: [(&str, &[Status]); 5] = [
            ("Newly broke", &[Status::Broke]),
            ("Got slower", &[Status::Slower]),
            ("Got fixed", &[Status::Fixed]),
            ("Still failing", &[Status::StillFailing]),
            (
                "Gave no answer",
                &[Status::Error, Status::Inconclusive, Status::Unfinished],
            ),
        ];
        let groups = headings.into_iter().map(|(heading, statuses)| {
            let rows = self
                .cells
                .iter()
                .filter(|row| statuses.contains(&row.status));
            (heading, Vec::from_iter(rows))
        });
        groups.filter(|(_, rows)| !rows.is_empty()).collect()
    }

    fn title(&self) -> String {
        match self.shards[..] {
            [shard] if self.shard_count > 1 && self.missing_shards.is_empty() => {
                format!("{}, shard {shard} of {}", self.suite, self.shard_count)
            }
            _ => self.suite.clone(),
        }
    }
}

impl Row {
    fn shell_command(&self) -> String {
        crate::words::command(&self.command)
    }

    /// What a red row tells, beside its reason and its command.
    fn clues(&self) -> Vec<(&'static str, String)> {
        if self.verdict == Verdict::Pass || self.attempts.is_empty() {
            return Vec::new();
        }
        let failed = Vec::from_iter(self.failed_checks.iter().map(String::as_str));
        let failed = Some(failed.join(", ")).filter(|names| !names.is_empty());
        let clues = [
            ("Failed checks", failed, "none"),
            (
                "Last green build",
                self.last_green.clone(),
                "none on record",
            ),
            (
                "First server error",
                self.first_server_error.clone(),
                "none logged",
            ),
        ];
        // That there is none is news only if something went wrong.
        let went_wrong = self.verdict != Verdict::Inconclusive;
        let told = clues.into_iter().filter_map(|(title, text, none)| {
            Some((title, text.or_else(|| went_wrong.then(|| none.to_owned()))?))
        });
        told.collect()
    }

    /// Of its worst run, other than a baseline's: one for each of [`Headline::TITLES`].
    fn headlines(&self) -> [String; 3] {
        let own = self
            .attempts
            .iter()
            .rev()
            .filter(|it| it.purpose != Purpose::Baseline);
        let worst = own
            .filter_map(|it| it.summary.as_ref())
            .max_by_key(|it| it.verdict);
        let all = worst.map_or(Vec::new(), Summary::headlines);
        Headline::TITLES.map(|title| {
            or_dash(
                all.iter()
                    .find(|it| it.title == title)
                    .map(|it| it.value.clone()),
            )
        })
    }

    /// Such as "run: fail, retry: pass".
    fn attempts_in_brief(&self) -> String {
        let each = (self.attempts.iter()).map(|a| format!("{}: {}", a.purpose.name(), a.verdict()));
        Vec::from_iter(each).join(", ")
    }
}
