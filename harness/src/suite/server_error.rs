//! The first error that a run's servers logged.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use regex::bytes::Regex;
use walkdir::WalkDir;

const LONGEST: usize = 400;
/// A longer line is read in pieces.
const LONGEST_PIECE: u64 = 1 << 20;

/// Of each log's first error, the one that sorts first: the earliest, where lines open with a time.
pub fn first_server_error(run: &Path) -> Option<String> {
    let level = Regex::new(r"\b(ERROR|FATAL)\b").expect("it is a valid pattern");
    let nodes = run.join("nodes");
    let files = WalkDir::new(&nodes).into_iter().flatten();
    let logs = files.filter(|file| {
        file.path()
            .extension()
            .is_some_and(|ending| ending == "log")
    });
    let errors = logs.filter_map(|log| {
        let mut file = BufReader::new(File::open(log.path()).ok()?);
        let mut pieces = std::iter::from_fn(|| {
            let mut piece = Vec::new();
            let length = file
                .by_ref()
                .take(LONGEST_PIECE)
                .read_until(b'\n', &mut piece)
                .ok()?;
            (length > 0).then_some(piece)
        });
        let line = pieces.find(|line| level.is_match(line))?;
        let line: String = String::from_utf8_lossy(&line)
            .chars()
            .take(LONGEST)
            .collect();
        let node = log.path().strip_prefix(&nodes).ok()?.iter().next()?;
        Some((line, node.to_string_lossy().into_owned()))
    });
    errors
        .min()
        .map(|(line, node)| format!("{node}: {}", line.trim()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_earliest_error_of_any_node_is_found() {
        let run = tempfile::tempdir().unwrap();
        assert_eq!(first_server_error(run.path()), None);
        for (node, log) in [
            ("a", "1 INFO NO_ERRORS\n3 ERROR late\n"),
            ("b", "2 ERROR early\n"),
        ] {
            let folder = run.path().join("nodes").join(node);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("server.log"), log).unwrap();
        }
        assert_eq!(first_server_error(run.path()).unwrap(), "b: 2 ERROR early");
    }
}
