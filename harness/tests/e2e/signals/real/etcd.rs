use std::collections::BTreeSet;

use regex::Regex;

use crate::common::{Sandbox, assert_has, number, total};
use crate::signals::Canaries;

pub(in crate::signals) const TOUR: Canaries<1> = Canaries {
    quiet: "..kill.start",
    signals: [("leader_changes", "kill.start..")],
};

#[test]
fn the_tour_passes_and_each_put_is_one_proposal() {
    let sandbox = Sandbox::new();
    let summary = TOUR.run(&sandbox, &["etcd/tour"], 0);
    assert_has(summary["system"]["version"].as_str().unwrap(), "3.");
    assert_eq!(summary["writes"]["lost"], 0);
    let writes = &summary["loads"][0];
    let (ok, unknown) = (number(&writes["ok"]), number(&writes["unknown"]));
    assert!(ok > 1000.0, "{writes}");
    // Puts may be in flight at the end. Elections and the control client's puts add a few.
    let proposals = total(&summary, "metadata_writes");
    assert!(
        (ok - 100.0..ok + unknown + 50.0).contains(&proposals),
        "{proposals} proposals for {writes}"
    );

    // The terms in which any member knew of a leader. The first is set-up's.
    let logs = [1, 2, 3].map(|id| sandbox.read(&format!("out/nodes/member-{id}/server.log")));
    let known = Regex::new(r"raft.node: \w+ (?:elected|changed) leader .* at term (\d+)").unwrap();
    let terms = logs.iter().flat_map(|log| known.captures_iter(log));
    let terms: BTreeSet<String> = terms.map(|found| found[1].to_owned()).collect();
    TOUR.assert_counts(&summary, [terms.len() as f64 - 1.0]);
}
