//! What a load does next. It has no clock and no I/O.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::keys::{KeyWalk, planned_name};
use crate::shape::Draw;
use crate::{Capabilities, OpKind, Request, Workload};

/// 2^64 over the golden ratio. Its multiples spread evenly, so even a short stretch of a load has
/// its operations in the stated proportions.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Plan {
    workload: Arc<Workload>,
    total_weight: u64,
    choice: u64,
    writes: u64,
    write_keys: KeyWalk,
    read_keys: KeyWalk,
    write_draw: Draw,
    read_draw: Draw,
    buckets: u64,
    /// By operation: how many were planned.
    planned: Vec<u64>,
    /// By operation: the ids of acknowledged creates that it is to drop, oldest first.
    droppable: Vec<VecDeque<u64>>,
}

impl Plan {
    pub fn new(workload: &Arc<Workload>, capabilities: &Arc<dyn Capabilities>) -> Self {
        let weights = workload.ops.iter().map(|(_, weight)| u64::from(*weight));
        Self {
            workload: workload.clone(),
            total_weight: weights.sum(),
            choice: workload.own_seed(),
            writes: 0,
            write_keys: KeyWalk::new(workload, capabilities),
            read_keys: KeyWalk::new(workload, capabilities),
            write_draw: Draw::of_writes(workload),
            read_draw: Draw::of_reads(workload),
            buckets: workload.bucket_count() as u64,
            planned: vec![0; workload.ops.len()],
            droppable: vec![VecDeque::new(); workload.ops.len()],
        }
    }

    /// A write's stamp is the number of writes before it. A delete counts as one.
    pub fn next_request(&mut self, id: u64, deadline: Instant) -> Request {
        let op = self.choose_op();
        let turn = self.planned[op];
        self.planned[op] += 1;
        let mut request = Request {
            id,
            ..Request::bare(op as u8, deadline)
        };
        let buckets = self.buckets;
        match self.workload.ops[op].0.kind {
            OpKind::Write | OpKind::Cas | OpKind::Delete => {
                let key = self.write_keys.take(&self.write_draw, self.writes);
                (request.key, request.bucket, request.stamp) = (key.key, key.bucket, self.writes);
                self.writes += 1;
            }
            OpKind::Read => {
                // Begin again on catching up with the writes, but only after a whole round.
                let (taken, round) = (self.read_keys.taken(), buckets.max(1));
                if self.writes > 0 && taken % round == 0 && taken + round > self.writes {
                    self.read_keys.rewind();
                }
                let key = self.read_keys.take(&self.read_draw, id);
                (request.key, request.bucket) = (key.key, key.bucket);
            }
            OpKind::BucketQuery | OpKind::Changes => {
                request.bucket = turn.checked_rem(buckets).map(|b| b as u16)
            }
            OpKind::Create => request.name = Some(planned_name(&self.workload, id)),
            OpKind::Drop(_) => {
                let creator = self.droppable[op].pop_front().unwrap_or(id);
                request.name = Some(planned_name(&self.workload, creator));
            }
            OpKind::Query | OpKind::Count | OpKind::Update => {}
        }
        request
    }

    pub fn writes(&self) -> u64 {
        self.writes
    }

    /// The place of the key of the read that was planned last, which has this id.
    pub fn place_of_read(&self, id: u64) -> u64 {
        self.read_keys.place_of_last(&self.read_draw, id)
    }

    /// Notes that the create with this id was acknowledged.
    pub fn created(&mut self, op: u8, id: u64) {
        let ops = &self.workload.ops;
        let create = &ops[usize::from(op)].0.name;
        let dropper = ops.iter().position(|(op, weight)| {
            *weight > 0 && matches!(&op.kind, OpKind::Drop(of) if of == create)
        });
        if let Some(dropper) = dropper {
            self.droppable[dropper].push_back(id);
        }
    }

    fn choose_op(&mut self) -> usize {
        self.choice = self.choice.wrapping_add(GOLDEN_STEP);
        let point = ((u128::from(self.choice) * u128::from(self.total_weight)) >> 64) as u64;
        let mut reach = 0;
        let chosen = self.workload.ops.iter().position(|(_, weight)| {
            reach += u64::from(*weight);
            point < reach
        });
        chosen.expect("the point lies below the total weight")
    }
}
