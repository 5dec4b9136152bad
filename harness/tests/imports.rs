//! Imports point one way: between the packages, and between the binary's modules.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Each package, with all that it may depend on.
const PACKAGES: [(&str, &[&str]); 5] = [
    ("record", &[]),
    ("faults", &["record"]),
    ("workloads", &["record"]),
    ("reports", &["record"]),
    ("dashboards", &["record", "reports"]),
];

/// A module may use those of earlier layers.
const LAYERS: [&[&str]; 12] = [
    &["cores", "failure", "terminal"],
    &["input"],
    &["spec"],
    &["observe"],
    &["plan"],
    &["provision"],
    &["job"],
    &["conduct", "outer"],
    &["suite"],
    &["schema", "fuzz"],
    &["command"],
    &["main"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The modules that this source of `module` uses and should not.
fn misused<'a>(module: &str, source: &'a str) -> Vec<&'a str> {
    let own = layer(module).unwrap_or_else(|| panic!("give `{module}` a layer"));
    let path = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    path.captures_iter(source)
        .flat_map(|found| found.get(1).unwrap().as_str().split(['{', ',', '}']))
        .map(|path| path.trim().split("::").next().unwrap())
        .filter(|used| *used != module && layer(used).is_some_and(|layer| layer >= own))
        .collect()
}

#[test]
fn a_package_depends_only_on_those_below_it() {
    for (package, allowed) in PACKAGES {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let manifest = fs::read_to_string(workspace.join(package).join("Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let dependencies = manifest["dependencies"].as_table().unwrap().keys();
        let own: Vec<&str> = dependencies
            .filter_map(|name| name.strip_prefix("faultgauge-"))
            .collect();
        assert_eq!(own, allowed, "{package}");
    }
}

#[test]
fn a_module_uses_only_earlier_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        let top = file
            .path()
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        let source = fs::read_to_string(file.path()).unwrap();
        assert_eq!(
            misused(module, &source),
            [""; 0],
            "{}",
            file.path().display()
        );
    }
}

#[test]
fn an_import_that_points_up_or_sideways_is_found() {
    let source =
        "use crate::{plan::Plan,\n suite};\nuse crate::outer::folder;\nuse crate::conduct::x;";
    assert_eq!(misused("conduct", source), ["suite", "outer"]);
}
