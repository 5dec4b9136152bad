//! Run folders: claiming one, reading its record, and writing its reports.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use faultgauge_record::{Entry, Event, Header, RECORD_FILE, ReadError, Reader};
use faultgauge_reports::{Analysis, TIMELINE_FILE, Verdict};
use serde::Serialize;

use crate::failure::Failure;
use crate::provision::visible_in_lab;
use crate::{logs, terminal};

pub const REPORT_FILE: &str = "report.html";
pub const SCENARIO_FILE: &str = "scenario.toml";
pub const SUMMARY_FILE: &str = "summary.json";

/// Nothing that is already there is ever overwritten.
pub fn check_unused(folder: &Path) -> Result<(), Failure> {
    let bad = |why: &dyn std::fmt::Display| {
        Failure::BadInput(format!(
            "{} {why}: name a new or empty folder",
            folder.display()
        ))
    };
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Ok(true) => Ok(()),
        Ok(false) => Err(bad(&"already holds files")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(bad(&format_args!("cannot be used ({error})"))),
    }
}

/// Creates the folder that the user named, or else a new one under `runs/`.
pub fn create(out: Option<&Path>, title: &str) -> Result<PathBuf, Failure> {
    match out {
        Some(out) => ensure(out).map(|()| out.to_owned()),
        None => create_in(Path::new("runs"), title),
    }
}

fn unusable(folder: &Path, error: io::Error) -> Failure {
    Failure::BadInput(format!("cannot create {}: {error}", folder.display()))
}

fn ensure(folder: &Path) -> Result<(), Failure> {
    visible_in_lab(&std::path::absolute(folder).map_err(|error| unusable(folder, error))?)?;
    fs::create_dir_all(folder).map_err(|error| unusable(folder, error))
}

/// Creates a new folder in this one, and names it after the title and the time.
pub fn create_in(parent: &Path, title: &str) -> Result<PathBuf, Failure> {
    ensure(parent)?;
    let time = humantime::format_rfc3339_seconds(SystemTime::now())
        .to_string()
        .replace(['-', ':'], "");
    let name = format!(
        "{}-{time}",
        title.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    );
    let mut folder = parent.join(&name);
    // Two runs may start in the same second.
    for number in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                folder = parent.join(format!("{name}-{number}"))
            }
            created => {
                return created
                    .map(|()| folder.clone())
                    .map_err(|error| unusable(&folder, error));
            }
        }
    }
    unreachable!("the numbers do not run out")
}

/// A damaged record is read up to the damage.
pub fn analyse(folder: &Path) -> Result<Analysis, Failure> {
    analyse_with(folder, Analysis::new)
}

pub fn analyse_with(
    folder: &Path,
    begin: impl FnOnce(Header) -> Analysis,
) -> Result<Analysis, Failure> {
    let path = folder.join(RECORD_FILE);
    let (header, mut reader) = File::open(&path)
        .map_err(ReadError::Io)
        .and_then(Reader::open)
        .map_err(|why| Failure::BadInput(format!("cannot read {}: {why}", path.display())))?;
    let started = header.started_unix_micros;
    let mut analysis = begin(header);
    reader.entries().for_each(|entry| analysis.push(&entry));
    if let Some(why) = reader.damage() {
        analysis.end_in_damage(why);
    }
    if !analysis.has_logs() {
        let event = |entry| Entry::Event {
            at: 0,
            event: Event::Logged(entry),
        };
        logs::files::import(folder, started, |entry| analysis.push(&event(entry)));
    }
    Ok(analysis)
}

/// The verdict and the tables, and then where to find more.
pub fn text(folder: &Path, analysis: &Analysis, verdict: Verdict) -> String {
    let text = faultgauge_reports::text(analysis, terminal::wants_colour());
    let path = folder.display().to_string();
    let command = format!(
        "faultgauge explain {}",
        shlex::try_quote(&path).unwrap_or_default()
    );
    let why = match verdict {
        Verdict::Pass => "Verdict: pass.".to_owned(),
        other => format!("Verdict: {other}. To see what led up to it: {command}"),
    };
    let [timeline, report] = [TIMELINE_FILE, REPORT_FILE].map(|file| folder.join(file));
    format!(
        "{}\n\n{why}\nTimeline: {}\nReport: {}",
        text.trim_end(),
        timeline.display(),
        report.display()
    )
}

pub fn write_reports(folder: &Path, analysis: &Analysis) -> Result<(), Failure> {
    write(
        &folder.join(REPORT_FILE),
        &faultgauge_reports::html(analysis),
    )?;
    write(
        &folder.join(TIMELINE_FILE),
        &faultgauge_reports::timeline(analysis),
    )?;
    write(
        &folder.join("junit.xml"),
        &faultgauge_reports::junit(analysis),
    )?;
    write_json(&folder.join(SUMMARY_FILE), &analysis.summary())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(value).expect("results have only string keys");
    write(path, &(json + "\n"))
}

/// Replaces a file whole, so that a full disk or a kill leaves the old one.
pub fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let replace = || {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().map_err(Failure::cannot("write", path))
}

/// Removes a folder that faultgauge has made, if it is there.
pub fn remove(folder: &Path) -> Result<(), Failure> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Failure::cannot("remove", folder)(error))
        }
        _ => Ok(()),
    }
}

/// Moves a run to a place that an earlier one may have.
pub fn keep(run: &Path, place: &Path) -> Result<(), Failure> {
    remove(place)?;
    let moved = fs::create_dir_all(place).and_then(|()| fs::rename(run, place));
    moved.map_err(Failure::cannot("move", run))
}
