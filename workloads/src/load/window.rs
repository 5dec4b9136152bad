//! The operations between planning and recording. They end in any order and leave in planned
//! order, so the window holds at most one time-out's worth of them.

use std::collections::VecDeque;
use std::sync::Arc;

use faultgauge_record::{ErrorKind, Micros, Operation, Operations, Outcome};

use crate::Request;

/// Bounds what a client that makes up a name for each error can cost.
const MAX_ERROR_KINDS: usize = 256;

#[derive(Debug, Clone, Copy)]
pub struct Slot {
    pub planned: Micros,
    pub op: u8,
    pub bucket: Option<u16>,
    /// For a write: how many earlier writes were still in the window when it was sent.
    pub overlap: u32,
    lag: u32,
    latency: u32,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Ended(Ending),
    /// The id went to a request that is not part of the load.
    Unrecorded,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Ok,
    /// It was answered as it should be, and stored nothing.
    Declined,
    Failed(ErrorId),
    Unknown(ErrorId),
}

impl Ending {
    /// Whether the value that the operation carried was stored.
    pub fn of_a_write(self) -> Outcome {
        match self {
            Self::Ok => Outcome::Ok,
            Self::Declined | Self::Failed(_) => Outcome::Failed,
            Self::Unknown(_) => Outcome::Unknown,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ErrorId(u16);

#[derive(Default)]
pub struct Window {
    first_id: u64,
    slots: VecDeque<Slot>,
    waiting: usize,
    errors: Vec<Arc<ErrorKind>>,
}

impl Window {
    pub fn next_id(&self) -> u64 {
        self.first_id + self.slots.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Adds to the lag of every operation that has not ended.
    pub fn hold_up(&mut self, time: Micros) {
        for slot in self.slots.iter_mut().filter(|s| s.state == State::Waiting) {
            slot.lag = slot.lag.saturating_add(span(0, time));
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// The latest error of a name stands for them all, so a batch's example is of its own time.
    pub fn error_id(&mut self, kind: &Arc<ErrorKind>) -> ErrorId {
        let known = self.errors.iter().position(|known| known.name == kind.name);
        let index = known.unwrap_or(self.errors.len().min(MAX_ERROR_KINDS));
        let kind = match index {
            MAX_ERROR_KINDS => Arc::new(ErrorKind {
                name: "other".to_owned(),
                example: format!("{}: {}", kind.name, kind.example),
            }),
            _ => kind.clone(),
        };
        match self.errors.get_mut(index) {
            Some(known) => *known = kind,
            None => self.errors.push(kind),
        }
        ErrorId(index as u16)
    }

    pub fn push(&mut self, request: &Request, planned: Micros, sent: Micros, overlap: u32) {
        self.waiting += 1;
        self.slots.push_back(Slot {
            planned,
            op: request.op,
            bucket: request.bucket,
            overlap,
            lag: span(planned, sent),
            latency: 0,
            state: State::Waiting,
        });
    }

    /// Uses up an id.
    pub fn skip(&mut self) {
        self.slots.push_back(Slot {
            planned: 0,
            op: 0,
            bucket: None,
            overlap: 0,
            lag: 0,
            latency: 0,
            state: State::Unrecorded,
        });
    }

    /// The operation with this id, if it has not ended.
    pub fn awaited(&self, id: u64) -> Option<Slot> {
        let slot = self.slots.get(id.checked_sub(self.first_id)? as usize)?;
        (slot.state == State::Waiting).then_some(*slot)
    }

    /// The oldest operation and its id, if it has not ended.
    pub fn oldest_awaited(&self) -> Option<(u64, Slot)> {
        Some((self.first_id, self.awaited(self.first_id)?))
    }

    /// Ends an awaited operation.
    pub fn end(&mut self, id: u64, at: Micros, ending: Ending) {
        let slot = &mut self.slots[(id - self.first_id) as usize];
        slot.latency = span(slot.planned, at);
        slot.lag = slot.lag.min(slot.latency);
        slot.state = State::Ended(ending);
        self.waiting -= 1;
    }

    /// Moves the oldest operation into `batch`, if it has ended.
    pub fn retire(&mut self, batch: &mut Operations) -> Option<(Slot, Ending)> {
        let (slot, ending) = loop {
            let slot = *self.slots.front()?;
            if slot.state == State::Waiting {
                return None;
            }
            self.slots.pop_front();
            self.first_id += 1;
            if let State::Ended(ending) = slot.state {
                break (slot, ending);
            }
        };
        let (outcome, error) = match ending {
            Ending::Ok | Ending::Declined => (Outcome::Ok, None),
            Ending::Failed(error) => (Outcome::Failed, Some(error)),
            Ending::Unknown(error) => (Outcome::Unknown, Some(error)),
        };
        let error = error.map(|ErrorId(index)| {
            let kind = &self.errors[usize::from(index)];
            let listed = batch.errors.iter().position(|it| it.name == kind.name);
            listed.unwrap_or_else(|| {
                batch.errors.push(ErrorKind::clone(kind));
                batch.errors.len() - 1
            }) as u16
        });
        batch.items.push(Operation {
            planned: slot.planned,
            lag: slot.lag,
            latency: slot.latency,
            op: slot.op,
            bucket: slot.bucket,
            outcome,
            error,
        });
        Some((slot, ending))
    }
}

fn span(from: Micros, to: Micros) -> u32 {
    u32::try_from(to.saturating_sub(from)).unwrap_or(u32::MAX)
}
