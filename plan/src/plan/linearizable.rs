//! The loads whose history is checked for linearizability.

use faultgauge_workloads::{Arrivals, OpKind, Workload};

use super::LoadPlan;
use crate::input::{Key, Problem};

/// Has each load that both reads and writes a fixed set of keys keep its history.
pub(super) fn keep_histories(loads: &mut [LoadPlan]) -> Result<(), Problem> {
    let suits = |it: &&mut Workload| {
        it.keys.is_some() && it.plans(&OpKind::Write) && it.plans(&OpKind::Read)
    };
    let mut any = false;
    for workload in loads
        .iter_mut()
        .map(|load| &mut load.workload)
        .filter(suits)
    {
        if matches!(workload.shape.arrivals, Arrivals::Closed(_)) {
            let key = Key::new(["load", &workload.name, "rate"]);
            return Err(key.problem("a history that is checked needs a rate, such as \"200/s\""));
        }
        if workload.plans(&OpKind::Delete) || !workload.data.iter().all(|it| it.last_write_wins()) {
            let key = Key::new(["load", &workload.name, "op"]);
            return Err(key.problem("`linearizable` knows neither deletes nor a merge engine that may keep the older row: leave out one or the other"));
        }
        (workload.shape.keeps_history, any) = (true, true);
    }
    any.then_some(()).ok_or_else(|| {
        Key::new(["check", "linearizable"]).problem(
            "it needs a load that both writes and reads a few `keys`, such as \
             { op = { put = 1, get = 1 }, keys = 5, ... }",
        )
    })
}
