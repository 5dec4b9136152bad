//! Reads the states of buckets out of a JSON answer that lists their replicas.

use std::collections::BTreeMap;

use faultgauge_plan::spec::system::JsonBuckets;
use faultgauge_plan::spec::template::fill;
use faultgauge_record::{BucketState, Micros};
use serde_json::Value;

use super::extract::{find, text_of};
use super::{ReadingError, first_line};

/// An answer without the list has no buckets, since servers leave out what is empty.
pub fn read(
    root: &Value,
    spec: &JsonBuckets,
    at: Micros,
) -> Result<Vec<BucketState>, ReadingError> {
    let mut buckets: BTreeMap<String, BucketState> = BTreeMap::new();
    for replica in find(root, &spec.replicas).unwrap_or_default() {
        let field = |pointer: &str| {
            replica
                .pointer(pointer)
                .filter(|it| !it.is_null())
                .map(text_of)
        };
        let unreadable = || ReadingError::Unreadable("replica", first_line(&replica.to_string()));
        let (data, bucket) = field(&spec.data)
            .zip(field(&spec.bucket))
            .ok_or_else(unreadable)?;
        let server = field(&spec.server);
        let filled = |text: &Option<String>| {
            let value_of = |name: &str| match name {
                "data" => Some(data.clone()),
                "bucket" => Some(bucket.clone()),
                _ => server.clone(),
            };
            fill(text.as_ref()?, value_of).ok()
        };
        let look_up = |pointer| root.pointer(&filled(pointer)?).map(text_of);
        let has_all = |values: &BTreeMap<String, String>| {
            values.iter().all(|(pointer, any)| {
                field(pointer).is_some_and(|own| any.split('|').any(|one| one == own))
            })
        };
        let name = format!("{data}/{bucket}");
        let state = buckets.entry(name.clone()).or_insert_with(|| BucketState {
            at,
            name,
            key: filled(&spec.key),
            epoch: look_up(&spec.epoch).and_then(|it| it.parse().ok()),
            ..BucketState::default()
        });
        let named = look_up(&spec.server_name).or(server.clone());
        if let Some(server) = named.filter(|_| has_all(&spec.in_sync)) {
            if has_all(&spec.leader) {
                state.leader = Some(server.clone());
            }
            state.isr.push(server);
        }
    }
    Ok(buckets.into_values().collect())
}

#[cfg(test)]
mod tests {
    use faultgauge_plan::spec::system::Format;
    use faultgauge_plan::{Document, Kind, read_system};
    use serde_json::json;

    use super::*;
    use crate::observe::history::tests::Told;

    #[test]
    fn a_routing_table_of_opensearch_gives_primaries_started_copies_and_terms() {
        let system = Document::open(Kind::System, "opensearch", "".as_ref()).unwrap();
        let system = read_system(&system).unwrap();
        let Format::Json { buckets, .. } = &system.source["shards"].read else {
            panic!("it reads JSON");
        };
        let (told, history) = Told::history("data");
        let tell = |answer: Value| {
            history.record_all(read(&answer, buckets.as_ref().unwrap(), 0).unwrap());
            told.take()
        };
        let answer = |term: u64, copies: [(&str, bool, Option<&str>); 2]| {
            let copies = copies.map(|(state, primary, node)| {
                json!({"state": state, "primary": primary, "node": node, "shard": 0, "index": "docs"})
            });
            json!({
                "nodes": {"xY": {"name": "data-1"}, "zW": {"name": "data-2"}},
                "routing_table": {"indices": {"docs": {"shards": {"0": copies}}}},
                "metadata": {"indices": {"docs": {"primary_terms": {"0": term}}}},
            })
        };
        let healthy = answer(
            1,
            [
                ("STARTED", false, Some("xY")),
                ("RELOCATING", true, Some("zW")),
            ],
        );
        assert_eq!(
            tell(healthy.clone()),
            ["docs/0 data-2 [data-1 data-2] Some(1)"]
        );
        assert_eq!(tell(healthy), [""; 0]);
        let red = answer(
            2,
            [
                ("INITIALIZING", true, Some("xY")),
                ("UNASSIGNED", false, None),
            ],
        );
        assert_eq!(tell(red), ["docs/0 none [] Some(2)"]);
        assert_eq!(tell(json!({"nodes": {}})), ["docs/0 dropped"]);
    }
}
