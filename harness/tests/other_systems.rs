//! Runs on real etcd.

mod common;

use std::sync::{Mutex, MutexGuard, PoisonError};

use common::{Desk, total};
use serde_json::Value;

/// Clusters take turns, so that none starves another.
fn desk() -> (Desk, MutexGuard<'static, ()>) {
    static MACHINE: Mutex<()> = Mutex::new(());
    (
        Desk::new(),
        MACHINE.lock().unwrap_or_else(PoisonError::into_inner),
    )
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_etcd_tour_passes_and_each_put_is_one_proposal() {
    let (desk, _turn) = desk();
    let summary = desk.run(&["etcd/tour"], 0);
    assert!(
        summary["system"]["version"]
            .as_str()
            .unwrap()
            .starts_with("3.")
    );
    assert_eq!(summary["writes"]["lost"], 0);
    let writes = &summary["loads"][0];
    let (ok, unknown) = (number(&writes["ok"]), number(&writes["unknown"]));
    assert!(ok > 1000.0, "{writes}");
    // Puts may be in flight at the end. Elections and the control client's puts add a few.
    let proposals = total(&summary, "metadata_writes");
    assert!(
        (ok - 100.0..ok + unknown + 50.0).contains(&proposals),
        "{proposals} proposals for {writes}"
    );
}
