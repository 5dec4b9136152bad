//! One connection, on a runtime of its own. Ending that runtime ends all that the client still tries.

use std::collections::BTreeMap;

use fluss::client::FlussConnection;
use fluss::config::Config;
use fluss::error::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::calls::{Calls, Data, Request};
use crate::output::{failure, say, unsupported};
use crate::scanner::{Scanner, Subscription};

const ON_TABLES: [&str; 8] = [
    "put",
    "update",
    "delete",
    "append",
    "lookup",
    "prefix-lookup",
    "scan",
    "changelog",
];

#[derive(Deserialize)]
pub struct Open {
    pub client: u64,
    bootstrap: Vec<String>,
    ops: Vec<String>,
    data: Option<Data>,
    acks: i32,
    batch_delay_ms: u64,
    config: BTreeMap<String, String>,
    auth: Option<Auth>,
}

#[derive(Deserialize)]
struct Auth {
    user: String,
    password: String,
}

pub struct Client {
    runtime: Runtime,
    requests: UnboundedSender<Request>,
    subscriptions: UnboundedSender<Subscription>,
}

impl Client {
    pub fn open(open: Open) -> std::io::Result<Self> {
        // A write blocks its thread while the client's buffer is full.
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let ((requests, requested), (subscriptions, subscribed)) =
            (unbounded_channel(), unbounded_channel());
        runtime.spawn(async move {
            if let Err(error) = open.serve(requested, subscribed).await {
                say(failure("open-failed", open.client, &error));
            }
        });
        Ok(Self {
            runtime,
            requests,
            subscriptions,
        })
    }

    pub fn submit(&self, request: Request) {
        self.requests
            .send(request)
            .expect("the client has not panicked");
    }

    pub fn subscribe(&self, wanted: Subscription) {
        self.subscriptions
            .send(wanted)
            .expect("the scanner has not panicked");
    }

    pub fn close(self) {
        self.runtime.shutdown_background();
    }
}

impl Open {
    /// Fails only while it opens.
    async fn serve(
        &self,
        mut requests: UnboundedReceiver<Request>,
        wanted: UnboundedReceiver<Subscription>,
    ) -> Result<()> {
        let has = |ops: &[&str]| self.ops.iter().any(|op| ops.contains(&op.as_str()));
        let data = self.data.clone().unwrap_or_default();
        let connection = FlussConnection::new(self.settings()?).await?;
        // The writers of one connection cannot mix whole rows with parts of rows.
        let second = match has(&["update"]) && has(&["put", "delete"]) {
            true => Some(FlussConnection::new(self.settings()?).await?),
            false => None,
        };
        // Fetching a table refreshes the connection's metadata, which would hide a stale cache.
        let mut tables = Vec::new();
        for connection in [&connection]
            .into_iter()
            .chain(&second)
            .filter(|_| has(&ON_TABLES))
        {
            tables.push(connection.get_table(&data.path()).await?);
        }
        if has(&["scan", "changelog"]) {
            tokio::spawn(
                Scanner::new(self.client, &tables[0], connection.get_admin()?)?.run(wanted),
            );
        }
        let calls = Calls::new(&self.ops, data, connection.get_admin()?, tables)?;
        say(json!({"type": "opened", "client": self.client}));
        while let Some(request) = requests.recv().await {
            calls.start(request);
        }
        Ok(())
    }

    /// A load's `config` names fields of the client's `Config`.
    fn settings(&self) -> Result<Config> {
        let own = Config {
            bootstrap_servers: self.bootstrap.join(","),
            // The default of two minutes would outlast most runs.
            connect_timeout_ms: 2000,
            writer_acks: if self.acks == -1 {
                "all".to_owned()
            } else {
                self.acks.to_string()
            },
            writer_enable_idempotence: self.acks == -1,
            writer_batch_timeout_ms: self.batch_delay_ms.max(1) as i64,
            ..Config::default()
        };
        let mut all = json!(own);
        all["security_sasl_password"] = json!(self.auth.as_ref().map_or("", |it| &it.password));
        if let Some(auth) = &self.auth {
            (all["security_protocol"], all["security_sasl_username"]) =
                (json!("sasl"), json!(auth.user));
        }
        for (name, text) in &self.config {
            let field = all
                .get_mut(name)
                .ok_or_else(|| unsupported(format!("fluss-rs has no setting `{name}`")))?;
            *field = match field {
                Value::String(_) => json!(text),
                _ => serde_json::from_str(text)
                    .map_err(|why| unsupported(format!("`{name}`: {why}")))?,
            };
        }
        serde_json::from_value(all).map_err(unsupported)
    }
}
