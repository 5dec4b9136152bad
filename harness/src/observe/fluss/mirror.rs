//! A copy of the znodes that describe buckets, and the counts that follow from it. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::SERIES;
use crate::observe::{Reading, ReadingError, first_line};

/// It exists while a coordinator leads.
pub const COORDINATOR: &str = "/coordinators/active";

/// A znode that was made as a parent is empty at first. What is not JSON becomes `false`, which has no member.
pub fn content_of(data: &[u8]) -> Value {
    serde_json::from_slice(data).unwrap_or_else(|_| {
        if data.is_empty() {
            Value::Null
        } else {
            false.into()
        }
    })
}

/// Without this member, a bucket would go uncounted, or be counted as offline.
fn is_as_fluss_writes_it(path: &str, value: &Value) -> bool {
    match path {
        _ if value.is_null() || path == COORDINATOR || path.starts_with("/tabletservers/ids/") => {
            true
        }
        _ if path.starts_with("/metadata") => value["table_id"].is_u64(),
        _ if path.ends_with("/leader_isr") => value["leader"].is_i64() && value["isr"].is_array(),
        _ => value["buckets"].is_object(),
    }
}

#[derive(Default)]
pub struct Mirror {
    znodes: BTreeMap<String, Value>,
    removals: u64,
    /// Servers that serve no bucket, though they may be registered: the dead, and those that have
    /// had no coordinator since to tell them of their buckets.
    idle: BTreeSet<u64>,
    /// The offline and the under-replicated buckets, until something changes.
    counted: Option<[u64; 2]>,
}

fn ids(list: &Value) -> Vec<u64> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_u64)
        .collect()
}

impl Mirror {
    fn is_registered(&self, server: u64) -> bool {
        self.znodes
            .contains_key(&format!("/tabletservers/ids/{server}"))
    }

    /// A change that drops a dead or leaving server is the coordinator's. Any other is a leader's
    /// shrink, which its log counts, or the end of a dropped table.
    fn is_removal(&self, old: &Value, new: &Value, is_leaving: &dyn Fn(u64) -> bool) -> bool {
        let remaining = ids(&new["isr"]);
        ids(&old["isr"]).into_iter().any(|server| {
            !remaining.contains(&server) && (!self.is_registered(server) || is_leaving(server))
        })
    }

    pub fn update(&mut self, path: String, value: Option<Value>, is_leaving: &dyn Fn(u64) -> bool) {
        self.counted = None;
        let Some(new) = value else {
            return drop(self.znodes.remove(&path));
        };
        self.removals += u64::from(
            self.znodes
                .get(&path)
                .is_some_and(|old| self.is_removal(old, &new, is_leaving)),
        );
        self.znodes.insert(path, new);
    }

    pub fn replace(&mut self, znodes: BTreeMap<String, Value>, is_leaving: &dyn Fn(u64) -> bool) {
        self.counted = None;
        let before = std::mem::replace(&mut self.znodes, znodes);
        let changed = before
            .iter()
            .filter_map(|(path, old)| Some((old, self.znodes.get(path)?)));
        self.removals += changed
            .filter(|(old, new)| self.is_removal(old, new, is_leaving))
            .count() as u64;
    }

    /// The session of a `dead` server keeps it registered for a while.
    pub fn reading(&mut self, mut dead: BTreeSet<u64>) -> Result<Reading, ReadingError> {
        if !self.znodes.contains_key(COORDINATOR) {
            dead.extend(&self.idle);
        }
        if dead != self.idle {
            (self.idle, self.counted) = (dead, None);
        }
        let [offline, under_replicated] = self.counted.map_or_else(|| self.count(), Ok)?;
        self.counted = Some([offline, under_replicated]);
        let counts = [offline, under_replicated, self.removals].map(|count| count as f64);
        Ok(SERIES.into_iter().zip(counts).collect())
    }

    fn serves(&self, server: u64) -> bool {
        !self.idle.contains(&server) && self.is_registered(server)
    }

    /// Counts from the catalogue, since the buckets of a dropped table linger while a server is down.
    fn count(&self) -> Result<[u64; 2], ReadingError> {
        let mut znodes = self.znodes.iter();
        if let Some((path, _)) = znodes.find(|(path, value)| !is_as_fluss_writes_it(path, value)) {
            return Err(ReadingError::Unreadable("znode", first_line(path)));
        }
        let (mut offline, mut under_replicated) = (0, 0);
        for entry in self
            .znodes
            .iter()
            .filter(|(path, _)| path.starts_with("/metadata"))
            .map(|(_, entry)| entry)
        {
            let home = match entry.get("partition_id") {
                Some(partition) => format!("/tabletservers/partitions/{partition}"),
                None => format!("/tabletservers/tables/{}", entry["table_id"]),
            };
            let assignment = self
                .znodes
                .get(&home)
                .and_then(|assignment| assignment["buckets"].as_object());
            for (bucket, replicas) in assignment.into_iter().flatten() {
                let state = self
                    .znodes
                    .get(&format!("{home}/buckets/{bucket}/leader_isr"))
                    .unwrap_or(&Value::Null);
                let live_in_sync = ids(&state["isr"])
                    .into_iter()
                    .filter(|server| self.serves(*server))
                    .count();
                if !state["leader"]
                    .as_u64()
                    .is_some_and(|leader| self.serves(leader))
                {
                    offline += 1;
                } else if live_in_sync < ids(replicas).len() {
                    under_replicated += 1;
                }
            }
        }
        Ok([offline, under_replicated])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::observe::fluss::walk::is_mirrored;

    const STATE: &str = "/tabletservers/tables/7/buckets/0/leader_isr";
    const TABLE: &str = "/metadata/databases/d/tables/t";

    /// Applies the changes to a healthy bucket on servers 1 to 3, of which 3 is leaving.
    fn mirror_after(changes: &[(&str, Option<Value>)]) -> Mirror {
        let healthy = [
            (COORDINATOR, json!({})),
            ("/tabletservers/ids/1", json!({})),
            ("/tabletservers/ids/2", json!({})),
            ("/tabletservers/ids/3", json!({})),
            (TABLE, json!({"table_id": 7})),
            (
                "/tabletservers/tables/7",
                json!({"buckets": {"0": [1, 2, 3]}}),
            ),
            (STATE, json!({"leader": 1, "isr": [1, 2, 3]})),
        ];
        let mut mirror = Mirror::default();
        for (path, value) in healthy
            .map(|(path, value)| (path, Some(value)))
            .iter()
            .chain(changes)
        {
            assert!(is_mirrored(path));
            mirror.update((*path).to_owned(), value.clone(), &|server| server == 3);
        }
        mirror
    }

    fn read(mirror: &mut Mirror, dead: &[u64]) -> Vec<f64> {
        let reading = mirror.reading(dead.iter().copied().collect());
        let samples = reading.unwrap_or_default().samples;
        samples.iter().map(|sample| sample.value).collect()
    }

    fn after(changes: &[(&str, Option<Value>)]) -> Vec<f64> {
        read(&mut mirror_after(changes), &[])
    }

    #[test]
    fn a_dead_server_serves_nothing_while_its_session_lasts() {
        let mirror = &mut mirror_after(&[]);
        assert_eq!(read(mirror, &[1]), [1.0, 0.0, 0.0]);
        assert_eq!(read(mirror, &[2]), [0.0, 1.0, 0.0]);
        assert_eq!(read(mirror, &[]), [0.0, 0.0, 0.0]);
    }

    #[test]
    fn a_restarted_leader_leads_only_once_there_is_a_coordinator() {
        let mirror = &mut mirror_after(&[(COORDINATOR, None)]);
        assert_eq!(read(mirror, &[]), [0.0, 0.0, 0.0]);
        assert_eq!(read(mirror, &[1]), [1.0, 0.0, 0.0]);
        assert_eq!(read(mirror, &[]), [1.0, 0.0, 0.0]);
        mirror.update(COORDINATOR.to_owned(), Some(json!({})), &|_| false);
        assert_eq!(read(mirror, &[]), [0.0, 0.0, 0.0]);
    }

    fn isr(members: &[u64]) -> (&'static str, Option<Value>) {
        (STATE, Some(json!({"leader": 1, "isr": members})))
    }

    #[test]
    fn a_healthy_bucket_counts_as_nothing() {
        assert_eq!(after(&[]), [0.0, 0.0, 0.0]);
    }

    #[test]
    fn only_a_dead_or_leaving_server_is_removed_by_the_coordinator() {
        assert_eq!(after(&[isr(&[1, 3])]), [0.0, 1.0, 0.0]);
        assert_eq!(
            after(&[("/tabletservers/ids/2", None), isr(&[1, 3])]),
            [0.0, 1.0, 1.0]
        );
        assert_eq!(after(&[isr(&[1, 2]), isr(&[1, 2, 3])]), [0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_bucket_without_a_live_leader_is_offline_unless_its_table_was_dropped() {
        assert_eq!(after(&[("/tabletservers/ids/1", None)]), [1.0, 0.0, 0.0]);
        assert_eq!(
            after(&[(STATE, Some(json!({"leader": -1, "isr": [1, 2, 3]})))]),
            [1.0, 0.0, 0.0]
        );
        assert_eq!(
            after(&[("/tabletservers/ids/1", None), (TABLE, None)]),
            [0.0, 0.0, 0.0]
        );
    }

    #[test]
    fn a_znode_that_cannot_be_read_leaves_a_gap() {
        for path in [TABLE, STATE, "/tabletservers/tables/7"] {
            for data in [b"\xff{".as_slice(), b"[]", br#"{"renamed": 7}"#] {
                assert!(
                    after(&[(path, Some(content_of(data)))]).is_empty(),
                    "{path}"
                );
            }
        }
        let parent = ("/metadata/databases/d/tables/new", Some(content_of(b"")));
        assert_eq!(after(&[parent]), [0.0, 0.0, 0.0]);
    }
}
