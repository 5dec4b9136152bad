//! Reads the JSON files that faultgauge stores, whichever release wrote them.

use std::path::Path;
use std::{fs, io};

use faultgauge_record::FORMAT;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The largest is a suite's state, which holds the summary of every run.
const LARGEST_MIB: u64 = 512;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a plain file of at most {LARGEST_MIB} MiB")]
    Outsize,
    #[error("it is damaged ({0})")]
    Damaged(#[from] serde_json::Error),
    #[error("it has format {0}, and this faultgauge reads format {FORMAT}: use a newer one")]
    Newer(u32),
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Unreadable> {
    parse(&bytes(path)?)
}

pub(crate) fn bytes(path: &Path) -> Result<Vec<u8>, Unreadable> {
    let facts = fs::metadata(path)?;
    if !facts.is_file() || facts.len() > LARGEST_MIB << 20 {
        return Err(Unreadable::Outsize);
    }
    Ok(fs::read(path)?)
}

/// The format is read first, since a newer file may have any shape.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice(bytes)? {
        Versioned { format } if format > FORMAT => Err(Unreadable::Newer(format)),
        _ => Ok(serde_json::from_slice(bytes)?),
    }
}
