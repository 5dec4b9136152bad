//! Writes a folder from which Prometheus and Grafana show a finished run.

mod recording;
mod replay;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use faultgauge_record::{RECORD_FILE, ReadError};

const METRICS_FILE: &str = "metrics.om";
/// Keeps the last reading inside the link's range, which Grafana rounds to its step.
const LINK_MARGIN_MILLIS: u64 = 3000;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../", $path)))),*]
    };
}

const PROVISIONING: &[(&str, &str)] = embedded![
    "compose.yaml",
    "grafana/dashboards/run.json",
    "grafana/provisioning/dashboards/faultgauge.yml",
    "grafana/provisioning/datasources/faultgauge.yml",
    "prometheus/alerts.yml",
    "prometheus/prometheus.yml",
];

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: ReadError },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// Displays as the steps from here to an open dashboard.
#[derive(Debug)]
pub struct Exported {
    folder: PathBuf,
    /// The dashboard in a local Grafana, with the run and its time range.
    pub link: String,
}

pub fn export(run_folder: &Path, to: &Path) -> Result<Exported, ExportError> {
    let path = run_folder.join(RECORD_FILE);
    let replayed = replay::replay(&path);
    let (run, recording) = replayed.map_err(|cause| ExportError::Read { path, cause })?;

    write(to.join(METRICS_FILE), |file| recording.write(file))?;
    for (path, text) in PROVISIONING {
        write(to.join(path), |file| file.write_all(text.as_bytes()))?;
    }
    let link = format!(
        "http://127.0.0.1:3000/d/faultgauge-run?var-run={}&from={}&to={}",
        run.id(),
        run.unix_millis(0),
        run.unix_millis(run.snapshot.time) + LINK_MARGIN_MILLIS,
    );
    Ok(Exported {
        folder: to.to_owned(),
        link,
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
             Or load it into a Prometheus of your own, and import grafana/dashboards/run.json:\n  \
               promtool tsdb create-blocks-from openmetrics {METRICS_FILE} DATA_DIR",
            self.link
        )
    }
}
