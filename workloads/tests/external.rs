//! Probes that behave, and probes that do not.

mod external_http_support;

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use external_http_support::{
    Caller, Seen, Server, closed_port, data, document_store, error, until, workload,
};
use faultgauge_record::{Clock, Event, Operations, SHED, Sink};
use faultgauge_workloads::external::{Probe, ProbeError};
use faultgauge_workloads::{Answer, Failure, Op, OpKind, Request, Workload};
use nix::time::ClockId;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const FIXTURE: &str = include_str!("external_http_support/probe.py");

#[derive(Default)]
struct Events(Mutex<Vec<Event>>);

impl Sink for Events {
    fn clock(&self) -> Clock {
        Clock::start()
    }

    fn event(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    fn operations(&self, _: Operations) {
        panic!("a probe records no operations");
    }
}

struct Running {
    probe: Probe,
    events: Arc<Events>,
    log: NamedTempFile,
}

async fn start(program: &str, script: &str) -> Result<Running, ProbeError> {
    let (events, log) = (Arc::<Events>::default(), NamedTempFile::new().unwrap());
    let mut command = Command::new(program);
    command.args(["-c", script]);
    let probe = Probe::start("fixture", command, log.path(), events.clone()).await?;
    Ok(Running { probe, events, log })
}

async fn fixture() -> Running {
    start("python3", FIXTURE).await.unwrap()
}

fn load(ops: &[&str]) -> Workload {
    let op = |name: &&str| Op {
        name: (*name).to_owned(),
        kind: match *name {
            "put" => OpKind::Write,
            "create" => OpKind::Create,
            name if name.starts_with("get") => OpKind::Read,
            _ => OpKind::Update,
        },
        needs_data: true,
        needs_partitions: false,
    };
    workload(ops.iter().map(op).collect(), data("orders"))
}

impl Running {
    async fn open(&self, load: Workload, endpoint: &str) -> Result<Caller, Failure> {
        Caller::connect(&self.probe, load, vec![endpoint.to_owned()]).await
    }

    fn received(&self, kind: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.log.path()).unwrap();
        let messages = log.lines().flat_map(serde_json::from_str::<Value>);
        messages.filter(|message| message["type"] == kind).collect()
    }

    fn events(&self) -> Vec<Event> {
        self.events.0.lock().unwrap().clone()
    }
}

/// Checks all that follows from a failure, and gives its reason and the end of the log.
async fn failure_after(op: &str) -> (String, Vec<String>) {
    let running = fixture().await;
    let mut caller = running.open(load(&[op]), "up").await.unwrap();
    assert_eq!(error(&caller.ask(op).await), ("probe-failed", false));
    assert_eq!(error(&caller.ask(op).await), ("probe-failed", true));
    assert!(running.open(load(&[op]), "up").await.is_err());
    assert!(!running.probe.responds().await);
    until(|| has_ended(running.probe.pid())).await;
    match &running.events()[..] {
        [
            Event::ClientFailed {
                client,
                reason,
                log_tail,
            },
        ] if client == "fixture" => (reason.clone(), log_tail.clone()),
        other => panic!("{other:?}"),
    }
}

fn has_ended(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[tokio::test]
async fn each_kind_of_answer_comes_back_once() {
    let running = fixture().await;
    let ops = ["answer-twice", "put", "get", "create", "refuse", "fail"];
    let mut caller = running.open(load(&ops), "up").await.unwrap();
    assert_eq!(caller.ask("answer-twice").await, Answer::Done);
    assert_eq!(caller.ask("put").await, Answer::Done);
    assert_eq!(caller.ask("get").await, Answer::Value(None));
    assert_eq!(caller.ask("create").await, Answer::Exists);
    assert_eq!(error(&caller.ask("refuse").await), ("NotLeader", true));
    assert_eq!(error(&caller.ask("fail").await), ("Network", false));
    assert_eq!(running.events(), []);
}

#[tokio::test]
async fn messages_carry_what_a_client_needs() {
    let running = fixture().await;
    let mut load = load(&["put"]);
    load.data.as_mut().unwrap().partitions = Some(vec!["old".into(), "new".into()]);
    load.config.insert("retries".into(), "0".into());
    let mut caller = running.open(load, "n1:9123").await.unwrap();
    let request = Request {
        bucket: Some(3),
        ..caller.request("put")
    };
    caller.answer(request).await;

    let data = json!({"name": "orders", "buckets": 2, "replicas": 3,
        "partitions": ["old", "new"], "log": false, "config": {}});
    let open = json!({"type": "open", "client": 1, "bootstrap": ["n1:9123"], "ops": ["put"],
        "data": data, "acks": -1, "batch_delay_ms": 5, "timeout_ms": 2000,
        "config": {"retries": "0"}});
    assert_eq!(running.received("open"), [open]);
    let requests = running.received("request");
    let request = json!({"type": "request", "client": 1, "id": 1, "op": "put", "key": 42,
        "value": "7:", "partition": "new", "bucket": 1,
        "deadline_monotonic_ms": requests[0]["deadline_monotonic_ms"].as_u64().unwrap()});
    assert_eq!(requests, [request]);
    let now = Duration::from(ClockId::CLOCK_MONOTONIC.now().unwrap()).as_millis() as u64;
    let deadline = requests[0]["deadline_monotonic_ms"].as_u64().unwrap();
    assert!((now..now + 121_000).contains(&deadline));
}

#[tokio::test]
async fn every_open_is_closed_and_late_answers_are_harmless() {
    let running = fixture().await;
    drop(running.open(load(&["put"]), "up").await.unwrap());
    let failed = running.open(load(&["put"]), "down").await.err();
    assert_eq!(failed, Some(Failure::refused("Network", "no route")));
    tokio::select! {
        _ = running.open(load(&["put"]), "silent") => panic!("it was never opened"),
        () = until(|| running.received("open").len() == 3) => {}
    }
    until(|| running.received("close").len() == 3).await;
    assert!(running.probe.responds().await);
}

#[tokio::test]
async fn a_stuck_client_and_a_stalled_harness_are_not_a_hung_probe() {
    let running = fixture().await;
    let mut stuck = running.open(load(&["ignore"]), "up").await.unwrap();
    let request = stuck.request("ignore");
    stuck.client.send(vec![request]);
    // The stall under test: it blocks the runtime for longer than a probe may be silent.
    std::thread::sleep(Duration::from_secs(9));
    until(|| running.received("ping").len() > 18).await;

    let mut other = running.open(load(&["put"]), "up").await.unwrap();
    assert_eq!(other.ask("put").await, Answer::Done);
    assert_eq!(running.events(), []);
}

#[tokio::test]
async fn a_death_is_recorded_with_the_end_of_the_log() {
    let (reason, log_tail) = failure_after("die").await;
    assert_eq!(reason, "exited with status 3");
    assert_eq!(log_tail.last().unwrap(), "last words");
}

#[tokio::test]
async fn a_hang_is_recorded() {
    let (silent, deaf) = tokio::join!(failure_after("hang"), failure_after("deaf-flood"));
    assert_eq!([silent.0, deaf.0], ["hung: it answered no ping for 8 s"; 2]);
}

#[tokio::test]
async fn nonsense_is_recorded() {
    for (op, expected) in [
        ("chatter", "Connected!"),
        ("endless-line", "more than 8 MiB"),
        ("not-utf-8", "not a message"),
        ("long-type", "not a message"),
        ("deep", "recursion limit"),
        ("half-a-line", "exited with status 0"),
        ("pong-flood", "`pong` out of turn"),
        ("wrong-id", "never sent"),
        ("wrong-client", "never opened"),
        ("get-without-value", "missing field `value`"),
        ("get-as-ok", "answered `get-as-ok` with `ok`"),
    ] {
        let (reason, _) = failure_after(op).await;
        assert!(
            reason.contains(expected) && reason.len() < 2000,
            "{op}: {reason}"
        );
    }
}

#[tokio::test]
async fn requests_beyond_the_buffer_are_shed() {
    let running = fixture().await;
    let large = Workload {
        value_bytes: 1 << 20,
        ..load(&["put"])
    };
    let mut caller = running.open(large, "up").await.unwrap();
    let requests = (0..6).map(|_| caller.request("put")).collect();
    caller.client.send(requests);
    let reply = caller.reply().await;
    assert_eq!(
        (&reply.ids[..], error(&reply.answer)),
        (&[5, 6][..], (SHED, true))
    );
    assert_eq!(caller.reply().await.answer, Answer::Done);
}

#[tokio::test]
async fn a_dropped_probe_is_killed_with_its_children_and_that_is_no_failure() {
    let script = r#"sleep 600 & echo $! >&2; echo '{"type":"hello","protocol":1}'; wait"#;
    let Running { probe, events, log } = start("sh", script).await.unwrap();
    let child = std::fs::read_to_string(log.path()).unwrap();
    let pids = [probe.pid(), child.trim().parse().unwrap()];
    assert_eq!(pids.map(has_ended), [false; 2]);
    drop(probe);
    until(|| pids.map(has_ended) == [true; 2]).await;
    assert_eq!(*events.0.lock().unwrap(), []);
}

#[tokio::test]
async fn a_bad_start_says_why() {
    let other_version = r#"echo '{"type":"hello","protocol":2}'"#;
    for (program, script, expected) in [
        ("sh", other_version, "speaks protocol 2"),
        ("sh", "echo no jar >&2; exit 1", "status 1\n    no jar"),
        ("sh", "echo Welcome", "Welcome"),
        ("/no/such/program", "", "cannot run `/no/such/program`"),
    ] {
        let error = start(program, script).await.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_handshake_has_a_time_limit() {
    let error = start("sh", "exec sleep 600").await.err().unwrap();
    assert!(error.to_string().contains("sent no `hello`"), "{error}");
}

#[tokio::test]
async fn the_python_probe_in_the_docs_works() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let page = std::fs::read_to_string(docs.join("drivers.md")).unwrap();
    let [_, block] = page.split("```python\n").collect::<Vec<_>>()[..] else {
        panic!("the page should have one Python block");
    };
    let running = start("python3", block.split_once("```").unwrap().0)
        .await
        .unwrap();
    let server = Server::start(document_store()).await;
    let (up, ops) = (server.address.to_string(), ["put", "get", "health"]);

    let mut caller = running.open(load(&ops), &up).await.unwrap();
    assert_eq!(caller.ask("health").await, Answer::Done);
    assert_eq!(caller.ask("get").await, Answer::Value(None));
    assert_eq!(caller.ask("put").await, Answer::Done);
    assert_eq!(caller.ask("get").await, Answer::Value(Some("7:".into())));
    let Seen { line, body, .. } = &server.seen()[2];
    assert_eq!(
        (&**line, &**body),
        ("PUT /orders/_doc/42", r#"{"v": "7:"}"#)
    );

    let no_index = Workload {
        data: Some(data("absent")),
        ..load(&ops)
    };
    caller = running.open(no_index, &up).await.unwrap();
    assert_eq!(error(&caller.ask("get").await), ("http-404", false));

    let (_port, down) = closed_port();
    caller = running.open(load(&ops), &down).await.unwrap();
    assert_eq!(
        error(&caller.ask("put").await),
        ("ConnectionRefusedError", true)
    );
    assert!(running.open(load(&["create"]), &up).await.is_err());
    assert!(running.probe.responds().await);
}
