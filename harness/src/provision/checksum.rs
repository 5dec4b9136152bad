//! The SHA-256 sums by which builds and cache entries are known.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::failure::Failure;

pub fn sha256_of_file(path: &Path) -> Result<String, Failure> {
    // A device or a pipe may never end.
    if path.exists() && !path.is_file() {
        return Err(Failure::BadInput(format!(
            "{} is not a file",
            path.display()
        )));
    }
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .map_err(Failure::cannot("read", path))?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// What `LC_ALL=C sha256sum *.jar | sha256sum` prints in the folder.
pub fn sha256_of_jars(folder: &Path) -> Result<String, Failure> {
    let mut listing = String::new();
    for jar in jars_in(folder)? {
        let name = jar.file_name().unwrap_or_default().display();
        listing += &format!("{}  {name}\n", sha256_of_file(&jar)?);
    }
    Ok(format!("{:x}", Sha256::digest(listing)))
}

pub fn jars_in(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let files = fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut jars: Vec<PathBuf> = files.map_err(Failure::cannot("read", folder))?;
    jars.retain(|file| file.extension().is_some_and(|ending| ending == "jar"));
    jars.sort();
    Ok(jars)
}

pub fn sha256_of_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let hasher = texts.into_iter().fold(Sha256::new(), |hasher, text| {
        hasher.chain_update(text).chain_update([0])
    });
    format!("{:x}", hasher.finalize())
}
