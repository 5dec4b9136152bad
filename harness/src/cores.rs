//! Keeps servers, load and the rest of the harness on cores of their own.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use faultgauge_plan::spec::cores::{Cores, Pinning};
use faultgauge_plan::{Key, Plan, Problem};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Refuses a core that this process may not use.
pub fn check(plan: &Plan) -> Result<(), Problem> {
    let Some(Pinning { servers, load }) = &plan.cores else {
        return Ok(());
    };
    for (name, cores) in [("servers", servers), ("load", load)] {
        let key = Key::new(["cores", name]);
        let allowed = sched_getaffinity(THIS_THREAD).map_err(|error| key.problem(error))?;
        if let Some(core) = (cores.numbers.iter()).find(|core| allowed.is_set(**core) != Ok(true)) {
            return Err(key.problem(format_args!(
                "core {core} is not available here: `taskset -cp $$` lists those that are"
            )));
        }
    }
    Ok(())
}

fn set_of(cores: &Cores) -> CpuSet {
    let mut set = CpuSet::new();
    (cores.numbers.iter()).for_each(|core| set.set(*core).expect("the cores were checked"));
    set
}

/// Threads and processes that it starts afterwards inherit it.
pub fn pin_this_thread(cores: &Cores) -> io::Result<()> {
    Ok(sched_setaffinity(THIS_THREAD, &set_of(cores))?)
}

/// Moves this thread to the cores that neither servers nor load have, if there are any.
pub fn leave_to_others(Pinning { servers, load }: &Pinning) -> io::Result<()> {
    let mut rest = sched_getaffinity(THIS_THREAD)?;
    (servers.numbers.iter().chain(&load.numbers)).try_for_each(|core| rest.unset(*core))?;
    if rest != CpuSet::new() {
        sched_setaffinity(THIS_THREAD, &rest)?;
    }
    Ok(())
}

pub fn pin(cores: &Cores, command: &mut Command) {
    let set = set_of(cores);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(sched_setaffinity(THIS_THREAD, &set)?)) };
}
