//! A probe as a system's own driver. Set-up and look-ups are requests like any other, under reserved names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::TIMEOUT;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Probe;
use crate::pending::{Pending, Session};
use crate::{
    APPEND, Answer, Bootstrap, Capabilities, DataSet, Driver, Failure, LogEnds, Lookup, Objection,
    Op, OpKind, Placement, Replies, Request, SCAN, SetUp, Workload, system,
};

const CREATE: &str = "chore-create";
const PLACEMENTS: &str = "chore-placements";
const END: &str = "chore-end";
const CREATES_WITHIN: Duration = Duration::from_secs(15);
/// A library may pick a server that is paused. The next attempt is on a fresh client.
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);

/// How a system file describes its probe. `docs/drivers.md` is the reference.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeSpec {
    /// Without one, the probe is the system's `java_client`, of the servers' own build.
    pub command: Option<Vec<String>>,
    op: BTreeMap<String, OpSpec>,
    #[serde(default)]
    chores: Vec<Chore>,
    /// The probe puts each key in the bucket that its request names.
    #[serde(default)]
    by_bucket: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OpSpec {
    kind: OpKind,
    /// Writes, reads and bucket queries always do.
    #[serde(default)]
    needs_data: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Chore {
    Create,
    Placements,
    End,
}

#[derive(Debug, thiserror::Error)]
pub enum ProbeSpecError {
    #[error("`{0}` has a prefix that is kept for chores")]
    ReservedName(String),
    #[error("`{0}` drops what `{1}` creates, but that is no create")]
    NothingToDrop(String, String),
    #[error(
        "`end` is for logs: they need `by_bucket`, the write `append` and the bucket-query `scan`"
    )]
    NoLogs,
    #[error("an op of the kind `changes` needs the chore `end`")]
    NoEnd,
}

impl ProbeSpecError {
    /// The key that is wrong.
    pub fn key(&self) -> &'static str {
        match self {
            Self::ReservedName(_) | Self::NothingToDrop(..) => "op",
            Self::NoLogs | Self::NoEnd => "chores",
        }
    }
}

impl ProbeSpec {
    fn can_scan(&self) -> bool {
        let kind = |name: &str| self.op.get(name).map(|op| &op.kind);
        self.by_bucket
            && kind(APPEND) == Some(&OpKind::Write)
            && kind(SCAN) == Some(&OpKind::BucketQuery)
    }

    pub fn check(&self) -> Result<(), ProbeSpecError> {
        let kind = |name: &str| self.op.get(name).map(|op| &op.kind);
        for (name, op) in &self.op {
            if name.starts_with("chore-") {
                return Err(ProbeSpecError::ReservedName(name.clone()));
            }
            if let OpKind::Drop(creator) = &op.kind
                && kind(creator) != Some(&OpKind::Create)
            {
                return Err(ProbeSpecError::NothingToDrop(name.clone(), creator.clone()));
            }
        }

        let has_changes = self.op.values().any(|op| op.kind == OpKind::Changes);
        match self.chores.contains(&Chore::End) {
            true if !self.can_scan() && !has_changes => return Err(ProbeSpecError::NoLogs),
            false if has_changes => return Err(ProbeSpecError::NoEnd),
            _ => {}
        }
        Ok(())
    }
}

impl Capabilities for ProbeSpec {
    fn ops(&self) -> Vec<Op> {
        let op = |(name, spec): (&String, &OpSpec)| Op {
            name: name.clone(),
            kind: spec.kind.clone(),
            needs_data: spec.needs_data || spec.kind.has_bucket() || spec.kind == OpKind::Count,
            needs_partitions: false,
        };
        self.op.iter().map(op).collect()
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        (self.by_bucket).then(|| (key % u64::from(data.buckets)) as u16)
    }

    fn objections(&self, data: &DataSet, _cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        Objection::to_plain_data(data, self.chores.contains(&Chore::Create))
    }

    /// Without replicas, a probe may spread its keys over the servers by their order.
    fn routes(&self, bootstrap: Bootstrap, data: Option<&DataSet>) -> Vec<Bootstrap> {
        if self.by_bucket || data.is_none_or(|data| data.replicas == 1) {
            return vec![bootstrap];
        }
        let rotated = |first| [&bootstrap[first..], &bootstrap[..first]].concat();
        (0..bootstrap.len()).map(rotated).collect()
    }

    fn has_placements(&self) -> bool {
        self.chores.contains(&Chore::Placements)
    }

    fn keeps_logs(&self) -> bool {
        self.chores.contains(&Chore::End) && self.can_scan()
    }
}

pub struct ProbeDriver {
    pub spec: ProbeSpec,
    pub probe: Arc<Probe>,
}

impl ProbeDriver {
    /// A client whose one operation is this one.
    async fn open(
        &self,
        (name, kind): (&str, OpKind),
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Session, Failure> {
        let op = Op {
            name: name.to_owned(),
            kind,
            needs_data: true,
            needs_partitions: false,
        };
        let workload = Workload::of_one(op, Some(data.clone()), CREATES_WITHIN);
        let pending = Pending::new(usize::MAX);
        let connecting = self
            .probe
            .connect(Arc::new(workload), bootstrap, Replies::to(&pending));
        let client = tokio::time::timeout(CREATES_WITHIN, connecting).await;
        Ok(Session::new(client.map_err(|_| no_answer())??, pending))
    }
}

#[async_trait]
impl SetUp for ProbeDriver {
    async fn create(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        if let Some(objection) = self.spec.objections(data, &BTreeMap::new()).first() {
            return Err(Failure::unsupported(&objection.why));
        }
        if self.spec.chores.contains(&Chore::Create) {
            let session = self.open((CREATE, OpKind::Update), bootstrap, data).await?;
            ask(&session, None, Instant::now() + CREATES_WITHIN).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Lookup for ProbeDriver {
    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        if !self.spec.has_placements() {
            return Err(system::no_placements());
        }
        let session = (self.open((PLACEMENTS, OpKind::Read), bootstrap, data)).await?;
        json_in(ask(&session, None, Instant::now() + ANSWERS_WITHIN).await?)
    }

    async fn log_ends(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        let session = self.open((END, OpKind::Read), bootstrap, data).await?;
        Ok(Box::new(session))
    }
}

#[async_trait]
impl LogEnds for Session {
    async fn end_of(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        json_in(ask(self, Some(bucket), deadline).await?)
    }
}

async fn ask(session: &Session, bucket: Option<u16>, deadline: Instant) -> Result<Answer, Failure> {
    let request = Request {
        bucket,
        ..Request::bare(0, deadline)
    };
    match session.ask(vec![request]).await.remove(0) {
        Some(Answer::Error(failure)) => Err(failure),
        answer => answer.ok_or_else(no_answer),
    }
}

fn no_answer() -> Failure {
    Failure::unknown(TIMEOUT, "the probe did not answer")
}

fn json_in<T: DeserializeOwned>(answer: Answer) -> Result<T, Failure> {
    let value = match answer {
        Answer::Value(Some(value)) => value,
        _ => Vec::new(),
    };
    serde_json::from_slice(&value).map_err(|error| Failure::refused("unexpected-response", error))
}
