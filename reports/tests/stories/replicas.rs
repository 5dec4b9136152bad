//! The checks on a bucket's replicas.

use faultgauge_record::{BucketState, DefaultCheck, Difference, Event};
use faultgauge_reports::Verdict::{self, Fail, Inconclusive, Pass};

use crate::story::*;

fn judge(check: DefaultCheck, event: Option<Event>) -> (Verdict, String) {
    let mut story = Story::lasting(20.0);
    story.header.default_checks.push(check);
    story.load(|_| OK);
    if let Some(event) = event {
        story.at(10.0, event);
    }
    let result = story.summary().checks.remove(0);
    (result.verdict, result.observed)
}

#[test]
fn a_leader_has_to_be_in_sync_and_a_bucket_without_one_is_no_matter() {
    let state = |leader: Option<&str>, isr: &[&str]| {
        let (leader, isr) = (
            leader.map(Into::into),
            isr.iter().map(|it| it.to_string()).collect(),
        );
        let state = BucketState {
            at: micros(10.0),
            name: "orders/0".into(),
            leader,
            isr,
            ..BucketState::default()
        };
        judge(DefaultCheck::LeaderInIsr, Some(Event::Buckets(vec![state])))
    };
    assert_eq!(state(Some("a"), &["b", "a"]).0, Pass);
    assert_eq!(state(None, &["b"]).0, Pass);
    let (verdict, words) = state(Some("a"), &["b"]);
    assert_eq!(verdict, Fail);
    assert_says(&words, "a led orders/0 with only b in sync");
    assert_eq!(judge(DefaultCheck::LeaderInIsr, None).0, Inconclusive);
}

#[test]
fn replicas_that_could_not_be_compared_do_not_agree() {
    let compared = |differences, unread: Option<&str>| {
        let event = Event::ReplicasCompared {
            buckets: 3,
            differences,
            unread: unread.map(Into::into),
        };
        judge(DefaultCheck::ReplicasAgree, Some(event)).0
    };
    let difference = Difference {
        bucket: None,
        text: "they differ".into(),
    };
    assert_eq!(compared(vec![], None), Pass);
    assert_eq!(compared(vec![difference], None), Fail);
    assert_eq!(compared(vec![], Some("no log was found")), Inconclusive);
    assert_eq!(judge(DefaultCheck::ReplicasAgree, None).0, Inconclusive);
}
