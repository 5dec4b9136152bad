//! The forms in which a comparison is shown.

use faultgauge_reports::compare::Comparison;
use serde_json::json;

use crate::runs::*;

const HOSTILE: &str = "<script>x</script> | *a* [b](c)\n# \x1b[2J";

fn fix_and_regression(load: &str) -> Comparison {
    let (mut baseline, mut candidate) = sides(7);
    baseline.iter_mut().for_each(fail);
    baseline.iter_mut().for_each(never_recover);
    candidate.iter_mut().for_each(|run| latency(run).p99 *= 1.5);
    for run in baseline.iter_mut().chain(&mut candidate) {
        run.scenario = load.into();
        run.loads[0].name = load.into();
        run.labels.insert("commit".into(), load.into());
    }
    compared(&baseline, &candidate)
}

#[test]
fn text_gives_the_figures_and_ends_with_the_verdict() {
    let text = fix_and_regression("writes").text();
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(
        words.contains("recovers fixed 7 of 7 failed 7 of 7 passed not within 30 s"),
        "{text}"
    );
    assert!(
        words.contains(
            "p99 latency of writes regression 50.3 ms 75.5 ms +50.0% +49.1% to +50.9% 0.002"
        ),
        "{text}"
    );
    let verdict = "REGRESSION: Worse: p99 latency of writes. Fixed: recovers. Better: recovery of writes after crash.\n";
    assert!(text.ends_with(verdict), "{text}");
}

#[test]
fn json_tells_never_from_missing() {
    let json = serde_json::to_value(fix_and_regression("writes")).unwrap();
    assert_eq!(json["verdict"], "fail");
    assert_eq!(json["checks"][0]["status"], "fixed");
    assert_eq!(json["metrics"][0]["name"], "recovery_seconds/writes/crash");
    assert_eq!(json["metrics"][0]["kind"], "recovery_seconds");
    assert_eq!(json["metrics"][0]["baseline"]["median"], "never");
    assert_eq!(json["metrics"][1]["baseline"]["median"], json!(0.0));
}

#[test]
fn names_stay_text() {
    let comparison = fix_and_regression(HOSTILE);
    let (text, markdown) = (comparison.text(), comparison.markdown());
    assert!(!text.contains('\x1b') && !text.contains("\n#"));
    assert!(markdown.contains(r"| throughput of \<script\>x\</script\> \| \*a\* \[b\](c) \# "));
    assert!(!markdown.contains("<script>") && !markdown.contains('\x1b'));
}

#[test]
fn the_page_plots_every_run_and_holds_no_foreign_markup() {
    let html = fix_and_regression(HOSTILE).html();
    assert!(html.contains("<strong>regression</strong>") && html.contains(">fixed</td>"));
    assert_eq!(html.matches("<svg").count(), 6);
    assert_eq!(html.matches("<circle").count(), 6 * 14);
    assert!(!html.contains("<script") && !html.contains('\x1b'));
}
