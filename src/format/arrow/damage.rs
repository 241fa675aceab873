//! Says what is wrong with a file that is mislabelled, cut off or corrupt.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Error, Result, anyhow};

use crate::format::input::{Input, binary_format};

/// The size of a file, and the bytes at either end, by which its format is known.
pub struct Ends {
    pub size: u64,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl Ends {
    pub fn of(file: &mut File) -> Result<Ends> {
        let (size, mut head, mut tail) = (file.metadata()?.len(), Vec::new(), Vec::new());
        file.take(8).read_to_end(&mut head)?;
        file.seek(SeekFrom::Start(size.saturating_sub(8)))?;
        file.read_to_end(&mut tail)?;
        file.rewind()?;
        Ok(Ends { size, head, tail })
    }

    /// `expected` is the format with its article, such as `a Parquet file`.
    pub fn mislabelled(&self, input: &Input, expected: &str) -> Error {
        let found = binary_format(&self.head).map_or_default(|found| format!(" but {found}"));
        anyhow!("{} is not {expected}{found}; give it the right extension, or use --from", input.name())
    }
}

pub fn cut_off(file: &str) -> Error {
    anyhow!("{file} is cut off: its end is missing, as when a copy or a download did not finish")
}

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// Runs a decoder. Polars' decoders panic on some corrupt data, which here becomes an error and prints nothing.
pub fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                report(panic);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(outer);
    // The panic's own words may quote data.
    outcome.unwrap_or_else(|_| Err(anyhow!("it is damaged, or uses a feature that cannot be read")))
}
