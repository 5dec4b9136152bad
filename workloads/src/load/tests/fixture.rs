//! A store with its driver, a sink that keeps everything, and a way to wait for either.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::{Clock, Event, Operation, Operations, Sink};

use crate::load::Ledger;
use crate::*;

pub const BUCKETS: u16 = 3;
/// A time-out that no test reaches, however busy the machine.
pub const LONG: Duration = Duration::from_secs(600);

/// What the store does with a request.
pub enum Fate {
    Serve,
    Say(Answer),
    /// No answer until [`Rig::release`].
    Hold,
}

/// What becomes of an attempt to connect.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum Door {
    #[default]
    Open,
    Refuses,
    Hangs,
}

/// Decides a request's fate, given the number of its client. The first client is 0.
type Rule = Box<dyn FnMut(usize, &Request) -> Fate + Send>;

#[derive(Default)]
pub struct State {
    pub rows: HashMap<u64, Vec<u8>>,
    /// Each request, with the number of its client.
    pub seen: Vec<(usize, Request)>,
    pub clients: usize,
    pub door: Door,
    pub events: Vec<(u64, Event)>,
    /// Each operation, with the name of its error.
    pub recorded: Vec<(Operation, Option<String>)>,
    held: Vec<(Replies, u64)>,
    rule: Option<Rule>,
}

#[derive(Clone)]
pub struct Rig {
    state: Arc<Mutex<State>>,
    clock: Clock,
}

pub fn op(name: &str) -> Op {
    let kind = match name {
        "put" => OpKind::Write,
        "get" => OpKind::Read,
        "offsets" => OpKind::BucketQuery,
        "create" => OpKind::Create,
        "drop" => OpKind::Drop("create".to_owned()),
        _ => OpKind::Query,
    };
    Op {
        name: name.to_owned(),
        kind,
        needs_data: true,
        needs_partitions: false,
    }
}

pub fn workload(ops: &[(&str, u32)]) -> Workload {
    Workload {
        index: 2,
        name: "test".to_owned(),
        seed: 7,
        ops: ops.iter().map(|(name, n)| (op(name), *n)).collect(),
        data: Some(DataSet {
            name: "rows".to_owned(),
            buckets: BUCKETS,
            replicas: 1,
            ..DataSet::default()
        }),
        rate: 2000.0,
        shape: Default::default(),
        timeout: LONG,
        keys: None,
        value_bytes: 16,
        acks: -1,
        stale_reads: Vec::new(),
        batch_delay: Duration::ZERO,
        batch_rows: 100,
        config: BTreeMap::new(),
    }
}

pub fn error(refused: bool) -> Fate {
    Fate::Say(Answer::Error(Failure {
        refused,
        ..Failure::unknown("planted", "by the test")
    }))
}

impl Rig {
    pub fn new() -> Self {
        Self {
            state: Arc::default(),
            clock: Clock::start(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn rule(&self, rule: impl FnMut(usize, &Request) -> Fate + Send + 'static) {
        self.state().rule = Some(Box::new(rule));
    }

    /// Acknowledges what was held, and serves everything from now on.
    pub fn release(&self) {
        let mut state = self.state();
        state.rule = None;
        for (replies, id) in state.held.drain(..) {
            replies.send(vec![id], Answer::Done);
        }
    }

    pub fn access(&self) -> Access {
        Access {
            driver: Arc::new(self.clone()),
            system: SystemDriver::new(self.clone(), Arc::new(self.clone())),
            bootstrap: Arc::new(Vec::new),
        }
    }

    pub async fn start(&self, workload: Workload) -> Load {
        let load = Load::connect(workload, self.access(), Arc::new(self.clone()));
        let load = load.await.unwrap();
        load.start();
        load
    }

    /// Runs a load until it has sent at least so many requests, and drains it.
    pub async fn run(&self, workload: Workload, requests: usize) -> Ledger {
        let load = self.start(workload).await;
        self.until(|state| state.seen.len() >= requests).await;
        ledger_of(&load).await
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) {
        let started = Instant::now();
        while !holds(&self.state()) {
            assert!(started.elapsed().as_secs() < 120, "it never came to pass");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// What the long-lived client was sent.
    pub fn requests(&self) -> Vec<Request> {
        let state = self.state();
        let own = state.seen.iter().filter(|(client, _)| *client == 0);
        own.map(|(_, request)| request.clone()).collect()
    }
}

impl Sink for Rig {
    fn clock(&self) -> Clock {
        self.clock
    }

    fn event(&self, event: Event) {
        self.state().events.push((self.clock.now(), event));
    }

    fn operations(&self, batch: Operations) {
        let name = |index: u16| batch.errors[usize::from(index)].name.clone();
        let named = batch.items.iter().map(|item| (*item, item.error.map(name)));
        self.state().recorded.extend(named);
    }
}

struct StoreClient {
    rig: Rig,
    number: usize,
    workload: Arc<Workload>,
    replies: Replies,
}

impl Client for StoreClient {
    fn send(&mut self, requests: Vec<Request>) {
        let mut state = self.rig.state();
        for request in requests {
            let rule = state.rule.as_mut();
            let fate = rule.map_or(Fate::Serve, |rule| rule(self.number, &request));
            let reply = |answer| self.replies.send(vec![request.id], answer);
            match (fate, &self.workload.ops[usize::from(request.op)].0.kind) {
                (Fate::Hold, _) => state.held.push((self.replies.clone(), request.id)),
                (Fate::Say(answer), _) => reply(answer),
                (Fate::Serve, OpKind::Read) => {
                    reply(Answer::Value(state.rows.get(&request.key).cloned()));
                }
                (Fate::Serve, OpKind::Write) => {
                    let mut value = Vec::new();
                    self.workload.write_value(request.stamp, &mut value);
                    state.rows.insert(request.key, value);
                    reply(Answer::Done);
                }
                (Fate::Serve, _) => reply(Answer::Done),
            }
            state.seen.push((self.number, request));
        }
    }
}

#[async_trait]
impl Driver for Rig {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        _: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        self.until(|state| state.door != Door::Hangs).await;
        let mut state = self.state();
        if state.door == Door::Refuses {
            return Err(Failure::unknown("closed", "by the test"));
        }
        state.clients += 1;
        Ok(Box::new(StoreClient {
            rig: self.clone(),
            number: state.clients - 1,
            workload,
            replies,
        }))
    }
}

impl Capabilities for Rig {
    fn ops(&self) -> Vec<Op> {
        vec![op("put"), op("get")]
    }

    fn bucket_of(&self, data: &DataSet, key: u64) -> Option<u16> {
        fluss::Fluss::default().bucket_of(data, key)
    }
}

impl SetUp for Rig {}
impl Lookup for Rig {}

pub async fn ledger_of(load: &Load) -> Ledger {
    load.drain().await;
    load.ledgers().remove(0)
}
