//! What the tests of both drivers share: a workload, a client to ask, and a server.

mod server;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgauge_workloads::{
    Answer, Bootstrap, Client, DataSet, Driver, Failure, Op, Replies, Reply, Request, Workload,
};
use tokio::sync::mpsc::UnboundedReceiver;

pub use server::{Seen, Server, closed_port, document_store};

/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn data(name: &str) -> DataSet {
    DataSet {
        name: name.to_owned(),
        buckets: 2,
        replicas: 3,
        ..DataSet::default()
    }
}

/// Each of its writes stores `"7:"`.
pub fn workload(ops: Vec<Op>, data: DataSet) -> Workload {
    Workload {
        index: 0,
        name: "load".to_owned(),
        seed: 1,
        ops: ops.into_iter().map(|op| (op, 1)).collect(),
        data: Some(data),
        rate: 1.0,
        shape: Default::default(),
        timeout: Duration::from_secs(2),
        keys: None,
        value_bytes: 2,
        acks: -1,
        batch_delay: Duration::from_millis(5),
        batch_rows: 1,
        stale_reads: Vec::new(),
        config: BTreeMap::new(),
    }
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// An error's name, and whether it is a refusal.
pub fn error(answer: &Answer) -> (&str, bool) {
    match answer {
        Answer::Error(failure) => (&failure.kind.name, failure.refused),
        other => panic!("{other:?} is no error"),
    }
}

pub struct Caller {
    pub client: Box<dyn Client>,
    workload: Arc<Workload>,
    replies: UnboundedReceiver<Reply>,
    last_id: u64,
}

impl Caller {
    pub async fn connect(
        driver: &dyn Driver,
        workload: Workload,
        bootstrap: Bootstrap,
    ) -> Result<Self, Failure> {
        let workload = Arc::new(workload);
        let (sender, replies) = Replies::channel();
        Ok(Self {
            client: driver.connect(workload.clone(), bootstrap, sender).await?,
            workload,
            replies,
            last_id: 0,
        })
    }

    pub fn request(&mut self, op: &str) -> Request {
        self.last_id += 1;
        let index = self.workload.ops.iter().position(|(o, _)| o.name == op);
        Request {
            id: self.last_id,
            op: index.unwrap() as u8,
            key: 42,
            stamp: 7,
            expected: 0,
            bucket: None,
            name: None,
            deadline: Instant::now() + PATIENCE,
        }
    }

    pub async fn reply(&mut self) -> Reply {
        let reply = tokio::time::timeout(PATIENCE, self.replies.recv()).await;
        reply.unwrap().unwrap()
    }

    pub async fn ask(&mut self, op: &str) -> Answer {
        let request = self.request(op);
        self.answer(request).await
    }

    pub async fn answer(&mut self, request: Request) -> Answer {
        let id = request.id;
        self.client.send(vec![request]);
        let reply = self.reply().await;
        assert_eq!(reply.ids, [id]);
        reply.answer
    }
}
