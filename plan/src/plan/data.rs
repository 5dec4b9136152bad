//! The data that a scenario creates during set-up.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use faultgauge_record::{DefaultCheck, Moment};
use faultgauge_workloads::{Cause, DataSet, Op, OpKind, Use};

use super::{Cluster, Context, LoadPlan, columns};
use crate::input::{Key, Problem, check_name, is_plain};
use crate::spec::scenario::Scenario;
use crate::spec::system::System;

pub(super) const MAX_BUCKETS: usize = 10_000;
const MAX_DATA: usize = 256;
const USUAL_REPLICAS: u16 = 3;
/// For what a duration does not tell: preloading, steps that wait, and verification.
const BEYOND_DURATION: Duration = Duration::from_secs(600);

pub(super) fn plan(
    scenario: &Scenario,
    system: &System,
    cluster: &Cluster,
) -> Result<Vec<DataSet>, Problem> {
    let holders = cluster
        .nodes
        .iter()
        .filter(|node| system.role[&node.role].holds_data)
        .count();
    if scenario.data.len() > MAX_DATA {
        let why = format_args!("a scenario has at most {MAX_DATA} entries of data");
        return Err(Key::new(["data"]).problem(why));
    }
    let one_each = holders.max(1) as u16;
    let (mut all, driver) = (Vec::new(), system.driver.capabilities());
    for (name, data) in &scenario.data {
        let key = Key::new(["data", name]);
        check_name(&key, name)?;
        let partitions = data.partitions.as_deref().unwrap_or_default();
        let buckets = data.buckets.unwrap_or(one_each);
        let replicas = data.replicas.unwrap_or(one_each.min(USUAL_REPLICAS));
        if buckets == 0 || usize::from(buckets) * partitions.len().max(1) > MAX_BUCKETS {
            return Err(key.join("buckets").problem(format_args!(
                "data has from 1 to {MAX_BUCKETS} buckets in all"
            )));
        }
        if replicas == 0 && holders == 0 {
            return Err(key.join("replicas").problem("give at least 1"));
        }
        if holders > 0 && !(1..=one_each).contains(&replicas) {
            return Err(key.join("replicas").problem(format_args!(
                "give from 1 to {holders}, the number of servers that hold data"
            )));
        }
        check_partitions(&key.join("partitions"), partitions)?;
        if data.log && !driver.keeps_logs() {
            return Err(key
                .join("log")
                .problem(format_args!("the system `{}` has no log data", system.name)));
        }
        let merge = driver.merge(&data.config.0);
        all.push(DataSet {
            schema: columns::plan(&key, data, &merge, driver.has_columns())?.map(Arc::new),
            merge,
            name: name.clone(),
            buckets,
            replicas,
            partitions: data.partitions.clone(),
            log: data.log,
            database: None,
            config: data.config.0.clone(),
        });
    }
    Ok(all)
}

/// Refuses data that the driver cannot serve, or on which a correct server would fail a check.
pub(super) fn check_use(
    context: &Context<'_>,
    duration: &Moment,
    loads: &[LoadPlan],
    default_checks: &[DefaultCheck],
) -> Result<(), Problem> {
    let longest_run = Duration::from_micros(duration.offset) + BEYOND_DURATION;
    let expect_writes = [
        DefaultCheck::NoLostWrites,
        DefaultCheck::ScansAreExact,
        DefaultCheck::Linearizable,
    ];
    let misled = expect_writes.iter().find(|it| default_checks.contains(it));
    for data in context.data {
        let key = Key::new(["data", &data.name]);
        let writers = loads.iter().map(|load| &load.workload).filter(|load| {
            let writes = |(op, weight): &(Op, u32)| op.kind == OpKind::Write && *weight > 0;
            load.data.iter().any(|own| own.name == data.name) && load.ops.iter().any(writes)
        });
        for objection in context.driver.objections(data, &context.cluster.config.0) {
            let key = match &objection.to {
                Cause::Partitions => key.join("partitions"),
                Cause::Setting(name) => key.join("config").join(name),
                Cause::ClusterSetting(name) => Key::new(["cluster", "config", name]),
            };
            let writer = writers.clone().find(|load| match objection.when {
                Use::Overwrites => load.keys.is_some(),
                Use::ReadsBackAfter(age) => age < longest_run,
                Use::Any => false,
            });
            if objection.when == Use::Any {
                return Err(key.problem(objection.why));
            } else if let (Some(load), Some(check)) = (writer, misled) {
                let (why, check) = (objection.why, check.name());
                return Err(key.problem(format_args!(
                    "{why}, so writes of the load `{}` would seem lost: change this, or set `check.{check} = false`",
                    load.name
                )));
            }
        }
    }
    Ok(())
}

pub(super) fn check_partitions(key: &Key, partitions: &[String]) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for partition in partitions {
        check_object_name(key, partition)?;
        if !seen.insert(partition) {
            return Err(key.problem(format_args!("`{partition}` is listed twice")));
        }
    }
    Ok(())
}

/// Like other names, but it may start with a digit, as a date does.
pub(super) fn check_object_name(key: &Key, name: &str) -> Result<(), Problem> {
    if is_plain(name) && name.starts_with(|c: char| c.is_ascii_digit()) {
        Ok(())
    } else {
        check_name(key, name)
    }
}
