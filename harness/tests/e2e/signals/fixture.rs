//! What holds for the sources of any system.

use crate::common::{FIXTURE, Sandbox, assert_has, entry};

/// Each server's gauge is what `gauge.sh` prints for its id and the setting `place`.
fn sandbox_with_gauge(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("gauge.sh", script);
    let source = r#"
        [source.own]
        roles = ["server"]
        every = "100ms"
        command = ["sh", "{here}/gauge.sh", "{id}", "{config.place}"]
        read.prometheus.series = ["backlog"]
        [signal.backlog]
        title = "backlog"
        kind = "gauge"
        series = "backlog""#;
    let system = sandbox.read("fixture.toml") + source;
    sandbox.write(
        "fixture.toml",
        system.replace("[config]", "[config]\nplace = 'usual'"),
    );
    let check = "[check]\nempty = { measure = 'backlog', max = 0 }";
    sandbox.write("s.toml", format!("duration = '2s'{FIXTURE}{check}"));
    sandbox
}

#[test]
fn a_source_follows_a_setting_and_a_server_without_the_gauge_is_missing() {
    let sandbox = sandbox_with_gauge(
        r#"case $1-$2 in
            2-hidden) echo other 0 ;;
            *-full) echo backlog 3 ;;
            *) echo backlog 0 ;;
        esac"#,
    );
    let run = |place: &str, code| {
        let place = format!("cluster.config.place={place}");
        sandbox.run(
            &["s.toml", "--set", "cluster.nodes.server=3", "--set", &place],
            code,
        )
    };
    assert!(sandbox.run(&["s.toml"], 0)["incomplete_signals"]["backlog"].is_null());
    assert_eq!(
        entry(&run("full", 1)["checks"], "name", "empty")["value"],
        9.0
    );
    let missing = &run("hidden", 3)["incomplete_signals"]["backlog"];
    assert_has(missing.as_str().unwrap(), "server-2");
}

#[test]
fn the_shared_folder_exists_before_a_server_starts() {
    let sandbox = Sandbox::new();
    let needs_it = "initialize = ['test', '-d', '{shared}']\nready =";
    sandbox.write(
        "fixture.toml",
        sandbox.read("fixture.toml").replace("ready =", needs_it),
    );
    sandbox.write("s.toml", format!("duration = '1s'{FIXTURE}"));
    sandbox.run(&["s.toml"], 0);
}
