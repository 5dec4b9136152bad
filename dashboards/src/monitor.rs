//! Shows runs to the outside while they happen: on `/metrics`, over OTLP, or both.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use faultgauge_reports::Analysis;
use faultgauge_reports::hunt::Hunt;

use crate::board::Board;
use crate::endpoint::Endpoint;
use crate::otlp::Exporter;

#[derive(Debug, thiserror::Error)]
#[error("cannot serve /metrics on {address}: {cause}")]
pub struct MonitorError {
    address: SocketAddr,
    cause: io::Error,
}

pub struct Monitor {
    board: Arc<Board>,
    endpoint: Option<Endpoint>,
    exporter: Option<Exporter>,
    warn: fn(&str),
}

impl Monitor {
    /// Serves `/metrics` on `listen`, and exports over OTLP when the `OTEL_*` variables ask for
    /// it. Trouble with OTLP is never an error: it goes to `warn`, from any thread.
    pub fn start(listen: Option<SocketAddr>, warn: fn(&str)) -> Result<Self, MonitorError> {
        Self::start_with(listen, &|name| std::env::var(name).ok(), warn)
    }

    /// Like [`Self::start`], with the variables looked up by `variable`.
    pub fn start_with(
        listen: Option<SocketAddr>,
        variable: &dyn Fn(&str) -> Option<String>,
        warn: fn(&str),
    ) -> Result<Self, MonitorError> {
        let board = Arc::new(Board::default());
        let endpoint = listen.map(|address| {
            Endpoint::start(address, board.clone()).map_err(|cause| MonitorError { address, cause })
        });
        Ok(Self {
            endpoint: endpoint.transpose()?,
            exporter: Exporter::start(variable, board.clone(), warn),
            board,
            warn,
        })
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.endpoint.as_ref().map(|endpoint| endpoint.address)
    }

    /// A run begins, and any before it has ended. The lock is held only to take a snapshot.
    pub fn watch(&self, analysis: Arc<Mutex<Analysis>>) {
        self.run_ended();
        if self.endpoint.is_some() || self.exporter.is_some() {
            self.board.begin(analysis);
        }
    }

    pub fn show_hunt(&self, hunt: Hunt) {
        self.board.show_hunt(hunt);
    }

    /// The analysis is complete, and the caller does not hold its lock. Its final values stay on
    /// `/metrics` beside the next run's, and are exported in the background.
    pub fn run_ended(&self) {
        if let (Some(run), Some(exporter)) = (self.board.end(), &self.exporter) {
            exporter.send(run);
        }
    }

    /// Waits, for a bounded time, until the last values are scraped and exported.
    pub fn close(self) {
        self.run_ended();
        if let Some(endpoint) = &self.endpoint {
            endpoint.await_last_scrape(self.warn);
        }
        if let Some(exporter) = self.exporter {
            exporter.flush();
        }
    }
}
