//! The folder that keeps downloads and builds between runs.
//!
//! An entry is made in a temporary folder and renamed into place, so that it is whole or absent,
//! however many runs share the cache.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::failure::Failure;

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn locate() -> Result<Self, Failure> {
        let from = |name: &str| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let root = from("FAULTGAUGE_CACHE")
            .or_else(|| Some(from("XDG_CACHE_HOME")?.join("faultgauge")))
            .or_else(|| Some(std::env::home_dir()?.join(".cache/faultgauge")))
            .ok_or_else(|| {
                Failure::harness(
                    "there is no home folder: set FAULTGAUGE_CACHE to a folder for downloads",
                )
            })?;
        let root = std::path::absolute(&root).map_err(Failure::cannot("find", &root))?;
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder on the cache's file system, which is removed when dropped.
    pub fn workbench(&self) -> Result<tempfile::TempDir, Failure> {
        let parent = self.root.join("tmp");
        fs::create_dir_all(&parent)
            .and_then(|()| tempfile::tempdir_in(&parent))
            .map_err(Failure::cannot("write to", &self.root))
    }

    /// The folder of an entry. If it is missing, `make` fills a new one.
    pub fn entry(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(), Failure>,
    ) -> Result<PathBuf, Failure> {
        let entry = self.root.join(name);
        if !entry.is_dir() {
            let bench = self.workbench()?;
            let made = bench.path().join("entry");
            let parent = entry.parent().unwrap_or(&self.root);
            fs::create_dir(&made)
                .and_then(|()| fs::create_dir_all(parent))
                .map_err(Failure::cannot("write to", &self.root))?;
            make(&made)?;
            // Another run may have got there first, with the same content.
            fs::rename(&made, &entry)
                .or_else(|error| if entry.is_dir() { Ok(()) } else { Err(error) })
                .map_err(Failure::cannot("create", &entry))?;
        }
        Ok(entry)
    }
}

pub fn sha256_of_file(path: &Path) -> Result<String, Failure> {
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
