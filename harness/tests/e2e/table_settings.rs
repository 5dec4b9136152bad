//! Settings of a table under which a correct server would seem wrong.

use crate::common::{Sandbox, assert_has};

#[test]
fn table_settings_that_would_mislead_are_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let puts = r#"op = "put""#;
    let overwrites = r#"op = "put", keys = 5"#;
    let appends = r#"op = "append", client = "java:1.0.0""#;
    let check = |data: &str, load: &str, more: &str| {
        let scenario = format!(
            "duration = \"5s\"\ncluster.system = \"fluss\"\ndata.t = {{ {data} }}\n\
             load.it = {{ {load}, data = \"t\", rate = \"5/s\" }}\n{more}"
        );
        sandbox.write("my.toml", scenario);
        sandbox.faultgauge(&["check", "my.toml"])
    };
    let first_row = r#"config.table.merge-engine = "FIRST_ROW""#;
    let unknown_engine = r#"config.table.merge-engine = "oldest""#;
    let automatic =
        |name| format!(r#"partitions = ["{name}"], config.table.auto-partition.enabled = true"#);
    for (data, load, message) in [
        (
            r#"config.table.datalake.format = "delta""#,
            puts,
            "paimon, iceberg",
        ),
        (r#"config.table.kv.format = "indexed""#, puts, "compacted"),
        (
            "config.table.kv.format-version = 3",
            puts,
            "versions 1 and 2",
        ),
        (r#"config.bucket.key = "v""#, puts, "`bucket_key` instead"),
        ("config.table.replication.factor = 1", puts, "`replicas`"),
        (unknown_engine, overwrites, "check.no-lost-writes = false"),
        (
            r#"log = true, config.table.log.ttl = "30 s""#,
            appends,
            "delete rows",
        ),
        (
            &automatic("20200101"),
            puts,
            "drop the partition `20200101`",
        ),
    ] {
        let ran = check(data, load, "").expect(2);
        assert_has(&ran.stderr, "my.toml:3: ");
        assert_has(&ran.stderr, message);
    }
    let delta = r#"cluster.config.datalake.format = "delta""#;
    assert_has(&check("", puts, delta).expect(2).stderr, "\"delta\"");

    for (system, op) in [("etcd", "put"), ("kafka", "append")] {
        let scenario = format!(
            "duration = \"5s\"\ncluster.system = \"{system}\"\n\
             data.t = {{ partitions = [\"a\"], log = {} }}\n\
             load.it = {{ op = \"{op}\", data = \"t\", rate = \"5/s\" }}",
            op == "append"
        );
        sandbox.write("other.toml", scenario);
        let ran = sandbox.faultgauge(&["check", "other.toml"]).expect(2);
        assert_has(&ran.stderr, "has no partitions");
    }

    check(unknown_engine, overwrites, "check.no-lost-writes = false").expect(0);
    for (data, load) in [
        (unknown_engine, puts),
        (first_row, overwrites),
        (r#"config.table.merge-engine = "aggregation""#, overwrites),
        (r#"config.table.datalake.format = "hudi""#, overwrites),
        ("config.table.kv.format-version = 1", puts),
        (r#"config.table.log.ttl = "30 s""#, puts),
        (r#"log = true, config.table.log.ttl = "1d""#, appends),
        (&automatic("29990101"), puts),
    ] {
        check(data, load, "").expect(0);
    }
}
