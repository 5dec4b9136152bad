//! The lines that wait for a probe to read them, in bounded memory.

use std::collections::VecDeque;
use std::time::Instant;

use super::protocol::ToProbe;

const MAX_WAITING_BYTES: usize = 4 << 20;
/// What a pipe holds. Taking more would only keep pings and deadlines waiting.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    lines: VecDeque<(Vec<u8>, Option<Instant>)>,
    bytes: usize,
}

impl Outbox {
    /// Whether another request fits. Other messages are few, and always do.
    pub fn has_room(&self) -> bool {
        self.bytes < MAX_WAITING_BYTES
    }

    pub fn push(&mut self, message: &ToProbe, deadline: Option<Instant>) {
        let line = message.line();
        self.bytes += line.len();
        self.lines.push_back((line, deadline));
    }

    /// A ping jumps the queue, so that a backlog is not taken for a hang.
    pub fn push_ping(&mut self) {
        let line = ToProbe::Ping.line();
        self.bytes += line.len();
        self.lines.push_front((line, None));
    }

    /// The next lines to write, without those whose deadline has passed.
    pub fn take(&mut self, now: Instant) -> Vec<u8> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Some((line, deadline)) = self.lines.pop_front()
        {
            self.bytes -= line.len();
            if deadline.is_none_or(|deadline| now < deadline) {
                chunk.extend_from_slice(&line);
            }
        }
        chunk
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn pings_go_first_and_expired_lines_never() {
        let now = Instant::now();
        let (expired, live) = (ToProbe::Close { client: 1 }, ToProbe::Close { client: 2 });
        let mut outbox = Outbox::default();
        outbox.push(&expired, Some(now));
        outbox.push(&live, Some(now + Duration::from_secs(1)));
        outbox.push_ping();
        assert_eq!(
            outbox.take(now),
            [ToProbe::Ping.line(), live.line()].concat()
        );
        assert_eq!(outbox.bytes, 0);
    }
}
