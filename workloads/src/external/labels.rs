//! Keeps a probe's error names short and few, since they become chart series and metric labels.

use std::collections::HashSet;

use faultgauge_record::{APPLIED_TWICE, SHED};

use crate::Failure;

const MAX_NAMES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const OTHER: &str = "other";
pub(super) const PROBE_FAILED: &str = "probe-failed";
/// Verdicts rest on these, as the harness's own findings.
const RESERVED: [&str; 3] = [APPLIED_TWICE, PROBE_FAILED, SHED];

#[derive(Default)]
pub(super) struct Labels(HashSet<String>);

impl Labels {
    /// A name that is no label, or is one too many, moves into the message.
    pub fn failure(&mut self, name: &str, message: &str, refused: bool) -> Failure {
        let failure = if self.admit(name) {
            Failure::unknown(name, message)
        } else {
            Failure::unknown(OTHER, format!("{name}: {message}"))
        };
        Failure { refused, ..failure }
    }

    fn admit(&mut self, name: &str) -> bool {
        let is_label = (1..=MAX_NAME_BYTES).contains(&name.len())
            && !RESERVED.contains(&name)
            && (name.bytes()).all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
        self.0.contains(name)
            || (is_label && self.0.len() < MAX_NAMES && self.0.insert(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_is_not_a_name() {
        let failure = Labels::default().failure("no route to n1", "gave up", true);
        assert_eq!(failure, Failure::refused(OTHER, "no route to n1: gave up"));
    }

    #[test]
    fn known_names_stay_once_the_set_is_full() {
        let mut labels = Labels::default();
        let mut name_of = |n: usize| {
            labels
                .failure(&format!("e{n}"), "", false)
                .kind
                .name
                .clone()
        };
        assert!((0..MAX_NAMES).all(|n| name_of(n) == format!("e{n}")));
        assert_eq!(name_of(MAX_NAMES), OTHER);
        assert_eq!(name_of(0), "e0");
    }

    #[test]
    fn a_probe_cannot_speak_for_the_harness_or_at_any_length() {
        let failure = Labels::default().failure(APPLIED_TWICE, &"é".repeat(5000), false);
        assert_eq!(
            (&*failure.kind.name, failure.kind.example.chars().count()),
            (OTHER, 1000)
        );
    }
}
