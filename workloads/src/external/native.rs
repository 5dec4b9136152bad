//! A probe as a system's own driver. Its chores are requests like any other, under reserved names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::Probe;
use super::errand::{Errand, json_in, no_answer};
use crate::{
    APPEND, Bootstrap, Client, DataSet, Driver, Failure, LogEnds, Native, Objection, Op, OpKind,
    Placement, Replies, SCAN, Workload,
};

const CREATE: &str = "chore-create";
const PLACEMENTS: &str = "chore-placements";
const END: &str = "chore-end";
const CREATES_WITHIN: Duration = Duration::from_secs(15);
/// A library may pick a server that is paused. The next attempt is on a fresh client.
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const UNSUPPORTED: &str = "unsupported";

/// How a system file describes its probe. `docs/drivers.md` is the reference.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OpSpec {
    kind: OpKind,
    /// Writes, reads and bucket queries always do.
    #[serde(default)]
    needs_data: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Chore {
    Create,
    Placements,
    End,
}

impl ProbeSpec {
    pub fn has_placements(&self) -> bool {
        self.chores.contains(&Chore::Placements)
    }

    /// Gives the key that is wrong, and why.
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let kind = |name: &str| self.op.get(name).map(|op| &op.kind);
        for (name, op) in &self.op {
            if name.starts_with("chore-") {
                return Err((
                    "op",
                    format!("`{name}` has a prefix that is kept for chores"),
                ));
            }
            if let OpKind::Drop(creator) = &op.kind
                && kind(creator) != Some(&OpKind::Create)
            {
                let why = format!("`{name}` drops what `{creator}` creates, but that is no create");
                return Err(("op", why));
            }
        }
        let can_scan = self.by_bucket
            && kind(APPEND) == Some(&OpKind::Write)
            && kind(SCAN) == Some(&OpKind::BucketQuery);
        if self.chores.contains(&Chore::End) && !can_scan {
            let why = "`end` is for logs: they need `by_bucket`, the write `append` and the bucket-query `scan`";
            return Err(("chores", why.to_owned()));
        }
        Ok(())
    }
}

pub struct ProbeDriver {
    spec: ProbeSpec,
    /// `None` while a run is only planned.
    probe: Option<Arc<Probe>>,
}

impl ProbeDriver {
    pub fn new(spec: ProbeSpec, probe: Option<Arc<Probe>>) -> Self {
        Self { spec, probe }
    }

    async fn open(
        &self,
        (name, kind): (&str, OpKind),
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Errand, Failure> {
        let op = Op {
            name: name.to_owned(),
            kind,
            needs_data: true,
            needs_partitions: false,
        };
        let workload = Workload::of_one(op, Some(data.clone()), CREATES_WITHIN);
        let (replies, arriving) = Replies::channel();
        let connecting = self.connect(Arc::new(workload), bootstrap, replies);
        let client = tokio::time::timeout(CREATES_WITHIN, connecting).await;
        Ok(Errand::new(client.map_err(|_| no_answer())??, arriving))
    }
}

#[async_trait]
impl Driver for ProbeDriver {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        let probe = self
            .probe
            .as_ref()
            .expect("a run starts its driver's probe");
        probe.connect(workload, bootstrap, replies).await
    }
}

#[async_trait]
impl Native for ProbeDriver {
    fn ops(&self) -> Vec<Op> {
        let op = |(name, spec): (&String, &OpSpec)| Op {
            name: name.clone(),
            kind: spec.kind.clone(),
            needs_data: spec.needs_data || spec.kind.has_key() || spec.kind == OpKind::BucketQuery,
            needs_partitions: false,
        };
        self.spec.op.iter().map(op).collect()
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        (self.spec.by_bucket).then(|| (key % u64::from(data.buckets)) as u16)
    }

    fn objections(&self, data: &DataSet, _cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        Objection::to_plain_data(data, self.spec.chores.contains(&Chore::Create))
    }

    async fn create(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        if let Some(objection) = self.objections(data, &BTreeMap::new()).first() {
            return Err(Failure::refused(UNSUPPORTED, &objection.why));
        }
        if self.spec.chores.contains(&Chore::Create) {
            let errand = self.open((CREATE, OpKind::Update), bootstrap, data).await?;
            errand.ask(None, Instant::now() + CREATES_WITHIN).await?;
        }
        Ok(())
    }

    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        #[derive(Deserialize)]
        struct Told {
            bucket: String,
            leader: Option<String>,
            replicas: Vec<String>,
        }

        if !self.spec.chores.contains(&Chore::Placements) {
            let why = "the system's probe has no `placements` among its chores";
            return Err(Failure::refused(UNSUPPORTED, why));
        }
        let errand = (self.open((PLACEMENTS, OpKind::Read), bootstrap, data)).await?;
        let told: Vec<Told> = json_in(errand.ask(None, Instant::now() + ANSWERS_WITHIN).await?)?;
        let placement = |told: Told| Placement {
            bucket: told.bucket,
            leader: told.leader,
            replicas: told.replicas,
        };
        Ok(told.into_iter().map(placement).collect())
    }

    /// Without replicas, a probe may spread its keys over the servers by their order.
    fn routes(&self, bootstrap: Bootstrap, data: Option<&DataSet>) -> Vec<Bootstrap> {
        if self.spec.by_bucket || data.is_none_or(|data| data.replicas == 1) {
            return vec![bootstrap];
        }
        let rotated = |first| [&bootstrap[first..], &bootstrap[..first]].concat();
        (0..bootstrap.len()).map(rotated).collect()
    }

    fn is_a_probe(&self) -> bool {
        true
    }

    fn keeps_logs(&self) -> bool {
        self.spec.chores.contains(&Chore::End)
    }

    async fn log_ends(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        let errand = self.open((END, OpKind::Read), bootstrap, data).await?;
        Ok(Box::new(errand))
    }
}
