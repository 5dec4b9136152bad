//! Writes a record in any order. Times are seconds from the end of set-up.

mod history;
mod result;

use std::collections::BTreeMap;

use faultgauge_record::*;

const SET_UP: f64 = 10.0;
pub const NODES: [&str; 2] = ["a", "b"];

pub fn micros(time: f64) -> Micros {
    ((SET_UP + time) * 1e6).round() as Micros
}

/// How an operation goes. Loads have a time-out of 2 s.
#[derive(Debug, Clone, Copy)]
pub struct Fate {
    pub error: Option<&'static str>,
    pub latency: f64,
    pub lag: f64,
}

pub const OK: Fate = Fate {
    error: None,
    latency: 0.01,
    lag: 0.0,
};
pub const REFUSED: Fate = Fate {
    error: Some("NotLeader"),
    ..OK
};
pub const TIMED_OUT: Fate = Fate {
    error: Some(TIMEOUT),
    latency: 2.0,
    lag: 0.0,
};

/// Refused from one time until another, and otherwise ok.
pub fn down(from: f64, to: f64) -> impl Fn(f64) -> Fate {
    move |time| {
        if (from..to).contains(&time) {
            REFUSED
        } else {
            OK
        }
    }
}

pub fn series(name: &str, kind: SignalKind, combine: Combine) -> SignalSpec {
    SignalSpec {
        name: name.into(),
        title: name.into(),
        kind,
        unit: Unit::Count,
        source: SignalSource::Series {
            source: name.into(),
            name: name.into(),
            labels: BTreeMap::new(),
            scale: 1.0,
            combine,
            absent_is_zero: false,
            corrections: Box::default(),
        },
        chart: Some(name.into()),
        explanation: None,
        comparing: None,
    }
}

pub struct Story {
    pub header: Header,
    length: f64,
    events: Vec<(Micros, Event)>,
    operations: Vec<(usize, Option<u16>, Micros, Fate)>,
    /// Where the record is cut off.
    pub killed_at: Option<f64>,
}

impl Story {
    pub fn lasting(length: f64) -> Self {
        let nodes = NODES.map(|name| NodeSpec {
            name: name.into(),
            role: "server".into(),
        });
        let header = Header {
            scenario: "story".into(),
            nodes: nodes.into(),
            ..Header::default()
        };
        let mut story = Self {
            header,
            length,
            events: Vec::new(),
            operations: Vec::new(),
            killed_at: None,
        };
        story.at(-SET_UP, Event::Phase(Phase::SetUp));
        for node in NODES {
            story.start(-9.0, node);
        }
        story.at(0.0, Event::Phase(Phase::Running));
        story.at(length, Event::Phase(Phase::Verifying));
        story.at(length + 5.0, Event::Phase(Phase::Done));
        story
    }

    pub fn at(&mut self, time: f64, event: Event) -> &mut Self {
        self.events.push((micros(time), event));
        self
    }

    pub fn start(&mut self, time: f64, node: &str) -> &mut Self {
        self.at(
            time,
            Event::NodeStarted {
                node: node.into(),
                address: "10.0.0.2".into(),
            },
        );
        self.at(time + 0.5, Event::NodeReady { node: node.into() })
    }

    pub fn stop(&mut self, time: f64, node: &str) -> &mut Self {
        self.at(
            time,
            Event::NodeStopped {
                node: node.into(),
                status: "signal 9".into(),
            },
        )
    }

    /// Declares a load that is active from the start, and returns its index.
    pub fn declare(&mut self, name: &str) -> usize {
        let load = self.header.loads.len();
        self.header.loads.push(LoadSpec {
            name: name.into(),
            client: "native".into(),
            data: Some("orders".into()),
            ops: vec!["put".into()],
            buckets: ["0", "1", "2"].map(String::from).into(),
            rate: Some(10.0),
            timeout: 2 * SECOND,
            writes: false,
            creates: false,
        });
        self.at(0.0, Event::LoadActive { load, active: true });
        load
    }

    pub fn operation(&mut self, load: usize, bucket: u16, time: f64, fate: Fate) {
        self.operations
            .push((load, Some(bucket), micros(time), fate));
    }

    /// Ten operations a second on one bucket, except while the load is idle.
    pub fn stream(&mut self, load: usize, bucket: u16, fate: impl Fn(f64) -> Fate) -> &mut Self {
        for tenth in 0..(self.length * 10.0) as u32 {
            let time = f64::from(tenth) / 10.0;
            self.operation(load, bucket, time, fate(time));
        }
        self
    }

    /// A load named "writes", with one stream.
    pub fn load(&mut self, fate: impl Fn(f64) -> Fate) -> &mut Self {
        let load = self.declare("writes");
        self.stream(load, 0, fate)
    }

    /// Takes back the operations that the first load has so far in this time.
    pub fn idle(&mut self, from: f64, to: f64) -> &mut Self {
        self.operations.retain(|(load, _, planned, _)| {
            *load > 0 || !(micros(from)..micros(to)).contains(planned)
        });
        self.at(
            from,
            Event::LoadActive {
                load: 0,
                active: false,
            },
        );
        self.at(
            to,
            Event::LoadActive {
                load: 0,
                active: true,
            },
        )
    }

    pub fn step(&mut self, name: &str, action: StepAction, marks: &[(Mark, f64)]) -> &mut Self {
        let about = format!("do {name}");
        self.header.steps.push(StepSpec {
            name: name.into(),
            action,
            about,
            skip: false,
        });
        for &(mark, time) in marks {
            self.at(
                time,
                Event::Step {
                    step: name.into(),
                    mark,
                    nodes: vec!["a".into()],
                },
            );
        }
        self
    }

    /// A confirmed fault. One that ends after the story is never healed.
    pub fn fault(&mut self, name: &str, from: f64, to: f64) -> &mut Self {
        let marks = [
            (Mark::Start, from),
            (Mark::On, from),
            (Mark::Healing, to),
            (Mark::End, to),
        ];
        let marks = &marks[..if to > self.length { 2 } else { 4 }];
        self.step(name, StepAction::Fault("kill".into()), marks);
        self.at(
            from,
            Event::Evidence {
                step: name.into(),
                text: "the process is gone".into(),
            },
        )
    }

    /// The control client of the first load ends an attempt on bucket 0.
    pub fn control(&mut self, time: f64, works: bool) -> &mut Self {
        let error = (!works).then(|| ErrorKind {
            name: "Refused".into(),
            example: String::new(),
        });
        self.at(
            time,
            Event::Control {
                load: 0,
                op: 0,
                bucket: Some(0),
                started: micros(time - 0.1),
                error,
            },
        )
    }

    /// Reads a signal made by [`series`] just before each second. `None` is a failed reading.
    pub fn readings(
        &mut self,
        name: &str,
        node: &str,
        value: impl Fn(f64) -> Option<f64>,
    ) -> &mut Self {
        for second in -2..=self.length as i32 {
            let (time, node, source) = (f64::from(second), Some(node.to_owned()), name.to_owned());
            let event = match value(time) {
                Some(value) => {
                    let sample = Sample {
                        name: name.into(),
                        labels: BTreeMap::new(),
                        value,
                    };
                    Event::Scraped {
                        node,
                        source,
                        samples: vec![sample],
                    }
                }
                None => Event::ScrapeFailed {
                    node,
                    source,
                    error: "connection refused".into(),
                },
            };
            self.at(time - 0.01, event);
        }
        self
    }

    pub fn log(
        &mut self,
        time: f64,
        node: &str,
        pattern: &str,
        key: &str,
        value: &str,
    ) -> &mut Self {
        let line = format!("INFO {pattern} to [{value}] for bucket {key}");
        let (key, value) = (Some(key.into()), Some(value.into()));
        self.at(
            time,
            Event::Log {
                node: node.into(),
                pattern: pattern.into(),
                key,
                value,
                line,
            },
        )
    }

    /// Adds a check with an upper bound.
    pub fn check(&mut self, measure: Measure, stat: Stat, over: &str, max: f64) -> &mut CheckSpec {
        self.header.checks.push(CheckSpec {
            subject: None,
            name: format!("check-{}", self.header.checks.len()),
            measure,
            of: None,
            over: over.to_owned().try_into().unwrap(),
            stat,
            min: None,
            max: Some(max),
        });
        self.header.checks.last_mut().unwrap()
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}
