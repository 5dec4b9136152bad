//! Reads a container's log through the API. A stream that breaks is taken up at the next line.

use std::time::Duration;

use futures_util::{AsyncBufReadExt, AsyncReadExt};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::LogParams;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Result;
use super::api::ask;

const LONGEST_PIECE: u64 = 1 << 21;
const ASKS_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// After so many failures in a row, what is counted from the log is no longer taken for whole.
const MOST_FAILURES: usize = 5;

pub(super) struct Log {
    pub pods: kube::Api<Pod>,
    pub pod: String,
    pub container: String,
    pub cursor: Cursor,
}

/// How far a log has been read, by the clock of the pod's own node.
#[derive(Default)]
pub(super) struct Cursor {
    /// The time of the last line, and how many lines had that time.
    last: Option<(Timestamp, usize)>,
    /// While a new stream repeats old lines: how many of that time are still to come.
    repeats: Option<usize>,
}

impl Cursor {
    fn rewind(&mut self) {
        self.repeats = self.last.map(|(_, count)| count);
    }

    /// The text of a line, unless it has been read before. The rest of a long line has no time.
    fn take<'a>(&mut self, piece: &'a [u8]) -> Option<&'a [u8]> {
        let stamped = piece
            .iter()
            .take(40)
            .position(|byte| *byte == b' ')
            .and_then(|end| {
                let time: Timestamp = str::from_utf8(&piece[..end]).ok()?.parse().ok()?;
                Some((time, &piece[end + 1..]))
            });
        let Some((time, text)) = stamped else {
            return self.repeats.is_none().then_some(piece);
        };
        let (last, count) = self.last.unwrap_or((time, 0));
        match &mut self.repeats {
            Some(_) if time < last => return None,
            Some(left @ 1..) if time == last => {
                *left -= 1;
                return None;
            }
            _ => self.repeats = None,
        }
        self.last = Some((
            time,
            if time == last {
                count.saturating_add(1)
            } else {
                1
            },
        ));
        Some(text)
    }
}

impl Log {
    fn params(&self) -> LogParams {
        LogParams {
            container: Some(self.container.clone()),
            timestamps: true,
            ..LogParams::default()
        }
    }

    /// Passes over what was logged before the run.
    pub async fn skip_to_the_end(&mut self) -> Result<()> {
        let last_line = LogParams {
            tail_lines: Some(1),
            limit_bytes: Some(LONGEST_PIECE as i64),
            ..self.params()
        };
        let what = format!("read the log of the pod {}", self.pod);
        let mut stream = Box::pin(ask(what, self.pods.log_stream(&self.pod, &last_line)).await?);
        let mut line = Vec::new();
        // Without the line, the log is read from its start.
        let _ = timeout(Duration::from_secs(10), stream.read_to_end(&mut line)).await;
        self.cursor.take(&line);
        self.cursor.last = self.cursor.last.map(|(time, _)| (time, usize::MAX));
        Ok(())
    }

    /// Hands on each line until the container `has_ended`, and says whether it had them all.
    pub async fn follow(
        &mut self,
        mut has_ended: watch::Receiver<bool>,
        mut take: impl FnMut(Option<&[u8]>),
    ) -> bool {
        let (mut is_whole, mut failures) = (false, 0);
        loop {
            let began = Instant::now();
            match self.stream(&mut |bytes| take(Some(bytes))).await {
                Some(is_clean) => (is_whole, failures) = (is_clean, 0),
                None => failures += 1,
            }
            if failures == MOST_FAILURES {
                take(None);
            }
            // A long stream may have been cut while its container runs on.
            if failures == 0 && began.elapsed() > ASKS_AGAIN_AFTER && !*has_ended.borrow() {
                continue;
            }
            if timeout(ASKS_AGAIN_AFTER, has_ended.wait_for(|it| *it))
                .await
                .is_ok()
            {
                return is_whole;
            }
        }
    }

    /// `None` if it could not be opened, and else whether it ended in good order.
    async fn stream(&mut self, take: &mut impl FnMut(&[u8])) -> Option<bool> {
        self.cursor.rewind();
        // The API takes only whole seconds.
        let before =
            |(time, _): (Timestamp, usize)| time.checked_sub(SignedDuration::from_secs(1)).ok();
        let params = LogParams {
            follow: true,
            since_time: self.cursor.last.and_then(before),
            ..self.params()
        };
        let stream = ask("follow a log", self.pods.log_stream(&self.pod, &params)).await;
        let (mut stream, mut piece) = (Box::pin(stream.ok()?), Vec::new());
        loop {
            piece.clear();
            match (&mut stream)
                .take(LONGEST_PIECE)
                .read_until(b'\n', &mut piece)
                .await
            {
                Ok(0) => return Some(true),
                Ok(_) => self.cursor.take(&piece).into_iter().for_each(&mut *take),
                Err(_) => return Some(false),
            }
            // A server that floods its log must not keep readings and steps waiting.
            tokio::task::consume_budget().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_taken_once_wherever_the_stream_breaks() {
        let lines = [(1, "a"), (2, "b"), (2, "b"), (2, "c"), (3, "d")];
        let log = lines.map(|(time, text)| format!("2027-01-02T03:04:05.00000000{time}Z {text}\n"));
        for first in 0..=log.len() {
            for second in 0..=log.len() {
                let (mut cursor, mut taken) = (Cursor::default(), Vec::new());
                for length in [first, second, log.len()] {
                    cursor.rewind();
                    taken.extend(
                        log[..length]
                            .iter()
                            .filter_map(|line| cursor.take(line.as_bytes())),
                    );
                }
                assert_eq!(taken.concat(), b"a\nb\nb\nc\nd\n", "{first} {second}");
            }
        }
    }
}
