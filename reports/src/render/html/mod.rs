//! `report.html`: one file that needs no script and no network.

mod background;
pub mod blocks;
pub mod charts;
mod digest;
mod findings;
pub mod plot;
mod recoveries;
mod story;

use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use faultgauge_record::{Micros, plain_lines};

use crate::analysis::headline::Headline;
use crate::analysis::{Analysis, Verdict};
use crate::render::{TIMELINE_FILE, bench};
use crate::words::{build_with_checksum, length, machine_name, sentence};
use blocks::{Block, Section};

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page<'a> {
    pub title: &'a str,
    pub verdict: Verdict,
    /// The verdict as a word.
    pub outcome: &'a str,
    pub reason: &'a str,
    pub headlines: Vec<Headline>,
    /// What a reader has to know of the headlines.
    pub caveat: Option<String>,
    /// The address of the run's timeline.
    pub timeline: Option<&'a str>,
    pub warnings: Vec<String>,
    pub about: &'a str,
    pub link: Option<&'a String>,
    pub facts: Vec<(String, String)>,
    pub sections: Vec<Section>,
    pub footer: String,
}

impl Page<'_> {
    pub fn finish(&self) -> String {
        // Escaping leaves control characters alone.
        plain_lines(&self.to_string())
    }
}

pub fn html(analysis: &Analysis) -> String {
    let (header, summary) = (&analysis.header, analysis.summary());
    let explanation = analysis.explanation();
    let mut sections = bench::sections(&analysis.ladders, header);
    sections.extend([
        findings::checks(&summary, &explanation),
        story::stories(&explanation),
        findings::lost_writes(&summary),
        Section::new(
            "Why it is not linearizable",
            Vec::from_iter(analysis.witness().map(Block::Code)),
        ),
        recoveries::section(analysis, &summary),
        story::troubles(&explanation),
        story::metadata(&summary),
        story::logs(analysis),
        charts::section(analysis),
    ]);
    sections.extend(findings::explanations(analysis));
    sections.extend([
        findings::faults(analysis, &summary),
        background::loads(analysis, &summary),
        background::signals(analysis, &summary),
        background::events(analysis),
        background::attachments(analysis),
        background::servers(analysis),
        background::harness(analysis, &summary),
        Section::new(
            "Repeat this run",
            vec![Block::Code(crate::words::command(&header.command))],
        ),
    ]);
    let is_web = |link: &&String| link.starts_with("https://") || link.starts_with("http://");
    let page = Page {
        title: &header.scenario,
        verdict: summary.verdict,
        outcome: summary.verdict.name(),
        reason: &summary.reason,
        headlines: analysis
            .timeline
            .start()
            .map_or(Vec::new(), |_| summary.headlines()),
        caveat: summary.sizing_note(),
        timeline: Some(TIMELINE_FILE),
        warnings: summary.warnings.iter().map(|it| sentence(it)).collect(),
        about: &header.about,
        link: header.link.as_ref().filter(is_web),
        facts: facts(analysis),
        sections: sections.into_iter().flatten().collect(),
        footer: format!(
            "Recorded by faultgauge {}. Times count from the end of set-up.",
            header.harness_version
        ),
    };
    page.finish()
}

fn facts(analysis: &Analysis) -> Vec<(String, String)> {
    /// The end of the year 9999, past which a date has no standard form.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);
    let header = &analysis.header;
    let started = UNIX_EPOCH + Duration::from_micros(header.started_unix_micros).min(LATEST);
    let run = format!(
        "started {}, {} under load, seed {}",
        humantime::format_rfc3339_seconds(started),
        length(analysis.timeline.duration()),
        header.seed
    );
    let mut facts = vec![("System".to_owned(), build_with_checksum(&header.system))];
    let others = header.other_builds.iter();
    facts.extend(others.map(|build| ("Rolled onto".to_owned(), build_with_checksum(build))));
    let clients = header.clients.iter();
    facts.extend(clients.map(|client| ("Client".to_owned(), build_with_checksum(client))));
    facts.extend(header.labels.clone());
    facts.push(("Run".to_owned(), run));
    facts.push(("Machine".to_owned(), machine_name(&header.machine)));
    facts
}

/// A time of the record, as the charts show it. Set-up has negative times.
fn clock(at: Micros, analysis: &Analysis) -> String {
    crate::words::clock(analysis.timeline.seconds_at(at))
}
