//! Rows of any kinds of value, packed for the spool.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use polars::prelude::Column;

use super::origins::Origins;
use super::spool::{Spool, Stored};
use super::stage::Cargo;
use crate::format::sink::Rows;
use crate::plan::Subject;
use crate::value::{Builder, Cells, Field, Kind, SharedText, TextOut, Value};

/// A cargo in the spool.
pub struct Parcel {
    fields: Arc<[Field]>,
    subjects: Vec<Subject>,
    /// How many columns there are of operands, and of origins.
    widths: (usize, usize),
    pub rows: usize,
    /// Column by column, each value's kind and then its word or its text's length; and all the text.
    layout: Stored,
    text: Stored,
}

impl Parcel {
    /// Leaves out the first `used` operands, and the origins unless they are `needed`.
    pub fn pack(spool: &Spool, cargo: &Cargo, used: usize, origins_needed: bool) -> Result<Parcel> {
        let origins = if origins_needed { cargo.origins.columns(cargo.rows.len) } else { Vec::new() };
        let (mut layout, mut text) = (Vec::new(), Vec::new());
        for column in cargo.rows.columns.iter().chain(&cargo.operands[used..]).chain(&origins) {
            let mut above = None::<&str>;
            Cells::of(column).for_each(|_, value| {
                if let Some(long) = value.ready_text().filter(|text| text.len() > SHORT)
                    && above.replace(long).is_some_and(|above| std::ptr::eq(above, long))
                {
                    return layout.push(value.kind() as u8 | AGAIN);
                }
                let word = match value {
                    Value::Int(int) => int as u64,
                    Value::Float(float) => float.to_bits(),
                    Value::Date(days) => days as u64,
                    Value::Bool(flag) => flag.into(),
                    _ => value.ready_text().inspect(|ready| text.put(ready)).map_or(0, str::len) as u64,
                };
                match u8::try_from(word) {
                    Ok(small) => layout.extend([value.kind() as u8, small]),
                    Err(_) => {
                        layout.push(value.kind() as u8 | WIDE);
                        layout.extend(word.to_le_bytes());
                    }
                }
            });
        }
        Ok(Parcel {
            fields: cargo.rows.fields.clone(),
            subjects: cargo.subjects[used..].to_vec(),
            widths: (cargo.operands.len() - used, origins.len()),
            rows: cargo.rows.len,
            layout: spool.put(&layout)?,
            text: spool.put(&text)?,
        })
    }

    /// The rows that are `kept`, with the final `fields`. `first` is their position among all rows.
    pub fn unpack(
        &self,
        fields: &Arc<[Field]>,
        first: usize,
        kept: impl Fn(usize) -> bool,
    ) -> Result<Cargo<'_>> {
        let damaged = || anyhow!("a temporary file was damaged");
        let text = SharedText::new(self.text.to_vec()?).map_err(|_| damaged())?;
        let layout = self.layout.to_vec()?;
        let (mut layout, mut rest) = (&*layout, &*text);
        let len = (0..self.rows).filter(|row| kept(*row)).count();
        let mut column = || {
            let mut values = Builder::sharing(len, &text);
            let mut above = "";
            for row in 0..self.rows {
                let value = next_value(&mut layout, &mut rest, &mut above)?;
                if kept(row) {
                    values.push(value);
                }
            }
            Some(values.finish())
        };
        let mut columns =
            |count: usize| (0..count).map(|_| column()).collect::<Option<Vec<_>>>().ok_or_else(damaged);
        let rows =
            widened(Rows { fields: self.fields.clone(), columns: columns(self.fields.len())?, len }, fields);
        Ok(Cargo {
            rows,
            operands: columns(self.widths.0)?,
            subjects: &self.subjects,
            origins: Origins::Held(columns(self.widths.1)?, first),
        })
    }
}

/// Marks a kind that eight bytes follow, not one.
const WIDE: u8 = 0x80;
/// Marks a kind whose text is the column's last one that was not `SHORT`, as in the rows of a flattened record.
const AGAIN: u8 = 0x40;
const SHORT: usize = 32;

#[inline(always)]
fn next_value<'a>(layout: &mut &[u8], text: &mut &'a str, above: &mut &'a str) -> Option<Value<'a>> {
    let kind = *layout.split_off_first()?;
    if kind & AGAIN != 0 {
        return Some(Value::from_text(Kind::from_byte(kind & !AGAIN), above));
    }
    let word = match kind & WIDE {
        0 => u64::from(*layout.split_off_first()?),
        _ => u64::from_le_bytes(layout.split_off(..8)?.try_into().ok()?),
    };
    Some(match Kind::from_byte(kind & !WIDE) {
        Kind::Missing => Value::Missing,
        Kind::Null => Value::Null,
        Kind::Int => Value::Int(word as i64),
        Kind::Float => Value::Float(f64::from_bits(word)),
        Kind::Date => Value::Date(word as i32),
        Kind::Bool => Value::Bool(word != 0),
        textual => {
            let own;
            (own, *text) = text.split_at_checked(word as usize)?;
            if own.len() > SHORT {
                *above = own;
            }
            Value::from_text(textual, own)
        }
    })
}

/// `rows` with the final `fields`. Those that came later are missing from them.
pub fn widened(rows: Rows, fields: &Arc<[Field]>) -> Rows {
    if Arc::ptr_eq(&rows.fields, fields) {
        return rows;
    }
    let own: foldhash::HashMap<_, &Column> =
        rows.fields.iter().map(|field| &field.name).zip(&rows.columns).collect();
    let missing = std::cell::LazyCell::new(|| Builder::repeat(Value::Missing, rows.len));
    let columns =
        fields.iter().map(|field| own.get(&field.name).map_or_else(|| missing.clone(), |own| (*own).clone()));
    Rows { fields: fields.clone(), columns: columns.collect(), len: rows.len }
}
