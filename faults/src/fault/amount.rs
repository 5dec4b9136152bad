//! Sizes and shares, as scenarios spell them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const UNITS: [(&str, u64); 7] = [
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

/// Text that is not what its key takes.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{text:?} is not {noun}: {advice}")]
pub struct BadValue {
    text: String,
    noun: &'static str,
    advice: &'static str,
}

impl BadValue {
    pub fn new(text: String, noun: &'static str, advice: &'static str) -> Self {
        Self { text, noun, advice }
    }
}

/// One byte or more.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        let bytes = UNITS.iter().find_map(|(unit, bytes)| {
            let number: f64 = text.strip_suffix(unit)?.trim().parse().ok()?;
            Some(number * *bytes as f64)
        });
        let size = bytes.filter(|bytes| (1.0..1e18).contains(bytes));
        size.map(|bytes| Self(bytes.round() as u64)).ok_or_else(|| {
            BadValue::new(
                text.clone(),
                "a size",
                "write one such as \"100B\", \"4KiB\" or \"1.5MB\"",
            )
        })
    }
}

impl From<Size> for String {
    fn from(Size(size): Size) -> Self {
        let exact = UNITS.iter().find(|(_, bytes)| size.is_multiple_of(*bytes));
        let (unit, bytes) = exact.expect("the last unit divides any size");
        format!("{}{unit}", size / bytes)
    }
}

/// A percentage above 0, up to 100.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Share(f64);

impl Share {
    pub fn fraction(self) -> f64 {
        self.0 / 100.0
    }
}

impl TryFrom<String> for Share {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        let percent = text
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok());
        let share = percent.filter(|percent| *percent > 0.0 && *percent <= 100.0);
        share.map(Self).ok_or_else(|| {
            BadValue::new(
                text.clone(),
                "a share",
                "write more than \"0%\" and at most \"100%\"",
            )
        })
    }
}

impl From<Share> for String {
    fn from(Share(percent): Share) -> Self {
        format!("{percent}%")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn amounts_read_as_written_and_nonsense_is_refused() {
        let size = |text: &str| Size::try_from(text.to_owned()).map(String::from);
        let share = |text: &str| Share::try_from(text.to_owned()).map(String::from);
        assert_eq!(size("1.5MB").unwrap(), "1500kB");
        assert_eq!(size("4 KiB").unwrap(), "4KiB");
        assert_eq!(share("0.5%").unwrap(), "0.5%");
        for text in [
            "", "7", "0B", "-1kB", "1Mb", "infB", "NaNB", "0%", "101%", "NaN%",
        ] {
            assert!(size(text).is_err() && share(text).is_err(), "{text}");
        }
    }

    proptest! {
        /// The inner process gets a scenario's amounts as text.
        #[test]
        fn an_amount_that_is_accepted_survives_being_written(
            text in "[-+ é]?[0-9]{0,18}(\\.[0-9]{0,4})?(e-?[0-9]{1,3})? ?(B|kB|KiB|MB|MiB|GB|GiB|%|%%)",
        ) {
            if let Ok(size) = Size::try_from(text.clone()) {
                prop_assert_eq!(Size::try_from(String::from(size)), Ok(size));
            }
            if let Ok(share) = Share::try_from(text) {
                prop_assert!((0.0..=1.0).contains(&share.fraction()));
                prop_assert_eq!(Share::try_from(String::from(share)), Ok(share));
            }
        }
    }
}
