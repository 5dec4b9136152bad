//! The history as a store.

use std::fs;
use std::time::{Duration, SystemTime};

use faultgauge_reports::history::{Entry, History, HistoryError, append};
use faultgauge_reports::{MetricKind, Summary, Value, Verdict};

use crate::runs::*;

pub fn night(day: u64, cell: &str, verdict: Verdict, runs: &[Summary]) -> Entry {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400 * (20_000 + day));
    Entry::new(time, "nightly", cell, verdict, runs)
}

#[test]
fn an_entry_holds_the_medians_of_its_sound_runs() {
    let mut runs = [0, 1, 2, 3].map(run);
    for (run, writes) in runs.iter_mut().zip([10.0, 70.0, 20.0, 9000.0]) {
        count(run, "metadata_writes", writes);
    }
    runs[..2].iter_mut().for_each(never_recover);
    leave_unconfirmed(&mut runs[3]);
    let folder = tempfile::tempdir().unwrap();
    let entry = night(0, "crash", Verdict::Fail, &runs);
    append(folder.path(), &entry).unwrap();
    let median = |kind| {
        entry
            .metrics
            .iter()
            .find(|m| m.metric.kind == kind)
            .map(|m| (m.value, m.runs))
    };
    assert_eq!(
        median(MetricKind::named("metadata_writes").unwrap()),
        Some((Value(20.0), 3))
    );
    assert_eq!(median(MetricKind::Recovery), Some((Value::NEVER, 3)));
    assert_eq!(
        median(MetricKind::named("control_queue_time_seconds").unwrap()),
        None
    );
    assert_eq!(History::read(folder.path()).unwrap().entries, [entry]);
}

#[test]
fn writers_neither_collide_nor_repeat_an_entry() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("not yet");
    assert_eq!(History::read(&history).unwrap(), History::default());
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let history = &history;
            scope.spawn(move || {
                for cell in [
                    "shared".to_owned(),
                    format!("../../{}{writer}", "long ".repeat(99)),
                ] {
                    let path = append(history, &night(0, &cell, Verdict::Pass, &[])).unwrap();
                    assert_eq!(path.parent().unwrap(), history.join("2024-10-04"));
                    History::read(history).unwrap();
                }
            });
        }
    });
    assert_eq!(History::read(&history).unwrap().entries.len(), 9);
}

#[test]
fn the_last_green_night_is_that_of_the_same_case() {
    let folder = tempfile::tempdir().unwrap();
    let green = night(2, "crash", Verdict::Pass, &[run(0)]);
    for entry in [
        &night(4, "crash", Verdict::Fail, &[]),
        &green,
        &night(1, "crash", Verdict::Pass, &[]),
        &night(3, "crash", Verdict::Inconclusive, &[]),
        &night(5, "other", Verdict::Pass, &[]),
    ] {
        append(folder.path(), entry).unwrap();
    }
    let history = History::read(folder.path()).unwrap();
    assert_eq!(history.last_green("nightly", "crash"), Some(&green));
    assert_eq!(history.last_green("weekly", "crash"), None);
}

#[test]
fn strangers_are_left_alone_and_bad_entries_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = append(folder.path(), &night(0, "crash", Verdict::Pass, &[])).unwrap();
    fs::write(folder.path().join("package.json"), "{}").unwrap();
    fs::write(path.with_file_name(".tmpAbc123"), "{\"form").unwrap();
    assert_eq!(History::read(folder.path()).unwrap().entries.len(), 1);

    fs::write(&path, r#"{"format": 2}"#).unwrap();
    let error = History::read(folder.path()).unwrap_err();
    assert!(error.to_string().contains("it has format 2"), "{error}");
    fs::write(&path, "<<<<<<< HEAD").unwrap();
    let error = History::read(folder.path()).unwrap_err().to_string();
    assert!(error.contains(path.to_str().unwrap()), "{error}");
}

#[test]
fn no_change_to_an_entry_goes_unseen_unless_it_is_white_space() {
    let folder = tempfile::tempdir().unwrap();
    let entry = night(0, "crash", Verdict::Pass, &[run(0)]);
    let path = append(folder.path(), &entry).unwrap();
    let whole = fs::read_to_string(&path).unwrap();
    let read = |content: &[u8]| {
        fs::write(&path, content).unwrap();
        History::read(folder.path()).map(|history| history.entries)
    };
    for (place, byte) in whole.bytes().enumerate() {
        let mut changed = whole.clone().into_bytes();
        changed[place] = byte ^ 1;
        assert!(read(&changed).is_err(), "changed at {place}");
        assert!(
            read(&whole.as_bytes()[..place.min(whole.len() - 2)]).is_err(),
            "cut at {place}"
        );
    }
    assert_eq!(
        read(whole.replace('\n', "\r\n").as_bytes()).unwrap(),
        [entry]
    );

    let corrected = whole.replace("\"pass\"", "\"fail\", \"added_later\": 1");
    assert!(matches!(
        read(corrected.as_bytes()),
        Err(HistoryError::Changed(_))
    ));
    fs::rename(&path, path.with_file_name("crash.json")).unwrap();
    assert_eq!(
        History::read(folder.path()).unwrap().entries[0].verdict,
        Verdict::Fail
    );
}

#[test]
fn a_copy_is_not_another_night_and_an_endless_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = append(folder.path(), &night(0, "crash", Verdict::Pass, &[])).unwrap();
    append(folder.path(), &night(0, "other", Verdict::Pass, &[])).unwrap();
    fs::copy(&path, path.with_file_name("some copy.json")).unwrap();
    assert_eq!(History::read(folder.path()).unwrap().entries.len(), 2);
    std::os::unix::fs::symlink("/dev/zero", path.with_file_name("zero.json")).unwrap();
    let error = History::read(folder.path()).unwrap_err().to_string();
    assert!(
        error.contains("zero.json: it is not a plain file"),
        "{error}"
    );
}
