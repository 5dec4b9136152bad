//! The HTTP driver as the pacer and the harness see it: clients, set-up and look-ups.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use faultgauge_record::{SHED, TIMEOUT};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::call::{Call, Conventions};
use super::placements::Placements;
use super::pool::Pool;
use super::spec::{CallSpec, HttpSpec, Problem, SpecError};
use super::template::{Placeholder, Values};
use super::watch::{self, Watch};
use crate::{
    Answer, Bootstrap, Capabilities, Client, DataSet, Driver, Failure, Feed, LogEnds, Lookup,
    Objection, Op, OpKind, Placement, Replies, Request, Security, SetUp, Workload, system,
};

/// Requests of one client that are in flight or wait for a connection.
const MAX_UNANSWERED: usize = 4096;
const ADMIN_CALL_LIMIT: Duration = Duration::from_secs(30);

/// Beside the statuses, and the harness's own names.
const ERRORS: [&str; 9] = [
    "already-exists",
    "bad-request",
    "connection-lost",
    "connection-refused",
    "no-endpoint",
    "response-too-long",
    "tls",
    "unexpected-response",
    "unreachable",
];

pub struct Http {
    ops: BTreeMap<String, (Op, Arc<Call>)>,
    create: Option<Call>,
    remove: Option<Call>,
    placements: Option<Placements>,
    watch: Option<Arc<Watch>>,
    security: Security,
    pools_made: AtomicUsize,
}

impl Http {
    pub fn new(spec: HttpSpec) -> Result<Self, SpecError> {
        let conventions = Conventions::new(&spec)?;
        let mut ops = BTreeMap::new();
        for name in spec.op.keys() {
            let op = checked_op(name, &spec.op, &conventions);
            let op = op.map_err(|problem| problem.at(&format!("op.{name}")))?;
            ops.insert(name.clone(), op);
        }
        let watch = spec
            .watch
            .map(|spec| Watch::new(spec, &conventions).map(Arc::new));
        let watch = watch.transpose().map_err(|p| p.at(watch::OP))?;
        if let Some(watch) = &watch
            && ops.insert(watch::OP.to_owned(), watch.op()).is_some()
        {
            return Err(Problem::MisplacedField(watch::OP).at("op"));
        }
        let admin_call = |call: CallSpec| match call.kind {
            Some(_) => Err(Problem::MisplacedField("kind")),
            None => Call::new(call, &conventions),
        };
        let create = spec.create.map(|create| match create.missing {
            Some(_) => Err(Problem::MisplacedField("missing")),
            None => admin_call(create),
        });
        let remove = spec.remove.map(|remove| {
            let call = admin_call(remove)?;
            let names_its_data = call.uses(Placeholder::Data);
            (names_its_data.then_some(call)).ok_or(Problem::UnusedPlaceholder("data"))
        });
        let placements = (spec.placements).map(|spec| Placements::new(spec, &conventions));
        Ok(Self {
            ops,
            create: create.transpose().map_err(|p| p.at("create"))?,
            remove: remove.transpose().map_err(|p| p.at("remove"))?,
            placements: placements.transpose().map_err(|p| p.at("placements"))?,
            watch,
            security: Security::default(),
            pools_made: AtomicUsize::new(0),
        })
    }

    pub fn secured(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Each starts at another endpoint, or one stuck server would fail every fresh client.
    fn pool(&self, bootstrap: Bootstrap) -> Pool {
        Pool::new(
            bootstrap,
            self.security.clone(),
            self.pools_made.fetch_add(1, Ordering::Relaxed),
        )
    }

    /// The body of a response that is no error.
    async fn call_once(
        &self,
        call: &Call,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Bytes, Failure> {
        let request = call.request(Values {
            data: Some(data),
            ..Values::default()
        })?;
        let pool = self.pool(bootstrap);
        let response = (pool.send(&request, Instant::now() + ADMIN_CALL_LIMIT).await)
            .ok_or_else(|| Failure::unknown(TIMEOUT, "the server did not answer"))??;
        match call.answer(&response) {
            Answer::Error(failure) => Err(failure),
            _ => Ok(response.body),
        }
    }
}

fn checked_op(
    name: &str,
    all: &BTreeMap<String, CallSpec>,
    conventions: &Conventions,
) -> Result<(Op, Arc<Call>), Problem> {
    let spec = all[name].clone();
    let kind = spec.kind.clone().ok_or(Problem::MissingField("kind"))?;
    if let OpKind::Drop(creator) = &kind
        && (all.get(creator)).is_none_or(|op| op.kind != Some(OpKind::Create))
    {
        return Err(Problem::NothingToDrop(creator.clone()));
    }
    if kind == OpKind::Changes {
        return Err(Problem::Kind);
    }
    let call = Call::new(spec, conventions)?;
    let op = Op {
        name: name.to_owned(),
        needs_data: kind.has_bucket()
            || kind == OpKind::Count
            || Placeholder::OF_DATA.into_iter().any(|p| call.uses(p)),
        needs_partitions: false,
        kind,
    };
    Ok((op, Arc::new(call)))
}

#[async_trait]
impl Driver for Http {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        let call = |(op, _): &(Op, u32)| match self.ops.get(&op.name) {
            Some((_, call)) => Ok(call.clone()),
            None => Err(Failure::unsupported(format!("no op {}", op.name))),
        };
        Ok(Box::new(HttpClient {
            calls: workload.ops.iter().map(call).collect::<Result<_, _>>()?,
            workload,
            pool: Arc::new(self.pool(bootstrap)),
            replies,
            watch: self.watch.clone(),
            unanswered: JoinSet::new(),
            runtime: Handle::current(),
        }))
    }
}

impl Capabilities for Http {
    fn ops(&self) -> Vec<Op> {
        self.ops.values().map(|(op, _)| op.clone()).collect()
    }

    fn bucket_of(&self, _data: &DataSet, _key: u64) -> Option<u16> {
        None
    }

    fn objections(&self, data: &DataSet, _cluster: &BTreeMap<String, String>) -> Vec<Objection> {
        let passes_config = self.create.iter().any(|c| c.uses(Placeholder::Config));
        Objection::to_plain_data(data, passes_config)
    }

    fn routes(&self, bootstrap: Bootstrap, _data: Option<&DataSet>) -> Vec<Bootstrap> {
        bootstrap.into_iter().map(|server| vec![server]).collect()
    }

    fn stays_in_database(&self, op: &Op) -> bool {
        let writes_to_data = |(op, call): &(Op, Arc<Call>)| {
            matches!(op.kind, OpKind::Write | OpKind::Delete) && call.uses(Placeholder::Data)
        };
        !op.kind.mutates() || self.ops.get(&op.name).is_some_and(writes_to_data)
    }

    fn error_names(&self) -> Option<Vec<String>> {
        let statuses = (300..600).map(|status| format!("http-{status}"));
        Some(
            ERRORS
                .map(str::to_owned)
                .into_iter()
                .chain(statuses)
                .collect(),
        )
    }

    fn batches(&self) -> bool {
        false
    }

    fn can_remove(&self) -> bool {
        self.remove.is_some()
    }

    fn has_placements(&self) -> bool {
        self.placements.is_some()
    }
}

#[async_trait]
impl SetUp for Http {
    async fn create(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        if let Some(objection) = self.objections(data, &BTreeMap::new()).first() {
            return Err(Failure::unsupported(&objection.why));
        }
        if let Some(create) = &self.create {
            self.call_once(create, bootstrap, data).await?;
        }
        Ok(())
    }

    async fn remove(&self, bootstrap: Bootstrap, data: &DataSet) -> Result<(), Failure> {
        let call = data.database.as_ref().and(self.remove.as_ref());
        let call = call.ok_or_else(system::cannot_remove)?;
        self.call_once(call, bootstrap, data).await.map(drop)
    }
}

#[async_trait]
impl Lookup for Http {
    async fn placements(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Vec<Placement>, Failure> {
        let placements = self.placements.as_ref().ok_or_else(system::no_placements)?;
        placements.read(
            &self.call_once(&placements.call, bootstrap, data).await?,
            data,
        )
    }

    async fn log_ends(
        &self,
        bootstrap: Bootstrap,
        data: &DataSet,
    ) -> Result<Box<dyn LogEnds>, Failure> {
        let watch = self
            .watch
            .clone()
            .ok_or_else(|| Failure::unsupported("the system has no watch"))?;
        Ok(Box::new(watch.ends(self.pool(bootstrap), data.clone())))
    }
}

struct HttpClient {
    workload: Arc<Workload>,
    /// In the order of [`Workload::ops`].
    calls: Vec<Arc<Call>>,
    pool: Arc<Pool>,
    replies: Replies,
    watch: Option<Arc<Watch>>,
    /// The exchanges, and the watch.
    unanswered: JoinSet<()>,
    runtime: Handle,
}

impl HttpClient {
    fn start(&mut self, request: &Request) -> Result<(), Failure> {
        if self.unanswered.len() >= MAX_UNANSWERED {
            let why = "too many requests wait for a connection";
            return Err(Failure::refused(SHED, why));
        }
        let call = self.calls[usize::from(request.op)].clone();
        let message = call.request(Values {
            data: self.workload.data.as_ref(),
            request: Some((&self.workload, request)),
            offset: None,
        })?;
        let (pool, replies) = (self.pool.clone(), self.replies.clone());
        let (id, deadline) = (request.id, request.deadline);
        let exchange = async move {
            if let Some(result) = pool.send(&message, deadline).await {
                let answer = result.map_or_else(Answer::Error, |response| call.answer(&response));
                replies.send(vec![id], answer);
            }
        };
        self.unanswered.spawn_on(exchange, &self.runtime);
        Ok(())
    }
}

impl Client for HttpClient {
    fn send(&mut self, requests: Vec<Request>) {
        while self.unanswered.try_join_next().is_some() {}
        for request in requests {
            if let Err(failure) = self.start(&request) {
                self.replies.send(vec![request.id], Answer::Error(failure));
            }
        }
    }

    fn subscribe(&mut self, _bucket: u16, offset: u64, feed: &Feed) {
        let watch = self.watch.clone().expect("only a watch has a scanner");
        let follow = watch.follow(
            self.pool.clone(),
            self.workload.clone(),
            offset,
            feed.clone(),
        );
        self.unanswered.spawn_on(follow, &self.runtime);
    }
}
