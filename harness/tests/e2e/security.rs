//! TLS and credentials for the HTTP driver, on a server that repeats every secret.

use std::process::Command;

use crate::common::{FIXTURE, Ran, Sandbox, assert_has, finish};

const PASSWORD: &str = "s3cret \"horse\"";
/// `app` and that password, in base64.
const BASIC: &str = "YXBwOnMzY3JldCAiaG9yc2Ui";
const TOKEN: &str = "t0ken-battery";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.serve_with(
        include_str!("fixture/guarded.py"),
        &[("[config]", "[config]\nkeys = '{here}'")],
    );
    let system = sandbox.read("fixture.toml");
    sandbox.write(
        "fixture.toml",
        system.split("[log.refused]").next().unwrap(),
    );
    for prefix in ["", "other-"] {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=store.test \
             -addext subjectAltName=DNS:store.test -addext basicConstraints=CA:FALSE \
             -keyout {prefix}key.pem -out {prefix}cert.pem"
        );
        finish(
            Command::new("openssl")
                .args(words.split(' '))
                .current_dir(sandbox.path("")),
        )
        .expect(0);
    }
    sandbox.write("accepted", format!("Basic {BASIC}\nBearer {TOKEN}\n"));
    sandbox.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let secured = "tls = { ca = 'cert.pem', name = 'store.test' }
        auth = { user = 'app', password = { env = 'STORE_PASSWORD' } }\n[data]";
    sandbox.write(
        "test.toml",
        format!("duration = '500ms'\n{}", FIXTURE.replace("[data]", secured)),
    );
    sandbox
}

/// Nothing that it prints or leaves behind has a secret in it.
fn run(sandbox: &Sandbox, password: &str, settings: &[&str]) -> Ran {
    let _ = std::fs::remove_dir_all(sandbox.path("out"));
    let mut command = sandbox.command(&["run", "test.toml", "--out", "out"]);
    command.args(settings.iter().flat_map(|it| ["--set", it]));
    let ran = finish(command.env("STORE_PASSWORD", password));
    let mut texts = vec![
        ran.stdout.clone(),
        ran.stderr.clone(),
        sandbox.faultgauge(&["explain", "out"]).stdout,
    ];
    let mut folders = vec![sandbox.path("out")];
    while let Some(path) = folders.pop() {
        folders.extend(
            path.read_dir()
                .into_iter()
                .flatten()
                .map(|it| it.unwrap().path()),
        );
        texts.extend(std::fs::read(&path).map(|it| String::from_utf8_lossy(&it).into_owned()));
    }
    for secret in ["s3cret", BASIC, TOKEN] {
        assert_eq!(
            texts.iter().find(|it| it.contains(secret)),
            None,
            "{secret}"
        );
    }
    ran
}

#[test]
fn a_password_or_a_token_opens_the_server_and_is_kept_nowhere() {
    let sandbox = sandbox();
    run(&sandbox, PASSWORD, &[]).expect(0);
    assert_has(
        &sandbox.read("out/nodes/server-1/server.log"),
        "came with Basic ******",
    );
    run(
        &sandbox,
        "",
        &["cluster.auth={ token = { file = 'token' } }"],
    )
    .expect(0);
    assert_has(
        &sandbox.read("out/nodes/server-1/server.log"),
        "came with Bearer ******",
    );
}

#[test]
fn what_keeps_a_client_out_is_named_before_any_load() {
    let sandbox = sandbox();
    for (password, settings, code, words) in [
        ("s3cret but wrong", &[][..], 4, "http-401"),
        (
            PASSWORD,
            &["cluster.tls.ca=other-cert.pem"],
            4,
            "certificate",
        ),
        (
            PASSWORD,
            &["cluster.tls.name=another.test"],
            4,
            "another.test",
        ),
        ("", &[], 2, "STORE_PASSWORD has no text"),
        (PASSWORD, &["cluster.tls.ca=token"], 2, "cluster.tls.ca"),
    ] {
        let ran = run(&sandbox, password, settings).expect(code);
        assert_has(&ran.stderr, words);
        assert!(!ran.stderr.contains("the run begins"), "{}", ran.stderr);
    }
    let written = sandbox
        .read("test.toml")
        .replace("{ env = 'STORE_PASSWORD' }", "'as it is'");
    sandbox.write("test.toml", written);
    assert_has(
        &run(&sandbox, "", &[]).expect(2).stderr,
        "a secret is never written here",
    );
}

#[test]
fn a_server_that_asks_for_a_certificate_gets_the_clients_own() {
    let sandbox = sandbox();
    let asks = "cluster.config.clients=other-cert.pem";
    run(&sandbox, PASSWORD, &[asks]).expect(4);
    let own = [
        "cluster.tls.cert=other-cert.pem",
        "cluster.tls.key=other-key.pem",
    ];
    run(&sandbox, PASSWORD, &[asks, own[0], own[1]]).expect(0);
}
