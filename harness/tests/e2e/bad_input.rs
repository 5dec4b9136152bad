//! Bad input exits 2 before anything starts, points at its cause, and overwrites nothing.

use crate::common::{Desk, assert_has, finish};

const GOOD: &str = r#"duration = "10s"

[cluster]
system = "fluss"

[data]
orders = { buckets = 3, replicas = 3 }

[load]
writes = { op = "put", data = "orders", rate = "100/s" }

[step]
kill = { at = "2s", fault = "kill", nodes = "leader:orders/0" }
slow = { at = "kill.end", fault = "slow-apply", point = "kv-flush", nodes = "tablet", delay = "1s", for = "2s" }

[check]
back = { measure = "recovery", over = "kill.start..", max = "5s" }
"#;

#[test]
fn every_built_in_file_is_valid() {
    let desk = Desk::new();
    let listed = desk.faultgauge(&["list", "--json"]).expect(0);
    let listed: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap();
    let names = ["scenarios", "systems"]
        .iter()
        .flat_map(|kind| listed[kind].as_object().unwrap().keys());
    for name in names {
        desk.write(
            "copy.toml",
            desk.faultgauge(&["show", name]).expect(0).stdout,
        );
        desk.faultgauge(&["check", name, "copy.toml"]).expect(0);
    }
    assert!(listed["scenarios"]["fluss/tour"].is_string());
}

#[test]
fn each_mistake_is_shown_at_its_line() {
    let mistakes = [
        ("duration =", "duraton =", 1, "unknown key `duraton`"),
        (r#""10s""#, r#""10 sekunden""#, 1, "is not a duration"),
        (r#""10s""#, "10", 1, "expected text in quotes"),
        (r#""10s""#, "“10s”", 1, "curly quotes"),
        (
            r#""fluss""#,
            r#""flus""#,
            4,
            "unknown system or file `flus`",
        ),
        (
            r#""fluss""#,
            "\"fluss\"\nnodes = { tablets = 3 }",
            5,
            "unknown role `tablets`",
        ),
        (
            r#""fluss""#,
            "\"fluss\"\nnodes = { tablet = 9999999999 }",
            5,
            "at most 64 servers",
        ),
        ("replicas = 3", "replicas = 4", 7, "from 1 to 3"),
        (r#""put""#, r#""putt""#, 10, "unknown op `putt`"),
        (
            r#""put""#,
            r#""create-partition""#,
            10,
            "needs data with `partitions`",
        ),
        ("100/s", "100", 10, "a rate such as"),
        ("writes =", r#""../writes" ="#, 10, "not a usable name"),
        (
            r#"fault = "kill""#,
            r#"fault = "kil""#,
            13,
            "unknown fault `kil`",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "kill", delay = "1s""#,
            13,
            "step.kill.delay: unknown key",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "swap-ip""#,
            13,
            "at least two servers",
        ),
        ("orders/0", "orders/3", 13, "unknown bucket `3`"),
        (r#"at = "2s""#, r#"at = "slow.on""#, 13, "in a circle"),
        (
            r#"at = "2s""#,
            r#"at = "20s""#,
            13,
            "after the end of the run",
        ),
        (
            r#"fault = "kill""#,
            r#"fault = "kill", restart = false"#,
            14,
            "does not end during the run",
        ),
        ("kv-flush", "flush", 14, "unknown point `flush`"),
        (r#""tablet""#, r#""4:tablet""#, 14, "4 of 3 servers"),
        ("kill.start..", "kil.start..", 17, "unknown step `kil`"),
        (r#""recovery""#, r#""isr_shrink""#, 17, "`isr_shrinks`"),
        (r#""5s""#, "5", 17, "a duration with its unit"),
        (r#", max = "5s""#, "", 17, "give a `min`, a `max` or both"),
    ];
    let desk = Desk::new();
    desk.write("my.toml", GOOD);
    desk.faultgauge(&["check", "my.toml"]).expect(0);
    for (right, wrong, line, message) in mistakes {
        desk.write("my.toml", GOOD.replacen(right, wrong, 1));
        let ran = desk.faultgauge(&["run", "my.toml"]).expect(2);
        assert_has(&ran.stderr, &format!("my.toml:{line}: "));
        assert_has(&ran.stderr, message);
    }
    assert!(!desk.path("runs").exists());
}

#[test]
fn a_mistake_in_a_flag_is_blamed_on_the_flag() {
    let desk = Desk::new();
    for (flag, value, message) in [
        ("--set", "load.write.rate=5/s", "unknown load `write`"),
        ("--set", "load.writes.rat=5/s", "unknown key `rat`"),
        ("--set", "lod.writes=1", "unknown key `lod`"),
        ("--set", "duration=soon", "is not a moment"),
        ("--client", "jav:1.0.0", "unknown client"),
        ("--dist", "nowhere", "cannot open nowhere"),
        ("--version", "1 0", "not a Maven version"),
    ] {
        let ran = desk
            .faultgauge(&["run", "fluss/steady", flag, value])
            .expect(2);
        assert_has(&ran.stderr, &format!("error: {flag} {value}: "));
        assert_has(&ran.stderr, message);
    }
}

#[test]
fn files_are_read_as_windows_saves_them() {
    let desk = Desk::new();
    let windows = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
    desk.write("my.toml", &windows);
    desk.faultgauge(&["check", "my.toml"]).expect(0);
    desk.write("my.toml", windows.replace("100/s", "fast"));
    assert_has(
        &desk.faultgauge(&["check", "my.toml"]).expect(2).stderr,
        "my.toml:10: ",
    );
    desk.write(
        "my.toml",
        windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    assert_has(
        &desk.faultgauge(&["check", "my.toml"]).expect(2).stderr,
        "save it as UTF-8",
    );
}

#[test]
fn a_system_file_is_checked_too() {
    let desk = Desk::new();
    let system = desk.read("fixture.toml");
    for (right, wrong, message) in [
        ("{ip}:", "{address}:", "unknown placeholder `{address}`"),
        ("\"server.conf\"", "\"../server.conf\"", "must stay inside"),
        ("listening on", "listening (on", "unclosed group"),
        (
            "log = \"lost\"",
            "log = \"gone\"",
            "unknown log pattern `gone`",
        ),
    ] {
        desk.write("mine.toml", system.replacen(right, wrong, 1));
        assert_has(
            &desk.faultgauge(&["check", "mine.toml"]).expect(2).stderr,
            message,
        );
    }
}

#[test]
fn a_folder_with_files_is_left_alone() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("out")).unwrap();
    desk.write("out/summary.json", "precious");
    assert_has(
        &desk
            .faultgauge(&["run", "fluss/steady", "--out", "out"])
            .expect(2)
            .stderr,
        "already holds files",
    );
    assert_eq!(desk.read("out/summary.json"), "precious");
}

#[test]
fn a_jar_with_the_wrong_checksum_is_not_run() {
    let desk = Desk::new();
    let entry = "cache/maven/org.apache.fluss/fluss-server-0.9.1-incubating.jar";
    std::fs::create_dir_all(desk.path(entry)).unwrap();
    desk.write(
        &format!("{entry}/fluss-server-0.9.1-incubating.jar"),
        "cut short",
    );
    let ran = finish(
        desk.command(&["run", "fluss/steady"])
            .env("FAULTGAUGE_CACHE", desk.path("cache")),
    );
    assert_has(&ran.expect(2).stderr, "has the wrong checksum");
    assert!(!desk.path("runs").exists());
}

#[test]
fn a_version_that_maven_cannot_find_is_bad_input() {
    let desk = Desk::new();
    let ran = desk
        .faultgauge(&["run", "fluss/steady", "--version", "0.0.0"])
        .expect(2);
    assert_has(
        &ran.stderr,
        "do not offer org.apache.fluss:fluss-server:0.0.0",
    );
}

#[test]
fn a_build_without_the_server_jar_is_bad_input() {
    let ran = Desk::new()
        .faultgauge(&["run", "fluss/steady", "--dist", "."])
        .expect(2);
    assert_has(&ran.stderr, "has no file like");
}

#[test]
fn the_tutorial_is_valid_after_each_of_its_steps() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tutorial.md");
    let page = std::fs::read_to_string(page).unwrap();
    let (desk, mut scenario) = (Desk::new(), String::new());
    for block in page.split("```toml").skip(1) {
        scenario += block.split("```").next().unwrap();
        desk.write("stale.toml", &scenario);
        desk.faultgauge(&["check", "stale.toml"]).expect(0);
    }
    assert_has(&scenario, "[check]");
}
