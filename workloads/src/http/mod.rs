//! A general HTTP/1.1 driver. All that it knows of a system is an [`HttpSpec`].

mod call;
mod connection;
mod driver;
mod placements;
mod pool;
mod spec;
mod template;

pub use connection::{HttpError, get};
pub use driver::Http;
pub use spec::{HttpSpec, SpecError};

/// The names under which the HTTP driver's operations can end, beside the harness's own.
pub fn error_names() -> Vec<String> {
    let own = [
        "already-exists",
        "bad-request",
        "connection-lost",
        "connection-refused",
        "no-endpoint",
        "response-too-long",
        "unexpected-response",
        "unreachable",
    ];
    let statuses = (300..600).map(|status| format!("http-{status}"));
    own.map(str::to_owned).into_iter().chain(statuses).collect()
}
