//! Live progress on stderr: a line for each event that matters, above one line of status.

use std::time::Duration;

use faultgauge_record::{Entry, Event, Micros, Phase, SECOND, SignalKind, clipped, seconds};
use faultgauge_reports::{Analysis, Snapshot, describe};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal;

/// How often the status is printed where it cannot be redrawn, as in a CI log.
const STATUS_EVERY: Micros = 10 * SECOND;

pub struct Progress {
    status: ProgressBar,
    /// When the run proper began. Times before it count from the start of set-up.
    zero: Option<Micros>,
    status_printed: Micros,
    /// The time of the latest event.
    latest: Micros,
    /// Without, there is only the line of status, and only on a terminal.
    tells_events: bool,
}

impl Progress {
    pub fn new(tells_events: bool) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {wide_msg}").expect("it is a valid template");
        let status = ProgressBar::new_spinner().with_style(style);
        status.enable_steady_tick(Duration::from_millis(200));
        Self {
            status,
            zero: None,
            status_printed: 0,
            latest: 0,
            tells_events,
        }
    }

    /// Call it after the analysis has taken the entry.
    pub fn tell(&mut self, analysis: &Analysis, entry: &Entry) {
        let Entry::Event { at, event } = entry else {
            return;
        };
        self.latest = *at;
        let tail: &[String] = match event {
            Event::Phase(Phase::Running) => {
                (self.zero, self.status_printed) = (Some(*at), *at);
                &[]
            }
            Event::NodeFailed { log_tail, .. } | Event::ClientFailed { log_tail, .. } => log_tail,
            // The report has these. Here they would bury the story.
            Event::Log { .. }
            | Event::LoadActive { .. }
            | Event::NodeStarted { .. }
            | Event::NodeStopped { .. }
            | Event::Attached { .. } => return,
            Event::Phase(Phase::Done) => return,
            _ => &[],
        };
        if let Some(line) = describe(analysis.header(), event).filter(|_| self.tells_events) {
            self.print(*at, &line);
            for line in tail {
                let line = clipped(line, 200);
                self.status
                    .suspend(|| terminal::note(format_args!("{:>10}| {line}", "")));
            }
        }
    }

    pub fn update(&mut self, analysis: &Analysis) {
        let is_due = self.tells_events && self.latest >= self.status_printed + STATUS_EVERY;
        if self.status.is_hidden() && !is_due {
            return;
        }
        let snapshot = analysis.snapshot();
        let status = match snapshot.phase {
            Phase::SetUp => "starting the cluster".to_owned(),
            Phase::Running => status_of(&snapshot),
            Phase::Verifying | Phase::Done => "verifying".to_owned(),
        };
        if self.status.is_hidden() && snapshot.phase == Phase::Running {
            self.status_printed = snapshot.time;
            self.print(snapshot.time, &status);
        }
        self.status.set_message(format!(
            "{:.0} s  {status}",
            seconds(snapshot.time.saturating_sub(self.zero.unwrap_or(0)))
        ));
    }

    fn print(&self, at: Micros, line: &str) {
        let time = self.zero.map_or_else(
            || "set-up".to_owned(),
            |zero| format!("{:.1} s", seconds(at.saturating_sub(zero))),
        );
        self.status
            .suspend(|| terminal::note(format_args!("{time:>8}  {line}")));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.status.finish_and_clear();
    }
}

/// The loads' totals, and the first few counters that have moved.
fn status_of(snapshot: &Snapshot) -> String {
    let ops = || snapshot.loads.iter().flat_map(|load| &load.ops);
    let (ok, bad): (u64, u64) = (
        ops().map(|op| op.ok).sum(),
        ops().map(|op| op.failed + op.unknown).sum(),
    );
    let mut parts = vec![format!("{ok} ok, {bad} not")];
    let counters = snapshot.signals.iter().filter(|signal| {
        signal.kind == SignalKind::Counter && signal.unit == faultgauge_record::Unit::Count
    });
    parts.extend(
        counters
            .filter_map(|signal| {
                Some(format!(
                    "{} {}",
                    signal.name,
                    signal.value.filter(|value| *value > 0.0)?
                ))
            })
            .take(3),
    );
    parts.extend(
        snapshot
            .loads
            .iter()
            .filter(|load| load.failing_for.is_some())
            .map(|load| format!("{} is failing", load.name)),
    );
    parts.join("; ")
}
