//! Reads the values of flags that have a syntax of their own.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use faultgauge_plan::parse_number;

/// What to write instead. Clap puts the flag and the value before it.
#[derive(Debug, thiserror::Error)]
#[error("write {0}")]
pub struct Usage(&'static str);

pub fn parse_label(text: &str) -> Result<(String, String), Usage> {
    let label = text
        .split_once('=')
        .filter(|(key, _)| !key.trim().is_empty());
    label
        .map(|(key, value)| (key.trim().to_owned(), value.to_owned()))
        .ok_or(Usage("KEY=VALUE, such as commit=545c553"))
}

pub fn parse_listen(text: &str) -> Result<SocketAddr, Usage> {
    let bare_port = text
        .trim_start_matches(':')
        .parse()
        .ok()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    bare_port
        .or_else(|| text.to_socket_addrs().ok()?.next())
        .ok_or(Usage(
            "a port, or an address and a port such as 0.0.0.0:9464",
        ))
}

pub fn parse_share(text: &str) -> Result<f64, Usage> {
    faultgauge_plan::parse_share(text).ok_or(Usage(
        "a percentage such as 5%, or a share below 1 such as 0.05",
    ))
}

pub fn parse_p(text: &str) -> Result<f64, Usage> {
    let p = parse_number(text).filter(|&p| p > 0.0 && p < 1.0);
    p.ok_or(Usage("a number between 0 and 1, such as 0.001"))
}
