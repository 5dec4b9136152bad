//! The run's timeline, and the way that scenarios name points and stretches of it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Mark;

/// Microseconds: a length of time, or the time since the record began.
pub type Micros = u64;

pub const SECOND: Micros = 1_000_000;

/// The longest duration that a user may write. Sums of such durations cannot overflow.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

pub fn seconds(time: Micros) -> f64 {
    time as f64 / SECOND as f64
}

/// The one monotonic clock of a run.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    origin: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            origin: Instant::now(),
        }
    }

    pub fn now(self) -> Micros {
        self.origin.elapsed().as_micros() as Micros
    }

    pub fn instant(self, time: Micros) -> Instant {
        self.origin + Duration::from_micros(time)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeError {
    #[error(
        "`{0}` is not a duration: write a number and a unit, such as \"500ms\", \"10s\" or \"2m\""
    )]
    Duration(String),
    #[error("`{0}` is longer than the limit of 30 days")]
    TooLong(String),
    #[error(
        "`{0}` is not a moment: write a time such as \"10s\", or STEP.start, STEP.on or STEP.end with an optional \"+ 2s\""
    )]
    Moment(String),
    #[error("`{0}` is not a window: write \"FROM..TO\", where either moment may be left out")]
    Window(String),
}

pub fn parse_duration(text: &str) -> Result<Duration, TimeError> {
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration > LONGEST => Err(TimeError::TooLong(text.to_owned())),
        Ok(duration) => Ok(duration),
        Err(_) => Err(TimeError::Duration(text.to_owned())),
    }
}

/// A duration as files spell it, such as `"700ms"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = TimeError;

    fn try_from(text: String) -> Result<Self, TimeError> {
        parse_duration(&text).map(Self)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

/// A point in a run. It never lies before its anchor, so it is known by the time that it comes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Moment {
    /// A step's mark, or `None` for the end of set-up.
    pub anchor: Option<(String, Mark)>,
    pub offset: Micros,
}

impl FromStr for Moment {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        let micros = |text: &str| parse_duration(text).map(|length| length.as_micros() as Micros);
        let (head, offset) = text
            .split_once('+')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        let anchor = head.trim().rsplit_once('.').and_then(|(step, mark)| {
            let mark = [Mark::Start, Mark::On, Mark::End]
                .into_iter()
                .find(|m| m.name() == mark)?;
            Some((step.to_owned(), mark))
        });
        let offset = match (&anchor, offset) {
            (Some(_), Some(offset)) => micros(offset.trim())?,
            (Some(_), None) => 0,
            (None, None) if text.trim().starts_with(|c: char| c.is_ascii_digit()) => micros(text)?,
            (None, _) => return Err(TimeError::Moment(text.to_owned())),
        };
        Ok(Self { anchor, offset })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = Span(Duration::from_micros(self.offset));
        match &self.anchor {
            None => write!(f, "{offset}"),
            Some((step, mark)) if self.offset == 0 => write!(f, "{step}.{}", mark.name()),
            Some((step, mark)) => write!(f, "{step}.{} + {offset}", mark.name()),
        }
    }
}

impl TryFrom<String> for Moment {
    type Error = TimeError;

    fn try_from(text: String) -> Result<Self, TimeError> {
        text.parse()
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.to_string()
    }
}

/// A stretch of a run. An open side reaches to the end of set-up, or to the end of the load.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Window {
    pub from: Option<Moment>,
    pub to: Option<Moment>,
}

impl TryFrom<String> for Window {
    type Error = TimeError;

    fn try_from(text: String) -> Result<Self, TimeError> {
        let (from, to) = text
            .split_once("..")
            .ok_or_else(|| TimeError::Window(text.clone()))?;
        let side = |side: &str| {
            Some(side.trim())
                .filter(|s| !s.is_empty())
                .map(str::parse)
                .transpose()
        };
        Ok(Self {
            from: side(from)?,
            to: side(to)?,
        })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = |side: &Option<Moment>| side.as_ref().map(Moment::to_string).unwrap_or_default();
        write!(f, "{}..{}", side(&self.from), side(&self.to))
    }
}

impl From<Window> for String {
    fn from(window: Window) -> Self {
        window.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_read_as_written() {
        let moment: Moment = "hold.on+700ms".parse().unwrap();
        assert_eq!(
            moment,
            Moment {
                anchor: Some(("hold".into(), Mark::On)),
                offset: 700_000
            }
        );
        assert_eq!(moment.to_string(), "hold.on + 700ms");
        assert_eq!(
            "1.5s".parse(),
            Ok(Moment {
                anchor: None,
                offset: 1_500_000
            })
        );
    }

    #[test]
    fn a_moment_cannot_lie_before_its_anchor_or_lack_a_unit() {
        for text in [
            "hold.on - 1s",
            "hold",
            "hold.middle",
            "10",
            "",
            "1s + 1s",
            "99years",
        ] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }

    #[test]
    fn windows_may_be_open_on_either_side() {
        for text in ["..", "a.start..", "..5s", "a.end + 1s..b.on"] {
            assert_eq!(Window::try_from(text.to_owned()).unwrap().to_string(), text);
        }
        assert!(Window::try_from("a.start".to_owned()).is_err());
    }
}
