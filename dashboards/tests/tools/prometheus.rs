//! The installed Prometheus, on loopback, and its promtool.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tempfile::TempDir;

use super::{LOOPBACK, get, until};

const NOT_INSTALLED: &str = "these tests need the package prometheus";

pub struct Prometheus {
    process: Child,
    address: SocketAddr,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    /// Unix seconds and values. NaN, which Grafana draws as a gap, is left out.
    pub points: Vec<(f64, f64)>,
}

impl Prometheus {
    pub fn scraping(target: SocketAddr) -> Self {
        let job = format!("{{job_name: faultgauge, static_configs: [{{targets: ['{target}']}}]}}");
        let config = format!("global: {{scrape_interval: 1s}}\nscrape_configs: [{job}]");
        Self::start(TempDir::new().unwrap(), &config)
    }

    /// Loads the `metrics.om` of each exported folder.
    pub fn backfilled(exports: &[&Path]) -> Self {
        let folder = TempDir::new().unwrap();
        for export in exports {
            let mut promtool = Command::new("promtool");
            promtool.args(["tsdb", "create-blocks-from", "openmetrics"]);
            promtool.args([export.join("metrics.om"), folder.path().join("data")]);
            let output = promtool.output().expect(NOT_INSTALLED);
            assert!(output.status.success(), "{output:?}");
        }
        Self::start(folder, "")
    }

    fn start(folder: TempDir, config: &str) -> Self {
        fs::write(folder.path().join("config.yml"), config).unwrap();
        let log = folder.path().join("log");
        let process = Command::new("prometheus")
            .current_dir(folder.path())
            .args(["--config.file=config.yml", "--storage.tsdb.path=data"])
            .arg("--storage.tsdb.retention.time=10y")
            .arg(format!("--web.listen-address={LOOPBACK}"))
            .stderr(File::create(&log).unwrap())
            .spawn();
        let mut prometheus = Self {
            process: process.expect(NOT_INSTALLED),
            address: LOOPBACK.parse().unwrap(),
            _folder: folder,
        };
        prometheus.address = until("Prometheus is ready", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(prometheus.process.try_wait().unwrap().is_none(), "{log}");
            let (_, rest) = log.split_once("msg=\"Listening on\" address=")?;
            let address = rest.split_whitespace().next()?.parse().ok()?;
            log.contains("Server is ready").then_some(address)
        });
        prometheus
    }

    pub fn instant(&self, query: &str, at: f64) -> Vec<Series> {
        series(self.api("query", &[("query", query), ("time", &at.to_string())]))
    }

    pub fn range(&self, query: &str, from: f64, to: f64, step: &str) -> Vec<Series> {
        let (start, end) = (from.to_string(), to.to_string());
        let parameters = [
            ("query", query),
            ("start", &start),
            ("end", &end),
            ("step", step),
        ];
        series(self.api("query_range", &parameters))
    }

    pub fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let pairs = parameters.iter();
        let pairs = pairs.map(|(k, v)| format!("{k}={}", utf8_percent_encode(v, NON_ALPHANUMERIC)));
        let path = format!("/api/v1/{path}?{}", pairs.collect::<Vec<_>>().join("&"));
        let (status, body) = get(self.address, &path).unwrap();
        assert_eq!(status, 200, "{parameters:?}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn series(data: Value) -> Vec<Series> {
    let all = data["result"].as_array().unwrap().iter().map(|each| {
        let points = each["values"].as_array().cloned();
        let points = points
            .unwrap_or_else(|| vec![each["value"].clone()])
            .into_iter();
        let points = points.map(|p| {
            (
                p[0].as_f64().unwrap(),
                p[1].as_str().unwrap().parse().unwrap(),
            )
        });
        Series {
            labels: serde_json::from_value(each["metric"].clone()).unwrap(),
            points: points
                .filter(|(_, value): &(f64, f64)| !value.is_nan())
                .collect(),
        }
    });
    all.filter(|series| !series.points.is_empty()).collect()
}

/// Runs `promtool check metrics`, and allows one complaint: Fluss's own names are in camel case.
pub fn assert_lint_is_clean(page: &str) {
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect(NOT_INSTALLED);
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(page.as_bytes())
        .unwrap();
    let output = promtool.wait_with_output().unwrap();
    let complaints = String::from_utf8(output.stderr).unwrap();
    let camel_case = "metric names should be written in 'snake_case' not 'camelCase'";
    for line in complaints.lines() {
        assert!(
            line.starts_with("fluss_") && line.ends_with(camel_case),
            "{line}"
        );
    }
    assert_eq!(output.status.success(), complaints.is_empty());
}
