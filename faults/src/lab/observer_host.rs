//! The host from which the harness observes. Faults know clients by their host, so readings from
//! here get through a fault against clients, and are never its evidence.

use std::future::poll_fn;
use std::pin::pin;

use super::network::{BRIDGE, Host, OBSERVER};
use super::{LabError, Node};

pub(super) struct ObserverHost {
    pub host: Host,
    home: Host,
}

impl ObserverHost {
    pub async fn beside(bridge: &Host) -> Result<Self, LabError> {
        Ok(Self {
            host: Host::attach(bridge, OBSERVER).await?,
            home: Host::this_thread(BRIDGE).map_err(LabError::Namespace)?,
        })
    }
}

impl Node {
    /// Takes a reading of this server. The sockets that it opens and the commands that it starts
    /// are the observer's, and no client's.
    pub async fn observe<T>(&self, reading: impl Future<Output = T>) -> T {
        let Some(observer_host) = &self.observer_host else {
            return reading.await;
        };
        let mut reading = pin!(reading);
        // Other tasks share this thread, so it is away only while the reading has it.
        poll_fn(|context| {
            observer_host.host.enter();
            let polled = reading.as_mut().poll(context);
            observer_host.home.enter();
            polled
        })
        .await
    }
}
