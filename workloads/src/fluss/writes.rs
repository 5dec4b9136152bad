//! Gathers the writes to one bucket into the request that carries them.

use std::sync::Arc;
use std::time::Duration;

use super::arrow::UsualColumns;
use super::layout::Layout;
use super::log::Codec;
use super::proto::{self, Api, Message};
use super::topology::Route;
use super::{Write, compacted, rows};
use crate::schema::{Cell, Schema};
use crate::{DataSet, Failure, Request, Workload};

/// About what a cell takes that is not the value.
const BYTES_OF_A_CELL: usize = 8;

pub enum Batch {
    /// Puts and deletes, or with `true` updates.
    Keyed(rows::Batch, bool),
    Appends(Vec<Vec<Cell>>),
    UsualAppends(UsualColumns),
}

impl Batch {
    pub fn takes(&self, write: Write) -> bool {
        !matches!(self, Self::Keyed(_, is_partial) if *is_partial != (write == Write::Update))
    }
}

pub struct Writer {
    workload: Arc<Workload>,
    table: Arc<Schema>,
    stored_key: Vec<usize>,
    layout: Layout,
    codec: Codec,
    /// Of the last batch. The next will be much like it.
    batch_bytes: usize,
}

impl Writer {
    pub fn new(workload: Arc<Workload>, data: &DataSet) -> Result<Self, Failure> {
        let table = data.table();
        Ok(Self {
            stored_key: table.stored_key(),
            layout: Layout::of(data),
            codec: Codec::new(data)?,
            batch_bytes: 0,
            workload,
            table,
        })
    }

    pub fn open(&self, write: Write) -> Batch {
        match write {
            Write::Append if self.workload.schema().is_none() && self.codec.is_arrow() => {
                Batch::UsualAppends(UsualColumns::with_capacity(self.batch_bytes))
            }
            Write::Append => Batch::Appends(Vec::new()),
            _ => Batch::Keyed(
                rows::Batch::with_capacity(self.batch_bytes),
                write == Write::Update,
            ),
        }
    }

    /// Returns about how large the batch is now. The key has a bucket, and so fits its columns.
    pub fn push(
        &self,
        batch: &mut Batch,
        write: Write,
        request: &Request,
        partition: Option<&str>,
    ) -> usize {
        let (load, table, &Request { key, stamp, .. }) = (&*self.workload, &*self.table, request);
        let row = || {
            table
                .row(load, key, stamp, partition)
                .expect("the key fits")
        };
        let put_value = |out: &mut Vec<u8>| load.write_value(stamp, out);
        let batch = match batch {
            Batch::Keyed(batch, _) => batch,
            Batch::UsualAppends(columns) => {
                columns.push(key, put_value, partition);
                return columns.size_bytes();
            }
            Batch::Appends(rows) => {
                rows.push(row());
                return rows.len() * (load.value_bytes + BYTES_OF_A_CELL * table.columns.len());
            }
        };
        match (load.schema(), write) {
            (None, Write::Delete) => batch.push_encoded(&self.layout.key(key), &[]),
            (None, _) => {
                let value = (load.value_length(stamp), put_value);
                batch.push((self.layout, key), value, partition);
            }
            (Some(_), _) => {
                let row = row();
                let encoded =
                    (write != Write::Delete).then(|| compacted::row(&table.columns, &row));
                batch.push_encoded(
                    &compacted::key(table, &self.stored_key, &row),
                    &encoded.unwrap_or_default(),
                );
            }
        }
        batch.size_bytes()
    }

    pub fn finish(
        &mut self,
        batch: Batch,
        route: &Route,
        timeout: Duration,
    ) -> Result<Message, Failure> {
        let (acks, table_id) = (self.workload.acks, route.table_id);
        // Rounded up, so that the server never gives up before the client does.
        let timeout_ms = i32::try_from(timeout.as_millis() + 1).unwrap_or(i32::MAX);
        let bucket = proto::WriteBucket {
            partition_id: route.partition_id,
            bucket_id: route.bucket_id,
        };
        let records = match batch {
            Batch::Keyed(batch, is_partial) => {
                self.batch_bytes = batch.size_bytes();
                let columns = self.table.update_columns.iter().filter(|_| is_partial);
                let request = Api::PutKv.with(&proto::PutKvRequest {
                    acks,
                    table_id,
                    timeout_ms,
                    columns: columns.map(|it| *it as i32).collect(),
                });
                let records = batch.finish(route.schema_id);
                return Ok(request.with_records(proto::PUT_KV_BUCKETS, &bucket, records));
            }
            Batch::Appends(rows) => self.codec.write(&rows, route.schema_id)?,
            Batch::UsualAppends(columns) => {
                self.batch_bytes = columns.size_bytes();
                self.codec.write_usual(columns, route.schema_id)?
            }
        };
        let request = Api::ProduceLog.with(&proto::ProduceLogRequest {
            acks,
            table_id,
            timeout_ms,
        });
        Ok(request.with_records(proto::PRODUCE_LOG_BUCKETS, &bucket, records))
    }
}
