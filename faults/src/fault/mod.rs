//! The faults, one to a file. Each reads top to bottom: inject, show evidence, hold, heal.

mod amount;
mod byteman;
mod bytes;
mod faketime;
mod files;
mod flows;
mod fsync;
mod injection;
mod kind;
mod refusals;
mod relay;
mod restart;
mod seccomp;
mod synced;
mod trap;

use std::path::PathBuf;
use std::time::Duration;

use schemars::{Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};

pub use byteman::{AGENT_PORT, Method, Point};
pub use files::{Folder, Glob};
pub use injection::{FaultError, Injection, Peers, StepControl, Unsettled};
pub use kind::{Harm, Mistake};
pub(crate) use kind::{Holding, Kind};

macro_rules! faults {
    ($($name:literal => $module:ident::$kind:ident, $about:literal;)*) => {
        $(mod $module;)*

        /// A fault with its settings. It dereferences to its [`Kind`].
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "fault")]
        pub enum Fault {
            $(#[serde(rename = $name)] $kind($module::$kind),)*
        }

        impl Fault {
            /// Each kind's name, and what it does.
            pub const KINDS: [(&str, &str); [$($name),*].len()] = [$(($name, $about)),*];

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => $name,)*
                }
            }

            /// Reads the settings of the kind that has this name, if one has.
            pub fn read<'de, D: Deserializer<'de>>(name: &str, settings: D) -> Result<Option<Self>, D::Error> {
                match name {
                    $($name => Deserialize::deserialize(settings).map(Self::$kind).map(Some),)*
                    _ => Ok(None),
                }
            }

            /// The settings of each kind, in the order of [`Self::KINDS`].
            pub fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema> {
                vec![$(generator.subschema_for::<$module::$kind>()),*]
            }
        }

        impl std::ops::Deref for Fault {
            type Target = dyn Kind;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$kind(kind) => kind,)*
                }
            }
        }

        impl std::ops::DerefMut for Fault {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$kind(kind) => kind,)*
                }
            }
        }
    };
}

impl Fault {
    /// Returns once the fault is healed. An error means that it is not confirmed.
    pub async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        injection.begin();
        let through_the_api = (injection.lab.kubernetes()).and_then(|it| it.disrupt(injection));
        let outcome = through_the_api
            .unwrap_or_else(|| (**self).run(injection))
            .await;
        (injection.lab.active_faults)
            .send_modify(|active_faults| active_faults.end(injection.step));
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

// Each line also declares its module, which `cargo fmt` cannot see: `make format` can.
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
    "corrupt-files" => corrupt_files::CorruptFiles, "overwrite, zero-fill, flip or append bytes in files there";
    "power-loss" => power_loss::PowerLoss, "kill servers, and drop what they had written but not synced";
    "wipe" => wipe::Wipe, "restart servers with an empty data folder";
    "evict" => evict::Evict, "in Kubernetes, evict pods as their disruption budgets allow";
    "scale" => scale::Scale, "in Kubernetes, give a StatefulSet more or fewer replicas";
}
