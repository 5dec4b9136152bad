//! Opens clients, and asks one for a number of answers at once.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::TIMEOUT;
use tokio::sync::mpsc;
use tokio::time::{timeout, timeout_at};

use super::Access;
use super::scan::{Scanner, ScanningClient, Start};
use crate::{Answer, Bootstrap, Client, Driver, Failure, Replies, Reply, Request, Workload};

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

/// A client, with the replies that it sends.
pub(super) struct Session {
    client: Box<dyn Client>,
    replies: mpsc::UnboundedReceiver<Reply>,
    next_id: u64,
    value_bytes: usize,
    scanner: Option<Arc<Scanner>>,
}

/// Thousands of answers are kept at once, so a value is cut where it is longer than any write's.
fn to_keep(answer: &Answer, value_bytes: usize) -> Answer {
    const LONGER_THAN_A_STAMP: usize = 32;
    match answer {
        Answer::Value(Some(value)) => {
            let length = value.len().min(value_bytes + LONGER_THAN_A_STAMP);
            Answer::Value(Some(value[..length].to_vec()))
        }
        other => other.clone(),
    }
}

pub(super) fn not_connected(limit: Duration) -> Failure {
    Failure::refused(TIMEOUT, format!("not connected within {limit:?}"))
}

impl Session {
    pub async fn connect(
        access: &Access,
        workload: &Arc<Workload>,
        start: Start,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let (sender, replies) = Replies::channel();
        let (client, scanner) = open_client(access, workload, start, limit, sender).await?;
        Ok(Self {
            client,
            replies,
            next_id: 0,
            value_bytes: workload.value_bytes,
            scanner,
        })
    }

    pub fn scanner(&self) -> Option<Arc<Scanner>> {
        self.scanner.clone()
    }

    pub async fn open(
        driver: &dyn Driver,
        workload: &Arc<Workload>,
        bootstrap: Bootstrap,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let (sender, replies) = Replies::channel();
        let client = timeout(limit, driver.connect(workload.clone(), bootstrap, sender))
            .await
            .map_err(|_| not_connected(limit))??;
        Ok(Self {
            client,
            replies,
            next_id: 0,
            value_bytes: workload.value_bytes,
            scanner: None,
        })
    }

    /// Numbers and sends requests, and gives the answer to each that had one by the last deadline.
    pub async fn ask(&mut self, mut requests: Vec<Request>) -> Vec<Option<Answer>> {
        let mut answers = vec![None; requests.len()];
        let Some(deadline) = requests.iter().map(|request| request.deadline).max() else {
            return answers;
        };
        let first_id = self.next_id;
        for request in &mut requests {
            request.id = self.next_id;
            self.next_id += 1;
        }
        self.client.send(requests);
        let mut missing = answers.len();
        while missing > 0
            && let Ok(Some(reply)) = timeout_at(deadline.into(), self.replies.recv()).await
        {
            for index in reply.ids.iter().filter_map(|id| id.checked_sub(first_id)) {
                if let Some(answer @ None) = answers.get_mut(index as usize) {
                    *answer = Some(to_keep(&reply.answer, self.value_bytes));
                    missing -= 1;
                }
            }
        }
        answers
    }
}
