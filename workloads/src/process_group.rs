//! Ends a child together with whatever it started, as a shell script does with its program.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::Child;

/// It is killed when this is dropped.
pub struct ProcessGroup(Pid);

impl ProcessGroup {
    /// The child must have been started with `process_group(0)`, and not yet have been waited for.
    pub fn led_by(child: &Child) -> Self {
        Self(Pid::from_raw(
            child.id().expect("it has not been waited for") as i32,
        ))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // It fails only when all of them have gone already.
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}
