//! The record file: a magic line, then frames. A frame is a little-endian `u32` length and one
//! zstd block with a checksum. The first block is the header as JSON; the others hold entries.
//!
//! The file is only ever appended to, so a reader can follow a live run, and a run that was
//! killed stays readable up to its last whole frame.

use std::io::{self, Read, Write};

use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::{Entry, Header, RECORD_FORMAT, columns};

/// The record's name inside a run folder.
pub const RECORD_FILE: &str = "record.bin";

const MAGIC: &[u8] = b"faultgauge record\n";
const EVENT: u8 = 0;
const OPERATIONS: u8 = 1;
/// A block is written once it grows past this, without waiting for a flush.
const FULL_BLOCK_BYTES: usize = 256 << 10;
/// Far above any block of a real run. It bounds what a damaged file can make us allocate.
const MOST_BLOCK_BYTES: u64 = 64 << 20;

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
        if self.block.len() as u64 > MOST_BLOCK_BYTES {
            let most = MOST_BLOCK_BYTES >> 20;
            return Err(io::Error::other(format!(
                "an entry is larger than the limit of {most} MiB"
            )));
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
    #[error("it has format {0}, and this faultgauge reads format {RECORD_FORMAT}: use a newer one")]
    Newer(u32),
    #[error("its block {0} is damaged")]
    Damaged(u64),
}

pub struct Reader<R> {
    file: R,
    /// The part of the next frame that has arrived so far.
    frame: Vec<u8>,
    blocks_read: u64,
    /// The latest block, and how much of it has been given out.
    block: Vec<u8>,
    taken: usize,
    damage: Option<ReadError>,
    context: DCtx<'static>,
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
            block: Vec::new(),
            taken: 0,
            damage: None,
            context: DCtx::create(),
        };
        reader.fill(MAGIC.len() as u64)?;
        if !MAGIC.starts_with(&std::mem::take(&mut reader.frame)) {
            return Err(ReadError::NotARecord);
        }
        let block = reader.next_block()?.ok_or(ReadError::NoHeader)?;
        let Version { format } = serde_json::from_slice(&block).map_err(|_| reader.damaged())?;
        if format > RECORD_FORMAT {
            return Err(ReadError::Newer(format));
        }
        Ok((
            serde_json::from_slice(&block).map_err(|_| reader.damaged())?,
            reader,
        ))
    }

    /// `None` when no whole frame is left. A later call finds what was appended meanwhile.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, ReadError> {
        if self.taken == self.block.len() {
            let Some(block) = self.next_block()? else {
                return Ok(None);
            };
            (self.block, self.taken) = (block, 0);
        }
        let mut rest = &self.block[self.taken..];
        let entry = decode_entry(&mut rest).ok_or_else(|| self.damaged())?;
        self.taken = self.block.len() - rest.len();
        Ok(Some(entry))
    }

    /// Those up to the end of the file, or up to its [`Self::damage`].
    pub fn entries(&mut self) -> impl Iterator<Item = Entry> {
        std::iter::from_fn(|| {
            self.next_entry().unwrap_or_else(|error| {
                self.damage = Some(error);
                None
            })
        })
        .fuse()
    }

    /// Why [`Self::entries`] stopped before the end of the file, if it did.
    pub fn damage(&self) -> Option<&ReadError> {
        self.damage.as_ref()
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
        if length > MOST_BLOCK_BYTES {
            return Err(ReadError::Damaged(self.blocks_read + 1));
        }
        if !self.fill(4 + length)? {
            return Ok(None);
        }
        self.blocks_read += 1;
        let frame = std::mem::take(&mut self.frame);
        decompress(&frame[4..], &mut self.context)
            .map(Some)
            .ok_or_else(|| self.damaged())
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

/// The checksum is tested only at a block's end, so one that is too long cannot be used in part.
fn decompress(frame: &[u8], context: &mut DCtx<'static>) -> Option<Vec<u8>> {
    context.reset(ResetDirective::SessionOnly).ok()?;
    let mut decoder = zstd::Decoder::with_context(frame, context);
    decoder.window_log_max(MOST_BLOCK_BYTES.ilog2()).ok()?;
    let mut block = Vec::new();
    let length = decoder
        .take(MOST_BLOCK_BYTES + 1)
        .read_to_end(&mut block)
        .ok()?;
    (1..=MOST_BLOCK_BYTES)
        .contains(&(length as u64))
        .then_some(block)
}

fn decode_entry(block: &mut &[u8]) -> Option<Entry> {
    match *block.split_off_first()? {
        EVENT => Some(Entry::Event {
            at: columns::take(block)?,
            event: serde_json::from_slice(columns::take_bytes(block)?).ok()?,
        }),
        OPERATIONS => columns::decode(block).map(Entry::Operations),
        _ => None,
    }
}
