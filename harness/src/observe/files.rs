//! Reads how many files a folder holds, and how much room they take.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use faultgauge_plan::spec::system::FileSeries;
use indexmap::IndexMap;
use walkdir::WalkDir;

use super::Reading;

/// What `st_blocks` counts. A file's length would also count the holes that servers reserve.
const BLOCK_BYTES: u64 = 512;

/// Each file with its path from the root. It follows no link, and passes over what is deleted meanwhile.
pub fn walk(root: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_root_links(false) {
        match entry
            .and_then(|it| Ok((it.metadata()?, it)))
            .map_err(io::Error::from)
        {
            Ok((file, entry)) if file.is_file() => files.push((
                entry
                    .path()
                    .strip_prefix(root)
                    .unwrap_or(entry.path())
                    .to_owned(),
                file,
            )),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(files)
}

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
