//! Asks Prometheus what Grafana would ask it for an exported dashboard and its link.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::prometheus::{Prometheus, Series};

/// Four times the data source's scrape interval, as Grafana has it for a short range.
const RATE_INTERVAL: &str = "4s";

pub struct Dashboard<'a> {
    prometheus: &'a Prometheus,
    json: Value,
    run: Option<String>,
    from: f64,
    to: f64,
}

impl<'a> Dashboard<'a> {
    pub fn open(prometheus: &'a Prometheus, export: &Path, link: &str) -> Self {
        let (page, query) = link.split_once('?').unwrap();
        let (_, name) = page.rsplit_once("/d/faultgauge-").unwrap();
        let json = std::fs::read(export.join(format!("grafana/dashboards/{name}.json"))).unwrap();
        let json: Value = serde_json::from_slice(&json).unwrap();
        assert!(page.ends_with(&format!("/d/{}", text(&json["uid"]))));
        let query: BTreeMap<_, _> = query.split('&').flat_map(|p| p.split_once('=')).collect();
        let seconds = |name| query[name].parse::<f64>().unwrap() / 1000.0;
        Self {
            prometheus,
            json,
            run: query.get("var-run").map(|&run| run.to_owned()),
            from: seconds("from"),
            to: seconds("to"),
        }
    }

    /// The series of a panel, by their legends.
    pub fn panel(&self, title: &str) -> BTreeMap<String, Series> {
        let targets = list(&find(&self.json["panels"], "title", title)["targets"]);
        let all = targets.iter().flat_map(|target| {
            let series = self.query(target).into_iter();
            series.map(|series| (fill(&target["legendFormat"], &series), series))
        });
        all.collect()
    }

    /// The latest value of each series of a panel.
    pub fn values(&self, title: &str) -> BTreeMap<String, f64> {
        let all = self.panel(title).into_iter();
        all.map(|(legend, series)| (legend, series.points.last().unwrap().1))
            .collect()
    }

    /// The series of an annotation, by their titles.
    pub fn annotation(&self, name: &str) -> BTreeMap<String, Series> {
        let annotation = find(&self.json["annotations"]["list"], "name", name);
        let series = self.query(annotation).into_iter();
        series
            .map(|series| (fill(&annotation["titleFormat"], &series), series))
            .collect()
    }

    pub fn variable(&self, name: &str) -> Vec<String> {
        let query = self.expand(&find(&self.json["templating"]["list"], "name", name)["query"]);
        let arguments = query
            .strip_prefix("label_values(")
            .unwrap()
            .trim_end_matches(')');
        let (series, label) = arguments.rsplit_once(", ").unwrap();
        let (start, end) = (self.from.to_string(), self.to.to_string());
        let parameters = [("match[]", series), ("start", &start), ("end", &end)];
        let values = self
            .prometheus
            .api(&format!("label/{label}/values"), &parameters);
        serde_json::from_value(values).unwrap()
    }

    /// Every query has data, no value is negative or infinite, and no two legends are alike.
    pub fn assert_every_query_has_data(&self) {
        for panel in list(&self.json["panels"])
            .iter()
            .filter(|p| p["type"] != "row")
        {
            let mut count = 0;
            for target in list(&panel["targets"]) {
                let series = self.query(target);
                let mut values = series.iter().flat_map(|series| &series.points);
                let plausible = values.all(|(_, value)| value.is_finite() && *value >= 0.0);
                assert!(plausible && !series.is_empty(), "{target}: {series:?}");
                count += series.len();
            }
            assert_eq!(self.panel(text(&panel["title"])).len(), count, "{panel}");
        }
        for annotation in list(&self.json["annotations"]["list"]) {
            assert!(!self.query(annotation).is_empty(), "{annotation}");
        }
        for variable in list(&self.json["templating"]["list"]) {
            let name = text(&variable["name"]);
            assert!(
                variable["type"] == "datasource" || !self.variable(name).is_empty(),
                "{name}"
            );
        }
        if let Some(run) = &self.run {
            assert!(self.variable("run").contains(run));
        }
    }

    fn query(&self, target: &Value) -> Vec<Series> {
        let query = self.expand(&target["expr"]);
        if target["instant"] == true {
            self.prometheus.instant(&query, self.to)
        } else {
            let step = target["interval"].as_str().unwrap_or("1s");
            self.prometheus
                .range(&query, self.from.floor(), self.to.floor(), step)
        }
    }

    fn expand(&self, query: &Value) -> String {
        text(query)
            .replace("$run", self.run.as_deref().unwrap_or(""))
            .replace("$suite", ".*")
            .replace("$cell", ".*")
            .replace("$scenario", ".*")
            .replace("$__range", &format!("{}s", (self.to - self.from).round()))
            .replace("$__rate_interval", RATE_INTERVAL)
    }
}

fn fill(format: &Value, series: &Series) -> String {
    let labels = series.labels.iter();
    labels.fold(text(format).to_owned(), |legend, (name, value)| {
        legend.replace(&format!("{{{{{name}}}}}"), value)
    })
}

fn find<'a>(items: &'a Value, key: &str, name: &str) -> &'a Value {
    let mut items = list(items).iter().filter(|item| item["type"] != "row");
    items.find(|item| item[key] == name).expect(name)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Every metric on the page that is ours has a row, with its type, in `docs/metrics.md`.
pub fn assert_documented(page: &str) {
    let manual = include_str!("../../../docs/metrics.md");
    let types = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    for (name, kind) in types.filter(|(name, _)| name.starts_with("faultgauge_")) {
        let name = name.replace("faultgauge_node_", "faultgauge_signal_");
        let row = format!("\n| `{name}` | {kind} |");
        assert!(manual.contains(&row), "docs/metrics.md lacks {row}");
    }
}
