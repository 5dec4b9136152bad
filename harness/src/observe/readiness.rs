//! Asks a starting server whether it is ready, when no line of its log says so.
//!
//! Records `NodeReady`.

use std::sync::Arc;
use std::time::Duration;

use faultgauge_faults::Node;
use faultgauge_plan::spec::system::Condition;
use faultgauge_record::{Event, Sink};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::reader::{ANSWERS_WITHIN, Reader};

const POLL: Duration = Duration::from_millis(100);

/// Without a `test`, a server is ready when its port takes a connection.
pub(super) async fn watch(
    node: Arc<Node>,
    mut test: Option<(Reader, Condition)>,
    sink: Arc<dyn Sink>,
) {
    loop {
        sleep(POLL).await;
        let Some(pid) = node.pid().filter(|_| !node.is_ready()) else {
            continue;
        };
        let is_ready = match &mut test {
            Some((reader, condition)) => {
                (reader.read(&node).await).is_ok_and(|read| condition.holds_in(&read.samples))
            }
            None => {
                let connected = timeout(
                    ANSWERS_WITHIN,
                    node.observe(TcpStream::connect(node.endpoint())),
                )
                .await;
                matches!(connected, Ok(Ok(_)))
            }
        };
        if is_ready && node.mark_ready(pid) {
            let node = node.name.clone();
            sink.event(Event::NodeReady { node });
        }
    }
}
