//! What the timeline draws, as `reports/web/run.js` describes it. Times are seconds on the run's clock.

use std::collections::BTreeMap;

use faultgauge_record::{Event, Mark, Micros, plain, seconds};
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::Analysis;
use crate::analysis::buckets::State;
use crate::analysis::load::ended;
use crate::analysis::timeline::Span;
use crate::render::html::charts;
use crate::render::html::plot::Chart;

/// The long lists have types of their own, since as JSON values they would take several times the room.
#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    outline: Value,
    states: Vec<&'a State>,
    buckets: Vec<Bucket<'a>>,
    /// The time, the node, the level, the text and the cause.
    lines: Vec<(f64, &'a str, &'static str, &'a str, Option<&'a str>)>,
}

#[derive(Serialize)]
struct Bucket<'a> {
    name: &'a str,
    key: Option<&'a str>,
    replicas: usize,
    /// The time, the place of the state, and the epoch.
    changes: Vec<(f64, usize, Option<u64>)>,
    /// The start, the end, and the place of the load.
    outages: Vec<(f64, f64, usize)>,
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

pub fn json(analysis: &Analysis) -> String {
    let (header, timeline) = (&analysis.header, &analysis.timeline);
    let time = |at: Micros| rounded(timeline.seconds_at(at));
    let mut outages: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (place, (spec, load)) in header.loads.iter().zip(&analysis.loads).enumerate() {
        for (bucket, span) in load
            .course
            .outages
            .iter()
            .filter_map(|it| Some((it.bucket?, it.span)))
        {
            let own = outages.entry(spec.bucket_name(bucket)).or_default();
            own.push((time(span.from), time(span.to), place));
        }
    }
    let (mut states, mut places) = (Vec::new(), BTreeMap::new());
    let mut buckets = Vec::from_iter(analysis.buckets.sorted().into_iter().map(|bucket| {
        let changes = bucket.changes.iter().map(|change| {
            let place = places.entry(&*change.state).or_insert_with(|| {
                states.push(&*change.state);
                states.len() - 1
            });
            (time(change.at), *place, change.epoch)
        });
        Bucket {
            name: &bucket.name,
            key: bucket.key.as_deref(),
            replicas: bucket.replicas,
            changes: changes.collect(),
            outages: outages.remove(&bucket.name).unwrap_or_default(),
        }
    }));
    // Without a history, a bucket still has its outages.
    buckets.extend(outages.iter().map(|(name, outages)| Bucket {
        name,
        key: None,
        replicas: 0,
        changes: Vec::new(),
        outages: outages.clone(),
    }));
    let lines = analysis.logs.iter().flat_map(|(template, lines)| {
        let level = template.level.name();
        lines.iter().map(move |it| {
            (
                time(it.at),
                &*it.node,
                level,
                &*it.text,
                it.cause.as_deref(),
            )
        })
    });
    let mut lines = Vec::from_iter(lines);
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    let charts = charts::signals(analysis)
        .into_iter()
        .chain(charts::processes(analysis));
    let outline = json!({
        "from": time(0),
        "to": time(timeline.now),
        "loadEnd": timeline.start().map(|_| time(timeline.end())),
        "steps": steps(analysis),
        "servers": servers(analysis),
        "loads": loads(analysis),
        "charts": Vec::from_iter(charts.map(chart)),
        "linesAreThinned": analysis.logs.lines.is_thinned,
    });
    let data = Data {
        outline,
        states,
        buckets,
        lines,
    };
    plain(&serde_json::to_string(&data).expect("it has only string keys"))
}

fn steps(analysis: &Analysis) -> Vec<Value> {
    let timeline = &analysis.timeline;
    let steps = analysis.header.steps.iter().zip(&timeline.steps);
    let steps = steps
        .filter(|(spec, _)| !spec.skip)
        .filter_map(|(spec, step)| {
            let time = |mark| {
                step.marks
                    .get(&mark)
                    .map(|at| rounded(timeline.seconds_at(*at)))
            };
            Some(json!({
                "name": spec.name,
                "about": spec.about,
                "nodes": step.nodes,
                "isFault": step.fault.is_some(),
                "from": time(Mark::Start)?,
                "to": time(Mark::End),
            }))
        });
    steps.collect()
}

fn servers(analysis: &Analysis) -> Vec<Value> {
    let time = |at: Micros| rounded(analysis.timeline.seconds_at(at));
    let servers = analysis.header.nodes.iter().map(|node| {
        let lives = analysis
            .lives
            .0
            .get(&node.name)
            .into_iter()
            .flatten()
            .map(|life| {
                json!({
                    "address": life.address,
                    "started": time(life.started),
                    "ready": life.ready.map(time),
                    "stopping": life.stopping.map(time),
                    "ended": life.ended.map(time),
                    "failure": life.failure.as_ref().map(|(at, why)| (time(*at), why)),
                })
            });
        let notes = analysis
            .journal
            .events
            .iter()
            .filter_map(|noted| match &noted.event {
                Event::NodeNoted { node: own, text } if *own == node.name => {
                    Some((time(noted.at), text))
                }
                _ => None,
            });
        json!({"name": node.name, "lives": Vec::from_iter(lives), "notes": Vec::from_iter(notes)})
    });
    servers.collect()
}

fn loads(analysis: &Analysis) -> Vec<Value> {
    let timeline = &analysis.timeline;
    let length = timeline.duration();
    let loads = analysis.header.loads.iter().zip(&analysis.loads).map(|(spec, load)| {
        let ticks = load.course.ticks.until(length).map(|(span, tick)| {
            (seconds(span.from), rounded(seconds(span.to)), tick.good, tick.bad, f64::from(tick.slowest) / 1e3)
        });
        let failures = load.errors.iter().enumerate().flat_map(|(place, error)| {
            load.course.failures.of(place).iter().map(|failure| {
                let bucket = failure.operation.bucket.map(|it| spec.bucket_name(it));
                let at = rounded(timeline.seconds_at(ended(&failure.operation)));
                (at, bucket, failure.describe(spec, &error.kind.name))
            })
        });
        json!({"name": spec.name, "ticks": Vec::from_iter(ticks), "failures": Vec::from_iter(failures)})
    });
    loads.collect()
}

fn chart(chart: Chart) -> Value {
    let series = chart.series.iter().map(|series| {
        let point = |Span { from, to }, value: Option<f64>| {
            (seconds(from), rounded(seconds(to)), value.map(rounded))
        };
        let points = series.points.iter().map(|it| point(it.span, it.value));
        json!({"name": series.name, "points": Vec::from_iter(points)})
    });
    json!({"title": chart.title, "unit": chart.unit, "series": Vec::from_iter(series)})
}
