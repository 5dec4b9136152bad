//! Runs one asynchronous task on a thread of its own, for a caller that is synchronous.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::oneshot;

/// Dropping it cancels the task, without waiting.
pub struct Background {
    _cancel: oneshot::Sender<()>,
    /// Disconnects when the task is over.
    over: mpsc::Receiver<()>,
}

impl Background {
    /// `prepare` runs at once, inside the task's runtime.
    pub fn spawn<F>(name: &str, prepare: impl FnOnce() -> io::Result<F>) -> io::Result<Self>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .enable_time()
            .build()?;
        let task = {
            let _inside = runtime.enter();
            prepare()?
        };
        let (cancel, cancelled) = oneshot::channel();
        let (running, over) = mpsc::channel();
        let thread = std::thread::Builder::new().name(name.to_owned());
        thread.spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = task => {}
                    _ = cancelled => {}
                }
            });
            drop(running);
        })?;
        Ok(Self {
            _cancel: cancel,
            over,
        })
    }

    pub fn ends_within(&self, limit: Duration) -> bool {
        self.over.recv_timeout(limit) != Err(RecvTimeoutError::Timeout)
    }
}
