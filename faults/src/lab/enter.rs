//! Moves this process into fresh user, network, mount and PID namespaces, without root.

use std::fs;
use std::io;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

/// A file system in memory that only the lab sees, so that servers' data cannot outlive it.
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

/// Returns in a new process, which is PID 1 of the lab: when it exits, the kernel ends everything
/// that it started. The calling process only waits for it, and exits as it does.
///
/// It must be called before any thread starts. The kernel refuses otherwise.
pub fn enter() -> Result<(), EnterError> {
    let (user, group) = (geteuid(), getegid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID;
    unshare(namespaces).map_err(failed("create a user namespace"))?;
    become_id(&format!("0 {user} 1"), &format!("0 {group} 1"))
        .map_err(failed("become root of the user namespace"))?;

    // SAFETY: the kernel only lets a process with one thread create a user namespace.
    if let ForkResult::Parent { child } = unsafe { fork() }.map_err(failed("start the lab"))? {
        std::process::exit(match waitpid(child, None) {
            Ok(WaitStatus::Exited(_, code)) => code,
            Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as i32,
            _ => 1,
        });
    }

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
    mount(Some("tmpfs"), SCRATCH, Some("tmpfs"), plain, none).map_err(failed("mount a tmpfs"))
}

/// For a server that refuses root: nests a user namespace in which this process is user 1000.
/// It allocates nothing, so it may run between fork and exec.
pub(super) fn leave_root() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER)?;
    become_id("1000 0 1", "1000 0 1")
}

fn become_id(user_map: &str, group_map: &str) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", user_map)?;
    fs::write("/proc/self/gid_map", group_map)
}
