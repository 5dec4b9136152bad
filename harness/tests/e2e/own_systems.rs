//! What a user's own system file can and cannot say.

use crate::common::{FIXTURE, Sandbox, WRITTEN, assert_has, entry};

#[test]
fn each_piece_of_the_guide_is_in_the_example() {
    let guide = include_str!("../../../docs/adding-a-system.md");
    let example = [
        include_str!("../../../examples/redis/redis.toml"),
        include_str!("../../../examples/redis/crash.toml"),
    ]
    .concat();
    let blocks = guide.split("```toml\n").skip(1);
    let lines: Vec<&str> = blocks
        .flat_map(|block| block.lines().take_while(|line| *line != "```"))
        .collect();
    assert!(lines.len() > 30);
    lines.iter().for_each(|line| assert_has(&example, line));
}

#[test]
fn json_from_a_command_says_who_is_ready_and_who_leads() {
    let sandbox = Sandbox::new();
    // It is not ready when it is first asked, and the server with id 2 leads.
    let script = r#"echo asked >> asked
        echo "{\"asked\": $(wc -l < asked), \"id\": $1}" | sed 's/"asked": 1,/"asked": 0,/'"#;
    sandbox.write("state.sh", script);
    let role = r#"ready = { series = "asked" }
        leader = { series = "id", is = 2 }
        initialize = ["sh", "-c", "echo formatted; touch {data}/mark"]"#;
    let source = r#"
        [source.state]
        roles = ["server"]
        command = ["sh", "{here}/state.sh", "{id}"]
        read.json.series = { asked.at = "/asked", id.at = "/id" }"#;
    let system = sandbox
        .read("fixture.toml")
        .replace("ready = 'listening on'", role)
        + source;
    sandbox.write("fixture.toml", system);
    // The script calls a restarted server ready at once, which may end the run before any write.
    let step = "kill = { at = 'written.end', fault = 'kill', nodes = 'leader:server' }";
    let scenario = format!("duration = 'kill.end'{FIXTURE}[step]\n{WRITTEN}\n{step}");
    sandbox.write("s.toml", scenario);
    let summary = sandbox.run(&["s.toml", "--set", "cluster.nodes.server=3"], 0);
    assert_eq!(
        entry(&summary["faults"], "step", "kill")["nodes"][0],
        "server-2"
    );
    let log = sandbox.read("out/nodes/server-2/server.log");
    assert_eq!(log.matches("formatted").count(), 1, "{log}");

    let never = sandbox.read("fixture.toml").replace(
        r#"ready = { series = "asked" }"#,
        "ready = { series = \"id\", is = 9 }\nready_within = \"1s\"",
    );
    sandbox.write("fixture.toml", never);
    let ran = sandbox
        .faultgauge(&["run", "s.toml", "--out", "never"])
        .expect(4);
    assert_has(&ran.stderr, "was not ready within 1s");
}

#[test]
fn a_mistake_in_a_system_file_is_shown_at_its_line_with_the_fix() {
    let sandbox = Sandbox::new();
    for (system, right, wrong, expected) in [
        ("etcd", "{list.peers}", "{list.peer}", "`{list.peers}`"),
        ("etcd", "{name}=http", "{data}=http", "an item may hold"),
        (
            "etcd",
            "ready = { series",
            "ready = { serie",
            "unknown key `serie`",
        ),
        (
            "etcd",
            "\"etcd_server_is_leader\" }",
            "\"etcd_server_proposals_committed_total\" }",
            "not be `cluster_wide`",
        ),
        (
            "etcd",
            "{ path = \"/metrics\",",
            "{",
            "one of `path`, `send` and `command`",
        ),
        (
            "etcd",
            "program = \"etcd\"",
            "",
            "one of `maven` and `program`",
        ),
        (
            "etcd",
            "files.\"etcd.yaml\"",
            "files.\"{data}/../x\"",
            "must stay inside",
        ),
        (
            "etcd",
            "[artifact.etcd]",
            "config_line = '{key}'\n[artifact.etcd]",
            "`{key}` and `{value}`",
        ),
        ("kafka", "(?<from>", "(", "the lists `from` and `to`"),
        (
            "kafka",
            "leader = \"controller-leads\"",
            "",
            "a `role` that has a `leader`",
        ),
        (
            "kafka",
            "left = \"broker-fenced",
            "left = \"controller-leads",
            "name or number as `key`",
        ),
        (
            "kafka",
            "{ series = \"kafka_server_LeaderCount_Value",
            "{ series = \"kafka_raft_high_watermark",
            "not be `cluster_wide`",
        ),
        ("opensearch", "(?<list>", "(", "capture the `list`"),
        (
            "fluss",
            "{config.zookeeper.path.root}",
            "{config.root}",
            "its usual value under [config]",
        ),
        (
            "fluss",
            "{config.zookeeper.path.root}",
            "{config.bind.listeners}",
            "only a `command`",
        ),
        (
            "fluss",
            "average_over = \"60s\"\n",
            "average_over = \"1s\"\n",
            "from 5s to 1h",
        ),
        (
            "fluss",
            "log = \"tablet-left\"",
            "log = \"tablet-left\"\naverage_over = \"60s\"",
            "only with a gauge",
        ),
        (
            "fluss",
            "{ series = \"fluss_tabletserver_request_errorsPerSecond",
            "{ series = \"zk_zxid",
            "as the signal's own series does",
        ),
        (
            "fluss",
            "counted_by = \"fluss_coordinator_eventQueueTimeMs_count",
            "counted_by = \"zk_zxid",
            "as the signal's own series does",
        ),
        ("kafka", "by_bucket = true", "", "they need `by_bucket`"),
        (
            "kafka",
            "drop = \"create-topic\"",
            "drop = \"scan\"",
            "that is no create",
        ),
    ] {
        let text = sandbox.faultgauge(&["show", system]).stdout;
        assert_has(&text, right);
        sandbox.write("mine.toml", text.replacen(right, wrong, 1));
        let ran = sandbox.faultgauge(&["check", "mine.toml"]).expect(2);
        assert_has(&ran.stderr, expected);
        assert_has(&ran.stderr, "^");
    }
}

#[test]
fn a_server_that_is_not_installed_is_bad_input() {
    let sandbox = Sandbox::new();
    let etcd = sandbox.faultgauge(&["show", "etcd"]).stdout;
    sandbox.write(
        "mine.toml",
        etcd.replace("program = \"etcd\"", "program = \"no-such-etcd\""),
    );
    let tour = ["run", "etcd/tour", "--set", "cluster.system=mine.toml"];
    assert_has(&sandbox.faultgauge(&tour).expect(2).stderr, "with --dist");
    let in_empty_folder = [&tour[..], &["--dist", "."]].concat();
    assert_has(
        &sandbox.faultgauge(&in_empty_folder).expect(2).stderr,
        "has no file like",
    );
}
