//! Posts one protobuf message to a collector.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::pauses::{self, Holds};
use super::settings::Destination;

const LONGEST_ANSWER: usize = 64 * 1024;

/// None of these holds what the collector wrote, which might repeat a header.
#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("no trusted certificate could be read")]
    NoCertificates,
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("{0}; it must take OTLP over HTTP (usually port 4318), since gRPC is not supported")]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Request(#[from] hyper::http::Error),
    /// With its `Retry-After`.
    #[error("it answered {0}")]
    Status(StatusCode, Option<Duration>),
    #[error("it asked for a pause, of which {} s are left, and that is past the time-out", .0.as_secs_f64().ceil())]
    Held(Duration),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("it rejected {0} of the spans or points")]
    Rejected(i64),
}

impl PostError {
    /// As the OTLP/HTTP specification has it: no connection, a connection that ends without an
    /// answer, and four statuses.
    fn may_pass(&self) -> bool {
        match self {
            Self::Connect(_) => true,
            // rustls reports a bad certificate, or another protocol, as invalid data.
            Self::Tls(error) => {
                ![io::ErrorKind::InvalidData, io::ErrorKind::Other].contains(&error.kind())
            }
            Self::Http(error) => !error.is_parse() && !error.is_user(),
            Self::Status(status, _) => matches!(status.as_u16(), 429 | 502 | 503 | 504),
            _ => false,
        }
    }
}

pub struct Client {
    to: Destination,
    /// Made on first use, since reading the system's certificates takes a while.
    tls: Option<TlsConnector>,
}

impl Client {
    pub fn new(to: Destination) -> Self {
        Self { to, tls: None }
    }

    /// Host and port only, since a path or a query may hold a token.
    pub fn authority(&self) -> &str {
        self.to.url.authority().map_or("", |a| a.as_str())
    }

    /// Gives the body of the answer. The time-out covers the retries and their pauses too.
    pub async fn post(&mut self, message: Bytes, holds: &mut Holds) -> Result<Bytes, PostError> {
        let limit = self.to.timeout;
        let deadline = Instant::now() + limit;
        let mut backoff = pauses::backoff();
        loop {
            let held = holds.left(self.authority());
            if !held.is_zero() && Instant::now() + held > deadline {
                return Err(PostError::Held(held));
            }
            sleep(held).await;
            let result = timeout_at(deadline.into(), self.attempt(message.clone())).await;
            let error = match result.unwrap_or(Err(PostError::Timeout(limit))) {
                Err(error) if error.may_pass() => error,
                result => return result,
            };
            if let PostError::Status(_, Some(pause)) = error {
                holds.set(self.authority(), pause);
            }
            match backoff.next() {
                Some(pause) if Instant::now() + pause < deadline => sleep(pause).await,
                _ => return Err(error),
            }
        }
    }

    async fn attempt(&mut self, message: Bytes) -> Result<Bytes, PostError> {
        let url = &self.to.url;
        let query = url.query().map_or(String::new(), |q| format!("?{q}"));
        let mut request = Request::post(format!("{}{query}", url.path()))
            .header(HOST, self.authority())
            .header(CONTENT_TYPE, "application/x-protobuf")
            .header(
                USER_AGENT,
                concat!("faultgauge/", env!("CARGO_PKG_VERSION")),
            )
            .body(Full::new(message))?;
        request.headers_mut().extend(self.to.headers.clone());

        let secure = url.scheme_str() == Some("https");
        let host = url.host().unwrap_or("").trim_matches(['[', ']']);
        let port = url.port_u16().unwrap_or(if secure { 443 } else { 80 });
        let stream = TcpStream::connect((host, port)).await;
        let stream = stream.map_err(PostError::Connect)?;
        if !secure {
            return exchange(stream, request).await;
        }
        let tls = match &mut self.tls {
            Some(tls) => tls,
            unset => unset.insert(connector(self.to.certificate.as_deref())?),
        };
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|error| PostError::Tls(io::Error::other(error)))?;
        let stream = tls.connect(name, stream).await.map_err(PostError::Tls)?;
        exchange(stream, request).await
    }
}

fn connector(certificate: Option<&Path>) -> Result<TlsConnector, PostError> {
    let found = match certificate {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        return Err(PostError::NoCertificates);
    }
    #[allow(deprecated, reason = "the successor, aws-lc, is a far longer build")]
    let provider = crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| PostError::Tls(io::Error::other(error)))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<Bytes, PostError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let answer = async {
        let response = sender.send_request(request).await?;
        if !response.status().is_success() {
            let pause = pauses::retry_after(response.headers());
            return Err(PostError::Status(response.status(), pause));
        }
        // The status says that it was taken, whatever becomes of the body.
        let body = Limited::new(response.into_body(), LONGEST_ANSWER)
            .collect()
            .await;
        Ok(body.map(|body| body.to_bytes()).unwrap_or_default())
    };
    // A failure of the connection reaches `answer` too.
    let drive = async {
        drop(connection.await);
        std::future::pending().await
    };
    tokio::select! {
        answer = answer => answer,
        never = drive => never,
    }
}
