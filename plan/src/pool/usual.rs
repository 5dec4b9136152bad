//! The pool for a scenario that has none. It follows from the system file, and suits any server.

use faultgauge_faults::Harm;
use faultgauge_workloads::OpKind;
use toml::{Table, Value, toml};

use crate::input::{Key, Problem};
use crate::plan::default_checks;
use crate::spec::system::{Role, System};

/// Keeps the scenario's cluster, data and loads, and drops all that belongs to its own steps.
pub(super) fn scenario(system: &System, mut table: Table) -> Result<Table, Problem> {
    table.retain(|key, _| !["step", "bench", "duration", "about", "link"].contains(&key));
    if let Some(checks) = table.get_mut("check").and_then(Value::as_table_mut) {
        checks.retain(|name, check| check.is_bool() || default_checks::named(name).is_some());
    }
    let loads = table.get_mut("load").and_then(Value::as_table_mut);
    match loads.filter(|loads| !loads.is_empty()) {
        Some(loads) => {
            let loads = loads.iter_mut().filter_map(|(_, load)| load.as_table_mut());
            loads.for_each(|load| drop(load.remove("at")));
        }
        None => table.extend(writes_and_reads(system)?),
    }
    let count = |name: &str, role: &Role| {
        let own = table["cluster"]
            .get("nodes")
            .and_then(|it| it.get(name)?.as_integer());
        own.map_or(role.count, |count| count.max(0) as usize)
    };
    let all: usize = system
        .role
        .iter()
        .map(|(name, role)| count(name, role))
        .sum();
    let replicas = table
        .get("data")
        .and_then(Value::as_table)
        .into_iter()
        .flatten();
    let replicas = replicas
        .filter_map(|(_, data)| data.get("replicas")?.as_integer())
        .min();
    let mut pool = Table::new();
    for (name, role) in &system.role {
        let count = count(name, role);
        let copies = replicas
            .filter(|_| role.holds_data)
            .map_or(count.min(3), |it| it.max(0) as usize);
        let entries = entries(name, role, (count, copies), all > 1).into_iter();
        pool.extend(entries.map(|(kind, entry)| (format!("{kind}-{name}"), entry)));
    }
    table.insert("pool".to_owned(), pool.into());
    Ok(table)
}

fn entries(name: &str, role: &Role, (count, copies): (usize, usize), has_peers: bool) -> Table {
    let survives = |harm: Harm| role.survives.of(harm).0.of(copies).min(count);
    let mut one = vec![format!("1:{name}")];
    one.extend((count > 1 && role.leader.is_some()).then(|| format!("leader:{name}")));
    let some = (2..=survives(Harm::Down)).map(|count| format!("{count}:{name}"));
    let some = Vec::from_iter(one.iter().chain(&one).cloned().chain(some.take(4)));
    let (one, some) = (toml! { any = one }, toml! { any = some });
    let signal = toml! { any = ["SIGKILL", "SIGKILL", "SIGTERM"] };
    let mut all = toml! {
        kill = { weight = 4, fault = "kill", nodes = (some.clone()), signal = (signal.clone()) }
        pause = { weight = 3, fault = "pause", nodes = some }
        partition = {
            weight = 3, fault = "partition", nodes = (one.clone()),
            mode = { any = ["drop", "reset"] }, direction = { any = ["both", "both", "in", "out"] }
        }
        delay = { fault = "delay", nodes = (one.clone()), delay = { any = ["50ms", "500ms"] } }
        loss = { fault = "loss", nodes = (one.clone()), share = { any = ["10%", "40%"] } }
        cut = { fault = "cut", nodes = (one.clone()) }
        hide = { fault = "partition", nodes = (one.clone()), peers = "clients", mode = { any = ["drop", "reset"] } }
        roll = { fault = "rolling-restart", nodes = name, signal = signal }
        unplug = { fault = "power-loss", nodes = (one.clone()) }
        wipe = { fault = "wipe", nodes = (one.clone()) }
        lose = { fault = "kill", nodes = one, restart = false }
    };
    all.retain(|kind, _| {
        survives(Harm::Down) > 0
            && match kind {
                "partition" | "delay" | "loss" | "cut" => has_peers,
                "hide" => role.serves_clients,
                "roll" => count > 1,
                "unplug" => survives(Harm::Unsynced) > 0,
                "wipe" => survives(Harm::Wiped) > 0,
                "lose" => survives(Harm::Gone) > 0,
                _ => true,
            }
    });
    all
}

fn writes_and_reads(system: &System) -> Result<Table, Problem> {
    let driver = system.driver.capabilities();
    let ops = driver.ops();
    let first = |kind: OpKind| {
        ops.iter()
            .find(|op| op.kind == kind)
            .map(|op| op.name.clone())
    };
    let write = first(OpKind::Write).ok_or_else(|| {
        Key::default()
            .problem("the system has no write, so a hunt needs a scenario with a `[load]`")
    })?;
    let read = first(OpKind::Read);
    let mut loads = toml! { writes = { op = write, data = "things", rate = "50/s" } };
    let log = read.is_none() && driver.keeps_logs();
    if let Some(read) = read {
        loads.extend(toml! { reads = { op = read, data = "things", rate = "20/s" } });
    }
    Ok(toml! { data.things.log = log load = loads })
}
