//! What a hunt's dashboard finds in a real Prometheus that scrapes it.

use std::path::Path;
use std::time::UNIX_EPOCH;

use faultgauge_dashboards::Monitor;
use faultgauge_reports::hunt::{Finding, Hunt, Rate, Tally};

use crate::story::AWKWARD;
use crate::tools::dashboard::Dashboard;
use crate::tools::prometheus::Prometheus;
use crate::tools::{LOOPBACK, until};

pub fn made_up() -> Hunt {
    let mut hunt = Hunt::new("store/explore".into(), 1, Default::default(), (1, 1));
    (hunt.episodes, hunt.seconds) = (75, 1800.0);
    hunt.reach.entries.insert(
        "crash".into(),
        Tally {
            tried: 9,
            struck: 8,
        },
    );
    hunt.conclude(vec![Finding {
        signature: AWKWARD.into(),
        checks: Vec::new(),
        found_after_seconds: 60.0,
        scenario: String::new(),
        confirmed: Rate { failed: 1, runs: 1 },
        known: None,
        observed: String::new(),
        sightings: 2,
        faults: 1,
        run: String::new(),
        report: None,
    }]);
    hunt
}

#[test]
fn the_dashboard_shows_the_findings_and_the_pace() {
    let monitor = Monitor::start_with(LOOPBACK.parse().ok(), &|_| None, |_| {}).unwrap();
    monitor.show_hunt(made_up());
    let prometheus = Prometheus::scraping(monitor.address().unwrap());
    let dashboard = until("it has been scraped", || {
        let now = UNIX_EPOCH.elapsed().unwrap().as_millis();
        let link = format!("/d/faultgauge-hunt?from={}&to={now}", now - 60_000);
        let dashboard = Dashboard::open(&prometheus, Path::new("."), &link);
        (!dashboard.panel("Episodes").is_empty()).then_some(dashboard)
    });
    dashboard.assert_every_query_has_data();
    assert_eq!(dashboard.values("Findings")["new"], 1.0);
    assert_eq!(dashboard.values("Episodes an hour")["episodes"], 150.0);
    assert_eq!(dashboard.values("Steps that took effect")["crash"], 8.0);
}
