//! Makes the trace of a run that has ended: a span for each phase, step, recovery and check.

use std::time::{Duration, SystemTime};

use faultgauge_record::{Mark, Micros, Phase, SECOND, StepSpec};
use faultgauge_reports::{CheckResult, Recovery, RecoveryState, StepSnapshot, Summary, Verdict};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Event, SpanContext, SpanId, SpanKind, Status, TraceFlags};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SpanData};

use crate::run::{PHASES, Run};

pub fn spans(run: &Run, summary: &Summary) -> Vec<SpanData> {
    let mut children = phases(run);
    let steps = run.snapshot.steps.iter().zip(&run.header.steps);
    children.extend(steps.filter_map(|(each, spec)| step(run, each, spec)));
    children.extend(summary.recoveries.iter().map(|each| recovery(run, each)));
    children.extend(summary.checks.iter().map(|each| check(run, each)));
    let mut spans = [vec![root(run, summary)], children].concat();
    let ids = RandomIdGenerator::default();
    let (trace, mut root) = (ids.new_trace_id(), None);
    for span in &mut spans {
        let id = ids.new_span_id();
        span.span_context = SpanContext::new(trace, id, TraceFlags::SAMPLED, false, <_>::default());
        span.parent_span_id = root.unwrap_or(SpanId::INVALID);
        root.get_or_insert(id);
    }
    spans
}

fn root(run: &Run, summary: &Summary) -> SpanData {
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
    SpanData {
        attributes,
        status: status_of(summary.verdict, &summary.reason),
        ..span(run, format!("run {}", header.scenario), 0, None)
    }
}

fn phases(run: &Run) -> Vec<SpanData> {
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
fn step(run: &Run, step: &StepSnapshot, spec: &StepSpec) -> Option<SpanData> {
    let from = *step.marks.get(&Mark::Start).filter(|_| !spec.skip)?;
    let mut attributes = vec![
        text("faultgauge.step", &step.name),
        text("faultgauge.about", &spec.about),
        text("faultgauge.nodes", &step.nodes.join(",")),
        text("faultgauge.evidence", &step.evidence.join("\n")),
    ];
    attributes.extend(step.fault.iter().map(|kind| text("faultgauge.kind", kind)));
    let marks = step.marks.iter();
    let marks = marks.map(|(mark, &time)| Event::new(mark.name(), clock(run, time), Vec::new(), 0));
    let unproven = step.fault.is_some() && step.evidence.is_empty();
    let failure = step.failure.as_deref();
    let failure = failure.or(unproven.then_some("there is no evidence that it took effect"));
    let noun = if step.fault.is_some() {
        "fault"
    } else {
        "step"
    };
    let to = step.marks.get(&Mark::End).copied();
    let mut span = SpanData {
        attributes,
        status: failure.map(error).unwrap_or_default(),
        ..span(run, format!("{noun} {}", step.name), from, to)
    };
    span.events.events.extend(marks);
    Some(span)
}

fn recovery(run: &Run, recovery: &Recovery) -> SpanData {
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
            .filter_map(|(key, time)| Some(KeyValue::new(*key, (*time)?))),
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
    SpanData {
        attributes,
        status: match recovery.state {
            RecoveryState::Never => error(&recovery.finding),
            _ => Status::Unset,
        },
        ..span(run, name, from, Some(to))
    }
}

/// It covers the check's window. A default check has none, and covers the verification.
fn check(run: &Run, check: &CheckResult) -> SpanData {
    let began = |phase| run.snapshot.phases.get(&phase).copied();
    let (from, to) = match run.check_windows.get(&check.name) {
        Some((from, to)) => (
            from.or(began(Phase::Running)),
            to.or(began(Phase::Verifying)),
        ),
        None => (began(Phase::Verifying), None),
    };
    let from = from.unwrap_or(run.snapshot.time);
    SpanData {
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
fn span(run: &Run, name: String, from: Micros, to: Option<Micros>) -> SpanData {
    let end = run.snapshot.time;
    let from = from.min(end);
    SpanData {
        name: name.into(),
        span_context: SpanContext::empty_context(),
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        start_time: clock(run, from),
        end_time: clock(run, to.unwrap_or(end).clamp(from, end)),
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: <_>::default(),
        links: <_>::default(),
        status: Status::Unset,
        instrumentation_scope: super::scope(),
    }
}

fn clock(run: &Run, time: Micros) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(run.unix_nanos(time))
}

fn text(key: &str, value: &str) -> KeyValue {
    KeyValue::new(key.to_owned(), value.to_owned())
}

fn status_of(verdict: Verdict, reason: &str) -> Status {
    match verdict {
        Verdict::Pass => Status::Ok,
        Verdict::Inconclusive => Status::Unset,
        Verdict::Fail | Verdict::Error => error(reason),
    }
}

fn error(message: &str) -> Status {
    Status::error(message.to_owned())
}
