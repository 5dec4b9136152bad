//! The check of linearizability on real etcd, with a member cut from its peers but not from clients.

use crate::common::{Sandbox, assert_has, failed_checks};

fn verify_the_export(sandbox: &Sandbox, code: i32) -> String {
    sandbox
        .faultgauge(&["export", "out", "--to", "export"])
        .expect(0);
    sandbox
        .faultgauge(&["verify", "export/history.jsonl"])
        .expect(code);
    sandbox.read("export/history.jsonl")
}

#[test]
fn normal_reads_pass() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&["etcd/linearizable"], 0);
    assert!(summary["loads"][0]["unknown"].as_u64().unwrap() > 0);
    let history = verify_the_export(&sandbox, 0);
    for outcome in ["ok", "fail"] {
        let is_such =
            |line: &&str| line.contains("\"cas\"") && line.contains(&format!("\"{outcome}\""));
        assert!(
            history.lines().filter(is_such).count() > 0,
            "no cas was {outcome}"
        );
    }
}

#[test]
fn serializable_reads_are_stale() {
    let sandbox = Sandbox::new();
    let stale = "load.clients.op={ put = 1, cas = 1, get-serializable = 2 }";
    let summary = sandbox.run(&["etcd/linearizable", "--set", stale], 1);
    assert_eq!(failed_checks(&summary), ["linearizable"]);
    assert_has(&sandbox.read("out/report.html"), "is stale");
    verify_the_export(&sandbox, 1);
}

#[test]
fn a_check_with_no_history_to_look_at_is_refused() {
    let args = ["run", "etcd/tour", "--set", "check.linearizable=true"];
    assert_has(
        &Sandbox::new().faultgauge(&args).expect(2).stderr,
        "both writes and reads a few `keys`",
    );
}
