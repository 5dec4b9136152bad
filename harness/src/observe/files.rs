//! Reads how many files a folder holds, and how much room they take.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use faultgauge_faults::walk;
use faultgauge_plan::spec::system::FileSeries;
use indexmap::IndexMap;

use super::Reading;

/// What `st_blocks` counts. A file's length would also count the holes that servers reserve.
const BLOCK_BYTES: u64 = 512;

pub(super) async fn read(
    root: PathBuf,
    series: &IndexMap<String, FileSeries>,
) -> io::Result<Reading> {
    let files = tokio::task::spawn_blocking(move || walk(&root)).await??;
    let value = |series: &FileSeries| {
        let (FileSeries::Count(glob) | FileSeries::Bytes(glob)) = series;
        let matches = files.iter().filter(|(path, _)| glob.matches(path));
        match series {
            FileSeries::Count(_) => matches.count() as f64,
            FileSeries::Bytes(_) => matches
                .map(|(_, file)| (file.blocks() * BLOCK_BYTES) as f64)
                .sum(),
        }
    };
    Ok(series
        .iter()
        .map(|(name, it)| (name.as_str(), value(it)))
        .collect())
}
