//! `{placeholders}` in the commands and files of a system.
//!
//! Only a lower-case word in braces is a placeholder, so JSON and log4j patterns need no escapes.

use std::sync::LazyLock;

use regex::Regex;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z][a-z0-9._-]*)\}").expect("it is a valid pattern"));

const MAX_FILLED_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FillError {
    #[error("unknown placeholder `{{{0}}}`")]
    Unknown(String),
    #[error("once it is filled in, it is larger than the limit of 1 MiB")]
    TooLarge,
}

/// A value is never searched for placeholders of its own.
pub fn fill(
    template: &str,
    value_of: impl Fn(&str) -> Option<String>,
) -> Result<String, FillError> {
    let mut filled = String::new();
    let mut copied = 0;
    for found in PLACEHOLDER.captures_iter(template) {
        let whole = found.get_match();
        filled += &template[copied..whole.start()];
        filled += &value_of(&found[1]).ok_or_else(|| FillError::Unknown(found[1].to_owned()))?;
        if filled.len() > MAX_FILLED_BYTES {
            return Err(FillError::TooLarge);
        }
        copied = whole.end();
    }
    Ok(filled + &template[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lower_case_words_are_filled_and_only_once() {
        let value_of = |name: &str| (name == "ip").then(|| "{ip}!".to_owned());
        assert_eq!(
            fill(r#"{"a": {ip}} %d{ISO8601} %c{1}"#, value_of).unwrap(),
            r#"{"a": {ip}!} %d{ISO8601} %c{1}"#
        );
        assert_eq!(
            fill("{port}", value_of),
            Err(FillError::Unknown("port".into()))
        );
    }
}
