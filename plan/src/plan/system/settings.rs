//! `{config.KEY}`: where a setting of the cluster decides where a source has to look.

use std::sync::LazyLock;

use regex::Regex;

use crate::input::{Key, Problem, Settings};
use crate::spec::system::System;
use crate::spec::template;

static SETTING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{config\.([^{}]+)\}").expect("it is a valid pattern"));

/// A text that may name settings.
struct Slot<'a> {
    key: Key,
    text: &'a mut String,
    /// Whether it is filled again for each server.
    is_per_server: bool,
}

fn slots(system: &mut System) -> Vec<Slot<'_>> {
    let mut all = Vec::new();
    let mut add = |key: [&str; 3], is_per_server, texts: Vec<_>| {
        all.extend(texts.into_iter().map(|text| Slot {
            key: Key::new(key),
            text,
            is_per_server,
        }));
    };
    for (name, source) in &mut system.source {
        add(["source", name, "read"], false, source.read.templates());
        let words = source.command.iter_mut().flatten().collect();
        add(["source", name, "command"], true, words);
    }
    for (name, signal) in &mut system.signal {
        let labels = signal.labels.values_mut().collect();
        add(["signal", name, "labels"], false, labels);
    }
    all
}

/// The settings that sources and signals depend on.
pub fn settings_read(system: &System) -> Vec<String> {
    let mut names = Vec::new();
    for slot in slots(&mut system.clone()) {
        names.extend((SETTING.captures_iter(slot.text)).map(|found| found[1].to_owned()));
    }
    names
}

/// A setting has the scenario's value, or else that of the system's `[config]`.
pub(super) fn fill(system: &mut System, scenario: &Settings) -> Result<(), Problem> {
    let usual = system.config.0.clone();
    for slot in slots(system) {
        let (mut filled, mut copied) = (String::new(), 0);
        for found in SETTING.captures_iter(slot.text) {
            let (whole, name) = (found.get_match(), &found[1]);
            let Some(own) = usual.get(name) else {
                let why = format_args!("give `{name}` its usual value under [config]");
                return Err(slot.key.problem(why));
            };
            if !slot.is_per_server && template::fill(own, |_| None).is_err() {
                let why =
                    format_args!("`{name}` has placeholders, which only a `command` can take");
                return Err(slot.key.problem(why));
            }
            filled += &slot.text[copied..whole.start()];
            filled += scenario.0.get(name).unwrap_or(own);
            copied = whole.end();
        }
        *slot.text = filled + &slot.text[copied..];
    }
    Ok(())
}
