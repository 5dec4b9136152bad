//! Reads where a data set's buckets live out of a JSON list of replicas.

use std::collections::BTreeMap;

use serde_json::Value;

use super::call::{Call, Conventions};
use super::spec::{CallSpec, PlacementsSpec, Problem, check_pointer};
use crate::{DataSet, Failure, Placement};

pub(super) struct Placements {
    pub call: Call,
    spec: PlacementsSpec,
}

impl Placements {
    pub fn new(spec: PlacementsSpec, conventions: &Conventions) -> Result<Self, Problem> {
        if spec.leader.is_empty() {
            return Err(Problem::MissingField("leader"));
        }
        ([&spec.bucket, &spec.server].into_iter())
            .chain(spec.leader.keys().chain(spec.only.keys()))
            .try_for_each(|pointer| check_pointer(pointer))?;
        let get = CallSpec {
            method: "GET".to_owned(),
            path: spec.path.clone(),
            ..CallSpec::default()
        };
        let call = Call::new(get, conventions)?;
        Ok(Self { call, spec })
    }

    /// One placement for each bucket, also for one that no server holds.
    pub fn read(&self, body: &[u8], data: &DataSet) -> Result<Vec<Placement>, Failure> {
        let unexpected = |why: String| Failure::refused("unexpected-response", why);
        let replicas: Vec<Value> = serde_json::from_slice(body)
            .map_err(|error| unexpected(format!("not a list of replicas: {error}")))?;
        let mut placements: Vec<Placement> = (data.bucket_names().into_iter())
            .map(|bucket| Placement {
                bucket,
                leader: None,
                replicas: Vec::new(),
            })
            .collect();
        for replica in replicas.iter().filter(|r| has_all(r, &self.spec.only)) {
            let field = |pointer: &str| {
                text(replica, pointer)
                    .ok_or_else(|| unexpected(format!("no `{pointer}` in {replica}")))
            };
            let (bucket, server) = (field(&self.spec.bucket)?, field(&self.spec.server)?);
            let placement = (placements.iter_mut().find(|p| p.bucket == bucket))
                .ok_or_else(|| unexpected(format!("{} has no bucket {bucket}", data.name)))?;
            if has_all(replica, &self.spec.leader) {
                placement.leader = Some(server.clone());
            }
            placement.replicas.push(server);
        }
        Ok(placements)
    }
}

pub(super) fn has_all(item: &Value, values: &BTreeMap<String, String>) -> bool {
    (values.iter()).all(|(pointer, value)| text(item, pointer).as_ref() == Some(value))
}

pub(super) fn text(item: &Value, pointer: &str) -> Option<String> {
    match item.pointer(pointer)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
