//! Scales a StatefulSet, and scales it back after the hold. The evidence is how each removed
//! server ended, and that each added one takes a connection.

use futures_util::future::try_join_all;

use super::limit::Claim;
use super::server::Server;
use super::set::{self, Change};
use super::{Kubernetes, Result};
use crate::{FaultError, Injection};

pub(super) async fn run(
    cluster: &Kubernetes,
    injection: &Injection<'_>,
    replicas: usize,
) -> Result<(), FaultError> {
    let role = &injection.targets[0].role;
    let set = &cluster.survey.sets[role];
    let between =
        |from: usize, to: usize| Vec::from_iter(cluster.of_role(role).take(to).skip(from));
    let (removed, added) = (
        between(replicas, set.replicas),
        between(set.replicas, replicas),
    );
    let claim = Claim {
        role: Some((role.clone(), 0)),
        ..Claim::on(removed.iter().copied())
    };
    let _claimed = cluster.limit.claim(injection.step, claim).await?;
    let pods = try_join_all(removed.iter().map(|server| server.before())).await?;
    let expect = |these: &[&Server], not_these: &[&Server]| {
        these.iter().for_each(|server| server.watched.expect(true));
        not_these
            .iter()
            .for_each(|server| server.watched.expect(false));
    };

    let change = Change::new(
        &set::fetch(&cluster.api, set).await?,
        "/spec",
        "replicas",
        replicas,
    );
    set::change(cluster, set, std::slice::from_ref(&change)).await?;
    expect(&added, &removed);
    // The controller takes them one at a time, and so each has its own time.
    for pod in pods.iter().rev() {
        injection.control.evidence(pod.until_ended().await?);
    }
    for server in &added {
        injection.control.evidence(server.until_back(None).await?);
    }
    injection.control.injected();
    injection.control.hold().await;

    expect(&removed, &added);
    injection.lift();
    set::restore(cluster, role, |own| *own == change).await?;
    for pod in &pods {
        injection
            .control
            .evidence(pod.server.until_back(Some(pod)).await?);
    }
    for server in &added {
        cluster.note(format!(
            "the volume claims of the pod {} stay, as after any scaling down",
            server.pod
        ));
    }
    Ok(())
}
