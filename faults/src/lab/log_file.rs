//! Keeps a log in the run folder from filling the disk. It loses its middle, since the start and the
//! end explain the most.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

const MAX_LOG_BYTES: u64 = 256 << 20;
const KEPT_START_BYTES: u64 = 64 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// It opens the file anew each time, since a server may rotate or remove what lies in its folder.
pub(super) fn append(log: &Path, bytes: &[u8]) -> io::Result<()> {
    shorten(log)?;
    File::options()
        .create(true)
        .append(true)
        .open(log)?
        .write_all(bytes)
}

/// For a log that another process appends to. It never returns.
pub async fn keep_short(log: impl AsRef<Path>) {
    loop {
        // The writer meets any trouble with the file too, and is the one to tell of it.
        let _ = shorten(log.as_ref());
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn shorten(log: &Path) -> io::Result<()> {
    if fs::symlink_metadata(log).is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
        let mut file = File::options().append(true).open(log)?;
        file.set_len(KEPT_START_BYTES)?;
        let limit = MAX_LOG_BYTES >> 20;
        let note =
            format!("\nfaultgauge: this log grew past {limit} MiB, so lines are missing here\n");
        file.write_all(note.as_bytes())?;
    }
    Ok(())
}
