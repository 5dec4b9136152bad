//! What the faults on a file's content share.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

pub(super) fn holds_bytes(file: &Metadata) -> bool {
    file.is_file() && file.len() > 0
}

/// For reading and writing. A link may lead out of the lab, and is refused.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(nix::libc::O_NOFOLLOW)
        .open(path)
}

/// Many servers fill a log with zeros ahead of their writes. Harm to those would meet no data.
pub(super) fn written_length(file: &File) -> io::Result<u64> {
    let mut block = vec![0; 1 << 16];
    let mut end = file.metadata()?.len();
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let read = file.read_at(&mut block[..(end - start) as usize], start)?;
        if let Some(last) = block[..read].iter().rposition(|byte| *byte != 0) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
