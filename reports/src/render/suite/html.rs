//! A suite's `index.html`: the news first, then every cell and every attempt.

use std::collections::BTreeSet;

use askama::Template;
use chrono::DateTime;
use faultgauge_record::plain_lines;

use crate::comparison::suite::{Attempt, COMPARISON_FILE, Report, Row, Status};
use crate::render::links::{href, web_address};
use crate::words::{checksummed, machine_name, time};

#[derive(Template)]
#[template(path = "suite.html")]
struct Page<'a> {
    report: &'a Report,
}

impl Report {
    pub fn html(&self) -> String {
        plain_lines(&Page { report: self }.to_string())
    }

    fn facts(&self) -> Vec<(String, String)> {
        let started = DateTime::from_timestamp((self.started_unix_micros / 1_000_000) as i64, 0);
        let builds = self.builds.iter().map(|(name, sum)| checksummed(name, sum));
        let attempts = self.cells.iter().flat_map(|row| &row.attempts);
        let runs = attempts.filter_map(|attempt| attempt.summary.as_ref());
        let machines = BTreeSet::from_iter(runs.map(|run| machine_name(&run.machine)));
        let mut facts = Vec::from_iter(self.labels.clone());
        facts.extend(started.map(|time| ("Started".to_owned(), time.to_string())));
        facts.extend(builds.map(|build| ("Build".to_owned(), build)));
        facts.extend(
            machines
                .into_iter()
                .map(|name| ("Machine".to_owned(), name)),
        );
        facts
    }
}

impl Row {
    fn class(&self) -> &'static str {
        match self.status {
            Status::Skipped => "note",
            _ => self.verdict.name(),
        }
    }

    fn upstream(&self) -> Option<&str> {
        let link = self
            .expected
            .as_ref()
            .map(|expected| expected.link.as_str());
        link.and_then(web_address)
    }

    fn comparison_page(&self) -> Option<String> {
        (self.comparison.as_ref()).map(|_| href(&[&self.folder, COMPARISON_FILE]))
    }

    fn page_of(&self, attempt: &Attempt) -> String {
        let page = attempt.summary.as_ref().map_or("", |_| "report.html");
        href(&[&self.folder, &attempt.folder, page])
    }
}

impl Attempt {
    fn tooltip(&self) -> String {
        format!(
            "Seed {}, {}. {}",
            self.seed,
            time(self.elapsed_seconds),
            self.reason()
        )
    }
}
