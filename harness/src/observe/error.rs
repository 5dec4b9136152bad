//! Why a reading failed. It becomes a gap, with this as its reason.

use std::io;

use faultgauge_record::Span;

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadingError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no server that has it is up")]
    NoServer,
    #[error("it is not running")]
    NotRunning,
    #[error("no answer within {0}")]
    NoAnswer(Span),
    #[error("the answer is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("nothing matches in the answer: {0}")]
    NoMatch(String),
    #[error("the answer holds no metrics: {0}")]
    NoMetrics(String),
    #[error("cannot read the {0} {1}")]
    Unreadable(&'static str, String),
    #[error("the wanted series take more than {0} MiB")]
    TooLarge(usize),
    #[error("its counters have had more than {0} sets of labels")]
    TooManySeries(usize),
    #[error("`{0}` is not a usable number")]
    NotANumber(String),
    #[error("the counter `{0}` is below 0")]
    Negative(String),
    #[error("`{0}` is behind an earlier reading")]
    Stale(String),
}
