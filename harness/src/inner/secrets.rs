//! Keeps a run's password or token out of all that it leaves behind, should a server or a probe repeat it.

use std::fs;
use std::path::Path;

use faultgauge_faults::walk;
use faultgauge_record::{Entry, Event};
use faultgauge_workloads::Security;
use regex::bytes::Regex;

const MASK: &[u8] = b"******";

#[derive(Clone, Default)]
pub struct Secrets(Option<Regex>);

impl Secrets {
    pub fn of(security: &Security) -> Self {
        Self(security.credentials.as_ref().map(|credentials| {
            let any = credentials
                .spellings()
                .map(|it| regex::escape(&it))
                .join("|");
            Regex::new(&any).expect("it is escaped")
        }))
    }

    pub fn masked(&self, text: &str) -> Option<String> {
        let pattern = self.0.as_ref().filter(|it| it.is_match(text.as_bytes()))?;
        Some(String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), MASK)).into_owned())
    }

    /// Only in what others have said. A password that is also a server's name must not rename it.
    pub fn mask(&self, entry: &mut Entry) {
        if self.0.is_none() {
            return;
        }
        let texts: Vec<&mut String> = match entry {
            Entry::Operations(batch) => batch.errors.iter_mut().map(|it| &mut it.example).collect(),
            Entry::Event { event, .. } => quotations(event),
        };
        for text in texts {
            *text = self.masked(text).unwrap_or(std::mem::take(text));
        }
    }

    /// In the logs and dumps of a run folder.
    pub fn mask_files(&self, run: &Path) -> std::io::Result<()> {
        let Some(pattern) = &self.0 else {
            return Ok(());
        };
        for (path, _) in walk(run)?
            .into_iter()
            .filter(|(path, _)| path.components().count() > 1)
        {
            let is_output = path
                .extension()
                .is_some_and(|it| it == "log" || it == "txt")
                || path.to_string_lossy().contains(".log.");
            let bytes = if is_output {
                fs::read(run.join(&path))?
            } else {
                continue;
            };
            if pattern.is_match(&bytes) {
                fs::write(run.join(&path), pattern.replace_all(&bytes, MASK))?;
            }
        }
        Ok(())
    }
}

fn quotations(event: &mut Event) -> Vec<&mut String> {
    match event {
        Event::HarnessFailed { reason: text }
        | Event::SetUpFailed { reason: text }
        | Event::StepFailed { reason: text, .. }
        | Event::Note { text }
        | Event::NodeNoted { text, .. }
        | Event::Halted { reason: text }
        | Event::Evidence { text, .. }
        | Event::ScrapeFailed { error: text, .. }
        | Event::UnreadableLines { example: text, .. }
        | Event::Inspected { observed: text, .. } => vec![text],
        Event::NodeFailed {
            reason, log_tail, ..
        }
        | Event::ClientFailed {
            reason, log_tail, ..
        } => log_tail.iter_mut().chain([reason]).collect(),
        Event::Log { line, value, .. } => value.iter_mut().chain([line]).collect(),
        Event::Control { error, .. } => error.iter_mut().map(|it| &mut it.example).collect(),
        Event::ReplicasCompared { unread, .. } => unread.iter_mut().collect(),
        _ => Vec::new(),
    }
}
