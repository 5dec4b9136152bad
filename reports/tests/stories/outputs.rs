//! What people and CI systems read.

use std::fs;
use std::path::{Path, PathBuf};

use faultgauge_record::{
    Combine, Entry, ErrorKind, Event, Measure, Operation, Operations, SignalKind, Stat,
};
use faultgauge_reports::{Summary, describe, html, junit, text};
use serde_json::json;

use crate::story::*;
use crate::tour::tour;

/// Leaves a page in the target folder, to be looked at after a change to the design.
pub fn keep(name: &str, page: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, page).unwrap();
    path
}

#[test]
fn the_page_leads_with_the_verdict_and_depends_on_the_record_alone() {
    let page = html(&tour().analysis());
    keep("tour.html", &page);
    assert_eq!(page, html(&tour().analysis()));
    let parts = [
        "<strong>fail</strong>",
        "although a fresh one worked after",
        "Slowest recovery<b>not within 18 s</b>",
        "href=\"./timeline.html#from=",
        "href=\"./nodes/a/threads.txt\"",
        "660, 663",
        "put, bucket 1",
        "ISR changes",
        "writes: throughput",
        "queue_time{ 12",
        "faultgauge run &#39;my tour.toml&#39; --set seed=7",
    ];
    let places = parts.map(|part| page.find(part).expect(part));
    assert!(places.is_sorted(), "{places:?}");
    assert!(!page.contains("<script") && !page.contains("could not be drawn"));
}

#[test]
fn the_terminal_table_is_as_reviewed() {
    let analysis = tour().analysis();
    let table = text(&analysis, false);
    keep("tour.txt", &table);
    assert_eq!(table, include_str!("tour.txt"));
    assert_says(&text(&analysis, true), "\x1b[1;31mFAIL");
}

#[test]
fn the_summary_has_the_promised_fields_and_reads_back() {
    let summary = tour().summary();
    let value = serde_json::to_value(&summary).unwrap();
    assert_eq!(value["verdict"], "fail");
    assert_eq!(
        value["signals"]["shrinks"],
        json!({"total": 3.0, "peak_per_second": 3.0})
    );
    assert_eq!(value["signals"]["meter"], json!({"max": 0.05}));
    assert_eq!(value["recoveries"][4]["state"], "never");
    assert_eq!(value["writes"]["lost"], 2);
    assert_eq!(serde_json::from_value::<Summary>(value).unwrap(), summary);
}

#[test]
fn junit_shows_nothing_as_green_that_did_not_pass() {
    assert_says(&junit(&tour().analysis()), r#"failures="3" errors="1""#);
    let mut story = Story::lasting(60.0);
    story.load(|_| OK);
    assert_says(&junit(&story.analysis()), r#"failures="0" errors="0""#);
    story.at(59.0, Event::Interrupted);
    assert_says(&junit(&story.analysis()), r#"failures="0" errors="1""#);
}

#[test]
fn foreign_text_stays_text_in_every_output() {
    let odd = format!("<b id=\"x\">&\x1b[31m\0\u{ffff}\n{}", "long".repeat(60));
    let mut story = Story::lasting(20.0);
    story.header.scenario = odd.clone();
    story.header.link = Some("javascript:void(0)".into());
    story
        .header
        .signals
        .push(series(&odd, SignalKind::Gauge, Combine::Sum));
    let load = story.declare(&odd);
    story.fault(&odd, 5.0, 6.0).stream(load, 0, down(5.0, 7.0));
    story.check(Measure::Errors, Stat::Total, "..", 0.0).name = odd.clone();
    let failure = Event::NodeFailed {
        node: odd.clone(),
        reason: odd.clone(),
        exited: true,
        log_tail: vec![odd],
    };
    let line = describe(&story.header, &failure).unwrap();
    story.at(-1.0, failure);
    for path in ["../secret", "/etc/passwd", "https://example.org"] {
        story.at(
            21.0,
            Event::Attached {
                path: path.into(),
                about: String::new(),
            },
        );
    }
    let analysis = story.analysis();
    let (page, xml, table) = (html(&analysis), junit(&analysis), text(&analysis, false));
    let told = analysis.explain(Default::default()).unwrap().text(false);
    let timeline = faultgauge_reports::timeline(&analysis);
    assert!(!timeline.contains("<b id"));
    assert!(!page.contains("<b id") && !xml.contains("<b id"));
    assert_eq!(
        page.matches("href=").count(),
        page.matches("href=\"#").count() + page.matches("href=\"./timeline.html").count()
    );
    assert!(
        table.lines().all(|line| line.chars().count() <= 100),
        "{table}"
    );
    assert!(!line.contains('\n'));
    for output in [page, xml, table, line, told, timeline] {
        assert!(!output.contains(['\x1b', '\0', '\u{ffff}']));
    }
}

#[test]
fn an_hour_of_faults_makes_a_small_page() {
    let mut story = Story::lasting(3600.0);
    story
        .header
        .signals
        .push(series("n", SignalKind::Counter, Combine::Sum));
    story.readings("n", "a", |t| Some(t + 9.0));
    story.load(|t| down(5.0, 9.0)(t % 30.0));
    for number in 0..120 {
        let from = f64::from(number) * 30.0 + 5.0;
        story.fault(&format!("kill-{number}"), from, from + 3.0);
    }
    let analysis = story.analysis();
    let page = html(&analysis);
    keep("hour.html", &page);
    assert!(page.len() < 1_000_000, "{}", page.len());
    let recoveries = analysis.summary().recoveries;
    let times: Vec<_> = recoveries
        .iter()
        .map(|r| r.from_injection_seconds)
        .collect();
    assert_eq!(times, [Some(4.01); 120]);
}

#[test]
fn a_day_of_faults_makes_a_small_page_that_leads_with_the_worst() {
    let mut story = Story::lasting(86_400.0);
    for name in ["reads", "writes", "admin"] {
        let load = story.declare(name);
        story.operation(load, 0, 1.0, OK);
    }
    story.operation(1, 0, 86_390.0, REFUSED);
    for number in 0..2400 {
        let from = f64::from(number) * 36.0 + 5.0;
        story.fault(&format!("kill-{number}"), from, from + 3.0);
    }
    let analysis = story.analysis();
    let page = html(&analysis);
    keep("day.html", &page);
    assert!(page.len() < 1_500_000, "{}", page.len());
    let (_, recovery) = page.split_once("The worst 10 of 7,200 recoveries").unwrap();
    assert_says(&recovery[..600], "kill-2399");
    assert_says(&text(&analysis, false), "not within");
}

#[test]
fn floods_of_names_and_lines_leave_the_results_small() {
    let mut story = Story::lasting(20.0);
    story.fault("hold", 5.0, 6.0).load(|_| OK);
    let mut analysis = story.analysis();
    for number in 0..2000 {
        let long = format!("{number}{}", "x".repeat(5000));
        let events = [
            Event::Evidence {
                step: "hold".into(),
                text: long.clone(),
            },
            Event::Log {
                node: "a".into(),
                pattern: "p".into(),
                key: Some(long.clone()),
                value: None,
                line: long.clone(),
            },
        ];
        for event in events {
            analysis.push(&Entry::Event {
                at: micros(5.5),
                event,
            });
        }
        analysis.push(&Entry::Operations(Operations {
            load: 0,
            errors: vec![ErrorKind {
                name: long.clone(),
                example: long,
            }],
            items: vec![Operation {
                planned: micros(19.9),
                error: Some(0),
                ..Operation::default()
            }],
        }));
    }
    let summary = analysis.summary();
    assert_eq!(summary.loads[0].errors["other"], 2000 - 24);
    for output in [html(&analysis), serde_json::to_string(&summary).unwrap()] {
        assert!(output.len() < 400_000, "{}", output.len());
    }
}

#[test]
fn a_shell_reads_the_command_back_as_the_same_words() {
    let mut story = Story::lasting(1.0);
    let words = [
        "a b",
        "it's",
        "$(echo x)`echo y`;|",
        "one\ntwo\t\\'\"\x1b[31mé",
        "",
    ];
    story.header.command = ["printf", "%s\\0"]
        .iter()
        .chain(&words)
        .map(|&word| word.into())
        .collect();
    let xml = junit(&story.analysis());
    let (_, rest) = xml.split_once(r#"name="command" value=""#).unwrap();
    let command = rest
        .split_once('"')
        .unwrap()
        .0
        .replace("&apos;", "'")
        .replace("&quot;", "\"");
    let output = std::process::Command::new("bash")
        .args(["-c", &command])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        words.join("\0") + "\0"
    );
}
