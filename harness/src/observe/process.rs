//! The CPU and memory of a process, as the kernel counts them.

use procfs::process::Process;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
    pub peak_resident_bytes: u64,
}

impl Usage {
    pub fn of(pid: u32) -> procfs::ProcResult<Self> {
        let process = Process::new(pid as i32)?;
        let (stat, status) = (process.stat()?, process.status()?);
        // A process that is on its way out has no memory figures.
        let bytes = |kibibytes: Option<u64>| {
            kibibytes
                .map(|size| size * 1024)
                .ok_or(procfs::ProcError::NotFound(None))
        };
        Ok(Self {
            cpu_seconds: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            resident_bytes: bytes(status.vmrss)?,
            peak_resident_bytes: bytes(status.vmhwm)?,
        })
    }

    pub fn own() -> Self {
        Self::of(std::process::id()).expect("a process can read its own status")
    }
}
