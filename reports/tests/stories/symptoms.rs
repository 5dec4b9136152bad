//! What a hunt makes of a run: the checks that it adds, and the symptom of a failure.

use faultgauge_record::*;
use faultgauge_reports::Verdict::{Fail, Inconclusive, Pass};

use crate::explain::failover;
use crate::story::*;

fn leaderless(change: impl FnOnce(&mut Story)) -> (faultgauge_reports::Verdict, Option<f64>) {
    let mut story = Story::lasting(60.0);
    story.load(|_| OK).bucket(-5.0, "orders/0", &["a", "b"], 0);
    change(&mut story);
    let result = story.ask(Measure::Leaderless, Stat::Max, "..", 10.0);
    (result.verdict, result.value)
}

#[test]
fn a_bucket_is_owed_a_leader_only_while_an_in_sync_replica_runs_and_no_fault_is_held() {
    assert_eq!(leaderless(|_| {}), (Pass, Some(0.0)));
    let elected_at = |time| {
        leaderless(|story| {
            story.stop(10.0, "a").bucket(time, "orders/0", &["b"], 1);
        })
    };
    assert_eq!(elected_at(16.0), (Pass, Some(6.0)));
    assert_eq!(elected_at(25.0), (Fail, Some(15.0)));
    let held = leaderless(|story| {
        story.fault("cut", 10.0, 22.0).stop(10.0, "a");
        story.bucket(25.0, "orders/0", &["b"], 1);
    });
    assert_eq!(held, (Pass, Some(3.0)));
    let back_at = |time| {
        leaderless(|story| {
            story.stop(10.0, "a").bucket(9.0, "orders/0", &["a"], 0);
            story
                .bucket(16.0, "orders/0", &["-", "a"], 1)
                .start(time, "a");
        })
    };
    assert_eq!(back_at(55.5), (Pass, Some(4.0)));
    assert_eq!(back_at(29.5), (Fail, Some(30.0)));
    let mut unseen = Story::lasting(60.0);
    assert_eq!(
        unseen
            .ask(Measure::Leaderless, Stat::Max, "..", 10.0)
            .verdict,
        Inconclusive
    );
}

#[test]
fn a_step_that_misses_is_no_harm_unless_every_fault_does() {
    let verdict = |has_other_fault| {
        let mut story = Story::lasting(30.0);
        story
            .load(|_| OK)
            .check(Measure::Errors, Stat::Total, "..", 0.0);
        let marks = [Mark::Start, Mark::On, Mark::End].map(|mark| (mark, 5.0));
        story.step("cut", StepAction::Fault("cut".into()), &marks);
        let (step, reason) = ("cut".into(), "there was no connection".into());
        story.at(5.0, Event::StepMissed { step, reason });
        if has_other_fault {
            story.fault("kill", 10.0, 12.0);
        }
        story.summary().verdict
    };
    assert_eq!((verdict(true), verdict(false)), (Pass, Inconclusive));
}

#[test]
fn a_loss_has_one_symptom_that_names_the_fault_and_a_healthy_run_has_none() {
    assert_eq!(failover(false).analysis().symptoms(), []);
    let symptoms = failover(true).analysis().symptoms();
    let [symptom] = &symptoms[..] else {
        panic!("{symptoms:?}")
    };
    assert_eq!(
        symptom.signature,
        "no-lost-writes: acknowledged writes are lost"
    );
    assert_eq!(symptom.suspects, ["kill"]);
}

#[test]
fn a_client_is_blamed_only_if_a_fresh_one_works() {
    let signature = |fresh_works| {
        let mut story = Story::lasting(60.0);
        story.fault("move", 10.0, 12.0).load(down(10.0, 99.0));
        for second in 13..60 {
            story.control(second.into(), fresh_works);
        }
        story.check(Measure::Recovery, Stat::Max, "..", 20.0);
        story.analysis().symptoms().remove(0).signature
    };
    assert_says(
        &signature(true),
        "the client native keeps failing on a bucket",
    );
    assert_says(&signature(false), "the cluster is slow to serve again");
}

#[test]
fn a_client_that_fails_now_and_then_is_blamed_too_and_an_earlier_move_is_a_suspect() {
    let symptom = |fresh_fails_at| {
        let mut story = Story::lasting(90.0);
        let (node, address) = ("a".into(), "10.0.0.9".into());
        story
            .fault("move", 5.0, 8.0)
            .stop(5.5, "a")
            .at(7.0, Event::NodeStarted { node, address });
        story.fault("other", 20.0, 21.0).fault("kill", 40.0, 42.0);
        story.load(|time| {
            if time > 40.0 {
                down(0.0, 1.0)(time % 8.0)
            } else {
                OK
            }
        });
        for second in (48..90).step_by(8) {
            story.control(f64::from(second) + 0.5, second != fresh_fails_at);
        }
        story.check(Measure::Recovery, Stat::Max, "..", 20.0);
        story.analysis().symptoms().remove(0)
    };
    assert_says(&symptom(0).signature, "keeps failing on a bucket");
    assert_eq!(symptom(0).suspects, ["kill", "move"]);
    assert_says(&symptom(80).signature, "the cluster is slow");
}

/// The server a leads alone from 10 s on, and is killed at 30 s.
fn ends_as(next_leader: &str, check: DefaultCheck, found: Event) -> Vec<String> {
    let mut story = Story::lasting(120.0);
    story.load(|_| OK).header.loads[0].writes = true;
    story.header.default_checks.push(check);
    story.bucket(-5.0, "orders/0", &["a", "b"], 0);
    story.bucket(10.0, "orders/0", &["a"], 0);
    let (node, status) = ("a".into(), "was ended by SIGKILL".into());
    story.fault("kill", 30.0, 36.0);
    story.at(30.0, Event::NodeStopped { node, status });
    story.start(35.0, "a").at(122.0, found);
    story.bucket(33.0, "orders/0", &["-", "a"], 1);
    story.bucket(37.0, "orders/0", &[next_leader], 2);
    let symptoms = story.analysis().symptoms().into_iter();
    symptoms.map(|it| it.signature).collect()
}

#[test]
fn losses_are_told_apart_by_what_befell_their_bucket() {
    let lost = |next_leader, first, last| {
        let (first, last) = (micros(first), micros(last));
        let found = Event::ReadBack {
            load: 0,
            acknowledged: 100,
            lost: 2,
            unreadable: 0,
            lost_keys: vec![1, 2],
            losses: vec![Loss {
                bucket: Some(0),
                writes: 2,
                first,
                last,
            }],
        };
        let all = ends_as(next_leader, DefaultCheck::NoLostWrites, found).join(";");
        all.replace("no-lost-writes: acknowledged writes are lost", "lost")
    };
    let crashed = "after a replica crashed, stayed in sync and then led";
    assert_eq!(lost("a", 27.0, 30.0), format!("lost {crashed}"));
    assert_eq!(
        lost("a", 0.0, 30.0),
        format!("lost from the first one on, {crashed}")
    );
    assert_eq!(lost("a", 27.0, 110.0), format!("lost;lost {crashed}"));
    assert_eq!(lost("a", 100.0, 110.0), "lost");
    assert_eq!(
        lost("b", 10.0, 30.0),
        "lost after a replica that was not in sync became leader"
    );
}

#[test]
fn replicas_that_differ_are_told_apart_in_the_same_way() {
    let differ = |next_leader| {
        let (bucket, text) = (Some("orders/0".into()), "they differ".into());
        let found = Event::ReplicasCompared {
            buckets: 1,
            differences: vec![Difference { bucket, text }],
            unread: None,
        };
        ends_as(next_leader, DefaultCheck::ReplicasAgree, found).join(";")
    };
    assert_says(&differ("a"), "differ after a replica crashed");
    assert_says(&differ("b"), "differ after a replica that was not in sync");
}

#[test]
fn a_server_that_fails_is_known_by_its_exception_if_it_logs_one() {
    let signature = |cause: Option<&str>| {
        let mut story = Story::lasting(60.0);
        story.load(|_| OK).fault("cut", 10.0, 20.0);
        story
            .header
            .default_checks
            .push(DefaultCheck::NoServerFails);
        story.line_with(19.9, "a", Level::Error, "giving up", cause);
        let failed = Event::NodeFailed {
            node: "a".into(),
            reason: "exited with status 2".into(),
            exited: true,
            log_tail: Vec::new(),
        };
        story
            .at(20.0, failed)
            .analysis()
            .symptoms()
            .remove(0)
            .signature
    };
    assert_says(&signature(None), "exited with status 2");
    assert_says(
        &signature(Some("IOException: no db_1234 here")),
        "fails with IOException: no here",
    );
}
