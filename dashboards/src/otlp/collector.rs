//! The connection to the collector of one kind of data, over HTTP or gRPC.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::{self, Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{
    RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use prost::Message;
use tokio::time::{sleep, timeout_at};
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use tonic::Code;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;

use super::Warning;
use super::pauses::{self, Holds};
use super::settings::Destination;

const LONGEST_ANSWER: usize = 64 * 1024;

/// None of these holds what the collector wrote, which might repeat a header.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("no trusted certificate could be read")]
    NoCertificates,
    #[error("its address cannot be used")]
    Address,
    #[error("cannot connect: {}", root_cause(.0))]
    Connect(legacy::Error),
    #[error("{}; for a gRPC port (usually 4317), set OTEL_EXPORTER_OTLP_PROTOCOL=grpc", root_cause(.0))]
    Http(legacy::Error),
    /// With its `Retry-After`.
    #[error("it answered {0}")]
    Status(StatusCode, Option<Duration>),
    #[error("the gRPC call ended as {0:?}")]
    Grpc(Code),
    #[error("it asked for a pause, of which {} s are left, and that is past the time-out", .0.as_secs_f64().ceil())]
    Held(Duration),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("it rejected {0} of the spans or points")]
    Rejected(i64),
}

impl SendError {
    /// Whether the OTLP specification has it sent again.
    fn may_pass(&self) -> bool {
        use Code::{Aborted, Cancelled, DataLoss, DeadlineExceeded, OutOfRange, Unavailable};
        match self {
            Self::Connect(error) => !root_cause(error).is::<rustls::Error>(),
            Self::Http(error) => (root_cause(error).downcast_ref::<hyper::Error>())
                .is_none_or(|error| !error.is_parse() && !error.is_user()),
            Self::Status(status, _) => matches!(status.as_u16(), 429 | 502 | 503 | 504),
            Self::Grpc(code) => {
                matches!(
                    code,
                    Aborted | Cancelled | DataLoss | DeadlineExceeded | OutOfRange | Unavailable
                )
            }
            _ => false,
        }
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An I/O error does not count the error that it wraps as its source.
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    let inner = wrapped.map(|it| it as &dyn Error).or(error.source());
    inner.map_or(error, root_cause)
}

type Https = hyper_rustls::HttpsConnector<HttpConnector>;

pub struct Collector {
    to: Destination,
    /// `None` for HTTP.
    channel: Option<Channel>,
    client: Client<Https, Full<Bytes>>,
    holds: Arc<Holds>,
    warning: Arc<Warning>,
}

/// Host and port only, since a path or a query may hold a token.
fn authority(to: &Destination) -> &str {
    to.url.authority().map_or("", |it| it.as_str())
}

impl Warning {
    fn give_about(&self, to: &Destination, error: impl fmt::Display) {
        self.give(&format!("to {} failed: {error}", authority(to)));
    }
}

impl Collector {
    /// It connects when there is something to send. `None` if it never could, which is warned of.
    pub fn new(to: Destination, holds: &Arc<Holds>, warning: &Arc<Warning>) -> Option<Arc<Self>> {
        let tls = tls(&to)
            .inspect_err(|error| warning.give_about(&to, error))
            .ok()?;
        let https = || {
            HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
        };
        let endpoint = Channel::builder(to.url.clone()).timeout(to.timeout);
        let channel = (to.is_grpc)
            .then(|| endpoint.connect_with_connector_lazy(https().enable_http2().build()));
        // Exports are a minute apart, which an idle connection may not survive.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(https().enable_http1().build());
        let (holds, warning) = (Arc::clone(holds), Arc::clone(warning));
        Some(Arc::new(Self {
            to,
            channel,
            client,
            holds,
            warning,
        }))
    }

    pub fn warn(&self, error: impl fmt::Display) {
        self.warning.give_about(&self.to, error);
    }

    pub fn span_exporter(self: &Arc<Self>) -> Option<SpanExporter> {
        let built = match &self.channel {
            Some(channel) => (SpanExporter::builder().with_tonic())
                .with_channel(channel.clone())
                .with_metadata(self.metadata())
                .with_timeout(self.to.timeout)
                .build(),
            // `send_bytes` retries, so that traces and metrics both heed a pause that either was asked for.
            None => (SpanExporter::builder().with_http())
                .with_shared_http_client(self.clone())
                .with_endpoint(self.to.url.to_string())
                .with_retry_policy(RetryPolicy::disabled())
                .build(),
        };
        // The library's message would quote the address.
        built.inspect_err(|_| self.warn(SendError::Address)).ok()
    }

    pub async fn send_metrics(&self, metrics: ExportMetricsServiceRequest) {
        let Some(channel) = &self.channel else {
            let request =
                Request::post(&self.to.url).header(CONTENT_TYPE, "application/x-protobuf");
            let request = request.body(metrics.encode_to_vec().into());
            // It has warned of any failure.
            return drop(
                self.send_bytes(request.expect("the address was checked"))
                    .await,
            );
        };
        let call = || async {
            let request =
                tonic::Request::from_parts(self.metadata(), <_>::default(), metrics.clone());
            let answer = MetricsServiceClient::new(channel.clone())
                .export(request)
                .await;
            taken_whole(
                answer
                    .map_err(|status| SendError::Grpc(status.code()))?
                    .into_inner(),
            )
        };
        if let Err(error) = self.retrying(call).await {
            self.warn(error);
        }
    }

    fn metadata(&self) -> MetadataMap {
        MetadataMap::from_headers(self.to.headers.clone())
    }

    /// The time-out covers the retries and their pauses too.
    async fn retrying<F>(&self, attempt: impl Fn() -> F) -> Result<(), SendError>
    where
        F: Future<Output = Result<(), SendError>>,
    {
        let (limit, collector) = (self.to.timeout, authority(&self.to));
        let deadline = Instant::now() + limit;
        let mut backoff = pauses::backoff();
        loop {
            let held = self.holds.left(collector);
            if !held.is_zero() && Instant::now() + held > deadline {
                return Err(SendError::Held(held));
            }
            sleep(held).await;
            let result = timeout_at(deadline.into(), attempt()).await;
            let error = match result.unwrap_or(Err(SendError::Timeout(limit))) {
                Err(error) if error.may_pass() => error,
                result => return result,
            };
            if let SendError::Status(_, Some(pause)) = error {
                self.holds.set(collector, pause);
            }
            match backoff.next() {
                Some(pause) if Instant::now() + pause < deadline => sleep(pause).await,
                _ => return Err(error),
            }
        }
    }

    async fn post(&self, request: Request<Bytes>) -> Result<(), SendError> {
        let response = self.client.request(request.map(Full::new)).await;
        let response = response.map_err(|error| match error.is_connect() {
            true => SendError::Connect(error),
            false => SendError::Http(error),
        })?;
        if !response.status().is_success() {
            let pause = pauses::retry_after(response.headers());
            return Err(SendError::Status(response.status(), pause));
        }
        // The status says that it was taken, whatever becomes of the body. The answer to a trace
        // has the same fields as that to metrics.
        let body = Limited::new(response.into_body(), LONGEST_ANSWER)
            .collect()
            .await;
        let answer = body
            .ok()
            .and_then(|body| Message::decode(body.to_bytes()).ok());
        taken_whole(answer.unwrap_or_default())
    }
}

/// The exporter hides why a request failed, so the warning is given here.
#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let agent = HeaderValue::from_static(concat!("faultgauge/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().insert(USER_AGENT, agent);
        request.headers_mut().extend(self.to.headers.clone());
        let sent = self.retrying(|| self.post(request.clone())).await;
        sent.inspect_err(|error| self.warn(error))?;
        Ok(Response::default())
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(authority(&self.to))
    }
}

fn taken_whole(answer: ExportMetricsServiceResponse) -> Result<(), SendError> {
    match answer
        .partial_success
        .map_or(0, |it| it.rejected_data_points)
    {
        0 => Ok(()),
        count => Err(SendError::Rejected(count)),
    }
}

fn tls(to: &Destination) -> Result<ClientConfig, SendError> {
    let mut roots = RootCertStore::empty();
    // Reading the system's certificates takes a while.
    if to.url.scheme_str() == Some("https") {
        let found = match &to.certificate {
            Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
            None => rustls_native_certs::load_native_certs(),
        };
        if roots.add_parsable_certificates(found.certs).0 == 0 {
            return Err(SendError::NoCertificates);
        }
    }
    #[allow(
        deprecated,
        reason = "it takes ring, since the successor, aws-lc, is a far longer build"
    )]
    Ok(ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth())
}
