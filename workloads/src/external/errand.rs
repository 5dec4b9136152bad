//! Asks a probe to do a chore, and waits for its answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use faultgauge_record::TIMEOUT;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout_at;

use crate::{Answer, Client, Failure, LogEnds, Reply, Request};

#[async_trait]
impl LogEnds for Errand {
    async fn end_of(&self, bucket: u16, deadline: Instant) -> Result<u64, Failure> {
        json_in(self.ask(Some(bucket), deadline).await?)
    }
}

pub(super) fn no_answer() -> Failure {
    Failure::unknown(TIMEOUT, "the probe did not answer")
}

pub(super) fn json_in<T: DeserializeOwned>(answer: Answer) -> Result<T, Failure> {
    let value = match answer {
        Answer::Value(Some(value)) => value,
        _ => Vec::new(),
    };
    serde_json::from_slice(&value).map_err(|error| Failure::refused("unexpected-response", error))
}

/// A client that has one chore, which several tasks may ask for at once.
pub(super) struct Errand {
    state: Arc<Mutex<Asked>>,
    listener: JoinHandle<()>,
}

struct Asked {
    client: Box<dyn Client>,
    next_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
}

impl Errand {
    pub fn new(client: Box<dyn Client>, mut arriving: mpsc::UnboundedReceiver<Reply>) -> Self {
        let state = Arc::new(Mutex::new(Asked {
            client,
            next_id: 0,
            waiting: HashMap::new(),
        }));
        let shared = Arc::clone(&state);
        let listener = tokio::spawn(async move {
            while let Some(reply) = arriving.recv().await {
                let waiting = &mut shared.lock().expect("no holder panics").waiting;
                for asker in reply.ids.iter().filter_map(|id| waiting.remove(id)) {
                    // It may have given up.
                    let _ = asker.send(reply.answer.clone());
                }
            }
        });
        Self { state, listener }
    }

    pub async fn ask(&self, bucket: Option<u16>, deadline: Instant) -> Result<Answer, Failure> {
        let (asker, answer) = oneshot::channel();
        {
            let state = &mut *self.state.lock().expect("no holder panics");
            let id = state.next_id;
            state.next_id += 1;
            state.waiting.retain(|_, asker| !asker.is_closed());
            state.waiting.insert(id, asker);
            state.client.send(vec![Request {
                id,
                bucket,
                ..Request::bare(0, deadline)
            }]);
        }
        match timeout_at(deadline.into(), answer).await {
            Ok(Ok(Answer::Error(failure))) => Err(failure),
            Ok(Ok(answer)) => Ok(answer),
            _ => Err(no_answer()),
        }
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
