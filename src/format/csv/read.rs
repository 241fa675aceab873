//! Reads CSV: cuts blocks at row ends, and makes text columns that point into them.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::detect;
use super::tokenize::{self, Dialect, Form, Row};
use crate::format::blocks::{Block, BlockReader, Spans, Text};
use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::{AsRead, Batch, Chunk, Malformed, Records, Source, SourceRequest};
use crate::format::table;
use crate::value::{Builder, Field, Type, cpu};

/// Rows are made into columns this many at a time, while their text is still in the nearest cache.
const TILE_ROWS: usize = u64::BITS as usize;

struct Shape {
    dialect: Dialect,
    header: Vec<Field>,
    wanted: Vec<bool>,
}

struct CsvSource {
    reader: BlockReader,
    shape: Arc<Shape>,
    header_row: u64,
    chunk_bytes: usize,
    footer_rows: usize,
    /// Rows above the header, until a chunk has counted them.
    titles: u64,
    finished: bool,
}

pub fn open(
    input: Input,
    options: &SourceOptions,
    request: &SourceRequest,
    tabs: bool,
) -> Result<Box<dyn Source>> {
    let mut reader = BlockReader::new(&input, input.text(|_| options.encoding)?);
    reader.fill(64)?;
    if reader.pending().iter().take(64).filter(|byte| **byte == 0).count() > 1 {
        bail!(
            "{}: this is not UTF-8 text; if it is UTF-16, set source.encoding to utf-16le",
            reader.locate(0)
        );
    }
    let layout = detect::layout(&mut reader, options, &request.named, tabs)?;
    reader.take(layout.directive_bytes);
    let heading = reader.take(layout.heading_bytes - layout.directive_bytes).into_text()?;
    let titles = count_rows(&heading, &layout.dialect)?.saturating_sub(1);
    let table = layout.table;
    table::log_titles(&reader.place, &table, &layout.sample, options);
    let wanted = table.names.iter().map(|name| request.wants(name)).collect();
    let header = table.names.into_iter().map(|name| Field::new(name, Type::Text)).collect();
    Ok(Box::new(CsvSource {
        reader,
        shape: Arc::new(Shape { dialect: layout.dialect, header, wanted }),
        header_row: table.header_row,
        chunk_bytes: request.chunk_bytes,
        footer_rows: options.skip_footer,
        titles,
        finished: false,
    }))
}

fn count_rows(text: &Text, dialect: &Dialect) -> Result<u64> {
    let (mut next_row, mut count) = (tokenize::rows(text.text.as_bytes(), dialect), 0);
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

impl Source for CsvSource {
    fn header(&self) -> Option<&[Field]> {
        Some(&self.shape.header)
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        if self.finished {
            return Ok(None);
        }
        let cut = self.reader.search(self.chunk_bytes, |bytes, whole| {
            let length = self.shape.dialect.whole_rows(bytes, whole, self.footer_rows);
            (length > 0 || whole).then_some((length, whole))
        })?;
        let (length, last) = cut.unwrap_or((0, true));
        let block = self.reader.take(length);
        let footer = last.then(|| self.reader.take(self.reader.pending().len()));
        self.finished = last;
        Ok(Some(Box::new(CsvChunk {
            block,
            footer,
            titles: std::mem::take(&mut self.titles),
            shape: self.shape.clone(),
        })))
    }

    fn findings(&self) -> Vec<(&'static str, String)> {
        let delimiter = self.shape.dialect.delimiter.replace('\t', "\\t").replace('\'', "''");
        vec![("delimiter", format!("'{delimiter}'")), ("headerRow", self.header_row.to_string())]
    }
}

struct CsvChunk {
    block: Block,
    footer: Option<Block>,
    titles: u64,
    shape: Arc<Shape>,
}

impl Chunk for CsvChunk {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let line_ends = self.block.line_ends;
        let shape = self.shape;
        let (block, mut fatal) =
            self.block.into_sound_text(|bytes| shape.dialect.whole_rows(bytes, false, 0));
        let (text, dialect, width) = (&*block.text, &shape.dialect, shape.header.len());
        let expected_rows = (line_ends + 1).min(text.len() / width.max(1) + 1);
        let builder = |wanted: &bool| wanted.then(|| Builder::sharing(expected_rows, &block.text));
        let mut columns: Vec<_> = shape.wanted.iter().map(builder).collect();
        let (mut spans, mut malformed, mut ignored) =
            (Vec::with_capacity(expected_rows), Vec::new(), self.titles);
        let mut line_of = block.line_finder();
        cpu::boosted(
            #[inline(always)]
            || {
                let mut next_row = tokenize::rows(text.as_bytes(), dialect);
                let mut starts = Vec::with_capacity(TILE_ROWS * (width + 1));
                loop {
                    let first = starts.len();
                    let Some(row) = next_row(&mut starts) else { break };
                    let fields = starts.len() - first - 1;
                    if row.form == Form::Record
                        && (fields == width || has_spare_fields(text, dialect, &starts[first..], width))
                    {
                        starts.truncate(first + width + 1);
                        spans.push(row.bytes.start as u32..row.bytes.end as u32);
                        if spans.len() % TILE_ROWS == 0 {
                            add_rows(&mut columns, text, dialect, &starts);
                            starts.clear();
                        }
                        continue;
                    }
                    starts.truncate(first);
                    if let Err(error) = check_closed(&row, &block) {
                        fatal = Some(error);
                        break;
                    }
                    let reason = match row.form {
                        Form::Blank | Form::Comment => {
                            ignored += 1;
                            continue;
                        }
                        Form::TextAfterQuote => {
                            "text follows a closing quote; a quote inside quotes is written twice".to_owned()
                        }
                        _ => format!(
                            "the row has {fields} field{}, but the header has {width}",
                            if fields == 1 { "" } else { "s" }
                        ),
                    };
                    malformed.push(Malformed {
                        line: line_of(row.bytes.start),
                        after: spans.len(),
                        raw: text[row.bytes].to_owned(),
                        reason,
                    });
                }
                add_rows(&mut columns, text, dialect, &starts);
            },
        );
        if let (Some(footer), None) = (self.footer, &fatal) {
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

/// Whether a row is longer than the header only by empty fields.
#[cold]
fn has_spare_fields(text: &str, dialect: &Dialect, starts: &[u32], width: usize) -> bool {
    let empty =
        |pair: &[u32]| dialect.value(text, pair[0], pair[1], false, &mut String::new()).trim().is_empty();
    starts.len() > width + 1 && starts[width..].windows(2).all(empty)
}

/// `starts` has one more entry for each row than there are columns.
#[inline(never)]
fn add_rows(columns: &mut [Option<Builder>], text: &str, dialect: &Dialect, starts: &[u32]) {
    let (stride, mut scratch) = (columns.len() + 1, String::new());
    let delimiter_length = dialect.delimiter.len() as u32;
    for (index, column) in columns.iter_mut().enumerate() {
        let Some(column) = column else { continue };
        // Each field is first taken as it stands, in a loop with no branch. Few need a second look.
        let first_row = column.len();
        let fields =
            starts.chunks_exact(stride).map(move |row| row[index]..row[index + 1] - delimiter_length);
        let mut unplain = match dialect.padded {
            true => column.extend_parts(text, fields, |first| matches!(first, b'"' | b' ')),
            false => column.extend_parts(text, fields, |first| first == b'"'),
        };
        let rows = column.len() - first_row;
        while unplain != 0 {
            let row = rows - 1 - unplain.trailing_zeros() as usize;
            let [start, next] = [0, 1].map(|step| starts[row * stride + index + step]);
            column.set_text(first_row + row, dialect.value(text, start, next, index == 0, &mut scratch));
            unplain &= unplain - 1;
        }
    }
}

struct CsvRecords {
    spans: Spans,
    shape: Arc<Shape>,
}

impl Records for CsvRecords {
    fn line(&self, row: usize) -> u64 {
        self.spans.line(row)
    }

    fn as_read(&self, row: usize) -> AsRead {
        let (raw, mut starts) = (self.spans.raw(row), Vec::with_capacity(self.shape.header.len() + 1));
        tokenize::rows(raw.as_bytes(), &self.shape.dialect)(&mut starts);
        AsRead::Cells(self.shape.dialect.values(raw, &starts[..=self.shape.header.len()]))
    }
}
