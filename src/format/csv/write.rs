//! Writes CSV: quotes only where needed, and values exactly as they are.

use anyhow::Result;

use super::detect::DELIMITERS;
use super::late_fields::LateFieldsSink;
use super::tokenize::Dialect;
use crate::format::options::DestinationOptions;
use crate::format::sink::{Encoded, Rows, Sink, SinkRequest};
use crate::format::text_sink::{RowEncoder, TextSink};
use crate::value::lines::{self, Lines};
use crate::value::scan::{self, Lanes, equal};
use crate::value::{Cells, DecimalSeparator, Field, Number, TextOut, Value};

pub fn create(options: &DestinationOptions, request: &SinkRequest, tabs: bool) -> Result<Box<dyn Sink>> {
    let dialect = Dialect::new(options.delimiter.unwrap_or(if tabs { '\t' } else { ',' }));
    let style = Style { dialect, excel: options.excel };
    if request.open_ended {
        return LateFieldsSink::create(&options.file, style);
    }
    TextSink::create(&options.file, CsvEncoder { header: style.header(&request.fields), style })
}

/// Appends a row of the plainest CSV: commas and LF.
pub fn write_plain_row<'a>(cells: impl IntoIterator<Item = &'a str>, out: &mut Vec<u8>) {
    thread_local!(static PLAIN: Style = Style { dialect: Dialect::new(','), excel: false });
    PLAIN.with(|style| style.write_row(cells, out));
}

pub(super) struct Style {
    pub dialect: Dialect,
    excel: bool,
}

impl Style {
    pub fn header(&self, fields: &[Field]) -> Vec<u8> {
        let mut out = if self.excel { "\u{feff}".into() } else { Vec::new() };
        if !fields.is_empty() {
            let names: Vec<_> = fields.iter().map(|field| self.defused(&field.name)).collect();
            self.write_cells(names.iter().map(|name| &**name), names.len() == 1, &mut out);
        }
        out
    }

    pub fn write_row<'a>(&self, cells: impl IntoIterator<Item = &'a str>, out: &mut Vec<u8>) {
        self.write_cells(cells, false, out);
    }

    fn write_cells<'a>(&self, cells: impl IntoIterator<Item = &'a str>, alone: bool, out: &mut Vec<u8>) {
        let start = out.len();
        for cell in cells {
            self.write_cell(cell, alone, out);
        }
        self.end_row(start, out);
    }

    pub fn encode(&self, rows: &Rows, out: &mut Encoded) {
        let (alone, mut scratch) = (rows.columns.len() == 1, String::new());
        let plain_delimiter = match *self.dialect.delimiter.as_bytes() {
            // Numbers and dates need no quotes, unless the delimiter is one of their characters.
            [byte] if !byte.is_ascii_alphanumeric() && !b".-+:".contains(&byte) => Some(byte),
            _ => None,
        }
        .filter(|_| !self.excel && !alone);
        let columns = rows.cells();
        lines::in_tiles(rows.len, |lines| {
            for cells in &columns {
                match plain_delimiter {
                    Some(delimiter) => write_column(cells, delimiter, lines),
                    None => lines.each(|row, line| match cells.get(row) {
                        Value::Text(text) => self.write_cell(&self.defused(text), alone, line),
                        other => self.write_cell(other.text_in(&mut scratch), alone, line),
                    }),
                }
            }
            lines.each(|_, line| {
                let start = out.bytes.len();
                out.bytes.extend_from_slice(line);
                self.end_row(start, &mut out.bytes);
                out.end_row();
            });
        });
    }

    /// Appends a cell and the delimiter. If it is `alone` in its row, no header tells a reader which that is.
    fn write_cell(&self, text: &str, alone: bool, out: &mut Vec<u8>) {
        let any_delimiter =
            |lanes| DELIMITERS.iter().fold(Lanes::splat(0), |any, c| any | equal(lanes, *c as u8));
        match *self.dialect.delimiter.as_bytes() {
            _ if alone && scan::any(text.as_bytes(), any_delimiter) => write_quoted(text, out),
            [delimiter] => write_text(text, delimiter, out),
            _ if text.contains(&self.dialect.delimiter) => write_quoted(text, out),
            _ => write_text(text, b'"', out),
        }
        out.put(&self.dialect.delimiter);
    }

    /// Turns the delimiter after a row's last cell into a line end.
    #[inline(always)]
    fn end_row(&self, start: usize, out: &mut Vec<u8>) {
        out.truncate(out.len().saturating_sub(self.dialect.delimiter.len()).max(start));
        if self.dialect.is_blank(&out[start..]) {
            // Without quotes, this row would be read as no record at all.
            let first_cell = memchr::memmem::find(&out[start..], self.dialect.delimiter.as_bytes());
            out.insert(first_cell.map_or(out.len(), |length| start + length), b'"');
            out.insert(start, b'"');
        }
        if self.excel {
            out.push(b'\r');
        }
        out.push(b'\n');
    }

    /// For Excel, text that it would run as a formula gets an apostrophe.
    fn defused<'a>(&self, text: &'a str) -> std::borrow::Cow<'a, str> {
        let is_number = || {
            [DecimalSeparator::Point, DecimalSeparator::Comma].iter().any(|s| Number::parse(text, *s).is_ok())
        };
        let runs = || text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
        if self.excel && runs() && !is_number() { format!("'{text}").into() } else { text.into() }
    }
}

/// Appends a cell and the delimiter to each line.
fn write_column(cells: &Cells, delimiter: u8, lines: &mut Lines) {
    let doubtful = move |bytes| equal(bytes, delimiter) | scan::quote_or_control(bytes);
    if lines.add_plain(cells, doubtful, delimiter) {
        return;
    }
    lines.add(
        cells,
        #[inline(always)]
        move |cells, row, line| {
            match cells.short(row) {
                Some((text, _)) if !text.has(doubtful) => return text.append_with(delimiter, line),
                _ => match cells.get(row) {
                    Value::Text(text) | Value::List(text) | Value::Object(text) => {
                        write_text(text, delimiter, line)
                    }
                    other => other.write_text(line),
                },
            }
            line.put_ascii([delimiter]);
        },
    );
}

#[inline(always)]
fn needs_quotes(delimiter: u8) -> impl Fn(Lanes) -> Lanes {
    move |lanes| equal(lanes, delimiter) | equal(lanes, b'"') | equal(lanes, b'\n') | equal(lanes, b'\r')
}

#[inline(never)]
fn write_text(text: &str, delimiter: u8, out: &mut Vec<u8>) {
    if scan::any(text.as_bytes(), needs_quotes(delimiter)) { write_quoted(text, out) } else { out.put(text) }
}

fn write_quoted(mut text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(at) = scan::find(text.as_bytes(), |lanes| equal(lanes, b'"')) {
        out.put(&text[..=at]);
        out.push(b'"');
        text = &text[at + 1..];
    }
    out.put(text);
    out.push(b'"');
}

struct CsvEncoder {
    style: Style,
    header: Vec<u8>,
}

impl RowEncoder for CsvEncoder {
    fn opening(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn encode(&self, rows: &Rows, out: &mut Encoded) {
        self.style.encode(rows, out);
    }

    fn closing(&self, _: bool) -> Vec<u8> {
        Vec::new()
    }
}
