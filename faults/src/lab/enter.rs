//! Moves this process into fresh user, network, mount and PID namespaces, without root.

use std::fs;
use std::io;
use std::path::Path;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::{ForkResult, chdir, fork, getegid, geteuid};
use tempfile::TempDir;

/// A file system that only the lab sees, and by default in memory, so that servers' data cannot outlive it.
pub const SCRATCH: &str = "/dev/shm";

#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}")]
pub struct EnterError {
    step: &'static str,
    cause: io::Error,
}

fn failed<E: Into<io::Error>>(step: &'static str) -> impl FnOnce(E) -> EnterError {
    move |cause| EnterError {
        step,
        cause: cause.into(),
    }
}

/// Returns in a new process inside the lab. When that exits, so does the lab's PID 1, and the kernel
/// ends everything in the lab. The calling process only waits, and exits with the same status.
///
/// It must be called before any thread starts. The kernel refuses otherwise.
pub fn enter() -> Result<(), EnterError> {
    enter_on_disk(None)
}

/// The same, but the scratch space may lie in a new folder inside this one, for as long as the lab lasts.
pub fn enter_on_disk(disk: Option<&Path>) -> Result<(), EnterError> {
    let (user, group) = (geteuid(), getegid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID;
    unshare(namespaces).map_err(failed("create a user namespace"))?;
    become_id(&format!("0 {user} 1"), &format!("0 {group} 1"))
        .map_err(failed("become root of the user namespace"))?;

    let folder = disk.map(|disk| TempDir::with_prefix_in("faultgauge-", disk));
    let folder = folder
        .transpose()
        .map_err(failed("make a folder on the disk"))?;
    let scratch = folder.as_ref().map(|folder| folder.path().to_owned());

    // The first child is PID 1. It cannot be the run too, or nothing would reap what servers orphan.
    go_on_in_a_child(folder)?;
    set_pdeathsig(Signal::SIGKILL).map_err(failed("tie the lab to its parent"))?;
    go_on_in_a_child(None)?;

    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none)
        .map_err(failed("make mounts private"))?;
    let plain = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        plain | MsFlags::MS_NOEXEC,
        none,
    )
    .map_err(failed("mount /proc"))?;
    match scratch {
        Some(folder) => mount(Some(&folder), SCRATCH, none, MsFlags::MS_BIND, none)
            .map_err(failed("mount the folder on the disk")),
        None => mount(Some("tmpfs"), SCRATCH, Some("tmpfs"), plain, none)
            .map_err(failed("mount a tmpfs")),
    }
}

/// Returns in the child. The parent reaps whatever ends, until the child has, and then removes the folder.
fn go_on_in_a_child(folder: Option<TempDir>) -> Result<(), EnterError> {
    // SAFETY: the kernel only lets a process with one thread create a user namespace.
    let ForkResult::Parent { child } = unsafe { fork() }.map_err(failed("start the lab"))? else {
        let _kept = folder.map(TempDir::keep);
        return Ok(());
    };
    // A service manager signals every process. The child is the one to decide what follows.
    let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_block();
    let status = loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => break code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => break 128 + signal as i32,
            Err(nix::errno::Errno::ECHILD) => break 1,
            _ => {}
        }
    };
    drop(folder);
    std::process::exit(status)
}

/// For a server that refuses root: nests a user namespace in which this process is user 1000.
/// It allocates nothing, so it may run between fork and exec.
pub(super) fn leave_root() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER)?;
    become_id("1000 0 1", "1000 0 1")
}

/// Gives a call that takes a process off the network, and into an empty scratch folder of its own.
/// That call allocates nothing, so it may run between fork and exec.
pub(crate) fn isolation() -> impl Fn() -> io::Result<()> + Send + Sync {
    let (user, group) = (format!("0 {} 1", geteuid()), format!("0 {} 1", getegid()));
    move || {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)?;
        become_id(&user, &group)?;
        let (tmpfs, none) = (Some("tmpfs"), None::<&str>);
        mount(tmpfs, SCRATCH, tmpfs, MsFlags::empty(), none)?;
        Ok(chdir(SCRATCH)?)
    }
}

fn become_id(user_map: &str, group_map: &str) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", user_map)?;
    fs::write("/proc/self/gid_map", group_map)
}
