//! The record file: a magic line, then frames. A frame is a little-endian `u32` length and one
//! zstd block with a checksum. The first block is the header as JSON; the others hold entries.
//!
//! The file is only ever appended to, so a reader can follow a live run, and a run that was
//! killed stays readable up to its last whole frame.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use crate::{Entry, FORMAT, Header, columns};

/// The record's name inside a run folder.
pub const RECORD_FILE: &str = "record.bin";

const MAGIC: &[u8] = b"faultgauge record\n";
const EVENT: u8 = 0;
const OPERATIONS: u8 = 1;
/// A block is written once it grows past this, without waiting for a flush.
const FULL_BLOCK_BYTES: usize = 1 << 20;
/// Far above any block that a writer makes. It bounds what a damaged file can make us allocate.
const MAX_BLOCK_BYTES: u64 = 64 << 20;

pub struct Writer<W> {
    file: W,
    block: Vec<u8>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl<W: Write> Writer<W> {
    pub fn create(mut file: W, header: &Header) -> io::Result<Self> {
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.set_parameter(zstd::zstd_safe::CParameter::ChecksumFlag(true))?;
        file.write_all(MAGIC)?;
        let mut writer = Self {
            file,
            block: serde_json::to_vec(header)?,
            compressor,
        };
        writer.flush()?;
        Ok(writer)
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Event { at, event } => {
                let json = serde_json::to_vec(event)?;
                self.block.push(EVENT);
                columns::put(&mut self.block, *at);
                columns::put(&mut self.block, json.len() as u64);
                self.block.extend_from_slice(&json);
            }
            Entry::Operations(batch) => {
                self.block.push(OPERATIONS);
                columns::encode(batch, &mut self.block);
            }
        }
        if self.block.len() >= FULL_BLOCK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.block.is_empty() {
            return Ok(());
        }
        let compressed = self.compressor.compress(&self.block)?;
        self.block.clear();
        let length = u32::try_from(compressed.len()).map_err(io::Error::other)?;
        self.file
            .write_all(&[&length.to_le_bytes(), compressed.as_slice()].concat())?;
        self.file.flush()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a faultgauge record")]
    NotARecord,
    #[error("it ends before its header does: the run was stopped before it began")]
    NoHeader,
    #[error("it has format {0}, and this faultgauge reads format {FORMAT}: use a newer one")]
    Newer(u32),
    #[error("its block {0} is damaged")]
    Damaged(u64),
}

pub struct Reader<R> {
    file: R,
    /// The part of the next frame that has arrived so far.
    frame: Vec<u8>,
    blocks_read: u64,
    entries: VecDeque<Entry>,
}

impl<R: Read> Reader<R> {
    pub fn open(file: R) -> Result<(Header, Self), ReadError> {
        #[derive(serde::Deserialize)]
        struct Version {
            format: u32,
        }

        let mut reader = Self {
            file,
            frame: Vec::new(),
            blocks_read: 0,
            entries: VecDeque::new(),
        };
        reader.fill(MAGIC.len() as u64)?;
        if !MAGIC.starts_with(&std::mem::take(&mut reader.frame)) {
            return Err(ReadError::NotARecord);
        }
        let block = reader.next_block()?.ok_or(ReadError::NoHeader)?;
        let Version { format } = serde_json::from_slice(&block).map_err(|_| reader.damaged())?;
        if format > FORMAT {
            return Err(ReadError::Newer(format));
        }
        Ok((
            serde_json::from_slice(&block).map_err(|_| reader.damaged())?,
            reader,
        ))
    }

    /// `None` when no whole frame is left. A later call finds what was appended meanwhile.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, ReadError> {
        while self.entries.is_empty() {
            let Some(block) = self.next_block()? else {
                return Ok(None);
            };
            self.entries = decode_entries(&block).ok_or_else(|| self.damaged())?;
        }
        Ok(self.entries.pop_front())
    }

    fn next_block(&mut self) -> Result<Option<Vec<u8>>, ReadError> {
        self.fill(4)?;
        let Some(length) = self
            .frame
            .first_chunk()
            .map(|bytes| u64::from(u32::from_le_bytes(*bytes)))
        else {
            return Ok(None);
        };
        if length > MAX_BLOCK_BYTES {
            return Err(ReadError::Damaged(self.blocks_read + 1));
        }
        if !self.fill(4 + length)? {
            return Ok(None);
        }
        self.blocks_read += 1;
        let frame = std::mem::take(&mut self.frame);
        let mut block = Vec::new();
        zstd::Decoder::with_buffer(&frame[4..])
            .and_then(|decoder| decoder.take(MAX_BLOCK_BYTES).read_to_end(&mut block))
            .map_err(|_| self.damaged())?;
        Ok(Some(block))
    }

    /// Reads until the frame holds `length` bytes, and says whether it does.
    fn fill(&mut self, length: u64) -> io::Result<bool> {
        let missing = length.saturating_sub(self.frame.len() as u64);
        Ok(self
            .file
            .by_ref()
            .take(missing)
            .read_to_end(&mut self.frame)? as u64
            == missing)
    }

    fn damaged(&self) -> ReadError {
        ReadError::Damaged(self.blocks_read)
    }
}

fn decode_entries(mut block: &[u8]) -> Option<VecDeque<Entry>> {
    let mut entries = VecDeque::new();
    while let Some(tag) = block.split_off_first() {
        entries.push_back(match *tag {
            EVENT => Entry::Event {
                at: columns::take(&mut block)?,
                event: serde_json::from_slice(columns::take_bytes(&mut block)?).ok()?,
            },
            OPERATIONS => Entry::Operations(columns::decode(&mut block)?),
            _ => return None,
        });
    }
    Some(entries)
}
