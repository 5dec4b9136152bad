//! Operations as columns of varints. Neighbours in a column are alike, so they compress well.

use crate::{ErrorKind, Operation, Operations, Outcome};

const COLUMNS: usize = 7;
const OUTCOMES: [Outcome; 3] = [Outcome::Ok, Outcome::Failed, Outcome::Unknown];

pub(crate) fn encode(batch: &Operations, out: &mut Vec<u8>) {
    put(out, batch.load as u64);
    put(out, batch.errors.len() as u64);
    for text in batch
        .errors
        .iter()
        .flat_map(|error| [&error.name, &error.example])
    {
        put(out, text.len() as u64);
        out.extend_from_slice(text.as_bytes());
    }
    put(out, batch.items.len() as u64);
    let optional = |index: Option<u16>| index.map_or(0, |index| u64::from(index) + 1);
    // Operations sent or answered together share an instant, so instants are stored as steps.
    put_steps(out, batch.items.iter().map(|item| item.planned));
    put_steps(
        out,
        batch
            .items
            .iter()
            .map(|item| item.planned + u64::from(item.lag)),
    );
    put_steps(out, batch.items.iter().map(Operation::ended));
    batch.items.iter().for_each(|item| put(out, item.op.into()));
    batch
        .items
        .iter()
        .for_each(|item| put(out, optional(item.bucket)));
    batch
        .items
        .iter()
        .for_each(|item| put(out, item.outcome as u64));
    batch
        .items
        .iter()
        .for_each(|item| put(out, optional(item.error)));
}

/// `None` when the bytes are not a batch.
pub(crate) fn decode(input: &mut &[u8]) -> Option<Operations> {
    let load = usize::try_from(take(input)?).ok()?;
    let errors = (0..take(input)?)
        .map(|_| {
            Some(ErrorKind {
                name: take_text(input)?,
                example: take_text(input)?,
            })
        })
        .collect::<Option<Vec<ErrorKind>>>()?;
    // Each takes a byte in every column, which bounds what a damaged count can allocate.
    let count = usize::try_from(take(input)?)
        .ok()
        .filter(|count| *count <= input.len() / COLUMNS)?;
    let mut items = vec![Operation::default(); count];
    let since = |planned: u64, time: u64| u32::try_from(time.checked_sub(planned)?).ok();
    let optional = |stored: u64| stored.checked_sub(1).map(u16::try_from).transpose().ok();
    fill_steps(input, &mut items, |item, time| {
        item.planned = time;
        Some(())
    })?;
    fill_steps(input, &mut items, |item, time| {
        since(item.planned, time).map(|it| item.lag = it)
    })?;
    fill_steps(input, &mut items, |item, time| {
        since(item.planned, time).map(|it| item.latency = it)
    })?;
    fill(input, &mut items, |item, op| {
        u8::try_from(op).ok().map(|it| item.op = it)
    })?;
    fill(input, &mut items, |item, bucket| {
        optional(bucket).map(|it| item.bucket = it)
    })?;
    fill(input, &mut items, |item, outcome| {
        OUTCOMES.get(outcome as usize).map(|it| item.outcome = *it)
    })?;
    fill(input, &mut items, |item, error| {
        item.error = optional(error).filter(|_| error <= errors.len() as u64)?;
        Some(())
    })?;
    Some(Operations {
        load,
        errors,
        items,
    })
}

#[inline]
pub(crate) fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(crate) fn take(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Takes a length, and then that many bytes.
pub(crate) fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take(input)?).ok()?;
    input.split_off(..length)
}

fn take_text(input: &mut &[u8]) -> Option<String> {
    String::from_utf8(take_bytes(input)?.to_vec()).ok()
}

fn put_steps(out: &mut Vec<u8>, values: impl Iterator<Item = u64>) {
    let mut last = 0;
    for value in values {
        let step = value.wrapping_sub(last) as i64;
        put(out, ((step << 1) ^ (step >> 63)) as u64);
        last = value;
    }
}

/// Reads one column into the items.
fn fill(
    input: &mut &[u8],
    items: &mut [Operation],
    mut set: impl FnMut(&mut Operation, u64) -> Option<()>,
) -> Option<()> {
    items
        .iter_mut()
        .try_for_each(|item| set(item, take(input)?))
}

fn fill_steps(
    input: &mut &[u8],
    items: &mut [Operation],
    set: impl Fn(&mut Operation, u64) -> Option<()>,
) -> Option<()> {
    let mut last: u64 = 0;
    fill(input, items, |item, zigzag| {
        last = last.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
        set(item, last)
    })
}
