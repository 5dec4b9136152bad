//! Events as lines for people.

use faultgauge_record::{Event, Header, Mark, Phase, StepAction, clipped, plain};

use crate::analysis::check::anomalies;
use crate::words::{LONGEST_LINE, count, counted};

/// One line, free of control characters, or `None` for an event that is not worth telling.
pub fn describe(header: &Header, event: &Event) -> Option<String> {
    let load_name = |index: &usize| header.loads.get(*index).map(|load| &load.name);
    let line = match event {
        Event::Phase(Phase::SetUp) => "set-up begins".to_owned(),
        Event::Phase(Phase::Running) => "set-up has settled, and the run begins".to_owned(),
        Event::Phase(Phase::Verifying) => "the run is over, and verification begins".to_owned(),
        Event::Phase(Phase::Done) => "done".to_owned(),
        Event::Interrupted => "interrupted".to_owned(),
        Event::Halted { reason } => format!("the run was stopped: {reason}"),
        Event::HarnessFailed { reason } => format!("the harness failed: {reason}"),
        Event::SetUpFailed { reason } => format!("set-up did not finish: {reason}"),
        Event::Note { text } | Event::NodeNoted { text, .. } => text.clone(),
        Event::NodeStarted { node, address } => format!("{node} started on {address}"),
        Event::NodeReady { node } => format!("{node} is ready"),
        Event::NodeStopped { node, status } => format!("{node} stopped ({status})"),
        Event::NodeFailed { node, reason, .. } | Event::LinesDropped { node, reason } => {
            format!("{node} {reason}")
        }
        Event::Log {
            node, pattern, key, ..
        } => {
            let meaning = header.log_patterns.get(pattern).filter(|m| !m.is_empty());
            let meaning = meaning.map_or_else(|| format!("logs {pattern}"), String::clone);
            let key = key.as_ref().map(|key| format!(" ({key})"));
            format!("{node} {meaning}{}", key.unwrap_or_default())
        }
        Event::Step { step, mark, nodes } => {
            format!("{step}: {}", describe_mark(header, step, *mark, nodes)?)
        }
        Event::Rolling { step, node } => format!("{step}: {node} is next"),
        Event::Evidence { step, text } => format!("{step}: {text}"),
        Event::StepFailed { step, reason } => format!("{step} failed: {reason}"),
        Event::StepMissed { step, reason } => format!("{step} missed: {reason}"),
        Event::LoadActive { load, active } => {
            let state = if *active { "active" } else { "idle" };
            format!("load {} is {state}", load_name(load)?)
        }
        Event::ClientFailed { client, reason, .. } => format!("client {client} failed: {reason}"),
        Event::Inspected {
            check, observed, ..
        } => format!("{}: {observed}", check.name()),
        Event::ReplicasCompared {
            buckets,
            differences,
            ..
        } => match differences.first() {
            Some(first) => format!("replicas differ: {}", first.text),
            None => format!("compared the replicas of {}", counted(*buckets, "bucket")),
        },
        Event::ReadBack {
            load,
            acknowledged,
            lost,
            unreadable,
            ..
        } => format!(
            "load {}: read back {}, {} lost, {} unreadable",
            load_name(load)?,
            counted(*acknowledged, "acknowledged write"),
            count(*lost),
            count(*unreadable)
        ),
        Event::ServerReadBack {
            load,
            server,
            lost,
            unreadable,
        } => format!(
            "load {}: through {server}, {} lost, {} unreadable",
            load_name(load)?,
            count(*lost),
            count(*unreadable)
        ),
        Event::ReadsChecked {
            load,
            wrong,
            example,
            ..
        } => format!(
            "load {}: {} ({})",
            load_name(load)?,
            counted(*wrong, "wrong read"),
            example.as_ref()?
        ),
        Event::RowsUncounted { load } => {
            format!("load {}: the rows could not be counted", load_name(load)?)
        }
        Event::Scanned {
            load,
            fresh,
            findings,
        } => {
            let whose = if *fresh { "a fresh" } else { "its" };
            let (name, rows) = (load_name(load)?, counted(findings.rows, "row"));
            let anomalies = Some(anomalies(findings)).filter(|found| !found.is_empty());
            let anomalies = anomalies.map(|found| format!(": {found}"));
            format!(
                "load {name}: {whose} scanner got {rows}{}",
                anomalies.unwrap_or_default()
            )
        }
        Event::Attached { path, about } => format!("saved {path}: {about}"),
        Event::Logged(_) | Event::Buckets(_) | Event::MetadataWritten(_) => return None,
        // Readings and the control client's attempts come every second, and would drown the rest.
        Event::HarnessUsage { .. }
        | Event::Pressure(_)
        | Event::TimeUp
        | Event::StatementMet { .. }
        | Event::Scraped { .. }
        | Event::ScrapeFailed { .. }
        | Event::UnreadableLines { .. }
        | Event::Accessed(_)
        | Event::Control { .. }
        | Event::RungBegan { .. }
        | Event::RungEnded { .. }
        | Event::RateConfirmed { .. } => return None,
    };
    Some(plain(&clipped(&line, LONGEST_LINE)))
}

fn describe_mark(header: &Header, step: &str, mark: Mark, nodes: &[String]) -> Option<String> {
    let spec = header.steps.iter().find(|spec| spec.name == step)?;
    Some(match (&spec.action, mark) {
        (_, Mark::Start) if spec.skip => "skipped".to_owned(),
        _ if spec.skip => return None,
        (_, Mark::Start) if nodes.is_empty() => spec.about.clone(),
        (_, Mark::Start) => format!("{} ({})", spec.about, nodes.join(", ")),
        (StepAction::Fault(_), Mark::On) => "injected".to_owned(),
        (StepAction::Fault(_), Mark::Healing) => "healing".to_owned(),
        (StepAction::Fault(_), Mark::End) => "healed".to_owned(),
        (_, Mark::End) => "ended".to_owned(),
        _ => return None,
    })
}
