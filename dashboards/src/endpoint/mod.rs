//! Serves `/metrics` from a thread of its own.

mod scrapers;
mod text;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use faultgauge_reports::hunt::Hunt;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::background::Background;
use crate::board::{Board, lock};
use crate::metrics;
use scrapers::Scrapers;

const MOST_CONNECTIONS: usize = 64;
const CONNECTION_LIMIT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long exit waits for the last scrape before it says so, and how long at most.
const SILENT_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Endpoint {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _server: Background,
}

struct Shared {
    board: Arc<Board>,
    scrapers: Mutex<Scrapers>,
    answered: Condvar,
}

impl Endpoint {
    pub fn start(address: SocketAddr, board: Arc<Board>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            board,
            scrapers: Mutex::default(),
            answered: Condvar::new(),
        });
        let server = Background::spawn("metrics", || {
            Ok(accept(TcpListener::from_std(listener)?, shared.clone()))
        })?;
        Ok(Self {
            address,
            shared,
            _server: server,
        })
    }

    /// Returns when each scraper has had the last values or is overdue.
    pub fn await_last_scrape(&self, warn: fn(&str)) {
        let began = Instant::now();
        if !self.scraped_by(began + SILENT_WAIT) {
            let longest = LONGEST_WAIT.as_secs();
            warn(&format!(
                "waiting up to {longest} s for /metrics to be scraped one last time"
            ));
            self.scraped_by(began + LONGEST_WAIT);
        }
    }

    /// `false` when someone is still awaited at the deadline.
    fn scraped_by(&self, deadline: Instant) -> bool {
        let Some(end) = self.shared.board.last_end() else {
            return true;
        };
        let mut scrapers = lock(&self.shared.scrapers);
        loop {
            let now = Instant::now();
            let Some(until) = scrapers.awaited_until(end).filter(|until| *until > now) else {
                return true;
            };
            if now >= deadline {
                return false;
            }
            let woken = self
                .shared
                .answered
                .wait_timeout(scrapers, until.min(deadline) - now);
            scrapers = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let connection = serve(stream, peer.ip(), shared.clone());
        tokio::spawn(async move {
            let _slot = slot;
            tokio::time::timeout(CONNECTION_LIMIT, connection).await
        });
    }
}

/// A connection has one request, so that its clean end shows that the answer was sent.
async fn serve(stream: TcpStream, peer: IpAddr, shared: Arc<Shared>) {
    let scrape = Mutex::new(None);
    let service = service_fn(|request| {
        let response = match (request.method(), request.uri().path()) {
            (&Method::GET, "/metrics") => {
                let id = (peer, request.headers().get(USER_AGENT).cloned());
                let now = Instant::now();
                lock(&shared.scrapers).began(&id, now);
                *lock(&scrape) = Some((id, now));
                page(&shared.board)
            }
            (&Method::HEAD, "/metrics") => page(&shared.board),
            _ => Ok(respond(StatusCode::NOT_FOUND, "Try GET /metrics.\n".into())),
        };
        std::future::ready(response)
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    if connection.await.is_ok()
        && let Some((id, began)) = lock(&scrape).take()
    {
        lock(&shared.scrapers).answered(&id, began);
        shared.answered.notify_all();
    }
}

fn page(board: &Board) -> prometheus::Result<Response<Full<Bytes>>> {
    let runs = board.on_show(Instant::now());
    let mut families = metrics::families(runs.iter().map(Arc::as_ref));
    families.extend(board.hunt().iter().flat_map(|hunt| metrics::of_hunt(hunt)));
    Ok(respond(StatusCode::OK, text::encode(families)?))
}

/// A hunt's part of `/metrics`, as a file for the node exporter or a Pushgateway.
pub fn hunt_metrics(hunt: &Hunt) -> String {
    text::encode(metrics::of_hunt(hunt)).expect("its names are valid, and no family is empty")
}

fn respond(status: StatusCode, text: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    let format = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, format);
    response
}
