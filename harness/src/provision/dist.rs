//! Finds an artifact in the user's own build: an unpacked distribution, or a folder of jars.

use std::path::{Path, PathBuf};

use faultgauge_plan::spec::system::Artifact;
use regex::Regex;
use walkdir::WalkDir;

use super::Found;
use super::checksum::sha256_of_file;
use crate::failure::Failure;

/// What Maven leaves beside a jar, and is not the jar.
const BY_PRODUCTS: [&str; 4] = [
    "-tests.jar",
    "-sources.jar",
    "-javadoc.jar",
    "-test-sources.jar",
];

/// An artifact with dependencies is the whole folder that holds its jar.
pub fn find(folder: &Path, artifact: &Artifact, pattern: &Regex) -> Result<Found, Failure> {
    let found = find_file(folder, pattern)?;
    match found.path.parent().filter(|_| artifact.dependencies) {
        Some(jars) => Found::at(jars),
        None => Ok(found),
    }
}

/// `pattern` is matched against each file's path inside the folder.
fn find_file(folder: &Path, pattern: &Regex) -> Result<Found, Failure> {
    let bad =
        |problem: String| Failure::BadInput(format!("the build at {} {problem}", folder.display()));
    if !folder.is_dir() {
        return Err(bad("is not a folder: unpack it first".to_owned()));
    }
    let wanted = |path: &PathBuf| {
        let relative = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
        pattern.is_match(&relative) && !BY_PRODUCTS.iter().any(|ending| relative.ends_with(ending))
    };
    let files = WalkDir::new(folder)
        .max_depth(4)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let found: Vec<PathBuf> = files
        .map(walkdir::DirEntry::into_path)
        .filter(|path| wanted(path) && path.is_file())
        .collect();
    let sums = found
        .iter()
        .map(|path| sha256_of_file(path))
        .collect::<Result<Vec<String>, Failure>>()?;
    match sums.iter().position(|sum| *sum != sums[0]) {
        Some(other) => Err(bad(format!(
            "holds both {} and {}: keep one",
            found[0].display(),
            found[other].display()
        ))),
        None => found
            .into_iter()
            .zip(sums)
            .map(|(path, sha256)| Found { path, sha256 })
            .next()
            .ok_or_else(|| bad(format!("has no file like `{pattern}`"))),
    }
}
