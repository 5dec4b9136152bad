//! The printed Job, under the real Job controller.

use std::fs;

use serde_json::json;

use super::cluster::Cluster;
use crate::common::{assert_has, finish};

#[test]
fn a_hunt_of_three_shards_merges_into_one_report_and_a_lost_shard_is_run_again() {
    let cluster = Cluster::start();
    cluster.add_own_image();
    let (claim, sandbox) = (cluster.add_claim("faultgauge-results"), &cluster.sandbox);
    let pool = r#"
        patience = "4s"
        timeouts = ["300ms"]
        cluster.system = "store.toml"
        data.things = {}
        load.writes = { op = "put", data = "things", rate = "20/s", timeout = "1s" }
        pool.kill = { fault = "kill", nodes = "1:server" }
    "#;
    sandbox.write("pool.toml", pool);
    for name in ["pool.toml", "store.toml", "store.py", "web.py"] {
        fs::copy(sandbox.path(name), claim.join(name)).unwrap();
    }
    let run_job = |flags: &str| {
        let line = format!(
            "hunt pool.toml --for 40s --repeat 3 --label 'note=$(JOB) $$ \"a b\"' --job 3 --out=night {flags}"
        );
        sandbox.write(
            "job.yaml",
            finish(&mut cluster.faultgauge(&line)).expect(0).stdout,
        );
        let job = cluster.kubectl("create -o name -f job.yaml");
        cluster.kubectl(&format!("wait --timeout 3m --for=condition=Complete {job}"));
        cluster.get(&job)["status"]["completedIndexes"].take()
    };
    let report = |code: i32| {
        let ran =
            finish(&mut cluster.faultgauge("report volumes/faultgauge-results/night")).expect(code);
        (
            ran.stdout,
            sandbox.json("volumes/faultgauge-results/night/hunt.json"),
        )
    };

    assert_eq!(run_job(""), "0-2");
    let (_, hunt) = report(0);
    assert_eq!(
        (&hunt["shards"], &hunt["reach"]["clusters"]),
        (&json!([1, 2, 3]), &json!(3))
    );
    assert_eq!(hunt["labels"]["note"], "$(JOB) $$ \"a b\"");

    // As a shard leaves it that dies before its time is up.
    let mut cut_off = sandbox.json("volumes/faultgauge-results/night/2/hunt.json");
    assert_eq!(cut_off["unfinished_shards"], json!([]));
    cut_off["unfinished_shards"] = json!([2]);
    fs::write(claim.join("night/2/hunt.json"), cut_off.to_string()).unwrap();
    assert_has(&report(3).0, "Unfinished shards: 2/3.");
    fs::remove_dir_all(claim.join("night/2")).unwrap();
    assert_has(&report(3).0, "Missing shards: 2/3.");
    assert_eq!(run_job("--shard 2/3"), "0");
    assert_eq!(report(0).1["shards"], json!([1, 2, 3]));
}
