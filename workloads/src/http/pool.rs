//! One client's keep-alive connections, by endpoint.
//!
//! Requests take the endpoints in turn, and pass over one that they cannot connect to. A request
//! is sent at most once.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use faultgauge_record::TIMEOUT;
use tokio::sync::Semaphore;

use super::connection::{Connection, HttpError, Response};
use super::message::HttpRequest;
use crate::{Bootstrap, Failure, Security};

const CONNECTIONS_PER_ENDPOINT: usize = 64;
const CONNECT_LIMIT: Duration = Duration::from_secs(2);
pub(super) const MAX_BODY_BYTES: usize = 4 << 20;

pub(super) struct Pool {
    endpoints: Vec<Endpoint>,
    security: Security,
    turn: AtomicUsize,
}

struct Endpoint {
    address: String,
    idle: Mutex<Vec<Connection>>,
    slots: Semaphore,
}

impl Pool {
    pub fn new(bootstrap: Bootstrap, security: Security, first_turn: usize) -> Self {
        let endpoint = |address| Endpoint {
            address,
            idle: Mutex::default(),
            slots: Semaphore::new(CONNECTIONS_PER_ENDPOINT),
        };
        Self {
            endpoints: bootstrap.into_iter().map(endpoint).collect(),
            security,
            turn: AtomicUsize::new(first_turn),
        }
    }

    /// A connection of the caller's own, to the endpoint whose turn it is.
    pub async fn open_next(&self) -> Option<Connection> {
        let turn = self
            .turn
            .fetch_add(1, Ordering::Relaxed)
            .checked_rem(self.endpoints.len())?;
        self.endpoints[turn].connection(&self.security).await.ok()
    }

    /// `None` when the deadline came first.
    pub async fn send(
        &self,
        request: &HttpRequest,
        deadline: Instant,
    ) -> Option<Result<Response, Failure>> {
        let attempt = self.send_to_first_reachable(request, deadline);
        let result = tokio::time::timeout_at(deadline.into(), attempt).await;
        result.ok()
    }

    async fn send_to_first_reachable(
        &self,
        request: &HttpRequest,
        deadline: Instant,
    ) -> Result<Response, Failure> {
        let count = self.endpoints.len();
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let mut unreachable = Failure::refused("no-endpoint", "there is no endpoint to connect to");
        for endpoint in (0..count).map(|step| &self.endpoints[(turn + step) % count]) {
            let _slot = endpoint.slots.acquire().await.expect("it is never closed");
            let mut connection = match endpoint.connection(&self.security).await {
                Ok(connection) => connection,
                Err(error) => {
                    unreachable = failure(error);
                    continue;
                }
            };
            // The timer is coarse, and fires only after this future has had its turn.
            if Instant::now() >= deadline {
                return Err(Failure::refused(TIMEOUT, "it was not sent by its deadline"));
            }
            let response = connection.exchange(request, MAX_BODY_BYTES).await;
            return response
                .inspect(|_| endpoint.idle().push(connection))
                .map_err(failure);
        }
        Err(unreachable)
    }
}

impl Endpoint {
    async fn connection(&self, security: &Security) -> Result<Connection, HttpError> {
        let take_idle = || self.idle().pop();
        while let Some(mut connection) = take_idle() {
            if connection.is_usable() {
                return Ok(connection);
            }
        }
        // Boxed, or every request would carry the room for it.
        let opened = Box::pin(tokio::time::timeout(
            CONNECT_LIMIT,
            Connection::open(&self.address, security),
        ))
        .await;
        opened.map_err(|elapsed| HttpError::Connect {
            endpoint: self.address.clone(),
            source: elapsed.into(),
        })?
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().expect("no holder of the lock panics")
    }
}

fn failure(error: HttpError) -> Failure {
    match &error {
        HttpError::Path(_) => Failure::refused("bad-request", error),
        HttpError::Connect { source, .. } if source.kind() == ErrorKind::ConnectionRefused => {
            Failure::refused("connection-refused", error)
        }
        HttpError::Connect { .. } => Failure::refused("unreachable", error),
        HttpError::Tls { .. } => Failure::for_good("tls", error),
        HttpError::Exchange(_) => Failure::unknown("connection-lost", error),
        HttpError::TooLong(_) => Failure::unknown("response-too-long", error),
    }
}
