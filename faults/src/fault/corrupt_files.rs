//! `corrupt-files`: damages bytes in files, as a bad disk does. The evidence is how many bytes of
//! each file changed, and where.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::{BadValue, Share, Size};
use super::bytes::{holds_bytes, open, written_length};
use super::files::{Files, Folder, Glob, Pick};
use super::restart::StopSignal;
use super::{FaultError, Harm, Holding, Injection, Kind, Mistake};

/// The damage is made in memory.
const MOST_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CorruptFiles {
    files: Glob,
    mode: Mode,
    #[serde(default = "usual_bytes")]
    bytes: Size,
    /// By default, the seed draws it.
    offset: Option<Offset>,
    #[serde(default)]
    folder: Folder,
    #[serde(default)]
    pick: Pick,
    signal: Option<StopSignal>,
}

fn usual_bytes() -> Size {
    Size(16)
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Overwrite,
    ZeroFill,
    /// One bit of each byte.
    FlipBits,
    Append,
    AppendZeros,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
enum Offset {
    Start,
    AfterStart(Size),
    BeforeEnd(Size),
    Share(Share),
}

impl TryFrom<String> for Offset {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        let offset = match text.strip_prefix('-') {
            _ if ["0B", "0%"].contains(&text.as_str()) => Ok(Self::Start),
            Some(size) => size.to_owned().try_into().map(Self::BeforeEnd),
            None if text.ends_with('%') => text.clone().try_into().map(Self::Share),
            None => text.clone().try_into().map(Self::AfterStart),
        };
        let advice =
            "write one such as \"0B\", \"4KiB\", \"50%\", or \"-20B\" to count from the end";
        offset.map_err(|_| BadValue::new(text, "an offset", advice))
    }
}

impl From<Offset> for String {
    fn from(offset: Offset) -> Self {
        match offset {
            Offset::Start => "0B".to_owned(),
            Offset::AfterStart(size) => size.into(),
            Offset::BeforeEnd(size) => format!("-{}", Self::from(size)),
            Offset::Share(share) => share.into(),
        }
    }
}

#[async_trait]
impl Kind for CorruptFiles {
    fn about(&self) -> String {
        let bytes = String::from(self.bytes);
        self.files().about(&match self.mode {
            Mode::Overwrite => format!("overwrite {bytes} of"),
            Mode::ZeroFill => format!("write zeros over {bytes} of"),
            Mode::FlipBits => format!("flip bits in {bytes} of"),
            Mode::Append => format!("append {bytes} of noise to"),
            Mode::AppendZeros => format!("append {bytes} of zeros to"),
        })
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

    fn check(&self) -> Result<(), Mistake> {
        Mistake::unless(self.bytes.0 <= MOST_BYTES, "bytes", "the limit is 16MiB")?;
        let appends = matches!(self.mode, Mode::Append | Mode::AppendZeros);
        let why = "this `mode` writes at the file's end: leave this out";
        Mistake::unless(!appends || self.offset.is_none(), "offset", why)
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let damage = |path: &Path| self.damage(path, injection.seed);
        (self.files().run(injection, "damaged", holds_bytes, damage)).await
    }
}

impl CorruptFiles {
    fn files(&self) -> Files<'_> {
        Files {
            pattern: &self.files,
            folder: self.folder,
            pick: self.pick,
            signal: self.signal,
            is_a_wipe: false,
        }
    }

    /// `None` if no byte changed.
    fn damage(&self, path: &Path, seed: u64) -> io::Result<Option<String>> {
        let (file, Size(bytes)) = (open(path)?, self.bytes);
        let mut random = fastrand::Rng::with_seed(seed);
        let (start, old) = match self.mode {
            Mode::Append | Mode::AppendZeros => (file.metadata()?.len(), Vec::new()),
            _ => {
                let written = written_length(&file)?;
                let start = match self.offset {
                    None => random.u64(..=written.saturating_sub(bytes)),
                    Some(Offset::Start) => 0,
                    Some(Offset::AfterStart(Size(offset))) => offset,
                    Some(Offset::BeforeEnd(Size(offset))) => written.saturating_sub(offset),
                    Some(Offset::Share(share)) => (written as f64 * share.fraction()) as u64,
                };
                let mut old = vec![0; bytes.min(written.saturating_sub(start)) as usize];
                file.read_exact_at(&mut old, start)?;
                (start, old)
            }
        };
        let new: Vec<u8> = match self.mode {
            Mode::Overwrite => old.iter().map(|byte| byte ^ random.u8(1..)).collect(),
            Mode::ZeroFill => vec![0; old.len()],
            Mode::FlipBits => old
                .iter()
                .map(|byte| byte ^ (1 << random.u8(..8)))
                .collect(),
            Mode::Append => (0..bytes).map(|_| random.u8(..)).collect(),
            Mode::AppendZeros => vec![0; bytes as usize],
        };
        file.write_all_at(&new, start)?;
        let changed = new.len() - old.iter().zip(&new).filter(|(old, new)| old == new).count();
        Ok((changed > 0).then(|| format!(" in {changed} bytes from byte {start}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten bytes of data, and four that the server reserved.
    const OLD: &[u8] = b"0123456789\0\0\0\0";

    fn damaged(mode: Mode, bytes: u64, offset: Option<&str>) -> (Vec<u8>, Option<String>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, OLD).unwrap();
        let fault = CorruptFiles {
            files: "*".to_owned().try_into().unwrap(),
            mode,
            bytes: Size(bytes),
            offset: offset.map(|it| it.to_owned().try_into().unwrap()),
            folder: Folder::Data,
            pick: Pick::All,
            signal: None,
        };
        let evidence = fault.damage(file.path(), 7).unwrap();
        (std::fs::read(&file).unwrap(), evidence)
    }

    #[test]
    fn offsets_count_within_what_was_written() {
        for (offset, new) in [
            ("0B", "...3456789"),
            ("2B", "01...56789"),
            ("50%", "01234...89"),
            ("-4B", "012345...9"),
            ("-1B", "012345678."),
            ("-1kB", "...3456789"),
        ] {
            let new = new.replace('.', "\0") + "\0\0\0\0";
            assert_eq!(damaged(Mode::ZeroFill, 3, Some(offset)).0, new.as_bytes());
        }
        assert_eq!(
            damaged(Mode::Overwrite, 3, Some("10B")),
            (OLD.to_vec(), None)
        );
    }

    #[test]
    fn each_mode_changes_as_many_bytes_as_it_is_told() {
        let bits = |mode| {
            let flipped = damaged(mode, 4, None).0.into_iter().zip(OLD);
            Vec::from_iter(
                flipped
                    .map(|(new, old)| (new ^ old).count_ones())
                    .filter(|it| *it > 0),
            )
        };
        assert_eq!(bits(Mode::FlipBits), [1; 4]);
        assert_eq!(bits(Mode::Overwrite).len(), 4);
        let (new, evidence) = damaged(Mode::Append, 8, None);
        assert!(new.len() == 22 && new.starts_with(OLD) && !new.ends_with(&[0; 8]));
        assert_eq!(evidence.unwrap(), " in 8 bytes from byte 14");
        assert_eq!(
            damaged(Mode::AppendZeros, 2, None).0,
            [OLD, &[0; 2]].concat()
        );
    }
}
