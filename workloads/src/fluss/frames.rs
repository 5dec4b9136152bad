//! The framing of requests and responses on a connection.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::errors::{bad_response, decode, from_code};
use super::proto::{ErrorResponse, Message};
use crate::Failure;

const API_VERSION: i16 = 0;
const SUCCESS: u8 = 0;
const ERROR: u8 = 1;
const SERVER_FAILURE: u8 = 2;
/// Bounds what another kind of server on the endpoint can make us buffer.
const MAX_FRAME_BYTES: usize = 128 << 20;

pub struct Response {
    pub id: i32,
    pub result: Result<Bytes, Failure>,
}

pub fn put_request(out: &mut BytesMut, id: i32, message: &Message) {
    out.put_u32(8 + message.body.len() as u32);
    out.put_i16(message.api as i16);
    out.put_i16(API_VERSION);
    out.put_i32(id);
    out.put_slice(&message.body);
}

/// Takes a response if a whole one is there. An error ends the connection.
pub fn take_response(input: &mut BytesMut) -> Result<Option<Response>, Failure> {
    let Some(length) = input
        .first_chunk()
        .map(|it| u32::from_be_bytes(*it) as usize)
    else {
        return Ok(None);
    };
    if length > MAX_FRAME_BYTES {
        return Err(bad_response(format!(
            "a frame of {length} bytes, which is over {} MiB",
            MAX_FRAME_BYTES >> 20
        )));
    }
    if input.len() < 4 + length {
        return Ok(None);
    }
    input.advance(4);
    let mut frame = input.split_to(length).freeze();
    let error = |body: &[u8]| match decode::<ErrorResponse>(body) {
        Ok(error) => from_code(error.code, error.message),
        Err(failure) => failure,
    };
    let kind = frame.try_get_u8().map_err(bad_response)?;
    if kind == SERVER_FAILURE {
        return Err(error(&frame));
    }
    let id = frame.try_get_i32().map_err(bad_response)?;
    let result = match kind {
        SUCCESS => Ok(frame),
        ERROR => Err(error(&frame)),
        _ => return Err(bad_response(format!("a frame of type {kind}"))),
    };
    Ok(Some(Response { id, result }))
}
