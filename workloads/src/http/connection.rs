//! One HTTP/1.1 connection, which carries one exchange at a time.

use std::error::Error;
use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use crate::Security;

pub(super) type HttpRequest = hyper::Request<Full<Bytes>>;

pub(super) struct Response {
    pub status: u16,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("`{0}` is not a valid path")]
    Path(String),
    #[error("cannot connect to {endpoint}: {source}")]
    Connect { endpoint: String, source: io::Error },
    #[error("TLS with {endpoint} fails: {source}")]
    Tls { endpoint: String, source: io::Error },
    /// The request may have arrived.
    #[error("the exchange broke off: {}", with_cause(.0))]
    Exchange(#[from] hyper::Error),
    #[error("the response is longer than {0} bytes")]
    TooLong(usize),
}

/// hyper's own message is often just "connection error".
fn with_cause(error: &hyper::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

/// One GET on a connection of its own, giving the status and the body. It has no time limit.
pub async fn get(
    endpoint: SocketAddr,
    path: &str,
    limit_bytes: usize,
) -> Result<(u16, Bytes), HttpError> {
    fetch(endpoint, &Security::default(), (path, None), limit_bytes).await
}

/// As [`get`], but it is a POST if there is a body.
pub async fn fetch(
    endpoint: SocketAddr,
    security: &Security,
    (path, body): (&str, Option<&str>),
    limit_bytes: usize,
) -> Result<(u16, Bytes), HttpError> {
    let request = hyper::Request::builder()
        .method(body.map_or("GET", |_| "POST"))
        .uri(path);
    let request = request.body(body.unwrap_or_default().to_owned().into());
    let request = request.map_err(|_| HttpError::Path(path.to_owned()))?;
    let mut connection = Connection::open(&endpoint.to_string(), security).await?;
    let response = connection.exchange(request, limit_bytes).await?;
    Ok((response.status, response.body))
}

/// Closed when dropped, even in the middle of an exchange.
pub(super) struct Connection {
    host: HeaderValue,
    authorization: Option<HeaderValue>,
    sender: SendRequest<Full<Bytes>>,
    io: JoinHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(address: &str, security: &Security) -> Result<Self, HttpError> {
        let endpoint = || address.to_owned();
        let unconnected = |source| HttpError::Connect {
            endpoint: endpoint(),
            source,
        };
        let stream = TcpStream::connect(address).await.map_err(unconnected)?;
        stream.set_nodelay(true).map_err(unconnected)?;
        let Some(tls) = &security.tls else {
            return Self::over(stream, address, security)
                .await
                .map_err(unconnected);
        };
        let stream = tls
            .connect(address, stream)
            .await
            .map_err(|source| match source.kind() {
                io::ErrorKind::InvalidData => HttpError::Tls {
                    endpoint: endpoint(),
                    source,
                },
                _ => unconnected(source),
            })?;
        Self::over(stream, address, security)
            .await
            .map_err(unconnected)
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        endpoint: &str,
        security: &Security,
    ) -> io::Result<Self> {
        let header = |text: &str| HeaderValue::try_from(text).map_err(io::Error::other);
        let authorization = security.credentials.as_ref().map(|it| header(&it.header()));
        let handshake = http1::Builder::new()
            .writev(false)
            .handshake(TokioIo::new(stream))
            .await;
        let (sender, io) = handshake.map_err(io::Error::other)?;
        Ok(Self {
            host: header(endpoint)?,
            authorization: authorization.transpose()?,
            sender,
            io: tokio::spawn(io),
        })
    }

    /// False once the server has closed it.
    pub async fn is_usable(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    /// Returns when the response begins.
    pub async fn send(
        &mut self,
        mut request: HttpRequest,
    ) -> Result<hyper::Response<Incoming>, HttpError> {
        let headers = request.headers_mut();
        headers.entry(HOST).or_insert_with(|| self.host.clone());
        if let Some(authorization) = &self.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        Ok(self.sender.send_request(request).await?)
    }

    pub async fn exchange(
        &mut self,
        request: HttpRequest,
        limit_bytes: usize,
    ) -> Result<Response, HttpError> {
        let mut response = self.send(request).await?;
        let mut body = Vec::new();
        while let Some(frame) = response.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if body.len() + data.len() > limit_bytes {
                return Err(HttpError::TooLong(limit_bytes));
            }
            body.extend_from_slice(&data);
        }
        Ok(Response {
            status: response.status().as_u16(),
            body: body.into(),
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.io.abort();
    }
}
