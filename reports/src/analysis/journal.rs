//! The events that verdicts and reports quote, kept whole but within bounds.

use std::collections::BTreeMap;

use faultgauge_record::{Event, Header, Micros, Phase, clipped};

use crate::analysis::describe;
use crate::words::LONGEST_LINE;

const MOST_ROUTINE_EVENTS: usize = 2000;
const MOST_LINES_OF_A_PATTERN: usize = 60;
const MOST_EVIDENCE_OF_A_STEP: usize = 100;
const MOST_FAILURES_OF_A_NODE: usize = 5;
const LONGEST_LOG_TAIL: usize = 40;

pub struct Noted {
    pub at: Micros,
    pub phase: Phase,
    pub event: Event,
}

#[derive(Default)]
pub struct Journal {
    pub events: Vec<Noted>,
    /// Events worth telling that were past the bounds.
    pub omitted: u64,
    routine: usize,
    lines: BTreeMap<String, usize>,
    failures: BTreeMap<String, usize>,
    drops: BTreeMap<String, usize>,
    evidence: BTreeMap<String, usize>,
}

impl Journal {
    pub fn push(&mut self, header: &Header, at: Micros, phase: Phase, event: &Event) {
        // Set-up's own lines would use up the room that the run's lines need.
        let set_up_line = phase == Phase::SetUp && matches!(event, Event::Log { .. });
        if set_up_line || describe(header, event).is_none() {
            return;
        }
        if !self.has_room_for(event) {
            self.omitted += 1;
            return;
        }
        let mut event = event.clone();
        match &mut event {
            Event::Log {
                line, key, value, ..
            } => {
                for text in [line].into_iter().chain(key).chain(value) {
                    *text = clipped(text, LONGEST_LINE);
                }
            }
            Event::Note { text } | Event::NodeNoted { text, .. } | Event::Evidence { text, .. } => {
                *text = clipped(text, LONGEST_LINE)
            }
            Event::NodeFailed { log_tail, .. } | Event::ClientFailed { log_tail, .. } => {
                let last = &log_tail[log_tail.len().saturating_sub(LONGEST_LOG_TAIL)..];
                *log_tail = last.iter().map(|l| clipped(l, LONGEST_LINE)).collect();
            }
            _ => {}
        }
        self.events.push(Noted { at, phase, event });
    }

    /// What a verdict rests on always has room.
    fn has_room_for(&mut self, event: &Event) -> bool {
        // One talkative fault must not use up the room of all later ones.
        if let Event::Evidence { step, .. } = event {
            let seen = self.evidence.entry(step.clone()).or_default();
            *seen += 1;
            if *seen > MOST_EVIDENCE_OF_A_STEP {
                return false;
            }
        }
        let (seen, most) = match event {
            Event::Log { pattern, .. } => (
                self.lines.entry(pattern.clone()).or_default(),
                MOST_LINES_OF_A_PATTERN,
            ),
            Event::NodeFailed { node, .. } => (
                self.failures.entry(node.clone()).or_default(),
                MOST_FAILURES_OF_A_NODE,
            ),
            Event::LinesDropped { node, .. } => (
                self.drops.entry(node.clone()).or_default(),
                MOST_FAILURES_OF_A_NODE,
            ),
            Event::Note { .. }
            | Event::NodeStarted { .. }
            | Event::NodeReady { .. }
            | Event::NodeNoted { .. }
            | Event::NodeStopped { .. }
            | Event::Step { .. }
            | Event::Rolling { .. }
            | Event::ReadsChecked { .. }
            | Event::Evidence { .. }
            | Event::LoadActive { .. } => (&mut self.routine, MOST_ROUTINE_EVENTS),
            _ => return true,
        };
        *seen += 1;
        *seen <= most
    }

    pub fn iter(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().map(|noted| &noted.event)
    }

    /// Why the process of this external client failed, if it did.
    pub fn client_failure(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|event| match event {
            Event::ClientFailed { client, reason, .. } if client == name => Some(reason.as_str()),
            _ => None,
        })
    }
}
