//! A suite's folder: the state from which it resumes, and its reports.

use std::path::Path;

use faultgauge_reports::suite::Report;

use crate::failure::Failure;
use crate::outer::folder::{write, write_json};
use crate::terminal;

pub(super) const STATE_FILE: &str = "suite.json";
const INDEX_FILE: &str = "index.html";

pub fn write_reports(folder: &Path, report: &Report) -> Result<(), Failure> {
    write(&folder.join(INDEX_FILE), &report.html())?;
    write(&folder.join("junit.xml"), &report.junit())?;
    write(&folder.join("summary.md"), &report.markdown())?;
    write_json(&folder.join("results.json"), report)
}

pub fn print(folder: &Path, report: &Report, as_json: bool) {
    if as_json {
        terminal::json(report);
    } else {
        let index = folder.join(INDEX_FILE);
        terminal::result(format_args!("{}Index: {}", report.text(), index.display()));
    }
}
