//! Posts one protobuf message to a collector.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::settings::Destination;

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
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
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("it rejected {0} of the spans or points")]
    Rejected(i64),
}

impl PostError {
    fn may_pass(&self) -> bool {
        match self {
            Self::Connect(_) => true,
            Self::Status(status) => matches!(status.as_u16(), 429 | 502 | 503 | 504),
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

    /// Gives the body of the answer. The time-out covers the retries too.
    pub async fn post(&mut self, message: Bytes) -> Result<Bytes, PostError> {
        let limit = self.to.timeout;
        let attempts = async {
            for pause in RETRY_PAUSES {
                match self.attempt(message.clone()).await {
                    Err(error) if error.may_pass() => tokio::time::sleep(pause).await,
                    result => return result,
                }
            }
            self.attempt(message).await
        };
        let result = tokio::time::timeout(limit, attempts).await;
        result.unwrap_or(Err(PostError::Timeout(limit)))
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
            return Err(PostError::Status(response.status()));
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
