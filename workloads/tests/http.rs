//! The HTTP driver against a fixture server.

mod external_http_support;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use external_http_support::{
    Caller, Seen, Server, closed_port, data, document_store, error, until, workload,
};
use faultgauge_record::SHED;
use faultgauge_workloads::http::{self, Http, HttpError};
use faultgauge_workloads::{Answer, Bootstrap, Capabilities, Lookup, Placement, Request, SetUp};
use serde_json::{Value, json};

fn spec() -> Value {
    let taken = json!({"status": 400, "has": "taken"});
    json!({
        "refused": [400],
        "create": {"method": "PUT", "path": "/{data}", "exists": taken,
            "body": r#"{"settings": {"shards": {buckets}, "copies": {followers}{config}}}"#},
        "placements": {"path": "/shards/{data}", "bucket": "/shard", "server": "/node",
            "leader": {"/primary": "true"}, "only": {"/state": "up"}},
        "op": {
            "put": {"kind": "write", "method": "PUT", "path": "/{data}/_doc/{key}",
                "body": r#"{"v": "{value}"}"#},
            "get": {"kind": "read", "method": "GET", "path": "/{data}/_doc/{key}",
                "value": "/_source/v", "missing": {"status": 404, "has": r#""found":false"#}},
            "make": {"kind": "create", "method": "PUT", "path": "/{name}", "exists": taken,
                "body": r#"{"alias": "{name}"}"#, "ok": {"status": 200, "has": "acknowledged"}},
            "unmake": {"kind": {"drop": "make"}, "method": "DELETE", "path": "/{name}",
                "missing": {"status": 404}},
            "touch": {"kind": "update", "method": "POST", "path": "/touch/{unique}"},
            "hang": {"kind": "update", "method": "POST", "path": "/hang"},
            "cut": {"kind": "update", "method": "POST", "path": "/cut"},
        },
    })
}

fn build(spec: Value) -> Result<Http, String> {
    let spec = serde_json::from_value(spec).map_err(|error| error.to_string())?;
    Http::new(spec).map_err(|error| error.to_string())
}

fn driver() -> Http {
    build(spec()).unwrap()
}

fn at(server: &Server) -> Bootstrap {
    vec![server.address.to_string()]
}

async fn connect(bootstrap: Bootstrap) -> Caller {
    let load = workload(driver().ops(), data("orders"));
    Caller::connect(&driver(), load, bootstrap).await.unwrap()
}

async fn always(status: u16, body: &str) -> Server {
    let body = body.to_owned();
    Server::start(move |_| (status, body.clone())).await
}

fn connections(seen: &[Seen]) -> usize {
    let peers: HashSet<_> = seen.iter().map(|seen| seen.peer).collect();
    peers.len()
}

#[tokio::test]
async fn a_write_reads_back_over_one_connection() {
    let server = Server::start(document_store()).await;
    let mut caller = connect(at(&server)).await;
    assert_eq!(caller.ask("get").await, Answer::Value(None));
    assert_eq!(caller.ask("put").await, Answer::Done);
    assert_eq!(caller.ask("get").await, Answer::Value(Some("7:".into())));
    assert_eq!(connections(&server.seen()), 1);
}

#[tokio::test]
async fn only_the_named_responses_mean_more_than_an_error() {
    let answer = async |op: &str, status: u16, body: &str| {
        let mut caller = connect(at(&always(status, body).await)).await;
        let request = Request {
            name: Some("n".into()),
            ..caller.request(op)
        };
        caller.answer(request).await
    };
    assert_eq!(answer("make", 200, "acknowledged").await, Answer::Done);
    assert_eq!(answer("unmake", 404, "").await, Answer::Done);
    let too_long = "x".repeat(5 << 20);
    for (op, status, body, expected) in [
        ("get", 404, "index_not_found_exception", ("http-404", false)),
        ("get", 200, "{}", ("unexpected-response", false)),
        ("get", 200, &too_long, ("response-too-long", false)),
        ("make", 200, "timed out", ("unexpected-response", false)),
        ("make", 400, "name taken", ("already-exists", false)),
        ("make", 400, "bad name", ("http-400", true)),
        ("put", 503, "", ("http-503", false)),
    ] {
        assert_eq!(error(&answer(op, status, body).await), expected, "{op}");
        assert!(driver().error_names().unwrap().contains(&expected.0.into()));
    }
}

#[tokio::test]
async fn text_is_escaped_for_where_it_lands() {
    let server = always(200, "acknowledged").await;
    let mut caller = connect(at(&server)).await;
    let request = Request {
        name: Some(r#"a/b "{key}"?"#.into()),
        ..caller.request("make")
    };
    caller.answer(request).await;
    let seen = &server.seen()[0];
    assert_eq!(seen.line, "PUT /a%2Fb%20%22%7Bkey%7D%22%3F");
    assert_eq!(seen.body, r#"{"alias": "a/b \"{key}\"?"}"#);
}

#[tokio::test]
async fn base64_goes_both_ways_and_a_key_is_missing_only_without_its_list() {
    let with_body = |body: &str| {
        build(json!({"op": {"get": {
            "kind": "read", "method": "POST", "path": "/{base64:{data}???}", "body": body,
            "value": "/kvs/0", "encoding": "base64", "missing": {"status": 200, "lacks": "kvs"},
        }}}))
    };
    let driver = with_body(r#"{"key": "{base64:{data}/{key}}"}"#).unwrap();
    let get = async |response: &str| {
        let server = always(200, response).await;
        let load = workload(driver.ops(), data("orders"));
        let mut caller = Caller::connect(&driver, load, at(&server)).await.unwrap();
        let request = Request {
            key: 42,
            ..caller.request("get")
        };
        let answer = caller.answer(request).await;
        assert_eq!(server.seen()[0].line, "POST /b3JkZXJzPz8%2F");
        assert_eq!(server.seen()[0].body, r#"{"key": "b3JkZXJzLzQy"}"#);
        answer
    };
    let seven = Answer::Value(Some("7:".into()));
    assert_eq!(get(r#"{"kvs": ["Nzo="]}"#).await, seven);
    assert_eq!(get("{}").await, Answer::Value(None));
    let garbled = get(r#"{"kvs": ["7:"]}"#).await;
    assert_eq!(error(&garbled), ("unexpected-response", false));
    let unclosed = with_body("{base64:{key}").err().unwrap();
    assert!(unclosed.contains("closing brace"), "{unclosed}");
}

#[tokio::test]
async fn unique_differs_across_clients() {
    let server = always(200, "").await;
    connect(at(&server)).await.ask("touch").await;
    connect(at(&server)).await.ask("touch").await;
    assert_ne!(server.seen()[0].line, server.seen()[1].line);
}

#[tokio::test]
async fn requests_spread_and_pass_over_a_closed_port() {
    let (one, two) = (always(200, "").await, always(200, "").await);
    let (_port, down) = closed_port();
    let mut caller = connect([at(&one), at(&two), vec![down.clone()]].concat()).await;
    for _ in 0..3 {
        assert_eq!(caller.ask("put").await, Answer::Done);
    }
    assert_eq!((one.seen().len(), two.seen().len()), (2, 1));
    let answer = connect(vec![down]).await.ask("put").await;
    assert_eq!(error(&answer), ("connection-refused", true));
}

#[tokio::test]
async fn a_lost_response_is_unknown_and_not_sent_again() {
    let server = always(200, "").await;
    let mut caller = connect(at(&server)).await;
    assert_eq!(caller.ask("put").await, Answer::Done);
    assert_eq!(error(&caller.ask("cut").await), ("connection-lost", false));
    assert_eq!(caller.ask("put").await, Answer::Done);
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn an_expired_request_is_not_sent() {
    let server = always(200, "").await;
    let mut caller = connect(at(&server)).await;
    caller.ask("put").await;
    let expired = Request {
        deadline: Instant::now(),
        ..caller.request("touch")
    };
    let live = caller.request("put");
    caller.client.send(vec![expired, live]);
    while caller.reply().await.ids != [3] {}
    assert!(server.seen().iter().all(|s| s.line.starts_with("PUT")));
}

#[tokio::test]
async fn a_stuck_server_costs_bounded_connections_until_the_deadline() {
    let server = always(200, "").await;
    let mut caller = connect(at(&server)).await;
    let stuck: Vec<Request> = (0..4097).map(|_| caller.request("hang")).collect();
    let last_deadline = stuck[4096].deadline;
    caller.client.send(stuck);
    let reply = caller.reply().await;
    assert_eq!(
        (&reply.ids[..], error(&reply.answer)),
        (&[4097][..], (SHED, true))
    );
    until(|| server.seen().len() >= 64).await;
    assert_eq!(connections(&server.seen()), 64);

    tokio::time::pause();
    tokio::time::sleep_until((last_deadline + Duration::from_secs(1)).into()).await;
    tokio::time::resume();
    let later = Request {
        deadline: last_deadline + Duration::from_secs(120),
        ..caller.request("put")
    };
    assert_eq!(caller.answer(later).await, Answer::Done);
}

#[tokio::test]
async fn create_passes_settings_through_and_is_safe_to_repeat() {
    let mut orders = data("orders");
    orders.config.insert("refresh".into(), "1\"s".into());
    let server = always(400, "taken").await;
    assert_eq!(driver().create(at(&server), &orders).await, Ok(()));
    let expected = r#"{"settings": {"shards": 2, "copies": 2, "refresh": "1\"s"}}"#;
    assert_eq!(server.seen()[0].body, expected);

    let rejecting = always(400, "unknown setting").await;
    assert!(driver().create(at(&rejecting), &orders).await.is_err());
    let no_create = build(json!({"op": {}})).unwrap();
    assert!(no_create.create(at(&server), &orders).await.is_err());
    assert!(no_create.placements(at(&server), &orders).await.is_err());
    orders.partitions = Some(vec![]);
    assert!(driver().create(at(&server), &orders).await.is_err());
}

#[tokio::test]
async fn placements_name_every_bucket() {
    let replicas = json!([
        {"shard": 0, "node": "n1", "primary": false, "state": "up"},
        {"shard": 0, "node": "n2", "primary": true, "state": "up"},
        {"shard": 1, "node": null, "primary": true, "state": "unassigned"},
    ]);
    let server = always(200, &replicas.to_string()).await;
    let held = Placement {
        bucket: "0".into(),
        leader: Some("n2".into()),
        replicas: vec!["n1".into(), "n2".into()],
    };
    let offline = Placement {
        bucket: "1".into(),
        leader: None,
        replicas: vec![],
    };
    let placements = driver().placements(at(&server), &data("orders")).await;
    assert_eq!(placements, Ok(vec![held, offline]));
}

#[test]
fn a_bad_spec_names_its_fault() {
    for (op, field, value, expected) in [
        ("put", "path", json!("/{index}/{key}"), "`{index}` is not a"),
        (
            "put",
            "path",
            json!("/{key}/{name}"),
            "`{name}` has no value",
        ),
        ("put", "path", json!("/a b/{key}"), "is not a path"),
        ("put", "path", json!("/a#{key}"), "is not a path"),
        ("put", "body", json!("{}"), "has to use `{value}`"),
        ("put", "method", json!("put"), "is not a method"),
        ("put", "kind", Value::Null, "`op.put` of the HTTP driver"),
        ("put", "value", json!("/v"), "`value` has no meaning"),
        ("put", "verb", json!("PUT"), "unknown field `verb`"),
        ("get", "missing", Value::Null, "needs `missing`"),
        ("get", "value", json!("v"), "not a JSON pointer"),
        ("make", "exists", Value::Null, "needs `exists`"),
        (
            "unmake",
            "kind",
            json!({"drop": "put"}),
            "what `put` creates",
        ),
    ] {
        let mut spec = spec();
        spec["op"][op][field] = value;
        let error = build(spec).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
    assert!(build(json!({"op": {}, "refused": [200]})).is_err());
    assert!(build(json!({"op": {}, "headers": {"a b": ""}})).is_err());
}

#[tokio::test]
async fn get_gives_the_status_and_a_bounded_body() {
    let server = always(503, "12345").await;
    let response = http::get(server.address, "/metrics", 5).await.unwrap();
    assert_eq!(response, (503, "12345".into()));
    let too_long = http::get(server.address, "/metrics", 4).await;
    assert!(matches!(too_long, Err(HttpError::TooLong(4))));
}
