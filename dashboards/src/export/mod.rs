//! Writes a folder from which Prometheus and Grafana show a finished run or a history.

mod history;
mod recording;
mod replay;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use faultgauge_record::{RECORD_FILE, ReadError, Reader};
use faultgauge_reports::history::{History, HistoryError};
use faultgauge_reports::linear::write_history;
use faultgauge_reports::write_hlog;

use recording::Recording;
use replay::Replay;

const METRICS_FILE: &str = "metrics.om";
const LATENCY_FILE: &str = "latency.hlog";
const OPERATIONS_FILE: &str = "history.jsonl";
/// Keeps the last reading inside the link's range, which Grafana rounds to its step.
const LINK_MARGIN_MILLIS: u64 = 3000;
const DAY_MILLIS: u64 = 86_400_000;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../", $path)))),*]
    };
}

const PROVISIONING: &[(&str, &str)] = embedded![
    "compose.yaml",
    "grafana/dashboards/history.json",
    "grafana/dashboards/run.json",
    "grafana/provisioning/dashboards/faultgauge.yml",
    "grafana/provisioning/datasources/faultgauge.yml",
    "prometheus/alerts.yml",
    "prometheus/prometheus.yml",
];
/// Not for a run, whose Prometheus would miss every night.
const HISTORY_RULES: (&str, &str) = (
    "prometheus/history.rules.yml",
    include_str!("../../prometheus/history/alerts.yml"),
);

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{} is neither a run folder (it has no {RECORD_FILE}) nor a history (it has no DATE/CELL.json): name a folder that `faultgauge run` or `faultgauge nightly --history` wrote", .0.display())]
    Neither(PathBuf),
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: ReadError },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// Displays as the steps from here to an open dashboard.
#[derive(Debug)]
pub struct Exported {
    folder: PathBuf,
    dashboard: &'static str,
    /// The dashboard in a local Grafana, with the time range of what was exported.
    pub link: String,
    notes: Vec<String>,
}

/// What differs between the export of a run and that of a history.
struct Content {
    recordings: Vec<Recording>,
    dashboard: &'static str,
    link_query: String,
    more_files: &'static [(&'static str, &'static str)],
    /// Lines about what else was written, or could not be.
    notes: Vec<String>,
}

/// `from` is a run folder if it has a record, and otherwise a history.
pub fn export(from: &Path, to: &Path) -> Result<Exported, ExportError> {
    let record = from.join(RECORD_FILE);
    let content = match record.exists() {
        true => of_run(record, to)?,
        false => of_history(from)?,
    };
    write(to.join(METRICS_FILE), |file| {
        Recording::write_all(&content.recordings, file)
    })?;
    for (path, text) in PROVISIONING.iter().chain(content.more_files) {
        write(to.join(path), |file| file.write_all(text.as_bytes()))?;
    }
    let (dashboard, query) = (content.dashboard, content.link_query);
    Ok(Exported {
        folder: to.to_owned(),
        notes: content.notes,
        dashboard,
        link: format!("http://127.0.0.1:3000/d/faultgauge-{dashboard}?{query}"),
    })
}

fn of_run(path: PathBuf, to: &Path) -> Result<Content, ExportError> {
    let opened = File::open(&path)
        .map_err(ReadError::Io)
        .and_then(Reader::open);
    let (header, mut reader) = opened.map_err(|cause| ExportError::Read { path, cause })?;
    let mut replay = Replay::new(header.clone());
    write(to.join(LATENCY_FILE), |file| {
        write_hlog(
            &header,
            reader.entries().inspect(|entry| replay.push(entry)),
            file,
        )
    })?;
    if let Some(why) = reader.damage() {
        replay.analysis.end_in_damage(why);
    }
    let mut notes = vec![format!(
        "{LATENCY_FILE} has the latencies, as an HdrHistogram log."
    )];
    notes.push(match replay.analysis.history() {
        Ok(history) => {
            write(to.join(OPERATIONS_FILE), |file| {
                write_history(&history, file)
            })?;
            format!("{OPERATIONS_FILE} has the operations, for `faultgauge verify`.")
        }
        Err(why) => format!("There is no {OPERATIONS_FILE}, since {why}."),
    });
    let (run, recording) = replay.finish();
    let problem = run
        .summary
        .as_ref()
        .and_then(|summary| summary.problems.first());
    notes.extend(problem.map(|problem| format!("This run cannot pass: {problem}.")));
    Ok(Content {
        notes,
        recordings: vec![recording],
        dashboard: "run",
        link_query: format!(
            "var-run={}&from={}&to={}",
            run.id(),
            run.unix_millis(0),
            run.unix_millis(run.snapshot.time) + LINK_MARGIN_MILLIS,
        ),
        more_files: &[],
    })
}

fn of_history(folder: &Path) -> Result<Content, ExportError> {
    let neither = || ExportError::Neither(folder.to_owned());
    if folder.is_file() {
        return Err(neither());
    }
    let history = History::read(folder)?;
    let times = || history.entries.iter().map(history::unix_millis);
    let ends = times().min().zip(times().max());
    let (first, last) = ends.ok_or_else(neither)?;
    Ok(Content {
        recordings: history::recordings(&history),
        dashboard: "history",
        // The last night gets as much room as the others.
        link_query: format!("from={first}&to={}", last + DAY_MILLIS),
        more_files: &[HISTORY_RULES],
        notes: Vec::new(),
    })
}

fn write(
    path: PathBuf,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<(), ExportError> {
    let attempt = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = BufWriter::new(File::create(&path)?);
        fill(&mut file)?;
        file.flush()
    };
    attempt().map_err(|cause| {
        // A part of a file could be taken for the whole.
        let _ = fs::remove_file(&path);
        ExportError::Write { path, cause }
    })
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.folder.to_string_lossy();
        let quoted = shlex::try_quote(&folder).map_err(|_| fmt::Error)?;
        write!(
            f,
            "Wrote {METRICS_FILE} and the files for Prometheus and Grafana to {folder}.\n\
             \n\
             Start both:\n  \
               cd {quoted} && docker compose up --force-recreate\n\
             Then open:\n  \
               {}\n\
             \n\
             Or load it into a Prometheus of your own, and import grafana/dashboards/{}.json:\n  \
               promtool tsdb create-blocks-from openmetrics {METRICS_FILE} DATA_DIR",
            self.link, self.dashboard
        )?;
        writeln!(f)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}
