//! Each operation as the one call that an application would make, with no retry added.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use fluss::client::{AppendWriter, FlussAdmin, FlussTable, UpsertWriter};
use fluss::error::{Error, Result};
use fluss::metadata::{
    BucketStatsRequest, DataTypes, GoalType, PartitionSpec, Schema, TableDescriptor, TablePath,
};
use fluss::row::GenericRow;
use fluss::rpc::FlussError;
use fluss::rpc::message::OffsetSpec;
use nix::time::ClockId;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cells;
use crate::output::{failure, say, unsupported};

#[derive(Deserialize)]
pub struct Request {
    pub client: u64,
    id: u64,
    op: String,
    deadline_monotonic_ms: u64,
    key: Option<u64>,
    value: Option<String>,
    row: Option<Value>,
    partition: Option<String>,
    #[serde(default)]
    bucket: i32,
    #[serde(default)]
    name: String,
}

#[derive(Clone, Default, Deserialize)]
pub struct Data {
    name: String,
    database: Option<String>,
    buckets: i32,
    replicas: u16,
    partitions: Option<Vec<String>>,
    #[serde(default)]
    schema: Value,
}

impl Data {
    pub fn path(&self) -> TablePath {
        self.sibling(&self.name)
    }

    fn sibling(&self, name: &str) -> TablePath {
        TablePath::new(self.database.as_deref().unwrap_or("faultgauge"), name)
    }

    fn partition(&self, name: &str) -> PartitionSpec {
        let column = self.schema["partition_key"]
            .as_u64()
            .map(|it| &self.schema["columns"][it as usize]["name"]);
        PartitionSpec::new(HashMap::from([(
            column.and_then(Value::as_str).unwrap_or("p"),
            name,
        )]))
    }
}

type Answer = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

fn ok<T>(call: impl Future<Output = Result<T>> + Send + 'static) -> Answer {
    Box::pin(async { call.await.map(|_| json!({"type": "ok"})) })
}

pub struct Calls<'a> {
    data: Arc<Data>,
    admin: Arc<FlussAdmin>,
    /// The last is for updates.
    tables: Vec<FlussTable<'a>>,
    upserters: HashMap<String, UpsertWriter>,
    appender: Option<AppendWriter>,
}

impl<'a> Calls<'a> {
    pub fn new(
        ops: &[String],
        data: Data,
        admin: Arc<FlussAdmin>,
        tables: Vec<FlussTable<'a>>,
    ) -> Result<Self> {
        let (mut upserters, mut appender) = (HashMap::new(), None);
        for op in ops {
            match op.as_str() {
                "append" => appender = Some(tables[0].new_append()?.create_writer()?),
                "put" | "delete" => {
                    drop(upserters.insert(op.clone(), tables[0].new_upsert()?.create_writer()?))
                }
                "update" => {
                    let columns =
                        Vec::deserialize(&data.schema["update_columns"]).map_err(unsupported)?;
                    let update = tables[tables.len() - 1]
                        .new_upsert()?
                        .partial_update(Some(columns))?;
                    upserters.insert(op.clone(), update.create_writer()?);
                }
                _ => {}
            }
        }
        Ok(Self {
            data: Arc::new(data),
            admin,
            tables,
            upserters,
            appender,
        })
    }

    /// A write is handed to the client at once, so that writes stay in order.
    pub fn start(&self, request: Request) {
        let now = Duration::from(
            ClockId::CLOCK_MONOTONIC
                .now()
                .expect("Linux has this clock"),
        );
        if now.as_millis() >= request.deadline_monotonic_ms.into() {
            return;
        }
        let (client, id, call) = (request.client, request.id, self.call(request));
        tokio::spawn(async move {
            let mut answer = async { call?.await }
                .await
                .unwrap_or_else(|error| failure("error", client, &error));
            (answer["client"], answer["id"]) = (client.into(), id.into());
            say(answer);
        });
    }

    fn call(&self, request: Request) -> Result<Answer> {
        let op = request.op.as_str();
        if request.key.is_none() {
            return Ok(Box::pin(administer(
                self.admin.clone(),
                self.data.clone(),
                request,
            )));
        }
        let info = self.tables[0].get_table_info();
        let usual = || json!([request.key, request.value, request.partition]);
        let (columns, row) = (
            info.row_type().clone(),
            cells::row(info.row_type(), &request.row.clone().unwrap_or_else(usual))?,
        );
        let only = |names: &[String]| {
            let places = names
                .iter()
                .filter_map(|name| columns.get_field_index(name));
            GenericRow::from_data(places.map(|place| row.values[place].clone()).collect())
        };
        let lookups = match (op, &self.appender) {
            ("append", Some(appender)) => return Ok(ok(appender.append(&row)?)),
            ("put" | "update", _) => return Ok(ok(self.upserters[op].upsert(&row)?)),
            ("delete", _) => return Ok(ok(self.upserters[op].delete(&row)?)),
            // A lookuper serves one call at a time, and making one asks no server.
            _ => self.tables[0].new_lookup()?,
        };
        let prefix = [&info.get_partition_keys()[..], info.get_bucket_keys()].concat();
        let (by_prefix, prefix_row, key_row) = (
            op == "prefix-lookup",
            only(&prefix),
            only(info.get_primary_keys()),
        );
        Ok(Box::pin(async move {
            let found = match by_prefix {
                true => {
                    lookups
                        .lookup_by(prefix)
                        .create_lookuper()?
                        .lookup(&prefix_row)
                        .await?
                }
                false => lookups.create_lookuper()?.lookup(&key_row).await?,
            };
            let rows = found
                .get_rows()?
                .iter()
                .map(|row| cells::json(&columns, row))
                .collect::<Result<Value>>()?;
            Ok(json!({"type": "found", "rows": rows}))
        }))
    }
}

async fn administer(admin: Arc<FlussAdmin>, data: Arc<Data>, request: Request) -> Result<Value> {
    let (path, name, buckets) = (&data.path(), &request.name, &[request.bucket]);
    match (request.op.as_str(), &request.partition) {
        ("row-count", _) => {
            return Ok(json!({"type": "value", "value": count(&admin, &data).await?.to_string()}));
        }
        ("list-offsets", None) => drop(
            admin
                .list_offsets(path, buckets, OffsetSpec::Latest)
                .await?,
        ),
        ("list-offsets", Some(partition)) => drop(
            admin
                .list_partition_offsets(path, partition, buckets, OffsetSpec::Latest)
                .await?,
        ),
        ("table-info", _) => drop(admin.get_table_info(path).await?),
        ("list-tables", _) => drop(admin.list_tables(path.database()).await?),
        ("list-partitions", _) => drop(admin.list_partition_infos(path).await?),
        ("latest-snapshots", _) => {
            let first = data.partitions.iter().flatten().next();
            admin
                .get_latest_kv_snapshots(path, first.map(String::as_str))
                .await?;
        }
        ("server-nodes", _) => drop(admin.get_server_nodes().await?),
        ("rebalance", _) => drop(
            admin
                .rebalance(vec![
                    GoalType::ReplicaDistribution,
                    GoalType::LeaderDistribution,
                ])
                .await?,
        ),
        ("create-database", _) => admin.create_database(name, None, false).await?,
        ("drop-database", _) => admin.drop_database(name, true, false).await?,
        ("create-table", _) => {
            admin
                .create_table(&data.sibling(name), &small_table(data.replicas)?, false)
                .await?
        }
        ("drop-table", _) => admin.drop_table(&data.sibling(name), true).await?,
        ("create-partition", _) => {
            admin
                .create_partition(path, &data.partition(name), false)
                .await?
        }
        ("drop-partition", _) => {
            admin
                .drop_partition(path, &data.partition(name), true)
                .await?
        }
        (op, _) => return Err(unsupported(format!("the probe has no op `{op}`"))),
    }
    Ok(json!({"type": "ok"}))
}

async fn count(admin: &FlussAdmin, data: &Data) -> Result<i64> {
    let table = admin.get_table_info(&data.path()).await?.get_table_id();
    let partitions = match data.partitions {
        None => vec![None],
        Some(_) => Vec::from_iter(
            admin
                .list_partition_infos(&data.path())
                .await?
                .iter()
                .map(|it| Some(it.get_partition_id())),
        ),
    };
    let buckets = partitions
        .into_iter()
        .flat_map(|it| (0..data.buckets).map(move |bucket| BucketStatsRequest::new(it, bucket)));
    let counts = admin
        .get_table_stats(table, buckets.collect(), Vec::new())
        .await?
        .buckets
        .into_iter();
    counts
        .map(|it| match it.error {
            Some(error) => Err(Error::FlussAPIError {
                api_error: FlussError::for_code(error.code).to_api_error(error.message),
            }),
            None => it
                .row_count
                .ok_or_else(|| unsupported("the table keeps no count of its rows")),
        })
        .sum()
}

fn small_table(replicas: u16) -> Result<TableDescriptor> {
    let schema = Schema::builder()
        .column("k", DataTypes::bigint())
        .column("v", DataTypes::string());
    let table = TableDescriptor::builder().schema(schema.primary_key(vec!["k"])?.build()?);
    (table.distributed_by(Some(1), Vec::new()))
        .property("table.replication.factor", replicas.to_string())
        .build()
}
