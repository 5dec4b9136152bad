//! An explanation for a terminal.

use faultgauge_record::{Level, clipped, plain};

use super::terminal::{Page, style};
use crate::analysis::explain::{Happening, Kind, Story};
use crate::analysis::{Explanation, Verdict};
use crate::words::{clock, count, counted, some_of};

/// Wider than other tables, since a line of a log says little in less.
const WIDTH: usize = 200;
const WIDEST_SUBJECT: usize = 24;

impl Explanation<'_> {
    pub fn text(&self, colour: bool) -> String {
        let text = String::new();
        let mut out = Page { text, colour };
        out.verdict(self.verdict, &self.reason);
        self.notes.iter().for_each(|note| out.paragraph(note));
        for story in &self.stories {
            out.text.push('\n');
            tell(story, &mut out);
        }
        if self.is_about_metadata {
            out.text.push('\n');
            out.metadata_paths(&self.metadata_paths);
        }
        out.text
    }
}

fn tell(story: &Story, out: &mut Page) {
    let (from, to) = (clock(story.from_seconds), clock(story.to_seconds));
    let title = plain(&format!("{}, from {from} to {to}:", story.title));
    out.text += &(out.painted(&title, "1") + "\n");
    story.facts.iter().for_each(|fact| out.paragraph(fact));
    let subjects = story.events.iter().map(|it| it.subject.chars().count());
    let width = subjects.max().unwrap_or(0).min(WIDEST_SUBJECT);
    for event in &story.events {
        row(event, width, out);
    }
    if story.events.is_empty() {
        out.paragraph("Nothing stands out.");
    }
    if story.omitted > 0 {
        let more = counted(story.omitted as u64, "lesser event");
        out.paragraph(&format!(
            "Left out: {more}. Look closer with --at or --bucket, or in timeline.html."
        ));
    }
    if let Some(first) = story.files.first() {
        let mut paths = Vec::from_iter(story.files.iter().map(|file| &file.path));
        paths.sort_by_key(|path| (!path.starts_with("clients"), !path.contains("threads")));
        out.paragraph(&format!(
            "Dumps from {} on: {}",
            clock(first.seconds),
            some_of(&paths, 2)
        ));
    }
}

fn row(event: &Happening, width: usize, out: &mut Page) {
    let subject = clipped(&plain(&event.subject), width);
    let head = format!("{:>9}  {subject:width$}  ", clock(event.seconds));
    let label = format!("{:6}  ", event.label());
    let indent = head.chars().count() + label.len();
    out.text += &head;
    out.text += &match (event.kind, event.level) {
        (_, Some(Level::Error)) => out.painted(&label, style(Verdict::Fail)),
        (_, Some(Level::Warn)) => out.painted(&label, style(Verdict::Inconclusive)),
        (Kind::Log, _) => label,
        _ => out.painted(&label, "1"),
    };
    let times = event.times();
    out.text += &clipped(&plain(&event.text), WIDTH - indent - times.len());
    out.text += &(times + "\n");
    if let Some(cause) = &event.cause {
        out.text += &format!("{:indent$}{}\n", "", clipped(&plain(cause), WIDTH - indent));
    }
}

impl Happening {
    pub(super) fn label(&self) -> &'static str {
        match self.kind {
            Kind::Step => "step",
            Kind::Server => "server",
            Kind::Bucket => "bucket",
            Kind::Client => "load",
            Kind::Log => self.level.map_or("", Level::name),
        }
    }

    pub(super) fn times(&self) -> String {
        match self.count {
            1 => String::new(),
            many => format!(" ({} in the run)", count(many)),
        }
    }
}
