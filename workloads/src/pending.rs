//! Matches replies to the callers that wait for them: for all requests but those that are paced.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio::time::timeout_at;

use crate::{Answer, Client, Request};

#[derive(Debug, Clone)]
pub(crate) struct Pending {
    /// By the id of their first request.
    callers: Arc<Mutex<BTreeMap<u64, Caller>>>,
    longest_value: usize,
}

/// Waits for requests with consecutive ids.
#[derive(Debug)]
struct Caller {
    answers: Vec<Option<Answer>>,
    missing: usize,
    /// Dropped once none is missing.
    waiting: Option<oneshot::Sender<()>>,
}

/// Forgets a caller that has given up.
struct Place(Pending, u64);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.callers().remove(&self.1);
    }
}

impl Pending {
    /// Thousands of answers may be kept at once, so a longer value than this is cut.
    pub fn new(longest_value: usize) -> Self {
        Self {
            callers: Arc::default(),
            longest_value,
        }
    }

    /// Call it before the requests are sent. It gives the answer to each that has one by the deadline.
    pub fn expect(
        &self,
        ids: Range<u64>,
        deadline: Instant,
    ) -> impl Future<Output = Vec<Option<Answer>>> + use<> {
        let ((waiting, answered), missing) = (oneshot::channel(), (ids.end - ids.start) as usize);
        let caller = Caller {
            answers: vec![None; missing],
            missing,
            waiting: Some(waiting),
        };
        self.callers().insert(ids.start, caller);
        let place = Place(self.clone(), ids.start);
        async move {
            // Either way, the answers say which are missing.
            let _ = timeout_at(deadline.into(), answered).await;
            let Place(pending, first_id) = &place;
            let caller = pending.callers().remove(first_id);
            caller.expect("only its place removes it").answers
        }
    }

    /// Takes answers by the ids of their requests. Only the first answer to a request counts.
    pub fn answer(&self, answers: impl IntoIterator<Item = (u64, Answer)>) {
        let mut callers = self.callers();
        for (id, mut answer) in answers {
            if let Some((first_id, caller)) = callers.range_mut(..=id).next_back()
                && let Some(slot @ None) = caller.answers.get_mut((id - first_id) as usize)
            {
                if let Answer::Value(Some(value)) = &mut answer {
                    value.truncate(self.longest_value);
                    value.shrink_to(self.longest_value);
                }
                *slot = Some(answer);
                caller.missing -= 1;
                caller.waiting.take_if(|_| caller.missing == 0);
            }
        }
    }

    fn callers(&self) -> MutexGuard<'_, BTreeMap<u64, Caller>> {
        self.callers.lock().expect("no holder panics")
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
