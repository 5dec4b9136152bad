//! Imports point one way: between the packages, and between the modules of the larger ones.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Each package, with all that it may depend on.
const PACKAGES: [(&str, &[&str]); 6] = [
    ("record", &[]),
    ("faults", &["record"]),
    ("workloads", &["record"]),
    ("plan", &["faults", "record", "workloads"]),
    ("reports", &["record"]),
    ("dashboards", &["record", "reports"]),
];

/// A module may use those of earlier layers.
type Layers = &'static [&'static [&'static str]];

const HARNESS: Layers = &[
    &["arguments", "cores", "failure", "terminal"],
    &["logs", "observe", "provision"],
    &["job"],
    &["inner", "outer"],
    &["runner"],
    &["bisect", "repeat", "shrink", "suite", "sweep"],
    &["hunt"],
    &["command"],
    &["main"],
];

const REPORTS: Layers = &[
    &["words"],
    &["analysis"],
    &["comparison"],
    &["render"],
    &["lib"],
];

/// What this source of `module` uses and should not. A name that the root exports could come from
/// any layer, so it counts too.
fn misused<'a>(layers: Layers, module: &str, source: &'a str) -> Vec<&'a str> {
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let own = layer(module).unwrap_or_else(|| panic!("give `{module}` a layer"));
    let path = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    path.captures_iter(source)
        .flat_map(|found| found.get(1).unwrap().as_str().split(['{', ',', '}']))
        .map(|path| path.trim().split("::").next().unwrap())
        .filter(|used| !["", module].contains(used) && layer(used).is_none_or(|layer| layer >= own))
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
    for (package, layers) in [("harness", HARNESS), ("reports", REPORTS)] {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{package}/src"));
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let path = file.path().strip_prefix(&root).unwrap();
            let module = path
                .iter()
                .next()
                .unwrap()
                .to_str()
                .unwrap()
                .trim_end_matches(".rs");
            let source = fs::read_to_string(file.path()).unwrap();
            assert_eq!(
                misused(layers, module, &source),
                [""; 0],
                "{}",
                file.path().display()
            );
        }
    }
}

#[test]
fn an_import_that_points_up_or_sideways_or_hides_its_layer_is_found() {
    let source = "use crate::{job::Job,\n suite};\nuse crate::outer::folder;\nuse crate::inner::x;";
    assert_eq!(misused(HARNESS, "inner", source), ["suite", "outer"]);
    let source = "use crate::words::time;\nuse crate::render::html;\nuse crate::Metric;";
    assert_eq!(misused(REPORTS, "analysis", source), ["render", "Metric"]);
}
