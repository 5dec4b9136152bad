//! Whatever happens to a run, the heal command of each `exec` step is run.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::clusters::fixture;
use super::{run_until, write_scenario};
use crate::common::{Sandbox, assert_has, processes_of, wait_until};

/// The first word of each line of the trail, which then starts afresh.
fn take_trail(sandbox: &Sandbox) -> Vec<String> {
    let trail = sandbox.read("trail");
    sandbox.write("trail", "");
    let mut words: Vec<String> = (trail.lines())
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .collect();
    words.dedup_by(|next, last| next == "confirm" && last == "confirm");
    words
}

fn signal(pid: i32, signal: Signal) {
    kill(Pid::from_raw(pid), signal).unwrap();
}

#[test]
fn the_heal_runs_whichever_command_or_step_fails() {
    let sandbox = Sandbox::new();
    let (_server, cluster) = fixture(&sandbox);
    let never = r#"[step.other]
        at = "own.on"
        skip = true
        wait = { measure = "apart", min = 1 }
        timeout = "100ms""#;
    write_scenario(&sandbox, &format!("{cluster}\n{never}"));
    let cases: [(&[&str], &str, &[&str]); 5] = [
        (
            &[r#"step.own.inject=["sh", "-c", "echo no luck; exit 3"]"#],
            "(exit status: 3): no luck",
            &["heal"],
        ),
        (
            &[r#"step.own.inject=["sleep", "600"]"#, "step.own.timeout=2s"],
            "did not end within 2s",
            &["heal"],
        ),
        (
            &[r#"step.own.confirm=["false"]"#, "step.own.timeout=2s"],
            "the confirm command for server-7 failed",
            &["inject", "heal"],
        ),
        (
            &["step.other.skip=false", "step.own.for=10m"],
            "the trigger did not fire",
            &["inject", "confirm", "heal"],
        ),
        (
            &[r#"step.own.heal=["false"]"#],
            "the fault may still be in place",
            &["inject", "confirm"],
        ),
    ];
    for (settings, reason, trail) in cases {
        let mut args = vec!["test.toml"];
        args.extend(settings.iter().flat_map(|setting| ["--set", setting]));
        assert_has(sandbox.run(&args, 3)["reason"].as_str().unwrap(), reason);
        assert_eq!(take_trail(&sandbox), trail, "{reason}");
    }
}

#[test]
fn the_heal_runs_once_however_the_run_is_stopped() {
    let sandbox = Sandbox::new();
    let (_server, attached) = fixture(&sandbox);
    let launched = "[cluster]\nsystem = \"fixture.toml\"";
    let all_gone = || {
        wait_until("the run has gone", || {
            processes_of(&sandbox.path("out")).is_empty()
        })
    };
    for cluster in [&attached, launched] {
        write_scenario(&sandbox, cluster);
        for (how, code) in [
            (Signal::SIGINT, Some(130)),
            (Signal::SIGTERM, Some(130)),
            (Signal::SIGKILL, None),
        ] {
            let mut run = run_until(&sandbox, &["step.own.for=10m"], "own: injected");
            signal(run.id() as i32, how);
            assert_eq!(run.wait().unwrap().code(), code);
            if how == Signal::SIGKILL {
                all_gone();
            }
            assert_eq!(take_trail(&sandbox), ["inject", "confirm", "heal"], "{how}");
        }
    }

    // Both of faultgauge's processes die at once.
    write_scenario(&sandbox, &attached);
    let mut run = run_until(&sandbox, &["step.own.for=10m"], "own: injected");
    let mut both = processes_of(&sandbox.path("out"));
    both.sort_by_key(|pid| *pid == run.id() as i32);
    assert_eq!(both.len(), 2);
    both.into_iter()
        .for_each(|pid| signal(pid, Signal::SIGKILL));
    run.wait().unwrap();
    wait_until("it is healed", || sandbox.read("trail").contains("heal"));
    assert_eq!(take_trail(&sandbox), ["inject", "confirm", "heal"]);

    // An injection is broken off, and a heal may take longer than a lab is given to end.
    let slow = [
        r#"step.own.inject=["sh", "-c", "sleep 4; echo inject >> trail"]"#,
        r#"step.own.heal=["sh", "-c", "sleep 12; echo heal >> trail"]"#,
    ];
    let mut run = run_until(&sandbox, &slow, "own: run sh");
    signal(run.id() as i32, Signal::SIGINT);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(take_trail(&sandbox), ["heal"]);
}
