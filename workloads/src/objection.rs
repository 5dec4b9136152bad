//! What a driver has against some data, so that a run which cannot be judged is refused beforehand.

use std::time::Duration;

use crate::DataSet;

#[derive(Debug, Clone, PartialEq)]
pub struct Objection {
    pub to: Cause,
    pub when: Use,
    /// The trouble, and what to do about it.
    pub why: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    Partitions,
    /// A key of the data's `config`.
    Setting(String),
    /// A key of the cluster's `config`.
    ClusterSetting(String),
}

/// What a scenario has to do with the data for an objection to hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    Any,
    /// It writes a key twice, and expects the later value.
    Overwrites,
    /// It expects rows to be there this long after they were written.
    ReadsBackAfter(Duration),
}

impl Objection {
    pub(crate) fn always(to: Cause, why: impl Into<String>) -> Self {
        Self {
            to,
            when: Use::Any,
            why: why.into(),
        }
    }

    /// Those of a driver that has no partitions, and may have no way to pass settings on.
    pub(crate) fn to_plain_data(data: &DataSet, passes_config: bool) -> Vec<Self> {
        let unparted = "this system's driver has no partitions: leave this out";
        let partitions =
            (data.partitions.iter()).map(|_| Self::always(Cause::Partitions, unparted));
        let unsent = "this system's `create` passes on no `config`, so this would have no effect: leave it out";
        let settings = data.config.keys().filter(|_| !passes_config);
        let settings = settings.map(|key| Self::always(Cause::Setting(key.clone()), unsent));
        partitions.chain(settings).collect()
    }
}
