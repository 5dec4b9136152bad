//! Files that are not quite histories.

use faultgauge_reports::linear::{Budget, Clock, check, read_history};
use proptest::prelude::*;

const HISTORY: &str = r#"{"process":0,"type":"invoke","f":"write","key":1,"value":1}
{"process":1,"type":"invoke","f":"cas","key":1,"value":[1,2]}
{"process":0,"type":"ok","f":"write","key":1,"value":1}
{"process":1,"type":"info","f":"cas","key":1,"value":[1,2]}
{"process":0,"type":"invoke","f":"read","key":1}
{"process":0,"type":"ok","f":"read","key":1,"value":2}
"#;

proptest! {
    #[test]
    fn a_damaged_history_is_judged_or_names_one_of_its_lines(
        edits in prop::collection::vec((0..HISTORY.len(), prop::sample::select(&b"0129-e.,\"[]{}\n\x1b\xff"[..])), 0..3),
        length in 0..2 * HISTORY.len(),
    ) {
        let mut bytes = HISTORY.as_bytes().to_vec();
        for (place, byte) in edits {
            bytes[place] = byte;
        }
        bytes.truncate(length);
        let said = match read_history(&bytes[..]) {
            Ok(history) => check(&history, Budget::default()).text(Clock::Lines),
            Err(bad) => {
                prop_assert!((1..=bytes.split(|&byte| byte == b'\n').count()).contains(&(bad.line as usize)));
                bad.problem
            }
        };
        prop_assert!(!said.contains('\x1b'));
    }
}

#[test]
fn a_file_without_end_is_refused() {
    let bad = read_history(std::io::BufReader::new(std::io::repeat(b' '))).unwrap_err();
    assert!(bad.problem.contains("longer than the limit"), "{bad}");
}
