//! One server, as the pods of one name come and go. Each run of its container is one life.

use std::net::SocketAddrV4;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use faultgauge_record::Span;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::api::Api;
use super::logs::{Cursor, Log};
use super::pods::PodView;
use super::{KubernetesError, Result, Set};
use crate::Node;
use crate::lab::change_of;
use crate::lab::node::Watched;

const ANSWERS_WITHIN: Duration = Duration::from_secs(10);
/// How long the rest of a log may take to arrive after its container has ended.
const LAST_WORDS: Duration = Duration::from_secs(3);
const LISTED_WITHIN: Span = Span(Duration::from_secs(60));
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Views = mpsc::UnboundedReceiver<Option<PodView>>;

pub(super) struct Server {
    pub watched: Watched,
    pub pod: String,
    container: String,
    /// How long its pod may take to go, or to become ready.
    pub ready_within: Span,
    /// Whether it is there only while a step scales its StatefulSet up.
    pub is_spare: bool,
    latest: Mutex<Option<PodView>>,
    /// Whether `latest` is up to date, which it is not while the watch is broken.
    is_in_sight: AtomicBool,
    /// Every state in turn, since the end of a life may show in only one.
    views: mpsc::UnboundedSender<Option<PodView>>,
    unread: Mutex<Option<Views>>,
}

/// A server as a step found it.
pub(super) struct Before<'a> {
    pub server: &'a Server,
    pub view: PodView,
    life: Option<u32>,
    endpoint: SocketAddrV4,
}

impl Server {
    pub fn new(watched: Watched, set: &Set, ready_within: Span) -> Self {
        let (ordinal, (views, unread)) = (watched.node.place().id, mpsc::unbounded_channel());
        let is_spare = ordinal >= set.first_ordinal + set.replicas;
        watched.expect(!is_spare);
        Self {
            watched,
            pod: set.pod(ordinal),
            container: set.container.clone(),
            ready_within,
            is_spare,
            latest: Mutex::default(),
            is_in_sight: AtomicBool::new(false),
            views,
            unread: Mutex::new(Some(unread)),
        }
    }

    pub fn node(&self) -> &Node {
        &self.watched.node
    }

    pub fn latest(&self) -> Option<PodView> {
        self.latest.lock().expect("no holder panics").clone()
    }

    pub fn serves(&self) -> bool {
        self.latest().is_some_and(|view| view.serves())
    }

    pub fn is_in_sight(&self) -> bool {
        self.is_in_sight.load(Ordering::Relaxed)
    }

    pub fn lose_sight(&self) {
        self.is_in_sight.store(false, Ordering::Relaxed);
    }

    pub async fn until_in_sight(&self) -> Result<()> {
        self.until("being watched", LISTED_WITHIN, || self.is_in_sight())
            .await
    }

    pub fn see(&self, view: Option<PodView>) {
        self.is_in_sight.store(true, Ordering::Relaxed);
        self.latest
            .lock()
            .expect("no holder panics")
            .clone_from(&view);
        // Nobody listens once the run is over.
        let _ = self.views.send(view);
    }

    /// Begins to follow it, and sees that it serves and can be reached from here.
    pub async fn attach(self: &Arc<Self>, api: &Api) -> Result<()> {
        self.until_in_sight().await?;
        let mut log = Log {
            pods: api.pods(),
            pod: self.pod.clone(),
            container: self.container.clone(),
            cursor: Cursor::default(),
        };
        if !self.is_spare {
            // An earlier run may have deleted it a moment ago.
            self.until("ready", Span(ANSWERS_WITHIN), || self.serves())
                .await?;
            log.skip_to_the_end().await?;
        }
        let views = self.unread.lock().expect("no holder panics").take();
        tokio::spawn(Arc::clone(self).follow(views.expect("it is attached once"), log));
        if !self.is_spare {
            self.until("ready", Span(ANSWERS_WITHIN), || self.node().is_ready())
                .await?;
            self.reach(None).await?;
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>, mut views: Views, mut log: Log) {
        let mut view: Option<PodView> = None;
        let (mut lives, mut last_address) = (0, None);
        loop {
            let running = view.as_ref().filter(|it| it.is_running);
            view = match running.and_then(|it| Some((it.clone(), it.address?))) {
                Some((first, address)) => {
                    lives += 1;
                    self.watched
                        .begin(lives, address, last_address.replace(address));
                    self.live(first, &mut views, &mut log).await
                }
                None => views.recv().await.flatten(),
            };
        }
    }

    /// Follows one life, and returns the first state that is not of it.
    async fn live(&self, first: PodView, views: &mut Views, log: &mut Log) -> Option<PodView> {
        let (watched, has_ended) = (&self.watched, watch::Sender::new(false));
        let mut output = watched.output();
        let take = |bytes: Option<&[u8]>| match bytes {
            Some(bytes) => watched.take(&mut output, bytes),
            None => watched.miss_lines(),
        };
        let mut reading = Box::pin(log.follow(has_ended.subscribe(), take));
        let (mut view, mut was_ready) = (first.clone(), false);
        let next = loop {
            if view.is_leaving {
                watched.leave();
            } else if view.is_ready {
                watched.become_ready();
            } else if was_ready {
                watched.note(format!("pod {} is no longer ready", self.pod));
            }
            was_ready = view.is_ready;
            let next = tokio::select! {
                next = views.recv() => next.flatten(),
                _ = &mut reading => unreachable!("it reads until it is told to stop"),
            };
            match next {
                Some(next)
                    if next.is_running
                        && (&next.uid, next.restarts) == (&first.uid, first.restarts) =>
                {
                    view = next
                }
                next => break next,
            }
        };
        has_ended.send_replace(true);
        if !timeout(LAST_WORDS, reading).await.unwrap_or(false) {
            watched.miss_lines();
        }
        let same_pod = next.as_ref().filter(|it| it.uid == first.uid);
        if same_pod.is_none_or(|it| it.is_leaving) {
            watched.leave();
        }
        let ending = same_pod.and_then(|it| it.ending.clone());
        watched.end(
            output,
            ending.unwrap_or_else(|| "went with its pod".to_owned()),
        );
        next
    }

    /// `state` reads on from "is not".
    pub async fn until(&self, state: &str, within: Span, holds: impl Fn() -> bool) -> Result<()> {
        let wait = async {
            while !holds() {
                sleep(LOOK_EVERY).await;
            }
        };
        timeout(within.0, wait).await.map_err(|_| {
            let why = self.latest().and_then(|view| view.waits_for);
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            KubernetesError::Overdue(format!(
                "the pod {} is not {state} after {within}{why}",
                self.pod
            ))
        })
    }

    /// Waits until it has a pod to act on.
    pub async fn before(&self) -> Result<Before<'_>> {
        self.until_in_sight().await?;
        let node = self.node();
        let runs = || {
            node.is_up()
                && self
                    .latest()
                    .is_some_and(|it| it.is_running && !it.is_leaving)
        };
        self.until("running", self.ready_within, runs).await?;
        Ok(Before {
            server: self,
            view: self.latest().unwrap_or_default(),
            life: node.life(),
            endpoint: node.endpoint(),
        })
    }

    /// Waits until a later life is ready, and asks the server itself. It returns the evidence.
    pub async fn until_back(&self, before: Option<&Before<'_>>) -> Result<String> {
        let node = self.node();
        let is_new = || node.is_ready() && node.life() != before.and_then(|it| it.life);
        self.until("ready", self.ready_within, is_new).await?;
        self.reach(before).await
    }

    async fn reach(&self, before: Option<&Before<'_>>) -> Result<String> {
        let (name, now) = (&self.node().name, self.node().endpoint());
        let connected = timeout(ANSWERS_WITHIN, TcpStream::connect(now)).await;
        connected
            .unwrap_or_else(|late| Err(late.into()))
            .map_err(|why| KubernetesError::Request {
                what: format!("reach {name} at {now}, though its pod is ready"),
                code: None,
                why: format!(
                    "{why}. faultgauge has to run where the pods' addresses can be reached"
                ),
            })?;
        if before.is_none() {
            self.choose_contact().await;
        }
        let change = before.map_or(String::new(), |it| {
            format!(", {}", change_of(it.endpoint, now))
        });
        Ok(format!(
            "the pod {} is ready, and {name} takes connections on {now}{change}",
            self.pod
        ))
    }

    /// Clients are given its name, as an application would be, if that resolves to it from here.
    async fn choose_contact(&self) {
        let (node, endpoint) = (self.node(), self.node().endpoint());
        let host = node.remote.as_ref().map_or("", |remote| &remote.host);
        let found = timeout(ANSWERS_WITHIN, lookup_host((host, endpoint.port()))).await;
        let mut found = found.into_iter().flatten().flatten();
        self.watched
            .go_by_name(found.any(|it| it == endpoint.into()));
    }
}

impl Before<'_> {
    /// Waits until the life that the step found has ended. It returns the evidence.
    pub async fn until_ended(&self) -> Result<String> {
        let (server, node) = (self.server, self.server.node());
        server
            .until("gone", server.ready_within, || node.life() != self.life)
            .await?;
        Ok(format!(
            "{} (pod {}, uid {}) {}",
            node.name,
            server.pod,
            self.view.uid,
            server.watched.ending()
        ))
    }
}
