//! Follows one server's transaction logs from file to file.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::transaction::{self, FILE_HEADER_BYTES, Transaction};

/// Where the next transaction lies. A file is named after the zxid of its first.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    file: u64,
    offset: u64,
}

impl Cursor {
    /// Gives the transactions after `last` to `take`, until it declines one or none is left.
    pub fn advance(
        &mut self,
        folder: &Path,
        last: u64,
        mut take: impl FnMut(Transaction) -> bool,
    ) -> io::Result<()> {
        let files = files_in(folder)?;
        let first = files
            .partition_point(|(zxid, _)| *zxid <= last)
            .saturating_sub(1);
        for (zxid, path) in &files[first..] {
            let mut offset =
                if self.file == *zxid { self.offset } else { 0 }.max(FILE_HEADER_BYTES);
            let mut file = BufReader::new(File::open(path)?);
            file.seek(SeekFrom::Start(offset))?;
            while let Some(transaction) = transaction::read(&mut file)? {
                offset += transaction.bytes;
                if transaction.zxid > last && !take(transaction) {
                    return Ok(());
                }
                *self = Self {
                    file: *zxid,
                    offset,
                };
            }
        }
        Ok(())
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let logs = fs::read_dir(folder)?.flatten().filter_map(|file| {
        let zxid = u64::from_str_radix(file.file_name().to_str()?.strip_prefix("log.")?, 16);
        Some((zxid.ok()?, file.path()))
    });
    let mut logs = Vec::from_iter(logs);
    logs.sort();
    Ok(logs)
}
