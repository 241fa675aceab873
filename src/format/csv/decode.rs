//! Makes a block of CSV into text columns that point into it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::regular::{RegularRows, Starts};
use super::tokenize::{self, Dialect, Form, Row};
use crate::format::blocks::{Block, Spans, Text};
use crate::format::source::{AsRead, Batch, Chunk, Malformed, Records};
use crate::value::{Builder, Field};

/// Rows are made into columns this many at a time, while their text is still in the nearest cache.
const TILE_ROWS: usize = u64::BITS as usize;
/// Where the fast path has met something odd, it is left out for so many times its reach.
const ODD_REACHES: usize = 4;

pub struct Shape {
    pub dialect: Dialect,
    pub header: Vec<Field>,
    pub wanted: Vec<bool>,
}

pub struct CsvChunk {
    pub block: Block,
    pub footer: Option<Block>,
    pub titles: u64,
    pub shape: Arc<Shape>,
}

impl Chunk for CsvChunk {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let CsvChunk { block, footer, titles, shape } = *self;
        let (line_ends, dialect, width) = (block.line_ends, &shape.dialect, shape.header.len());
        let (block, fatal) = block.into_sound_text(|bytes| dialect.whole_rows(bytes, false, 0));
        let expected_rows = (line_ends + 1).min(block.text.len() / width.max(1) + 1);
        let builder = |wanted: &bool| wanted.then(|| Builder::sharing(expected_rows, &block.text));
        let mut decoder = Decoder {
            block: &block,
            dialect,
            columns: shape.wanted.iter().map(builder).collect(),
            spans: Vec::with_capacity(expected_rows),
            malformed: Vec::new(),
            ignored: titles,
        };
        let mut fatal = decoder.read().err().or(fatal);
        let Decoder { columns, spans, malformed, mut ignored, .. } = decoder;
        if let (Some(footer), None) = (footer, &fatal) {
            fatal = footer
                .into_text()
                .and_then(|footer| count_rows(&footer, dialect))
                .map(|rows| ignored += rows)
                .err();
        }
        let rest = fatal.map(|error| Box::new(error) as Box<dyn Chunk>);
        let names = shape.header.iter().map(|field| field.name.clone());
        let columns = names.zip(columns).map(|(name, column)| (name, column.map(Builder::finish))).collect();
        let rows = spans.len();
        let records = CsvRecords { spans: Spans::new(block.clone(), spans), shape: shape.clone() };
        Ok(Batch { malformed, ignored, rest, ..Batch::new(block.place.clone(), rows, columns, records) })
    }
}

pub fn count_rows(text: &Text, dialect: &Dialect) -> Result<u64> {
    let (mut next_row, mut count) = (tokenize::rows(text.text.as_bytes(), 0, dialect), 0);
    while let Some(row) = next_row(&mut Vec::new()) {
        check_closed(&row, text)?;
        count += 1;
    }
    Ok(count)
}

fn check_closed(row: &Row, text: &Text) -> Result<()> {
    match row.form {
        Form::Unclosed(at) => bail!("{}: the quote that opens here is never closed", text.locate(at)),
        _ => Ok(()),
    }
}

struct Decoder<'a> {
    block: &'a Text,
    dialect: &'a Dialect,
    columns: Vec<Option<Builder>>,
    spans: Vec<Range<u32>>,
    malformed: Vec<Malformed>,
    ignored: u64,
}

impl Decoder<'_> {
    /// On an error, the rows before it have been read.
    fn read(&mut self) -> Result<()> {
        let (bytes, mut line_of, mut position) = (self.block.text.as_bytes(), self.block.line_finder(), 0);
        let mut regular = RegularRows::new(self.dialect, self.columns.len(), bytes.len());
        let odd_bytes = regular.as_ref().map_or(bytes.len(), |regular| ODD_REACHES * regular.reach);
        while position < bytes.len() {
            position = match regular.as_mut().and_then(|regular| regular.read(bytes, position)) {
                Some(rows) => {
                    self.add_rows(rows);
                    rows.starts[rows.rows * rows.stride] as usize
                }
                None => self.read_any(position..position + odd_bytes, &mut line_of)?,
            };
        }
        Ok(())
    }

    /// Reads the rows that begin within `part`, and gives where the next one does.
    fn read_any(&mut self, part: Range<usize>, line_of: &mut dyn FnMut(usize) -> u64) -> Result<usize> {
        let (text, dialect, width) = (&*self.block.text, self.dialect, self.columns.len());
        let mut next_row = tokenize::rows(text.as_bytes(), part.start, dialect);
        let (mut starts, stride, mut rows) = (Vec::with_capacity(TILE_ROWS * (width + 1)), width + 1, 0);
        let end = loop {
            starts.truncate(rows * stride);
            let Some(row) = next_row(&mut starts) else { break Ok(text.len()) };
            let own = &starts[rows * stride..];
            let fields = own.len() - 1;
            let reason = match row.form {
                _ if row.bytes.start >= part.end => break Ok(row.bytes.start),
                Form::Record if fields == width || has_spare_fields(text, dialect, own, width) => {
                    rows += 1;
                    self.spans.push(row.bytes.start as u32..row.bytes.end as u32);
                    if rows == TILE_ROWS {
                        self.add_tile(Starts { starts: &starts, stride, rows: std::mem::take(&mut rows) });
                    }
                    continue;
                }
                Form::Blank | Form::Comment => {
                    self.ignored += 1;
                    continue;
                }
                Form::Unclosed(_) => break check_closed(&row, self.block).map(|()| text.len()),
                Form::TextAfterQuote => {
                    "text follows a closing quote; a quote inside quotes is written twice".to_owned()
                }
                Form::Record => format!(
                    "the row has {fields} field{}, but the header has {width}",
                    if fields == 1 { "" } else { "s" }
                ),
            };
            let (line, after) = (line_of(row.bytes.start), self.spans.len());
            self.malformed.push(Malformed { line, after, raw: text[row.bytes].to_owned(), reason });
        };
        self.add_tile(Starts { starts: &starts, stride, rows });
        end
    }

    fn add_rows(&mut self, Starts { starts, stride, rows }: Starts) {
        let width = self.columns.len();
        self.spans.extend((0..rows).map(|row| starts[row * stride]..starts[row * stride + width] - 1));
        for first in (0..rows).step_by(TILE_ROWS) {
            self.add_tile(Starts {
                starts: &starts[first * stride..],
                stride,
                rows: TILE_ROWS.min(rows - first),
            });
        }
    }

    #[inline(never)]
    fn add_tile(&mut self, Starts { starts, stride, rows }: Starts) {
        let (text, dialect, mut scratch) = (&*self.block.text, self.dialect, String::new());
        let gap = dialect.delimiter.len() as u32;
        for (index, column) in self.columns.iter_mut().enumerate().filter(|_| rows > 0) {
            let Some(column) = column else { continue };
            // Each field is first taken as it stands. Few need a second look.
            let (first_row, bounds) = (column.len(), &starts[index..][..(rows - 1) * stride + 2]);
            let mut unplain = match dialect.padded {
                true => column.extend_parts(text, bounds, stride, gap, |first| matches!(first, b'"' | b' ')),
                false => column.extend_parts(text, bounds, stride, gap, |first| first == b'"'),
            };
            while unplain != 0 {
                let row = rows - 1 - unplain.trailing_zeros() as usize;
                let (start, next) = (bounds[row * stride], bounds[row * stride + 1]);
                column.set_text(first_row + row, dialect.value(text, start, next, index == 0, &mut scratch));
                unplain &= unplain - 1;
            }
        }
    }
}

/// Whether a row is longer than the header only by empty fields.
#[cold]
fn has_spare_fields(text: &str, dialect: &Dialect, starts: &[u32], width: usize) -> bool {
    let empty =
        |pair: &[u32]| dialect.value(text, pair[0], pair[1], false, &mut String::new()).trim().is_empty();
    starts.len() > width + 1 && starts[width..].windows(2).all(empty)
}

struct CsvRecords {
    spans: Spans,
    shape: Arc<Shape>,
}

impl Records for CsvRecords {
    fn line(&self, row: usize) -> u64 {
        self.spans.line(row)
    }

    fn as_read(&self, row: usize) -> AsRead<'_> {
        let (raw, mut starts) = (self.spans.raw(row), Vec::with_capacity(self.shape.header.len() + 1));
        tokenize::rows(raw.as_bytes(), 0, &self.shape.dialect)(&mut starts);
        AsRead::Cells(self.shape.dialect.values(raw, &starts[..=self.shape.header.len()]).collect())
    }
}
