//! From a failed check to what led up to it.

use faultgauge_record::Level::{Error, Info, Warn};
use faultgauge_record::*;
use faultgauge_reports::{Analysis, Question, html, text};
use serde_json::{Value, json};

use crate::outputs::keep;
use crate::story::*;

/// Server a is stopped, and b takes over its bucket. With the bug, b cuts its log and loses writes.
pub fn failover(has_bug: bool) -> Story {
    let mut story = Story::lasting(60.0);
    let load = story.declare("writes");
    story.header.loads[load].writes = true;
    story.header.default_checks.push(DefaultCheck::NoLostWrites);
    story
        .stream(load, 0, |_| OK)
        .stream(load, 1, down(30.0, 34.0));
    story
        .bucket(-5.0, "orders/0", &["b", "a"], 0)
        .bucket(-5.0, "orders/1", &["a", "b"], 0);
    story.line(-6.0, "a", Warn, "no swap is set up").line(
        -4.0,
        "b",
        Info,
        "opened orders-1 at offset 0",
    );
    story
        .fault("kill", 30.0, 36.0)
        .stop(31.0, "a")
        .start(35.5, "a");
    story
        .line(30.5, "a", Warn, "shutting down")
        .line(35.7, "a", Warn, "no swap is set up");
    story.line(31.5, "b", Error, "cannot reach peer 1").line(
        32.5,
        "b",
        Error,
        "cannot reach peer 2",
    );
    story
        .bucket(33.9, "orders/0", &["b"], 0)
        .bucket(33.9, "orders/1", &["b"], 1);
    story
        .line(33.92, "b", Info, "opened orders-1 at offset 7")
        .line(33.93, "b", Info, "opened orders-11 at offset 9");
    story
        .bucket(37.0, "orders/0", &["b", "a"], 0)
        .bucket(37.1, "orders/1", &["b", "a"], 1);
    let mut losses = Vec::new();
    if has_bug {
        story.line(33.95, "b", Info, "cut orders-1 back to offset 7");
        let (first, last) = (micros(29.5), micros(29.9));
        losses.push(Loss {
            bucket: Some(1),
            writes: 5,
            first,
            last,
        });
    }
    let lost = losses.iter().map(|it| it.writes).sum();
    story.at(
        62.0,
        Event::ReadBack {
            load,
            acknowledged: 1160,
            lost,
            unreadable: 0,
            lost_keys: (0..lost).collect(),
            losses,
        },
    );
    story
}

fn told(analysis: &Analysis, question: Question) -> String {
    analysis.explain(question).unwrap().text(false)
}

fn as_json(analysis: &Analysis) -> Value {
    serde_json::to_value(analysis.explain(Question::default()).unwrap()).unwrap()
}

#[test]
fn the_story_of_a_loss_is_as_reviewed() {
    let story = told(&failover(true).analysis(), Question::default());
    keep("failover.txt", &story);
    assert_eq!(story, include_str!("failover.txt"));
}

#[test]
fn the_json_has_each_buckets_history_and_names_the_buckets_of_outages_and_losses() {
    let analysis = failover(true).analysis();
    let json = as_json(&analysis);
    let changes = json!([
        {"seconds": -5.0, "leader": "a", "isr": ["a", "b"], "epoch": 0},
        {"seconds": 33.9, "leader": "b", "isr": ["b"], "epoch": 1},
        {"seconds": 37.1, "leader": "b", "isr": ["b", "a"], "epoch": 1},
    ]);
    assert_eq!(
        json["buckets"][1],
        json!({"name": "orders/1", "changes": changes})
    );
    for trouble in [&json["outages"], &json["losses"]] {
        assert_eq!(trouble.as_array().unwrap().len(), 1);
        assert_eq!(trouble[0]["buckets"], json!(["orders/1"]));
        assert_says(
            &trouble[0]["events"].to_string(),
            "leader changes from a to b",
        );
    }
    assert_eq!(
        (
            &json["outages"][0]["from_seconds"],
            &json["outages"][0]["to_seconds"]
        ),
        (&json!(30.0), &json!(34.01))
    );
    assert_eq!(
        analysis.summary().writes.unwrap().lost_by_bucket,
        [("orders/1".to_owned(), 5)].into()
    );
    assert_says(
        &html(&analysis),
        "#from=27.000&#38;to=37.010&#38;at=30.000&#38;bucket=orders%2F1",
    );
}

#[test]
fn a_healthy_run_has_no_outage_and_no_news_and_a_stall_is_an_outage() {
    let mut story = Story::lasting(20.0);
    story
        .load(|_| Fate { latency: 0.6, ..OK })
        .line(-1.0, "a", Warn, "old 1")
        .line(5.0, "a", Warn, "old 2");
    let json = as_json(&story.analysis());
    assert_eq!((&json["outages"], &json["logs"]), (&json!([]), &json!([])));

    let mut story = Story::lasting(20.0);
    story.load(|time| Fate {
        latency: if (5.0..9.0).contains(&time) {
            9.0 - time
        } else {
            0.01
        },
        ..OK
    });
    story.header.loads[0].timeout = 10 * SECOND;
    assert_says(
        &told(&story.analysis(), Question::default()),
        "outage on orders/0 until 9.00 s",
    );
}

#[test]
fn the_summary_lists_new_warnings_and_errors_first_seen_first() {
    let logs = serde_json::to_value(failover(true).summary().logs).unwrap();
    let expected = json!([
        {"template": "shutting down", "level": "WARN", "count": 1, "nodes": ["a"], "first_seconds": 30.5},
        {"template": "cannot reach peer ", "level": "ERROR", "count": 2, "nodes": ["b"], "first_seconds": 31.5},
    ]);
    assert_eq!(logs, expected);
    assert_eq!(
        failover(true).analysis().first_server_error().unwrap(),
        "b: cannot reach peer 1"
    );
}

#[test]
fn against_a_passing_run_only_what_differs_is_left() {
    let (failing, passing) = (failover(true).analysis(), failover(false).analysis());
    let story = told(
        &failing,
        Question {
            against: Some(&passing),
            ..Question::default()
        },
    );
    let rows = Vec::from_iter(story.lines().filter(|line| line.starts_with(' ')));
    assert_eq!(rows.len(), 2, "{story}");
    assert_says(rows[0], "will not find 5 acknowledged writes");
    assert_says(rows[1], "cut orders-1 back");
    let against_itself = Question {
        against: Some(&failing),
        ..Question::default()
    };
    assert_says(
        &told(&failing, against_itself),
        "The other run did not pass either",
    );
}

#[test]
fn a_moment_or_a_bucket_narrows_the_story_and_a_wrong_one_is_refused() {
    let analysis = failover(true).analysis();
    let ask = |at: Option<&str>, bucket| {
        let at: Option<Moment> = at.map(|it| it.parse().unwrap());
        let question = Question {
            at: at.as_ref(),
            bucket,
            against: None,
        };
        analysis
            .explain(question)
            .map_or_else(|why| why.to_string(), |it| it.text(false))
    };
    assert_says(
        &ask(Some("kill.on + 4s"), None),
        "At work: kill. Down: a. Short of replicas: orders/0, orders/1.",
    );
    assert_says(&ask(Some("10s"), None), "Nothing stands out.");
    let other = ask(None, Some("orders/0"));
    assert_says(&other, "ISR loses a");
    assert!(
        !other.contains("orders/1") && !other.contains("orders-1"),
        "{other}"
    );
    assert_says(
        &ask(Some("kil.on"), None),
        "no step `kil`. Its steps are: kill",
    );
    assert_says(
        &ask(Some("2m"), None),
        "never came in this run, which ended at 65.00 s",
    );
    assert_says(
        &ask(None, Some("orders/2")),
        "Its buckets are: orders/0, orders/1",
    );
}

#[test]
fn a_flood_neither_grows_the_story_nor_buries_the_line_and_a_second_look_finds_what_was_thinned() {
    let mut story = failover(true);
    for number in 0..60_000 {
        let time = f64::from(number) / 1000.0;
        story.line(time, "b", Warn, &format!("retry {number}"));
    }
    for number in 0..300u32 {
        let word = String::from_iter(number.to_string().bytes().map(|it| char::from(it + 60)));
        story.line(40.0, "a", Info, &format!("loaded {word}"));
        story.bucket(
            34.0 + f64::from(number) / 20.0,
            &format!("other/{number}"),
            &["a"],
            0,
        );
    }
    let analysis = story.analysis();
    let whole = told(&analysis, Question::default());
    assert!(whole.lines().count() <= 40, "{whole}");
    assert_says(&whole, "cut orders-1 back");
    assert_says(&whole, "(60,000 in the run)");

    let at = "10001ms".parse().unwrap();
    let question = Question {
        at: Some(&at),
        ..Question::default()
    };
    let mut closer = analysis.closer_look(question).unwrap();
    story.entries().iter().for_each(|entry| closer.push(entry));
    assert!(!told(&analysis, question).contains("retry 10001 "));
    assert_says(&told(&closer, question), "retry 10001 ");
    assert!(failover(true).analysis().closer_look(question).is_none());
}

#[test]
fn metadata_writes_are_put_down_to_paths_writers_and_steps_within_the_run() {
    let mut story = Story::lasting(20.0);
    story
        .fault("kill", 5.0, 6.0)
        .log(-3.0, "b", SESSION_PATTERN, "b1", "");
    story
        .written(-1.0, "b1", "/state/*", 50)
        .written(21.0, "b1", "/state/*", 50);
    story
        .written(2.0, "f0", "/ids/*", 1)
        .written(5.5, "b1", "/state/*", 1)
        .written(9.0, "b1", "/state/*", 7);
    let share = |step: Value, writer: Value, writes| json!([{"step": step, "writer": writer, "writes": writes, "unbatched": 1}]);
    let expected = json!([
        {"pattern": "/state/*", "writes": 8, "batched": 7, "unbatched": 1, "shares": share(json!("kill"), json!("b"), 8)},
        {"pattern": "/ids/*", "writes": 1, "batched": 0, "unbatched": 1, "shares": share(Value::Null, Value::Null, 1)},
    ]);
    assert_eq!(
        serde_json::to_value(story.summary().metadata_paths).unwrap(),
        expected
    );

    for number in 0..500 {
        story.written(10.0, "b1", &format!("/{number}"), 1);
    }
    let paths = story.summary().metadata_paths;
    assert_eq!(
        (paths.len(), paths.iter().map(|it| it.writes).sum::<u64>()),
        (101, 509)
    );
}

#[test]
fn the_terminal_and_the_page_open_with_the_verdict_the_three_measures_and_the_sizing() {
    let mut story = failover(true);
    for name in [ISR_SHRINKS, METADATA_WRITES] {
        story
            .header
            .signals
            .push(series(name, SignalKind::Counter, Combine::Sum));
    }
    story.readings(METADATA_WRITES, "a", |time| {
        Some(if time < 20.0 { 3.0 } else { 3.0 + 12.0 })
    });
    let plain = text(&story.analysis(), false);
    story
        .header
        .small_timeouts
        .insert("session".into(), "6s".into());
    let analysis = story.analysis();
    let table = text(&analysis, false);
    let opening = Vec::from_iter(table.lines().take(6));
    assert_says(opening[0], "FAIL: Check no-lost-writes failed");
    assert_eq!(opening[2], "ISR shrinks: not observed");
    assert_says(opening[3], "Metadata writes: ");
    assert_eq!(
        opening[4],
        "Slowest recovery: 4.01 s (writes, from the start of kill)"
    );
    assert_says(
        opening[5],
        "Small sizing changed the servers' time-outs (session = 6s)",
    );
    assert_says(&html(&analysis), "(session = 6s)");
    assert!(!plain.contains("sizing"));
}

#[test]
fn a_slow_recovery_is_explained_and_not_a_longer_outage_that_ended_with_its_fault() {
    let mut story = Story::lasting(100.0);
    story.fault("long", 5.0, 25.0).fault("short", 70.0, 71.0);
    story.load(|time| {
        if time < 50.0 {
            down(5.0, 25.5)(time)
        } else {
            down(70.0, 80.0)(time)
        }
    });
    story.check(Measure::Recovery, Stat::Max, "..", 5.0);
    let told = story
        .analysis()
        .explain(Question::default())
        .unwrap()
        .text(false);
    assert_says(&told, "from 68.00 s to 82.0");
}
