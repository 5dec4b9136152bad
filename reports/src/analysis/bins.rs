//! Chart data in bounded memory: bins which double in width as a run grows.

use faultgauge_record::{Micros, SECOND};

use crate::analysis::timeline::Span;

/// For a value that takes little room, and that the timeline lets a reader zoom into.
pub type FineBins<T, const FINEST: Micros = SECOND> = Bins<T, 1200, FINEST>;

pub trait Bin: Default {
    /// Takes in the bin that follows it.
    fn absorb(&mut self, next: Self);
}

/// Times count from the end of set-up.
pub struct Bins<T, const MOST: u64 = 300, const FINEST: Micros = SECOND> {
    width: Micros,
    bins: Vec<T>,
}

impl<T, const MOST: u64, const FINEST: Micros> Default for Bins<T, MOST, FINEST> {
    fn default() -> Self {
        Self {
            width: FINEST,
            bins: Vec::new(),
        }
    }
}

impl<T: Bin, const MOST: u64, const FINEST: Micros> Bins<T, MOST, FINEST> {
    pub fn at(&mut self, time: Micros) -> &mut T {
        while time / self.width >= MOST {
            self.coarsen();
        }
        let index = (time / self.width) as usize;
        if index >= self.bins.len() {
            self.bins.resize_with(index + 1, T::default);
        }
        &mut self.bins[index]
    }

    /// Visits each bin that the span touches, with the length that they share.
    pub fn across(&mut self, span: Span, mut visit: impl FnMut(&mut T, Micros)) {
        // Any coarsening has to happen before the walk.
        self.at(span.to);
        let mut from = span.from;
        while from < span.to {
            let to = (from - from % self.width)
                .saturating_add(self.width)
                .min(span.to);
            visit(self.at(from), to - from);
            from = to;
        }
    }

    /// The bins of a run of this length. A last one that is under half full is left out, since a
    /// rate from it would be mostly noise.
    pub fn until(&self, end: Micros) -> impl Iterator<Item = (Span, &T)> {
        let spans = (0..).map(move |index: u64| {
            let from = index.saturating_mul(self.width);
            let to = from.saturating_add(self.width).min(end);
            Span { from, to }
        });
        spans
            .zip(&self.bins)
            .take_while(|(span, _)| span.length() >= self.width / 2)
    }

    fn coarsen(&mut self) {
        let mut narrow = std::mem::take(&mut self.bins).into_iter();
        while let Some(mut bin) = narrow.next() {
            if let Some(next) = narrow.next() {
                bin.absorb(next);
            }
            self.bins.push(bin);
        }
        self.width *= 2;
    }
}

/// One bin of a line on a chart.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub span: Span,
    /// `None` in a gap.
    pub value: Option<f64>,
    /// Some node could not be read, so the true value may be higher.
    pub partial: bool,
}
