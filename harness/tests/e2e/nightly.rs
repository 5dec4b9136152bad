//! Suites on the fixture server: judging, resuming, sharding and comparing.

use std::process::Stdio;

use crate::common::{FIXTURE, Sandbox, assert_has, entry, finish, processes_of, wait_until};
use faultgauge_reports::history::History;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

const HEALTHY: &str = "[case.fine]\nscenario = \"kv.toml\"\n";
const KNOWN_BUG: &str = r#"
[case.kv]
scenario = "kv.toml"
matrix = { cluster.config.defect = ["forget", "none"] }

[[case.kv.expect]]
when = { cluster.config.defect = "forg*" }
checks = ["no-lost-writes"]
link = "https://example.org/1"
"#;

fn sandbox(suite: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kv.toml", format!("duration = \"700ms\"\n{FIXTURE}"));
    sandbox.write("endless.toml", format!("duration = \"1h\"\n{FIXTURE}"));
    sandbox.write("suite.toml", suite);
    sandbox
}

#[track_caller]
fn results(sandbox: &Sandbox, line: &str, code: i32) -> Value {
    let words = Vec::from_iter(line.split(' ').chain(["--json"]));
    serde_json::from_str(&sandbox.faultgauge(&words).expect(code).stdout).unwrap()
}

fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

#[test]
fn a_known_bug_is_green_while_it_fails_and_news_when_it_passes() {
    let sandbox = sandbox(KNOWN_BUG);
    let night = results(&sandbox, "nightly suite.toml --out a", 0);
    assert_eq!(
        each(&night["cells"], "status"),
        json!(["known-bug", "passed"])
    );
    assert_has(&sandbox.read("a/index.html"), "Nothing newly broke");

    sandbox.write("suite.toml", KNOWN_BUG.replace("forg*", "none"));
    let night = results(
        &sandbox,
        "nightly suite.toml --set cluster.config.defect=none --out b",
        1,
    );
    assert_eq!(each(&night["cells"], "name"), json!(["kv"]));
    assert_eq!(night["cells"][0]["status"], "fixed");
    assert_has(&sandbox.read("b/summary.md"), "### Got fixed");
}

#[test]
fn a_red_row_says_what_broke_since_when_and_how_to_repeat_it() {
    let sandbox = sandbox(HEALTHY);
    let night = |out: &str, defect: &str, code| {
        let options = format!("--history h --label commit=c-{out} --out {out}");
        let line = format!("nightly suite.toml {options} --set cluster.config.defect={defect}");
        results(&sandbox, &line, code)["cells"][0].clone()
    };
    assert_eq!(night("mon", "none", 0)["status"], "passed");

    let red = night("tue", "fatal", 1);
    assert_eq!(
        [&red["status"], &red["recurrence"]],
        ["broke", "reproducible"]
    );
    assert_eq!(
        each(&red["attempts"], "purpose"),
        json!(["run", "retry", "retry"])
    );
    for file in ["index.html", "summary.md", "junit.xml"] {
        let text = sandbox.read(&format!("tue/{file}"));
        for clue in [
            "no-server-fails",
            "commit=c-mon",
            "the disk is on fire",
            "--seed",
        ] {
            assert_has(&text, clue);
        }
    }
    let command: Vec<String> = serde_json::from_value(red["command"].clone()).unwrap();
    sandbox
        .faultgauge(&Vec::from_iter(command[1..].iter().map(String::as_str)))
        .expect(1);

    assert_eq!(night("wed", "fatal", 1)["status"], "still-failing");
    assert_eq!(night("thu", "none", 0)["status"], "fixed");
}

#[test]
fn runs_that_hang_or_cannot_start_are_shown_and_the_suite_goes_on() {
    let hung = "[case.hung]\nscenario = \"endless.toml\"\nlimit = \"1s\"\n";
    let dead =
        "[case.dead]\nscenario = \"kv.toml\"\nmatrix.cluster.config.defect = \"stillborn\"\n";
    let sandbox = sandbox(&[hung, dead, HEALTHY].concat());
    let night = results(&sandbox, "nightly suite.toml --out out", 4);
    assert_eq!(
        each(&night["cells"], "verdict"),
        json!(["error", "error", "pass"])
    );
    assert_has(&night["cells"][0]["reason"].to_string(), "limit of 1s");
    assert_has(&sandbox.read("out/junit.xml"), "errors=\"2\"");
}

#[test]
fn a_lab_that_freezes_or_is_killed_does_not_end_the_suite() {
    let sandbox = sandbox("[case.fine]\nscenario = \"kv.toml\"\nrepeat = 2\nlimit = \"8s\"\n");
    sandbox.write("kv.toml", format!("duration = \"2s\"\n{FIXTURE}"));
    let mut night = sandbox.command(&["nightly", "suite.toml", "--out", "out"]);
    let mut night = night
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    for (run, signal) in [("run-1", Signal::SIGSTOP), ("run-2", Signal::SIGKILL)] {
        let folder = sandbox.path(&format!("out/01-fine/{run}"));
        wait_until("a server starts", || folder.join("nodes").exists());
        for process in processes_of(&folder) {
            let _ = kill(Pid::from_raw(process), signal);
        }
    }
    assert_eq!(night.wait().unwrap().code(), Some(4));
    let attempts = &sandbox.json("out/results.json")["cells"][0]["attempts"];
    assert_has(&attempts[0]["error"].to_string(), "limit");
    assert_has(&attempts[1]["error"].to_string(), "crashed");
    assert_eq!(attempts[3]["purpose"], "retry");
    assert!(processes_of(&sandbox.path("server.py")).is_empty());
}

#[test]
fn a_stopped_suite_resumes_and_keeps_its_runs() {
    let sandbox = sandbox(&[HEALTHY, "[case.slow]\nscenario = \"slow.toml\"\n"].concat());
    sandbox.write("slow.toml", format!("duration = \"4s\"\n{FIXTURE}"));
    let line = ["nightly", "suite.toml", "--out", "out"];
    let mut night = sandbox.command(&line);
    let mut night = night
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the second case starts", || {
        sandbox.path("out/02-slow").exists()
    });
    kill(Pid::from_raw(night.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(night.wait().unwrap().code(), Some(130));
    let stopped = sandbox.json("out/results.json");
    assert_eq!(
        each(&stopped["cells"], "status"),
        json!(["passed", "unfinished"])
    );
    assert_eq!(stopped["verdict"], "inconclusive");

    let other = sandbox
        .faultgauge(&[&line[..], &["--set", "duration=1s"]].concat())
        .expect(2);
    assert_has(&other.stderr, "cannot be resumed");
    let resumed = results(&sandbox, &line.join(" "), 0);
    assert_eq!(resumed["cells"][0], stopped["cells"][0]);
    assert_eq!(resumed["cells"][1]["status"], "passed");
}

#[test]
fn shards_merge_into_one_index_that_fails_when_one_is_missing() {
    let sandbox = sandbox(&[KNOWN_BUG, HEALTHY].concat());
    for shard in 1..=3 {
        let line = format!("nightly suite.toml --shard {shard}/3 --out shards/{shard}");
        assert_eq!(
            results(&sandbox, &line, 0)["cells"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
    let all = results(&sandbox, "report shards --out all", 0);
    assert_eq!(
        each(&all["cells"], "status"),
        json!(["known-bug", "passed", "passed"])
    );
    assert_has(
        &sandbox.read("all/index.html"),
        "./../shards/3/03-fine/run-1/report.html",
    );

    let some = results(&sandbox, "report shards/1 shards/3 --out some", 4);
    assert_eq!(some["missing_shards"], json!([2]));
    assert_has(&sandbox.read("some/junit.xml"), "Shard 2 of 3 is missing");

    results(
        &sandbox,
        "nightly suite.toml --shard 2/3 --label commit=other --out stray",
        0,
    );
    let mixed = sandbox
        .faultgauge(&["report", "shards/1", "stray", "shards/3"])
        .expect(2);
    assert_has(&mixed.stderr, "does not belong");

    let loose = "report shards/1/01-kv-cluster.config.defect-forget shards/3/03-fine --out loose";
    assert_eq!(
        each(&results(&sandbox, loose, 1)["cells"], "verdict"),
        json!(["fail", "pass"])
    );
}

#[test]
fn a_baseline_is_interleaved_and_tells_a_fix_from_a_break() {
    let sandbox = sandbox("");
    let compare = |baseline: &str, candidate: &str, more: &str| {
        let sides = format!(
            "--set cluster.config.defect={candidate} --baseline cluster.config.defect={baseline}"
        );
        let line = format!("nightly kv.toml {sides} --out {candidate} --json{more}");
        let ran = sandbox.faultgauge(&Vec::from_iter(line.split(' ')));
        (
            ran.code,
            serde_json::from_str::<Value>(&ran.stdout).unwrap()["cells"][0].clone(),
        )
    };
    let change = |cell: &Value| {
        entry(&cell["comparison"]["checks"], "name", "no-lost-writes")["status"].clone()
    };

    let options = "--tolerance 7% --repeat 2 --limit 2m30s --label pr=1 --seed 40";
    let (code, broken) = compare("none", "forget", &format!(" {options}"));
    assert_eq!((code, change(&broken)), (1, json!("newly-failing")));
    let order = json!(["baseline", "candidate", "candidate", "baseline"]);
    assert_eq!(each(&broken["attempts"], "purpose"), order);
    let repeat = format!(
        "Repeat: faultgauge nightly kv.toml --set cluster.config.defect=forget \
         --baseline cluster.config.defect=none {options}\n"
    );
    let report = sandbox.faultgauge(&["report", "forget", "--out", "again"]);
    assert_has(&report.stdout.replace('\'', ""), &repeat);

    let (code, fixed) = compare("forget", "none", "");
    assert_eq!(change(&fixed), "fixed");
    assert_eq!(fixed["attempts"].as_array().unwrap().len(), 14);
    // The latencies are real, so a busy machine may add a verdict of its own.
    assert_eq!(code == 0, fixed["comparison"]["verdict"] == "pass");
    assert_eq!(code == 0, fixed["status"] == "fixed");
    assert_has(
        &sandbox.read("none/01-kv/comparison.html"),
        "no-lost-writes",
    );
}

#[test]
fn a_gate_takes_turns_between_its_cells_and_resumes_until_it_has_an_answer() {
    let cases = "[case.one]\nscenario = \"kv.toml\"\ntolerance.latency_p99_seconds = \"80%\"\n[case.two]\nscenario = \"kv.toml\"";
    let sandbox = sandbox(cases);
    let gate = |more: &str, code| {
        let sides = "--set cluster.config.defect=forget --baseline cluster.config.defect=none";
        results(
            &sandbox,
            &format!("nightly suite.toml {sides} --tolerance 7% --out out {more}"),
            code,
        )
    };
    assert_eq!(gate("--for 1ms", 3)["cells"][0]["status"], "unfinished");
    let night = gate("--for 10m", 1);
    assert_eq!(each(&night["cells"], "status"), json!(["broke", "broke"]));
    let [one, two] = [0, 1].map(|cell| night["cells"][cell]["attempts"].as_array().unwrap());
    assert_eq!([one.len(), two.len()], [8, 8]);
    let start = |attempt: &Value| attempt["summary"]["started_unix_micros"].as_u64().unwrap();
    assert!(start(&one[1]) < start(&two[0]) && start(&two[1]) < start(&one[2]));
    let metrics = &night["cells"][0]["comparison"]["metrics"];
    let tolerance = |name| &entry(metrics, "name", name)["tolerance"];
    assert_eq!(
        ["latency_p50_seconds/writes", "latency_p99_seconds/writes"].map(tolerance),
        [0.07, 0.8]
    );
    assert_has(
        &sandbox.read("out/summary.md"),
        "--tolerance 7% --tolerance latency_p99_seconds=80% --for",
    );

    for (tolerance, message) in [
        ("p99=5% --for 1m", "unknown metric or signal `p99`"),
        ("latency_p99_seconds=5%", "add --for"),
    ] {
        let line = format!("nightly kv.toml --baseline duration=1s --tolerance {tolerance}");
        assert_has(
            &sandbox
                .faultgauge(&Vec::from_iter(line.split(' ')))
                .expect(2)
                .stderr,
            message,
        );
    }
}

#[test]
fn a_suite_with_a_time_of_its_own_is_a_gate_that_says_early_when_that_is_too_short() {
    let sandbox = sandbox("for = \"1ms\"\n[case.one]\nscenario = \"kv.toml\"");
    let gate = |more: &str, code| {
        let sides = "--set cluster.config.defect=forget --baseline cluster.config.defect=none";
        let line = format!("nightly suite.toml {sides} --out out {more}");
        crate::common::faultgauge(&sandbox, &line, code).stderr
    };
    // Each time allows for one run, and the pace is known after a pair.
    let warnings = [(); 3].map(|()| gate("", 3).contains("cannot show in time"));
    assert_eq!(warnings, [false, false, true]);
    assert!(!gate("--for 10m", 1).contains("cannot show in time"));
}

#[test]
fn a_build_that_lacks_a_feature_is_skipped_in_plain_sight() {
    let sandbox = sandbox(
        &[
            HEALTHY,
            "[case.needy]\nscenario = \"needy.toml\"\nmatrix.dist = \"build\"",
        ]
        .concat(),
    );
    let feature = "[artifact.server]\nmaven = \"org.example:kv:{version}\"\ndist = 'kv\\.jar$'\n\
        [feature.wings]\nabout = \"wings\"\nartifact = \"server\"\ncontains = \"Wings.class\"";
    sandbox.write(
        "winged.toml",
        format!("{}\n{feature}", sandbox.read("fixture.toml")),
    );
    let scenario = sandbox
        .read("kv.toml")
        .replace("fixture.toml", "winged.toml");
    sandbox.write("needy.toml", format!("requires = \"wings\"\n{scenario}"));
    std::fs::create_dir(sandbox.path("build")).unwrap();
    let empty_zip = [b"PK\x05\x06".as_slice(), &[0; 18]].concat();
    sandbox.write("build/kv.jar", empty_zip);
    let night = results(&sandbox, "nightly suite.toml --out out", 0);
    assert_eq!(
        each(&night["cells"], "status"),
        json!(["passed", "skipped"])
    );
    assert_has(&sandbox.read("out/junit.xml"), "<skipped");
    assert_has(&sandbox.read("out/summary.md"), "| skip | skipped |");
    assert_has(&sandbox.read("out/index.html"), "needs wings");
}

#[test]
fn a_mistake_in_any_cell_is_found_before_the_first_one_starts() {
    let expect = "scenario = \"kv.toml\"\n[[case.bad.expect]]\nlink = \"https://example.org\"";
    for (case, complaint) in [
        (
            "scenario = \"gone.toml\"".to_owned(),
            "suite.toml:4: case.bad.scenario",
        ),
        (
            "scenario = \"kv.toml\"\nrepeat = 0".to_owned(),
            "suite.toml:5: case.bad.repeat",
        ),
        (
            "scenario = \"kv.toml\"\nmatrix.version = [2.10]".to_owned(),
            "in quotes",
        ),
        (
            "scenario = \"kv.toml\"\nmatrix.load.typo.rate = \"1/s\"".to_owned(),
            "unknown load `typo`",
        ),
        (
            format!("{expect}\nchecks = [\"typo\"]"),
            "unknown check `typo`",
        ),
        (
            format!("{expect}\nchecks = \"no-lost-writes\"\nwhen.typo = 1"),
            "unknown setting `typo`",
        ),
    ] {
        let sandbox = sandbox(&format!("{HEALTHY}[case.bad]\n{case}"));
        let ran = sandbox
            .faultgauge(&["nightly", "suite.toml", "--out", "out"])
            .expect(2);
        assert_has(&ran.stderr, "suite.toml:");
        assert_has(&ran.stderr, complaint);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn the_built_in_suites_are_valid() {
    let ran = Sandbox::new()
        .faultgauge(&["check", "known-bugs", "fluss/nightly"])
        .expect(0);
    assert_has(&ran.stdout, "fluss/nightly: a valid suite");
}

#[test]
fn two_nights_share_a_history_and_keep_neither_secrets_nor_markup() {
    let odd = r#""../<b>|`x`$(y)\u001b[31m""#;
    let sandbox = sandbox(&format!("{HEALTHY}matrix.about = [{odd}]"));
    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/hush?key=hush", collector.local_addr().unwrap());
    let night = |out: &str| {
        let mut night = sandbox.command(&["nightly", "suite.toml", "--history", "h", "--out", out]);
        night
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint)
            .env("OTEL_EXPORTER_OTLP_HEADERS", "key=hush")
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", "100");
        let ran = finish(&mut night).expect(0);
        assert_has(&ran.stderr, "OTLP export");
        let said = ran.stdout + &ran.stderr;
        assert!(!said.contains("hush") && !said.contains('\x1b'), "{said}");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| night("a"));
        night("b");
    });
    assert_eq!(History::read(&sandbox.path("h")).unwrap().entries.len(), 2);
    for file in walkdir::WalkDir::new(sandbox.path(""))
        .into_iter()
        .flatten()
    {
        let text =
            String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default()).into_owned();
        assert!(!text.contains("hush"), "{file:?}");
        if file
            .path()
            .extension()
            .is_some_and(|ending| ["html", "xml", "md"].iter().any(|it| ending == *it))
        {
            assert!(
                !text.contains("../<b>") && !text.contains('\x1b'),
                "{file:?}"
            );
        }
    }
    assert!(
        sandbox
            .path("a/01-fine-about-..--b---x---y---31m/run-1")
            .is_dir()
    );
}
