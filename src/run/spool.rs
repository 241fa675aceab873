//! Keeps bytes until a later pass: in memory at first, and then in nameless files.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

/// More makes no run faster: the system keeps the files in its cache.
const MEMORY_BYTES: u64 = 8 << 20;
/// A file takes this much, or a share of all so far. So there are never many.
const FILE_BYTES: u64 = 8 << 20;
const FILE_SHARE: u64 = 8;

/// It has several files, so that threads need not wait for each other, and so that what has been read
/// back makes room for the output.
#[derive(Default)]
pub struct Spool {
    bytes: AtomicU64,
    /// Files with room that no thread is writing to, and their lengths.
    idle: Mutex<Vec<(Arc<File>, u64)>>,
}

/// Dropping the last of these in a file frees that.
pub enum Stored {
    Memory(Box<[u8]>),
    Disk { file: Arc<File>, offset: u64, length: usize },
}

impl Spool {
    pub fn put(&self, bytes: &[u8]) -> Result<Stored> {
        let so_far = self.bytes.fetch_add(bytes.len() as u64, Relaxed);
        if so_far < MEMORY_BYTES {
            return Ok(Stored::Memory(bytes.into()));
        }
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().pop();
        let (file, offset) = found.map_or_else(|| new_file().map(|file| (file.into(), 0)), Ok)?;
        file.write_all_at(bytes, offset)
            .context("cannot write a temporary file; TMPDIR sets their folder")?;
        let end = offset + bytes.len() as u64;
        if end < FILE_BYTES.max(so_far / FILE_SHARE) {
            idle().push((file.clone(), end));
        }
        Ok(Stored::Disk { file, offset, length: bytes.len() })
    }
}

fn new_file() -> Result<File> {
    let folder = std::env::temp_dir();
    tempfile::tempfile().with_context(|| format!("cannot create a temporary file in {}", folder.display()))
}

impl Stored {
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        match self {
            Stored::Memory(bytes) => Ok(bytes.to_vec()),
            Stored::Disk { length, .. } => {
                let mut bytes = vec![0; *length];
                self.part(0..*length, &mut bytes)?;
                Ok(bytes)
            }
        }
    }

    /// Some of the bytes. From a file, they are read to the start of `buffer`.
    pub fn part<'a>(&'a self, part: Range<usize>, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        match self {
            Stored::Memory(bytes) => Ok(&bytes[part]),
            Stored::Disk { file, offset, .. } => {
                buffer.resize(buffer.len().max(part.len()), 0);
                let bytes = &mut buffer[..part.len()];
                file.read_exact_at(bytes, offset + part.start as u64)
                    .context("cannot read a temporary file")?;
                Ok(bytes)
            }
        }
    }
}
