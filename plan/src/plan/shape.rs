//! How fast a load goes, and how its operations are spread over time, keys and threads.

use faultgauge_workloads::{Arrivals, DataSet, KeyOrder, Shape};

use super::Context;
use crate::input::{Key, Problem, parse_rate};
use crate::spec::load::{Load, Spacing};

pub(super) const BATCH_ROWS: usize = 1000;
pub(super) const VALUE_BYTES: usize = 100;
pub(super) const MAX_RATE: f64 = 10_000_000.0;
/// Once a day.
const MIN_RATE: f64 = 1.0 / 86_400.0;
const MAX_BATCH_ROWS: usize = 1_000_000;
const MAX_IN_FLIGHT: usize = 100_000;
const MAX_THREADS: usize = 64;
/// Of all loads together. The ledger takes 8 bytes for each.
const MAX_KEYS: u64 = 100_000_000;
/// For a driver that sends one operation in each request.
const UNBATCHED_IN_FLIGHT: usize = 64;
const BATCHES_IN_FLIGHT: usize = 4;
/// Less than any client queues before it sheds, and what a request takes beside its value.
const BYTES_IN_FLIGHT: usize = 3 << 20;
const REQUEST_BYTES: usize = 128;

pub(super) fn plan(
    context: &Context<'_>,
    key: &Key,
    load: &Load,
    data: Option<&DataSet>,
) -> Result<(f64, Shape), Problem> {
    let counts = [
        ("in_flight", load.in_flight, MAX_IN_FLIGHT),
        ("batch_rows", load.batch_rows, MAX_BATCH_ROWS),
        ("threads", load.threads, MAX_THREADS),
        (
            "keys",
            load.keys.map(|keys| keys as usize),
            MAX_KEYS as usize,
        ),
    ];
    for (field, count, most) in counts {
        if count.is_some_and(|count| count == 0 || count > most) {
            return Err(key
                .join(field)
                .problem(format_args!("give at least 1, and up to {most}")));
        }
    }
    let threads = load.threads.unwrap_or(1);
    let key_order = load.key_order.unwrap_or(KeyOrder::Sequential);
    if key_order != KeyOrder::Sequential && load.keys.is_none() {
        return Err(key
            .join("key_order")
            .problem("say how many `keys` there are to draw from"));
    }
    let (rate, arrivals) = match (load.rate.trim(), load.arrivals, load.in_flight) {
        ("max", Some(_), _) => {
            return Err(key
                .join("arrivals")
                .problem("with rate = \"max\", each answer brings the next operation"));
        }
        ("max", None, in_flight) => {
            let enough = || enough_in_flight(context, load, data, threads);
            (0.0, Arrivals::Closed(in_flight.unwrap_or_else(enough)))
        }
        (_, _, Some(_)) => {
            return Err(key.join("in_flight").problem(
                "it goes with rate = \"max\". A rate is kept however many are in flight",
            ));
        }
        (rate, spacing, None) => (
            read_rate(&key.join("rate"), rate)?,
            match spacing {
                Some(Spacing::Poisson) => Arrivals::Poisson,
                Some(Spacing::Even) | None => Arrivals::Even,
            },
        ),
    };
    let shape = Shape {
        arrivals,
        key_order,
        threads,
        keeps_history: false,
    };
    Ok((rate, shape))
}

pub(super) fn check_keys_in_all(context: &Context<'_>) -> Result<(), Problem> {
    let mut all = 0_u64;
    for (name, load) in &context.scenario.load {
        all = all.saturating_add(load.keys.unwrap_or(0));
        if all > MAX_KEYS {
            let why = format_args!("all loads together have up to {MAX_KEYS} keys");
            return Err(Key::new(["load", name, "keys"]).problem(why));
        }
    }
    Ok(())
}

pub(super) fn read_rate(key: &Key, text: &str) -> Result<f64, Problem> {
    let rate = parse_rate(text).filter(|rate| (MIN_RATE..=MAX_RATE).contains(rate));
    rate.ok_or_else(|| {
        key.problem(format_args!(
            "write a rate such as \"200/s\" or \"10_000/s\", with no comma or `k`, from 1/d to {MAX_RATE}/s"
        ))
    })
}

/// A driver that knows a key's bucket fills a batch for each.
fn enough_in_flight(
    context: &Context<'_>,
    load: &Load,
    data: Option<&DataSet>,
    threads: usize,
) -> usize {
    let batched = data.filter(|data| context.driver.bucket_of(data, 0).is_some());
    let batches = batched.map(|data| data.bucket_count() * BATCHES_IN_FLIGHT);
    let rows = batches.map(|batches| batches.saturating_mul(load.batch_rows.unwrap_or(BATCH_ROWS)));
    let fitting = BYTES_IN_FLIGHT / (load.value_bytes.unwrap_or(VALUE_BYTES) + REQUEST_BYTES);
    rows.unwrap_or(UNBATCHED_IN_FLIGHT * threads)
        .min(fitting)
        .max(1)
}
