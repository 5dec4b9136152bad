//! Keeps servers and load on cores of their own.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pinning {
    pub servers: Cores,
    /// The harness inside the lab, and external clients.
    pub load: Cores,
}

/// A list as `taskset` takes it, such as `0-3,8`, of cores that this process may use.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Cores {
    text: String,
    set: CpuSet,
}

impl TryFrom<toml::Value> for Cores {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        let allowed = sched_getaffinity(THIS_THREAD).map_err(|error| error.to_string())?;
        let mut set = CpuSet::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.trim().parse().ok().zip(last.trim().parse().ok());
            let (first, last): (usize, usize) = (range.filter(|(first, last)| first <= last))
                .ok_or("write cores by number from 0, such as \"0-3,8\"")?;
            for core in first..=last {
                if allowed.is_set(core) != Ok(true) {
                    return Err(format!(
                        "core {core} is not available here: `taskset -cp $$` lists those that are"
                    ));
                }
                set.set(core).expect("it is in another set");
            }
        }
        Ok(Self { text, set })
    }
}

impl From<Cores> for String {
    fn from(cores: Cores) -> Self {
        cores.text
    }
}

impl Cores {
    /// Threads and processes that start afterwards inherit it.
    pub fn pin_this_thread(&self) -> io::Result<()> {
        Ok(sched_setaffinity(THIS_THREAD, &self.set)?)
    }

    pub fn pin(&self, command: &mut Command) {
        let set = self.set;
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(move || Ok(sched_setaffinity(THIS_THREAD, &set)?)) };
    }
}
