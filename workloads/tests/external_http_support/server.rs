//! An HTTP server on loopback that remembers what it was asked.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};

#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    /// The method and the path.
    pub line: String,
    pub body: String,
    pub peer: SocketAddr,
}

/// Ask for the path `/hang` to get no response, and `/cut` to lose the connection.
pub struct Server {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub async fn start(respond: impl Fn(&Seen) -> (u16, String) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((seen.clone(), respond));
        tokio::spawn(async move {
            loop {
                let (stream, peer) = listener.accept().await.unwrap();
                let shared = shared.clone();
                let service = service_fn(move |request| {
                    let shared = shared.clone();
                    async move { serve(request, peer, &shared.0, &shared.1).await }
                });
                let io = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().serve_connection(io, service));
            }
        });
        Self { address, seen }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

async fn serve(
    request: hyper::Request<Incoming>,
    peer: SocketAddr,
    log: &Mutex<Vec<Seen>>,
    respond: &impl Fn(&Seen) -> (u16, String),
) -> Result<hyper::Response<Full<Bytes>>, &'static str> {
    let (head, body) = request.into_parts();
    assert!(head.headers.contains_key("host"));
    let body = body.collect().await.unwrap().to_bytes();
    assert!(body.is_empty() || head.headers["content-type"] == "application/json");
    let seen = Seen {
        line: format!("{} {}", head.method, head.uri),
        body: String::from_utf8(body.into()).unwrap(),
        peer,
    };
    log.lock().unwrap().push(seen.clone());
    match head.uri.path() {
        "/hang" => std::future::pending().await,
        "/cut" => Err("cut"),
        _ => {
            let (status, body) = respond(&seen);
            let response = hyper::Response::builder().status(status);
            Ok(response.body(body.into()).unwrap())
        }
    }
}

/// Answers as OpenSearch does when its only index is `orders`.
pub fn document_store() -> impl Fn(&Seen) -> (u16, String) + Send + Sync {
    let documents = Mutex::new(HashMap::new());
    move |seen| {
        let mut documents = documents.lock().unwrap();
        let (method, path) = seen.line.split_once(' ').unwrap();
        if path == "/_cluster/health" {
            (200, r#"{"status":"green"}"#.to_owned())
        } else if !path.starts_with("/orders/_doc/") {
            (404, r#"{"error":"index_not_found_exception"}"#.to_owned())
        } else if method == "PUT" {
            documents.insert(path.to_owned(), seen.body.clone());
            (201, r#"{"result":"created"}"#.to_owned())
        } else if let Some(source) = documents.get(path) {
            (200, format!(r#"{{"found":true,"_source":{source}}}"#))
        } else {
            (404, r#"{"found":false}"#.to_owned())
        }
    }
}

/// An endpoint that refuses connections. The socket keeps others from taking its port.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = socket.local_addr().unwrap().to_string();
    (socket, endpoint)
}
