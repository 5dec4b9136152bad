//! An OTLP receiver on loopback, which decodes with the official protobuf types.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::metrics::v1::Metric;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

/// Its head and its body.
type Request = (String, Vec<u8>);

pub struct Collector {
    pub address: SocketAddr,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

impl Collector {
    pub fn start() -> Self {
        Self::start_with(|stream| stream, |_| ("200 OK", Vec::new()))
    }

    /// `answer` gives the status, with any further header, and the body for the request of each
    /// number. With no status it hangs up.
    pub fn start_with<S: Read + Write, Status: AsRef<str>>(
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        answer: impl Fn(usize) -> (Status, Vec<u8>) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind(super::LOOPBACK).unwrap();
        let collector = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let requests = collector.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(wrap) {
                let Ok(request) = read_request(&mut stream) else {
                    continue;
                };
                let mut requests = requests.lock().unwrap();
                let (status, body) = answer(requests.len());
                requests.push(request);
                let status = status.as_ref();
                if status.is_empty() {
                    continue;
                }
                let head = format!(
                    "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                let sent = stream.write_all(&[head.as_bytes(), &body].concat());
                sent.and_then(|()| stream.flush()).ok();
            }
        });
        collector
    }

    /// The spans of each request.
    pub fn traces(&self) -> Vec<Vec<Span>> {
        let requests = self.decoded::<ExportTraceServiceRequest>("/v1/traces");
        let spans = |mut r: ExportTraceServiceRequest| {
            r.resource_spans.remove(0).scope_spans.remove(0).spans
        };
        requests.into_iter().map(spans).collect()
    }

    /// The metrics of each request.
    pub fn metrics(&self) -> Vec<Vec<Metric>> {
        let requests = self.decoded::<ExportMetricsServiceRequest>("/v1/metrics");
        let metrics = |mut r: ExportMetricsServiceRequest| {
            r.resource_metrics.remove(0).scope_metrics.remove(0).metrics
        };
        requests.into_iter().map(metrics).collect()
    }

    /// The sum of a counter's points in the latest request.
    pub fn total(&self, name: &str) -> f64 {
        let latest = self.metrics().pop().unwrap();
        let metric = latest.into_iter().find(|metric| metric.name == name);
        let Some(Data::Sum(sum)) = metric.and_then(|metric| metric.data) else {
            panic!("{name} was not sent as a sum")
        };
        let values = sum.data_points.iter().map(|point| match point.value {
            Some(Value::AsDouble(value)) => value,
            other => panic!("{name} holds {other:?}"),
        });
        values.sum()
    }

    pub fn decoded<M: Message + Default>(&self, path: &str) -> Vec<M> {
        let requests = self.requests.lock().unwrap();
        let start = format!("POST {path} ");
        let bodies = requests.iter().filter(|(head, _)| head.starts_with(&start));
        bodies
            .map(|(_, body)| M::decode(&body[..]).unwrap())
            .collect()
    }
}

fn read_request(stream: impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body)?;
    Ok((head, body))
}
