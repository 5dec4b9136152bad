//! A general HTTP/1.1 driver. All that it knows of a system is an [`HttpSpec`].

mod call;
mod connection;
mod driver;
mod message;
mod placements;
mod pool;
mod spec;
mod template;
mod watch;

pub use connection::{HttpError, fetch, get};
pub use driver::Http;
pub use spec::{HttpSpec, SpecError};
