//! The draft of a bug report, in Markdown.

use faultgauge_record::plain_lines;

use super::compare::text::escaped;
use crate::analysis::{Analysis, Question, Symptom};
use crate::comparison::hunt::Rate;
use crate::words::{build_with_checksum, machine_name, sentence};

/// `run` is one that shows the symptom.
pub fn bug_report(
    run: &Analysis,
    symptom: &Symptom,
    scenario: &str,
    Rate { failed, runs }: Rate,
) -> String {
    let header = run.header();
    let what = symptom
        .signature
        .split_once(": ")
        .map_or(&*symptom.signature, |(_, what)| what);
    let builds = [&header.system]
        .into_iter()
        .chain(&header.clients)
        .map(build_with_checksum);
    let mut setting = Vec::from_iter(builds);
    setting.push(machine_name(&header.machine));
    setting.extend(
        header
            .labels
            .iter()
            .map(|(name, value)| format!("{name}: {value}")),
    );
    setting.extend(
        header
            .small_timeouts
            .iter()
            .map(|(name, value)| format!("{name} = {value}")),
    );
    let list =
        |items: &[String]| String::from_iter(items.iter().map(|it| format!("- {}\n", escaped(it))));
    let seen = [&symptom.observed].into_iter().chain(&symptom.facts);
    let steps = header
        .steps
        .iter()
        .zip(run.steps())
        .map(|(spec, step)| match &step.nodes[..] {
            [] => sentence(&spec.about),
            nodes => sentence(&format!("{} ({})", spec.about, nodes.join(", "))),
        });
    let explanation = run
        .explain(Question::default())
        .map(|it| it.text(false))
        .unwrap_or_default();
    [
        format!("# {}\n", escaped(sentence(what).trim_end_matches('.'))),
        format!("## What happens\n\n{}", list(&Vec::from_iter(seen.map(|it| sentence(it))))),
        format!("## Steps\n\n{}", list(&Vec::from_iter(steps))),
        format!("## Versions and settings\n\n{}", list(&setting)),
        format!(
            "## To reproduce it\n\nSave this as `scenario.toml`, and run `faultgauge run scenario.toml`. \
             It failed in {failed} of {runs} runs, each on a fresh cluster.\n\n{}",
            block("toml", scenario)
        ),
        format!("## What led up to it\n\n{}", block("text", &explanation)),
    ]
    .join("\n")
}

/// A code block that no backticks in the text can close.
fn block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}\n",
        plain_lines(text).trim_end()
    )
}
