//! A cluster that runs in Kubernetes: its pods are followed, and faults go through the API.
//!
//! A [`Target`] says what a scenario may touch, and a [`Survey`] what is there. Each change is
//! written to the `journal` before it is made, so that this run or the next can take it back.

mod api;
mod chaos;
mod delete;
mod disruption;
mod journal;
mod limit;
mod logs;
mod pods;
mod resize;
mod rights;
mod roll;
mod selector;
mod server;
mod set;
mod survey;
mod target;

use std::sync::Arc;

use faultgauge_record::{Event, Sink};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde_json::Value;
use tokio::sync::{OnceCell, SetOnce};

pub use api::KubernetesError;
pub use disruption::Disruption;
pub(crate) use disruption::Network;
pub use selector::LabelSelector;
pub use survey::{Set, Survey};
pub use target::{Port, RolePods, Target};

use crate::lab::node::Watched;
use crate::{FaultError, Injection, LabError, Node};
use api::Api;
use journal::Journal;
use limit::Limit;
use server::Server;

type Result<T, E = KubernetesError> = std::result::Result<T, E>;

pub struct Kubernetes {
    target: Target,
    survey: Survey,
    api: Api,
    servers: Vec<Arc<Server>>,
    limit: Limit,
    /// Set once this run has the namespace to itself.
    journal: OnceCell<Journal>,
    followed: SetOnce<()>,
    /// The first reason not to go on: the journal is lost, or a step gave up on a pod. Kubernetes may
    /// be the cause of that, so the servers are not judged afterwards.
    halt: Arc<SetOnce<String>>,
    sink: Arc<dyn Sink>,
}

impl Kubernetes {
    /// Connects, and changes nothing. The servers are those that have a pod.
    pub(crate) async fn connect(
        (target, survey): (Target, Survey),
        servers: Vec<Watched>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self> {
        let servers = servers.into_iter().map(|watched| {
            let set = &survey.sets[&watched.node.role];
            Arc::new(Server::new(watched, set, target.ready_within))
        });
        let servers = Vec::from_iter(servers);
        Ok(Self {
            api: Api::connect(&target).await?,
            limit: Limit::new(target.max_down, &servers),
            servers,
            target,
            survey,
            journal: OnceCell::new(),
            followed: SetOnce::new(),
            halt: Arc::default(),
            sink,
        })
    }

    /// Takes the namespace, restores what an earlier run left changed, and follows the pods.
    pub fn begin(&self) -> BoxFuture<'_, Result<()>> {
        let begin = async {
            // A suite may have been planned hours ago.
            let now = Survey::by(&self.api, &self.target).await?;
            if (&now.sets, now.has_chaos_mesh) != (&self.survey.sets, self.survey.has_chaos_mesh) {
                let why =
                    "the StatefulSets have changed since this run was planned: start it again";
                return Err(KubernetesError::Refused(why.to_owned()));
            }
            let claim = || Journal::claim(&self.api, &self.survey, Arc::clone(&self.halt));
            self.journal.get_or_try_init(claim).await?;
            self.restore_for("an earlier run").await?;
            for (role, pods) in &self.target.roles {
                let own = self.servers.iter().filter(|it| it.node().role == *role);
                let (set, own) = (&self.survey.sets[role], own.cloned().collect());
                pods::follow(&self.api, &pods.selector, set, own, &self.sink);
            }
            try_join_all(self.servers.iter().map(|server| server.attach(&self.api))).await?;
            pods::tell_events(&self.api, &self.servers);
            self.followed.set(()).expect("a run begins once");
            Ok(())
        };
        begin.boxed()
    }

    /// Whether the run got far enough to reach the servers.
    pub fn is_followed(&self) -> bool {
        self.followed.initialized()
    }

    /// The data sets that are still to be removed, as [`Self::note_data`] was given them.
    pub fn data_left(&self) -> BoxFuture<'_, Result<Vec<Value>>> {
        async { Ok(self.journal().read().await?.data) }.boxed()
    }

    /// From now on these are the data sets that a later run removes, unless this one does.
    pub fn note_data(&self, data: Vec<Value>) -> BoxFuture<'_, Result<()>> {
        async move { self.journal().edit(|it| it.data.clone_from(&data)).await }.boxed()
    }

    /// Returns, with the reason, once it is not safe to go on.
    pub async fn until_unsafe(&self) -> String {
        self.followed.wait().await;
        tokio::select! {
            why = self.limit.until_exceeded() => why,
            why = self.halt.wait() => why.clone(),
        }
    }

    /// Takes back all that this run has changed. What the pods do from here on is not measured.
    pub fn restore(&self) -> BoxFuture<'_, Result<()>> {
        self.servers.iter().for_each(|it| it.watched.fall_silent());
        self.restore_for("this run").boxed()
    }

    async fn restore_for(&self, whose: &str) -> Result<()> {
        let Some(journal) = self.journal.get() else {
            return Ok(());
        };
        let entries = journal.read().await?;
        for undoing in entries.undoings() {
            self.note(format!("after {whose}: {undoing}"));
        }
        for name in &entries.chaos {
            chaos::remove(self, name).await?;
        }
        for (role, set) in &self.survey.sets {
            if entries.changes.iter().any(|change| change.set == set.name) {
                set::restore(self, role, |_| true).await?;
            }
        }
        Ok(())
    }

    /// Gives the namespace back. The journal stays if something in it is left to do.
    pub fn end(&self) -> BoxFuture<'_, Result<()>> {
        let release = async {
            match self.journal.get() {
                Some(journal) => journal.release().await,
                None => Ok(()),
            }
        };
        release.boxed()
    }

    /// `None` for a step that does not go through the API.
    pub(crate) fn disrupt<'a>(
        &'a self,
        injection: &'a Injection<'a>,
    ) -> Option<BoxFuture<'a, Result<(), FaultError>>> {
        let work = match self.target.disruptions.get(injection.step)? {
            Disruption::Delete { gracefully, .. } => {
                delete::delete(self, injection, *gracefully).boxed()
            }
            Disruption::Evict { within } => delete::evict(self, injection, *within).boxed(),
            Disruption::Roll { image, settings } => {
                roll::run(self, injection, image.as_deref(), settings).boxed()
            }
            Disruption::Scale { replicas } => resize::run(self, injection, *replicas).boxed(),
            Disruption::Network(network) => chaos::run(self, injection, network).boxed(),
        };
        let note_if_stuck = |ended: &Result<(), FaultError>| {
            if let Err(FaultError::Lab(LabError::Kubernetes(KubernetesError::Overdue(why)))) = ended
            {
                let _ = self.halt.set(why.clone());
            }
        };
        Some(work.inspect(note_if_stuck).boxed())
    }

    fn journal(&self) -> &Journal {
        self.journal.get().expect("the run has begun")
    }

    fn servers_of(&self, nodes: &[Arc<Node>]) -> Result<Vec<&Server>> {
        let find = |node: &Arc<Node>| {
            let server = self.servers.iter().find(|it| it.node().name == node.name);
            let no_pod = || KubernetesError::Refused(format!("{} is not a pod", node.name));
            server.map(|server| &**server).ok_or_else(no_pod)
        };
        nodes.iter().map(find).collect()
    }

    /// In the order of their ordinals.
    fn of_role<'a>(&'a self, role: &'a str) -> impl DoubleEndedIterator<Item = &'a Server> {
        let own = self.servers.iter().filter(move |it| it.node().role == role);
        own.map(|server| &**server)
    }

    fn note(&self, text: String) {
        self.sink.event(Event::Note { text });
    }
}
