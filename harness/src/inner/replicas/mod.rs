//! Compares the in-sync replicas at the end of a run, in the way that the system file gives.
//!
//! Records `ReplicasCompared`.

mod logs;

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use faultgauge_faults::Node;
use faultgauge_plan::spec::system::Replicas;
use faultgauge_record::{BucketState, Difference, Event};
use futures_util::future::try_join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::Run;
use crate::observe::fetch;

/// A follower may still be fetching the last writes, or be about to cut its log back.
const AGREE_WITHIN: Duration = Duration::from_secs(8);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
const MOST_DIFFERENCES: usize = 100;

/// How many buckets were compared, and how they differ.
type Compared = io::Result<(u64, Vec<Difference>)>;

impl Run {
    pub(super) async fn compare_replicas(&self, how: &Replicas) -> Event {
        let deadline = Instant::now() + AGREE_WITHIN;
        let compared = loop {
            let compared = match how {
                Replicas::Logs {
                    files,
                    little_endian,
                    unless,
                } => {
                    let (buckets, files, is_little) =
                        (self.replicated(unless), files.0.clone(), *little_endian);
                    let folders = self
                        .holders()
                        .map(|it| (it.name.clone(), it.place().data_folder()))
                        .collect();
                    let compare = move || logs::compare(&buckets, &folders, &files, is_little);
                    tokio::task::spawn_blocking(compare)
                        .await
                        .expect("a panic ends the process")
                }
                Replicas::Digest { path, body, at } => {
                    self.compare_digests((path, body.as_deref()), at).await
                }
            };
            if Instant::now() >= deadline || compared.as_ref().is_ok_and(|(_, it)| it.is_empty()) {
                break compared;
            }
            sleep(BETWEEN_LOOKS).await;
        };
        let unread = compared.as_ref().err().map(ToString::to_string);
        let (buckets, mut differences) = compared.unwrap_or_default();
        differences.truncate(MOST_DIFFERENCES);
        Event::ReplicasCompared {
            buckets,
            differences,
            unread,
        }
    }

    fn holders(&self) -> impl Iterator<Item = &Node> {
        let nodes = self.lab.nodes().iter().map(|node| &**node);
        nodes.filter(|node| node.is_up() && self.job.plan.system.role[&node.role].holds_data)
    }

    /// The buckets of the scenario's own data.
    fn replicated(&self, unless: &BTreeMap<String, String>) -> Vec<BucketState> {
        let mut data = self.data.all();
        data.retain(|it| {
            !unless
                .iter()
                .any(|(key, text)| it.config.get(key).is_some_and(|own| own.contains(text)))
        });
        let mut buckets = self.servers.history.states();
        buckets.retain(|bucket| {
            data.iter()
                .any(|it| bucket.name.split('/').next() == Some(&it.name))
        });
        buckets.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
        buckets
    }

    async fn compare_digests(
        &self,
        request: (&str, Option<&str>),
        pointers: &[String],
    ) -> Compared {
        let digest = async |node: &Node| {
            let answer = timeout(
                AGREE_WITHIN,
                node.observe(fetch(node.endpoint(), &self.security, request)),
            )
            .await??;
            let json: Value = serde_json::from_slice(&answer)?;
            let part = |it: &String| {
                json.pointer(it)
                    .cloned()
                    .ok_or_else(|| io::Error::other(format!("its answer has no {it}")))
            };
            pointers
                .iter()
                .map(part)
                .collect::<io::Result<Vec<Value>>>()
        };
        let named = async |node: &Node| match digest(node).await {
            Ok(parts) => Ok((node.name.clone(), parts)),
            Err(why) => Err(io::Error::other(format!(
                "{} gave no digest: {why}",
                node.name
            ))),
        };
        let all = try_join_all(self.holders().map(named)).await?;
        let [(first, own), others @ ..] = &all[..] else {
            return Ok((0, Vec::new()));
        };
        let differences = others.iter().filter_map(|(other, theirs)| {
            let (pointer, (own, theirs)) = pointers
                .iter()
                .zip(own.iter().zip(theirs))
                .find(|(_, (a, b))| a != b)?;
            let [own, theirs] =
                [own, theirs].map(|it| faultgauge_record::clipped(&it.to_string(), 40));
            Some(Difference {
                bucket: None,
                text: format!("{pointer} is {own} on {first} and {theirs} on {other}"),
            })
        });
        Ok((u64::from(!others.is_empty()), differences.collect()))
    }
}
