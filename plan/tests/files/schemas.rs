//! The JSON Schemas agree with the reader: they take every built-in file, and refuse each key that
//! it refuses. Python's `jsonschema` is the judge.

use std::collections::HashSet;
use std::process::Command;

use faultgauge_plan::spec::{suite::SuiteFile, system::System};
use faultgauge_plan::{Document, Kind, schema};
use serde_json::{Value, json};

const JUDGE: &str = "
import json, sys, jsonschema
schema, documents = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
print(json.dumps([jsonschema.Draft7Validator(schema).is_valid(it) for it in documents]))";

/// Each way to misspell one key, with that key and the depth at which it stands.
fn misspellings(value: &Value, depth: usize) -> Vec<((String, usize), Value)> {
    let mut all = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        let mut renamed = value.clone();
        renamed.as_object_mut().unwrap().remove(key);
        renamed[format!("{key}x")] = inner.clone();
        all.push(((key.clone(), depth), renamed));
        // These hold dotted paths into a scenario, which only `check` follows.
        if key == "matrix" || key == "when" {
            continue;
        }
        for (place, changed) in misspellings(inner, depth + 1) {
            let mut whole = value.clone();
            whole[key] = changed;
            all.push((place, whole));
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        for (place, changed) in misspellings(item, depth + 1) {
            let mut whole = value.clone();
            whole[index] = changed;
            all.push((place, whole));
        }
    }
    all
}

fn complaint(kind: Kind, file: &Value) -> Option<String> {
    let document = Document::parse(String::new(), None, &toml::to_string(file).unwrap()).unwrap();
    let error = match kind {
        Kind::Scenario => document.scenario().err(),
        Kind::Suite => document.read::<SuiteFile>().err(),
        Kind::System => document.read::<System>().err(),
    };
    error.map(|error| error.to_string())
}

fn agrees_with_the_reader(kind: Kind, fewest_mistakes: usize) {
    let (mut cases, mut tried) = (Vec::new(), HashSet::new());
    for (name, text) in kind.builtins() {
        let file: Value = toml::from_str(text).unwrap();
        for ((key, depth), wrong) in misspellings(&file, 0) {
            let is_unknown = |said: String| said.contains(&format!("unknown key `{key}x`"));
            if tried.insert((key.clone(), depth)) && complaint(kind, &wrong).is_some_and(is_unknown)
            {
                cases.push((format!("{name} with `{key}x`"), wrong, false));
            }
        }
        cases.push((name.to_owned(), file, true));
    }
    let mistakes = cases.iter().filter(|(.., is_valid)| !is_valid).count();
    assert!(
        mistakes >= fewest_mistakes,
        "only {mistakes} keys were tried"
    );

    let documents: Vec<&Value> = cases.iter().map(|(_, document, _)| document).collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, json!([schema(kind), documents]).to_string()).unwrap();
    let mut python = Command::new("/usr/bin/python3");
    let judged = python
        .args(["-c", JUDGE])
        .arg(input.path())
        .output()
        .unwrap();
    assert!(
        judged.status.success(),
        "{}",
        String::from_utf8_lossy(&judged.stderr)
    );
    let verdicts: Vec<bool> = serde_json::from_slice(&judged.stdout).unwrap();
    let misjudged = cases
        .iter()
        .zip(verdicts)
        .filter(|((.., is_valid), verdict)| is_valid != verdict);
    let misjudged: Vec<&String> = misjudged.map(|((name, ..), _)| name).collect();
    assert!(misjudged.is_empty(), "the schema misjudges {misjudged:?}");
}

#[test]
fn of_scenarios() {
    agrees_with_the_reader(Kind::Scenario, 40);
}

#[test]
fn of_suites() {
    agrees_with_the_reader(Kind::Suite, 5);
}

#[test]
fn of_systems() {
    agrees_with_the_reader(Kind::System, 60);
}
