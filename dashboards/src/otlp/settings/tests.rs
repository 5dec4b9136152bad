//! What each variable does. Nothing is sent.

use proptest::prelude::*;

use super::*;

const ENDPOINT: (&str, &str) = ("EXPORTER_OTLP_ENDPOINT", "https://collector.test/otlp/");

fn read(variables: &[(&str, &str)]) -> (Option<Settings>, Vec<String>) {
    Settings::read(&|name| {
        let name = name.strip_prefix("OTEL_")?;
        let found = variables.iter().rfind(|(each, _)| *each == name);
        found.map(|(_, value)| (*value).to_owned())
    })
}

#[test]
fn nothing_is_exported_unless_asked_for() {
    let cases: [&[_]; 5] = [
        &[],
        &[("SERVICE_NAME", "x"), ("EXPORTER_OTLP_PROTOCOL", "grpc")],
        &[("EXPORTER_OTLP_ENDPOINT", "")],
        &[ENDPOINT, ("SDK_DISABLED", "TRUE")],
        &[
            ENDPOINT,
            ("TRACES_EXPORTER", "none"),
            ("METRICS_EXPORTER", "none"),
        ],
    ];
    for variables in cases {
        let (settings, complaints) = read(variables);
        assert!(settings.is_none() && complaints.is_empty(), "{variables:?}");
    }
}

#[test]
fn a_signals_own_variable_wins() {
    let (settings, complaints) = read(&[
        ENDPOINT,
        (
            "EXPORTER_OTLP_HEADERS",
            "Authorization=Basic%20YQ==, x-team=b",
        ),
        ("EXPORTER_OTLP_TIMEOUT", "1500"),
        ("EXPORTER_OTLP_METRICS_ENDPOINT", "http://[::1]:9/in"),
        ("EXPORTER_OTLP_METRICS_HEADERS", "x-team=c"),
        ("EXPORTER_OTLP_METRICS_TIMEOUT", "20"),
        ("RESOURCE_ATTRIBUTES", "service.name=a,team=b%2Cc"),
        ("SERVICE_NAME", "nightly"),
    ]);
    assert_eq!(complaints, [""; 0]);
    let settings = settings.unwrap();
    let (traces, metrics) = (settings.traces.unwrap(), settings.metrics.unwrap());
    assert_eq!(traces.url, "https://collector.test/otlp/v1/traces");
    assert_eq!(traces.headers["authorization"], "Basic YQ==");
    assert_eq!(traces.timeout, Duration::from_millis(1500));
    assert_eq!(metrics.url, "http://[::1]:9/in");
    assert_eq!(metrics.headers.len(), 1);
    assert_eq!(metrics.timeout, Duration::from_millis(20));
    assert_eq!(settings.resource["service.name"], "nightly");
    assert_eq!(settings.resource["team"], "b,c");
}

#[test]
fn naming_the_exporter_alone_means_the_standard_endpoint() {
    let settings = read(&[("TRACES_EXPORTER", "otlp")]).0.unwrap();
    assert_eq!(
        settings.traces.unwrap().url,
        "http://localhost:4318/v1/traces"
    );
    assert!(settings.metrics.is_none());

    let grpc = [
        ("METRICS_EXPORTER", "otlp"),
        ("EXPORTER_OTLP_PROTOCOL", "gRPC"),
    ];
    let metrics = read(&grpc).0.unwrap().metrics.unwrap();
    assert!(metrics.is_grpc && metrics.url == "http://localhost:4317");
}

#[test]
fn what_cannot_be_honoured_is_named_once_without_its_value() {
    let cases = [
        ("EXPORTER_OTLP_PROTOCOL", "http/json", false),
        ("EXPORTER_OTLP_ENDPOINT", "hush.test:4318", false),
        (
            "EXPORTER_OTLP_ENDPOINT",
            "http://me:hush@collector.test:1",
            false,
        ),
        (
            "EXPORTER_OTLP_ENDPOINT",
            "http://collector.test:99999",
            false,
        ),
        (
            "EXPORTER_OTLP_ENDPOINT",
            "http://hush:12/34@collector.test",
            false,
        ),
        ("EXPORTER_OTLP_HEADERS", "Bearer hush", false),
        ("EXPORTER_OTLP_HEADERS", "key=hush%0A", false),
        ("EXPORTER_OTLP_TIMEOUT", "5s", true),
        ("EXPORTER_OTLP_CLIENT_CERTIFICATE", "hush.pem", true),
        (
            "EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE",
            "delta",
            true,
        ),
        ("METRICS_EXPORTER", "console", true),
        ("METRIC_EXPORT_INTERVAL", "0", true),
        ("RESOURCE_ATTRIBUTES", "hush", true),
    ];
    for (name, value, exports) in cases {
        let (settings, complaints) = read(&[ENDPOINT, (name, value)]);
        assert_eq!(settings.is_some(), exports, "{name}={value}");
        let [complaint] = &complaints[..] else {
            panic!("{name}={value}: {complaints:?}")
        };
        assert!(complaint.contains(name) && !complaint.contains("hush"));
    }
}

proptest! {
    #[test]
    fn no_setting_panics_or_is_repeated(
        endpoint in "(https?://)?(hush|[a-c0-9:/?#@%. \\[\\]é]){0,8}",
        other in "(hush|[a0-9=,%: \n\0é-]){0,8}",
    ) {
        let (settings, complaints) = read(&[
            ("EXPORTER_OTLP_ENDPOINT", &endpoint),
            ("EXPORTER_OTLP_TRACES_HEADERS", &other),
            ("EXPORTER_OTLP_TIMEOUT", &other),
            ("RESOURCE_ATTRIBUTES", &other),
        ]);
        prop_assert!(!complaints.concat().contains("hush"));
        match settings.and_then(|settings| settings.metrics) {
            Some(to) => prop_assert!(to.url.host().is_some() && !to.url.to_string().contains('@')),
            None => prop_assert!(endpoint.trim().is_empty() || !complaints.is_empty()),
        }
    }
}
