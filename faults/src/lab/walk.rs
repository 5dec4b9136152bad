//! Lists the files of a folder that a running server may be changing.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Each plain file, by name, with its path from the root. It follows no link, and passes over what is deleted meanwhile.
pub fn walk(root: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root)
        .follow_root_links(false)
        .sort_by_file_name()
    {
        let found = entry.and_then(|it| Ok((it.metadata()?, it.into_path())));
        if let Some((file, path)) = unless_gone(found.map_err(io::Error::from))?
            && file.is_file()
        {
            files.push((path.strip_prefix(root).unwrap_or(&path).to_owned(), file));
        }
    }
    Ok(files)
}

pub(crate) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
