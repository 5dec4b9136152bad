//! The faults, one to a file. Each reads top to bottom: inject, show evidence, hold, heal.

mod amount;
mod bandwidth;
mod byteman;
mod clock_skew;
mod cut;
mod delay;
mod dns;
mod exec;
mod failing_fsync;
mod faketime;
mod files;
mod flows;
mod fsync;
mod full_disk;
mod kill;
mod kind;
mod loss;
mod lost_reply;
mod move_ip;
mod move_port;
mod partition;
mod pause;
mod refusals;
mod relay;
mod remove_files;
mod restart;
mod rolling_restart;
mod seccomp;
mod slow_apply;
mod slow_fsync;
mod swap_ip;
mod trap;
mod truncate_files;
mod turn;
mod wipe;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use byteman::{AGENT_PORT, Method};
pub(crate) use kind::{Holding, Kind, Mistake};
pub use turn::{FaultError, Peers, Stage, Turn};

macro_rules! faults {
    ($($name:literal => $module:ident::$kind:ident, $about:literal;)*) => {
        /// A fault with its settings. It dereferences to its [`Kind`].
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub enum Fault {
            $(#[serde(rename = $name)] $kind($module::$kind),)*
        }

        impl Fault {
            /// Each kind's name, and what it does.
            pub const KINDS: [(&str, &str); [$($name),*].len()] = [$(($name, $about)),*];
        }

        impl std::ops::Deref for Fault {
            type Target = dyn Kind;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$kind(kind) => kind,)*
                }
            }
        }
    };
}

impl Fault {
    /// Returns once the fault is healed. An error means that it is not confirmed.
    pub async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        turn.begin();
        let outcome = (**self).run(turn).await;
        (turn.lab.troubles).send_modify(|troubles| troubles.end(turn.step));
        outcome
    }

    /// Whether a step may say how long the fault is held.
    pub fn can_be_held(&self) -> bool {
        !matches!(self.holding(), Holding::Never | Holding::ForGood)
    }

    /// How long it is held when its step gives no length. `None` is to the end of the run.
    pub fn default_length(&self) -> Option<Duration> {
        match self.holding() {
            Holding::ToTheEnd => None,
            Holding::UntilSpent => Some(Duration::from_secs(60)),
            Holding::Briefly | Holding::Never | Holding::ForGood => Some(Duration::ZERO),
        }
    }

    /// Says why this machine cannot have faults on `fsync`.
    pub fn fsync_obstacle() -> Option<String> {
        fsync::obstacle()
    }

    /// The library that clock skew needs.
    pub fn faketime() -> Option<PathBuf> {
        faketime::find_library()
    }

    pub fn heals(&self) -> bool {
        self.holding() != Holding::ForGood
    }
}

faults! {
    "kill" => kill::Kill, "end servers with SIGKILL or SIGTERM, and restart them or not";
    "pause" => pause::Pause, "freeze servers with SIGSTOP";
    "swap-ip" => swap_ip::SwapIp, "restart servers on each other's addresses";
    "move-ip" => move_ip::MoveIp, "restart servers on unused addresses";
    "move-port" => move_port::MovePort, "restart servers on new ports";
    "dns" => dns::Dns, "make the names of servers stale or missing";
    "exec" => exec::Exec, "run your own commands to inject, confirm and heal";
    "rolling-restart" => rolling_restart::RollingRestart, "restart servers one at a time, on the same, new or reused addresses";
    "slow-apply" => slow_apply::SlowApply, "delay a method inside a JVM, or make it throw";
    "lost-reply" => lost_reply::LostReply, "let a request be applied, and lose only its answer";
    "cut" => cut::Cut, "abort live connections";
    "partition" => partition::Partition, "drop or reset traffic: between two sides, or in a shape";
    "loss" => loss::Loss, "lose a share of the packets";
    "delay" => delay::Delay, "delay packets, with jitter or without";
    "bandwidth" => bandwidth::Bandwidth, "limit the bytes a second";
    "slow-fsync" => slow_fsync::SlowFsync, "delay each fsync of any binary";
    "failing-fsync" => failing_fsync::FailingFsync, "fail each fsync of any binary";
    "full-disk" => full_disk::FullDisk, "leave no room in the data folder";
    "clock-skew" => clock_skew::ClockSkew, "shift the wall clock";
    "remove-files" => remove_files::RemoveFiles, "remove files from a data folder or the shared one";
    "truncate-files" => truncate_files::TruncateFiles, "cut the tail off files there";
    "wipe" => wipe::Wipe, "restart servers with an empty data folder";
}
