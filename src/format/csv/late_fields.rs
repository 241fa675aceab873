//! CSV from records that may bring a new key at any point, long after the header was due.
//!
//! The first rows' fields are taken for the header, which is nearly always right. If it is not, the
//! rows are read back at the end and laid out again.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::tokenize;
use super::write::Style;
use crate::format::output::Output;
use crate::format::sink::{Encoded, Refusal, Rows, Sink};
use crate::format::turn::{Turn, Turnstile};
use crate::value::Field;

pub struct LateFieldsSink {
    path: String,
    style: Style,
    draft: Turnstile<Draft>,
}

struct Draft {
    output: Output,
    /// Where the rows wait if the output cannot be read back, as a pipe cannot.
    spool: Option<File>,
    /// The fields and the length of each run of rows, after a header for the first of them.
    pieces: Vec<(Arc<[Field]>, usize)>,
}

impl LateFieldsSink {
    pub fn create(path: &str, style: Style) -> Result<Box<dyn Sink>> {
        let output = Output::create(path)?;
        let spool = output.plain_draft().is_none().then(tempfile::tempfile).transpose();
        let draft =
            Draft { output, spool: spool.context("cannot create a temporary file")?, pieces: Vec::new() };
        Ok(Box::new(LateFieldsSink { path: path.to_owned(), style, draft: Turnstile::new(draft) }))
    }
}

impl Draft {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.spool {
            Some(spool) => spool.write_all(bytes).context("cannot write a temporary file"),
            None => Ok(self.output.write_all(bytes)?),
        }
    }
}

fn same_names(a: &[Field], b: &[Field]) -> bool {
    a.iter().map(|field| &field.name).eq(b.iter().map(|field| &field.name))
}

/// Appends `rows`, which have the fields `from`, with the fields `to`.
fn lay_out(style: &Style, rows: &str, from: &[Field], to: &[Field], out: &mut Vec<u8>) {
    let places: foldhash::HashMap<_, _> = from.iter().map(|field| &field.name).zip(0..).collect();
    let sources: Vec<Option<usize>> = to.iter().map(|field| places.get(&field.name).copied()).collect();
    let (mut next_row, mut starts) = (tokenize::rows(rows.as_bytes(), 0, &style.dialect), Vec::new());
    let (mut cells, mut scratch) = (vec![String::new(); from.len()], String::new());
    while next_row(&mut starts).is_some() {
        for (cell, pair) in cells.iter_mut().zip(starts.windows(2)) {
            style.dialect.value(rows, pair[0], pair[1], false, &mut scratch).clone_into(cell);
        }
        style.write_row(sources.iter().map(|source| source.map_or("", |index| &cells[index])), out);
        starts.clear();
    }
}

impl Sink for LateFieldsSink {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let mut encoded = Encoded::for_rows(rows);
        self.style.encode(rows, &mut encoded);
        let mut draft = self.draft.enter(turn)?;
        if rows.len > 0 {
            if draft.pieces.is_empty() {
                draft.write(&self.style.header(&rows.fields))?;
            }
            draft.write(&encoded.bytes)?;
            // In runs of a few rows, so that laying one out with many more fields takes little memory.
            let mut start = 0;
            for ends in encoded.ends.chunks(1024) {
                let end = ends[ends.len() - 1];
                draft.pieces.push((rows.fields.clone(), end - std::mem::replace(&mut start, end)));
            }
        }
        Ok(Vec::new())
    }

    fn finish(&mut self, fields: &Arc<[Field]>) -> Result<u64> {
        let draft = self.draft.get_mut();
        let settled = !draft.pieces.is_empty()
            && draft.pieces.iter().all(|(used, _)| Arc::ptr_eq(used, fields) || same_names(used, fields));
        if let Some(path) = draft.output.plain_draft().filter(|_| !settled).map(ToOwned::to_owned) {
            draft.output.finish()?;
            draft.spool = Some(File::open(path)?);
            draft.output.restart(&self.path)?;
        }
        if let Some(mut spool) = draft.spool.take() {
            draft.output.write_all(&self.style.header(fields))?;
            let old_header = draft.pieces.first().map_or(0, |(used, _)| self.style.header(used).len());
            spool.seek(SeekFrom::Start(old_header as u64))?;
            let (mut rows, mut out) = (String::new(), Vec::new());
            for (used, length) in &draft.pieces {
                rows.clear();
                out.clear();
                Read::by_ref(&mut spool).take(*length as u64).read_to_string(&mut rows)?;
                anyhow::ensure!(rows.len() == *length, "a temporary file was cut short");
                let unchanged = same_names(used, fields);
                if !unchanged {
                    lay_out(&self.style, &rows, used, fields, &mut out);
                }
                draft.output.write_all(if unchanged { rows.as_bytes() } else { &out })?;
            }
        }
        draft.output.finish().map(|()| 0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.draft.into_inner().output.commit()
    }
}
