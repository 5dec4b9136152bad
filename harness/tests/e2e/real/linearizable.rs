//! The check of linearizability on real etcd, with a member cut from its peers but not from clients.

use crate::common::{Desk, assert_has, failed_checks};

fn verify_the_export(desk: &Desk, code: i32) -> String {
    desk.faultgauge(&["export", "out", "--to", "export"])
        .expect(0);
    desk.faultgauge(&["verify", "export/history.jsonl"])
        .expect(code);
    desk.read("export/history.jsonl")
}

#[test]
fn normal_reads_pass() {
    let desk = Desk::for_cluster();
    let summary = desk.run(&["etcd/linearizable"], 0);
    assert!(summary["loads"][0]["unknown"].as_u64().unwrap() > 0);
    let history = verify_the_export(&desk, 0);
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
    let desk = Desk::for_cluster();
    let stale = "load.clients.op={ put = 1, cas = 1, get-serializable = 2 }";
    let summary = desk.run(&["etcd/linearizable", "--set", stale], 1);
    assert_eq!(failed_checks(&summary), ["linearizable"]);
    assert_has(&desk.read("out/report.html"), "is stale");
    verify_the_export(&desk, 1);
}

#[test]
fn a_check_with_no_history_to_look_at_is_refused() {
    let args = ["run", "etcd/tour", "--set", "check.linearizable=true"];
    assert_has(
        &Desk::new().faultgauge(&args).expect(2).stderr,
        "both writes and reads a few `keys`",
    );
}
