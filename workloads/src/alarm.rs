//! A timer with the kernel's precision. tokio's own rounds up to the next millisecond, which would
//! show in every latency.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::Failure;

pub(crate) struct Alarm {
    timer: AsyncFd<Timer>,
    set_for: Option<Instant>,
}

struct Timer(TimerFd);

impl AsRawFd for Timer {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }
}

impl Alarm {
    pub fn new() -> Result<Self, Failure> {
        let flags = TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC;
        let no_timer = |error: io::Error| Failure::refused("no-timer", error);
        let timer =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, flags).map_err(|e| no_timer(e.into()))?;
        // SAFETY: `Timer` owns its descriptor, and neither closes nor replaces it until dropped.
        let timer = unsafe { AsyncFd::register_with_interest(Timer(timer), Interest::READABLE) }
            .map_err(|error| no_timer(error.into()))?;
        Ok(Self {
            timer,
            set_for: None,
        })
    }

    /// Waits until `time`, or for ever when there is none. It is safe to cancel.
    pub async fn until(&mut self, time: Option<Instant>) {
        let Some(time) = time else {
            return std::future::pending().await;
        };
        loop {
            if self.set_for != Some(time) {
                // Zero would switch the timer off. Setting it also clears it, which saves a read.
                let wait = time.saturating_duration_since(Instant::now());
                let expiration = Expiration::OneShot(wait.max(Duration::from_nanos(1)).into());
                let Timer(timer) = self.timer.get_ref();
                timer
                    .set(expiration, TimerSetTimeFlags::empty())
                    .expect("an open timer takes any length of time");
                self.set_for = Some(time);
            }
            let ready = self.timer.readable().await;
            ready.expect("the runtime outlives its tasks").clear_ready();
            self.set_for = None;
            if Instant::now() >= time {
                return;
            }
        }
    }
}
