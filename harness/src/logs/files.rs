//! The log files of a run folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use chrono::NaiveDateTime;
use faultgauge_faults::Lines;
use faultgauge_plan::spec::system::Role;
use faultgauge_record::{LogEntry, Micros};
use regex::Regex;

use super::{Logs, pattern};

pub const CLIENT_LOG: &str = "client.log";
/// Every time zone is a multiple of this from UTC.
const QUARTER_HOUR: i64 = 900_000_000;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^.{0,40}?([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2})[T ]([0-9:]{8})(?:[.,]([0-9]{1,9}))?")
});

/// A file that another process appends to.
pub struct Tail {
    path: PathBuf,
    offset: u64,
    lines: Lines,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            offset: 0,
            lines: Lines::default(),
        }
    }

    /// Gives the lines of the next MiB, and says whether there were bytes to read.
    pub fn read(&mut self, each: impl FnMut(&str)) -> io::Result<bool> {
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        // A log that has grown too long is cut short.
        self.offset = self.offset.min(file.metadata()?.len());
        file.seek(SeekFrom::Start(self.offset))?;
        self.offset += file.take(1 << 20).read_to_end(&mut bytes)? as u64;
        self.lines.feed(&bytes, each);
        Ok(!bytes.is_empty())
    }
}

/// For a record that holds no logs. Each line is placed by the time that it gives, and what comes
/// before a file's first such line is left out.
pub fn import(run: &Path, started_unix_micros: u64, mut record: impl FnMut(LogEntry)) {
    let mut logs = Logs::default();
    for (parent, file) in [("nodes", Role::LOG_FILE), ("clients", CLIENT_LOG)] {
        for folder in fs::read_dir(run.join(parent))
            .into_iter()
            .flatten()
            .flatten()
        {
            let node = folder.file_name().to_string_lossy().into_owned();
            let (mut zone, mut at) = (None, None);
            let mut take = |line: &str| {
                if let Some(time) = time_in(line) {
                    let since = time.saturating_sub_unsigned(started_unix_micros);
                    // A log begins within minutes of its run, so the rest is the time zone.
                    let zone = zone.get_or_insert(
                        (since + QUARTER_HOUR / 8).div_euclid(QUARTER_HOUR) * QUARTER_HOUR,
                    );
                    at = Some((since - *zone).max(0) as Micros);
                }
                at.into_iter()
                    .for_each(|at| logs.push(&node, at, line, &mut record));
            };
            let mut tail = Tail::new(folder.path().join(file));
            while tail.read(&mut take).unwrap_or(false) {}
        }
    }
    logs.flush(Micros::MAX, &mut record);
}

fn time_in(line: &str) -> Option<i64> {
    let found = TIME.captures(line)?;
    let fraction = found.get(5).map_or("0", |it| it.as_str());
    let text = format!(
        "{}-{}-{}T{}.{fraction}",
        &found[1], &found[2], &found[3], &found[4]
    );
    Some(
        text.parse::<NaiveDateTime>()
            .ok()?
            .and_utc()
            .timestamp_micros(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_an_older_run_are_put_on_its_clock_in_any_time_zone() {
        let run = tempfile::tempdir().unwrap();
        for (file, text) in [
            (
                "nodes/a/server.log",
                "no time\n2001-09-09T07:16:41,500 INFO up\n2001-09-09T08:16:40,000 WARN late\n",
            ),
            (
                "clients/java-1/client.log",
                "2001-09-09T01:46:42.250000Z main ERROR no\n",
            ),
        ] {
            fs::create_dir_all(run.path().join(file).parent().unwrap()).unwrap();
            fs::write(run.path().join(file), text).unwrap();
        }
        let mut all = Vec::new();
        import(run.path(), 1_000_000_000_000_000, |it| {
            all.push(format!("{} {} {}", it.at / 1000, it.node, it.template))
        });
        all.sort();
        assert_eq!(all, ["1500 a up", "2250 java-1 no", "3600000 a late"]);
    }
}
