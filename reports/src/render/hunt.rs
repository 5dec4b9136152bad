//! A hunt for a browser, a terminal, a job summary and a CI system.

use askama::Template;
use faultgauge_record::{plain, plain_lines};
use quick_junit::{TestCase, TestCaseStatus, TestSuite};

use super::compare::text::escaped;
use super::junit::status;
use super::links::{href, web_address};
use super::terminal::Page;
use crate::analysis::Verdict;
use crate::comparison::hunt::{Finding, Hunt};
use crate::words::{checksummed, counted, minutes, some_of};

#[derive(Template)]
#[template(path = "hunt.html")]
struct Html<'a> {
    hunt: &'a Hunt,
}

impl Hunt {
    pub fn html(&self) -> String {
        plain_lines(&Html { hunt: self }.to_string())
    }

    pub fn text(&self, colour: bool) -> String {
        let mut out = Page {
            text: String::new(),
            colour,
        };
        out.verdict(self.verdict, &self.reason);
        for finding in self.all() {
            out.text.push('\n');
            out.statement(finding.label(), finding.verdict(), &finding.signature);
            let link = finding.known.iter().cloned();
            for line in link.chain([finding.standing(), finding.scenario.clone()]) {
                out.text += &format!("  {}\n", plain(&line));
            }
        }
        out.text.push('\n');
        out.paragraph(&self.coverage());
        if let missing @ [_, ..] = &self.not_reached()[..] {
            out.paragraph(&format!("Not reached: {}.", some_of(missing, 6)));
        }
        out.text
    }

    pub fn markdown(&self) -> String {
        let head = format!(
            "## Hunt on {}: {}\n\n{}\n\n",
            escaped(&self.scenario),
            self.verdict,
            escaped(&self.reason)
        );
        let findings = self.all().map(|it| {
            let link = it.known.as_deref().unwrap_or_default();
            let line = format!("{}. {} {} {link}", it.signature, it.standing(), it.scenario);
            format!("- **{}**: {}\n", it.label(), escaped(line.trim_end()))
        });
        format!(
            "{head}{}\n{}\n",
            String::from_iter(findings),
            escaped(&self.coverage())
        )
    }

    /// A case for each finding, and one for the hunt itself.
    pub fn junit(&self) -> String {
        let name = plain(&self.scenario);
        let mut suite = TestSuite::new(&name);
        let cases = self.all().map(|it| {
            let message = plain(&format!(
                "{} {} Scenario: {}",
                it.standing(),
                it.known.as_deref().unwrap_or(&it.observed),
                it.scenario
            ));
            let mut status = match it.known {
                Some(_) => TestCaseStatus::skipped(),
                None => status(it.verdict(), &message),
            };
            status.set_message(message);
            TestCase::new(plain(&it.signature), status)
        });
        let is_told = self.all().any(|it| it.verdict() == self.verdict);
        let own = status(
            if is_told { Verdict::Pass } else { self.verdict },
            &self.reason,
        );
        for mut case in cases.chain([TestCase::new("hunt-is-valid", own)]) {
            case.set_classname(&name);
            suite.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("faultgauge");
        report.add_test_suite(suite);
        report.to_string().expect("XML can be written to a string")
    }

    fn all(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.unconfirmed)
    }

    fn coverage(&self) -> String {
        let reach = &self.reach;
        format!(
            "In {} of {}, drawn plans played {} on {}. {} had a chain of faults, and faults were aimed at {} of the {} that were seen.",
            minutes(reach.seconds),
            minutes(self.seconds),
            counted(reach.episodes, "episode"),
            counted(reach.clusters, "cluster"),
            counted(reach.chains, "episode"),
            self.statements(true).len(),
            counted(reach.statements.len() as u64, "log statement"),
        )
    }

    /// The entries of the pool that never struck, and the values that were never drawn.
    fn not_reached(&self) -> Vec<&String> {
        let entries = self
            .reach
            .entries
            .iter()
            .filter(|(_, it)| it.struck == 0)
            .map(|(name, _)| name);
        let choices = self
            .reach
            .choices
            .iter()
            .filter(|(_, it)| **it == 0)
            .map(|(name, _)| name);
        entries.chain(choices).collect()
    }

    fn statements(&self, was_aimed_at: bool) -> Vec<(&String, &u64)> {
        let all = self.reach.statements.iter();
        all.filter(|(_, times)| (**times > 0) == was_aimed_at)
            .collect()
    }

    fn statements_by_aim(&self) -> [(&'static str, Vec<(&String, &u64)>); 2] {
        [
            ("Aimed at", self.statements(true)),
            ("Seen, but not aimed at", self.statements(false)),
        ]
    }

    fn facts(&self) -> Vec<(String, String)> {
        let build = checksummed(&self.build.0, &self.build.1);
        let mut facts = vec![
            ("Build".to_owned(), build),
            ("Seed".to_owned(), self.seed.to_string()),
        ];
        let shards = Vec::from_iter(self.shards.iter().map(u32::to_string)).join(", ");
        facts.extend((self.shard_count > 1).then(|| {
            (
                "Shards".to_owned(),
                format!("{shards} of {}", self.shard_count),
            )
        }));
        facts.extend(self.labels.clone());
        facts
    }
}

impl Finding {
    fn verdict(&self) -> Verdict {
        match (&self.known, self.confirmed.failed) {
            (Some(_), _) => Verdict::Pass,
            (None, 0) => Verdict::Inconclusive,
            (None, _) => Verdict::Fail,
        }
    }

    fn class(&self) -> &'static str {
        match self.known {
            Some(_) => "note",
            None => self.verdict().name(),
        }
    }

    fn label(&self) -> &'static str {
        match (&self.known, self.confirmed.failed) {
            (Some(_), 0) => "Known, not confirmed",
            (Some(_), _) => "Known",
            (None, 0) => "Not confirmed",
            (None, _) => "New",
        }
    }

    fn standing(&self) -> String {
        let (faults, rate) = (counted(self.faults as u64, "fault"), self.confirmed);
        let again = match rate.runs {
            0 => "The whole plan has not been run again.".to_owned(),
            runs => {
                let runs = counted(runs.into(), "fresh run");
                format!("With {faults}, it failed in {} of {runs}.", rate.failed)
            }
        };
        format!(
            "Found after {}, and seen in {}. {again}",
            minutes(self.found_after_seconds),
            counted(self.sightings, "drawn plan"),
        )
    }

    fn upstream(&self) -> Option<&str> {
        self.known.as_deref().and_then(web_address)
    }

    /// The title and the address of each of its files.
    fn links(&self) -> Vec<(&'static str, String)> {
        let mut links = vec![
            ("Scenario", href(&[&self.scenario])),
            ("Report of a failing run", href(&[&self.run, "report.html"])),
            ("Its timeline", href(&[&self.run, super::TIMELINE_FILE])),
        ];
        links.extend(
            self.report
                .iter()
                .map(|it| ("Draft of a bug report", href(&[it]))),
        );
        links
    }
}
