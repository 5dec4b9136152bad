//! Turns what Fluss writes to ZooKeeper into the states of its buckets. It does no I/O.

use std::collections::HashMap;

use faultgauge_record::{BucketState, Micros};
use serde_json::Value;

pub struct States {
    /// Tables of any other database have its name before theirs.
    own_database: String,
    /// By the kind and the id of a table or a partition: its name, and its ids as logs spell them.
    homes: HashMap<(&'static str, u64), (String, String)>,
}

impl States {
    pub fn new(own_database: &str) -> Self {
        Self {
            own_database: own_database.to_owned(),
            homes: HashMap::new(),
        }
    }

    /// `path` is under Fluss's root, and `value` is `None` for a znode that was deleted. Fluss
    /// registers a table before it gives its buckets a leader.
    pub fn push(&mut self, at: Micros, path: &str, value: Option<&Value>) -> Option<BucketState> {
        let home = |kind: &str, id: &str| {
            let kind = ["tables", "partitions"]
                .into_iter()
                .find(|it| *it == kind)?;
            Some((kind, id.parse().ok()?))
        };
        match Vec::from_iter(path.split('/').skip(1))[..] {
            ["metadata", "databases", database, "tables", table] => {
                let id = value?["table_id"].as_u64()?;
                let named = (self.name(database, table), format!("tableId={id}"));
                self.homes.insert(("tables", id), named);
            }
            [
                "metadata",
                "databases",
                database,
                "tables",
                table,
                "partitions",
                partition,
            ] => {
                let (table_id, id) = (
                    value?["table_id"].as_u64()?,
                    value?["partition_id"].as_u64()?,
                );
                let name = format!("{}/{partition}", self.name(database, table));
                let ids = format!("tableId={table_id}, partitionId={id}");
                self.homes.insert(("partitions", id), (name, ids));
            }
            ["tabletservers", kind, id] if value.is_none() => {
                self.homes.remove(&home(kind, id)?);
            }
            ["tabletservers", kind, id, "buckets", bucket, "leader_isr"] => {
                let (data, ids) = self.homes.get(&home(kind, id)?)?;
                let mut state = BucketState {
                    at,
                    name: format!("{data}/{bucket}"),
                    key: Some(format!("TableBucket{{{ids}, bucket={bucket}")),
                    dropped: value.is_none(),
                    ..BucketState::default()
                };
                if let Some(value) = value {
                    state.leader = Some(value["leader"].as_i64()?.to_string());
                    state.isr = value["isr"]
                        .as_array()?
                        .iter()
                        .map(Value::to_string)
                        .collect();
                    state.epoch = value["leader_epoch"].as_u64();
                }
                return Some(state);
            }
            _ => {}
        }
        None
    }

    fn name(&self, database: &str, table: &str) -> String {
        match database == self.own_database {
            true => table.to_owned(),
            false => format!("{database}.{table}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::observe::history::tests::Told;

    #[test]
    fn buckets_are_named_after_their_table_their_partition_and_a_foreign_database() {
        let ((told, history), mut states) = (Told::history("tablet"), States::new("own"));
        let led = |leader: i64| Some(json!({"leader": leader, "isr": [3, 1], "leader_epoch": 4}));
        let partition = json!({"table_id": 8, "partition_id": 7});
        for (path, value) in [
            (
                "/metadata/databases/own/tables/t",
                Some(json!({"table_id": 7})),
            ),
            (
                "/metadata/databases/other/tables/t/partitions/eu",
                Some(partition),
            ),
            ("/tabletservers/tables/7/buckets/0/leader_isr", led(3)),
            ("/tabletservers/partitions/7/buckets/2/leader_isr", led(-1)),
            ("/tabletservers/tables/9/buckets/0/leader_isr", led(3)),
            (
                "/tabletservers/tables/7/buckets/0/leader_isr",
                Some(json!(false)),
            ),
            ("/metadata/databases/own/tables/t", None),
            ("/tabletservers/tables/7/buckets/0/leader_isr", None),
        ] {
            history.record(states.push(0, path, value.as_ref()));
        }
        assert_eq!(
            told.take(),
            [
                "t/0 tablet-3 [tablet-1 tablet-3] Some(4)",
                "other.t/eu/2 none [tablet-1 tablet-3] Some(4)",
                "t/0 dropped",
            ]
        );
    }
}
