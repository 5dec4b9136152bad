//! What a load does next, and when. It has no clock and no I/O.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use faultgauge_record::{Micros, SECOND};

use super::keys::{KeyWalk, planned_name};
use crate::{Native, OpKind, Request, Workload};

/// 2^64 over the golden ratio. Its multiples spread evenly, so even a short stretch of a load has
/// its operations in the stated proportions.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Plan {
    workload: Arc<Workload>,
    total_weight: u64,
    choice: u64,
    /// When the present active stretch began, and the operations planned in it.
    origin: Micros,
    since_origin: u64,
    writes: u64,
    write_keys: KeyWalk,
    read_keys: KeyWalk,
    /// By operation: how many were planned.
    planned: Vec<u64>,
    /// By operation: the ids of acknowledged creates that it is to drop, oldest first.
    droppable: Vec<VecDeque<u64>>,
}

impl Plan {
    pub fn new(workload: &Arc<Workload>, native: &Arc<dyn Native>) -> Self {
        let weights = workload.ops.iter().map(|(_, weight)| u64::from(*weight));
        let start = workload.seed ^ (workload.index as u64).rotate_left(32);
        Self {
            workload: workload.clone(),
            total_weight: weights.sum(),
            choice: start.wrapping_mul(0xbf58_476d_1ce4_e5b9),
            origin: 0,
            since_origin: 0,
            writes: 0,
            write_keys: KeyWalk::new(workload, native),
            read_keys: KeyWalk::new(workload, native),
            planned: vec![0; workload.ops.len()],
            droppable: vec![VecDeque::new(); workload.ops.len()],
        }
    }

    /// Goes on from `now`, leaving out what would have been due before.
    pub fn resume(&mut self, now: Micros) {
        self.origin = self.next_time().map_or(now, |next| next.max(now));
        self.since_origin = 0;
    }

    /// When the next operation is due, or `None` for a load that has nothing to do.
    pub fn next_time(&self) -> Option<Micros> {
        let rate = self.workload.rate;
        (self.total_weight > 0 && rate > 0.0).then(|| {
            let offset = self.since_origin as f64 * SECOND as f64 / rate;
            self.origin.saturating_add(offset as Micros)
        })
    }

    /// A write's stamp is the number of writes before it.
    pub fn next_request(&mut self, id: u64, deadline: Instant) -> Request {
        self.since_origin += 1;
        let op = self.choose_op();
        let turn = self.planned[op];
        self.planned[op] += 1;
        let mut request = Request {
            id,
            op: op as u8,
            key: 0,
            stamp: 0,
            bucket: None,
            name: None,
            deadline,
        };
        let buckets = self.workload.bucket_count() as u64;
        match self.workload.ops[op].0.kind {
            OpKind::Write => {
                let key = self.write_keys.next_key();
                (request.key, request.bucket, request.stamp) = (key.key, key.bucket, self.writes);
                self.writes += 1;
            }
            OpKind::Read => {
                // Begin again on catching up with the writes, but only after a whole round.
                let (taken, round) = (self.read_keys.taken(), buckets.max(1));
                if self.writes > 0 && taken % round == 0 && taken + round > self.writes {
                    self.read_keys.rewind();
                }
                let key = self.read_keys.next_key();
                (request.key, request.bucket) = (key.key, key.bucket);
            }
            OpKind::BucketQuery => request.bucket = turn.checked_rem(buckets).map(|b| b as u16),
            OpKind::Create => request.name = Some(planned_name(&self.workload, id)),
            OpKind::Drop(_) => {
                let creator = self.droppable[op].pop_front().unwrap_or(id);
                request.name = Some(planned_name(&self.workload, creator));
            }
            OpKind::Query | OpKind::Update => {}
        }
        request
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
