//! What the outer process hands to the inner one: a file with all that it needs, and a pipe.

use std::collections::BTreeMap;

use faultgauge_plan::Plan;
use faultgauge_record::Header;
use serde::{Deserialize, Serialize};

use crate::observe::process::Usage;
use crate::provision::Software;
use crate::provision::class_data::ClassData;

/// The job's name inside a run folder.
pub const JOB_FILE: &str = "plan.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub header: Header,
    pub plan: Plan,
    pub software: Software,
    /// By role.
    #[serde(default)]
    pub class_data: BTreeMap<String, ClassData>,
}

/// One line of JSON on the inner process's stdin. When that closes, the lab ends at once.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// What the outer process has used, which the inner one cannot see.
    Usage(Usage),
    Interrupt,
}
