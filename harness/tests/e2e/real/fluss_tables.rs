//! Users' own tables on real Fluss. The native driver reads back what a client has written, and the
//! client follows what the driver has written, so each encoding is held against the other's.

use crate::common::{Sandbox, assert_has, entry};

const SCALARS: [&str; 24] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(5, 2)",
    "DECIMAL(18, 0)",
    "DECIMAL(38, 10)",
    "CHAR(3)",
    "CHAR(36)",
    "STRING",
    "BINARY(2)",
    "BINARY(16)",
    "BYTES",
    "DATE",
    "TIME",
    "TIME(3)",
    "TIMESTAMP(0)",
    "TIMESTAMP(3)",
    "TIMESTAMP(6)",
    "TIMESTAMP_LTZ(3)",
    "TIMESTAMP_LTZ(6)",
];
const HEAD: &str =
    "duration = '3s'\ncluster = { system = 'fluss', nodes = { tablet = 1 }, auth = true }\n";

fn load(name: &str, op: &str, data: &str, rest: &str) -> String {
    format!(
        "load.{name} = {{ op = {op}, data = '{data}', rate = '40/s', timeout = '20s'{rest} }}\n"
    )
}

fn passes(scenario: &str, client: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("test.toml", format!("{HEAD}{scenario}"));
    let summary = sandbox.run(&["test.toml", "--client", client], 0);
    for check in ["no-lost-writes", "no-wrong-reads"] {
        assert_eq!(entry(&summary["checks"], "name", check)["verdict"], "pass");
    }
    for load in summary["loads"].as_array().unwrap() {
        assert!(
            load["ok"].as_u64().unwrap() > 0 && load["failed"] == 0 && load["unknown"] == 0,
            "{load}"
        );
    }
}

/// Every type, alone and nested, with every operation, in both directions.
fn tables_suit(client: &str, further: &[&str]) {
    let nested = |it: &&str| {
        [
            it.to_string(),
            format!("ARRAY<{it}>"),
            format!("MAP<STRING, ROW<a {it}, b INT>>"),
        ]
    };
    let types = SCALARS.iter().chain(further).flat_map(nested).enumerate();
    let columns = String::from_iter(types.map(|(place, it)| format!(", c{place} = '{it}'")));
    let columns = format!("buckets = 2, columns = {{ a = 'STRING', b = 'INT'{columns} }}");
    let engine = |name: &str| {
        format!(
            "buckets = 1, columns = {{ k = 'BIGINT', n = 'BIGINT', v = 'STRING' }}, config.'table.merge-engine' = '{name}'"
        )
    };
    let mut text = format!(
        "data.wide = {{ {columns}, primary_key = ['a', 'b'], bucket_key = 'a' }}
        data.log = {{ {columns}, log = true }}
        data.parted = {{ buckets = 2, partitions = ['x', 'y'] }}
        data.first = {{ {} }}
        data.newest = {{ {}, config.'table.merge-engine.versioned.ver-column' = 'n' }}
        data.sums = {{ {}, aggregate.n = 'sum' }}\n",
        engine("first_row"),
        engine("versioned"),
        engine("aggregation")
    );
    for (name, rest) in [("own", ""), ("native", ", client = 'native'")] {
        let mix =
            "{ put = 3, update = 2, delete = 1, lookup = 1, prefix-lookup = 1, changelog = 1 }";
        text += &load(&format!("{name}-wide"), mix, "wide", rest);
        text += &load(
            &format!("{name}-log"),
            "{ append = 3, scan = 1 }",
            "log",
            rest,
        );
    }
    text += &load(
        "parted",
        "{ put = 3, delete = 1, changelog = 1 }",
        "parted",
        "",
    );
    text += &load("nodes", "{ server-nodes = 1, table-info = 1 }", "wide", "");
    // The Python client has no such call, and the Rust client needs a newer server for it.
    let counter = if !client.starts_with("java") {
        ", client = 'native'"
    } else {
        ""
    };
    text += &load("counts", "'row-count'", "wide", counter);
    for data in ["first", "newest", "sums"] {
        text += &load(
            data,
            "{ put = 3, lookup = 1, changelog = 1 }",
            data,
            ", keys = 10",
        );
    }
    passes(&text, client);
}

#[test]
fn tables_suit_the_java_client() {
    tables_suit(
        "java:0.9.1-incubating",
        &["TIMESTAMP(9)", "ARRAY<MAP<INT, ARRAY<BYTES>>>"],
    );
}

#[test]
fn tables_suit_the_python_client() {
    tables_suit("python:1.0.0", &[]);
}

#[test]
fn tables_suit_the_rust_client() {
    tables_suit("rust:1.0.0", &["TIMESTAMP(9)"]);
}

#[test]
fn a_key_of_each_type_is_found_where_the_java_client_has_put_it() {
    let table = |(place, kind): (usize, &&str)| {
        let columns = format!(
            "columns = {{ a = '{kind}', b = 'BIGINT', v = 'STRING' }}, primary_key = ['a', 'b']"
        );
        format!("data.t{place} = {{ buckets = 3, {columns} }}\n")
            + &load(&format!("t{place}"), "'put'", &format!("t{place}"), "")
    };
    passes(
        &String::from_iter(SCALARS.iter().enumerate().map(table)),
        "java:1.0.0",
    );
}

#[test]
fn a_wrong_password_ends_the_run_before_any_load() {
    let sandbox = Sandbox::new();
    let other = r#"cluster.config.'security.sasl.plain.jaas.config'='org.apache.fluss.security.auth.sasl.plain.PlainLoginModule required user_faultgauge="other";'"#;
    sandbox.write(
        "test.toml",
        format!("{HEAD}data.t = {{}}\n{}", load("t", "'put'", "t", "")),
    );
    let ran = sandbox
        .faultgauge(&["run", "test.toml", "--set", other])
        .expect(4);
    assert_has(&ran.stderr, "Authentication");
    assert!(!ran.stderr.contains("the run begins"), "{}", ran.stderr);
}

#[test]
fn the_staging_scenario_passes() {
    let summary = Sandbox::new().run(&["fluss/staging"], 0);
    for check in [
        "no-lost-writes",
        "scans-are-exact",
        "replicas-agree",
        "leader-in-isr",
    ] {
        assert_eq!(entry(&summary["checks"], "name", check)["verdict"], "pass");
    }
}
