//! The open loop: hands operations to the client when they are due, whatever became of earlier
//! ones, ends each by its reply or its deadline, and records them all.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use faultgauge_record::{Clock, Event, Micros, Operations, SHED, Sink};

use super::accesses::Accesses;
use super::attempt::{Attempt, applied_twice, timed_out};
use super::health::{Health, Stream};
use super::ledger::Ledger;
use super::plan::Plan;
use super::reads::Reads;
use super::schedule::Schedule;
use super::session::not_connected;
use super::window::{Ending, Slot, Window};
use crate::pending::Pending;
use crate::{Answer, Arrivals, Capabilities, Client, Failure, OpKind, Reply, Request, Workload};

/// Operations due closer together than this share a poll. The wait is recorded as their lag.
/// Ticks lie on a grid, so that one which comes late does not put off the next, and loads share them.
const TICK: Micros = 500;
/// For a load whose every operation waits longer than this for its batch anyway.
const BATCHED_TICK: Micros = 750;
const RECORD_EVERY: Micros = 100_000;
const MAX_BATCH: usize = 4096;
/// A pacer that is behind catches up in steps, so that the client gets to run in between.
const MAX_PER_POLL: usize = 2048;
/// With this many unanswered, further operations are shed.
pub const MAX_WAITING: usize = 250_000;
/// A poll that comes this late shows that the harness stood still, and so read no reply either.
const STALL: Micros = 100_000;

pub struct Pacer {
    workload: Arc<Workload>,
    /// `None` until it has connected.
    client: Option<Box<dyn Client>>,
    /// Requests that wait for the client to connect.
    unsent: VecDeque<Request>,
    sink: Arc<dyn Sink>,
    clock: Clock,
    timeout: Micros,
    tick: Micros,
    plan: Plan,
    schedule: Schedule,
    window: Window,
    health: Health,
    ledger: Ledger,
    reads: Reads,
    accesses: Option<Accesses>,
    batch: Operations,
    unrecorded: Pending,
    shed: Ending,
    /// How an operation ends at its deadline. One that was never sent is known not to be applied.
    timed_out: Ending,
    started: bool,
    /// Nothing is planned after this time.
    until: Micros,
    stopped: bool,
    idlers: usize,
    next_tick: Micros,
    next_record: Micros,
    /// When it asked to be called again.
    next_poll: Option<Micros>,
}

impl Pacer {
    pub fn new(
        workload: &Arc<Workload>,
        capabilities: &Arc<dyn Capabilities>,
        sink: Arc<dyn Sink>,
    ) -> Self {
        let mut window = Window::default();
        let shed = Failure::refused(SHED, "not sent, because too many operations were waiting");
        let is_batched = capabilities.batches()
            && workload.batch_delay.as_micros() > BATCHED_TICK.into()
            && workload.ops.iter().all(|(op, _)| op.kind == OpKind::Write);
        Self {
            workload: workload.clone(),
            client: None,
            unsent: VecDeque::new(),
            clock: sink.clock(),
            sink,
            timeout: workload.timeout.as_micros() as Micros,
            tick: if is_batched { BATCHED_TICK } else { TICK },
            plan: Plan::new(workload, capabilities),
            schedule: Schedule::new(workload),
            shed: Ending::Failed(window.error_id(&shed.kind)),
            timed_out: Ending::Failed(window.error_id(&not_connected(workload.timeout).kind)),
            window,
            health: Health::new(workload),
            ledger: Ledger::new(workload, capabilities),
            reads: Reads::default(),
            accesses: Accesses::new(workload),
            batch: Operations::default(),
            unrecorded: super::session::pending_for(workload),
            started: false,
            until: Micros::MAX,
            stopped: false,
            idlers: 0,
            next_tick: 0,
            next_record: 0,
            next_poll: None,
        }
    }

    /// The first operation is due now, or at a time that has just passed.
    pub fn start(&mut self, time: Option<Micros>) {
        self.switch(time, |pacer| pacer.started = true);
    }

    pub fn end_at(&mut self, time: Micros) {
        self.until = time;
    }

    /// Hands the client what has waited for it.
    pub fn connected(&mut self, client: Box<dyn Client>) {
        self.retire(self.clock.now());
        let no_answer = timed_out(self.workload.timeout);
        self.timed_out = Ending::Unknown(self.window.error_id(&no_answer.kind));
        self.client = Some(client);
        let waiting = mem::take(&mut self.unsent);
        self.send(waiting.into());
    }

    /// What has waited for this attempt ends with its error.
    pub fn could_not_connect(&mut self, failure: Failure) {
        let refused = true;
        self.take(Reply {
            ids: self.unsent.iter().map(|request| request.id).collect(),
            answer: Answer::Error(Failure { refused, ..failure }),
            arrived: Instant::now(),
        });
        self.unsent.clear();
    }

    pub fn is_connected(&self) -> bool {
        self.client.is_some()
    }

    /// A step drops the data, or one partition of it.
    pub fn data_dropped(&mut self, partition: Option<usize>) {
        self.ledger.drop_below(partition, u64::MAX);
    }

    /// A step has created it anew, so the writes from now on have to last.
    pub fn data_created(&mut self, partition: Option<usize>) {
        if self.ledger.was_dropped(partition) {
            self.ledger.drop_below(partition, self.plan.writes());
        }
    }

    pub fn stop(&mut self) {
        self.switch(None, |pacer| pacer.stopped = true);
    }

    pub fn begin_idle(&mut self) {
        self.switch(None, |pacer| pacer.idlers += 1);
    }

    pub fn end_idle(&mut self) {
        self.switch(None, |pacer| pacer.idlers -= 1);
    }

    pub fn set_rate(&mut self, rate: f64) {
        self.schedule.set_rate(rate);
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn is_drained(&self) -> bool {
        self.stopped && self.is_quiet()
    }

    pub fn is_quiet(&self) -> bool {
        self.window.is_empty() && self.batch.items.is_empty()
    }

    /// What the control client should try, if anything: the same as the stream that has been
    /// failing longest.
    pub fn control_attempt(&self) -> Option<Attempt> {
        let stream = self.health.failing_longest().filter(|_| self.is_active())?;
        Some(Attempt {
            key: self.reads.failed_key(stream),
            ..Attempt::on(stream.op, stream.bucket)
        })
    }

    pub fn send_unrecorded(
        &mut self,
        mut request: Request,
    ) -> impl Future<Output = Vec<Option<Answer>>> + use<> {
        request.id = self.window.next_id();
        self.window.skip();
        let answer = (self.unrecorded).expect(request.id..request.id + 1, request.deadline);
        self.send(vec![request]);
        answer
    }

    pub fn take(&mut self, reply: Reply) {
        let arrived = reply.arrived.duration_since(self.clock.instant(0));
        let arrived = arrived.as_micros() as Micros;
        self.notice_stall(arrived);
        for id in reply.ids {
            if let Some(slot) = self.window.awaited(id) {
                let deadline = slot.planned + self.timeout;
                let ending = if arrived < deadline {
                    (self.accesses.iter_mut()).for_each(|it| it.note_answer(id, &reply.answer));
                    if let Answer::Value(value) = &reply.answer {
                        let (value, writes) = (value.as_deref(), self.plan.writes());
                        (self.reads).answer(id, slot.bucket, value, &self.ledger, writes);
                    }
                    self.ending(id, slot.op, &reply.answer)
                } else {
                    self.timed_out
                };
                self.end(id, slot, arrived.min(deadline), ending);
            } else {
                self.unrecorded.answer([(id, reply.answer.clone())]);
            }
        }
    }

    /// Does what is due, and says when to call again.
    pub fn poll(&mut self) -> Option<Instant> {
        let now = self.clock.now();
        self.notice_stall(now);
        self.retire(now);
        if now > self.until {
            self.stop();
        }
        if self.is_active() && now >= self.next_tick && self.is_due(now) {
            self.send_due(now);
            let hurries = self.is_due(now) || (self.is_closed_loop() && self.health.is_well());
            self.next_tick = if hurries {
                now
            } else {
                (now + 1).next_multiple_of(self.tick)
            };
        }
        if now >= self.next_record || (self.stopped && self.window.is_empty()) {
            self.record(now);
            self.next_record = now + RECORD_EVERY;
        }
        // Time-outs are noticed on these polls too. Their recorded time is still the deadline.
        let send = (self.is_active() && self.room() > 0).then(|| self.schedule.next());
        let times = [
            send.map(|time| time.max(self.next_tick)),
            (!self.is_quiet()).then_some(self.next_record),
        ];
        self.next_poll = times.into_iter().flatten().min().map(|next| next.max(now));
        Some(self.clock.instant(self.next_poll?))
    }

    /// The time counts as lag for all that were waiting, lest the server be blamed for it.
    fn notice_stall(&mut self, now: Micros) {
        if let Some(asked) = self.next_poll.take_if(|asked| now > *asked + STALL) {
            self.window.hold_up(now - asked);
        }
    }

    fn is_closed_loop(&self) -> bool {
        matches!(self.workload.shape.arrivals, Arrivals::Closed(_))
    }

    /// How many operations one poll may plan.
    fn room(&self) -> usize {
        let Arrivals::Closed(in_flight) = self.workload.shape.arrivals else {
            return MAX_PER_POLL;
        };
        // One slow operation keeps all later ones in the window.
        let in_window = MAX_WAITING.saturating_sub(self.window.len());
        let in_flight = in_flight.saturating_sub(self.window.waiting());
        in_flight.min(in_window).min(MAX_PER_POLL)
    }

    fn is_active(&self) -> bool {
        self.started && !self.stopped && self.idlers == 0
    }

    fn is_due(&self, now: Micros) -> bool {
        self.schedule.next() <= now.min(self.until) && self.room() > 0
    }

    fn switch(&mut self, since: Option<Micros>, change: impl FnOnce(&mut Self)) {
        let was_active = self.is_active();
        change(self);
        let active = self.is_active();
        if active == was_active {
            return;
        }
        let now = self.clock.now();
        let load = self.workload.index;
        self.sink.event(Event::LoadActive { load, active });
        if active {
            self.schedule.resume(since.unwrap_or(self.clock.now()));
        }
        // What a late pacer still owes must not vanish from the record.
        while !active && !self.is_closed_loop() && self.is_due(now) {
            self.send_due(now);
        }
    }

    fn send_due(&mut self, until: Micros) {
        let now = self.clock.now();
        let room = self.room();
        let (mut requests, mut until) = (Vec::new(), until);
        if self.is_closed_loop() {
            self.schedule.resume(now);
            until = now;
            requests.reserve(room);
        }
        let until = until.min(self.until);
        let mut deadline_of = (0, self.clock.instant(0));
        for _ in 0..room {
            let planned = self.schedule.next();
            if planned > until {
                break;
            }
            if !self.is_closed_loop() {
                self.schedule.advance();
            }
            let (id, deadline) = (self.window.next_id(), planned + self.timeout);
            if deadline_of.0 != deadline {
                deadline_of = (deadline, self.clock.instant(deadline));
            }
            let mut request = self.plan.next_request(id, deadline_of.1);
            (self.accesses.iter_mut()).for_each(|it| it.send(&mut request, now));
            match self.kind(request.op) {
                OpKind::Read => {
                    (self.reads).send(&request, self.plan.place_of_read(id), &self.ledger)
                }
                kind if kind.changes_a_key() => self.ledger.expect(request.op, request.stamp),
                _ => {}
            }
            let overlap = request.stamp.saturating_sub(self.ledger.writes());
            let overlap = u32::try_from(overlap).unwrap_or(u32::MAX);
            self.window.push(&request, planned, now, overlap);
            if self.window.waiting() <= MAX_WAITING && now < deadline {
                requests.push(request);
            } else if let Some(slot) = self.window.awaited(id) {
                self.end(id, slot, now, self.shed);
            }
        }
        self.send(requests);
    }

    fn send(&mut self, requests: Vec<Request>) {
        match &mut self.client {
            _ if requests.is_empty() => {}
            Some(client) => client.send(requests),
            None => self.unsent.extend(requests),
        }
    }

    fn kind(&self, op: u8) -> &OpKind {
        &self.workload.ops[usize::from(op)].0.kind
    }

    fn ending(&mut self, id: u64, op: u8, answer: &Answer) -> Ending {
        match answer {
            Answer::Done | Answer::Value(_) => {
                if *self.kind(op) == OpKind::Create {
                    self.plan.created(op, id);
                }
                Ending::Ok
            }
            Answer::Mismatch => Ending::Declined,
            Answer::Exists => Ending::Unknown(self.window.error_id(&applied_twice().kind)),
            Answer::Error(failure) if failure.refused || !self.kind(op).mutates() => {
                Ending::Failed(self.window.error_id(&failure.kind))
            }
            Answer::Error(failure) => Ending::Unknown(self.window.error_id(&failure.kind)),
        }
    }

    fn end(&mut self, id: u64, Slot { op, bucket, .. }: Slot, at: Micros, ending: Ending) {
        self.window.end(id, at, ending);
        (self.accesses.iter_mut()).for_each(|it| it.end(id, at, ending));
        let good = matches!(ending, Ending::Ok | Ending::Declined);
        self.health.note(Stream { op, bucket }, good, at);
        if !good {
            self.reads.fail(id, Stream { op, bucket });
        }
    }

    /// Takes ended and overdue operations off the front of the window.
    fn retire(&mut self, now: Micros) {
        let instant = self.clock.instant(now);
        let overdue = self.unsent.iter().take_while(|it| it.deadline <= instant);
        self.unsent.drain(..overdue.count());
        loop {
            if let Some((id, slot)) = self.window.oldest_awaited()
                && slot.planned + self.timeout <= now
            {
                self.end(id, slot, slot.planned + self.timeout, self.timed_out);
            }
            let Some((slot, ending)) = self.window.retire(&mut self.batch) else {
                return;
            };
            if self.kind(slot.op).changes_a_key() {
                self.ledger
                    .push(ending.of_a_write(), slot.overlap, slot.planned);
                self.reads.write_ended(&self.ledger);
            }
            if self.batch.items.len() >= MAX_BATCH {
                self.record(now);
            }
        }
    }

    fn record(&mut self, now: Micros) {
        let is_last = self.stopped && self.window.is_empty();
        if let Some(event) = self.reads.report(self.workload.index, now, is_last) {
            self.sink.event(event);
        }
        if let Some(event) = self.accesses.as_mut().and_then(Accesses::take) {
            self.sink.event(event);
        }
        if !self.batch.items.is_empty() {
            let mut batch = mem::take(&mut self.batch);
            self.batch.items.reserve(batch.items.len());
            batch.load = self.workload.index;
            self.sink.operations(batch);
        }
    }
}
