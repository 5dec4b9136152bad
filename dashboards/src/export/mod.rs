//! Writes a folder from which Prometheus and Grafana show a finished run or a history.

mod nights;
mod recording;
mod replay;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use faultgauge_record::{RECORD_FILE, ReadError};
use faultgauge_reports::history::{History, HistoryError};

use recording::Recording;

const METRICS_FILE: &str = "metrics.om";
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
    #[error("{} is neither a run folder (it has no {RECORD_FILE}) nor a history (it has no DATE/CASE.json): name a folder that `faultgauge run` or `faultgauge nightly --history` wrote", .0.display())]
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
}

/// What differs between the export of a run and that of a history.
struct Content {
    recordings: Vec<Recording>,
    dashboard: &'static str,
    link_query: String,
    more_files: &'static [(&'static str, &'static str)],
}

/// `from` is a run folder if it has a record, and otherwise a history.
pub fn export(from: &Path, to: &Path) -> Result<Exported, ExportError> {
    let record = from.join(RECORD_FILE);
    let content = match record.exists() {
        true => of_run(record)?,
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
        dashboard,
        link: format!("http://127.0.0.1:3000/d/faultgauge-{dashboard}?{query}"),
    })
}

fn of_run(path: PathBuf) -> Result<Content, ExportError> {
    let replayed = replay::replay(&path);
    let (run, recording) = replayed.map_err(|cause| ExportError::Read { path, cause })?;
    Ok(Content {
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
    let ends = history.entries.first().zip(history.entries.last());
    let (first, last) = ends.ok_or_else(neither)?;
    Ok(Content {
        recordings: nights::recordings(&history),
        dashboard: "history",
        // The last night gets as much room as the others.
        link_query: format!(
            "from={}&to={}",
            nights::unix_millis(first),
            nights::unix_millis(last) + DAY_MILLIS,
        ),
        more_files: &[HISTORY_RULES],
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
    attempt().map_err(|cause| ExportError::Write { path, cause })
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
               cd {quoted} && docker compose up\n\
             Then open:\n  \
               {}\n\
             \n\
             Or load it into a Prometheus of your own, and import grafana/dashboards/{}.json:\n  \
               promtool tsdb create-blocks-from openmetrics {METRICS_FILE} DATA_DIR",
            self.link, self.dashboard
        )
    }
}
