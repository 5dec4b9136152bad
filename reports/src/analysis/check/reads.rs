//! Whether any read gave an answer that the writes cannot explain.

use faultgauge_record::{Event, Header, clipped};

use super::defaults::{Finding, never_happened, unobserved};
use crate::analysis::{Analysis, Verdict};
use crate::words::{LONGEST_LINE, counted};

#[derive(Default)]
pub struct Reads {
    checked: u64,
    wrong: u64,
    /// The load and the words of the first wrong one.
    first: Option<(usize, String)>,
    is_a_count_unchecked: bool,
}

impl Reads {
    pub fn push(&mut self, event: &Event) {
        self.is_a_count_unchecked |= matches!(event, Event::RowsUncounted { .. });
        if let Event::ReadsChecked {
            load,
            reads,
            wrong,
            example,
        } = event
        {
            self.checked = self.checked.saturating_add(*reads);
            self.wrong = self.wrong.saturating_add(*wrong);
            if let (None, Some(example)) = (&self.first, example) {
                self.first = Some((*load, clipped(example, LONGEST_LINE)));
            }
        }
    }

    fn example(&self, header: &Header) -> Option<String> {
        let (load, example) = self.first.as_ref()?;
        Some(format!(
            ": in load {}, {example}",
            header.loads.get(*load)?.name
        ))
    }
}

pub(super) fn judge(analysis: &Analysis) -> Finding {
    let reads = &analysis.reads;
    if reads.wrong > 0 {
        let example = reads.example(&analysis.header).unwrap_or_default();
        let wrong = counted(reads.wrong, "wrong read");
        (Verdict::Fail, format!("{wrong}{example}"))
    } else if reads.checked == 0 {
        unobserved("no read was answered")
    } else if reads.is_a_count_unchecked {
        unobserved("the rows could not be counted at the end")
    } else {
        let all = counted(reads.checked, "read");
        never_happened(format!("0 of {all} wrong"), analysis)
    }
}
