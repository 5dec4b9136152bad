//! The one fold over a record. Triggers, progress, metrics and reports all read it.

use faultgauge_record::{
    Entry, Event, FORMAT, Header, Level, Mark, Measure, Micros, Moment, Operations, Phase,
    ReadError, Stat, Window, seconds,
};

use crate::analysis::bench::{self, Ladder, Totals};
use crate::analysis::buckets::Buckets;
use crate::analysis::check::{self, Accesses, OperationTally, Reads, covers};
use crate::analysis::journal::Journal;
use crate::analysis::latencies::Latencies;
use crate::analysis::lives::Lives;
use crate::analysis::load::{Load, ended, folded};
use crate::analysis::logs::Logs;
use crate::analysis::metadata::Metadata;
use crate::analysis::recovery::Recoveries;
use crate::analysis::signal::{Scope, Signal};
use crate::analysis::sources::Sources;
use crate::analysis::starvation::Starvation;
use crate::analysis::timeline::Timeline;
use crate::analysis::{
    FaultSummary, HarnessLoad, LoadSnapshot, Recovery, RungSummary, SignalMetric, Snapshot,
    StepSnapshot, Summary, verdict, warnings,
};

/// It has no clock and does no I/O, and its memory does not grow with the number of operations,
/// except for a history that is to be checked.
pub struct Analysis {
    pub(crate) header: Header,
    pub(crate) timeline: Timeline,
    pub(crate) journal: Journal,
    pub(crate) sources: Sources,
    pub(crate) signals: Vec<Signal>,
    /// One for each load.
    pub(crate) loads: Vec<Load>,
    /// One for each load.
    pub(crate) recoveries: Vec<Recoveries>,
    /// One for each check.
    pub(crate) tallies: Vec<OperationTally>,
    pub(crate) ladders: Vec<Ladder>,
    pub(crate) accesses: Accesses,
    pub(crate) reads: Reads,
    pub(crate) starvation: Starvation,
    pub(crate) buckets: Buckets,
    pub(crate) metadata: Metadata,
    pub(crate) logs: Logs,
    pub(crate) lives: Lives,
    /// Why the rest of the record could not be read.
    pub(crate) damage: Option<String>,
    lags: Latencies,
    /// The harness's CPU seconds and peak resident bytes.
    usage: Option<(f64, u64)>,
}

impl Analysis {
    pub fn new(header: Header) -> Self {
        let recoveries = header.loads.iter().map(|load| {
            let checks = header.checks.iter().filter(|check| covers(check, load));
            Recoveries::new(load, &Vec::from_iter(checks))
        });
        let signals = header.signals.iter();
        Self {
            timeline: Timeline::new(&header),
            journal: Journal::default(),
            sources: Sources::default(),
            signals: signals.map(|spec| Signal::new(spec, &header)).collect(),
            loads: header.loads.iter().map(Load::new).collect(),
            recoveries: recoveries.collect(),
            tallies: header.checks.iter().map(OperationTally::new).collect(),
            ladders: Ladder::all_of(&header),
            accesses: Accesses::default(),
            reads: Reads::default(),
            starvation: Starvation::default(),
            buckets: Buckets::default(),
            metadata: Metadata::default(),
            logs: Logs::default(),
            lives: Lives::default(),
            lags: Latencies::precise(),
            damage: None,
            usage: None,
            header,
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Entries that name a load or a step which the header lacks are left out.
    pub fn push(&mut self, entry: &Entry) {
        match entry {
            Entry::Event { at, event } => self.push_event(*at, event),
            Entry::Operations(batch) => self.push_operations(batch),
        }
    }

    /// The record goes on, but cannot be read. Such a run never passes.
    pub fn end_in_damage(&mut self, why: &ReadError) {
        self.damage = Some(why.to_string());
    }

    fn push_event(&mut self, at: Micros, event: &Event) {
        self.timeline.push(at, event);
        self.metadata.push(event, &self.timeline);
        match event {
            Event::Logged(entry) => return self.logs.push(entry),
            Event::Buckets(states) => {
                return (states.iter()).for_each(|state| self.buckets.push(state, &self.timeline));
            }
            _ => self.lives.push(at, event),
        }
        self.journal
            .push(&self.header, at, self.timeline.phase(), event);
        self.sources.push(at, event);
        self.accesses.push(event);
        self.reads.push(event);
        for signal in &mut self.signals {
            signal.push(at, event, &self.timeline);
        }
        for ladder in &mut self.ladders {
            let totals = || Totals::of(&self.signals, &self.header.nodes, &self.timeline);
            ladder.push_event(at, event, totals);
        }
        match event {
            Event::HarnessUsage {
                cpu_seconds,
                peak_rss_bytes,
            } => self.usage = Some((*cpu_seconds, *peak_rss_bytes)),
            Event::Pressure(pressure) if self.timeline.phase() == Phase::Running => {
                self.starvation.push(at, *pressure);
            }
            Event::LoadActive { load, .. } | Event::Control { load, .. } => {
                if let Some(recoveries) = self.recoveries.get_mut(*load) {
                    recoveries.push_event(at, event);
                }
            }
            _ => {}
        }
    }

    fn push_operations(&mut self, batch: &Operations) {
        let Some(spec) = self.header.loads.get(batch.load) else {
            return;
        };
        let alike = folded(&batch.items);
        for &(operation, times) in &alike {
            self.lags.record_times(operation.lag, times);
            self.timeline.now = self.timeline.now.max(ended(operation));
        }
        self.loads[batch.load].push(batch, &alike, self.timeline.start().unwrap_or(0));
        self.recoveries[batch.load].push(&alike, &self.timeline);
        (self.ladders.iter_mut()).for_each(|ladder| ladder.push_operations(batch));
        for (check, tally) in self.header.checks.iter().zip(&mut self.tallies) {
            if !matches!(
                check.measure,
                Measure::Recovery | Measure::Outage | Measure::Leaderless
            ) && covers(check, spec)
                && let Some(window) = self.timeline.span(&check.over)
            {
                tally.push(batch, &alike, spec.timeout, window);
            }
        }
    }

    /// Known as soon as its anchor has come, so it may lie in the future.
    pub fn moment(&self, moment: &Moment) -> Option<Micros> {
        self.timeline.moment(moment)
    }

    /// A counter's total since set-up ended, or a gauge's present value.
    pub fn signal_total(&self, name: &str) -> Option<f64> {
        self.signal(name)?.value(&Scope::default(), &self.timeline)
    }

    /// The loads for which the latest operation of some stream is bad, while they plan any.
    pub fn failing_loads(&self) -> Vec<String> {
        let loads = self.header.loads.iter().zip(&self.recoveries);
        let failing =
            loads.filter(|(_, it)| it.activity.is_active() && it.failing_for(0).is_some());
        let failing = failing.filter(|_| self.timeline.phase() == Phase::Running);
        failing.map(|(load, _)| load.name.clone()).collect()
    }

    /// A load that is failing. If one `is_patient`, it is also one that has not yet worked for long enough to tell.
    pub fn recovering_load(&self, is_patient: bool) -> Option<String> {
        let mut loads = self.header.loads.iter().zip(&self.recoveries);
        let unsure = loads.find(|(_, it)| {
            let is_open = || {
                it.assess(&Window::default(), &self.timeline)
                    .last()
                    .is_some_and(|it| !it.is_known())
            };
            is_patient && it.activity.is_active() && is_open()
        });
        self.failing_loads()
            .pop()
            .or(unsure.map(|(load, _)| load.name.clone()))
    }

    pub fn steps(&self) -> &[StepSnapshot] {
        &self.timeline.steps
    }

    /// The template of each kind of line that servers have logged since set-up.
    pub fn statements(&self) -> impl Iterator<Item = &str> {
        let start = self.timeline.start().unwrap_or(Micros::MAX);
        let of_servers = self.logs.iter().filter(move |(_, lines)| {
            (lines.iter()).any(|line| line.at >= start && self.lives.0.contains_key(&line.node))
        });
        of_servers.map(|(template, _)| template.text.as_str())
    }

    /// A record of format 1 has none.
    pub fn has_logs(&self) -> bool {
        !self.logs.templates.is_empty()
    }

    /// The first error of a server that is new since set-up, after the server's name.
    pub fn first_server_error(&self) -> Option<String> {
        let errors = self.logs.news(&self.timeline).into_iter();
        let lines = errors
            .filter(|(it, _)| it.level == Level::Error)
            .flat_map(|(_, lines)| lines);
        let of_servers = lines.filter(|line| self.lives.0.contains_key(&line.node));
        let first = of_servers.min_by_key(|line| line.at)?;
        Some(format!("{}: {}", first.node, first.text))
    }

    /// The latest rung of this step's ladder, once it has ended.
    pub fn last_rung(&self, step: &str) -> Option<RungSummary> {
        let ladder = self.ladders.iter().find(|ladder| ladder.step == step)?;
        ladder.rungs.last()?.summary(&ladder.spec)
    }

    pub fn snapshot(&self) -> Snapshot {
        let timeline = &self.timeline;
        let loads = self.header.loads.iter().zip(&self.loads);
        let loads = loads
            .zip(&self.recoveries)
            .map(|((spec, load), recoveries)| LoadSnapshot {
                name: spec.name.clone(),
                client: spec.client.clone(),
                active: recoveries.activity.is_active() && timeline.phase() < Phase::Verifying,
                ops: load.ops.clone(),
                errors: load.error_counts(),
                latency: load.latency_buckets(),
                failing_for: recoveries.failing_for(timeline.end()),
            });
        let signals = self.signals.iter();
        let done = (timeline.phase() == Phase::Done).then(|| self.summary());
        let (buckets, other_buckets) = self.buckets.snapshots();
        Snapshot {
            buckets,
            other_buckets,
            metadata_paths: self.metadata.paths(),
            time: timeline.now,
            phase: timeline.phase(),
            phases: timeline.phases.clone(),
            loads: loads.collect(),
            signals: signals
                .map(|s| s.snapshot(&self.header, timeline))
                .collect(),
            sources: self.sources.iter().map(|s| s.latest.clone()).collect(),
            steps: timeline.steps.clone(),
            recoveries: self.episode_recoveries(),
            harness: self.harness(),
            verdict: done.as_ref().map(|summary| summary.verdict),
            checks: done.map(|summary| summary.checks).unwrap_or_default(),
        }
    }

    /// The result as it would be if the record ended here.
    pub fn summary(&self) -> Summary {
        let (header, timeline) = (&self.header, &self.timeline);
        let (faults, checks) = (self.faults(), check::results(self));
        let problems = verdict::problems(self);
        let confirmed = faults.iter().filter(|fault| fault.confirmed).count();
        let ladders: Vec<_> = self.ladders.iter().map(Ladder::summary).collect();
        let headline = bench::headline(&ladders);
        let (verdict, reason) = verdict::decide(&problems, &checks, confirmed, headline);
        let signals = || self.signals.iter().map(|s| (s.spec.name.clone(), s));
        let loads = self.loads.iter().zip(&header.loads);
        Summary {
            format: FORMAT,
            scenario: header.scenario.clone(),
            seed: header.seed,
            labels: header.labels.clone(),
            system: header.system.clone(),
            other_builds: header.other_builds.clone(),
            clients: header.clients.clone(),
            machine: header.machine.clone(),
            started_unix_micros: header.started_unix_micros,
            duration_seconds: seconds(timeline.duration()),
            command: header.command.clone(),
            verdict,
            reason,
            problems: problems.into_iter().map(|problem| problem.text).collect(),
            warnings: warnings::all(self),
            signals: signals()
                .map(|(name, signal)| (name, signal.summary(&Scope::default(), timeline)))
                .collect(),
            signal_metrics: signals()
                .map(|(name, signal)| (name, SignalMetric::of(&signal.spec)))
                .collect(),
            incomplete_signals: signals()
                .filter_map(|(name, signal)| Some((name, signal.shortfall(timeline)?)))
                .collect(),
            loads: loads.map(|(load, spec)| load.summary(spec)).collect(),
            faults,
            recoveries: self.episode_recoveries(),
            ladders,
            checks,
            writes: self.writes(),
            metadata_paths: self.metadata.paths(),
            logs: self.logs.summaries(timeline),
            small_timeouts: header.small_timeouts.clone(),
            harness: self.harness(),
        }
    }

    pub(crate) fn signal(&self, name: &str) -> Option<&Signal> {
        self.signals.iter().find(|signal| signal.spec.name == name)
    }

    fn faults(&self) -> Vec<FaultSummary> {
        let start = self.timeline.start().unwrap_or(0);
        let faults = self.timeline.steps.iter().filter_map(|step| {
            let time = |mark| Some(seconds(step.marks.get(&mark)?.saturating_sub(start)));
            Some(FaultSummary {
                step: step.name.clone(),
                kind: step.fault.clone()?,
                nodes: step.nodes.clone(),
                confirmed: !step.evidence.is_empty() && step.failure.is_none(),
                evidence: step.evidence.clone(),
                start_seconds: time(Mark::Start),
                end_seconds: time(Mark::End),
            })
        });
        faults.collect()
    }

    /// By episode, and then by load. A benchmark has none, since it overloads the cluster on purpose.
    fn episode_recoveries(&self) -> Vec<Recovery> {
        let timeline = &self.timeline;
        let mut all = Vec::new();
        if !self.ladders.is_empty() {
            return all;
        }
        for (load, recoveries) in self.header.loads.iter().zip(&self.recoveries) {
            let failure = self.journal.client_failure(&load.client);
            all.extend(recoveries.summaries(load, failure, timeline));
        }
        all.sort_by(|a, b| a.start_seconds.total_cmp(&b.start_seconds));
        all
    }

    pub(crate) fn overload(&self) -> Option<String> {
        self.starvation.overload(self.lags.seconds(Stat::P99))
    }

    fn harness(&self) -> HarnessLoad {
        HarnessLoad {
            cpu_seconds: self.usage.map(|(cpu_seconds, _)| cpu_seconds),
            peak_rss_bytes: self.usage.map(|(_, bytes)| bytes),
            lag_seconds_p99: self.lags.seconds(Stat::P99),
            lag_seconds_max: self.lags.seconds(Stat::Max),
        }
    }
}
