//! A scenario can be changed in code, and written back as a tidy file.

use std::time::Duration;

use faultgauge_plan::spec::Words;
use faultgauge_plan::spec::step::StepKind;
use faultgauge_plan::{Document, InputError, Kind, Plan, Pool, open_scenario};
use faultgauge_record::Span;

const UNTIDY: &str = r#"
duration = "30s"
cluster = { system = "etcd", config = { "heartbeat-interval" = 50 } }

[data.keys]
log = false

[load.writes]
op = "put"
data = "keys"
rate = "50/s"

[step.crash]
at = "2s"
fault = "kill"
nodes = ["member-1"]
skip = false

[step.freeze]
at = "crash.end + 1s"
fault = "pause"
nodes = "leader:member"
for = "4s"

[step.calm]
at = "20s"
wait = "settled"

[check]
fully-replicated = false
quick = { measure = "latency", max = "1s", over = ".." }
"#;

fn untidy() -> Document {
    Document::parse("mine.toml".into(), None, UNTIDY).unwrap()
}

#[test]
fn every_built_in_scenario_plans_the_same_once_it_is_written_back() {
    for (name, _) in Kind::Scenario.builtins() {
        let document = open_scenario(name, &[]).unwrap();
        let drawn = Pool::of(&document)
            .unwrap()
            .map(|pool| pool.draw(1).unwrap());
        let document = drawn.map_or(document, |drawn| drawn.document);
        let written = document.edit(|_| {}).unwrap();
        let plan = |document| serde_json::to_value(Plan::new(document).unwrap()).unwrap();
        assert_eq!(plan(&document), plan(&written), "{name}");
        assert_eq!(written.edit(|_| {}).unwrap().text(), written.text());
    }
}

#[test]
fn a_change_gives_a_tidy_file_with_the_overrides_in_it() {
    let mut document = untidy();
    document
        .set(&"load.writes.rate=9/s".parse().unwrap())
        .unwrap();
    let changed = document.edit(|scenario| {
        scenario.step.shift_remove("calm");
        let freeze = &mut scenario.step["freeze"];
        freeze.length = Some(Span(Duration::from_millis(1500)));
        let StepKind::Fault(freeze) = &mut freeze.kind else {
            panic!("a pause is a fault")
        };
        freeze.nodes = Some(Words(vec!["member-2".into(), "member-3".into()]));
    });
    let changed = changed.unwrap();
    let tidy = r#"duration = "30s"

[cluster]
system = "etcd"
config = { heartbeat-interval = "50" }

[data]
keys = {}

[load]
writes = { op = "put", data = "keys", rate = "9/s" }

[step]
crash = { at = "2s", fault = "kill", nodes = "member-1" }
freeze = { at = "crash.end + 1s", fault = "pause", nodes = ["member-2", "member-3"], for = "1s 500ms" }

[check]
fully-replicated = false
quick = { measure = "latency", max = "1s" }
"#;
    assert_eq!(changed.text(), tidy);
    assert_eq!(Plan::new(&changed).unwrap().steps.len(), 2);
}

#[test]
fn a_change_that_breaks_the_scenario_is_refused_at_its_line() {
    let changed = untidy().edit(|scenario| drop(scenario.step.shift_remove("crash")));
    let Err(InputError::InLine { line, message, .. }) = Plan::new(&changed.unwrap()) else {
        panic!("a step waits for one that is gone")
    };
    assert_eq!(line.number, 14);
    assert!(
        message.starts_with("step.freeze.at: unknown step `crash`"),
        "{message}"
    );
}

#[test]
fn a_misspelt_key_of_a_step_is_offered_those_of_every_step() {
    let text = UNTIDY.replace("at = \"crash.end", "time = \"crash.end");
    let document = Document::parse("mine.toml".into(), None, &text).unwrap();
    let message = document.scenario().unwrap_err().to_string();
    let offer = "unknown key `time`, expected one of `nodes`, `peers`, or `at`, `for`, `until`, `every`, `times`, `skip`";
    assert!(message.contains(offer), "{message}");
}
