//! The framing of requests and responses on a connection.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::errors::{bad_response, decode, from_code};
use super::proto::{ErrorResponse, Message};
use crate::Failure;

/// Of a request: its length, its call, that call's version, and its id.
const HEADER_BYTES: usize = 12;
const API_VERSION: i16 = 0;
const SUCCESS: u8 = 0;
const ERROR: u8 = 1;
const SERVER_FAILURE: u8 = 2;
/// Bounds what another kind of server on the endpoint can make us buffer.
const MAX_FRAME_BYTES: usize = 128 << 20;
/// Room is made for a frame before it is here, so that it takes few reads.
const MAX_RESERVED_BYTES: usize = 1 << 20;

pub struct Response {
    pub id: i32,
    pub result: Result<Bytes, Failure>,
}

/// Requests on their way to the socket, which takes several parts in one write.
#[derive(Default)]
pub struct Outgoing {
    parts: VecDeque<Bytes>,
    length: usize,
}

impl Outgoing {
    pub fn push(&mut self, id: i32, message: Message) {
        let mut head = Vec::with_capacity(HEADER_BYTES + message.body.len());
        head.put_u32((HEADER_BYTES - 4 + message.size_bytes()) as u32);
        head.put_i16(message.api as i16);
        head.put_i16(API_VERSION);
        head.put_i32(id);
        head.put_slice(&message.body);
        self.length += HEADER_BYTES + message.size_bytes();
        let parts = [head, message.records].into_iter();
        (self.parts).extend(parts.filter(|it| !it.is_empty()).map(Bytes::from));
    }
}

impl Buf for Outgoing {
    fn remaining(&self) -> usize {
        self.length
    }

    fn chunk(&self) -> &[u8] {
        self.parts.front().map_or(&[], |part| part)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let filled = slices.iter_mut().zip(&self.parts);
        filled
            .map(|(slice, part)| *slice = IoSlice::new(part))
            .count()
    }

    fn advance(&mut self, mut count: usize) {
        self.length -= count;
        while let Some(part) = self.parts.front_mut() {
            if count < part.len() {
                return part.advance(count);
            }
            count -= part.len();
            self.parts.pop_front();
        }
    }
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
        input.reserve((4 + length - input.len()).min(MAX_RESERVED_BYTES));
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
