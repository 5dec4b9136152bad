//! Deletes, updates, merge engines, changelogs and row counts, on a table with one planted defect.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::Event;

use super::fixture::{LONG, Rig, workload};
use crate::load::read_back::{Patience, read_back_with};
use crate::schema::tests::declared;
use crate::schema::{Cell, Declared, Merge};
use crate::*;

const PATIENCE: Patience = Patience {
    timeout: LONG,
    between_passes: Duration::from_millis(1),
    grace: Duration::from_millis(1),
    without_progress: LONG,
};
const KEYS: u64 = 40;
const SUM: usize = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Defect {
    #[default]
    None,
    KeepsDeletedRows,
    /// It acknowledges a write to a key that has a row, and drops it.
    KeepsOldRows,
    UpdatesClearTheRest,
    IgnoresItsEngine,
    AddsTwice,
    Miscounts,
    CannotCount,
    DropsAChange,
    DoublesAChange,
    SwapsTwoChanges,
    HidesDeletes,
}

#[derive(Default)]
struct State {
    defect: Defect,
    rows: HashMap<u64, Vec<Cell>>,
    changes: Vec<Row>,
    writes: u64,
}

/// It has one bucket. A scanner gets a copy of its changes when it subscribes.
#[derive(Clone, Default)]
struct Table(Arc<Mutex<State>>);

struct TableClient(Table, Arc<Workload>, Replies);

impl State {
    fn merged(&self, load: &Workload, op: &Op, request: &Request) -> Option<Vec<Cell>> {
        let (schema, old) = (load.schema().unwrap(), self.rows.get(&request.key));
        if op.kind == OpKind::Delete {
            return old
                .filter(|_| self.defect == Defect::KeepsDeletedRows)
                .cloned();
        }
        let mut new = schema.row(load, request.key, request.stamp, None).unwrap();
        if load.is_partial(op) {
            let old = old.filter(|_| self.defect != Defect::UpdatesClearTheRest);
            for place in (0..new.len()).filter(|it| !schema.update_columns.contains(it)) {
                new[place] = old.map_or(Cell::Null, |it| it[place].clone());
            }
        }
        let Some(old) = old else { return Some(new) };
        let number = |row: &[Cell]| match row[SUM] {
            Cell::Int(number) => number,
            _ => panic!("{row:?}"),
        };
        match (&load.data.as_ref().unwrap().merge, self.defect) {
            (_, Defect::KeepsOldRows) => new.clone_from(old),
            (Merge::Replace, _) | (_, Defect::IgnoresItsEngine) => {}
            (Merge::Versioned(_), _) if number(&new) >= number(old) => {}
            (Merge::FirstRow | Merge::Versioned(_), _) => new.clone_from(old),
            (Merge::Aggregate, defect) => {
                new[SUM] = Cell::Int(number(old) + 1 + i64::from(defect == Defect::AddsTwice));
            }
        }
        Some(new)
    }

    fn write(&mut self, load: &Workload, op: &Op, request: &Request) {
        let new = self.merged(load, op, request);
        let old = match &new {
            Some(new) => self.rows.insert(request.key, new.clone()),
            None => self.rows.remove(&request.key),
        };
        let changes = match (old, new) {
            (old, new) if old == new => vec![],
            (Some(old), Some(new)) => vec![(Change::UpdateBefore, old), (Change::UpdateAfter, new)],
            (Some(_), _) if self.defect == Defect::HidesDeletes => vec![],
            (Some(old), None) => vec![(Change::Delete, old)],
            (None, new) => vec![(Change::Insert, new.unwrap())],
        };
        for (change, row) in changes {
            let (key, value) = load.schema().unwrap().read(load.seed, &row);
            let offset = self.changes.len() as u64;
            self.changes.push(Row {
                offset,
                change,
                key,
                value,
            });
        }
        self.writes += 1;
    }
}

impl Client for TableClient {
    fn send(&mut self, requests: Vec<Request>) {
        let Self(table, load, replies) = self;
        let mut state = table.0.lock().unwrap();
        for request in requests {
            let op = &load.ops[usize::from(request.op)].0;
            let text = match op.kind {
                OpKind::Read => (state.rows.get(&request.key))
                    .map(|it| load.schema().unwrap().read(load.seed, it).1),
                OpKind::Count if state.defect == Defect::CannotCount => {
                    replies.send(vec![request.id], Answer::Done);
                    continue;
                }
                OpKind::Count => Some(
                    (state.rows.len() + usize::from(state.defect == Defect::Miscounts)).to_string(),
                ),
                _ => {
                    state.write(load, op, &request);
                    replies.send(vec![request.id], Answer::Done);
                    continue;
                }
            };
            replies.send(
                vec![request.id],
                Answer::Value(text.map(String::into_bytes)),
            );
        }
    }

    fn subscribe(&mut self, bucket: u16, _: u64, feed: &Feed) {
        let rows = self.0.0.lock().unwrap().changes.clone();
        feed.send(Scanned::Rows { bucket, rows }).unwrap();
    }
}

#[async_trait]
impl Driver for Table {
    async fn connect(
        &self,
        load: Arc<Workload>,
        _: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        Ok(Box::new(TableClient(self.clone(), load, replies)))
    }
}

#[async_trait]
impl LogEnds for Table {
    async fn end_of(&self, _: u16, _: Instant) -> Result<u64, Failure> {
        Ok(self.0.lock().unwrap().changes.len() as u64)
    }
}

impl Capabilities for Table {
    fn ops(&self) -> Vec<Op> {
        fluss::Fluss::default().ops()
    }

    fn bucket_of(&self, _: &DataSet, _: u64) -> Option<u16> {
        Some(0)
    }
}

impl SetUp for Table {}

#[async_trait]
impl Lookup for Table {
    async fn log_ends(&self, _: Bootstrap, _: &DataSet) -> Result<Box<dyn LogEnds>, Failure> {
        Ok(Box::new(self.clone()))
    }
}

impl Table {
    fn access(&self) -> Access {
        Access {
            driver: Arc::new(self.clone()),
            system: SystemDriver::new(self.clone(), Arc::new(self.clone())),
            bootstrap: Arc::new(Vec::new),
        }
    }

    async fn load(&self, ops: &str, merge: &Merge) -> Load {
        let mut load = workload(&[]);
        let sums = (*merge == Merge::Aggregate).then(|| (format!("c{SUM}"), "sum".to_owned()));
        let declared = Declared {
            merge: merge.clone(),
            aggregate: sums.into_iter().collect(),
            ..declared(&["BIGINT", "STRING", "BIGINT", "DATE"])
        };
        let data = load.data.as_mut().unwrap();
        (data.buckets, data.merge, data.schema) =
            (1, merge.clone(), Some(Arc::new(declared.schema().unwrap())));
        let named = self
            .ops()
            .into_iter()
            .filter(|op| ops.split(' ').any(|it| it == op.name));
        load.ops = named.map(|op| (op, 1)).collect();
        // One at a time, so that the writes to a key have only one order.
        (load.keys, load.shape.arrivals) = (Some(KEYS), Arrivals::Closed(1));
        Load::connect(load, self.access(), Arc::new(Rig::new()))
            .await
            .unwrap()
    }

    /// Names the kinds of finding.
    async fn findings(ops: &str, merge: Merge, defect: Defect) -> Vec<&'static str> {
        let table = Self::default();
        table.0.lock().unwrap().defect = defect;
        let writer = table.load(ops, &merge).await;
        writer.start();
        Rig::new()
            .until(|_| table.0.lock().unwrap().writes > 10 * KEYS)
            .await;
        writer.drain().await;
        table.spoil_the_changes();

        let reader = table.load("changelog row-count", &merge).await;
        let data = writer.ledgers()[0].workload().data.clone();
        let mut events = read_back_with(
            PATIENCE,
            2,
            &writer.ledgers()[0],
            &table.access().system,
            &[],
        )
        .await;
        events.extend(reader.audit_scanner_with(PATIENCE, &[&writer]).await);
        let counted = reader
            .audit_count_with(PATIENCE, &[&writer], data.as_ref())
            .await;
        let mut found = Vec::new();
        let mut note = |name, count: u64| found.extend((count > 0).then_some(name));
        for event in &events {
            match event {
                Event::ReadBack {
                    acknowledged,
                    lost,
                    unreadable,
                    ..
                } => {
                    assert_eq!((*acknowledged, *unreadable), (KEYS, 0));
                    note("lost", *lost);
                }
                Event::ReadsChecked { wrong, .. } => note("wrong", *wrong),
                Event::Scanned { findings: it, .. } => {
                    assert!(
                        it.rows >= KEYS && it.unfinished_buckets == 0 && !it.table_is_unread,
                        "{it:?}"
                    );
                    note("missing", it.missing);
                    note("repeated", it.duplicates);
                    note("out of order", it.out_of_order);
                    note("unlike the table", it.unlike_table);
                }
                other => panic!("{other:?}"),
            }
        }
        match counted {
            Some(Event::ReadsChecked { wrong, .. }) => note("miscounted", wrong),
            Some(Event::RowsUncounted { .. }) => note("uncounted", 1),
            other => panic!("{other:?}"),
        }
        found
    }

    fn spoil_the_changes(&self) {
        let State {
            defect, changes, ..
        } = &mut *self.0.lock().unwrap();
        let update = changes
            .iter()
            .position(|it| it.change == Change::UpdateAfter)
            .unwrap_or(1);
        match defect {
            Defect::DropsAChange => drop(changes.remove(update)),
            Defect::DoublesAChange => changes.insert(update, changes[update].clone()),
            Defect::SwapsTwoChanges => changes.swap(update - 1, update),
            _ => {}
        }
        changes
            .iter_mut()
            .zip(0..)
            .for_each(|(row, offset)| row.offset = offset);
    }
}

fn versioned() -> Merge {
    Merge::Versioned(format!("c{SUM}"))
}

#[tokio::test]
async fn a_healthy_table_gives_no_finding_under_any_engine() {
    for (ops, merge) in [
        ("put update delete", Merge::Replace),
        ("put", Merge::FirstRow),
        ("put", versioned()),
        ("put", Merge::Aggregate),
    ] {
        assert_eq!(
            Table::findings(ops, merge.clone(), Defect::None).await,
            [""; 0],
            "{merge:?}"
        );
    }
}

#[tokio::test]
async fn each_defect_gives_its_finding() {
    for (ops, merge, defect, finding) in [
        (
            "put delete",
            Merge::Replace,
            Defect::KeepsDeletedRows,
            "lost",
        ),
        ("put update", Merge::Replace, Defect::KeepsOldRows, "lost"),
        (
            "put update",
            Merge::Replace,
            Defect::UpdatesClearTheRest,
            "lost",
        ),
        ("put", Merge::FirstRow, Defect::IgnoresItsEngine, "lost"),
        ("put", versioned(), Defect::IgnoresItsEngine, "lost"),
        ("put", Merge::Aggregate, Defect::IgnoresItsEngine, "lost"),
        ("put", Merge::Aggregate, Defect::AddsTwice, "wrong"),
        (
            "put delete",
            Merge::Replace,
            Defect::Miscounts,
            "miscounted",
        ),
        ("put", Merge::Replace, Defect::CannotCount, "uncounted"),
        ("put", Merge::Replace, Defect::DropsAChange, "missing"),
        ("put", Merge::Replace, Defect::DoublesAChange, "repeated"),
        (
            "put",
            Merge::Replace,
            Defect::SwapsTwoChanges,
            "out of order",
        ),
        (
            "put delete",
            Merge::Replace,
            Defect::HidesDeletes,
            "unlike the table",
        ),
    ] {
        let found = Table::findings(ops, merge.clone(), defect).await;
        assert!(
            found.contains(&finding),
            "{merge:?} with {defect:?}: {found:?}"
        );
    }
}
