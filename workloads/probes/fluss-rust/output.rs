//! What the probe says, and what it calls the client's errors.

use fluss::error::Error;
use serde_json::{Value, json};

pub fn say(message: Value) {
    println!("{message}");
}

pub fn unsupported(why: impl ToString) -> Error {
    Error::UnsupportedOperation {
        message: why.to_string(),
    }
}

/// The names are those of the Python client, which has the same core.
pub fn failure(kind: &str, client: u64, error: &Error) -> Value {
    let name = match (error, error.api_error()) {
        (Error::UnsupportedOperation { .. }, _) => "unsupported".to_owned(),
        (_, Some(code)) => format!("{code:?}").trim_end_matches("Exception").to_owned(),
        (_, None) => "ClientError".to_owned(),
    };
    let name = if name.contains("AlreadyExist") {
        "AlreadyExists"
    } else {
        &name
    };
    json!({"type": kind, "client": client, "name": name, "message": error.to_string()})
}
