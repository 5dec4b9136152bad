//! The errors that a check may count. A misspelt name would count 0, and pass.

use faultgauge_record::{APPLIED_TWICE, SHED, TIMEOUT};

use super::Context;
use crate::input::{Key, Problem};
use crate::spec::system::Driver;

/// Those of the HTTP driver, beside `http-STATUS`.
const OF_HTTP: [&str; 7] = [
    "connection-refused",
    "connection-lost",
    "unreachable",
    "no-endpoint",
    "bad-request",
    "unexpected-response",
    "response-too-long",
];

pub(super) fn check(context: &Context<'_>, key: &Key, name: &str) -> Result<(), Problem> {
    let is_http = matches!(context.system.driver, Driver::Http(_));
    let listed = [&context.scenario.error_names, &context.system.error_names];
    let known = ([TIMEOUT, SHED, APPLIED_TWICE].into_iter())
        .chain(OF_HTTP.into_iter().filter(|_| is_http))
        .chain(listed.into_iter().flatten().map(String::as_str));
    let is_status = is_http && (300..600).any(|status| name == format!("http-{status}"));
    if is_status || known.clone().any(|own| own == name) {
        return Ok(());
    }
    let advice = "If a report has shown it, list it in `error_names` at the top of the scenario";
    Err(key.unknown("error", name, known).with_advice(advice))
}
