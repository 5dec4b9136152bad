//! A connected client: batches requests, sends each to its server, and replies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::admin::Change;
use super::cluster::Cluster;
use super::connection::Lane;
use super::layout::Layout;
use super::log::Codec;
use super::proto::{self, Message};
use super::scanner::{Scanner, Subscription};
use super::topology::Endpoint;
use super::writes::{Batch, Writer};
use super::{Action, Write, data, errors};
use crate::alarm::Alarm;
use crate::{Answer, Bootstrap, Client, Credentials, Failure, Feed, Replies, Request, Workload};

/// A dead server must not hold up a client that may never need it.
const WARM_UP_LIMIT: Duration = Duration::from_millis(250);
/// A call this slow may be waiting on a server that was replaced, however far off its deadline.
const DOUBT_AFTER: Duration = Duration::from_secs(1);
const FULL_BATCH_BYTES: usize = 256 << 10;
/// Writes wait this long for each call in flight, if that is longer than their own delay. So a
/// server that falls behind gets larger batches, as from real clients, and not ever more requests.
const DELAY_FOR_EACH_CALL: Duration = Duration::from_micros(50);
const LONGEST_STRETCH: Duration = Duration::from_millis(50);
/// Writes that are due this soon go now, which saves waking up again for them.
const EARLY_BY_AT_MOST: Duration = Duration::from_micros(330);

pub struct FlussClient {
    requests: mpsc::UnboundedSender<Vec<Request>>,
    subscriptions: mpsc::UnboundedSender<Subscription>,
}

impl Client for FlussClient {
    fn send(&mut self, requests: Vec<Request>) {
        let sent = self.requests.send(requests);
        sent.expect("the dispatcher runs for as long as its client");
    }

    fn subscribe(&mut self, bucket: u16, offset: u64, feed: &Feed) {
        let sent = self.subscriptions.send((bucket, offset, feed.clone()));
        sent.expect("only a client that scans is asked to");
    }
}

pub async fn connect(
    workload: Arc<Workload>,
    bootstrap: Bootstrap,
    login: Option<Credentials>,
    replies: Replies,
) -> Result<FlussClient, Failure> {
    let actions = workload.ops.iter().map(|(op, _)| Action::named(&op.name));
    let actions = actions.collect::<Result<Vec<Action>, Failure>>()?;
    let needs_buckets = actions.iter().any(|action| action.needs_leaders());
    let followed = workload.data.clone().filter(|_| needs_buckets);
    let cluster = Arc::new(Cluster::discover(bootstrap, login, followed).await?);
    warm_up(&cluster, &actions).await;
    let (data, (subscriptions, subscribed)) = (workload.data.as_ref(), mpsc::unbounded_channel());
    if let Some(data) = data.filter(|_| actions.contains(&Action::Scan)) {
        tokio::spawn(
            Scanner::new(workload.clone(), cluster.clone(), Codec::new(data)?).run(subscribed),
        );
    }
    let dispatcher = Dispatcher {
        layout: data.map(Layout::of).unwrap_or_default(),
        writer: data
            .map(|data| Writer::new(workload.clone(), data))
            .transpose()?,
        workload,
        actions,
        cluster,
        replies,
        writes: Vec::new(),
        writes_due: None,
        tasks: JoinSet::new(),
    };
    let (requests, requested) = mpsc::unbounded_channel();
    tokio::spawn(dispatcher.run(requested, Alarm::new()?));
    Ok(FlussClient {
        requests,
        subscriptions,
    })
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
    /// `None` without data.
    writer: Option<Writer>,
    writes_due: Option<Instant>,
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
            let early = (self.workload.batch_delay / 3).min(EARLY_BY_AT_MOST);
            let soon = Instant::now() + early;
            if self.writes_due.take_if(|due| *due <= soon).is_some() {
                (0..self.writes.len()).for_each(|bucket| self.write(bucket));
            }
            while let Some(ended) = self.tasks.try_join_next() {
                ended.expect("no call panics");
            }
        }
    }

    fn dispatch(&mut self, requests: Vec<Request>) {
        let mut lookups: BTreeMap<(u16, bool), Vec<Request>> = BTreeMap::new();
        for request in requests {
            match (self.actions[usize::from(request.op)], request.bucket) {
                (Action::Write(write), Some(bucket)) => self.add_write(write, bucket, &request),
                (Action::Lookup { by_prefix }, Some(bucket)) => lookups
                    .entry((bucket, by_prefix))
                    .or_default()
                    .push(request),
                (Action::Write(_) | Action::Lookup { .. }, None) => {
                    self.replies
                        .send(vec![request.id], Answer::Error(Failure::key_too_large()));
                }
                (Action::Count, _) => self.count(&request),
                (action, _) => self.send_alone(action, request),
            }
        }
        for ((bucket, by_prefix), requests) in lookups {
            for requests in requests.chunks(self.workload.batch_rows.max(1)) {
                self.lookup(bucket, by_prefix, requests);
            }
        }
    }

    fn add_write(&mut self, write: Write, bucket: u16, request: &Request) {
        let index = usize::from(bucket);
        if index >= self.writes.len() {
            self.writes.resize_with(index + 1, || None);
        }
        if self.writes[index]
            .as_ref()
            .is_some_and(|(_, batch)| !batch.takes(write))
        {
            self.write(index);
        }
        let workload = &self.workload;
        let (data, writer) = workload
            .data
            .as_ref()
            .zip(self.writer.as_ref())
            .expect("a bucket is of data");
        let open = || (Group::due(request.deadline), writer.open(write));
        let (group, batch) = self.writes[index].get_or_insert_with(open);
        group.add(request);
        let bytes = writer.push(batch, write, request, data.locate(bucket).0);
        self.writes_due.get_or_insert_with(|| {
            let stretched = (DELAY_FOR_EACH_CALL * self.tasks.len() as u32).min(LONGEST_STRETCH);
            Instant::now()
                + workload
                    .batch_delay
                    .max(stretched.min(workload.timeout / 10))
        });
        if group.ids.len() >= workload.batch_rows || bytes >= FULL_BATCH_BYTES {
            self.write(index);
        }
    }

    /// Sends the writes that wait for this bucket, if any do.
    fn write(&mut self, bucket: usize) {
        let (Some((group, batch)), Some(writer)) = (self.writes[bucket].take(), &mut self.writer)
        else {
            return;
        };
        let timeout = group
            .deadlines
            .end
            .saturating_duration_since(Instant::now());
        let (route, acks) = (
            self.cluster.topology().route(Some(bucket as u16)),
            self.workload.acks,
        );
        let call =
            route.and_then(|route| Ok((writer.finish(batch, &route, timeout)?, route.endpoint)));
        self.send(Action::Write(Write::Put), group, call, move |body| {
            data::write_result(&body, acks).map(|()| Finding::Done)
        });
    }

    fn lookup(&mut self, bucket: u16, by_prefix: bool, requests: &[Request]) {
        let (keys, workload) = (
            requests.iter().map(|request| request.key).collect(),
            self.workload.clone(),
        );
        let (lookup, route) = (
            data::Lookup { keys, by_prefix },
            self.cluster.topology().route(Some(bucket)),
        );
        let call = route.map(|route| {
            (
                lookup.message(&route, &workload, self.layout),
                route.endpoint,
            )
        });
        self.send(
            Action::Lookup { by_prefix },
            Group::of(requests),
            call,
            move |body| lookup.values(body, &workload).map(Finding::Values),
        );
    }

    /// Each bucket's leader counts its own rows.
    fn count(&mut self, &Request { id, deadline, .. }: &Request) {
        let (cluster, replies, buckets) = (
            self.cluster.clone(),
            self.replies.clone(),
            self.workload.bucket_count(),
        );
        self.tasks.spawn(async move {
            let cluster = &*cluster;
            let count = |bucket| async move {
                let route = cluster.topology().route(Some(bucket as u16))?;
                let call = cluster.call(
                    &route.endpoint,
                    Lane::Reads,
                    data::row_count(&route),
                    deadline..deadline,
                );
                data::row_count_result(&call.await?).map(i128::from)
            };
            let counts = try_join_all((0..buckets).map(count))
                .await
                .inspect_err(|_| cluster.doubt(None));
            let total =
                counts.map(|counts| Some(counts.iter().sum::<i128>().to_string().into_bytes()));
            replies.send(vec![id], total.map_or_else(Answer::Error, Answer::Value));
        });
    }

    fn send_alone(&mut self, action: Action, request: Request) {
        let call = self.address(action, &request);
        self.send(action, Group::of(&[request]), call, move |body| {
            if action == Action::ListOffsets {
                data::list_offsets_result(&body)?;
            }
            Ok(Finding::Done)
        });
    }

    fn address(&self, action: Action, request: &Request) -> Result<(Message, Endpoint), Failure> {
        let (data, topology) = (self.workload.data.as_ref(), self.cluster.topology());
        let (message, endpoint) = match action {
            Action::Query(query) => (query.message(data), topology.query_server()?),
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
        read: impl FnOnce(Bytes) -> Result<Finding, Failure> + Send + 'static,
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
            match result.and_then(read) {
                Ok(Finding::Done) => replies.send(ids, Answer::Done),
                Ok(Finding::Values(values)) => {
                    replies.send_each(ids.into_iter().zip(values.into_iter().map(Answer::Value)))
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
