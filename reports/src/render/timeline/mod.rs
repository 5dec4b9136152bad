//! `timeline.html`: one file that needs no network. Its scripts are in `reports/web/`.

mod data;

use askama::Template;
use faultgauge_record::plain_lines;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::analysis::explain::Story;
use crate::analysis::{Analysis, Verdict};

pub const TIMELINE_FILE: &str = "timeline.html";

const STYLE: &str = concat!(
    include_str!("../../../web/uplot/uPlot.min.css"),
    include_str!("../../../web/timeline.css"),
);
const SCRIPT: &str = concat!(
    "/* uPlot:\n",
    include_str!("../../../web/uplot/LICENSE"),
    "*/\n",
    include_str!("../../../web/uplot/uPlot.iife.min.js"),
    include_str!("../../../web/run.js"),
    include_str!("../../../web/view.js"),
    include_str!("../../../web/lanes.js"),
    include_str!("../../../web/plots.js"),
    include_str!("../../../web/details.js"),
    include_str!("../../../web/controls.js"),
);

#[derive(Template)]
#[template(path = "timeline.html")]
struct Page<'a> {
    title: &'a str,
    verdict: Verdict,
    reason: &'a str,
    /// Each with the fragment that shows it.
    findings: Vec<(String, String)>,
    notes: &'a [String],
    /// JSON in which no `<` is left to end its element.
    data: String,
}

pub fn timeline(analysis: &Analysis) -> String {
    let explanation = analysis.explanation();
    let failures = explanation
        .stories
        .iter()
        .filter(|it| !it.checks.is_empty());
    let page = Page {
        title: &explanation.scenario,
        verdict: explanation.verdict,
        reason: &explanation.reason,
        findings: Vec::from_iter(
            failures.map(|it| (it.checks.join(", "), View::of(it).fragment())),
        ),
        notes: &explanation.notes,
        data: data::json(analysis).replace('<', "\\u003c"),
    };
    plain_lines(&page.to_string())
}

/// What the timeline is to show. `view.js` reads it from the address.
pub struct View {
    pub span: Option<(f64, f64)>,
    pub at: Option<f64>,
    pub bucket: Option<String>,
}

impl View {
    const MARGIN_SECONDS: f64 = 3.0;

    pub fn at(seconds: f64) -> Self {
        Self::around(seconds, seconds)
    }

    pub fn around(from: f64, to: f64) -> Self {
        Self {
            span: Some((
                from - Self::MARGIN_SECONDS,
                to.max(from) + Self::MARGIN_SECONDS,
            )),
            at: Some(from),
            bucket: None,
        }
    }

    pub fn of(story: &Story) -> Self {
        Self {
            span: Some((story.from_seconds, story.to_seconds)),
            at: story.at_seconds,
            bucket: None,
        }
    }

    fn fragment(&self) -> String {
        let span = self
            .span
            .map(|(from, to)| format!("from={from:.3}&to={to:.3}"));
        let at = self.at.map(|at| format!("at={at:.3}"));
        let bucket = self.bucket.as_ref();
        let bucket =
            bucket.map(|it| format!("bucket={}", utf8_percent_encode(it, NON_ALPHANUMERIC)));
        format!(
            "#{}",
            Vec::from_iter([span, at, bucket].into_iter().flatten()).join("&")
        )
    }

    /// From another page of the run folder.
    pub fn href(&self) -> String {
        format!("./{TIMELINE_FILE}{}", self.fragment())
    }
}
