//! Stops a process at each call that syncs a file, and lets the harness answer. It works on any
//! binary, and needs no privilege.

use std::io;
use std::mem::offset_of;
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

/// It waits for its answer.
pub(super) struct Call {
    pub id: u64,
    pub thread: u32,
    pub subject: Subject,
}

/// What a call syncs.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// `fsync` and `fdatasync`, on this descriptor.
    File(i32),
    Memory {
        start: u64,
        length: u64,
    },
    Everything,
    /// From now on the process can sync in this way, with no further call that shows it.
    Unseen(&'static str),
}

/// Each call that is heard. One with an argument's index and a flag is heard only with that flag.
const CALLS: &[(libc::c_long, Option<(usize, libc::c_int)>)] = &[
    (libc::SYS_fsync, None),
    (libc::SYS_fdatasync, None),
    (libc::SYS_msync, Some((2, libc::MS_SYNC))),
    (libc::SYS_sync, None),
    (libc::SYS_syncfs, None),
    // `O_SYNC` includes this flag.
    (libc::SYS_openat, Some((2, libc::O_DSYNC))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Some((1, libc::O_DSYNC))),
    (
        libc::SYS_pwritev2,
        Some((5, libc::RWF_DSYNC | libc::RWF_SYNC)),
    ),
    (libc::SYS_io_uring_setup, None),
];

impl From<seccomp_notif> for Call {
    fn from(heard: seccomp_notif) -> Self {
        let [first, second, ..] = heard.data.args;
        let subject = match heard.data.nr.into() {
            libc::SYS_fsync | libc::SYS_fdatasync => Subject::File(first as i32),
            libc::SYS_msync => Subject::Memory {
                start: first,
                length: second,
            },
            libc::SYS_sync | libc::SYS_syncfs => Subject::Everything,
            libc::SYS_io_uring_setup => Subject::Unseen("io_uring"),
            _ => Subject::Unseen("O_SYNC or O_DSYNC"),
        };
        Self {
            id: heard.id,
            thread: heard.pid,
            subject,
        }
    }
}

pub(super) enum Heard {
    Call(Call),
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
        let allow = step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
        let notify = step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
        let mut filter = vec![
            load(offset_of!(libc::seccomp_data, arch)),
            skip(architecture, 1, 0),
            allow,
            load(offset_of!(libc::seccomp_data, nr)),
        ];
        for (number, flag) in CALLS {
            filter.extend(match flag {
                None => vec![skip(*number as u32, 0, 1), notify],
                // Both processors are little-endian, so this loads the argument's lower half.
                Some((index, flag)) => vec![
                    skip(*number as u32, 0, 4),
                    load(offset_of!(libc::seccomp_data, args) + 8 * index),
                    step(libc::BPF_JMP | libc::BPF_JSET, *flag as u32, 0, 1),
                    notify,
                    allow,
                ],
            });
        }
        filter.push(allow);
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
                    .map_or(Heard::Nothing, |_| Heard::Call(call.into()))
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
