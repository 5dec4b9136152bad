//! `full-disk`: leaves no room in a server's data folder. The evidence is that the server met it.
//!
//! The folder lies on a tmpfs of its own from the first start, and that is shrunk to what it holds.
//! So the fault costs no memory, and room that the server frees is its to use. Healing restarts
//! the servers that gave up.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::{fs, io};

use async_trait::async_trait;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::statvfs::statvfs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::refusals::Refusals;
use super::{FaultError, Injection, Kind, restart};
use crate::Node;
use crate::lab::node::Extension;

const PLAIN: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
/// A busy server may write or delete between the measuring and the shrinking.
const ATTEMPTS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FullDisk {}

#[derive(Default)]
struct Disk {
    /// Its size in bytes when no fault holds it.
    size: OnceLock<u64>,
    faults: AtomicUsize,
}

impl Extension for Disk {}

#[async_trait]
impl Kind for FullDisk {
    fn about(&self) -> String {
        "fill the disk".to_owned()
    }

    fn needs_memory_disk(&self) -> bool {
        true
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        let disk = node.extension::<Disk>();
        if disk.size.get().is_none() {
            let size = mount_disk(node).map_err(FaultError::on(node, "mount the disk"))?;
            disk.size.get_or_init(|| size);
        }
        Ok(())
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let refusals = injection.targets.iter().map(|node| Refusals::of(node));
        let refusals = Mutex::new(refusals.collect::<Vec<Refusals<'_>>>());
        let mut sizes = Vec::new();
        for node in injection.targets {
            node.extension::<Disk>()
                .faults
                .fetch_add(1, Ordering::Relaxed);
            sizes.push(shrink(&root(node)).map_err(FaultError::on(node, "fill the disk"))?);
        }
        injection.control.injected();
        let look = || -> Vec<String> {
            let mut refusals = refusals.lock().expect("no holder panics");
            let all = injection
                .targets
                .iter()
                .zip(&sizes)
                .zip(refusals.iter_mut());
            all.filter_map(|((node, size), refusals)| {
                let (name, sign) = (&node.name, refusals.look()?);
                Some(format!(
                    "the disk of {name} was full at {size} bytes, and {sign}"
                ))
            })
            .collect()
        };
        injection.hold_looking(|| !look().is_empty()).await;
        let outcome =
            injection.record_evidence(look(), "no target was seen to need more room meanwhile");
        let mut freed = Vec::new();
        for node in injection.targets {
            let disk = node.extension::<Disk>();
            if let (1, Some(size)) = (disk.faults.fetch_sub(1, Ordering::Relaxed), disk.size.get())
            {
                resize(&root(node), *size).map_err(FaultError::on(node, "free the disk"))?;
                freed.push(node.clone());
            }
        }
        if outcome.is_ok() || freed.iter().any(|node| node.is_stricken()) {
            restart::revive(injection, &freed).await?;
        }
        outcome
    }
}

fn root(node: &Node) -> PathBuf {
    node.place().scratch("disk")
}

/// The server sees only a folder of the disk, and so none of the harness's own files on it.
fn mount_disk(node: &Node) -> io::Result<u64> {
    let (root, data, none) = (root(node), node.place().data_folder(), None::<&str>);
    [&root, &data]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    mount(Some("tmpfs"), &root, Some("tmpfs"), PLAIN, none)?;
    // A size of 0 would mean no limit, so the disk must never be empty.
    fs::write(root.join("ballast"), "x")?;
    fs::create_dir(root.join("data"))?;
    mount(
        Some(&root.join("data")),
        &data,
        none,
        MsFlags::MS_BIND,
        none,
    )?;
    let disk = statvfs(&root)?;
    Ok(disk.blocks() * disk.fragment_size())
}

fn shrink(root: &Path) -> io::Result<u64> {
    let probe = root.join("probe");
    for _ in 0..ATTEMPTS {
        let disk = statvfs(root)?;
        let used = (disk.blocks() - disk.blocks_free()) * disk.fragment_size();
        match resize(root, used) {
            Err(Errno::EINVAL) => continue,
            resized => resized?,
        }
        let written = fs::write(&probe, "x");
        let _ = fs::remove_file(&probe);
        match written {
            Err(error) if error.kind() == io::ErrorKind::StorageFull => return Ok(used),
            written => written?,
        }
    }
    Err(io::Error::other("its use never stood still"))
}

fn resize(root: &Path, bytes: u64) -> nix::Result<()> {
    let (none, size) = (None::<&str>, format!("size={bytes}"));
    mount(
        none,
        root,
        none,
        PLAIN | MsFlags::MS_REMOUNT,
        Some(size.as_str()),
    )
}
