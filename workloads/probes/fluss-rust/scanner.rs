//! Polls one log scanner for as long as its client lives, and passes on whatever it returns. It never
//! seeks, subscribes again or replaces the scanner, which would hide a stuck one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fluss::client::{FlussAdmin, FlussTable, LogScanner};
use fluss::error::{Error, Result};
use fluss::metadata::TableInfo;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;

use crate::cells;
use crate::output::{failure, say};

const POLL: Duration = Duration::from_millis(50);
const AFTER_ERROR: Duration = Duration::from_millis(100);
/// By their codes.
const CHANGES: [&str; 5] = [
    "append",
    "insert",
    "update-before",
    "update-after",
    "delete",
];

#[derive(Deserialize)]
pub struct Subscription {
    pub client: u64,
    partition: Option<String>,
    bucket: i32,
    offset: i64,
}

pub struct Scanner {
    client: u64,
    scanner: LogScanner,
    table: TableInfo,
    admin: Arc<FlussAdmin>,
    partitions: HashMap<i64, String>,
}

impl Scanner {
    pub fn new(client: u64, table: &FlussTable<'_>, admin: Arc<FlussAdmin>) -> Result<Self> {
        let (scanner, table) = (
            table.new_scan().create_log_scanner()?,
            table.get_table_info().clone(),
        );
        Ok(Self {
            client,
            scanner,
            table,
            admin,
            partitions: HashMap::new(),
        })
    }

    pub async fn run(mut self, mut subscriptions: UnboundedReceiver<Subscription>) {
        let (mut wanted, mut is_subscribed) = (Vec::new(), false);
        loop {
            wanted.extend(std::iter::from_fn(|| subscriptions.try_recv().ok()));
            // One that fails stays wanted, and does not hold up the others.
            for one in std::mem::take(&mut wanted) {
                match self.subscribe(&one).await {
                    Ok(()) => is_subscribed = true,
                    Err(error) => {
                        self.report(error).await;
                        wanted.push(one);
                    }
                }
            }
            if !is_subscribed {
                sleep(POLL).await;
            } else if let Err(error) = self.poll().await {
                self.report(error).await;
            }
        }
    }

    async fn subscribe(&mut self, wanted: &Subscription) -> Result<()> {
        let Some(name) = &wanted.partition else {
            return self.scanner.subscribe(wanted.bucket, wanted.offset).await;
        };
        if !self.partitions.values().any(|it| it == name) {
            let all = self
                .admin
                .list_partition_infos(&self.table.table_path)
                .await?;
            self.partitions.extend(
                all.iter()
                    .map(|it| (it.get_partition_id(), it.get_partition_name())),
            );
        }
        let id = self.partitions.iter().find(|(_, own)| *own == name);
        let (id, _) = id.ok_or_else(|| Error::partition_not_exist(name))?;
        self.scanner
            .subscribe_partition(*id, wanted.bucket, wanted.offset)
            .await
    }

    async fn poll(&self) -> Result<()> {
        for (bucket, records) in self.scanner.poll(POLL).await?.records_by_buckets() {
            let partition = bucket
                .partition_id()
                .and_then(|id| self.partitions.get(&id));
            // Even with the largest values, a line stays below the longest that the harness reads.
            for records in records.chunks(4) {
                let mut rows = Vec::new();
                for record in records {
                    let change = CHANGES[usize::from(record.change_type().to_byte_value())];
                    rows.push(json!({"offset": record.offset(), "change": change, "row": cells::json(self.table.row_type(), record.row())?}));
                }
                say(
                    json!({"type": "rows", "client": self.client, "partition": partition, "bucket": bucket.bucket_id(), "rows": rows}),
                );
            }
        }
        Ok(())
    }

    async fn report(&self, error: Error) {
        say(failure("scan-failed", self.client, &error));
        sleep(AFTER_ERROR).await;
    }
}
