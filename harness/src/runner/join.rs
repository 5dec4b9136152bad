//! Joins the results of shards, whose paths start in their own folders.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::read_state;
use crate::failure::Failure;

/// Reads `file` in each folder, and merges them all into the first. The paths become absolute.
pub fn join_shards<T: DeserializeOwned, E: Display>(
    shards: &[PathBuf],
    file: &str,
    paths: impl Fn(&mut T) -> Vec<&mut String>,
    merge: impl Fn(&mut T, T) -> Result<(), E>,
) -> Result<T, Failure> {
    let mut all: Option<T> = None;
    for folder in shards {
        let Some(mut shard) = read_state::<T>(&folder.join(file))? else {
            continue;
        };
        let home = absolute(folder)?;
        for path in paths(&mut shard) {
            *path = home.join(&path).display().to_string();
        }
        match &mut all {
            None => all = Some(shard),
            Some(all) => merge(all, shard).map_err(|why| {
                let (this, first) = (folder.display(), shards[0].display());
                Failure::BadInput(format!("{this} does not belong with {first}: {why}"))
            })?,
        }
    }
    all.ok_or_else(|| Failure::harness("the shards vanished while they were read"))
}

/// Makes absolute paths start in the folder of the index.
pub fn make_relative(paths: Vec<&mut String>, index: &Path) -> Result<(), Failure> {
    let from = absolute(index)?;
    for path in paths {
        let relative = pathdiff::diff_paths(&path, &from).expect("both are absolute");
        *path = relative.display().to_string();
    }
    Ok(())
}

fn absolute(folder: &Path) -> Result<PathBuf, Failure> {
    folder
        .canonicalize()
        .map_err(Failure::cannot("find", folder))
}
