//! What a collector gets, and what happens when it is slow, absent or unwilling.

use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use faultgauge_dashboards::Monitor;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::trace::v1::{Span, status::StatusCode};
use prost::Message;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::live::page_of;
use crate::story::{STARTED, Story};
use crate::tools::collector::Collector;
use crate::tools::{LOOPBACK, until};

const SECRET: &str = "hush";
const HANG_UP: &str = "";

/// Gives the warnings. A plain function takes them, so tests take turns.
fn exporting(endpoint: &str, more: &[(&str, &str)], runs: impl FnOnce(&Monitor)) -> Vec<String> {
    static TURN: Mutex<()> = Mutex::new(());
    static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let _turn = TURN.lock();
    let variable = |name: &str| match name {
        "OTEL_EXPORTER_OTLP_ENDPOINT" => Some(endpoint.to_owned()),
        "OTEL_EXPORTER_OTLP_HEADERS" => Some(format!("x-key={SECRET}")),
        _ => more
            .iter()
            .find(|(each, _)| *each == name)
            .map(|(_, value)| (*value).to_owned()),
    };
    let warn = |text: &str| WARNINGS.lock().unwrap().push(text.to_owned());
    let monitor = Monitor::start_with(None, &variable, warn).unwrap();
    runs(&monitor);
    monitor.close();
    let warnings = std::mem::take(&mut *WARNINGS.lock().unwrap());
    assert!(!warnings.concat().contains(SECRET), "{warnings:?}");
    warnings
}

fn one_run(monitor: &Monitor) {
    monitor.watch(Story::new().analysis());
    monitor.run_ended();
}

fn url(collector: &Collector) -> String {
    format!("http://{}", collector.address)
}

#[track_caller]
fn assert_one_warning(warnings: &[String], part: &str) {
    assert!(
        matches!(warnings, [only] if only.contains(part)),
        "{warnings:?}"
    );
}

#[test]
fn a_run_is_one_trace_with_each_span_at_its_time() {
    let collector = Collector::start();
    assert_eq!(exporting(&url(&collector), &[], one_run), [""; 0]);
    let [spans] = &collector.traces()[..] else {
        panic!("not one trace")
    };
    let millis = |nanos: u64| (nanos / 1000 - STARTED) / 1000;
    let seen = spans.iter().map(|span| {
        let failed = span
            .status
            .as_ref()
            .is_some_and(|s| s.code() == StatusCode::Error);
        (
            span.name.as_str(),
            millis(span.start_time_unix_nano),
            millis(span.end_time_unix_nano),
            failed,
        )
    });
    let expected = [
        ("run story", 0, 22_000, true),
        ("set-up", 0, 1000, false),
        ("running", 1000, 21_000, false),
        ("verifying", 21_000, 22_000, false),
        ("fault cut", 3000, 6500, false),
        ("fault blip", 14_200, 14_400, false),
        ("recovery writes after cut", 3000, 7002, false),
        ("recovery reads after cut", 3000, 3000, false),
        ("recovery writes after blip", 14_200, 14_200, false),
        ("recovery reads after blip", 14_200, 21_000, true),
        ("check calm", 3000, 6500, true),
        ("check no-lost-writes", 21_000, 22_000, false),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    let root = &spans[0];
    assert_eq!((root.trace_id.len(), root.parent_span_id.len()), (16, 0));
    for child in &spans[1..] {
        assert_eq!(
            (&child.trace_id, &child.parent_span_id),
            (&root.trace_id, &root.span_id)
        );
    }
    let requests = collector.requests.lock().unwrap();
    assert!(
        requests
            .iter()
            .all(|(head, _)| head.contains("x-key: hush\r\n"))
    );
}

#[test]
fn metrics_have_the_names_and_values_of_the_live_page() {
    let collector = Collector::start();
    exporting(&url(&collector), &[], one_run);
    let metrics = collector.metrics().pop().unwrap();
    let page = page_of(&Story::new());
    let names = page
        .lines()
        .filter_map(|l| l.strip_prefix("# TYPE ")?.split(' ').next());
    assert!(names.eq(metrics.iter().map(|metric| metric.name.as_str())));
    assert_eq!(collector.total("faultgauge_operations_total"), 400.0);

    let latency = metrics.into_iter().find_map(|metric| match metric.data {
        Some(Data::Histogram(histogram)) => histogram.data_points.last().cloned(),
        _ => None,
    });
    let counts = [0, 160, 0, 0, 0, 40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(latency.unwrap().bucket_counts, counts);
}

#[test]
fn metrics_are_sent_while_the_run_goes_on() {
    let collector = Collector::start();
    exporting(
        &url(&collector),
        &[("OTEL_METRIC_EXPORT_INTERVAL", "20")],
        |monitor| {
            monitor.watch(Story::new().until(5).analysis());
            until("two exports have come", || {
                collector.metrics().get(1).map(drop)
            });
            assert!(collector.traces().is_empty());
        },
    );
    assert_eq!(collector.traces().len(), 1);
}

#[test]
fn a_collector_that_hangs_holds_up_no_run_and_gives_one_warning() {
    let silent = TcpListener::bind(LOOPBACK).unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let began = Instant::now();
    let warnings = exporting(
        &endpoint,
        &[("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")],
        |monitor| {
            (0..20).for_each(|_| one_run(monitor));
        },
    );
    assert!(began.elapsed() < Duration::from_secs(300));
    assert_one_warning(&warnings, "too slow");
    let warnings = exporting(&endpoint, &[("OTEL_EXPORTER_OTLP_TIMEOUT", "50")], one_run);
    assert_one_warning(&warnings, "no answer within 50ms");
}

#[test]
fn an_absent_collector_gives_one_warning() {
    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK.parse().unwrap()).unwrap();
    let endpoint = format!("http://{}/{SECRET}", socket.local_addr().unwrap());
    assert_one_warning(&exporting(&endpoint, &[], one_run), "cannot connect");
    for only in ["OTEL_TRACES_EXPORTER", "OTEL_METRICS_EXPORTER"] {
        let grpc = [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), (only, "none")];
        assert_one_warning(&exporting(&endpoint, &grpc, one_run), "Unavailable");
    }
}

#[test]
fn a_busy_collector_is_asked_again_and_an_unwilling_one_is_reported() {
    let sent_after = |first: &'static str| {
        let status = move |number| if number == 0 { first } else { "200 OK" };
        let collector = Collector::start_with(|stream| stream, move |n| (status(n), Vec::new()));
        let warnings = exporting(&url(&collector), &[], one_run);
        let traces = collector.traces();
        assert!(traces.iter().all(|spans| *spans == traces[0]));
        (traces.len(), warnings.len())
    };
    for passing in ["429 Slow", "502 Bad", "503 Busy", "504 Late", HANG_UP] {
        assert_eq!(sent_after(passing), (2, 0), "{passing}");
    }
    for lasting in [
        "400 Bad",
        "408 Late",
        "500 Oops\r\nretry-after: 1",
        "501 No",
        "junk",
    ] {
        assert_eq!(sent_after(lasting), (1, 1), "{lasting}");
    }
    let hopeless = Collector::start_with(|stream| stream, |_| ("503 Busy", Vec::new()));
    let only_traces = [("OTEL_METRICS_EXPORTER", "none")];
    assert_one_warning(&exporting(&url(&hopeless), &only_traces, one_run), "503");
    assert_eq!(hopeless.traces().len(), 5);

    let unwilling = Collector::start_with(|stream| stream, |_| ("401 No", SECRET.into()));
    assert_one_warning(&exporting(&url(&unwilling), &[], one_run), "401");
    assert_eq!(unwilling.traces().len(), 1);

    let partial = ExportTraceServiceResponse {
        partial_success: Some(ExportTracePartialSuccess {
            rejected_spans: 3,
            error_message: SECRET.into(),
        }),
    };
    let picky = Collector::start_with(|s| s, move |_| ("200 OK", partial.encode_to_vec()));
    assert_one_warning(&exporting(&url(&picky), &[], one_run), "rejected 3");
}

#[test]
fn a_collector_is_left_alone_for_as_long_as_it_asks() {
    let spellings: [fn(SystemTime) -> String; 2] = [
        |_| "1".to_owned(),
        |now| httpdate::fmt_http_date(now + Duration::from_secs(2)),
    ];
    for a_second_or_more in spellings {
        let (sender, times) = std::sync::mpsc::channel();
        let answer = move |number| {
            let now = SystemTime::now();
            sender.send(now).unwrap();
            let busy = format!("429 Slow\r\nretry-after: {}", a_second_or_more(now));
            (if number == 0 { busy } else { "200 OK".into() }, Vec::new())
        };
        let collector = Collector::start_with(|stream| stream, answer);
        let warnings = exporting(&url(&collector), &[], |monitor| {
            one_run(monitor);
            until("all has come", || collector.metrics().pop());
        });
        assert_eq!((warnings.len(), collector.traces().len()), (0, 2));
        let times = Vec::from_iter(times.try_iter());
        assert!(times[1] >= times[0] + Duration::from_secs(1));
    }

    // Neither the trace nor the metrics that follow it may come sooner, so both are given up.
    let away = Collector::start_with(|s| s, |_| ("503 Away\r\nretry-after: 600", Vec::new()));
    assert_one_warning(&exporting(&url(&away), &[], one_run), "asked for a pause");
    assert_eq!(away.requests.lock().unwrap().len(), 1);
}

/// It holds `certificate.pem` and `key.pem`.
fn with_certificate() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
        -keyout key.pem -out certificate.pem";
    let mut openssl = Command::new("openssl");
    let made = openssl
        .args(request.split_whitespace())
        .current_dir(&folder)
        .output();
    assert!(made.expect("this test needs openssl").status.success());
    folder
}

#[test]
fn https_needs_a_trusted_certificate() {
    let folder = with_certificate();
    let certificate = folder.path().join("certificate.pem");
    let chain = vec![CertificateDer::from_pem_file(&certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path().join("key.pem")).unwrap();
    #[allow(deprecated, reason = "it takes ring, the only provider built")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let collector = Collector::start_with(
        move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream),
        |_| ("200 OK", Vec::new()),
    );

    let endpoint = format!("https://{}", collector.address);
    assert_one_warning(&exporting(&endpoint, &[], one_run), "certificate");
    assert!(collector.traces().is_empty());
    let trusted = (
        "OTEL_EXPORTER_OTLP_CERTIFICATE",
        certificate.to_str().unwrap(),
    );
    assert_eq!(exporting(&endpoint, &[trusted], one_run), [""; 0]);
    assert_eq!(collector.traces().len(), 1);
}

mod real {
    use super::*;

    struct Running(std::process::Child);

    impl Drop for Running {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }

    /// The Collector passes on what it gets, and that has to equal what is sent directly.
    #[test]
    fn an_opentelemetry_collector_takes_metrics_and_traces_over_both_transports() {
        let (direct, behind, folder) = (Collector::start(), Collector::start(), with_certificate());
        exporting(&url(&direct), &[], one_run);
        let free = [(); 3].map(|()| TcpListener::bind(LOOPBACK).unwrap());
        let [http, grpc, tls] = free.map(|listener| listener.local_addr().unwrap());
        let pipeline =
            serde_json::json!({"receivers": ["otlp", "otlp/tls"], "exporters": ["otlphttp"]});
        let keys = serde_json::json!({"cert_file": "certificate.pem", "key_file": "key.pem"});
        let config = serde_json::json!({
            "receivers": {
                "otlp": {"protocols": {"http": {"endpoint": http}, "grpc": {"endpoint": grpc}}},
                "otlp/tls": {"protocols": {"grpc": {"endpoint": tls, "tls": keys}}},
            },
            "exporters": {"otlphttp": {"endpoint": url(&behind), "compression": "none"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"traces": pipeline, "metrics": pipeline},
            },
        });
        std::fs::write(folder.path().join("config.yaml"), config.to_string()).unwrap();
        let mut otelcol = Command::new("otelcol");
        let started = otelcol
            .arg("--config=config.yaml")
            .current_dir(&folder)
            .spawn();
        let _running =
            Running(started.expect("this test needs otelcol: `make test-real` builds it"));
        for address in [http, grpc, tls] {
            until("the Collector listens", || {
                std::net::TcpStream::connect(address).ok()
            });
        }

        let without_ids = |spans: &[Span]| {
            let bare = |span: &Span| Span {
                trace_id: vec![],
                span_id: vec![],
                parent_span_id: vec![],
                flags: 0,
                ..span.clone()
            };
            Vec::from_iter(spans.iter().map(bare))
        };
        let certificate = folder.path().join("certificate.pem");
        let ways = [
            ("http/protobuf", format!("http://{http}")),
            ("grpc", format!("http://{grpc}")),
            ("grpc", format!("https://{tls}")),
        ];
        for (number, (protocol, endpoint)) in ways.into_iter().enumerate() {
            let variables = [
                ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
                (
                    "OTEL_EXPORTER_OTLP_CERTIFICATE",
                    certificate.to_str().unwrap(),
                ),
            ];
            assert_eq!(exporting(&endpoint, &variables, one_run), [""; 0]);
            let spans = until("the trace has come", || {
                behind.traces().get(number).cloned()
            });
            let metrics = until("the metrics have come", || {
                behind.metrics().get(number).cloned()
            });
            assert_eq!(
                without_ids(&spans),
                without_ids(&direct.traces()[0]),
                "{endpoint}"
            );
            assert_eq!(metrics, direct.metrics()[0], "{endpoint}");
            assert_eq!(behind.total("faultgauge_operations_total"), 400.0);
        }
    }
}
