//! Joins the results of shards, whose paths start in their own folders.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::read_state;
use crate::failure::Failure;

/// Those of these folders and their children that hold `file`. An index of shards is not one of its
/// own shards.
pub fn shards_in(folders: &[PathBuf], file: &str) -> Result<Vec<PathBuf>, Failure> {
    let is_shard = |folder: &PathBuf| folder.join(file).is_file();
    let own = Vec::from_iter(folders.iter().map(|folder| {
        let children = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut shards = Vec::from_iter(children.map(|child| child.path()).filter(is_shard));
        shards.sort();
        shards.extend(Some(folder.clone()).filter(|it| shards.is_empty() && is_shard(it)));
        shards
    }));
    match (own.concat(), own.iter().position(Vec::is_empty)) {
        (all, Some(other)) if !all.is_empty() => Err(Failure::BadInput(format!(
            "{} holds no {file}, as the others do: leave it out",
            folders[other].display()
        ))),
        (all, _) => Ok(all),
    }
}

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
