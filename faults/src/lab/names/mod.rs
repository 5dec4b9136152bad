//! Names for the lab's servers, and the resolver that every process in the lab asks.
//!
//! Records a `Note` when a name follows its server.

mod resolver;
mod settings;
mod zone;

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, ToSocketAddrs, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use faultgauge_record::{Event, Sink, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use zone::{Defect, Zone};

use super::{Place, network};

/// `.test` is reserved, so no such name exists outside the lab.
const DOMAIN: &str = "faultgauge.test";
const DNS_PORT: u16 = 53;

/// The name that a server keeps wherever it moves.
pub fn dns_name(server: &str) -> String {
    format!("{}.{DOMAIN}", server.to_ascii_lowercase())
}

/// How quickly the news of a move spreads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Naming {
    /// From a server's move until its name follows.
    pub lag: Span,
    /// How long an answer may be kept, in whole seconds.
    pub cache: Span,
}

impl faultgauge_record::Longhand for Naming {
    const EXPECTED: &str = "true, false, or a table such as { lag = \"5s\" }";
    const SHORT_IS_A_FLAG: bool = true;
}

impl Default for Naming {
    /// A JVM's own default is 30 s. It is cut to a tenth, as the systems' time-outs are.
    fn default() -> Self {
        Self {
            lag: Span(Duration::from_secs(2)),
            cache: Span(Duration::from_secs(3)),
        }
    }
}

impl Naming {
    /// The flag that makes a JVM in the lab keep answers for as long as `cache` says.
    pub fn jvm_flag() -> String {
        format!("-Djava.security.properties={}", settings::java_security())
    }
}

pub struct Names {
    zone: Arc<Mutex<Zone>>,
    lag: Span,
    sink: Arc<dyn Sink>,
}

impl Names {
    /// The process must be in the lab, with its bridge up.
    pub(super) fn serve(naming: Naming, places: &[Place], sink: Arc<dyn Sink>) -> io::Result<Self> {
        let records = places
            .iter()
            .map(|place| (dns_name(&place.name), *place.endpoint.ip()));
        let zone = Arc::new(Mutex::new(Zone::new(records)));
        let address = network::address(network::BRIDGE);
        let socket = UdpSocket::bind(SocketAddrV4::new(address, DNS_PORT))?;
        let cache_seconds = u32::try_from(naming.cache.0.as_secs()).unwrap_or(u32::MAX);
        // A thread of its own keeps a busy harness from looking like a slow resolver.
        std::thread::Builder::new()
            .name("resolver".to_owned())
            .spawn({
                let zone = Arc::clone(&zone);
                move || resolver::serve(&socket, &zone, cache_seconds)
            })?;
        settings::install(address, cache_seconds)?;
        places.first().map(try_look_up).transpose()?;
        Ok(Self {
            zone,
            lag: naming.lag,
            sink,
        })
    }

    pub fn zone(&self) -> MutexGuard<'_, Zone> {
        self.zone.lock().expect("no holder panics")
    }

    /// Lets the server's name follow it to this address, once the lag is over.
    pub(super) fn follow(&self, server: &str, address: Ipv4Addr) {
        let name = dns_name(server);
        self.zone().moved(&name, address);
        let (zone, sink, lag) = (Arc::clone(&self.zone), Arc::clone(&self.sink), self.lag);
        tokio::spawn(async move {
            tokio::time::sleep(lag.0).await;
            let late = zone
                .lock()
                .expect("no holder panics")
                .publish(&name, address);
            sink.event(Event::Note {
                text: format!("{name} follows to {address} after {lag}; queries that got the old address meanwhile: {late}"),
            });
        });
    }
}

/// Shows that the C library of this machine does ask the lab's resolver.
fn try_look_up(place: &Place) -> io::Result<()> {
    let name = dns_name(&place.name);
    let mut found = (name.as_str(), place.endpoint.port()).to_socket_addrs()?;
    if found.next() == Some(place.endpoint.into()) {
        Ok(())
    } else {
        Err(io::Error::other(format!(
            "another resolver answers for {name}"
        )))
    }
}
