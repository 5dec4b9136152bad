//! Opens clients, for a load or for a session beside it.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::TIMEOUT;
use tokio::time::timeout;

use super::Access;
use super::scan::{Scanner, ScanningClient, Start};
use crate::pending::{Pending, Session};
use crate::{Bootstrap, Client, Driver, Failure, Replies, Workload};

/// Opens the kind of client under test. `start` is where its scanner begins, if it scans.
pub(super) async fn open_client(
    access: &Access,
    workload: &Arc<Workload>,
    start: Start,
    limit: Duration,
    replies: Replies,
) -> Result<(Box<dyn Client>, Option<Arc<Scanner>>), Failure> {
    let open = async {
        let driver = &access.driver;
        let client = driver.connect(workload.clone(), (access.bootstrap)(), replies.clone());
        let client = client.await?;
        let Some(scan_op) = workload.scan_op() else {
            return Ok((client, None));
        };
        let scanner = Scanner::open(client, workload, access, start).await?;
        let client = ScanningClient::new(scanner.clone(), scan_op, replies);
        Ok((Box::new(client) as Box<dyn Client>, Some(scanner)))
    };
    let opened = timeout(limit, open).await;
    opened.map_err(|_| not_connected(limit))?
}

pub(super) fn not_connected(limit: Duration) -> Failure {
    Failure::refused(TIMEOUT, format!("not connected within {limit:?}"))
}

/// A value is kept as far as it could be one of the workload's own, and a little further.
pub(super) fn pending_for(workload: &Workload) -> Pending {
    const LONGER_THAN_TWO_STAMPS: usize = 48;
    Pending::new(workload.value_bytes + LONGER_THAN_TWO_STAMPS)
}

impl Session {
    /// On the kind of client under test.
    pub(super) async fn connect(
        access: &Access,
        workload: &Arc<Workload>,
        start: Start,
        limit: Duration,
    ) -> Result<(Self, Option<Arc<Scanner>>), Failure> {
        let pending = pending_for(workload);
        let opened = open_client(access, workload, start, limit, Replies::to(&pending));
        let (client, scanner) = opened.await?;
        Ok((Self::new(client, pending), scanner))
    }

    pub(super) async fn open(
        driver: &dyn Driver,
        workload: &Arc<Workload>,
        bootstrap: Bootstrap,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let pending = pending_for(workload);
        let opened = driver.connect(workload.clone(), bootstrap, Replies::to(&pending));
        let client = (timeout(limit, opened).await).map_err(|_| not_connected(limit))??;
        Ok(Self::new(client, pending))
    }
}
