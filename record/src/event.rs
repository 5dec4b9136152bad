//! Everything that happens in a run, other than the operations of its loads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{BucketState, ErrorKind, LogEntry, Loss, MetadataWrite, Micros, ScanFindings};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Phase(Phase),
    /// The user stopped the run before its end.
    Interrupted,
    /// The harness stopped the run, because it was not safe to go on.
    Halted {
        reason: String,
    },
    /// The scenario's duration is over. The last readings follow, and may take seconds.
    TimeUp,
    /// The harness could not do its job, such as building the network.
    HarnessFailed {
        reason: String,
    },
    /// The cluster did not get to where the scenario begins, though the harness did its part.
    SetUpFailed {
        reason: String,
    },
    /// Something that the harness did or saw, and that no verdict rests on.
    Note {
        text: String,
    },
    /// Totals so far for the harness's own processes: no server and no external client.
    HarnessUsage {
        cpu_seconds: f64,
        peak_rss_bytes: u64,
    },
    Pressure(Pressure),

    /// A new process: its counters start from zero, and it remembers no earlier log line.
    NodeStarted {
        node: String,
        address: String,
    },
    NodeReady {
        node: String,
    },
    /// A `Note` about one server, such as an event of its pod.
    NodeNoted {
        node: String,
        text: String,
    },
    /// Its process ended because the harness asked.
    NodeStopped {
        node: String,
        status: String,
    },
    /// It exited unasked, logged a fatal error, or did not become ready. `reason` reads on from
    /// the node's name: "exited with status 0". `exited` says that the process is gone.
    NodeFailed {
        node: String,
        reason: String,
        exited: bool,
        log_tail: Vec<String>,
    },
    /// A log line matched a named pattern. `key` and `value` are its captures of those names.
    Log {
        node: String,
        pattern: String,
        key: Option<String>,
        value: Option<String>,
        line: String,
    },
    /// Each line of every log, whether or not a pattern matches it.
    Logged(LogEntry),
    /// Buckets that are new, or whose leader, ISR or epoch has changed.
    Buckets(Vec<BucketState>),
    MetadataWritten(Vec<MetadataWrite>),
    /// Some of this node's log was not matched or not recorded, so any log signal may be too low.
    /// `reason` reads on from the node's name: "logged a line of more than 1 MiB".
    LinesDropped {
        node: String,
        reason: String,
    },
    /// One successful reading of a source: of a node, or of the whole cluster when `node` is
    /// `None`. It holds every sample that the system file asks of that source.
    Scraped {
        node: Option<String>,
        source: String,
        samples: Vec<Sample>,
    },
    /// A reading failed, which leaves a gap.
    ScrapeFailed {
        node: Option<String>,
        source: String,
        error: String,
    },
    /// A reading held lines that the parser could not read.
    UnreadableLines {
        node: Option<String>,
        source: String,
        count: u64,
        example: String,
    },

    /// `nodes` are the step's targets, resolved when it started.
    Step {
        step: String,
        mark: Mark,
        nodes: Vec<String>,
    },
    /// A rolling restart is about to stop its next server.
    Rolling {
        step: String,
        node: String,
    },
    /// What shows that a fault took effect, or what a wait or an op saw. A fault is confirmed
    /// when it has evidence and has not failed.
    Evidence {
        step: String,
        text: String,
    },
    /// The step did not do what it was meant to, which makes the run inconclusive.
    StepFailed {
        step: String,
        reason: String,
    },

    /// An optional step found nothing to act on, and the run goes on.
    StepMissed {
        step: String,
        reason: String,
    },
    /// A wait for a share of the log statements has met the one with this template.
    StatementMet {
        step: String,
        template: String,
    },

    /// A ladder's load goes at this rate for this long. Every source was read just before, and
    /// the load has nothing in flight.
    RungBegan {
        step: String,
        rate: f64,
        length: Micros,
    },
    /// The load rests, and every source was read just before.
    RungEnded {
        step: String,
    },
    /// A ladder's result is that of its last so many rungs. The earlier ones warmed the cluster up.
    RateConfirmed {
        step: String,
        rungs: usize,
        /// Whether the limit had stopped moving.
        steady: bool,
    },

    /// From now on the load plans operations, or plans none. A load begins inactive.
    LoadActive {
        load: usize,
        active: bool,
    },
    /// Ended operations of a load that keeps its history. No two loads share a key.
    Accessed(Vec<crate::Access>),
    /// An attempt by the load's control client ended. `error` is `None` when it worked.
    Control {
        load: usize,
        op: u8,
        bucket: Option<u16>,
        started: Micros,
        error: Option<ErrorKind>,
    },
    /// The process of an external client hung, died or broke the protocol. From here on its
    /// loads say nothing about the cluster.
    ClientFailed {
        client: String,
        reason: String,
        log_tail: Vec<String>,
    },

    /// The finding at the end of the run for a default check that the harness has to try
    /// itself: `FreshClientWorks` or `FullyReplicated`.
    Inspected {
        check: crate::DefaultCheck,
        holds: bool,
        observed: String,
    },
    /// The in-sync replicas of so many buckets were compared. `unread` says why others could not be.
    ReplicasCompared {
        buckets: u64,
        differences: Vec<Difference>,
        unread: Option<String>,
    },
    /// A load's acknowledged writes were read back. `unreadable` ones gave no answer either way,
    /// and `lost_keys` lists the first of the `lost` ones.
    ReadBack {
        load: usize,
        acknowledged: u64,
        lost: u64,
        unreadable: u64,
        lost_keys: Vec<u64>,
        #[serde(default)]
        losses: Vec<Loss>,
    },
    /// One of several servers was asked for a load's acknowledged writes, and did not have them all.
    ServerReadBack {
        load: usize,
        server: String,
        lost: u64,
        unreadable: u64,
    },
    /// So many more answers were held against what a load wrote. `example` tells the first of the
    /// `wrong` ones.
    ReadsChecked {
        load: usize,
        reads: u64,
        wrong: u64,
        example: Option<String>,
    },
    /// A load's last row count, or the look-ups that it is held against, got no answer.
    RowsUncounted {
        load: usize,
    },
    /// A scanner has read its log to the end, or has stalled. It is the load's long-lived one, or a
    /// `fresh` one that read the load's appends back.
    Scanned {
        load: usize,
        fresh: bool,
        findings: ScanFindings,
    },
    /// A file that helps to explain a failure, with its path inside the run folder.
    Attached {
        path: String,
        about: String,
    },
}

/// How two replicas differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// `None` where each server holds all the data.
    pub bucket: Option<String>,
    pub text: String,
}

/// The seconds that the whole machine has spent waiting since it booted. `None` is not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pressure {
    /// Some task was waiting for a core.
    pub cpu: Option<f64>,
    /// No task could run for lack of memory.
    pub memory: Option<f64>,
    /// No task could run for the disks.
    pub io: Option<f64>,
    /// The hypervisor had taken the core away, averaged over the cores.
    pub steal: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Servers start, data is created and the cluster settles.
    SetUp,
    /// Loads and steps run. Moments count from its start, and every source was read just before.
    Running,
    /// The loads plan no more, and every source was read just before. Operations in flight end,
    /// faults that remain are healed, and the default checks are tried.
    Verifying,
    /// The record is complete. A record without this phase was cut short.
    Done,
}

/// The four marks of a step. Each step records all four, in this order, unless the run ends
/// first or its fault is never healed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// Injecting.
    Start,
    /// Injected.
    On,
    Healing,
    /// Healed.
    End,
}

impl Mark {
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::On => "on",
            Self::Healing => "healing",
            Self::End => "end",
        }
    }
}

/// One value of a server's own series. A value that is not finite is never recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}
