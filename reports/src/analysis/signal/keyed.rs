//! What is remembered for each key of a process's log lines, within a bound however they flood.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Keys name buckets or peers, so a real process has far fewer.
pub const MOST_KEYS: usize = 100_000;

/// Stands for a capture of any length.
pub fn digest(capture: &Option<String>) -> u64 {
    let mut hasher = DefaultHasher::new();
    capture.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
pub struct Keyed(HashMap<u64, u64>);

impl Keyed {
    /// Says whether there was room.
    pub fn set(&mut self, key: &Option<String>, value: u64) -> bool {
        let key = digest(key);
        let has_room = self.0.len() < MOST_KEYS || self.0.contains_key(&key);
        if has_room {
            self.0.insert(key, value);
        }
        has_room
    }

    pub fn get(&self, key: &Option<String>) -> Option<u64> {
        self.0.get(&digest(key)).copied()
    }

    pub fn take(&mut self, key: &Option<String>) -> Option<u64> {
        self.0.remove(&digest(key))
    }
}
