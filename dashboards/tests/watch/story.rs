//! A run of 22 s with every kind of metric in it.
//!
//! Set-up ends at 1 s. `cut` lasts from 3 s to 6.5 s, and fails `writes` until 7 s. `blip` lasts from
//! 14.2 s to 14.4 s, and `reads` never works again. The server cannot be read from 9 s to 12 s.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use faultgauge_dashboards::export;
use faultgauge_record::*;
use faultgauge_reports::Analysis;
use tempfile::TempDir;

pub const STARTED: u64 = 1_750_000_000 * SECOND;
pub const RUN: &str = "2025-06-15T15:06:40.000Z";
pub const AWKWARD: &str = "a \"b\", c=\\d\né";
const NODE: &str = "tablet-0";
const METER: &str = "fluss_tabletserver_isrShrinksPerSecond";
const TICK: Micros = SECOND / 10;

#[derive(Clone)]
pub struct Story {
    pub header: Header,
    pub entries: Vec<(Micros, Entry)>,
}

impl Story {
    pub fn new() -> Self {
        let mut entries = Vec::new();
        for tick in 0..=220 {
            let at = tick * TICK;
            let events = events(tick).into_iter();
            entries.extend(events.map(|event| (at, Entry::Event { at, event })));
            if (10..210).contains(&tick) {
                entries.push((at, operation(0, at, (30..70).contains(&tick))));
                entries.push((at, operation(1, at, tick > 142)));
            }
        }
        Self {
            header: header(),
            entries,
        }
    }

    /// Another run, in which `cut` never heals, and each second has a short fault of its own.
    pub fn of_many_faults(count: u64) -> Self {
        let (mut header, mut entries) = (header(), Vec::new());
        let blip = header.steps.remove(1);
        let mut add = |at, event| entries.push((at, Entry::Event { at, event }));
        let mark = |step: &str, mark| Event::Step {
            step: step.into(),
            mark,
            nodes: vec![NODE.into()],
        };
        add(0, Event::Phase(Phase::Running));
        add(0, mark("cut", Mark::Start));
        for second in 0..count {
            let name = format!("blip-{second}");
            for (tick, which) in (1..).zip([Mark::Start, Mark::On, Mark::Healing, Mark::End]) {
                add(second * SECOND + tick * TICK, mark(&name, which));
            }
            header.steps.push(StepSpec {
                name,
                ..blip.clone()
            });
        }
        Self { header, entries }
    }

    pub fn until(mut self, seconds: u64) -> Self {
        self.entries.retain(|(at, _)| *at < seconds * SECOND);
        self
    }

    pub fn later_by(mut self, seconds: u64) -> Self {
        self.header.started_unix_micros += seconds * SECOND;
        self
    }

    pub fn analysis(&self) -> Arc<Mutex<Analysis>> {
        let mut analysis = Analysis::new(self.header.clone());
        self.entries
            .iter()
            .for_each(|(_, entry)| analysis.push(entry));
        Arc::new(Mutex::new(analysis))
    }

    /// Gives the exported folder and the link.
    pub fn export(&self) -> (TempDir, String) {
        let (run, to) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let file = File::create(run.path().join(RECORD_FILE)).unwrap();
        let mut writer = Writer::create(file, &self.header).unwrap();
        self.entries
            .iter()
            .for_each(|(_, entry)| writer.append(entry).unwrap());
        writer.flush().unwrap();
        let link = export(run.path(), to.path()).unwrap().link;
        (to, link)
    }
}

fn header() -> Header {
    let load = |name: &str, op: &str| LoadSpec {
        name: name.into(),
        client: "native".into(),
        data: Some("orders".into()),
        ops: vec![op.into()],
        buckets: vec!["0".into()],
        rate: Some(10.0),
        timeout: SECOND,
        writes: op == "put",
        creates: false,
    };
    let step = |name: &str, kind: &str| StepSpec {
        name: name.into(),
        action: StepAction::Fault(kind.into()),
        about: kind.into(),
        skip: false,
    };
    let signal = |name: &str, kind, unit, source| SignalSpec {
        name: name.into(),
        title: name.into(),
        kind,
        unit,
        source,
        chart: None,
        explanation: None,
        comparing: None,
    };
    let series = |source: &str, name: &str| SignalSource::Series {
        source: source.into(),
        name: name.into(),
        labels: BTreeMap::new(),
        scale: 1.0,
        combine: Combine::Sum,
        absent_is_zero: false,
        corrections: Box::default(),
    };
    let shrinks = SignalSource::Log {
        pattern: "shrunk".into(),
        pairing: None,
        witness: Some("isr_shrinks_per_second".into()),
    };
    let (counter, gauge) = (SignalKind::Counter, SignalKind::Gauge);
    Header {
        format: FORMAT,
        scenario: "story".into(),
        labels: [("git-ref".into(), AWKWARD.into())].into(),
        started_unix_micros: STARTED,
        system: Build {
            name: "fluss".into(),
            version: Some("1.0".into()),
            sha256: "ab".into(),
        },
        nodes: vec![NodeSpec {
            name: NODE.into(),
            role: "tablet".into(),
        }],
        loads: vec![load("writes", "put"), load("reads", "lookup")],
        steps: vec![step("cut", "partition"), step("blip", "pause")],
        signals: vec![
            signal("isr_shrinks", counter, Unit::Count, shrinks),
            signal(
                "isr_shrinks_per_second",
                gauge,
                Unit::PerSecond,
                series("metrics", METER),
            ),
            signal(
                "metadata_writes",
                counter,
                Unit::Count,
                series("metrics", "zk_zxid"),
            ),
            signal(
                SERVER_CPU,
                counter,
                Unit::Seconds,
                series("process", "process_cpu"),
            ),
        ],
        checks: vec![CheckSpec {
            subject: None,
            name: "calm".into(),
            measure: Measure::Signal("isr_shrinks".into()),
            of: None,
            over: serde_json::from_value("cut.start..cut.end".into()).unwrap(),
            stat: Stat::Total,
            min: None,
            max: Some(0.0),
        }],
        default_checks: vec![DefaultCheck::NoLostWrites],
        ..Header::default()
    }
}

fn events(tick: u64) -> Vec<Event> {
    let mut events = if tick.is_multiple_of(10) {
        readings(tick / 10)
    } else {
        Vec::new()
    };
    let node = NODE.to_owned();
    let mark = |step: &str, mark| Event::Step {
        step: step.into(),
        mark,
        nodes: vec![NODE.into()],
    };
    let begin = |step: &str| {
        let evidence = Event::Evidence {
            step: step.into(),
            text: "seen".into(),
        };
        vec![mark(step, Mark::Start), mark(step, Mark::On), evidence]
    };
    let heal = |step| vec![mark(step, Mark::Healing), mark(step, Mark::End)];
    let bucket = |leader: Option<&str>| {
        Event::Buckets(vec![BucketState {
            at: tick * TICK,
            name: "orders/0".into(),
            leader: leader.map(str::to_owned),
            isr: vec![NODE.into()],
            ..BucketState::default()
        }])
    };
    let written = |batched| {
        Event::MetadataWritten(vec![MetadataWrite {
            at: tick * TICK,
            pattern: "/buckets/*".into(),
            writes: 2,
            batched,
            session: "a".into(),
        }])
    };
    let active = |load| Event::LoadActive { load, active: true };
    events.extend(match tick {
        0 => vec![
            Event::Phase(Phase::SetUp),
            Event::NodeStarted {
                node,
                address: "here".into(),
            },
        ],
        10 => vec![Event::Phase(Phase::Running), active(0), active(1)],
        5 => vec![bucket(Some(NODE))],
        30 => begin("cut"),
        40 => vec![bucket(None), written(false)],
        66 => vec![bucket(Some(NODE)), written(true)],
        90 => vec![written(false)],
        41 | 42 => vec![Event::Log {
            node,
            pattern: "shrunk".into(),
            key: None,
            value: None,
            line: "shrunk".into(),
        }],
        65 => heal("cut"),
        142 => begin("blip"),
        144 => heal("blip"),
        160 | 170 | 180 | 190 | 200 => vec![Event::Control {
            load: 1,
            op: 0,
            bucket: Some(0),
            started: (tick - 1) * TICK,
            error: None,
        }],
        210 => vec![Event::Phase(Phase::Verifying)],
        215 => vec![Event::ReadBack {
            load: 0,
            acknowledged: 160,
            lost: 0,
            unreadable: 0,
            lost_keys: Vec::new(),
            losses: Vec::new(),
        }],
        220 => vec![Event::Phase(Phase::Done)],
        _ => Vec::new(),
    });
    events
}

fn readings(second: u64) -> Vec<Event> {
    let sample = |name: &str, value| Sample {
        name: name.into(),
        labels: BTreeMap::new(),
        value,
    };
    let scraped = |source: &str, samples| Event::Scraped {
        node: Some(NODE.into()),
        source: source.into(),
        samples,
    };
    let awkward = Sample {
        labels: [("node".into(), AWKWARD.into()), ("le".into(), "1".into())].into(),
        ..sample("odd.name_count", 7.5)
    };
    let meter = sample(METER, if second < 5 { 0.0 } else { 2.0 / 60.0 });
    let zxid = sample("zk_zxid", 100.0 + 3.0 * second as f64);
    vec![
        if (9..12).contains(&second) {
            Event::ScrapeFailed {
                node: Some(NODE.into()),
                source: "metrics".into(),
                error: "refused".into(),
            }
        } else {
            scraped("metrics", vec![meter, zxid, awkward.clone(), awkward])
        },
        scraped("process", vec![sample("process_cpu", second as f64 / 2.0)]),
        Event::HarnessUsage {
            cpu_seconds: second as f64 / 100.0,
            peak_rss_bytes: 1 << 24,
        },
    ]
}

fn operation(load: usize, planned: Micros, fails: bool) -> Entry {
    Entry::Operations(Operations {
        load,
        errors: vec![ErrorKind {
            name: "NotLeader".into(),
            example: "not the leader".into(),
        }],
        items: vec![Operation {
            planned,
            lag: 100,
            latency: if fails { 40_000 } else { 2_000 },
            op: 0,
            bucket: Some(0),
            outcome: if fails { Outcome::Failed } else { Outcome::Ok },
            error: fails.then_some(0),
        }],
    })
}
