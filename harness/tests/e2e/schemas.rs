//! The JSON Schemas agree with the binary: they take every built-in file, and refuse each key that
//! it refuses. Python's `jsonschema` is the judge.

use std::collections::HashSet;
use std::process::Command;

use crate::common::{Desk, finish};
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

fn agrees_with_the_binary(kind: &str, fewest_mistakes: usize) {
    let desk = Desk::new();
    let json_of = |args: &[&str]| -> Value {
        serde_json::from_str(&desk.faultgauge(args).expect(0).stdout).unwrap()
    };
    let catalogue = json_of(&["list", "--json"]);
    let (mut cases, mut tried) = (Vec::new(), HashSet::new());
    for name in catalogue[format!("{kind}s")].as_object().unwrap().keys() {
        let file: Value = toml::from_str(&desk.faultgauge(&["show", name]).stdout).unwrap();
        for ((key, depth), wrong) in misspellings(&file, 0) {
            if !tried.insert((key.clone(), depth)) {
                continue;
            }
            desk.write("wrong.toml", toml::to_string(&wrong).unwrap());
            let said = desk.faultgauge(&["check", "wrong.toml"]).stderr;
            if said.contains(&format!("unknown key `{key}x`")) {
                cases.push((format!("{name} with `{key}x`"), wrong, false));
            }
        }
        cases.push((name.clone(), file, true));
    }
    let mistakes = cases.iter().filter(|(.., is_valid)| !is_valid).count();
    assert!(
        mistakes >= fewest_mistakes,
        "only {mistakes} keys were tried"
    );

    let documents: Vec<&Value> = cases.iter().map(|(_, document, _)| document).collect();
    let input = json!([json_of(&["schema", kind]), documents]);
    let input = desk.write("input.json", input.to_string());
    let judged = finish(
        Command::new("/usr/bin/python3")
            .args(["-c", JUDGE])
            .arg(input),
    );
    let verdicts: Vec<bool> = serde_json::from_str(&judged.expect(0).stdout).unwrap();
    let misjudged = cases
        .iter()
        .zip(verdicts)
        .filter(|((.., is_valid), verdict)| is_valid != verdict);
    let misjudged: Vec<&String> = misjudged.map(|((name, ..), _)| name).collect();
    assert!(misjudged.is_empty(), "the schema misjudges {misjudged:?}");
}

#[test]
fn of_scenarios() {
    agrees_with_the_binary("scenario", 40);
}

#[test]
fn of_suites() {
    agrees_with_the_binary("suite", 5);
}

#[test]
fn of_systems() {
    agrees_with_the_binary("system", 60);
}
