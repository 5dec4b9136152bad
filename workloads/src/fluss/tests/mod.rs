//! The client against small servers on loopback that speak just enough of the protocol.

mod fuzz;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::layout::Layout;
use super::proto::Api;
use super::topology::Topology;
use crate::fluss::Fluss;
use crate::*;
use server::{Manner, Server, metadata};

const LONG: Duration = Duration::from_secs(120);
const PUT: u8 = 0;
const CREATE: u8 = 1;
const DROP: u8 = 2;

fn data() -> DataSet {
    DataSet {
        name: "rows".to_owned(),
        buckets: 1,
        replicas: 1,
        ..DataSet::default()
    }
}

struct Caller {
    client: Box<dyn Client>,
    replies: mpsc::UnboundedReceiver<Reply>,
    next_id: u64,
}

impl Caller {
    async fn connect(bootstrap: &[&Server]) -> Self {
        let wanted = ["put", "create-database", "drop-table"];
        let ops = Fluss::default().ops().into_iter();
        let ops = ops.filter(|op| wanted.contains(&op.name.as_str()));
        let workload = Workload {
            index: 0,
            name: "test".to_owned(),
            seed: 0,
            ops: ops.map(|op| (op, 1)).collect(),
            data: Some(data()),
            rate: 1.0,
            shape: Default::default(),
            timeout: LONG,
            keys: None,
            value_bytes: 8,
            acks: -1,
            batch_delay: Duration::from_millis(1),
            batch_rows: 4,
            stale_reads: Vec::new(),
            config: BTreeMap::new(),
        };
        let bootstrap = bootstrap.iter().map(|it| it.address.to_string()).collect();
        let (sender, replies) = Replies::channel();
        let client = Fluss::default()
            .connect(Arc::new(workload), bootstrap, sender)
            .await;
        Self {
            client: client.unwrap(),
            replies,
            next_id: 0,
        }
    }

    fn send(&mut self, op: u8, count: u64) {
        let request = |id| Request {
            id,
            op,
            key: id,
            stamp: id,
            expected: 0,
            bucket: Some(0),
            name: Some("new".into()),
            deadline: Instant::now() + LONG,
        };
        let ids = self.next_id..self.next_id + count;
        self.next_id = ids.end;
        self.client.send(ids.map(request).collect());
    }

    async fn ask(&mut self, op: u8) -> Answer {
        self.send(op, 1);
        self.replies.recv().await.unwrap().answer
    }

    async fn failure(&mut self, op: u8) -> (String, bool) {
        match self.ask(op).await {
            Answer::Error(failure) => {
                let name = failure.kind.name.clone();
                assert!(
                    super::errors::error_names().contains(&name),
                    "{name} is not listed"
                );
                (name, failure.refused)
            }
            answer => panic!("{answer:?}"),
        }
    }

    /// Keeps sending, as a load does, until a request succeeds.
    async fn recover(&mut self, op: u8) {
        let started = Instant::now();
        while !matches!(self.replies.try_recv(), Ok(reply) if reply.answer == Answer::Done) {
            assert!(started.elapsed() < LONG, "the client never recovered");
            self.send(op, 1);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// A coordinator and two tablet servers, of which the first leads.
async fn cluster() -> [Server; 3] {
    let servers = [
        Server::coordinator().await,
        Server::tablet().await,
        Server::tablet().await,
    ];
    let [coordinator, a, b] = &servers;
    for server in &servers {
        server.believe(metadata(coordinator, [a, b], 0, 1));
    }
    servers
}

#[tokio::test]
async fn writes_share_requests_up_to_the_row_limit() {
    let [coordinator, leader, _] = &cluster().await;
    let mut caller = Caller::connect(&[coordinator]).await;
    caller.send(PUT, 6);
    for ids in [vec![0, 1, 2, 3], vec![4, 5]] {
        let reply = caller.replies.recv().await.unwrap();
        assert_eq!((reply.ids, reply.answer), (ids, Answer::Done));
    }
    assert_eq!(leader.count(Api::PutKv), 2);
}

#[tokio::test]
async fn a_write_cut_off_before_its_answer_is_unknown_and_never_repeated() {
    let [coordinator, _, _] = &cluster().await;
    let mut caller = Caller::connect(&[coordinator]).await;
    coordinator.behave(Manner::HangUp);
    assert_eq!(caller.failure(CREATE).await, ("Network".into(), false));
    coordinator.behave(Manner::Serve);
    assert_eq!(caller.ask(CREATE).await, Answer::Done);
    assert_eq!(coordinator.count(Api::CreateDatabase), 2);
}

#[tokio::test]
async fn a_silent_leader_is_left_long_before_the_deadline_despite_a_stale_server() {
    let [coordinator, old, new] = &cluster().await;
    let mut caller = Caller::connect(&[coordinator]).await;
    old.behave(Manner::Ignore);
    coordinator.believe(metadata(coordinator, [old, new], 1, 2));
    caller.recover(PUT).await;
    assert!(new.count(Api::PutKv) > 0);
}

#[tokio::test]
async fn admin_writes_leave_a_standby_for_the_new_coordinator() {
    let [old, a, b] = &cluster().await;
    let mut caller = Caller::connect(&[old]).await;
    let new = Server::coordinator().await;
    old.behave(Manner::Fail(65));
    a.believe(metadata(&new, [a, b], 0, 1));
    let failure = caller.failure(CREATE).await;
    assert_eq!(failure, ("NotCoordinatorLeader".into(), true));
    caller.recover(CREATE).await;
    assert!(new.count(Api::CreateDatabase) > 0);
}

#[tokio::test]
async fn nothing_is_sent_to_the_wrong_kind_of_server() {
    let [coordinator, a, b] = &cluster().await;
    a.believe(metadata(b, [a, coordinator], 0, 1));
    let mut caller = Caller::connect(&[a]).await;
    let failure = caller.failure(CREATE).await;
    assert_eq!(failure, ("InvalidServerType".into(), true));
    assert_eq!(b.count(Api::CreateDatabase), 0);
}

#[tokio::test]
async fn a_silent_bootstrap_server_is_passed_over() {
    let [coordinator, a, b] = &cluster().await;
    b.behave(Manner::Ignore);
    let mut caller = Caller::connect(&[b, a]).await;
    assert_eq!(caller.ask(CREATE).await, Answer::Done);
    assert_eq!(coordinator.count(Api::CreateDatabase), 1);
}

#[tokio::test]
async fn an_answer_that_the_request_itself_may_have_caused_is_unknown() {
    let [coordinator, a, _] = &cluster().await;
    let mut caller = Caller::connect(&[a]).await;
    for (op, code, name, refused) in [
        (CREATE, 6, "AlreadyExists", false),
        (DROP, 7, "TableNotExist", false),
        (CREATE, 4, "DatabaseNotExist", true),
        (DROP, 48, "Authorization", true),
    ] {
        coordinator.behave(Manner::Fail(code));
        assert_eq!(caller.failure(op).await, (name.into(), refused));
    }
}

#[tokio::test]
async fn a_table_is_bucketed_by_the_format_that_the_cluster_gave_it() {
    let [coordinator, ..] = &cluster().await;
    let inherits = DataSet {
        name: "inherits".to_owned(),
        buckets: 64,
        ..data()
    };
    let create = async |format| {
        coordinator.behave(Manner::GiveFormat(format));
        let bootstrap = vec![coordinator.address.to_string()];
        Fluss::default().create(bootstrap, &inherits).await
    };
    let bucket = || Fluss::default().bucket_of(&inherits, 300);
    let plain = bucket();
    create("iceberg").await.unwrap();
    assert_eq!(bucket(), Layout::Iceberg.bucket_of(300, 64));
    assert_ne!(bucket(), plain);
    let unheard_of = create("delta").await.unwrap_err();
    assert!(unheard_of.to_string().contains("\"delta\" are not known"));
}

#[tokio::test]
async fn an_older_leader_epoch_does_not_replace_a_newer_one() {
    let [coordinator, a, b] = &cluster().await;
    let mut topology = Topology::default();
    for (leader, epoch, believed) in [(1, 2, "1"), (0, 1, "1"), (0, 3, "0")] {
        topology.learn(metadata(coordinator, [a, b], leader, epoch), Some(&data()));
        let placement = &topology.placements(&data())[0];
        assert_eq!(placement.leader.as_deref(), Some(believed));
    }
}

#[tokio::test]
async fn nonsense_leaves_a_write_unknown_and_the_client_recovers() {
    for (manner, name) in [
        (Manner::Babble(b"HTTP/1.1 400"), "BadResponse"),
        (Manner::Babble(b"\0\0\0\x05\x09"), "BadResponse"),
        (Manner::Babble(b""), "BadResponse"),
        (Manner::Fail(6), "AlreadyExists"),
    ] {
        let [coordinator, leader, _] = &cluster().await;
        let mut caller = Caller::connect(&[coordinator]).await;
        assert_eq!(caller.ask(PUT).await, Answer::Done);
        leader.behave(manner);
        assert_eq!(caller.failure(PUT).await, (name.into(), false));
        leader.behave(Manner::Trickle);
        caller.recover(PUT).await;
    }
}

#[tokio::test]
async fn a_crowd_of_servers_is_not_believed() {
    let [coordinator, a, b] = &cluster().await;
    let mut crowd = metadata(coordinator, [a, b], 0, 1);
    crowd.tablet_servers = vec![crowd.tablet_servers[0].clone(); 1001];
    a.believe(crowd);
    let found = Fluss::default()
        .placements(vec![a.address.to_string()], &data())
        .await;
    assert!(found.unwrap_err().to_string().contains("more than 1000"));
}
