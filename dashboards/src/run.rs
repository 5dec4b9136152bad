//! A run at one instant, copied out of its analysis so that nothing is encoded under the lock.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use faultgauge_record::{Header, Micros, Phase};
use faultgauge_reports::{Analysis, Snapshot, Summary};

pub struct Run {
    pub header: Header,
    pub snapshot: Snapshot,
    /// `None` while the run goes on.
    pub summary: Option<Summary>,
    /// The bounds of each check's window, where it has them and they are known.
    pub check_windows: BTreeMap<String, (Option<Micros>, Option<Micros>)>,
}

impl Run {
    pub fn so_far(analysis: &Analysis) -> Self {
        Self::capture(analysis, false)
    }

    /// No more entries will come. A record that was cut short gets its verdict too.
    pub fn ended(analysis: &Analysis) -> Self {
        Self::capture(analysis, true)
    }

    fn capture(analysis: &Analysis, ended: bool) -> Self {
        let (header, snapshot) = (analysis.header().clone(), analysis.snapshot());
        let windows = header.checks.iter().map(|check| {
            let [from, to] =
                [&check.over.from, &check.over.to].map(|bound| analysis.moment(bound.as_ref()?));
            (check.name.clone(), (from, to))
        });
        Self {
            summary: (ended || snapshot.phase == Phase::Done).then(|| analysis.summary()),
            check_windows: windows.collect(),
            header,
            snapshot,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.summary.is_some()
    }

    /// The `run` label. It is the start in UTC, so it sorts by time and follows from the record.
    pub fn id(&self) -> String {
        // Later times cannot be formatted, and only a damaged record holds one.
        const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
        let started = Duration::from_micros(self.header.started_unix_micros);
        humantime::format_rfc3339_millis(UNIX_EPOCH + started.min(END_OF_9999)).to_string()
    }

    pub fn unix_micros(&self, time: Micros) -> u64 {
        self.header.started_unix_micros.saturating_add(time)
    }

    pub fn unix_millis(&self, time: Micros) -> u64 {
        self.unix_micros(time) / 1000
    }

    pub fn unix_nanos(&self, time: Micros) -> u64 {
        self.unix_micros(time).saturating_mul(1000)
    }
}

/// Each phase that lasts, with its name in metrics and traces.
pub const PHASES: [(Phase, &str); 3] = [
    (Phase::SetUp, "set-up"),
    (Phase::Running, "running"),
    (Phase::Verifying, "verifying"),
];
