//! Matches replies to the callers that wait for them: for all requests but those that are paced.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio::time::timeout_at;

use crate::{Answer, Client, Request};

#[derive(Debug, Clone)]
pub(crate) struct Pending {
    waiting: Arc<Mutex<HashMap<u64, oneshot::Sender<Answer>>>>,
    longest_value: usize,
}

impl Pending {
    /// Thousands of answers may be kept at once, so a longer value than this is cut.
    pub fn new(longest_value: usize) -> Self {
        Self {
            waiting: Arc::default(),
            longest_value,
        }
    }

    /// Call it before the requests are sent. It gives the answer to each that has one by the deadline.
    pub fn expect(
        &self,
        ids: Range<u64>,
        deadline: Instant,
    ) -> impl Future<Output = Vec<Option<Answer>>> + use<> {
        let mut waiting = self.waiting();
        waiting.retain(|_, caller| !caller.is_closed());
        let receivers = Vec::from_iter(ids.map(|id| {
            let (caller, receiver) = oneshot::channel();
            waiting.insert(id, caller);
            receiver
        }));
        async move {
            let mut answers = Vec::with_capacity(receivers.len());
            for mut receiver in receivers {
                // A time-out alone could miss an answer that is there, once the task is out of budget.
                let answer = timeout_at(deadline.into(), &mut receiver).await;
                answers.push(answer.map_or_else(|_| receiver.try_recv().ok(), Result::ok));
            }
            answers
        }
    }

    /// Only the first answer to a request counts.
    pub fn answer(&self, id: u64, answer: &Answer) {
        if let Some(caller) = self.waiting().remove(&id) {
            // The caller may have given up.
            let _ = caller.send(match answer {
                Answer::Value(Some(value)) => {
                    Answer::Value(Some(value[..value.len().min(self.longest_value)].to_vec()))
                }
                other => other.clone(),
            });
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Answer>>> {
        self.waiting.lock().expect("no holder panics")
    }
}

/// A client outside any load, which several tasks may ask at once.
pub(crate) struct Session {
    /// With the next request's id.
    client: Mutex<(Box<dyn Client>, u64)>,
    pending: Pending,
}

impl Session {
    /// The client's replies have to go to `pending`.
    pub fn new(client: Box<dyn Client>, pending: Pending) -> Self {
        let client = Mutex::new((client, 0));
        Self { client, pending }
    }

    /// Numbers and sends requests, and gives the answer to each that had one by the last deadline.
    pub async fn ask(&self, mut requests: Vec<Request>) -> Vec<Option<Answer>> {
        let Some(deadline) = requests.iter().map(|request| request.deadline).max() else {
            return Vec::new();
        };
        let answers = {
            let (client, next_id) = &mut *self.client.lock().expect("no holder panics");
            let ids = *next_id..*next_id + requests.len() as u64;
            *next_id = ids.end;
            (requests.iter_mut().zip(ids.clone())).for_each(|(request, id)| request.id = id);
            let answers = self.pending.expect(ids, deadline);
            client.send(requests);
            answers
        };
        answers.await
    }
}
