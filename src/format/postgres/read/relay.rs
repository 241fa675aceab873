//! Gathers rows into parcels and hands them to the run.
//!
//! A job that reads a table and empties it would wait on its own lock for ever. So when the run takes
//! nothing for a while, the rest of the result goes to a temporary file, and the query can end.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::sync::mpsc::{SyncSender, TrySendError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::format::turn::Stopped;
use crate::limits;

pub const PATIENCE: Duration = Duration::from_secs(2);

/// Whole rows in COPY's text format.
#[derive(Default)]
pub struct Parcel {
    pub bytes: Vec<u8>,
    pub rows: usize,
}

pub struct Relay {
    sender: SyncSender<Result<Option<Parcel>>>,
    chunk_bytes: usize,
    parcel: Parcel,
    spill: Option<Spill>,
}

struct Spill {
    file: File,
    /// The bytes and rows of each parcel in the file.
    sizes: Vec<(usize, usize)>,
}

impl Relay {
    pub fn new(sender: SyncSender<Result<Option<Parcel>>>, chunk_bytes: usize) -> Self {
        Relay { sender, chunk_bytes, parcel: Parcel::default(), spill: None }
    }

    /// Takes one row, with its line feed.
    #[inline]
    pub fn push(&mut self, row: &[u8]) -> Result<()> {
        if row.len() > limits::RECORD_BYTES {
            bail!("a row is over the limit of {} MiB", limits::RECORD_BYTES >> 20);
        }
        if self.parcel.bytes.len() + row.len() > self.chunk_bytes {
            self.flush()?;
        }
        if self.parcel.rows == 0 {
            self.parcel.bytes.reserve(self.chunk_bytes.min(limits::RECORD_BYTES));
        }
        self.parcel.bytes.extend_from_slice(row);
        self.parcel.rows += 1;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        const FULL: &str = "cannot keep the waiting rows in a temporary file";
        let mut parcel = std::mem::take(&mut self.parcel);
        let start = Instant::now();
        while parcel.rows > 0 {
            if let Some(spill) = &mut self.spill {
                spill.sizes.push((parcel.bytes.len(), parcel.rows));
                return spill.file.write_all(&parcel.bytes).context(FULL);
            }
            match self.sender.try_send(Ok(Some(parcel))) {
                Ok(()) => break,
                Err(TrySendError::Full(Ok(Some(returned)))) => parcel = returned,
                Err(_) => bail!(Stopped),
            }
            if start.elapsed() > PATIENCE {
                self.spill = Some(Spill { file: tempfile::tempfile().context(FULL)?, sizes: Vec::new() });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Hands over the rows that are left, and then how the query ended.
    pub fn finish(mut self, fetched: Result<()>) {
        let outcome = fetched.and_then(|()| self.flush()).and_then(|()| self.replay());
        self.sender.send(outcome.map(|()| None)).ok();
    }

    fn replay(&mut self) -> Result<()> {
        let Some(Spill { mut file, sizes }) = self.spill.take() else { return Ok(()) };
        file.rewind()?;
        for (length, rows) in sizes {
            let mut bytes = vec![0; length];
            file.read_exact(&mut bytes)?;
            self.sender.send(Ok(Some(Parcel { bytes, rows }))).map_err(|_| Stopped)?;
        }
        Ok(())
    }
}
