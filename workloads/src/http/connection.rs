//! One HTTP/1.1 connection, which carries one exchange at a time.

use std::error::Error;
use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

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
    let request = hyper::Request::get(path).body(Full::default());
    let request = request.map_err(|_| HttpError::Path(path.to_owned()))?;
    let mut connection = Connection::open(&endpoint.to_string()).await?;
    let response = connection.exchange(request, limit_bytes).await?;
    Ok((response.status, response.body))
}

/// Closed when dropped, even in the middle of an exchange.
pub(super) struct Connection {
    host: HeaderValue,
    sender: SendRequest<Full<Bytes>>,
    io: JoinHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(endpoint: &str) -> Result<Self, HttpError> {
        let connect = async {
            let host = HeaderValue::try_from(endpoint).map_err(io::Error::other)?;
            let stream = TcpStream::connect(endpoint).await?;
            stream.set_nodelay(true)?;
            let handshake = http1::Builder::new()
                .writev(false)
                .handshake(TokioIo::new(stream))
                .await;
            let (sender, io) = handshake.map_err(io::Error::other)?;
            let io = tokio::spawn(io);
            Ok(Self { host, sender, io })
        };
        connect.await.map_err(|source| HttpError::Connect {
            endpoint: endpoint.to_owned(),
            source,
        })
    }

    /// False once the server has closed it.
    pub async fn is_usable(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    pub async fn exchange(
        &mut self,
        mut request: HttpRequest,
        limit_bytes: usize,
    ) -> Result<Response, HttpError> {
        (request.headers_mut().entry(HOST)).or_insert_with(|| self.host.clone());
        let mut response = self.sender.send_request(request).await?;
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
