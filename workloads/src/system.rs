//! What a system's own driver does besides sending load. It does so for every kind of client.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use crate::schema::Merge;
use crate::{Bootstrap, DataSet, Driver, Failure, LogEnds, Objection, Op};

/// The four jobs of a system's own driver.
#[derive(Clone)]
pub struct SystemDriver {
    pub load: Arc<dyn Driver>,
    pub capabilities: Arc<dyn Capabilities>,
    pub set_up: Arc<dyn SetUp>,
    pub lookup: Arc<dyn Lookup>,
}

impl SystemDriver {
    pub fn new<D>(driver: D, capabilities: Arc<dyn Capabilities>) -> Self
    where
        D: Driver + SetUp + Lookup + 'static,
    {
        let driver = Arc::new(driver);
        Self {
            load: driver.clone(),
            capabilities,
            set_up: driver.clone(),
            lookup: driver,
        }
    }
}

/// What a driver can do. It asks no server, so planning uses it too.
pub trait Capabilities: Send + Sync {
    fn ops(&self) -> Vec<Op>;

    /// The bucket index of a key, or `None` when the driver cannot tell.
    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16>;

    /// The same for consecutive keys, which a driver may do faster than one by one.
    fn buckets_from(&self, data: &DataSet, first_key: u64, buckets: &mut [Option<u16>]) {
        for (bucket, key) in buckets.iter_mut().zip(first_key..) {
            *bucket = self.bucket_of(data, key);
        }
    }

    /// What speaks against this data, on a cluster with these settings.
    fn objections(&self, _data: &DataSet, _cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        Vec::new()
    }

    /// What the operation needs and this data lacks, beyond what its [`Op`] says.
    fn lacks(&self, _op: &Op, _data: &DataSet) -> Option<&'static str> {
        None
    }

    /// The same for what only the driver itself needs, and other clients do not.
    fn own_client_lacks(&self, _op: &Op, _data: &DataSet) -> Option<&'static str> {
        None
    }

    /// Whether data may have columns of the user's own.
    fn has_columns(&self) -> bool {
        false
    }

    /// What these settings of a data set make of a second write to a key.
    fn merge(&self, _config: &BTreeMap<String, String>) -> Merge {
        Merge::Replace
    }

    /// The ways to reach the data that can give different answers, each with its own server first.
    /// A driver that finds each bucket's leader has just one.
    fn routes(&self, bootstrap: Bootstrap, _data: Option<&DataSet>) -> Vec<Bootstrap> {
        vec![bootstrap]
    }

    /// Whether the name that this create or drop takes is that of a table, an index or the like.
    fn acts_on_whole_data(&self, op: &Op) -> bool {
        !op.needs_partitions
    }

    /// Whether the operation leaves everything outside its data's [`DataSet::database`] as it is.
    fn stays_in_database(&self, op: &Op) -> bool {
        !op.kind.mutates()
    }

    /// The names that its errors can have. `None` if it is a client library in a probe, whose
    /// names the system file lists.
    fn error_names(&self) -> Option<Vec<String>> {
        None
    }

    /// Whether it follows a load's `acks`, `batch_rows` and `batch_delay`.
    fn batches(&self) -> bool {
        true
    }

    /// Whether [`SetUp::remove`] works.
    fn can_remove(&self) -> bool {
        false
    }

    /// Whether [`Lookup::placements`] works.
    fn has_placements(&self) -> bool {
        false
    }

    /// Whether data may be a log. If so, `append` and `scan` are among its operations.
    fn keeps_logs(&self) -> bool {
        false
    }
}

/// Makes and removes a run's data. Each call is safe to repeat after an error.
#[async_trait]
pub trait SetUp: Send + Sync {
    /// Creates the data and its partitions.
    async fn create(&self, _bootstrap: Bootstrap, _data: &DataSet) -> Result<(), Failure> {
        Ok(())
    }

    /// Removes the data's [`DataSet::database`] with all that it holds.
    async fn remove(&self, _bootstrap: Bootstrap, _data: &DataSet) -> Result<(), Failure> {
        Err(cannot_remove())
    }
}

pub(crate) fn cannot_remove() -> Failure {
    Failure::unsupported("the data is in no database that the driver can remove")
}

/// Asks the cluster afresh, without help from the client under test.
#[async_trait]
pub trait Lookup: Send + Sync {
    /// Where the data's buckets are now.
    async fn placements(
        &self,
        _bootstrap: Bootstrap,
        _data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        Err(no_placements())
    }

    /// Of a log, or of the changes to other data.
    async fn log_ends(
        &self,
        _bootstrap: Bootstrap,
        _data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        Err(Failure::unsupported("the system keeps no logs"))
    }
}

pub(crate) fn no_placements() -> Failure {
    Failure::unsupported("the system's driver has no `placements`")
}

/// Where one bucket lives. Servers are given by their ids in the system.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Placement {
    /// As in [`DataSet::bucket_names`].
    pub bucket: String,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
}
