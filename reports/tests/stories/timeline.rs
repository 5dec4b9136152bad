//! `timeline.html` in headless Chromium. The steps are in `reports/web/tests/`.

use std::path::Path;
use std::process::Command;

use faultgauge_record::Level;
use faultgauge_reports::timeline;

use crate::explain::failover;
use crate::outputs::keep;
use crate::story::*;

fn browse(script: &str, name: &str, story: &Story) -> usize {
    let page = timeline(&story.analysis());
    let script = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("web/tests")
        .join(script);
    let ran = Command::new("node")
        .arg(script)
        .arg(keep(name, &page))
        .output()
        .unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    page.len()
}

#[test]
fn it_is_zoomed_filtered_and_sent_on_by_mouse_and_by_keyboard_and_hostile_text_stays_text() {
    let mut story = failover(true);
    let hostile = "</script><img src=x onerror=\"document.title='taken'\"><!-- \u{2028}\x1b[2J";
    story.header.scenario = hostile.to_owned();
    story
        .line(45.0, hostile, Level::Error, hostile)
        .bucket(45.0, hostile, &[hostile], 0);
    browse("use.mjs", "failover-timeline.html", &story);
}

/// `benches/timeline/run.sh` times the opening of this page.
#[test]
fn an_hour_of_faults_on_a_thousand_buckets_makes_a_page_that_opens() {
    let mut story = Story::lasting(3600.0);
    let load = story.declare("writes");
    story.header.loads[load].buckets = Vec::from_iter((0..1000).map(|it: u16| it.to_string()));
    story.stream(load, 0, |time| down(5.0, 9.0)(time % 30.0));
    for number in 0..120u32 {
        let from = f64::from(number) * 30.0 + 5.0;
        story.fault(&format!("kill-{number}"), from, from + 8.0);
        for bucket in 0..1000u16 {
            let (name, epoch) = (format!("orders/{bucket}"), number.into());
            let servers = ["a", "b", "c", "a", "b"];
            let isr = &servers[(usize::from(bucket) + number as usize) % 3..][..3];
            story
                .bucket(from + 4.0, &name, &isr[..2], epoch)
                .bucket(from + 9.0, &name, isr, epoch);
            if bucket % 3 == 1 {
                story.operation(load, bucket, from + 1.0, REFUSED);
                story.operation(load, bucket, from + 5.0, OK);
                let text = format!(
                    "orders-{bucket} {}",
                    "has a new leader, and its follower starts to fetch ".repeat(3)
                );
                story.line(from + 4.0, "b", Level::Info, &text);
            }
        }
    }
    let bytes = browse("open.mjs", "hour-timeline.html", &story);
    assert!(bytes < 12_000_000, "{bytes}");
}
