//! The control client, which tells a stuck client from a cluster that is down. It records an
//! [`Event::Control`] for each attempt.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{ErrorKind, Event};
use tokio::time::{Instant, sleep, sleep_until};

use super::Shared;
use super::fresh::{Attempt, attempt_all};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        let failing = shared.pacer().failing_stream();
        let Some(stream) = failing else {
            sleep(BETWEEN_LOOKS).await;
            continue;
        };
        let started = shared.sink.clock().now();
        let next_attempt = Instant::now() + BETWEEN_ATTEMPTS;
        let attempt = Attempt::on(stream.op, stream.bucket);
        let result = attempt_all(&shared.workload, &shared.access, &[attempt]).await;
        shared.sink.event(Event::Control {
            load: shared.workload.index,
            op: stream.op,
            bucket: stream.bucket,
            started,
            error: result.err().map(|failure| ErrorKind::clone(&failure.kind)),
        });
        sleep_until(next_attempt).await;
    }
}
