//! The metrics of each bucket and of each metadata path. The analysis bounds how many there are.

use super::Builder;
use crate::run::Run;

pub fn add(run: &Run, out: &mut Builder) {
    let snapshot = &run.snapshot;
    for bucket in &snapshot.buckets {
        let labels = [("bucket", bucket.name.as_str())];
        // As a label, each change of leader would begin a new series.
        let number = |name: &str| name.rsplit('-').next()?.parse::<u32>().ok();
        if let Some(leader) = bucket.leader.as_deref().map_or(Some(0), number) {
            let help = "The number in the name of the bucket's leader, or 0 while it has none.";
            out.gauge("faultgauge_bucket_leader", help, &labels, leader);
        }
        let help = "The size of the bucket's ISR.";
        out.gauge(
            "faultgauge_bucket_in_sync_replicas",
            help,
            &labels,
            bucket.in_sync as f64,
        );
        let help = "Changes of the bucket's leader, ISR or epoch since set-up ended.";
        out.counter(
            "faultgauge_bucket_changes_total",
            help,
            &labels,
            bucket.changes as f64,
        );
    }
    if !snapshot.buckets.is_empty() {
        let help = "Buckets beyond the first 100, which have no series of their own.";
        out.gauge(
            "faultgauge_buckets_omitted",
            help,
            &[],
            snapshot.other_buckets as f64,
        );
    }
    for path in &snapshot.metadata_paths {
        for (batched, writes) in [("true", path.batched), ("false", path.unbatched)] {
            out.counter(
                "faultgauge_metadata_path_writes_total",
                "Metadata writes since set-up ended, by the pattern of their path.",
                &[("pattern", &path.pattern), ("batched", batched)],
                writes as f64,
            );
        }
    }
}
