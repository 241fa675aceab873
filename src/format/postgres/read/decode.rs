//! Turns the server's text into columns. What no kind of value can hold stays that text.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use polars::prelude::Column;

use super::relay::Parcel;
use crate::format::postgres::types::PgType;
use crate::format::postgres::{array, calendar, copy_text};
use crate::format::source::{Batch, Chunk, Numbered, Place};
use crate::limits;
use crate::value::json::{self, JsonError};
use crate::value::{Builder, Field, Moment, SharedText, Value, scan};

pub struct Layout {
    pub place: Arc<Place>,
    pub fields: Vec<Field>,
    pub types: Vec<PgType>,
    pub wanted: Vec<bool>,
}

pub struct RowText {
    pub layout: Arc<Layout>,
    pub parcel: Parcel,
    pub first_row: u64,
}

impl Chunk for RowText {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let RowText { layout, parcel: Parcel { bytes, rows }, first_row } = *self;
        let text = SharedText::new(bytes).ok().context("the server sent text that is not UTF-8")?;
        let width = layout.fields.len();
        let starts = value_starts(text.as_bytes(), rows * width);
        ensure!(starts.len() == rows * width + 1, "the server sent rows that do not fit the query's columns");
        let grid = Grid { text: &text, starts: &starts, rows, width };
        let column = |(index, field): (usize, &Field)| {
            let built = layout.wanted[index].then(|| grid.column(index, &layout.types[index])).transpose();
            let column = built.map_err(|row| {
                let at = layout.place.at(first_row + row as u64);
                anyhow!("{at}: `{}` is nested deeper than the limit of {}", field.name, limits::NESTING)
            })?;
            Ok((field.name.clone(), column))
        };
        let columns = layout.fields.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(Batch::new(layout.place.clone(), rows, columns, Numbered(first_row)))
    }
}

/// Where each value starts, and then the end of the text.
fn value_starts(text: &[u8], values: usize) -> Vec<u32> {
    let mut starts = Vec::with_capacity(values + 1);
    starts.push(0);
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (block, offset) in blocks.iter().chain([&last]).zip((1..).step_by(64)) {
        let mut ends = scan::mask(block, |bytes| scan::equal(bytes, b'\t') | scan::equal(bytes, b'\n'));
        while ends != 0 {
            starts.push(offset + ends.trailing_zeros());
            ends &= ends - 1;
        }
    }
    starts
}

struct Grid<'a> {
    text: &'a SharedText,
    starts: &'a [u32],
    rows: usize,
    width: usize,
}

impl Grid<'_> {
    /// Fails with the row of a value that is nested too deeply.
    fn column(&self, index: usize, ty: &PgType) -> Result<Column, usize> {
        let mut builder = Builder::sharing(self.rows, self.text);
        let (mut unescaped, mut scratch) = (String::new(), String::new());
        let (text, is_text) = (&**self.text, matches!(ty, PgType::Text(_)));
        for row in 0..self.rows {
            let at = row * self.width + index;
            let written = &text[self.starts[at] as usize..self.starts[at + 1] as usize - 1];
            match copy_text::unescape(written, &mut unescaped) {
                None => builder.push(Value::Null),
                Some(text) if is_text => builder.push(Value::Text(text)),
                Some(text) => read(text, ty, &mut scratch, &mut |value| builder.push(value)).ok_or(row)?,
            }
        }
        Ok(builder.finish())
    }
}

/// Hands over the value that `text` spells. `None` if it is nested too deeply.
#[inline(always)]
fn read(text: &str, ty: &PgType, scratch: &mut String, take: &mut impl FnMut(Value)) -> Option<()> {
    let value = match ty {
        PgType::Int { .. } => text.parse().ok().map(Value::Int),
        PgType::Float4 | PgType::Float8 => fast_float2::parse(text).ok().map(Value::Float),
        PgType::Numeric(_) => text.ends_with(|c: char| c.is_ascii_digit()).then_some(Value::Number(text)),
        PgType::Bool => Some(Value::Bool(text == "t")),
        PgType::Date => Moment::parse_iso(text).and_then(Moment::days).map(Value::Date),
        PgType::Time { .. } => (!text.starts_with("24")).then_some(Value::Time(text)),
        PgType::Timestamp { .. } => {
            Moment::parse_iso(text).or_else(|| calendar::read(text)).and_then(|at| at.timestamp_in(scratch))
        }
        PgType::Json | PgType::Jsonb => match json::parse(text, &mut *take) {
            Ok(()) => return Some(()),
            Err(JsonError::TooDeep) => return None,
            Err(JsonError::Syntax(_)) => None,
        },
        PgType::Array { item, delimiter } => read_array(text, item, *delimiter, scratch)?,
        _ => None,
    };
    take(value.unwrap_or(Value::Text(text)));
    Some(())
}

/// As [`read`], with no value for a literal that a list cannot hold.
fn read_array<'a>(
    text: &str,
    item: &PgType,
    delimiter: u8,
    list: &'a mut String,
) -> Option<Option<Value<'a>>> {
    let (mut scratch, mut shallow) = (String::new(), true);
    list.clear();
    let written = array::write_list(text, delimiter, list, |element, out| {
        let mut take: &mut dyn FnMut(Value) = &mut |value| json::write_value(value, out);
        shallow &= read(element, item, &mut scratch, &mut take).is_some();
    });
    shallow.then_some(written.map(|()| Value::List(list)))
}
