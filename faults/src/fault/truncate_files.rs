//! `truncate-files`: cuts the tail off files, as a crash in mid-write does. The evidence is each
//! file's length before and after.

use std::io;
use std::path::Path;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::{BadValue, Share, Size};
use super::bytes::{holds_bytes, open, written_length};
use super::files::{Files, Folder, Glob, Pick};
use super::restart::StopSignal;
use super::{FaultError, Harm, Holding, Injection, Kind};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TruncateFiles {
    files: Glob,
    by: Cut,
    #[serde(default)]
    folder: Folder,
    #[serde(default)]
    pick: Pick,
    signal: Option<StopSignal>,
}

#[async_trait]
impl Kind for TruncateFiles {
    fn about(&self) -> String {
        self.files()
            .about(&format!("cut {} off", String::from(self.by)))
    }

    fn harm(&self) -> Harm {
        Harm::Wiped
    }

    fn holding(&self) -> Holding {
        self.files().holding()
    }

    fn fewest_targets(&self) -> usize {
        self.files().fewest_targets()
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        self.files()
            .run(injection, "cut short", holds_bytes, |path| {
                self.by.apply(path)
            })
            .await
    }
}

impl TruncateFiles {
    fn files(&self) -> Files<'_> {
        Files {
            pattern: &self.files,
            folder: self.folder,
            pick: self.pick,
            signal: self.signal,
            is_a_wipe: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
enum Cut {
    Bytes(Size),
    Share(Share),
}

impl TryFrom<String> for Cut {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        if text.ends_with('%') {
            text.try_into().map(Self::Share)
        } else {
            text.try_into().map(Self::Bytes)
        }
    }
}

impl From<Cut> for String {
    fn from(cut: Cut) -> Self {
        match cut {
            Cut::Bytes(size) => size.into(),
            Cut::Share(share) => share.into(),
        }
    }
}

impl Cut {
    fn apply(self, path: &Path) -> io::Result<Option<String>> {
        let file = open(path)?;
        let (length, written) = (file.metadata()?.len(), written_length(&file)?);
        if written == 0 {
            return Ok(None);
        }
        let left = written.saturating_sub(match self {
            Self::Bytes(Size(bytes)) => bytes,
            Self::Share(share) => (written as f64 * share.fraction()).ceil() as u64,
        });
        file.set_len(left)?;
        Ok(Some(format!(" from {length} to {left} bytes")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_counts_from_the_last_byte_that_was_written() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (by, left) in [
            ("3B", "0123456"),
            ("50%", "01234"),
            ("100%", ""),
            ("1kB", ""),
        ] {
            std::fs::write(&file, [b"0123456789".as_slice(), &[0; 200_000]].concat()).unwrap();
            let cut = Cut::try_from(by.to_owned()).unwrap();
            assert!(cut.apply(file.path()).unwrap().is_some());
            assert_eq!(std::fs::read_to_string(&file).unwrap(), left);
        }
        std::fs::write(&file, [0; 10]).unwrap();
        assert_eq!(Cut::Bytes(Size(1)).apply(file.path()).unwrap(), None);
    }
}
