//! Shares a load's operations among several clients, each on a thread of its own.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};

use crate::{Bootstrap, Client, Driver, Failure, Replies, Request, Workload};

/// Opens as many clients of a driver as the workload has threads.
pub(crate) struct Spread(pub Arc<dyn Driver>);

type Lane = mpsc::UnboundedSender<Vec<Request>>;

#[async_trait]
impl Driver for Spread {
    async fn connect(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Box<dyn Client>, Failure> {
        if workload.shape.threads == 1 {
            return self.0.connect(workload, bootstrap, replies).await;
        }
        let open = |_| self.open_lane(workload.clone(), bootstrap.clone(), replies.clone());
        let lanes = try_join_all((0..workload.shape.threads).map(open)).await?;
        Ok(Box::new(Lanes(lanes)))
    }
}

impl Spread {
    /// The thread ends with its lane.
    async fn open_lane(
        &self,
        workload: Arc<Workload>,
        bootstrap: Bootstrap,
        replies: Replies,
    ) -> Result<Lane, Failure> {
        let no_thread = |error: std::io::Error| Failure::refused("no-thread", error);
        let (lane, mut queue) = mpsc::unbounded_channel();
        let (tell, connected) = oneshot::channel();
        let driver = self.0.clone();
        let serve = async move {
            let mut client = driver.connect(workload, bootstrap, replies).await;
            // The caller may have given up.
            let _ = tell.send(client.as_ref().map(drop).map_err(Failure::clone));
            while let (Ok(client), Some(requests)) = (&mut client, queue.recv().await) {
                client.send(requests);
            }
        };
        let run = move || {
            let runtime = Builder::new_current_thread().enable_all().build();
            runtime.map(|runtime| runtime.block_on(serve))
        };
        let thread = std::thread::Builder::new().name("client".to_owned());
        thread.spawn(run).map_err(no_thread)?;
        let ended = |_| no_thread(std::io::Error::other("a client's thread did not start"));
        connected.await.map_err(ended)?.map(|()| lane)
    }
}

struct Lanes(Vec<Lane>);

impl Client for Lanes {
    /// A bucket stays with one client, which keeps its batches full and its writes in order.
    fn send(&mut self, requests: Vec<Request>) {
        let mut shares = vec![Vec::new(); self.0.len()];
        for request in requests {
            let turn = request.bucket.map_or(request.id as usize, usize::from);
            shares[turn % self.0.len()].push(request);
        }
        for (lane, share) in self.0.iter().zip(shares) {
            if !share.is_empty() {
                lane.send(share).expect("a thread outlives its lane");
            }
        }
    }
}
