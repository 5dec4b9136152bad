//! A connected client: batches requests, sends each to its server, and replies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::admin::Change;
use super::cluster::Cluster;
use super::connection::Lane;
use super::layout::Layout;
use super::proto::{self, Message};
use super::rows::Batch;
use super::topology::Endpoint;
use super::{Action, data, errors};
use crate::alarm::Alarm;
use crate::{Answer, Bootstrap, Client, Failure, Replies, Request, Workload};

/// A dead server must not hold up a client that may never need it.
const WARM_UP_LIMIT: Duration = Duration::from_millis(250);
/// A call this slow may be waiting on a server that was replaced, however far off its deadline.
const DOUBT_AFTER: Duration = Duration::from_secs(1);
const FULL_BATCH_BYTES: usize = 256 << 10;
/// Writes wait this long for each call in flight, if that is longer than their own delay. So a
/// server that falls behind gets larger batches, as from real clients, and not ever more requests.
const DELAY_FOR_EACH_CALL: Duration = Duration::from_micros(50);
const LONGEST_STRETCH: Duration = Duration::from_millis(50);

pub struct FlussClient(mpsc::UnboundedSender<Vec<Request>>);

impl Client for FlussClient {
    fn send(&mut self, requests: Vec<Request>) {
        let sent = self.0.send(requests);
        sent.expect("the dispatcher runs for as long as its client");
    }
}

pub async fn connect(
    workload: Arc<Workload>,
    bootstrap: Bootstrap,
    replies: Replies,
) -> Result<FlussClient, Failure> {
    let actions = workload.ops.iter().map(|(op, _)| Action::named(&op.name));
    let actions = actions.collect::<Result<Vec<Action>, Failure>>()?;
    let needs_buckets = actions.iter().any(|action| action.is_for_a_bucket());
    let followed = workload.data.clone().filter(|_| needs_buckets);
    let cluster = Arc::new(Cluster::discover(bootstrap, followed).await?);
    warm_up(&cluster, &actions).await;
    let dispatcher = Dispatcher {
        layout: workload.data.as_ref().map(Layout::of).unwrap_or_default(),
        workload,
        actions,
        cluster,
        replies,
        writes: Vec::new(),
        batch_bytes: 0,
        writes_due: None,
        value: Vec::new(),
        tasks: JoinSet::new(),
    };
    let (sender, requests) = mpsc::unbounded_channel();
    tokio::spawn(dispatcher.run(requests, Alarm::new()?));
    Ok(FlussClient(sender))
}

/// Opens the connections that the first operations would otherwise wait for.
async fn warm_up(cluster: &Cluster, actions: &[Action]) {
    let deadline = Instant::now() + WARM_UP_LIMIT;
    let mut greetings = Vec::new();
    for lane in [Lane::Writes, Lane::Reads, Lane::Admin] {
        if actions.iter().any(|action| action.lane() == lane) {
            let endpoints: Vec<Endpoint> = match lane {
                Lane::Admin => cluster.topology().coordinator().into_iter().collect(),
                _ => cluster.topology().tablet_servers().cloned().collect(),
            };
            greetings.extend(endpoints.into_iter().map(|endpoint| async move {
                let call = cluster.call(&endpoint, lane, proto::greeting(), deadline..deadline);
                if call.await.is_err() {
                    cluster.topology().avoid_for_queries(&endpoint);
                }
            }));
        }
    }
    join_all(greetings).await;
}

/// The requests that share a call.
struct Group {
    ids: Vec<u64>,
    /// From the earliest to the latest.
    deadlines: Range<Instant>,
}

impl Group {
    fn due(deadline: Instant) -> Self {
        Self {
            ids: Vec::new(),
            deadlines: deadline..deadline,
        }
    }

    fn of(requests: &[Request]) -> Self {
        let mut group = Self::due(requests[0].deadline);
        requests.iter().for_each(|request| group.add(request));
        group
    }

    fn add(&mut self, request: &Request) {
        self.ids.push(request.id);
        let Range { start, end } = self.deadlines;
        self.deadlines = start.min(request.deadline)..end.max(request.deadline);
    }
}

/// What a successful response says.
enum Finding {
    Done,
    /// One for each request of the group.
    Values(Vec<Option<Vec<u8>>>),
}

struct Dispatcher {
    workload: Arc<Workload>,
    layout: Layout,
    /// By operation.
    actions: Vec<Action>,
    cluster: Arc<Cluster>,
    replies: Replies,
    /// The writes that wait for company, by bucket index.
    writes: Vec<Option<(Group, Batch)>>,
    /// Of the last batch. The next will be much like it.
    batch_bytes: usize,
    writes_due: Option<Instant>,
    value: Vec<u8>,
    /// The calls in flight and the metadata refresher. They end with the dispatcher.
    tasks: JoinSet<()>,
}

impl Dispatcher {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Vec<Request>>, mut alarm: Alarm) {
        self.tasks.spawn(self.cluster.clone().keep_fresh());
        loop {
            tokio::select! {
                () = alarm.until(self.writes_due) => {}
                requests = requests.recv() => match requests {
                    Some(requests) => self.dispatch(requests),
                    None => return,
                },
            }
            if self
                .writes_due
                .take_if(|due| *due <= Instant::now())
                .is_some()
            {
                (0..self.writes.len()).for_each(|bucket| self.put(bucket));
            }
            while let Some(ended) = self.tasks.try_join_next() {
                ended.expect("no call panics");
            }
        }
    }

    fn dispatch(&mut self, requests: Vec<Request>) {
        let mut lookups: BTreeMap<Option<u16>, Vec<Request>> = BTreeMap::new();
        for request in requests {
            match self.actions[usize::from(request.op)] {
                Action::Put => self.add_write(&request),
                Action::Lookup => lookups.entry(request.bucket).or_default().push(request),
                action => self.send_alone(action, request),
            }
        }
        for (bucket, requests) in lookups {
            for requests in requests.chunks(self.workload.batch_rows.max(1)) {
                self.lookup(bucket, requests);
            }
        }
    }

    fn add_write(&mut self, request: &Request) {
        let workload = &self.workload;
        let (Some(data), Some(bucket)) = (&workload.data, request.bucket) else {
            let failure = Failure::refused("BadRequest", "the write has no bucket");
            return self.replies.send(vec![request.id], Answer::Error(failure));
        };
        let (partition, bucket) = (data.locate(bucket).0, usize::from(bucket));
        self.value.clear();
        workload.write_value(request.stamp, &mut self.value);
        if bucket >= self.writes.len() {
            self.writes.resize_with(bucket + 1, || None);
        }
        let open = || {
            (
                Group::due(request.deadline),
                Batch::with_capacity(self.batch_bytes),
            )
        };
        let (group, batch) = self.writes[bucket].get_or_insert_with(open);
        group.add(request);
        batch.push(self.layout, request.key, &self.value, partition);
        self.writes_due.get_or_insert_with(|| {
            let stretched = (DELAY_FOR_EACH_CALL * self.tasks.len() as u32).min(LONGEST_STRETCH);
            Instant::now()
                + workload
                    .batch_delay
                    .max(stretched.min(workload.timeout / 10))
        });
        if group.ids.len() >= workload.batch_rows || batch.size_bytes() >= FULL_BATCH_BYTES {
            self.put(bucket);
        }
    }

    /// Sends the writes that wait for this bucket, if any do.
    fn put(&mut self, bucket: usize) {
        let Some((group, batch)) = self.writes[bucket].take() else {
            return;
        };
        self.batch_bytes = batch.size_bytes();
        let bucket = Some(bucket as u16);
        let acks = self.workload.acks;
        let timeout = group
            .deadlines
            .end
            .saturating_duration_since(Instant::now());
        let route = self.cluster.topology().route(bucket);
        let call = route.map(|route| (data::put(&route, batch, acks, timeout), route.endpoint));
        self.send(Action::Put, group, call, move |body| {
            data::put_result(body, acks).map(|()| Finding::Done)
        });
    }

    fn lookup(&mut self, bucket: Option<u16>, requests: &[Request]) {
        let (keys, count) = (requests.iter().map(|request| request.key), requests.len());
        let route = self.cluster.topology().route(bucket);
        let call = route.map(|route| (data::lookup(&route, self.layout, keys), route.endpoint));
        self.send(Action::Lookup, Group::of(requests), call, move |body| {
            data::lookup_result(body, count).map(Finding::Values)
        });
    }

    fn send_alone(&mut self, action: Action, request: Request) {
        let call = self.address(action, &request);
        self.send(action, Group::of(&[request]), call, move |body| {
            if action == Action::ListOffsets {
                data::list_offsets_result(body)?;
            }
            Ok(Finding::Done)
        });
    }

    fn address(&self, action: Action, request: &Request) -> Result<(Message, Endpoint), Failure> {
        let (data, topology) = (self.workload.data.as_ref(), self.cluster.topology());
        let (message, endpoint) = match action {
            Action::Query(query) => (data.map(|it| query.message(it)), topology.query_server()?),
            Action::Change(change) => {
                let message = change.message(data, request.name.as_deref());
                (message, topology.coordinator()?)
            }
            _ => {
                let route = topology.route(request.bucket)?;
                (Some(data::list_offsets(&route)), route.endpoint)
            }
        };
        let incomplete = || Failure::refused("BadRequest", "the operation lacks data or a name");
        Ok((message.ok_or_else(incomplete)?, endpoint))
    }

    /// Makes one call, and never a second.
    fn send(
        &mut self,
        action: Action,
        Group { ids, deadlines }: Group,
        call: Result<(Message, Endpoint), Failure>,
        read: impl FnOnce(&[u8]) -> Result<Finding, Failure> + Send + 'static,
    ) {
        let (message, endpoint) = match call {
            Ok(call) => call,
            Err(failure) => {
                self.cluster.doubt(None);
                return self.replies.send(ids, Answer::Error(failure));
            }
        };
        let call = self
            .cluster
            .call(&endpoint, action.lane(), message, deadlines);
        let (cluster, replies) = (self.cluster.clone(), self.replies.clone());
        self.tasks.spawn(async move {
            let mut call = pin!(call);
            let result = loop {
                match timeout(DOUBT_AFTER, &mut call).await {
                    Ok(result) => break result,
                    Err(_) => cluster.doubt(Some(&endpoint)),
                }
            };
            match result.and_then(|body| read(&body)) {
                Ok(Finding::Done) => replies.send(ids, Answer::Done),
                Ok(Finding::Values(values)) => {
                    for (id, value) in ids.into_iter().zip(values) {
                        replies.send(vec![id], Answer::Value(value));
                    }
                }
                Err(failure) => {
                    cluster.doubt(Some(&endpoint));
                    let failure = match action {
                        Action::Change(Change::Drop(_)) => errors::of_drop(failure),
                        _ => failure,
                    };
                    replies.send(ids, Answer::Error(failure));
                }
            }
        });
    }
}
