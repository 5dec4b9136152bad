//! `faultgauge list`, `show` and `check`: the commands that read files and start nothing.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use faultgauge_faults::Fault;
use faultgauge_plan::{Choices, Document, Kind, Plan, Pool, Suite, open_scenario, read_system};
use indexmap::IndexMap;
use serde_json::json;

use crate::failure::{Exit, Failure};
use crate::{cores, terminal};

pub fn list(json: bool) -> Result<Exit, Failure> {
    let mut groups: IndexMap<String, IndexMap<&str, String>> = IndexMap::new();
    for kind in Kind::ALL {
        for (name, _) in kind.builtins() {
            let document = Document::open(kind, name, Path::new(""))?;
            let about = document.about();
            groups
                .entry(format!("{}s", kind.noun()))
                .or_default()
                .insert(name, about.to_owned());
        }
    }
    groups.insert(
        "faults".to_owned(),
        Fault::KINDS
            .into_iter()
            .map(|(name, about)| (name, about.to_owned()))
            .collect(),
    );
    if json {
        terminal::json(&groups);
        return Ok(Exit::Pass);
    }
    let width = groups
        .values()
        .flat_map(IndexMap::keys)
        .map(|name| name.len())
        .max()
        .unwrap_or_default();
    let section = |(title, entries): (&String, &IndexMap<&str, String>)| {
        let lines: String = entries
            .iter()
            .map(|(name, about)| format!("  {name:width$}  {about}\n"))
            .collect();
        format!("{title}:\n{lines}\n")
    };
    terminal::result(groups.iter().map(section).collect::<String>());
    Ok(Exit::Pass)
}

pub fn show(name: &str) -> Result<Exit, Failure> {
    let text = Kind::ALL.into_iter().find_map(|kind| kind.builtin(name));
    terminal::result(text.ok_or_else(|| {
        Failure::BadInput(format!(
            "nothing built in is named `{name}`: see `faultgauge list`"
        ))
    })?);
    Ok(Exit::Pass)
}

pub fn show_drawn(name: &str, seed: u64) -> Result<Exit, Failure> {
    let pool = Pool::or_usual(&open_scenario(name, &[])?)?;
    terminal::result(pool.draw(seed)?.document.text());
    Ok(Exit::Pass)
}

pub fn schema(kind: Kind) -> Exit {
    terminal::json(&faultgauge_plan::schema(kind));
    Exit::Pass
}

pub fn check(files: &[String], json: bool) -> Exit {
    let results: Vec<(&String, Result<Kind, Failure>)> =
        files.iter().map(|file| (file, check_file(file))).collect();
    if json {
        let entry = |(file, result): &(&String, Result<Kind, Failure>)| json!({"file": file, "error": result.as_ref().err().map(Failure::to_string)});
        terminal::json(&results.iter().map(entry).collect::<Vec<_>>());
    } else {
        for (file, result) in &results {
            match result {
                Ok(kind) => terminal::result(format_args!("{file}: a valid {}", kind.noun())),
                Err(failure) => terminal::note(format_args!("error: {failure}")),
            }
        }
    }
    if results.iter().all(|(_, result)| result.is_ok()) {
        Exit::Pass
    } else {
        Exit::BadInput
    }
}

fn check_file(name: &str) -> Result<Kind, Failure> {
    let builtin = Kind::ALL
        .into_iter()
        .find(|kind| kind.builtin(name).is_some());
    let document = Document::open(builtin.unwrap_or(Kind::Scenario), name, Path::new(""))?;
    if document.table().contains_key("role") {
        Ok(read_system(&document).map(|_| Kind::System)?)
    } else if document.table().contains_key("case") {
        Ok(Suite::open(name, &Choices::default()).map(|_| Kind::Suite)?)
    } else {
        cores::check(&Plan::new(&document)?).map_err(|problem| document.explain(problem))?;
        Ok(Kind::Scenario)
    }
}

pub fn kinds() -> impl TypedValueParser<Value = Kind> {
    let named = |noun: String| Kind::ALL.into_iter().find(|kind| kind.noun() == noun);
    PossibleValuesParser::new(Kind::ALL.map(Kind::noun))
        .map(move |noun| named(noun).expect("it was offered"))
}
