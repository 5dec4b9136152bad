//! Opens jars and zips, and unpacks a zip without leaving its folder.

use std::fs::File;
use std::path::{Component, Path};

use zip::ZipArchive;
use zip::result::ZipError;

use super::Found;
use super::cache::{Cache, tells_of_no_room};
use crate::failure::Failure;

const MAX_FILES: usize = 100_000;
const MAX_UNPACKED_GIB: u64 = 16;

pub fn open(path: &Path) -> Result<ZipArchive<File>, Failure> {
    let file = File::open(path).map_err(Failure::cannot("read", path))?;
    ZipArchive::new(file)
        .map_err(|error| Failure::BadInput(format!("{} is no jar or zip: {error}", path.display())))
}

pub fn unpack(cache: &Cache, zip: Found) -> Result<Found, Failure> {
    let refuse =
        |why: String| Failure::BadInput(format!("cannot unpack {}: {why}", zip.path.display()));
    let path = cache.entry(&format!("unpacked/{}", zip.sha256), |folder| {
        let mut archive = open(&zip.path)?;
        check(&mut archive).map_err(refuse)?;
        let unpacked =
            archive.extract_unwrapped_root_dir(folder, zip::read::root_dir_common_filter);
        unpacked.map_err(|error| match error {
            ZipError::Io(cause) if tells_of_no_room(&cause.to_string()) => {
                cache.cannot_write(cause)
            }
            ZipError::Io(cause) => refuse(cause.to_string()),
            error => refuse(error.to_string()),
        })
    })?;
    Ok(Found { path, ..zip })
}

fn check(archive: &mut ZipArchive<File>) -> Result<(), String> {
    if !(1..=MAX_FILES).contains(&archive.len()) {
        return Err(format!("it has to hold from 1 to {MAX_FILES} files"));
    }
    let mut bytes = 0_u64;
    for index in 0..archive.len() {
        let file = archive.by_index_raw(index).map_err(|why| why.to_string())?;
        let name = file.name();
        let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(name).components().all(stays) || name.contains(char::is_control) {
            return Err(format!("{name:?} is no path inside its folder"));
        }
        if file.is_symlink() {
            return Err(format!(
                "{name:?} is a link. Unpack it yourself, and use --dist"
            ));
        }
        bytes = bytes.saturating_add(file.size());
    }
    if bytes > MAX_UNPACKED_GIB << 30 {
        return Err(format!(
            "it holds more than the limit of {MAX_UNPACKED_GIB} GiB"
        ));
    }
    Ok(())
}
