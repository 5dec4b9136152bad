//! `run --bisect`, under git itself.

use std::process::Command;

use crate::common::{FIXTURE, Sandbox, assert_has, finish};

/// It shows in every other run.
const BUG: &str = r#"
tally = Path(__file__).with_name("tally")
with tally.open("a") as file:
    file.write("x")
if len(tally.read_text()) % 2 == 0:
    SETTINGS["defect"] = "forget"
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "kv.toml",
        format!("failure_rate = \"90%\"\nduration = \"500ms\"\n{FIXTURE}"),
    );
    sandbox
}

fn git(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("LC_ALL", "C"),
    ]);
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
    finish(git.args(args).current_dir(sandbox.path("")))
        .expect(0)
        .stdout
}

#[test]
fn git_finds_the_bad_commit_past_one_that_does_not_start() {
    let sandbox = sandbox();
    let server = sandbox.read("server.py");
    git(&sandbox, &["init"]);
    for commit in 0..=8 {
        let change = match commit {
            4 => "\nSETTINGS[\"defect\"] = \"stillborn\"\n",
            6.. => BUG,
            _ => "",
        };
        sandbox.write(
            "server.py",
            server.replace(
                "\nSTORE = ",
                &format!("\n# Build {commit}{change}\nSTORE = "),
            ),
        );
        git(&sandbox, &["add", "server.py"]);
        git(&sandbox, &["commit", "-m", &format!("build {commit}")]);
    }
    git(&sandbox, &["bisect", "start", "HEAD", "HEAD~8"]);
    let faultgauge = env!("CARGO_BIN_EXE_faultgauge");
    let said = git(
        &sandbox,
        &[
            "bisect", "run", faultgauge, "run", "kv.toml", "--bisect", "--out", "out",
        ],
    );
    for line in ["SKIP: ", "GOOD: 2 of 2 runs passed.", "BAD: run 2 failed."] {
        assert_has(&said, line);
    }
    assert_eq!(
        git(&sandbox, &["log", "-1", "--format=%s", "bisect/bad"]),
        "build 6\n"
    );
}

#[test]
fn only_a_failed_check_makes_a_commit_bad() {
    let sandbox = sandbox();
    for (more, code, message) in [
        ("--dist not-built", 125, "cannot open not-built"),
        ("--for 1ms", 125, "seed"),
        ("--set load.writes.rate=fast", 128, "fast"),
        ("--set failure_rate=0%", 128, "7 of 10"),
        ("--no-such-flag", 128, "--no-such-flag"),
    ] {
        let line = format!("run kv.toml --bisect {more}");
        assert_has(
            &sandbox
                .faultgauge(&Vec::from_iter(line.split(' ')))
                .expect(code)
                .stderr,
            message,
        );
    }
}
