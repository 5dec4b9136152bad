//! Adds up what reading back found.

use std::collections::BTreeMap;

use faultgauge_record::Event;

use crate::analysis::{Analysis, Writes};

fn add(sums: &mut BTreeMap<String, u64>, name: String, count: u64) {
    if count > 0 {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
}

impl Analysis {
    /// `None` when nothing was read back.
    pub(crate) fn writes(&self) -> Option<Writes> {
        let mut all: Option<Writes> = None;
        for event in self.journal.iter() {
            match event {
                Event::ReadBack {
                    load,
                    acknowledged,
                    lost,
                    unreadable,
                    lost_keys,
                    losses,
                } => {
                    let all = all.get_or_insert_default();
                    all.acknowledged = all.acknowledged.saturating_add(*acknowledged);
                    all.lost = all.lost.saturating_add(*lost);
                    all.unreadable = all.unreadable.saturating_add(*unreadable);
                    let Some(load) = self
                        .header
                        .loads
                        .get(*load)
                        .filter(|_| !lost_keys.is_empty())
                    else {
                        continue;
                    };
                    all.lost_keys
                        .entry(load.name.clone())
                        .or_default()
                        .extend(lost_keys);
                    for (bucket, writes) in
                        losses.iter().filter_map(|it| Some((it.bucket?, it.writes)))
                    {
                        add(&mut all.lost_by_bucket, load.bucket_name(bucket), writes);
                    }
                }
                Event::ServerReadBack {
                    server,
                    lost,
                    unreadable,
                    ..
                } => {
                    let all = all.get_or_insert_default();
                    add(&mut all.lost_by_server, server.clone(), *lost);
                    add(&mut all.unreadable_by_server, server.clone(), *unreadable);
                }
                _ => {}
            }
        }
        all
    }
}
