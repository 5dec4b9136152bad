//! Why a command could not do its job, and the exit codes, which are part of the interface.

use std::fmt::Display;
use std::io;
use std::path::Path;

use faultgauge_plan::InputError;
use faultgauge_reports::Verdict;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Something that the user typed or pointed at.
    #[error("{0}")]
    BadInput(String),
    /// The machine, or faultgauge itself.
    #[error("{0}")]
    Harness(String),
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::bad_input(error)
    }
}

impl Failure {
    pub fn bad_input(error: impl Display) -> Self {
        Self::BadInput(error.to_string())
    }

    pub fn harness(error: impl Display) -> Self {
        Self::Harness(error.to_string())
    }

    /// For `map_err`: says what could not be done to which file.
    pub fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Self + 'a {
        move |cause| Self::Harness(format!("cannot {verb} {}: {cause}", path.display()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    BadInput = 2,
    Inconclusive = 3,
    Error = 4,
    Interrupted = 130,
}

impl Exit {
    /// `git bisect run` skips a commit on 125, stops from 128 on, and takes any other failure for a bad commit.
    pub fn for_bisect(self) -> u8 {
        match self {
            Self::Inconclusive => 125,
            Self::BadInput | Self::Error => 128,
            Self::Pass | Self::Fail | Self::Interrupted => self as u8,
        }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Error => Self::Error,
        }
    }
}

impl From<&Failure> for Exit {
    fn from(failure: &Failure) -> Self {
        match failure {
            Failure::BadInput(_) => Self::BadInput,
            Failure::Harness(_) => Self::Error,
        }
    }
}
