//! Decides when a client or a server is stuck, so that the evidence is taken while it still is.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use faultgauge_plan::Action;
use faultgauge_record::Event;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::Run;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Each counts from the last fault's healing, except for a server that is stopping.
const CLIENT_FAILS_FOR: Duration = Duration::from_secs(8);
const SERVER_STARTS_FOR: Duration = Duration::from_secs(60);
/// The lab kills it after 30 s.
const SERVER_STOPS_FOR: Duration = Duration::from_secs(20);
/// A probe is ended after 8 s without an answer.
const PROBE_ANSWERS_WITHIN: Duration = Duration::from_secs(3);
/// Those at the end of a run come on top.
const MOST_DUMPS: usize = 4;

impl Run {
    /// A benchmark overloads the cluster on purpose, and a dump would pause what it measures.
    pub(super) async fn watch_for_stuck(&self) -> Infallible {
        let mut steps = self.job.plan.steps.iter();
        let is_benchmark = steps.any(|step| matches!(step.action, Action::Ladder(_)));
        // Since when each trouble has lasted, or `None` once it has had its dump.
        let mut since: HashMap<String, Option<Instant>> = HashMap::new();
        let mut dumps = 0;
        while !is_benchmark && dumps < MOST_DUMPS {
            sleep(LOOK_EVERY).await;
            let troubles = self.troubles().await;
            since.retain(|what, _| troubles.iter().any(|(it, _)| it == what));
            let mut stuck = Vec::new();
            for (what, limit) in troubles {
                let since = since.entry(what.clone()).or_insert(Some(Instant::now()));
                stuck.extend(since.take_if(|it| it.elapsed() >= limit).map(|_| what));
            }
            if !stuck.is_empty() {
                dumps += 1;
                self.take_dumps(&stuck.join(", and ")).await;
            }
        }
        std::future::pending().await
    }

    /// What is amiss now, each with how long it may last.
    async fn troubles(&self) -> Vec<(String, Duration)> {
        let (mut all, is_calm) = (Vec::new(), !self.lab.is_disturbed());
        for node in self.lab.nodes().iter().filter(|node| node.pid().is_some()) {
            if node.is_leaving() && !node.is_frozen() {
                all.push((format!("{} does not stop", node.name), SERVER_STOPS_FOR));
            } else if node.is_starting() && is_calm {
                all.push((
                    format!("{} does not become ready", node.name),
                    SERVER_STARTS_FOR,
                ));
            }
        }
        let failing = self.recorder.read(|analysis| analysis.failing_loads());
        if is_calm {
            let each = failing
                .iter()
                .map(|load| format!("load {load} keeps failing"));
            all.extend(each.map(|what| (what, CLIENT_FAILS_FOR)));
        }
        for client in self.clients.external.iter().filter(|it| it.program.is_jvm) {
            if timeout(PROBE_ANSWERS_WITHIN, client.probe.responds())
                .await
                .is_err()
            {
                let name = &client.program.build.name;
                all.push((
                    format!("the probe of {name} does not answer"),
                    Duration::ZERO,
                ));
            }
        }
        all
    }

    /// Each probe is asked first: one that hung in the last seconds would pass for a stuck client.
    pub(super) async fn dump_if_a_client_is_stuck(&self) {
        let probes = self.clients.external.iter().map(|it| it.probe.responds());
        if !join_all(probes).await.contains(&false)
            && (self.recorder).read(|analysis| analysis.summary().recovery_failed())
        {
            self.take_dumps("a client has not recovered").await;
        }
    }

    /// The servers are still as they were when the run gave up on them.
    pub(super) async fn dump_if_left_stuck(&self, last: &Event) {
        let mut nodes = self.lab.nodes().iter();
        if matches!(last, Event::SetUpFailed { .. }) && nodes.all(|node| node.is_up()) {
            self.take_dumps("set-up has not finished").await;
        }
    }
}
