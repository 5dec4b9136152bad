//! Makes the trace of a run that has ended: a span for each phase, step, recovery and check.

use faultgauge_record::{Mark, Micros, Phase, SECOND, StepSpec};
use faultgauge_reports::{CheckResult, Recovery, RecoveryState, StepSnapshot, Summary, Verdict};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};

use super::attributes::{number, scope, text};
use crate::run::{PHASES, Run};

pub fn request(run: &Run, summary: &Summary, resource: &Resource) -> ExportTraceServiceRequest {
    let root = root(run, summary);
    let mut children = phases(run);
    let steps = run.snapshot.steps.iter().zip(&run.header.steps);
    children.extend(steps.filter_map(|(each, spec)| step(run, each, spec)));
    children.extend(summary.recoveries.iter().map(|each| recovery(run, each)));
    children.extend(summary.checks.iter().map(|each| check(run, each)));
    for child in &mut children {
        child.trace_id.clone_from(&root.trace_id);
        child.parent_span_id.clone_from(&root.span_id);
    }
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans {
            resource: Some(resource.clone()),
            scope_spans: vec![ScopeSpans {
                scope: Some(scope()),
                spans: [root].into_iter().chain(children).collect(),
                ..ScopeSpans::default()
            }],
            ..ResourceSpans::default()
        }],
    }
}

fn root(run: &Run, summary: &Summary) -> Span {
    let (header, system) = (&run.header, &run.header.system);
    let mut attributes = vec![
        text("faultgauge.run", &run.id()),
        text("faultgauge.scenario", &header.scenario),
        text("faultgauge.seed", &header.seed.to_string()),
        text("faultgauge.system", &system.name),
        text("faultgauge.sha256", &system.sha256),
        text("faultgauge.verdict", summary.verdict.name()),
    ];
    attributes.extend(system.version.iter().map(|v| text("faultgauge.version", v)));
    let labels = header.labels.iter();
    attributes.extend(labels.map(|(key, value)| text(&format!("faultgauge.label.{key}"), value)));
    Span {
        trace_id: fastrand::u128(1..).to_be_bytes().to_vec(),
        attributes,
        status: status_of(summary.verdict, &summary.reason),
        ..span(run, format!("run {}", header.scenario), 0, None)
    }
}

fn phases(run: &Run) -> Vec<Span> {
    let began = &run.snapshot.phases;
    let spans = PHASES.into_iter().filter_map(|(phase, name)| {
        let from = began
            .get(&phase)
            .or((phase == Phase::SetUp).then_some(&0))?;
        let next = began.iter().find(|(later, _)| **later > phase);
        Some(span(run, name.to_owned(), *from, next.map(|(_, at)| *at)))
    });
    spans.collect()
}

/// `None` for a step that was skipped or never started.
fn step(run: &Run, step: &StepSnapshot, spec: &StepSpec) -> Option<Span> {
    let from = *step.marks.get(&Mark::Start).filter(|_| !spec.skip)?;
    let mut attributes = vec![
        text("faultgauge.step", &step.name),
        text("faultgauge.about", &spec.about),
        text("faultgauge.nodes", &step.nodes.join(",")),
        text("faultgauge.evidence", &step.evidence.join("\n")),
    ];
    attributes.extend(step.fault.iter().map(|kind| text("faultgauge.kind", kind)));
    let marks = step.marks.iter().map(|(mark, &time)| Event {
        name: mark.name().to_owned(),
        time_unix_nano: run.unix_nanos(time),
        ..Event::default()
    });
    let unproven = step.fault.is_some() && step.evidence.is_empty();
    let failure = step.failure.as_deref();
    let failure = failure.or(unproven.then_some("there is no evidence that it took effect"));
    let noun = if step.fault.is_some() {
        "fault"
    } else {
        "step"
    };
    let to = step.marks.get(&Mark::End).copied();
    Some(Span {
        attributes,
        events: marks.collect(),
        status: failure.map(error),
        ..span(run, format!("{noun} {}", step.name), from, to)
    })
}

fn recovery(run: &Run, recovery: &Recovery) -> Span {
    let mut attributes = vec![
        text("faultgauge.load", &recovery.load),
        text("faultgauge.step", &recovery.step),
        text("faultgauge.state", recovery.state.name()),
        text("faultgauge.finding", &recovery.finding),
    ];
    let times = [
        (
            "faultgauge.from_injection_seconds",
            recovery.from_injection_seconds,
        ),
        (
            "faultgauge.from_healing_seconds",
            recovery.from_healing_seconds,
        ),
        ("faultgauge.outage_seconds", recovery.outage_seconds),
        ("faultgauge.fresh_seconds", recovery.fresh_seconds),
    ];
    attributes.extend(
        times
            .iter()
            .filter_map(|(key, time)| Some(number(key, (*time)?))),
    );
    let name = format!("recovery {} after {}", recovery.load, recovery.step);
    let set_up = run
        .snapshot
        .phases
        .get(&Phase::Running)
        .copied()
        .unwrap_or(0);
    let [from, to] = [recovery.start_seconds, recovery.end_seconds]
        .map(|seconds| set_up.saturating_add((seconds * SECOND as f64).round() as Micros));
    Span {
        attributes,
        status: (recovery.state == RecoveryState::Never).then(|| error(&recovery.finding)),
        ..span(run, name, from, Some(to))
    }
}

/// It covers the check's window. A standing check has none, and covers the verification.
fn check(run: &Run, check: &CheckResult) -> Span {
    let began = |phase| run.snapshot.phases.get(&phase).copied();
    let (from, to) = match run.check_windows.get(&check.name) {
        Some((from, to)) => (
            from.or(began(Phase::Running)),
            to.or(began(Phase::Verifying)),
        ),
        None => (began(Phase::Verifying), None),
    };
    let from = from.unwrap_or(run.snapshot.time);
    Span {
        attributes: vec![
            text("faultgauge.check", &check.name),
            text("faultgauge.verdict", check.verdict.name()),
            text("faultgauge.observed", &check.observed),
            text("faultgauge.expected", &check.expected),
        ],
        status: status_of(check.verdict, &check.observed),
        ..span(run, format!("check {}", check.name), from, to)
    }
}

/// No span goes past the end of the run, which is where one without `to` ends.
fn span(run: &Run, name: String, from: Micros, to: Option<Micros>) -> Span {
    let end = run.snapshot.time;
    let from = from.min(end);
    Span {
        name,
        span_id: fastrand::u64(1..).to_be_bytes().to_vec(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: run.unix_nanos(from),
        end_time_unix_nano: run.unix_nanos(to.unwrap_or(end).clamp(from, end)),
        ..Span::default()
    }
}

fn status_of(verdict: Verdict, reason: &str) -> Option<Status> {
    match verdict {
        Verdict::Pass => Some(Status {
            code: StatusCode::Ok.into(),
            ..Status::default()
        }),
        Verdict::Inconclusive => None,
        Verdict::Fail | Verdict::Error => Some(error(reason)),
    }
}

fn error(message: &str) -> Status {
    Status {
        code: StatusCode::Error.into(),
        message: message.to_owned(),
    }
}
