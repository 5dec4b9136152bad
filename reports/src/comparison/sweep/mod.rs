//! One scenario over several values of its keys: what was run, and what that shows.

mod growth;
mod measures;
mod report;
mod results;

pub use growth::{Growth, Shape};
pub(crate) use measures::UNBATCHED;
pub use measures::{Measure, Source};
pub use report::{Edge, Report, Row, Spread};
pub use results::{Point, Results, Run, Setting, Varied};
