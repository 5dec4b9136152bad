//! Whether operations, data, client and settings go together.

use faultgauge_workloads::{APPEND, Arrivals, DataSet, Op, OpKind, SCAN, Workload};

use super::{ClientChoice, LoadPlan};
use crate::input::{Key, Problem};
use crate::plan::Context;
use crate::plan::data::{MAX_BUCKETS, check_partitions};
use crate::spec::load::Load;

const MAX_PRELOAD: u64 = 1_000_000_000;
/// A load that deletes or updates comes back to a key after this long, when its last write has ended.
const REVISIT_SECONDS: f64 = 2.0;
const FEWEST_REVISITED: f64 = 10.0;
const MOST_REVISITED: f64 = 100_000.0;

/// The data as one load sees it. Its new partitions come last, so that a bucket that other loads
/// know too has the same index for all.
pub(super) fn with_new_partitions(
    owner: &Key,
    load: &Load,
    data: Option<&DataSet>,
) -> Result<Option<DataSet>, Problem> {
    let (key, mut data) = (owner.join("new_partitions"), data.cloned());
    let Some(new) = &load.new_partitions else {
        return Ok(data);
    };
    let Some(DataSet {
        partitions: Some(all),
        buckets,
        ..
    }) = data.as_mut().filter(|data| data.bucket_count() > 0)
    else {
        return Err(key.problem("this needs data with at least one partition to begin with"));
    };
    all.extend_from_slice(new);
    if all.len() * usize::from(*buckets) > MAX_BUCKETS {
        return Err(key.problem(format_args!("data has up to {MAX_BUCKETS} buckets in all")));
    }
    check_partitions(&key, all)?;
    Ok(data)
}

/// Gives a load what its operations and its data call for.
pub(super) fn fit(context: &Context<'_>, load: &mut Workload) {
    let writes = load.ops.iter().filter(|(op, _)| op.kind.changes_a_key());
    if writes
        .clone()
        .any(|(op, weight)| *weight > 0 && (op.kind == OpKind::Delete || load.is_partial(op)))
    {
        let sum = |ops: &mut dyn Iterator<Item = &(Op, u32)>| {
            ops.map(|(_, weight)| f64::from(*weight)).sum::<f64>()
        };
        let keys = match load.shape.arrivals {
            Arrivals::Closed(_) => MOST_REVISITED,
            _ => REVISIT_SECONDS * load.rate * sum(&mut writes.clone()) / sum(&mut load.ops.iter()),
        };
        load.keys
            .get_or_insert(keys.clamp(FEWEST_REVISITED, MOST_REVISITED) as u64);
    }
    let follows_changes = load.ops.iter().any(|(op, _)| op.kind == OpKind::Changes);
    let Some(data) = &mut load.data else { return };
    if data.schema.as_ref().is_some_and(|it| !it.holds_values()) {
        load.value_bytes = 0;
    }
    // Where keys have no known bucket, all of their changes come as one's.
    if follows_changes && context.driver.bucket_of(data, 0).is_none() {
        data.buckets = 1;
    }
}

pub(super) fn check(
    context: &Context<'_>,
    owner: &Key,
    load: &Load,
    plan: &LoadPlan,
) -> Result<(), Problem> {
    let workload = &plan.workload;
    let ops = || workload.ops.iter().map(|(op, _)| op);
    let writes = |(op, weight): &(Op, u32)| op.kind == OpKind::Write && *weight > 0;
    let only_writes = workload.ops.iter().all(writes);
    let is_native = plan.client == ClientChoice::Native && context.system.driver.probe().is_none();
    let (preloads, adds) = (load.preload.is_some(), load.new_partitions.is_some());
    let is_unbatched = is_native && !context.driver.batches();
    // In a file they may be meant for another client, in a run that this one is the control of.
    let is_set = |field| context.document.is_overridden(&owner.join(field));
    let unbatched = "the HTTP driver sends no batches, so it would have no effect";
    let library = match plan.client {
        ClientChoice::Python(_) => context.system.python_client.as_ref(),
        ClientChoice::Rust(_) => context.system.rust_client.as_ref(),
        _ => None,
    };
    for op in ops() {
        let (name, data) = (&op.name, workload.data.as_ref().filter(|_| is_native));
        if library.is_some_and(|it| it.lacks.contains(name)) {
            return Err(owner.join("op").problem(format_args!(
                "{} has no call for `{name}`: choose another `client`",
                plan.client_name
            )));
        } else if let Some(lack) = data.and_then(|data| context.driver.own_client_lacks(op, data)) {
            return Err(owner.join("data").problem(format_args!(
                "`{name}` with the native client needs {lack}: change the data, or set `client`"
            )));
        }
    }
    let mistakes = [
        (
            "config",
            is_native && is_set("config"),
            "the native client takes no settings, so it would have no effect",
        ),
        (
            "acks",
            is_unbatched && workload.acks != -1,
            "the HTTP driver sends what the system file says, so it would have no effect",
        ),
        (
            "batch_rows",
            is_unbatched && is_set("batch_rows"),
            unbatched,
        ),
        (
            "batch_delay",
            is_unbatched && is_set("batch_delay"),
            unbatched,
        ),
        (
            "op",
            workload.plans(&OpKind::Delete) && !workload.plans(&OpKind::Write),
            "a load deletes only keys of its own, so it has to write too, as in { put = 3, delete = 1 }",
        ),
        (
            "value_bytes",
            load.value_bytes
                .is_some_and(|it| it != workload.value_bytes),
            "the data has no STRING column for a value, so it would have no effect",
        ),
        (
            "threads",
            workload.scan_op().is_some() && !workload.is_on_a_log() && workload.shape.threads > 1,
            "changes are followed by one client: give the writes a load of their own",
        ),
        (
            "keys",
            workload.is_on_a_log() && load.keys.is_some(),
            "each row of a log has a key of its own: leave this out",
        ),
        (
            "threads",
            workload.is_on_a_log() && workload.shape.threads > 1,
            "the order of a log is judged for one client: add further loads in place of threads",
        ),
        (
            "preload",
            preloads && !workload.ops.iter().any(writes),
            "only a load that writes can preload",
        ),
        (
            "preload",
            preloads && load.at.is_some(),
            "rows are preloaded during set-up, so the load cannot have `at`",
        ),
        (
            "preload",
            preloads && adds,
            "the rows would create the new partitions during set-up: preload with another load",
        ),
        (
            "preload",
            plan.preload > MAX_PRELOAD,
            "the limit is a billion rows",
        ),
        (
            "new_partitions",
            adds && !only_writes,
            "only a write creates its partition: give other operations a load of their own",
        ),
        (
            "new_partitions",
            adds && is_native,
            "the native client creates no partition by writing: set `client`, such as to \"java:1.0.0\"",
        ),
    ];
    match mistakes.into_iter().find(|(_, is_made, _)| *is_made) {
        Some((field, _, help)) => Err(owner.join(field).problem(help)),
        None => Ok(()),
    }
}

fn is_for_logs(op: &Op) -> bool {
    [APPEND, SCAN].contains(&op.name.as_str())
}

impl Context<'_> {
    pub(in crate::plan) fn has_scanner(&self) -> bool {
        self.scenario.load.values().any(|load| {
            let data = load.data.as_ref().and_then(|it| self.scenario.data.get(it));
            let scans = |op: &Op| {
                op.kind == OpKind::Changes || (op.name == SCAN && data.is_some_and(|data| data.log))
            };
            self.ops
                .iter()
                .any(|op| scans(op) && load.weights().contains_key(&op.name))
        })
    }

    /// Finds the operation of the step at `owner`, and checks that its data suits it.
    pub(in crate::plan) fn op(
        &self,
        owner: &Key,
        name: &str,
        data: Option<&DataSet>,
    ) -> Result<Op, Problem> {
        let op = self.load_op(owner, name, data)?;
        if op.kind == OpKind::Changes || (data.is_some_and(|data| data.log) && is_for_logs(&op)) {
            let help = format_args!("only a load can {name}: give it one, with `at`");
            return Err(owner.join("op").problem(help));
        }
        Ok(op)
    }

    pub(super) fn load_op(
        &self,
        owner: &Key,
        name: &str,
        data: Option<&DataSet>,
    ) -> Result<Op, Problem> {
        let names = self.ops.iter().map(|op| &op.name);
        let op = (self.ops.iter())
            .find(|op| op.name == name)
            .ok_or_else(|| owner.join("op").unknown("op", name, names))?;
        let by_key = op.kind.has_key() || op.kind == OpKind::Changes;
        let own_lack = data.and_then(|data| self.driver.lacks(op, data));
        let needs_log = self.driver.keeps_logs() && is_for_logs(op);
        let is_log = data.is_some_and(|data| data.log);
        let lack = match data.map(|data| data.partitions.as_deref()) {
            None if op.needs_data => "`data`",
            _ if needs_log && !is_log => "data with `log = true`",
            _ if by_key && is_log && !needs_log => "data with keys: a log has `append` and `scan`",

            Some(None) if op.needs_partitions => "data with `partitions`",
            Some(Some([])) if op.kind.has_bucket() => "data with at least one partition",
            _ => match own_lack {
                Some(lack) => lack,
                None => return Ok(op.clone()),
            },
        };
        Err(owner
            .join("data")
            .problem(format_args!("`{name}` needs {lack}")))
    }
}
