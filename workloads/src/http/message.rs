//! HTTP/1.1 messages as bytes, with no I/O. `httparse` reads them, and RFC 9112 says where one ends.
//!
//! A general client would spend more on a request than the kernel does.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderValue, Method};
use httparse::Status;

const MAX_HEADERS: usize = 100;
/// Of a response's head, and of any line within its body.
const MAX_HEAD_BYTES: usize = 256 << 10;

pub(super) struct HttpRequest {
    pub method: Method,
    /// It is valid as it stands.
    pub path: String,
    pub headers: Arc<HeaderMap>,
    pub body: String,
}

/// What a connection adds to each request.
pub(super) struct Sender {
    pub host: HeaderValue,
    pub authorization: Option<HeaderValue>,
}

impl HttpRequest {
    pub fn write(&self, sender: &Sender, out: &mut Vec<u8>) {
        for word in [self.method.as_str(), " ", &self.path, " HTTP/1.1\r\n"] {
            out.extend_from_slice(word.as_bytes());
        }
        let mut header = |name: &str, value: &[u8]| {
            for word in [name.as_bytes(), b": ", value, b"\r\n"] {
                out.extend_from_slice(word);
            }
        };
        if !self.headers.contains_key(HOST) {
            header("host", sender.host.as_bytes());
        }
        for (name, value) in &*self.headers {
            let is_replaced = name == CONTENT_LENGTH
                || name == TRANSFER_ENCODING
                || (name == AUTHORIZATION && sender.authorization.is_some());
            if !is_replaced {
                header(name.as_str(), value.as_bytes());
            }
        }
        if let Some(value) = &sender.authorization {
            header("authorization", value.as_bytes());
        }
        if !self.body.is_empty() || matches!(self.method, Method::POST | Method::PUT) {
            let mut digits = itoa::Buffer::new();
            header("content-length", digits.format(self.body.len()).as_bytes());
        }
        out.extend_from_slice(b"\r\n");
        out.extend_from_slice(self.body.as_bytes());
    }
}

pub(super) struct Head {
    pub status: u16,
    /// Whether the connection can carry another exchange after this one.
    pub keeps_alive: bool,
    pub body: Body,
}

/// What is left of a response's body.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Body {
    Ended,
    Bytes(u64),
    UntilClosed,
    ChunkSize,
    /// So many bytes, and a line break.
    Chunk(u64),
    Trailers,
}

fn malformed(why: impl ToString) -> io::Error {
    let why = format!("the response is not HTTP/1.1: {}", why.to_string());
    io::Error::new(ErrorKind::InvalidData, why)
}

/// Waits for more, unless there is too much already.
fn incomplete<T>(input: &[u8]) -> io::Result<Option<T>> {
    match input.len() < MAX_HEAD_BYTES {
        true => Ok(None),
        false => Err(malformed("a head or a line that does not end")),
    }
}

impl Head {
    /// Takes the head of the final response to a request, if all of it is there.
    pub fn take(input: &mut BytesMut, method: &Method) -> io::Result<Option<Self>> {
        loop {
            let mut headers = [const { std::mem::MaybeUninit::uninit() }; MAX_HEADERS];
            let mut response = httparse::Response::new(&mut []);
            let parsed = httparse::ParserConfig::default().parse_response_with_uninit_headers(
                &mut response,
                input,
                &mut headers,
            );
            let Status::Complete(length) = parsed.map_err(malformed)? else {
                return incomplete(input);
            };
            let head = Self::of(&response, method)?;
            input.advance(length);
            if head.status >= 200 {
                return Ok(Some(head));
            }
        }
    }

    fn of(response: &httparse::Response<'_, '_>, method: &Method) -> io::Result<Self> {
        let (mut length, mut is_chunked) = (None, None);
        let (mut closes, mut stays) = (false, response.version == Some(1));
        for header in &*response.headers {
            let is = |name: &str| header.name.eq_ignore_ascii_case(name);
            let mut words = (header.value.split(|it| *it == b',')).map(<[u8]>::trim_ascii);
            if is("content-length") {
                for word in words {
                    let number = str::from_utf8(word).ok().and_then(|it| it.parse().ok());
                    let number = number.filter(|it| length.is_none_or(|other: u64| other == *it));
                    length = Some(number.ok_or_else(|| malformed("a wrong content-length"))?);
                }
            } else if is("transfer-encoding") {
                is_chunked = (words.next_back()).map(|it| it.eq_ignore_ascii_case(b"chunked"));
            } else if is("connection") {
                for word in words {
                    closes |= word.eq_ignore_ascii_case(b"close");
                    stays |= word.eq_ignore_ascii_case(b"keep-alive");
                }
            }
        }
        let status = response.code.unwrap_or_default();
        let body = match (is_chunked, length) {
            _ if method == Method::HEAD || matches!(status, 204 | 304) => Body::Ended,
            (Some(true), _) => Body::ChunkSize,
            (None, Some(0)) => Body::Ended,
            (None, Some(length)) => Body::Bytes(length),
            _ => Body::UntilClosed,
        };
        Ok(Self {
            status,
            keeps_alive: stays && !closes && body != Body::UntilClosed,
            body,
        })
    }
}

impl Body {
    /// Takes the next part of it. `None` if it has ended, or needs more input.
    pub fn take(&mut self, input: &mut BytesMut) -> io::Result<Option<Bytes>> {
        while !input.is_empty() {
            let mut part = |most: u64| input.split_to(most.min(input.len() as u64) as usize);
            match *self {
                Self::Ended => break,
                Self::UntilClosed => return Ok(Some(part(u64::MAX).freeze())),
                Self::Bytes(left) => {
                    let part = part(left);
                    *self = match left - part.len() as u64 {
                        0 => Self::Ended,
                        left => Self::Bytes(left),
                    };
                    return Ok(Some(part.freeze()));
                }
                Self::Chunk(left @ 1..) => {
                    let part = part(left);
                    *self = Self::Chunk(left - part.len() as u64);
                    return Ok(Some(part.freeze()));
                }
                Self::Chunk(0) | Self::ChunkSize | Self::Trailers => {
                    let Some(end) = input.iter().position(|byte| *byte == b'\n') else {
                        return incomplete(input);
                    };
                    *self = self.after_line(&input[..=end])?;
                    input.advance(end + 1);
                }
            }
        }
        Ok(None)
    }

    fn after_line(self, line: &[u8]) -> io::Result<Self> {
        match (self, line) {
            (Self::Trailers, b"\r\n") => Ok(Self::Ended),
            (Self::Trailers, _) => Ok(self),
            (Self::Chunk(_), b"\r\n") => Ok(Self::ChunkSize),
            (Self::ChunkSize, [first, ..]) if first.is_ascii_hexdigit() => {
                match httparse::parse_chunk_size(line) {
                    Ok(Status::Complete((_, 0))) => Ok(Self::Trailers),
                    Ok(Status::Complete((_, size))) => Ok(Self::Chunk(size)),
                    _ => Err(malformed("a chunk without a size")),
                }
            }
            _ => Err(malformed("a chunk of the wrong size")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The status, the body, what is left of it, and whether the connection lives on.
    type Read = (u16, String, Body, bool);

    fn read_in_pieces(response: &str, method: &Method, size: usize) -> io::Result<Read> {
        let (mut input, mut head, mut body) = (BytesMut::new(), None, Vec::new());
        for piece in response.as_bytes().chunks(size) {
            input.extend_from_slice(piece);
            if head.is_none() {
                head = Head::take(&mut input, method)?;
            }
            while let Some(head) = &mut head
                && let Some(part) = head.body.take(&mut input)?
            {
                body.extend(part);
            }
        }
        let (head, body) = (head.unwrap(), String::from_utf8(body).unwrap());
        Ok((head.status, body, head.body, head.keeps_alive))
    }

    #[test]
    fn a_response_ends_where_its_head_says_however_it_is_cut_up() {
        use Body::*;
        let chunks = "2;note=x\r\nhi\r\nA\r\n\r\n0\r\n\r\nabc\r\n0\r\nSum: 1\r\n\r\n";
        let chunked = format!(
            "1.1 200 OK\r\nTransfer-Encoding: gzip, Chunked\r\nContent-Length: 1\r\n\r\n{chunks}"
        );
        #[rustfmt::skip]
        let cases = [
            ("1.1 200 OK\r\ncontent-length: 2\r\n\r\nhimore", (200, "hi", Ended, true)),
            ("1.1 200 OK\r\nContent-Length: 3, 3\r\n\r\nhi", (200, "hi", Bytes(1), true)),
            ("1.1 503\r\nContent-Length: 0\r\nConnection: x, Close\r\n\r\n", (503, "", Ended, false)),
            ("1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", (204, "", Ended, true)),
            ("1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", (304, "", Ended, true)),
            ("1.1 200 OK\r\n\r\nhi", (200, "hi", UntilClosed, false)),
            ("1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi", (200, "hi", Ended, false)),
            ("1.0 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nhi", (200, "hi", Ended, true)),
            (&chunked, (200, "hi\r\n0\r\n\r\nabc", Ended, true)),
            ("1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", (200, "hi", ChunkSize, true)),
        ];
        for (response, (status, body, left, lives)) in cases {
            for size in 1..response.len() + 6 {
                let read = read_in_pieces(&format!("HTTP/{response}"), &Method::GET, size);
                assert_eq!(
                    read.unwrap(),
                    (status, body.into(), left, lives),
                    "{response}"
                );
            }
        }
        let to_head = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n";
        assert_eq!(read_in_pieces(to_head, &Method::HEAD, 1).unwrap().2, Ended);
    }

    #[test]
    fn a_response_whose_end_is_in_doubt_is_an_error() {
        let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
        for response in [
            "SSH-2.0\r\n\r\n".to_owned(),
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nhi".to_owned(),
            "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n".to_owned(),
            format!("HTTP/1.1 200 OK\r\nX: {}", "x".repeat(MAX_HEAD_BYTES)),
            format!("{chunked}1\r\nhi\r\n"),
            format!("{chunked}\r\n\r\n"),
            format!("{chunked}fffffffffffffffff\r\n"),
            format!("{chunked}{}", "0".repeat(MAX_HEAD_BYTES)),
        ] {
            let read = read_in_pieces(&response, &Method::GET, 1 << 16);
            assert!(read.is_err(), "{:.80}", response);
        }
    }

    #[test]
    fn a_request_has_one_host_one_login_and_its_true_length() {
        let given = [
            ("host", "a"),
            ("authorization", "old"),
            ("content-length", "9"),
        ];
        let given = given.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let request = HttpRequest {
            method: Method::PUT,
            path: "/x?y".into(),
            headers: Arc::new(HeaderMap::from_iter(given)),
            body: "é".into(),
        };
        let sender = Sender {
            host: HeaderValue::from_static("b:1"),
            authorization: Some(HeaderValue::from_static("new")),
        };
        let mut out = Vec::new();
        request.write(&sender, &mut out);
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "PUT /x?y HTTP/1.1\r\nhost: a\r\nauthorization: new\r\ncontent-length: 2\r\n\r\né"
        );
    }
}
