//! The series of a hunt.

use faultgauge_reports::Verdict;
use faultgauge_reports::hunt::Hunt;

use super::Builder;

pub fn add(hunt: &Hunt, out: &mut Builder) {
    let help = "The episodes that have been played.";
    out.counter(
        "faultgauge_hunt_episodes_total",
        help,
        &[],
        hunt.episodes as f64,
    );
    let help = "The time for which it has hunted.";
    out.counter("faultgauge_hunt_seconds_total", help, &[], hunt.seconds);
    let help = "The clusters that have played a drawn plan.";
    out.counter(
        "faultgauge_hunt_clusters_total",
        help,
        &[],
        hunt.reach.clusters as f64,
    );
    for verdict in Verdict::ALL {
        let (help, labels) = (
            "1 for the hunt's verdict so far.",
            [("verdict", verdict.name())],
        );
        out.gauge(
            "faultgauge_hunt_verdict",
            help,
            &labels,
            verdict == hunt.verdict,
        );
    }
    let known = hunt.findings.iter().filter(|it| it.known.is_some()).count();
    let states = [
        ("new", hunt.findings.len() - known),
        ("known", known),
        ("unconfirmed", hunt.unconfirmed.len()),
    ];
    for (state, count) in states {
        out.gauge(
            "faultgauge_hunt_findings",
            "How many there are.",
            &[("state", state)],
            count as f64,
        );
    }
    for finding in &hunt.findings {
        let labels = [
            ("signature", finding.signature.as_str()),
            ("known", finding.known.as_deref().unwrap_or("")),
        ];
        let help = "The drawn plans that have shown a finding.";
        out.counter(
            "faultgauge_hunt_sightings_total",
            help,
            &labels,
            finding.sightings as f64,
        );
    }
    for (entry, tally) in &hunt.reach.entries {
        let help = "The steps of an entry of the pool that took effect.";
        out.counter(
            "faultgauge_hunt_steps_total",
            help,
            &[("entry", entry)],
            tally.struck as f64,
        );
    }
}
