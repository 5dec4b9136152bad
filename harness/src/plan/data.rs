//! The data that a scenario creates during set-up.

use std::collections::HashSet;

use faultgauge_workloads::DataSet;

use super::Cluster;
use crate::input::{Key, Problem, check_name, is_plain};
use crate::spec::scenario::Scenario;
use crate::spec::system::System;

pub(super) const MAX_BUCKETS: usize = 10_000;
const MAX_DATA: usize = 256;
const USUAL_REPLICAS: u16 = 3;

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
    let mut all = Vec::new();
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
        if data.log && !system.driver.native().is_ok_and(|it| it.keeps_logs()) {
            return Err(key
                .join("log")
                .problem(format_args!("the system `{}` has no log data", system.name)));
        }
        all.push(DataSet {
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
