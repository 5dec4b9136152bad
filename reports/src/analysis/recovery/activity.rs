//! When a load planned operations. Recovery counts only that time.

use faultgauge_record::Micros;

use crate::analysis::timeline::Span;

#[derive(Default)]
pub struct Activity {
    /// In order. The last one has no end while the load is active.
    spans: Vec<Span>,
}

impl Activity {
    pub fn set(&mut self, at: Micros, active: bool) {
        match (self.is_active(), active, self.spans.last_mut()) {
            (true, false, Some(last)) => last.to = at,
            (false, true, _) => self.spans.push(Span {
                from: at,
                to: Micros::MAX,
            }),
            _ => {}
        }
    }

    pub fn is_active(&self) -> bool {
        self.spans.last().is_some_and(|span| span.to == Micros::MAX)
    }

    /// The active time from one instant to another, or 0 when they are the wrong way round.
    pub fn between(&self, from: Micros, to: Micros) -> Micros {
        let first = self.spans.partition_point(|span| span.to <= from);
        let spans = self.spans[first..].iter().take_while(|span| span.from < to);
        spans
            .map(|span| span.within(Span { from, to }).length())
            .fold(0, Micros::saturating_add)
    }
}
