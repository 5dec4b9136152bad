//! Stops a process at each `fsync` and `fdatasync`, and lets the harness answer. It works on any
//! binary, and needs no privilege.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc::{self, seccomp_notif, seccomp_notif_resp, sock_filter};
use nix::poll::{PollFd, PollFlags, ppoll};

nix::ioctl_readwrite!(receive, b'!', 0, seccomp_notif);
nix::ioctl_readwrite!(respond, b'!', 1, seccomp_notif_resp);

/// The kernel's name for this processor's system calls.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

/// Once it is closed, every call that it would have heard fails.
pub(super) struct Listener(OwnedFd);

pub(super) enum Heard {
    /// A call that now waits for its answer.
    Call(u64),
    Nothing,
    /// Everything that it listened to has ended.
    End,
}

impl Listener {
    /// Binds this thread for good, and every process that it starts.
    pub fn install() -> io::Result<Self> {
        let architecture = ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?;
        let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        };
        let load = |offset: usize| {
            step(
                libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
                offset as u32,
                0,
                0,
            )
        };
        let skip = |value: u32, if_equal: u8, if_not: u8| {
            step(libc::BPF_JMP | libc::BPF_JEQ, value, if_equal, if_not)
        };
        let mut filter = [
            load(std::mem::offset_of!(libc::seccomp_data, arch)),
            skip(architecture, 0, 3),
            load(std::mem::offset_of!(libc::seccomp_data, nr)),
            skip(libc::SYS_fsync as u32, 2, 0),
            skip(libc::SYS_fdatasync as u32, 1, 0),
            step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
            step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
        ];
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        let install = |flags: libc::c_ulong| {
            // Some kernels would otherwise slow the server down with guards against speculation.
            let flags = flags
                | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
                | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            // SAFETY: the program outlives the call, which returns a descriptor that nobody else owns.
            unsafe {
                let listener = libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &raw const program,
                );
                Errno::result(listener).map(|listener| Self(OwnedFd::from_raw_fd(listener as i32)))
            }
        };
        nix::sys::prctl::set_no_new_privs()?;
        // Like a real disk, the wait should ignore signals. Kernels before 5.19 cannot do that.
        Ok(install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?)
    }

    pub fn listen(&self, at_most: Option<Duration>) -> Heard {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        let _ = ppoll(&mut watched, at_most.map(Into::into), None);
        let events = watched[0].revents().unwrap_or(PollFlags::empty());
        if events.contains(PollFlags::POLLIN) {
            // SAFETY: the kernel wants this plain struct zeroed, and writes no more than its size.
            unsafe {
                let mut call: seccomp_notif = std::mem::zeroed();
                receive(self.0.as_raw_fd(), &mut call)
                    .map_or(Heard::Nothing, |_| Heard::Call(call.id))
            }
        } else if events.contains(PollFlags::POLLHUP) {
            Heard::End
        } else {
            Heard::Nothing
        }
    }

    /// Fails the call, or lets it go ahead.
    pub fn answer(&self, call: u64, error: Option<Errno>) {
        let mut answer = seccomp_notif_resp {
            id: call,
            val: 0,
            error: error.map_or(0, |error| -(error as i32)),
            flags: error.map_or(libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, |_| 0),
        };
        // SAFETY: the kernel only reads the struct. It refuses if the caller has been killed.
        let _ = unsafe { respond(self.0.as_raw_fd(), &mut answer) };
    }
}
