//! Single attempts on a client that is opened for them and closed afterwards.

use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::{APPLIED_TWICE, TIMEOUT};
use tokio::sync::mpsc;
use tokio::time::{timeout, timeout_at};

use super::Access;
use super::keys::{spare_key, spare_name};
use super::scan::{Scanner, ScanningClient, Start};
use crate::{
    Answer, Bootstrap, Client, Driver, Failure, Native, OpKind, Replies, Reply, Request, Workload,
};

/// Connecting may take longer than an operation may, so a short time-out does not bound it.
const MIN_CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// Does the workload's first operation on a fresh client. The workload's time-out covers
/// connecting too. `name` is what a create or a drop acts on.
pub async fn once(
    workload: Workload,
    access: &Access,
    name: Option<String>,
) -> Result<(), Failure> {
    let limit = workload.timeout;
    let (workload, attempts) = (Arc::new(workload), [Attempt::on_first_bucket(0, name)]);
    let result = timeout(limit, attempt_all(&workload, access, &attempts)).await;
    result.unwrap_or_else(|_| Err(timed_out(limit)))
}

/// Has a fresh client do each of the workload's weighted operations on every bucket.
pub async fn try_fresh(workload: &Workload, access: &Access) -> Result<(), Failure> {
    let mut attempts = Vec::new();
    let ops = workload.ops.iter().enumerate();
    for (index, (op, _)) in ops.filter(|(_, (_, weight))| *weight > 0) {
        let buckets = match op.kind {
            OpKind::Write | OpKind::Read | OpKind::Cas | OpKind::BucketQuery => {
                workload.bucket_count()
            }
            _ => 0,
        };
        if buckets == 0 {
            attempts.push(Attempt::on(index as u8, None));
        }
        attempts.extend((0..buckets).map(|bucket| Attempt::on(index as u8, Some(bucket as u16))));
    }
    attempt_all(&Arc::new(workload.clone()), access, &attempts).await
}

/// Connects, sends the attempts together, and gives the first failure.
pub(super) async fn attempt_all(
    workload: &Arc<Workload>,
    access: &Access,
    attempts: &[Attempt],
) -> Result<(), Failure> {
    let limit = workload.timeout.max(MIN_CONNECT_LIMIT);
    let mut session = Session::connect(access, workload, Start::LastRow, limit).await?;
    let deadline = Instant::now() + workload.timeout;
    let requests = attempts
        .iter()
        .map(|attempt| attempt.request(workload, &*access.native, deadline));
    let answers = session.ask(requests.collect()).await;
    let mut answered = attempts.iter().zip(answers);
    answered.try_for_each(|(attempt, answer)| attempt.judge(answer, workload.timeout))
}

pub(super) fn timed_out(limit: Duration) -> Failure {
    Failure::unknown(TIMEOUT, format!("no answer within {limit:?}"))
}

pub(super) fn applied_twice() -> Failure {
    let message = "a create of a never-used name answered that it already exists";
    Failure::unknown(APPLIED_TWICE, message)
}

/// An operation outside any plan, under a key or a name of its own.
pub(super) struct Attempt {
    op: u8,
    bucket: Option<u16>,
    given_name: Option<String>,
}

impl Attempt {
    pub fn on(op: u8, bucket: Option<u16>) -> Self {
        Self {
            op,
            bucket,
            given_name: None,
        }
    }

    pub fn on_first_bucket(op: u8, given_name: Option<String>) -> Self {
        Self {
            given_name,
            ..Self::on(op, Some(0))
        }
    }

    /// The request, with its id left for the sender to set.
    pub fn request(&self, workload: &Workload, native: &dyn Native, deadline: Instant) -> Request {
        let mut request = Request::bare(self.op, deadline);
        let bucket = self.bucket.filter(|_| workload.bucket_count() > 0);
        match workload.ops[usize::from(self.op)].0.kind {
            OpKind::Write | OpKind::Read | OpKind::Cas => {
                let key = spare_key(workload, native, bucket);
                (request.key, request.bucket) = (key.key, key.bucket);
            }
            OpKind::BucketQuery => request.bucket = bucket,
            OpKind::Create | OpKind::Drop(_) => {
                request.name = Some(
                    self.given_name
                        .as_deref()
                        .map_or_else(spare_name, Arc::from),
                );
            }
            OpKind::Query | OpKind::Update => {}
        }
        request
    }

    pub fn judge(&self, answer: Option<Answer>, limit: Duration) -> Result<(), Failure> {
        match (answer, &self.given_name) {
            (Some(Answer::Done | Answer::Value(_) | Answer::Mismatch), _) => Ok(()),
            (Some(Answer::Error(failure)), _) => Err(failure),
            (Some(Answer::Exists), None) => Err(applied_twice()),
            (Some(Answer::Exists), Some(name)) => Err(Failure::unknown(
                "already-exists",
                format!("`{name}` already exists"),
            )),
            (None, _) => Err(timed_out(limit)),
        }
    }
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

fn not_connected(limit: Duration) -> Failure {
    Failure::refused(TIMEOUT, format!("not connected within {limit:?}"))
}

impl Session {
    /// Opens the kind of client under test. `start` is where its scanner begins, if it scans.
    pub async fn connect(
        access: &Access,
        workload: &Arc<Workload>,
        start: Start,
        limit: Duration,
    ) -> Result<Self, Failure> {
        let (driver, bootstrap) = (&*access.driver, (access.bootstrap)());
        let Some(scan_op) = workload.scan_op() else {
            return Self::open(driver, workload, bootstrap, limit).await;
        };
        let (sender, replies) = Replies::channel();
        let scanner = timeout(limit, async {
            let client = driver.connect(workload.clone(), bootstrap, sender.clone());
            Scanner::open(client.await?, workload, access, start).await
        });
        let scanner = scanner.await.map_err(|_| not_connected(limit))??;
        Ok(Self {
            client: Box::new(ScanningClient::new(scanner.clone(), scan_op, sender)),
            replies,
            next_id: 0,
            value_bytes: workload.value_bytes,
            scanner: Some(scanner),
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

    pub fn into_parts(self) -> (Box<dyn Client>, mpsc::UnboundedReceiver<Reply>) {
        (self.client, self.replies)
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
