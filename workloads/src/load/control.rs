//! The control client, which tells a stuck client from a cluster that is down. It does the job that
//! the load is failing at, and records an [`Event::Control`] for each attempt.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{ErrorKind, Event};
use tokio::time::{Instant, sleep, sleep_until};

use super::Shared;
use super::fresh::{attempt_all, on_every_route};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        let failing = shared.pacer().control_attempt();
        let Some(attempt) = failing else {
            sleep(BETWEEN_LOOKS).await;
            continue;
        };
        let started = shared.sink.clock().now();
        let next_attempt = Instant::now() + BETWEEN_ATTEMPTS;
        let (workload, access) = (&shared.workload, &shared.access);
        let (op, bucket) = (attempt.op, attempt.bucket);
        let attempts = on_every_route(attempt, workload, access);
        let result = attempt_all(workload, access, &attempts, shared.scan_position()).await;
        shared.sink.event(Event::Control {
            load: workload.index,
            op,
            bucket,
            started,
            error: result.err().map(|failure| ErrorKind::clone(&failure.kind)),
        });
        sleep_until(next_attempt).await;
    }
}
