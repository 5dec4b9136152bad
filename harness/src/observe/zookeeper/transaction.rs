//! ZooKeeper's transaction log, as `FileTxnLog` writes it and `zookeeper.jute` defines it.
//!
//! A file is a header and then frames, and is padded with zeros. A frame is an Adler-32 in eight
//! bytes, a length, a transaction and an end mark. All is big-endian.

use std::io::{self, ErrorKind, Read};

use bytes::Buf;

pub const FILE_HEADER_BYTES: u64 = 16;
/// ZooKeeper's own limit is 1 MiB, unless it has been raised.
const MOST_BYTES: u32 = 64 << 20;

const CREATE: i32 = 1;
const DELETE: i32 = 2;
const SET_DATA: i32 = 5;
const MULTI: i32 = 14;
const CREATE_2: i32 = 15;
const CREATE_CONTAINER: i32 = 19;
const DELETE_CONTAINER: i32 = 20;
const CREATE_TTL: i32 = 21;
const CLOSE_SESSION: i32 = -11;

#[derive(Debug, PartialEq)]
pub struct Transaction {
    pub session: u64,
    pub zxid: u64,
    pub unix_millis: u64,
    /// Each path with its new data, or with `None` where it was deleted.
    pub writes: Vec<(String, Option<Vec<u8>>)>,
    /// Of its frame.
    pub bytes: u64,
}

/// `None` where no whole frame has been written yet.
pub fn read(file: &mut impl Read) -> io::Result<Option<Transaction>> {
    let frame = match read_frame(file) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => None,
        read => read?,
    };
    let unknown = || io::Error::other("its transaction log has a format that is not known");
    frame
        .map(|frame| decode(&frame).ok_or_else(unknown))
        .transpose()
}

fn read_frame(file: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut head = [0; 12];
    file.read_exact(&mut head)?;
    let mut head = &head[..];
    let (checksum, length) = (head.get_u64(), head.get_u32());
    if !(1..=MOST_BYTES).contains(&length) {
        return Ok(None);
    }
    let mut frame = vec![0; length as usize + 1];
    file.read_exact(&mut frame)?;
    let is_whole =
        frame.pop() == Some(b'B') && checksum == u64::from(adler2::adler32_slice(&frame));
    Ok(is_whole.then_some(frame))
}

fn decode(frame: &[u8]) -> Option<Transaction> {
    let mut rest = frame;
    let (session, _cxid) = (rest.try_get_u64().ok()?, rest.try_get_i32().ok()?);
    let (zxid, unix_millis) = (rest.try_get_u64().ok()?, rest.try_get_u64().ok()?);
    let mut writes = Vec::new();
    match rest.try_get_i32().ok()? {
        MULTI => {
            for _ in 0..rest.try_get_i32().ok()? {
                let kind = rest.try_get_i32().ok()?;
                add_write(kind, &mut buffer(&mut rest)?, &mut writes)?;
            }
        }
        // It lists the ephemeral znodes that end with the session.
        CLOSE_SESSION => {
            for _ in 0..rest.try_get_i32().unwrap_or(0) {
                add_write(DELETE, &mut rest, &mut writes)?;
            }
        }
        kind => add_write(kind, &mut rest, &mut writes)?,
    }
    Some(Transaction {
        session,
        zxid,
        unix_millis,
        writes,
        bytes: frame.len() as u64 + 13,
    })
}

/// A refused request, a check and a new session write nothing.
fn add_write(
    kind: i32,
    body: &mut &[u8],
    writes: &mut Vec<(String, Option<Vec<u8>>)>,
) -> Option<()> {
    let has_data = match kind {
        CREATE | CREATE_2 | CREATE_CONTAINER | CREATE_TTL | SET_DATA => true,
        DELETE | DELETE_CONTAINER => false,
        _ => return Some(()),
    };
    let path = String::from_utf8_lossy(buffer(body)?).into_owned();
    let data = match has_data {
        true => Some(buffer(body)?.to_vec()),
        false => None,
    };
    writes.push((path, data));
    Some(())
}

/// A length of -1 stands for null.
fn buffer<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_i32().ok()?.max(0);
    input.split_off(..length as usize)
}
