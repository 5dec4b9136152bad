//! Masks what varies between the lines of one log statement: numbers, ids and addresses.

use std::sync::LazyLock;

use faultgauge_record::clipped;
use regex::{Captures, Regex};

use super::pattern;

/// A line that lists things differs only further along.
const LONGEST: usize = 160;
/// The shortest of the random ids that servers write in Base64.
const ID_LENGTH: usize = 20;

/// First the ids that are hexadecimal, and so may have no digit, and then any word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) ( [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
                 | \b[0-9a-f]{2,4}(?::{1,2}[0-9a-f]{1,4}){3,}\b
                 | @[0-9a-f]{4,}\b | \b[0-9a-f]{8,}\b )
               | [\w-]+",
    )
});
/// An address, a time or a list is one value, however many parts it has.
static SEVERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*(?:(?:[.:/+]|, ?| )?\*)+"));

pub fn template(message: &str) -> String {
    let masked = TOKEN.replace_all(message, |found: &Captures<'_>| match &found[0] {
        id if found.get(1).is_some() => if id.starts_with('@') { "@*" } else { "*" }.to_owned(),
        word => masked(word),
    });
    clipped(SEVERAL.replace_all(&masked, "*").trim(), LONGEST)
}

/// `tablet-1` keeps its name, and a random id keeps nothing.
fn masked(word: &str) -> String {
    let capitals = word.chars().filter(char::is_ascii_uppercase).count();
    let is_mixed = capitals >= 6 && word.contains(|c: char| c.is_ascii_lowercase());
    let digit = word.find(|c: char| c.is_ascii_digit());
    match digit {
        _ if word.len() >= ID_LENGTH
            && is_mixed
            && (digit.is_some() || capitals * 3 > word.len()) =>
        {
            "*".to_owned()
        }
        None => word.to_owned(),
        Some(digit) => match word[..digit].trim_start_matches('-').rfind(['-', '_']) {
            Some(end) => format!(
                "{}*",
                &word.trim_start_matches('-')[..=end].replace("--", "-")
            ),
            None => "*".to_owned(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_one_statement_share_a_template() {
        for (expected, lines) in [
            (
                "to * (id: ts-*)",
                ["to 127.77.0.3:9123 (id: ts-1)", "to 10.0.0.1:1 (id: ts--1)"],
            ),
            (
                "ISR [*] of T{id=*, leader=*}",
                [
                    "ISR [1, 2, 3] of T{id=0, leader=-1}",
                    "ISR [1] of T{id=17, leader=2}",
                ],
            ),
            (
                "Request@* took *",
                ["Request@6dd4bd9 took 12ms", "Request@abcdef took 1.5s"],
            ),
            (
                "/snap-*",
                [
                    "/snap-1/28b8c8b6-eec0-4774-a984-929d40c7c9d2",
                    "/snap-22/abcdefab-eeca-abcd-abcd-abcdefabcdef",
                ],
            ),
            (
                "node {*} left",
                [
                    "node {8F-BERgiQLietywucC7WDA} left",
                    "node {qDEd_iwoRsuBdPCmbMQgXa} left",
                ],
            ),
            (
                "from * by *",
                [
                    "from cb:ce:ae:ef:ac:ab by 0x1f",
                    "from 64:82:1c:a0:0d:03 by deadbeefcafe",
                ],
            ),
        ] {
            assert_eq!(lines.map(template), [expected; 2]);
        }
    }

    #[test]
    fn words_and_the_names_of_classes_stay() {
        let line = "CoordinatorChannelManager - Can't send NotifyRemoteLogOffsetsRequest: NOT_LEADER_OR_FOLLOWER, é";
        assert_eq!(template(line), line);
    }
}
