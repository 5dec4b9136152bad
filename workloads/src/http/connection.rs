//! One HTTP/1.1 connection, which carries one exchange at a time.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use http::uri::PathAndQuery;
use http::{HeaderValue, Method};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::message::{Body, Head, HttpRequest, Sender};
use crate::Security;

const READ_BYTES: usize = 8 << 10;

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
    #[error("the exchange broke off: {0}")]
    Exchange(#[from] io::Error),
    #[error("the response is longer than {0} bytes")]
    TooLong(usize),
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
    let path = PathAndQuery::try_from(path).map_err(|_| HttpError::Path(path.to_owned()))?;
    let request = HttpRequest {
        method: body.map_or(Method::GET, |_| Method::POST),
        path: path.to_string(),
        headers: Arc::default(),
        body: body.unwrap_or_default().to_owned(),
    };
    let mut connection = Connection::open(&endpoint.to_string(), security).await?;
    let response = connection.exchange(&request, limit_bytes).await?;
    Ok((response.status, response.body))
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Closed when dropped, even in the middle of an exchange.
pub(super) struct Connection {
    stream: Box<dyn Stream>,
    sender: Sender,
    outgoing: Vec<u8>,
    incoming: BytesMut,
    /// Of the latest response.
    body: Body,
    keeps_alive: bool,
}

impl Connection {
    pub async fn open(address: &str, security: &Security) -> Result<Self, HttpError> {
        let endpoint = || address.to_owned();
        let unconnected = |source| HttpError::Connect {
            endpoint: endpoint(),
            source,
        };
        let insecure = |source: io::Error| match source.kind() {
            ErrorKind::InvalidData => HttpError::Tls {
                endpoint: endpoint(),
                source,
            },
            _ => unconnected(source),
        };
        let stream = TcpStream::connect(address).await.map_err(unconnected)?;
        stream.set_nodelay(true).map_err(unconnected)?;
        let stream: Box<dyn Stream> = match &security.tls {
            Some(tls) => Box::new(tls.connect(address, stream).await.map_err(insecure)?),
            None => Box::new(stream),
        };
        let header = |text: &str| {
            HeaderValue::try_from(text).map_err(|why| unconnected(io::Error::other(why)))
        };
        let authorization = security.credentials.as_ref().map(|it| header(&it.header()));
        Ok(Self {
            stream,
            sender: Sender {
                host: header(address)?,
                authorization: authorization.transpose()?,
            },
            outgoing: Vec::new(),
            incoming: BytesMut::new(),
            body: Body::Ended,
            keeps_alive: true,
        })
    }

    /// False once the server has closed it, or has sent what nobody asked for.
    pub fn is_usable(&mut self) -> bool {
        self.keeps_alive
            && self.incoming.is_empty()
            && self.stream.read(&mut [0]).now_or_never().is_none()
    }

    /// Gives the status, when the response begins.
    pub async fn send(&mut self, request: &HttpRequest) -> io::Result<u16> {
        self.outgoing.clear();
        request.write(&self.sender, &mut self.outgoing);
        // A server may answer and hang up before it has read a long request. The read will tell.
        let is_written = self.stream.write_all(&self.outgoing).await.is_ok()
            && self.stream.flush().await.is_ok();
        loop {
            self.read_more().await?;
            if let Some(head) = Head::take(&mut self.incoming, &request.method)? {
                (self.body, self.keeps_alive) = (head.body, head.keeps_alive && is_written);
                return Ok(head.status);
            }
        }
    }

    /// Of the response's body, or `None` at its end.
    pub async fn next_part(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            let part = self.body.take(&mut self.incoming)?;
            if part.is_some() || self.body == Body::Ended {
                return Ok(part);
            }
            match (self.read_more().await, self.body) {
                (Err(why), Body::UntilClosed) if why.kind() == ErrorKind::UnexpectedEof => {
                    self.body = Body::Ended
                }
                (read, _) => read?,
            }
        }
    }

    async fn read_more(&mut self) -> io::Result<()> {
        self.incoming.reserve(READ_BYTES);
        match self.stream.read_buf(&mut self.incoming).await? {
            0 => Err(io::Error::new(
                ErrorKind::UnexpectedEof,
                "the connection closed before the response was complete",
            )),
            _ => Ok(()),
        }
    }

    pub async fn exchange(
        &mut self,
        request: &HttpRequest,
        limit_bytes: usize,
    ) -> Result<Response, HttpError> {
        let (status, mut body) = (self.send(request).await?, Vec::new());
        while let Some(part) = self.next_part().await? {
            if body.len() + part.len() > limit_bytes {
                return Err(HttpError::TooLong(limit_bytes));
            }
            body.extend_from_slice(&part);
        }
        let body = body.into();
        Ok(Response { status, body })
    }
}
