//! An operation outside any plan, and what its answer means.

use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_record::{APPLIED_TWICE, TIMEOUT};

use super::keys::{spare_key, spare_name};
use crate::{Answer, Capabilities, Failure, OpKind, Request, Workload};

pub(super) fn timed_out(limit: Duration) -> Failure {
    Failure::unknown(TIMEOUT, format!("no answer within {limit:?}"))
}

pub(super) fn applied_twice() -> Failure {
    let message = "a create of a never-used name answered that it already exists";
    Failure::unknown(APPLIED_TWICE, message)
}

/// Unless it is given a key or a name, it uses one that nothing else does.
#[derive(Clone)]
pub(super) struct Attempt {
    pub op: u8,
    pub bucket: Option<u16>,
    pub key: Option<u64>,
    pub given_name: Option<String>,
}

impl Attempt {
    pub fn on(op: u8, bucket: Option<u16>) -> Self {
        Self {
            op,
            bucket,
            key: None,
            given_name: None,
        }
    }

    pub fn on_first_bucket(op: u8, given_name: Option<String>) -> Self {
        Self {
            given_name,
            ..Self::on(op, Some(0))
        }
    }

    /// The request, with its id left for the sender to set.
    pub fn request(
        &self,
        workload: &Workload,
        capabilities: &dyn Capabilities,
        deadline: Instant,
    ) -> Request {
        let mut request = Request::bare(self.op, deadline);
        let bucket = self.bucket.filter(|_| workload.bucket_count() > 0);
        match workload.ops[usize::from(self.op)].0.kind {
            OpKind::Write | OpKind::Read | OpKind::Cas | OpKind::Delete => {
                (request.key, request.bucket) = match self.key {
                    Some(key) => (key, bucket),
                    None => {
                        let key = spare_key(workload, capabilities, bucket);
                        (key.key, key.bucket)
                    }
                };
            }
            OpKind::BucketQuery | OpKind::Changes => request.bucket = bucket,
            OpKind::Create | OpKind::Drop(_) => {
                request.name = Some(
                    self.given_name
                        .as_deref()
                        .map_or_else(spare_name, Arc::from),
                );
            }
            OpKind::Query | OpKind::Count | OpKind::Update => {}
        }
        request
    }

    pub fn judge(&self, answer: Option<Answer>, limit: Duration) -> Result<(), Failure> {
        match (answer, &self.given_name) {
            (Some(Answer::Done | Answer::Value(_) | Answer::Mismatch), _) => Ok(()),
            (Some(Answer::Error(failure)), _) => Err(failure),
            (Some(Answer::Exists), None) => Err(applied_twice()),
            (Some(Answer::Exists), Some(name)) => Err(Failure::unknown(
                "already-exists",
                format!("`{name}` already exists"),
            )),
            (None, _) => Err(timed_out(limit)),
        }
    }
}
