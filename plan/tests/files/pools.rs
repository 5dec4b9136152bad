//! What a pool draws, and what it refuses.

use std::collections::BTreeSet;

use faultgauge_faults::Harm;
use faultgauge_plan::{Action, Document, InputError, KnownBugs, Plan, Pool, open_scenario};

const SMALL: &str = r#"cluster = { system = "etcd", nodes = { member = { any = [3, 5] } } }
data.keys = {}
load.writes = { op = "put", data = "keys", rate = "50/s" }

[pool]
crash = { weight = 3, fault = "kill", nodes = "1:member" }
freeze = { fault = "pause", nodes = "1:member" }
"#;

fn pool(text: &str) -> Result<Pool, InputError> {
    Pool::or_usual(&Document::parse("mine.toml".into(), None, text)?)
}

fn built_in(system: &str) -> Pool {
    Pool::or_usual(&open_scenario(&format!("{system}/explore"), &[]).unwrap()).unwrap()
}

/// Checks each plan, and gives the entries that they use.
fn draws_sound_plans(pool: &Pool, seeds: u64) -> BTreeSet<String> {
    let mut used = BTreeSet::new();
    for seed in 0..seeds {
        let document = pool.draw(seed).unwrap().document;
        let (text, scenario) = (document.text(), document.scenario().unwrap());
        let plan = Plan::new(&document).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert!(
            !text.contains("any = ") && !text.contains("[pool"),
            "{text}"
        );
        used.extend(
            scenario
                .step
                .keys()
                .filter_map(|it| pool.entry_of(it))
                .map(str::to_owned),
        );
        let episodes = plan
            .steps
            .split_inclusive(|it| scenario.step[&it.spec.name].is_quiet_spell());
        let harms = episodes
            .map(|steps| Vec::from_iter(steps.iter().filter_map(|it| Some(it.fault()?.harm()))));
        let harms = Vec::from_iter(harms.filter(|it| !it.is_empty()));
        for (place, harms_here) in harms.iter().enumerate() {
            assert!(harms_here.len() <= 3, "{text}");
            assert!(
                (place + 1, 1) == (harms.len(), harms_here.len())
                    || !harms_here.contains(&Harm::Gone),
                "{text}"
            );
            assert!(
                harms_here.len() == 1 || !harms_here.contains(&Harm::Wiped),
                "{text}"
            );
        }
        let copies = plan
            .data
            .iter()
            .map(|it| usize::from(it.replicas))
            .min()
            .unwrap();
        for step in &plan.steps {
            if let Action::Fault {
                fault,
                candidates,
                most_targets,
                ..
            } = &step.action
            {
                let mut nodes = plan
                    .cluster
                    .nodes
                    .iter()
                    .filter(|it| candidates.contains(&it.name));
                let holds_data = nodes.any(|it| plan.system.role[&it.role].holds_data);
                assert!(
                    !holds_data || fault.harm() < Harm::Wiped || *most_targets < copies,
                    "{text}"
                );
            }
        }
    }
    used
}

fn explores(system: &str) {
    let pool = built_in(system);
    let used = draws_sound_plans(&pool, 40);
    let unused = Vec::from_iter(pool.entries().filter(|it| !used.contains(*it)));
    assert!(unused.len() <= 1, "{unused:?}");
    let usual = self::pool(&format!("cluster.system = '{system}'")).unwrap();
    assert!(draws_sound_plans(&usual, 10).len() > 5);
}

#[test]
fn the_plans_for_fluss_are_sound() {
    explores("fluss");
}

#[test]
fn the_plans_for_kafka_are_sound() {
    explores("kafka");
}

#[test]
fn the_plans_for_opensearch_are_sound() {
    explores("opensearch");
}

#[test]
fn the_plans_for_etcd_are_sound() {
    explores("etcd");
}

#[test]
fn a_seed_fixes_the_text_and_other_seeds_vary_it() {
    let text = |seed| {
        pool(SMALL)
            .unwrap()
            .draw(seed)
            .unwrap()
            .document
            .text()
            .to_owned()
    };
    assert_eq!(text(7), text(7));
    let all = BTreeSet::from_iter((0..10).map(text));
    assert_eq!(all.len(), 10);
    let all = String::from_iter(all);
    for part in [
        "member = 3",
        "member = 5",
        "statements = ",
        "step:aim-",
        ".on + ",
        "for = \"7s\"",
        "idle = ",
    ] {
        assert!(all.contains(part), "{part}");
    }
}

#[test]
fn a_mistake_in_any_value_is_refused_at_its_line() {
    for (old, new, at_line, words) in [
        ("[3, 5]", "[]", 1, "at least one value"),
        ("\"pause\"", "{ any = [\"pause\", \"paws\"] }", 7, "paws"),
        ("\"pause\"", "\"wipe\"", 7, "survives.wiped"),
        ("\"pause\"", "\"pause\", at = \"1s\"", 7, "leave this out"),
        (
            "\"pause\", nodes = \"1:member\"",
            "\"kill\", restart = false, nodes = \"3:member\"",
            7,
            "nodes",
        ),
        ("weight = 3", "weight = -1", 6, "weight"),
        ("\"put\"", "{ any = [\"put\", \"putt\"] }", 3, "putt"),
        (
            "[pool]",
            "step.a = { at = \"1s\", wait = \"settled\" }\n[pool]",
            5,
            "leave out one",
        ),
    ] {
        let Err(InputError::InLine { line, message, .. }) = pool(&SMALL.replace(old, new)) else {
            panic!("{new} is not refused at a line")
        };
        assert!(
            line.number == at_line && message.contains(words),
            "{new}: {}: {message}",
            line.number
        );
    }
}

#[test]
fn a_known_bug_needs_its_own_evidence() {
    let bugs = KnownBugs::built_in("fluss").unwrap();
    let stuck = |client: &str, fact| {
        let signature = format!("clients-recover: the client {client} keeps failing on table-info");
        bugs.find(&signature, None, &[fact]).map(str::to_owned)
    };
    let moved = "a tablet had moved to another address";
    assert!(
        stuck("java:0.9.1-incubating", moved)
            .unwrap()
            .ends_with("/3389")
    );
    assert_eq!(stuck("java:0.9.1-incubating", "something else"), None);
    assert_eq!(stuck("java:1.0.0", moved), None);
}
