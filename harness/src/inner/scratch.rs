//! Watches the space in which the lab's servers keep their data. If it ran out they would fail,
//! through no fault of theirs or of the scenario.

use std::time::Duration;

use faultgauge_faults::SCRATCH;
use nix::sys::statvfs::statvfs;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// The reserve is this part of what was free at the start, up to a limit.
const RESERVED_PART: u64 = 20;
const MOST_RESERVED_BYTES: u64 = 512 << 20;

/// Gives the reason to stop, once only the reserve is left.
pub async fn until_nearly_full() -> String {
    let free = || {
        statvfs(SCRATCH)
            .ok()
            .map(|it| it.blocks_available() * it.fragment_size())
    };
    let at_first = free().unwrap_or(0);
    let reserve = (at_first / RESERVED_PART).min(MOST_RESERVED_BYTES);
    while free().is_none_or(|bytes| bytes >= reserve) {
        tokio::time::sleep(LOOK_EVERY).await;
    }
    format!(
        "the {} MiB for the servers' data are nearly used up. Write less, or set `cluster.disk` to a folder with more room",
        at_first >> 20
    )
}
