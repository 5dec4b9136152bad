//! What `/metrics` shows, and for how long.

use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use faultgauge_dashboards::Monitor;

use crate::story::{RUN, Story};
use crate::tools::prometheus::assert_lint_is_clean;
use crate::tools::{LOOPBACK, get};

fn listening() -> Monitor {
    Monitor::start_with(LOOPBACK.parse().ok(), &|_| None, |_| {}).unwrap()
}

fn scrape(monitor: &Monitor) -> String {
    let (status, page) = get(monitor.address().unwrap(), "/metrics").unwrap();
    assert_eq!(status, 200);
    page
}

pub fn page_of(story: &Story) -> String {
    let monitor = listening();
    monitor.watch(story.analysis());
    scrape(&monitor)
}

/// The values of the lines that hold every one of `parts`.
fn values(page: &str, parts: &[&str]) -> Vec<f64> {
    let lines = page.lines().filter(|line| !line.starts_with('#'));
    let lines = lines.filter(|line| parts.iter().all(|part| line.contains(part)));
    lines
        .map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap())
        .collect()
}

#[test]
fn a_run_shows_its_present_state() {
    let page = page_of(&Story::new().until(5));
    assert_eq!(values(&page, &["fault_active", "cut"]), [1.0]);
    assert_eq!(values(&page, &["fault_active", "blip"]), [0.0]);
    assert_eq!(
        values(&page, &["operations_total", "writes", "failed"]),
        [20.0]
    );
    assert_eq!(values(&page, &["signal_isr_shrinks_total"]), [2.0]);
    assert_eq!(values(&page, &["zk_zxid", "node=\"tablet-0\""]), [112.0]);
    assert!(page.contains("# TYPE zk_zxid untyped\n"));
    assert!(!page.contains("process_cpu") && !page.contains("verdict"));
}

#[test]
fn a_scrape_does_not_grow_with_the_faults_of_a_run_and_keeps_the_one_that_is_active() {
    let story = Story::of_many_faults(200);
    let [early, late] = [50, 150].map(|seconds| page_of(&story.clone().until(seconds)));
    assert_eq!(early.lines().count(), late.lines().count());
    assert_eq!(values(&late, &["fault_active", "\"cut\""]), [1.0]);
    assert_eq!(values(&late, &["fault_active", "\"blip-149\""]), [0.0]);
    assert_eq!(values(&late, &["faultgauge_faults_omitted"]), [160.0]);
    let (exported, _) = story.until(50).export();
    let file = std::fs::read_to_string(exported.path().join("metrics.om")).unwrap();
    assert!(file.contains("\"blip-199\"") && !file.contains("NaN"));
}

#[test]
fn what_is_not_known_has_no_series() {
    let page = page_of(&Story::new().until(11));
    assert!(
        !page.contains("isrShrinksPerSecond") && !page.contains("signal_isr_shrinks_per_second")
    );
    assert_eq!(
        values(&page, &["faultgauge_observed", "isr_shrinks_per_second"]),
        [0.0]
    );
    assert_eq!(
        values(&page, &["source_failures_total", "\"metrics\""]),
        [2.0]
    );
}

#[test]
fn promtool_objects_to_nothing_but_the_names_that_fluss_chose() {
    for seconds in [0, 1, 5, 20, 30] {
        assert_lint_is_clean(&page_of(&Story::new().until(seconds)));
    }
}

#[test]
fn final_values_stay_beside_the_next_repeat() {
    let monitor = listening();
    monitor.watch(Story::new().analysis());
    monitor.run_ended();
    monitor.watch(Story::new().later_by(23).until(2).analysis());
    let page = scrape(&monitor);
    assert_lint_is_clean(&page);
    assert_eq!(
        values(&page, &["operations_total", "writes", "\"ok\""]),
        [160.0, 10.0]
    );
    assert_eq!(values(&page, &["run_verdict", RUN, "\"fail\""]), [1.0]);
    assert!(values(&page, &["zk_zxid", RUN]).is_empty());
}

#[test]
fn a_run_that_was_cut_short_does_not_pass_and_leaves_no_fault_active() {
    let monitor = listening();
    monitor.watch(Story::new().until(4).analysis());
    monitor.run_ended();
    let page = scrape(&monitor);
    assert_eq!(values(&page, &["run_verdict", "\"pass\""]), [0.0]);
    assert_eq!(values(&page, &["run_verdict"]).iter().sum::<f64>(), 1.0);
    assert_eq!(values(&page, &["fault_active"]), [0.0, 0.0]);
}

#[test]
fn exit_waits_for_a_scraper_and_says_so() {
    static WARNED: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    let warn = |text: &str| WARNED.set(text.into()).unwrap();
    let monitor = Monitor::start_with(LOOPBACK.parse().ok(), &|_| None, warn).unwrap();
    let address = monitor.address().unwrap();
    monitor.watch(Story::new().until(5).analysis());
    scrape(&monitor);
    let closing = std::thread::spawn(|| monitor.close());
    let warning = crate::tools::until("it says that it waits", || WARNED.get());
    assert!(warning.contains("one last time"), "{warning}");
    assert!(get(address, "/metrics").unwrap().1.contains("run_verdict"));
    closing.join().unwrap();
}

#[test]
fn exit_does_not_wait_when_nobody_scrapes() {
    let monitor = listening();
    let address = monitor.address().unwrap();
    monitor.watch(Story::new().analysis());
    let _silent = TcpStream::connect(address).unwrap();
    assert_eq!(get(address, "/").unwrap().0, 404);
    let began = Instant::now();
    monitor.close();
    assert!(began.elapsed() < Duration::from_secs(3));
}

#[test]
fn an_address_in_use_is_an_error_at_once() {
    let taken = TcpListener::bind(LOOPBACK).unwrap();
    let address = taken.local_addr().unwrap();
    let error = Monitor::start_with(Some(address), &|_| None, |_| {})
        .err()
        .unwrap();
    assert!(error.to_string().contains(&address.to_string()), "{error}");
}
