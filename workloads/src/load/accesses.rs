//! Keeps the values that a load's operations wrote and found, which the pacer has no use for.

use std::collections::HashMap;
use std::sync::Arc;

use faultgauge_record::{Access, Call, Event, Micros, Outcome};

use super::window::Ending;
use crate::stored::Stored;
use crate::{Answer, OpKind, Request, Workload};

pub struct Accesses {
    workload: Arc<Workload>,
    /// By request id.
    open: HashMap<u64, Access>,
    ended: Vec<Access>,
    /// By key: the value last seen there, which a compare-and-set then expects.
    latest: HashMap<u64, u64>,
}

impl Accesses {
    /// `None` for a load that needs none kept.
    pub fn new(workload: &Arc<Workload>) -> Option<Self> {
        (workload.shape.keeps_history || workload.plans(&OpKind::Cas)).then(|| Self {
            workload: workload.clone(),
            open: HashMap::new(),
            ended: Vec::new(),
            latest: HashMap::new(),
        })
    }

    /// Also tells a compare-and-set what to expect.
    pub fn send(&mut self, request: &mut Request, now: Micros) {
        let (key, new) = (request.key, request.stamp);
        let call = match self.workload.ops[usize::from(request.op)].0.kind {
            OpKind::Read => Call::Read(None),
            OpKind::Write => Call::Write(new),
            OpKind::Cas => {
                let old = self.latest.get(&key).copied().unwrap_or(Call::GARBLED);
                request.expected = old;
                Call::Cas { old, new }
            }
            _ => return,
        };
        let access = Access {
            key,
            call,
            outcome: Outcome::Unknown,
            sent: now,
            ended: now,
        };
        self.open.insert(request.id, access);
    }

    pub fn note_answer(&mut self, id: u64, answer: &Answer) {
        if let (Some(access), Answer::Value(Some(value))) = (self.open.get_mut(&id), answer) {
            let stamp = self.workload.stamp_of(Stored::parse(value).value);
            access.call = Call::Read(Some(stamp.unwrap_or(Call::GARBLED)));
        }
    }

    pub fn end(&mut self, id: u64, at: Micros, ending: Ending) {
        let Some(mut access) = self.open.remove(&id) else {
            return;
        };
        access.ended = at.max(access.sent);
        access.outcome = ending.of_a_write();
        if let Call::Read(Some(value)) | Call::Write(value) | Call::Cas { new: value, .. } =
            access.call
            && ending == Ending::Ok
        {
            self.latest.insert(access.key, value);
        }
        if self.workload.shape.keeps_history {
            self.ended.push(access);
        }
    }

    /// Those that have ended since the last call.
    pub fn take(&mut self) -> Option<Event> {
        let accesses = std::mem::take(&mut self.ended);
        (!accesses.is_empty()).then_some(Event::Accessed(accesses))
    }
}
