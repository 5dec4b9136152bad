//! How long to wait before a collector is asked again.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use hyper::HeaderMap;
use hyper::header::RETRY_AFTER;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// One wild answer must not end the export of a whole night.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// The pause before each retry. It doubles, and chance adds up to half, so that runs which failed
/// together do not come back together.
pub fn backoff() -> impl Iterator<Item = Duration> {
    (0..RETRIES).map(|retry| (FIRST_PAUSE * (1 << retry)).mul_f64(1.0 + fastrand::f64() / 2.0))
}

/// The header gives seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let pause = if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().map_or(Duration::MAX, Duration::from_secs)
    } else {
        let date = httpdate::parse_http_date(text).ok()?;
        date.duration_since(SystemTime::now()).ok()?
    };
    Some(pause.min(LONGEST_HOLD))
}

/// Until when each collector has asked to be left alone. That holds for later messages too.
#[derive(Default)]
pub struct Holds(Mutex<HashMap<String, Instant>>);

impl Holds {
    pub fn set(&self, collector: &str, pause: Duration) {
        self.0
            .lock()
            .expect("no holder panics")
            .insert(collector.to_owned(), Instant::now() + pause);
    }

    pub fn left(&self, collector: &str) -> Duration {
        let until = self
            .0
            .lock()
            .expect("no holder panics")
            .get(collector)
            .copied();
        until.map_or(Duration::ZERO, |it| {
            it.saturating_duration_since(Instant::now())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_differ_and_end() {
        let [one, other] = [(); 2].map(|()| Vec::from_iter(backoff()));
        assert!(one.is_sorted() && one[0] >= FIRST_PAUSE && one[3] >= FIRST_PAUSE * 8);
        assert!(one.iter().sum::<Duration>() <= Duration::from_millis(2250));
        assert_ne!(one, other);
    }

    #[test]
    fn a_wild_header_is_bounded_or_ignored() {
        let read = |text: &str| {
            retry_after(&HeaderMap::from_iter([(
                RETRY_AFTER,
                text.parse().unwrap(),
            )]))
        };
        for long in ["99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"] {
            assert_eq!(read(long), Some(LONGEST_HOLD));
        }
        for useless in ["", "-1", "1.5", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"] {
            assert_eq!(read(useless), None);
        }
    }
}
