//! The sink of every format that is an opening, rows one after another, and a closing.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;

use super::output::{Compression, Output};
use super::sink::{Deferred, Encoded, Refusal, Rows, Sink};
use super::turn::{Turn, Turnstile};
use crate::value::Field;

pub trait RowEncoder: Send + Sync + 'static {
    /// What each row begins with, to part it from the one before. The first row's is left out.
    fn separator(&self) -> &'static str {
        ""
    }

    fn opening(&self) -> Vec<u8>;

    /// Writes each row and ends it with [`Encoded::end_row`], or refuses it.
    fn encode(&self, rows: &Rows, out: &mut Encoded);

    fn closing(&self, has_rows: bool) -> Vec<u8>;
}

pub struct TextSink<E> {
    encoder: E,
    compression: Option<Compression>,
    has_rows: Turnstile<bool>,
    output: Turnstile<Output>,
}

impl<E: RowEncoder> TextSink<E> {
    pub fn create(path: &str, encoder: E) -> Result<Box<dyn Sink>> {
        let mut output = Output::create(path)?;
        output.write_all(&encoder.opening())?;
        let compression = output.compression();
        Ok(Box::new(TextSink {
            encoder,
            compression,
            has_rows: Turnstile::new(false),
            output: Turnstile::new(output),
        }))
    }
}

impl<E: RowEncoder> Deferred for TextSink<E> {
    fn encode(&self, rows: &Rows) -> Encoded {
        let mut encoded = Encoded::for_rows(rows);
        self.encoder.encode(rows, &mut encoded);
        encoded
    }

    fn append(&self, mut rows: &[u8], turn: &Turn) -> Result<()> {
        let mut has_rows = self.has_rows.enter(turn)?;
        if !rows.is_empty() && !std::mem::replace(&mut *has_rows, true) {
            rows = &rows[self.encoder.separator().len()..];
        }
        drop(has_rows);
        match self.compression.filter(|_| rows.len() >= 1 << 16) {
            Some(compression) => {
                let packed = compression.pack(rows)?;
                self.output.enter(turn)?.write_packed(&packed)?;
            }
            None => self.output.enter(turn)?.write_all(rows)?,
        }
        Ok(())
    }
}

impl<E: RowEncoder> Sink for TextSink<E> {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let encoded = self.encode(rows);
        self.append(&encoded.bytes, turn)?;
        Ok(encoded.refusals)
    }

    fn deferred(&self) -> Option<&dyn Deferred> {
        Some(self)
    }

    fn finish(&mut self, _: &Arc<[Field]>) -> Result<u64> {
        let output = self.output.get_mut();
        output.write_all(&self.encoder.closing(*self.has_rows.get_mut()))?;
        output.finish().map(|()| 0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.output.into_inner().commit()
    }
}
