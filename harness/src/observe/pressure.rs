//! How long the whole machine has waited for its resources, as the kernel counts it.

use faultgauge_record::{Pressure, seconds};
use procfs::{CpuPressure, Current, CurrentSI, IoPressure, KernelStats, MemoryPressure};

/// A kernel may be built without pressure stall information, which leaves those figures unknown.
pub fn read() -> Pressure {
    let steal = KernelStats::current().ok().and_then(|stats| {
        let cores = stats.cpu_time.len().max(1) as f64;
        Some(stats.total.steal_duration()?.as_secs_f64() / cores)
    });
    Pressure {
        cpu: CpuPressure::current().ok().map(|it| seconds(it.some.total)),
        memory: (MemoryPressure::current().ok()).map(|it| seconds(it.full.total)),
        io: IoPressure::current().ok().map(|it| seconds(it.full.total)),
        steal,
    }
}
