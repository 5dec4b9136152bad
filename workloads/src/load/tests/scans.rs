//! Scanners and the read-back of appends, on a log that can be made to misbehave.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::{Event, Outcome, ScanFindings};

use super::fixture::{BUCKETS, Rig, workload};
use crate::load::read_back::Patience;
use crate::*;

const ROWS: u64 = 30;
const PATIENCE: Patience = Patience {
    timeout: Duration::from_secs(60),
    between_passes: Duration::from_millis(1),
    grace: Duration::from_millis(1),
    without_progress: Duration::from_millis(500),
};

/// Scanners get nothing by themselves, except a copy of the log when they subscribe.
#[derive(Clone, Default)]
struct Log {
    buckets: Arc<Mutex<[Vec<Row>; BUCKETS as usize]>>,
    feeds: Arc<Mutex<Vec<Feed>>>,
    /// Where each subscription began.
    offsets: Arc<Mutex<Vec<u64>>>,
}

struct LogClient(Log, Arc<Workload>, Replies);

impl Client for LogClient {
    fn send(&mut self, requests: Vec<Request>) {
        let Self(log, workload, replies) = self;
        for request in requests {
            let mut value = Vec::new();
            workload.write_value(request.stamp, &mut value);
            let rows = &mut log.buckets.lock().unwrap()[usize::from(request.bucket.unwrap())];
            rows.push(Row {
                change: Change::Append,
                offset: rows.len() as u64,
                key: request.key,
                value: String::from_utf8(value).unwrap(),
            });
            replies.send(vec![request.id], Answer::Done);
        }
    }

    fn subscribe(&mut self, bucket: u16, offset: u64, feed: &Feed) {
        let mut rows = self.0.buckets.lock().unwrap()[usize::from(bucket)].clone();
        rows.retain(|row| row.offset >= offset);
        feed.send(Scanned::Rows { bucket, rows }).unwrap();
        self.0.offsets.lock().unwrap().push(offset);
        self.0.feeds.lock().unwrap().push(feed.clone());
    }
}

#[async_trait]
impl Driver for Log {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        _: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        Ok(Box::new(LogClient(self.clone(), workload, replies)))
    }
}

#[async_trait]
impl LogEnds for Log {
    async fn end_of(&self, bucket: u16, _: Instant) -> Result<u64, Failure> {
        let rows = &self.buckets.lock().unwrap()[usize::from(bucket)];
        Ok(rows.iter().map(|row| row.offset + 1).max().unwrap_or(0))
    }
}

impl Capabilities for Log {
    fn ops(&self) -> Vec<Op> {
        logs::ops().into()
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        fluss::Fluss::default().bucket_of(data, key)
    }
}

impl SetUp for Log {}

#[async_trait]
impl Lookup for Log {
    async fn log_ends(&self, _: Bootstrap, _: &DataSet) -> Result<Box<dyn LogEnds>, Failure> {
        Ok(Box::new(self.clone()))
    }
}

impl Log {
    async fn load(&self, op: &str, rig: &Rig) -> Load {
        let mut workload = workload(&[]);
        workload.data.as_mut().unwrap().log = true;
        let ops = self.ops().into_iter().filter(|known| known.name == op);
        workload.ops = ops.map(|op| (op, 1)).collect();
        (workload.rate, workload.timeout) = (100.0, Duration::from_secs(1));
        let access = Access {
            driver: Arc::new(self.clone()),
            system: SystemDriver::new(self.clone(), Arc::new(self.clone())),
            bootstrap: Arc::new(Vec::new),
        };
        let load = Load::connect(workload, access, Arc::new(rig.clone()));
        load.await.unwrap()
    }

    async fn fill(&self) -> Load {
        let writer = self.load(APPEND, &Rig::new()).await;
        writer.preload(ROWS).await.unwrap();
        writer
    }
}

async fn audit(scanner: &Load, writer: &Load) -> ScanFindings {
    match scanner.audit_scanner_with(PATIENCE, &[writer]).await {
        Some(Event::Scanned { findings, .. }) => findings,
        other => panic!("{other:?}"),
    }
}

fn renumber(rows: &mut [Row]) {
    (rows.iter_mut().zip(0..)).for_each(|(row, offset)| row.offset = offset);
}

#[tokio::test]
async fn each_kind_of_damage_is_found_and_a_sound_log_has_none() {
    type Damage = fn(&mut Vec<Row>);
    // Missing, skipped offsets, duplicates, out of order, backward offsets, damaged.
    let cases: [(Damage, [u64; 6]); 9] = [
        (|_| {}, [0; 6]),
        (|rows| rows.truncate(7), [3, 0, 0, 0, 0, 0]),
        (|rows| drop(rows.remove(4)), [1, 1, 0, 0, 0, 0]),
        (|rows| rows.push(rows[4].clone()), [0, 0, 1, 0, 0, 0]),
        (
            |rows| {
                rows.push(rows[4].clone());
                renumber(rows);
            },
            [0, 0, 1, 0, 0, 0],
        ),
        (
            |rows| {
                rows.swap(4, 5);
                renumber(rows);
            },
            [0, 0, 0, 1, 0, 0],
        ),
        (|rows| rows.swap(4, 5), [0, 1, 0, 1, 1, 0]),
        (|rows| rows[4].value.truncate(9), [0, 0, 0, 0, 0, 1]),
        (|rows| rows[4].value.push('!'), [1, 0, 0, 0, 0, 1]),
    ];
    for (damage, expected) in cases {
        let log = Log::default();
        let writer = log.fill().await;
        damage(&mut log.buckets.lock().unwrap()[1]);
        let it = audit(&log.load(SCAN, &Rig::new()).await, &writer).await;
        let (order, backward) = (it.out_of_order, it.backward_offsets);
        let found = [
            it.missing,
            it.skipped_offsets,
            it.duplicates,
            order,
            backward,
            it.damaged,
        ];
        assert_eq!((found, it.unfinished_buckets), (expected, 0), "{it:?}");
    }
}

#[track_caller]
fn the_one_loss(found: Event, key: u64) -> faultgauge_record::Loss {
    match found {
        Event::ReadBack {
            load: 2,
            acknowledged: ROWS,
            lost: 1,
            unreadable: 0,
            lost_keys,
            losses,
        } if lost_keys == [key] && losses.len() == 1 => losses[0],
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn appends_are_read_back_by_a_fresh_scanner() {
    let log = Log::default();
    let writer = log.fill().await;
    let gone = log.buckets.lock().unwrap()[2].pop().unwrap();
    let found = writer.read_back_with(PATIENCE, &[]).await.remove(0);
    assert_eq!(the_one_loss(found, gone.key).bucket, Some(2));
}

#[tokio::test]
async fn a_stuck_scanner_times_out_while_a_fresh_one_works_and_has_lost_nothing() {
    let (log, rig) = (Log::default(), Rig::new());
    let scanner = log.load(SCAN, &rig).await;
    scanner.start();
    let is_ok = |outcome| outcome == Outcome::Ok;
    rig.until(|it| it.recorded.iter().any(|(op, _)| is_ok(op.outcome)))
        .await;

    let writer = log.fill().await;
    let works = |event: &Event| matches!(event, Event::Control { error: None, .. });
    rig.until(|it| it.events.iter().any(|(_, event)| works(event)))
        .await;
    let ended_with = async |name: &str| {
        let has = |error: &Option<String>| error.as_deref() == Some(name);
        rig.until(|it| it.recorded.iter().any(|(_, error)| has(error)))
            .await;
    };
    ended_with("timeout").await;
    let thrown = Scanned::Error(Failure::refused("planted", "by the test"));
    log.feeds.lock().unwrap()[0].send(thrown).unwrap();
    ended_with("planted").await;

    let findings = audit(&scanner, &writer).await;
    assert_eq!((findings.missing, findings.unfinished_buckets), (0, 3));
}

#[tokio::test]
async fn preloaded_keys_are_read_back_with_their_load() {
    let rig = Rig::new();
    let sink = Arc::new(rig.clone());
    let load = Load::connect(workload(&[("put", 1)]), rig.access(), sink);
    let load = load.await.unwrap();
    load.preload(ROWS).await.unwrap();
    assert!(rig.state().recorded.is_empty());
    let gone = *rig.state().rows.keys().next().unwrap();
    rig.state().rows.remove(&gone);
    let patience = Patience {
        without_progress: Duration::from_secs(60),
        ..PATIENCE
    };
    let found = load.read_back_with(patience, &[]).await.remove(0);
    assert_eq!(the_one_loss(found, gone).last, 0);
}

#[tokio::test]
async fn endless_nonsense_in_one_bucket_does_not_keep_a_stalled_scanner_going() {
    let log = Log::default();
    let scanner = log.load(SCAN, &Rig::new()).await;
    let writer = log.fill().await;
    let feed = log.feeds.lock().unwrap()[0].clone();
    let babble = async {
        for offset in 0.. {
            let rows = vec![Row {
                change: Change::Append,
                offset,
                key: 0,
                value: "?".to_owned(),
            }];
            feed.send(Scanned::Rows { bucket: 0, rows }).unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        findings = audit(&scanner, &writer) => assert!(findings.damaged > 0 && findings.unfinished_buckets > 0),
        _ = tokio::time::timeout(PATIENCE.timeout, babble) => panic!("the audit never ends"),
    }
}

#[tokio::test]
async fn the_control_scanner_begins_where_the_stuck_one_stands() {
    let (log, rig) = (Log::default(), Rig::new());
    let scanner = log.load(SCAN, &rig).await;
    log.fill().await;
    scanner.start();
    let has_tried = |event: &Event| matches!(event, Event::Control { .. });
    rig.until(|it| it.events.iter().any(|(_, event)| has_tried(event)))
        .await;
    let offsets = log.offsets.lock().unwrap();
    assert!(offsets.len() > BUCKETS.into() && offsets.iter().all(|it| *it == 0));
}
