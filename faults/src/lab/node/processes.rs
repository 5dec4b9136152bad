//! All the processes of one server, whatever their session, group or parent.
//!
//! They are those on its host, which is a network namespace, and their descendants. A process group
//! would miss PostgreSQL's backends, and a tree of parents would miss a daemon.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::net::TcpState;
use procfs::process::{FDTarget, Process, Stat, all_processes};

use super::Node;

/// What a server's processes use together.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Consumption {
    /// In its present life, with processes that have ended.
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
}

/// Adds up CPU time, so that the sum does not fall when a process ends.
#[derive(Default)]
pub(super) struct CpuMeter {
    /// By process, as last seen: its parent, and its ticks with those of the children that it reaped.
    seen: BTreeMap<i32, (i32, u64)>,
    /// The ticks of processes that none of the server's own has reaped.
    departed: u64,
    total: u64,
}

impl CpuMeter {
    fn advance(&mut self, now: BTreeMap<i32, (i32, u64)>) -> u64 {
        for (pid, (parent, ticks)) in &self.seen {
            if !now.contains_key(pid) && !self.seen.contains_key(parent) {
                self.departed += ticks;
            }
        }
        let sum = self.departed + now.values().map(|(_, ticks)| ticks).sum::<u64>();
        self.seen = now;
        // A parent may have ended before its child, or not have waited for it.
        self.departed += self.total.saturating_sub(sum);
        self.total = self.total.max(sum);
        self.total
    }
}

impl Node {
    /// Parents come before their children. One that has ended, and is not yet reaped, may be among them.
    pub(crate) fn processes(&self) -> Vec<Stat> {
        let (Some(first), Ok(all)) = (self.pid(), all_processes()) else {
            return Vec::new();
        };
        let (harness, host) = (std::process::id() as i32, self.host.id());
        let is_on_host = |pid: i32| {
            fs::metadata(format!("/proc/{pid}/ns/net")).is_ok_and(|link| Some(link.ino()) == host)
        };
        let mut others: Vec<Stat> = all.filter_map(|it| it.ok()?.stat().ok()).collect();
        others.sort_by_key(|stat| (stat.starttime, stat.pid));
        let mut own: Vec<Stat> = Vec::new();
        for stat in others {
            let belongs = match stat.ppid == harness {
                // The harness's other children on this host are its tools.
                true => stat.pid == first as i32,
                false => is_on_host(stat.pid) || own.iter().any(|it| it.pid == stat.ppid),
            };
            own.extend(belongs.then_some(stat));
        }
        own
    }

    /// Returns the processes that it reached.
    pub(super) fn signal(&self, signal: Signal) -> BTreeSet<i32> {
        let mut reached = BTreeSet::new();
        loop {
            let mut pids: Vec<i32> = self.processes().iter().map(|stat| stat.pid).collect();
            pids.retain(|pid| reached.insert(*pid));
            // No parent is to see a child of its own stopped.
            if signal == Signal::SIGCONT {
                pids.reverse();
            }
            for pid in &pids {
                // It may have ended just now.
                let _ = kill(Pid::from_raw(*pid), signal);
            }
            // One may have forked before the signal came. What a server starts in order to shut down is spared.
            if pids.is_empty() || !matches!(signal, Signal::SIGSTOP | Signal::SIGKILL) {
                return reached;
            }
        }
    }

    /// Each TCP port that it listens on, with a process that holds it.
    pub(crate) fn listeners(&self) -> Vec<(u16, i32)> {
        let of = |stat: &Stat| {
            let process = Process::new(stat.pid).ok()?;
            let sockets = (process.fd().ok()?.flatten()).filter_map(|file| match file.target {
                FDTarget::Socket(inode) => Some(inode),
                _ => None,
            });
            let sockets: BTreeSet<u64> = sockets.collect();
            let table = [process.tcp(), process.tcp6()].into_iter().flatten();
            let own = (table.flatten())
                .filter(|entry| entry.state == TcpState::Listen && sockets.contains(&entry.inode));
            let ports = own.map(|entry| (entry.local_address.port(), stat.pid));
            Some(ports.collect::<Vec<_>>())
        };
        self.processes().iter().filter_map(of).flatten().collect()
    }

    pub(crate) fn is_listening(&self) -> bool {
        let own = self.endpoint().port();
        self.listeners().iter().any(|(port, _)| *port == own)
    }

    pub(crate) async fn until_listening(&self) {
        while !self.is_listening() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }

    /// `None` if it has no process.
    pub fn consumption(&self) -> Option<Consumption> {
        let all = self.processes();
        // A process that is on its way out has no memory.
        let living: Vec<&Stat> = all.iter().filter(|stat| stat.rss > 0).collect();
        let resident_bytes = match living[..] {
            [] => return None,
            [only] => Process::new(only.pid).ok()?.status().ok()?.vmrss? * 1024,
            // Processes share pages, so each counts its part of them.
            _ => living.iter().filter_map(|it| share_of_memory(it.pid)).sum(),
        };
        let ticks = |it: &Stat| it.utime + it.stime + (it.cutime + it.cstime).unsigned_abs();
        let now = all.iter().map(|it| (it.pid, (it.ppid, ticks(it))));
        let ticks = (self.cpu.lock().expect("no holder panics")).advance(now.collect());
        Some(Consumption {
            cpu_seconds: ticks as f64 / procfs::ticks_per_second() as f64,
            resident_bytes,
        })
    }
}

fn share_of_memory(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).ok()?.smaps_rollup().ok()?;
    let map = rollup.memory_map_rollup.0.first()?;
    map.extension.map.get("Pss").copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_a_process_that_ends_counts_once() {
        let mut meter = CpuMeter::default();
        let mut see = |now: &[(i32, (i32, u64))]| meter.advance(now.iter().copied().collect());
        // A server, its child, and an orphan.
        assert_eq!(see(&[(5, (2, 10)), (6, (5, 20)), (7, (1, 40))]), 70);
        assert_eq!(see(&[(5, (2, 31)), (7, (1, 40))]), 71);
        assert_eq!(see(&[(5, (2, 32)), (8, (5, 8))]), 80);
        // A child that nobody waited for.
        assert_eq!(see(&[(5, (2, 32))]), 80);
        assert_eq!(see(&[(5, (2, 33))]), 81);
    }
}
