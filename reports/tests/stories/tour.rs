//! A story with something of everything.

use faultgauge_record::SignalKind::{Counter, Gauge};
use faultgauge_record::*;

use crate::logs::{shrink, watch_replication};
use crate::story::*;

pub fn tour() -> Story {
    let mut story = Story::lasting(60.0);
    let header = &mut story.header;
    header.scenario = "demo/tour".into();
    header.about =
        "Writes and admin reads through a slow apply, a kill and an address swap.".into();
    header.link = Some("https://example.org/issues/1".into());
    header.command = ["faultgauge", "run", "my tour.toml", "--set", "seed=7"]
        .map(String::from)
        .into();
    header.system = Build {
        name: "demo".into(),
        version: Some("0.9.1".into()),
        sha256: "5d41402abc4b2a76".into(),
    };
    header.default_checks = DefaultCheck::ALL.into();
    let left_out = [
        DefaultCheck::ScansAreExact,
        DefaultCheck::NoWrongReads,
        DefaultCheck::ReplicasAgree,
        DefaultCheck::LeaderInIsr,
    ];
    header.default_checks.retain(|it| !left_out.contains(it));
    header
        .log_patterns
        .insert("update".into(), "accepts a new ISR".into());
    story
        .fault("hold", 5.0, 13.0)
        .fault("kill", 22.0, 30.0)
        .fault("swap", 42.0, 46.0);
    story.stop(22.1, "a").start(28.5, "a");
    loads(&mut story);
    signals(&mut story);
    story
        .check(Measure::Recovery, Stat::Max, "swap.end..", 10.0)
        .of = Some("admin".into());
    story.check(Measure::Recovery, Stat::Max, "..", 10.0).of = Some("writes".into());
    story.check(
        Measure::Signal("shrinks".into()),
        Stat::Total,
        "hold.start..kill.start",
        0.0,
    );
    story.check(Measure::Latency, Stat::P99, "..hold.start", 0.05);
    story.at(
        61.0,
        Event::Attached {
            path: "nodes/a/threads.txt".into(),
            about: "a thread dump".into(),
        },
    );
    story.at(
        62.0,
        Event::ReadBack {
            load: 1,
            acknowledged: 1650,
            lost: 2,
            unreadable: 0,
            lost_keys: vec![660, 663],
            losses: vec![Loss {
                bucket: Some(0),
                writes: 2,
                first: micros(22.0),
                last: micros(22.1),
            }],
        },
    );
    story.at(
        63.0,
        Event::Inspected {
            check: DefaultCheck::FreshClientWorks,
            holds: true,
            observed: "it wrote and read".into(),
        },
    );
    story.at(
        64.0,
        Event::HarnessUsage {
            cpu_seconds: 1.9,
            peak_rss_bytes: 21 << 20,
        },
    );
    story
}

fn loads(story: &mut Story) {
    let usual = |t: f64| Fate {
        latency: 0.004 + 0.003 * (t * 37.0).sin().abs(),
        lag: 0.0004,
        ..OK
    };
    let admin = story.declare("admin");
    story.header.loads[admin].client = "java:0.9.1".into();
    story.stream(admin, 0, |t| if t < 42.0 { usual(t) } else { REFUSED });
    for second in 43..60 {
        story.control(f64::from(second) + 0.1, second >= 46);
    }
    let writes = story.declare("writes");
    story.header.loads[writes].writes = true;
    for bucket in 0..3 {
        story.stream(writes, bucket, |t| match t {
            5.0..12.0 => Fate { latency: 0.9, ..OK },
            22.0..24.0 if bucket == 1 => TIMED_OUT,
            24.0..29.0 if bucket == 1 => REFUSED,
            42.0..47.0 => Fate {
                error: Some("ConnectionRefused"),
                ..OK
            },
            _ => usual(t),
        });
    }
}

fn signals(story: &mut Story) {
    watch_replication(story);
    for spec in &mut story.header.signals {
        spec.chart = Some("ISR changes".into());
    }
    story.header.signals[2].unit = Unit::PerSecond;
    let measured = |name, kind, unit| SignalSpec {
        unit,
        ..series(name, kind, Combine::Sum)
    };
    story.header.signals.extend([
        measured("transactions", Counter, Unit::Count),
        measured("queue_time", Gauge, Unit::Seconds),
        measured(SERVER_CPU, Counter, Unit::Seconds),
        measured(SERVER_MEMORY, Gauge, Unit::Bytes),
    ]);
    for bucket in ["0", "1", "2"] {
        story
            .log(5.7, "b", "lead", bucket, "")
            .log(13.4, "b", "update", bucket, "1, 2");
        shrink(story, 10.2, "b", bucket);
    }
    let bursts = |t: f64| {
        [11.0, 14.0, 29.0, 44.0]
            .iter()
            .filter(|&&at| at <= t)
            .count() as f64
    };
    story.readings("meter", "b", |t| Some(if t < 15.0 { 0.0 } else { 0.05 }));
    story.readings("transactions", "b", |t| Some(90.0 + 6.0 * bursts(t)));
    story.readings("queue_time", "b", |t| {
        (!(42.0..47.0).contains(&t)).then(|| 0.002 * bursts(t))
    });
    for (node, cores) in [("a", 0.3), ("b", 0.2)] {
        let age = |t: f64| {
            if node == "a" && t > 28.5 {
                t - 28.5
            } else {
                t + 9.0
            }
        };
        story.readings(SERVER_CPU, node, |t| Some(cores * age(t) + 0.05 * t.sin()));
        story.readings(SERVER_MEMORY, node, |t| Some(2e8 + 1e7 * cores * age(t)));
    }
    let example = "queue_time{ 12".into();
    story.at(
        3.0,
        Event::UnreadableLines {
            node: Some("b".into()),
            source: "queue_time".into(),
            count: 2,
            example,
        },
    );
}
