//! `verify` as a user runs it, on files made here.

use crate::common::{Ran, Sandbox, assert_has};
use serde_json::{Value, json};

const STALE: &str = r#"{"process": 0, "type": "invoke", "f": "write", "key": "k", "value": 1}
{"process": 0, "type": "ok", "f": "write", "key": "k", "value": 1}
{"process": 0, "type": "invoke", "f": "cas", "key": "k", "value": [1, 2]}
{"process": 0, "type": "ok", "f": "cas", "key": "k", "value": [1, 2]}
{"process": 1, "type": "invoke", "f": "read", "key": "k", "value": null}
{"process": 1, "type": "ok", "f": "read", "key": "k", "value": 1}
"#;

fn verify(content: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("h.jsonl", content);
    sandbox.faultgauge(&[&["verify", "h.jsonl"], flags].concat())
}

#[test]
fn a_stale_read_fails_with_its_lines_however_the_file_was_saved() {
    let plain = verify(STALE, &[]).expect(1).stdout;
    assert_has(&plain, "process 1's read of 1 is stale");
    assert_has(&plain, "line 3  line 4  0        cas from 1 to 2");
    let windows = format!("\u{feff}{}\r\n \r\n", STALE.replace('\n', "\r\n"));
    assert_eq!(verify(windows, &[]).expect(1).stdout, plain);
    let spaced = verify(STALE.replace('\n', "\n\n"), &[]).expect(1);
    assert_has(&spaced.stdout, "line 5  line 7");

    let report: Value = serde_json::from_str(&verify(STALE, &["--json"]).expect(1).stdout).unwrap();
    assert_eq!(
        [&report["verdict"], &report["status"]],
        ["fail", "not-linearizable"]
    );
    assert_eq!(report["format"], 1);
    assert_eq!(
        report["witness"][2],
        json!({"process": 1, "key": "k", "f": "read", "value": 1, "outcome": "ok", "invoked": 5, "ended": 6})
    );
}

#[test]
fn the_same_read_passes_when_the_cas_failed_or_is_unknown() {
    for kind in ["fail", "info"] {
        let history = STALE.replace(r#""ok", "f": "cas""#, &format!(r#""{kind}", "f": "cas""#));
        assert_has(
            &verify(history, &[]).expect(0).stdout,
            "linearizable: 3 operations on 1 key",
        );
    }
}

#[test]
fn any_json_is_a_value_and_an_open_invocation_is_unknown() {
    let history = r#"{"process": "nemesis", "type": "info", "f": "start", "value": "cut"}
{"process": 0, "type": "invoke", "f": "write", "value": {"a": [1.0], "b": "x"}, "time": 5}
{"process": 1, "type": "invoke", "f": "read", "index": 2}
{"process": 1, "type": "ok", "f": "read", "value": {"b": "x", "a": [1]}}
{"process": 1, "type": "invoke", "f": "read", "key": 7}
{"process": 1, "type": "ok", "f": "read", "value": null}"#;
    let passed = verify(history, &[]).expect(0);
    assert_has(&passed.stdout, "on 2 keys, 1 with an unknown outcome");
    verify(history.replace("[1]", r#"["1"]"#), &[]).expect(1);
}

#[test]
fn a_spent_budget_and_an_empty_history_are_inconclusive() {
    let spent = verify(STALE, &["--budget", "2"]).expect(3);
    assert_has(&spent.stdout, "undecided");
    assert_has(&spent.stderr, "--budget");
    for history in [String::new(), STALE.replace(r#""ok""#, r#""info""#)] {
        assert_has(&verify(history, &[]).expect(3).stdout, "nothing to check");
    }
}

#[test]
fn bad_input_names_the_file_the_line_and_the_fix() {
    let cases = [
        ("1}", "1", "1: the JSON is cut short: write one object"),
        (r#""process": 1"#, ":process 1", "5: bad JSON at column 2"),
        (
            r#""process": 1"#,
            r#""process": "b""#,
            "5: `process` is \"b\": write a whole",
        ),
        (
            r#""ok""#,
            r#""done""#,
            "2: `type` is \"done\": write one of",
        ),
        (r#""cas""#, r#""add""#, "3: `f` is \"add\": write one of"),
        ("[1, 2]", "2", "3: `value` is 2: a cas takes [old, new]"),
        (r#", "value": 1"#, "", "1: `value` is missing: give it"),
        (
            "1}",
            "3}",
            "2: `value` is not what process 0 invoked on line 1",
        ),
        (r#""k""#, r#""j""#, "2: `key` is not what"),
        (r#""write""#, r#""read""#, "2: `f` is not what"),
        (
            r#""invoke""#,
            r#""ok""#,
            "1: process 0 has nothing to complete",
        ),
        (
            r#""ok""#,
            r#""invoke""#,
            "2: process 0 still waits for line 1",
        ),
        (
            "1}",
            "123456789012345678901}",
            "too large to compare exactly",
        ),
        (
            r#""key": "k", "value": null"#,
            r#""value": ["k", null]"#,
            "move the key to `key`",
        ),
    ];
    for (good, bad, message) in cases {
        let refused = verify(STALE.replacen(good, bad, 1), &[]).expect(2);
        assert_has(&refused.stderr, "error: h.jsonl:");
        assert_has(&refused.stderr, message);
    }
    assert_has(&verify(b"\xff\xfe{\0", &[]).expect(2).stderr, "as UTF-8");
    for (path, message) in [
        ("/dev/zero", "1: this line is longer than the limit"),
        (".", "is a folder"),
    ] {
        assert_has(
            &Sandbox::new()
                .faultgauge(&["verify", path])
                .expect(2)
                .stderr,
            message,
        );
    }
    let missing = Sandbox::new()
        .faultgauge(&["verify", "gone.jsonl"])
        .expect(2);
    assert_has(&missing.stderr, "cannot read gone.jsonl");
}
