//! Single attempts on a client that is opened for them and closed afterwards.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::Access;
use super::attempt::{Attempt, timed_out};
use super::scan::Start;
use crate::pending::Session;
use crate::{Failure, OpKind, Request, Workload};

/// Connecting may take longer than an operation may, so a short time-out does not bound it.
pub(super) fn connect_limit(workload: &Workload) -> Duration {
    workload.timeout.max(Duration::from_secs(5))
}

/// Does the workload's first operation on a fresh client. The workload's time-out covers
/// connecting too. `name` is what a create or a drop acts on.
pub async fn once(
    workload: Workload,
    access: &Access,
    name: Option<String>,
) -> Result<(), Failure> {
    let limit = workload.timeout;
    let (workload, attempts) = (Arc::new(workload), [Attempt::on_first_bucket(0, name)]);
    let attempt = attempt_all(&workload, access, &attempts, Start::LAST_ROW);
    let result = timeout(limit, attempt).await;
    result.unwrap_or_else(|_| Err(timed_out(limit)))
}

/// Has a fresh client do each of the workload's weighted operations on every bucket.
pub async fn try_fresh(workload: &Workload, access: &Access) -> Result<(), Failure> {
    try_fresh_from(workload, access, Start::LAST_ROW).await
}

pub(super) async fn try_fresh_from(
    workload: &Workload,
    access: &Access,
    start: Start,
) -> Result<(), Failure> {
    let mut attempts = Vec::new();
    let ops = workload.ops.iter().enumerate();
    for (index, (op, _)) in ops.filter(|(_, (_, weight))| *weight > 0) {
        let buckets = if op.kind.has_bucket() {
            workload.bucket_count()
        } else {
            0
        };
        let on = |bucket| Attempt::on(index as u8, bucket);
        if buckets == 0 {
            attempts.extend(on_every_route(on(None), workload, access));
        } else {
            let routes = route_count(workload, access);
            let buckets = (0..buckets as u16).cycle().take(buckets.max(routes));
            attempts.extend(buckets.map(|bucket| on(Some(bucket))));
        }
    }
    attempt_all(&Arc::new(workload.clone()), access, &attempts, start).await
}

/// A client that takes the servers in turn has not done a load's job until each has had one.
pub(super) fn on_every_route(
    attempt: Attempt,
    workload: &Workload,
    access: &Access,
) -> Vec<Attempt> {
    vec![attempt; route_count(workload, access)]
}

fn route_count(workload: &Workload, access: &Access) -> usize {
    let routes = (access.system.capabilities).routes((access.bootstrap)(), workload.data.as_ref());
    routes.len().max(1)
}

/// Connects, sends the attempts together, and gives the first failure.
pub(super) async fn attempt_all(
    workload: &Arc<Workload>,
    access: &Access,
    attempts: &[Attempt],
    start: Start,
) -> Result<(), Failure> {
    let (session, _) = Session::connect(access, workload, start, connect_limit(workload)).await?;
    let deadline = Instant::now() + workload.timeout;
    let requests = attempts
        .iter()
        .map(|attempt| attempt.request(workload, &*access.system.capabilities, deadline));
    let mut requests: Vec<Request> = requests.collect();
    let creates = attempts
        .iter()
        .zip(&requests)
        .filter_map(|(attempt, drop)| {
            let op = creator(workload, attempt)?;
            Some(Request { op, ..drop.clone() })
        });
    for answer in session.ask(creates.collect()).await {
        Attempt::on(0, None).judge(answer, workload.timeout)?;
    }
    let deadline = Instant::now() + workload.timeout;
    requests.iter_mut().for_each(|it| it.deadline = deadline);
    let answers = session.ask(requests).await;
    let mut answered = attempts.iter().zip(answers);
    answered.try_for_each(|(attempt, answer)| attempt.judge(answer, workload.timeout))
}

/// A load that creates objects drops real ones, so a drop in its place needs an object too.
fn creator(workload: &Workload, attempt: &Attempt) -> Option<u8> {
    let (OpKind::Drop(create), None) = (
        &workload.ops[usize::from(attempt.op)].0.kind,
        &attempt.given_name,
    ) else {
        return None;
    };
    let index = workload.ops.iter().position(|(op, _)| op.name == *create);
    index.map(|index| index as u8)
}
