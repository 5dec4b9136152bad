use regex::Regex;

use crate::common::{Sandbox, failed_checks, number, total};
use crate::signals::{Canaries, value_of};

pub(in crate::signals) const TOUR: Canaries<6> = Canaries {
    quiet: "..slow.start",
    signals: [
        ("isr_shrinks", "slow.start.."),
        ("isr_removals", "slow.start.."),
        ("isr_expands", "slow.start.."),
        ("leaves", "slow.start.."),
        ("joins", "slow.start.."),
        ("leader_changes", "slow.start.."),
    ],
};

/// How many partitions have had their ISR made shorter, and how many longer, by the lengths of the
/// lists in the controller's log. A controller that restarts logs them all again.
fn changed_isrs(sandbox: &Sandbox) -> [f64; 2] {
    let change = Regex::new(r"partition change for .* isr: \[(.*?)\] -> \[(.*?)\]").unwrap();
    let log = sandbox.read("out/nodes/controller-1/server.log");
    let (_, active) = log.split_once("Becoming the active controller").unwrap();
    let first_process = active.split("Log4jControllerRegistration").next().unwrap();
    let changes = change.captures_iter(first_process);
    let growth: Vec<_> = changes.map(|isr| isr[2].len().cmp(&isr[1].len())).collect();
    let (shorter, longer) = (
        growth.iter().filter(|it| it.is_lt()),
        growth.iter().filter(|it| it.is_gt()),
    );
    [shorter.count() as f64, longer.count() as f64]
}

#[test]
fn the_tour_passes_and_tells_shrinks_from_removals() {
    let sandbox = Sandbox::new();
    let more = [
        "step.restart={ at = 'whole.end', fault = 'kill', nodes = 'controller' }",
        "duration=restart.end + 5s",
        "check.leaderless={ measure = 'offline', over = 'kill.on..kill.on + 3s', min = 1 }",
        "check.short={ measure = 'under_replicated', over = 'kill.on..kill.on + 3s', min = 1 }",
        "check.led={ measure = 'offline', over = '..kill.start', max = 0 }",
        "check.led-again={ measure = 'offline', over = 'kill.end..whole.end', stat = 'last', max = 0 }",
    ];
    let more = more.iter().flat_map(|change| ["--set", change]);
    let args: Vec<&str> = ["kafka/tour"].into_iter().chain(more).collect();
    let summary = TOUR.run(&sandbox, &args, 0);
    // The killed broker was in all six ISRs, and led two. It is fenced only after 7 s or more.
    let [shortened, grown] = changed_isrs(&sandbox);
    TOUR.assert_counts(&summary, [shortened - 6.0, 6.0, grown, 1.0, 1.0, 1.0]);
    assert_eq!(grown, shortened);
    assert_eq!(value_of(&summary, "leaderless"), 2.0);
    assert_eq!(value_of(&summary, "short"), 6.0);
    assert!(total(&summary, "isr_shrinks_metered") <= total(&summary, "isr_shrinks"));
    assert!(total(&summary, "metadata_writes") >= 2.0 * grown);
    assert!(number(&summary["signals"]["control_queue_time"]["max"]) > 0.0);
    assert!(number(&summary["writes"]["acknowledged"]) > 2000.0);
}

#[test]
fn followers_are_evicted_only_after_their_grace() {
    let sandbox = Sandbox::new();
    let within = sandbox.run(&["kafka/isr-grace"], 0);
    assert_eq!(changed_isrs(&sandbox)[0], 0.0);
    // The topic and its six partitions.
    assert_eq!(total(&within, "metadata_writes"), 7.0);

    let beyond = sandbox.run(&["kafka/isr-grace", "--set", "step.hold.delay=20s"], 1);
    assert_eq!(failed_checks(&beyond), ["no-eviction"]);
    let [shortened, _] = changed_isrs(&sandbox);
    assert_eq!(total(&beyond, "isr_shrinks"), shortened);
    assert!(shortened >= 6.0);
}
