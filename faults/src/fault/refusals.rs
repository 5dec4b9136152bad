//! Finds signs that a server has met its full disk: its own words, or a write that the kernel refused.
//!
//! The kernel counts no refusals. But it stamps a file as changed before it looks for room, so a
//! refused write leaves a new time on a file that has not grown, and has no room in its last page.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use regex::Regex;

use crate::{LineWatch, Node, walk};

/// One empty file may be a lock or a marker.
const EMPTY_FILES: usize = 3;
const QUOTED_CHARS: usize = 200;

pub(super) struct Refusals<'a> {
    node: &'a Node,
    complaints: LineWatch,
    /// The length and time of each file at the last look.
    files: BTreeMap<PathBuf, (u64, SystemTime)>,
    old: BTreeSet<PathBuf>,
    found: Option<String>,
}

impl<'a> Refusals<'a> {
    /// To be made before the disk is full, so that no complaint is missed.
    pub fn of(node: &'a Node) -> Self {
        let complaint = Regex::new(r"(?i)no space left on device|\bENOSPC\b");
        let old = walk(&node.place().data_folder()).into_iter().flatten();
        Self {
            node,
            complaints: node.watch_lines(complaint.expect("it is a valid pattern")),
            files: BTreeMap::new(),
            old: old.map(|(path, _)| path).collect(),
            found: None,
        }
    }

    /// To be called again and again while the disk is full. What it has found once, it keeps.
    pub fn look(&mut self) -> Option<&str> {
        if self.found.is_none() {
            self.found = self.complaint().or_else(|| self.refused_write());
        }
        self.found.as_deref()
    }

    fn complaint(&self) -> Option<String> {
        let line = self.complaints.first_so_far()?;
        // Servers put the cause last.
        let skipped = line.chars().count().saturating_sub(QUOTED_CHARS);
        let end: String = line.chars().skip(skipped).collect();
        Some(format!("it logged: {end}"))
    }

    fn refused_write(&mut self) -> Option<String> {
        let mut empty = 0;
        for (path, file) in walk(&self.node.place().data_folder()).ok()? {
            let now = (file.len(), file.modified().ok()?);
            let before = self.files.insert(path.clone(), now);
            empty += usize::from(file.len() == 0 && before.is_some() && !self.old.contains(&path));
            // Touching a file sets both of its times.
            let was_written = before.is_some_and(|(length, time)| length == now.0 && time != now.1)
                && file.accessed().ok() != Some(now.1);
            let is_full = file.len().is_multiple_of(file.blksize());
            if was_written && is_full && (file.len() == 0 || self.is_appended_to(&file)) {
                let name = path.display();
                return Some(format!("its write to {name} found no room"));
            }
        }
        (empty >= EMPTY_FILES).then(|| format!("{empty} files that it made stayed empty"))
    }

    /// Whether the server has it open at its end. Otherwise it may have been overwritten, which takes no room.
    fn is_appended_to(&self, file: &Metadata) -> bool {
        let is_at_end = |pid: i32, open: fs::DirEntry| {
            let target = fs::metadata(open.path()).ok()?;
            ((target.dev(), target.ino()) == (file.dev(), file.ino())).then_some(())?;
            let info = format!("/proc/{pid}/fdinfo/{}", open.file_name().display());
            let info = fs::read_to_string(info).ok()?;
            let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name));
            let flags = i32::from_str_radix(field("flags:")?.trim(), 8).ok()?;
            Some(
                flags & nix::libc::O_APPEND != 0 || field("pos:")?.trim().parse() == Ok(file.len()),
            )
        };
        self.node.processes().iter().any(|process| {
            let open = fs::read_dir(format!("/proc/{}/fd", process.pid));
            (open.into_iter().flatten().flatten())
                .any(|it| is_at_end(process.pid, it) == Some(true))
        })
    }
}
