//! The addresses that pages link to.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A relative address, whatever the folders are called.
pub fn href(parts: &[&str]) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'/');
    let parts = parts.iter().copied().filter(|part| !part.is_empty());
    let path = Vec::from_iter(parts).join("/");
    format!("./{}", utf8_percent_encode(&path, UNSAFE))
}

/// A user's link, unless it could run a script.
pub fn web_address(link: &str) -> Option<&str> {
    (link.starts_with("https://") || link.starts_with("http://")).then_some(link)
}
