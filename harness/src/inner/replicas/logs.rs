//! Compares the files of a bucket's log on its leader and on each in-sync follower, batch by batch.
//! Each replica cuts its log into segments, and removes old ones, in its own time.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use faultgauge_faults::walk;
use faultgauge_record::{BucketState, Difference};
use regex::Regex;

use super::Compared;

/// The files of one log, by the offsets at which they begin.
type Segments = BTreeMap<u64, PathBuf>;

/// `folders` has the data of each server that is up.
pub fn compare(
    buckets: &[BucketState],
    folders: &HashMap<String, PathBuf>,
    files: &Regex,
    is_little: bool,
) -> Compared {
    let logs = folders
        .iter()
        .map(|(server, root)| Ok((server, logs_in(root, files)?)));
    let logs: HashMap<&String, _> = logs.collect::<io::Result<_>>()?;
    let (mut compared, mut differences) = (0, Vec::new());
    for BucketState {
        name, leader, isr, ..
    } in buckets
    {
        let Some(leader) = leader.as_ref().filter(|it| logs.contains_key(it)) else {
            continue;
        };
        let followers = Vec::from_iter(
            isr.iter()
                .filter(|it| *it != leader && logs.contains_key(it)),
        );
        compared += u64::from(!followers.is_empty());
        for follower in followers {
            let unfound = || {
                io::Error::other(format!(
                    "no log of {name} was found on its leader, {leader}"
                ))
            };
            let own = logs[leader].get(name).ok_or_else(unfound)?;
            let how = match logs[follower].get(name) {
                Some(theirs) => difference([own, theirs], is_little)?,
                None => Some("has no log at all".to_owned()),
            };
            differences.extend(how.map(|how| Difference {
                bucket: Some(name.clone()),
                text: format!("in {name}, {follower} is in sync with {leader} but {how}"),
            }));
        }
    }
    Ok((compared, differences))
}

/// By bucket. Of two folders for one name, the one with the higher number is of the later table.
fn logs_in(root: &Path, files: &Regex) -> io::Result<HashMap<String, Segments>> {
    let mut folders: BTreeMap<(usize, PathBuf), (String, Segments)> = BTreeMap::new();
    for (path, _) in walk(root)? {
        let (text, folder) = (path.to_string_lossy(), path.parent().unwrap_or(root));
        let Some((offset, found)) = files
            .captures(&text)
            .and_then(|it| Some((it.name("offset")?.as_str().parse().ok()?, it)))
        else {
            continue;
        };
        let parts = ["data", "partition", "bucket"]
            .into_iter()
            .filter_map(|it| Some(found.name(it)?.as_str()));
        let (name, segments) = folders
            .entry((folder.as_os_str().len(), folder.to_owned()))
            .or_default();
        *name = Vec::from_iter(parts).join("/");
        segments.insert(offset, root.join(&path));
    }
    Ok(folders.into_values().collect())
}

/// How the second log differs from the first, from where both have begun.
fn difference(logs: [&Segments; 2], is_little: bool) -> io::Result<Option<String>> {
    let start = logs
        .iter()
        .filter_map(|it| it.keys().next())
        .max()
        .copied()
        .unwrap_or(0);
    let [mut own, mut theirs] = logs.map(|it| Batches {
        files: it.values(),
        file: None,
        is_little,
        start,
    });
    loop {
        return Ok(Some(match (own.next()?, theirs.next()?) {
            (None, None) => return Ok(None),
            (Some(own), Some(theirs)) if own == theirs => continue,
            (Some((own, _)), Some((theirs, _))) => {
                format!("holds other records from offset {} on", own.min(theirs))
            }
            (Some((offset, _)), None) => format!("lacks the records from offset {offset} on"),
            (None, Some((offset, _))) => format!("holds further records from offset {offset} on"),
        }));
    }
}

struct Batches<'a> {
    files: std::collections::btree_map::Values<'a, u64, PathBuf>,
    file: Option<BufReader<File>>,
    is_little: bool,
    start: u64,
}

impl Batches<'_> {
    /// The next one's offset and content. A file ends with its last whole batch.
    fn next(&mut self) -> io::Result<Option<(u64, Vec<u8>)>> {
        loop {
            let Some(file) = &mut self.file else {
                let Some(path) = self.files.next() else {
                    return Ok(None);
                };
                self.file = Some(BufReader::new(File::open(path)?));
                continue;
            };
            let mut take = |bytes: u64| {
                let mut read = Vec::new();
                file.take(bytes).read_to_end(&mut read).map(|_| read)
            };
            let number = |mut bytes: Vec<u8>| {
                if self.is_little {
                    bytes.reverse();
                }
                bytes.iter().fold(0, |all, it| all << 8 | u64::from(*it))
            };
            let (offset, length) = (number(take(8)?), number(take(4)?));
            match take(length)? {
                batch if length == 0 || batch.len() as u64 != length => self.file = None,
                batch if offset >= self.start => return Ok(Some((offset, batch))),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each log is segments, apart by `|`, of batches such as `3x`: an offset and one byte.
    fn compared(leader: &str, follower: &str) -> Compared {
        let desk = tempfile::tempdir().unwrap();
        let mut folders = HashMap::new();
        for (server, log) in [("a", leader), ("b", follower)] {
            let folder = desk.path().join(server).join("t-0");
            std::fs::create_dir_all(&folder).unwrap();
            for segment in log.split_terminator('|') {
                let batch = |it: &[u8]| {
                    [
                        &u64::from(it[0] - b'0').to_be_bytes()[..],
                        &[0, 0, 0, 1],
                        &it[1..],
                    ]
                    .concat()
                };
                let bytes = Vec::from_iter(segment.as_bytes().chunks(2).flat_map(batch));
                std::fs::write(folder.join(format!("{}.log", &segment[..1])), bytes).unwrap();
            }
            folders.insert(server.to_owned(), desk.path().join(server));
        }
        let isr = ["a", "b", "down"].map(str::to_owned).into();
        let bucket = BucketState {
            name: "t/0".into(),
            leader: Some("a".into()),
            isr,
            ..BucketState::default()
        };
        let files = Regex::new(r"^(?<data>t)-(?<bucket>\d)/(?<offset>\d+)\.log$").unwrap();
        compare(&[bucket], &folders, &files, false)
    }

    #[test]
    fn logs_are_compared_by_their_batches_and_not_by_their_files() {
        for same in ["0a1b3c4d", "0a|1b3c|4d", "3c4d", "0a1b3c4d5"] {
            assert_eq!(
                compared("0a1b|3c4d", same).unwrap(),
                (1, Vec::new()),
                "{same}"
            );
        }
        for (other, how) in [
            ("0a1X3c4d", "holds other records from offset 1 on"),
            ("0a|3c4d", "holds other records from offset 1 on"),
            ("0a1b3c", "lacks the records from offset 4 on"),
            ("0a1b3c4d5e", "holds further records from offset 5 on"),
            ("", "has no log at all"),
        ] {
            let (_, differences) = compared("0a1b|3c4d", other).unwrap();
            assert_eq!(
                differences[0].text,
                format!("in t/0, b is in sync with a but {how}")
            );
        }
        assert!(compared("", "").is_err());
    }
}
