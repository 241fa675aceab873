//! What the engine asks of a destination.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use polars::prelude::Column;

use super::turn::Turn;
use crate::value::{Cells, DecimalSeparator, Field};

/// What a destination must know before its first row. The engine holds rows back until it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    /// The full list of fields.
    Fields,
    /// That, and a settled type for each.
    Types,
}

pub struct SinkRequest {
    pub fields: Arc<[Field]>,
    /// Whether later rows may bring more fields. Only where the destination [`Needs::Nothing`].
    pub open_ended: bool,
    /// Whether the run goes on after a refused row. If not, a sink may stop at the first.
    pub survives_refusals: bool,
    /// For each of `fields`, whether messages must not show its values.
    pub secret: Vec<bool>,
    /// How the source writes numbers in text.
    pub decimal_separator: DecimalSeparator,
    /// For each of `fields`, whether its text stands in for other kinds of value, as a CSV file's does.
    pub only_text: Vec<bool>,
}

/// Rows on their way out: one column for each field.
#[derive(Clone)]
pub struct Rows {
    pub fields: Arc<[Field]>,
    pub columns: Vec<Column>,
    pub len: usize,
}

impl Rows {
    pub fn cells(&self) -> Vec<Cells<'_>> {
        self.columns.iter().map(Cells::of).collect()
    }

    pub fn slice(&self, rows: std::ops::Range<usize>) -> Rows {
        let columns = self.columns.iter().map(|column| column.slice(rows.start as i64, rows.len())).collect();
        Rows { fields: self.fields.clone(), columns, len: rows.len() }
    }
}

/// A row that the destination cannot hold.
pub struct Refusal {
    pub row: usize,
    /// The field at fault. The message then reads `field reason: "value"`; else the reason stands alone.
    pub field: Option<usize>,
    pub reason: String,
}

pub trait Sink: Send + Sync {
    /// Called on every worker at once, with no rows too. Encodes the rows, then waits for `turn` in
    /// a [`Turnstile`](super::turn::Turnstile) to append them. Gives the rows that it left out, in order.
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>>;

    /// The way to encode rows now and write them later, where the format refuses none.
    fn deferred(&self) -> Option<&dyn Deferred> {
        None
    }

    /// Does all that can still fail, short of making the output visible. `fields` is their final list.
    /// Gives how many of the rows taken were replaced by later ones.
    fn finish(&mut self, fields: &Arc<[Field]>) -> Result<u64>;

    /// Makes the output visible. A sink that is dropped instead leaves no trace.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// The two halves of [`Sink::write`], so that rows can wait in their final form.
pub trait Deferred: Sync {
    fn encode(&self, rows: &Rows) -> Encoded;

    /// Appends whole rows, as `encode` made them.
    fn append(&self, rows: &[u8], turn: &Turn) -> Result<()>;
}

/// Rows as bytes.
#[derive(Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// Where each row that was not refused ends.
    pub ends: Vec<usize>,
    pub refusals: Vec<Refusal>,
}

impl Encoded {
    /// With room for `rows` of ordinary size.
    pub fn for_rows(rows: &Rows) -> Self {
        let bytes = Vec::with_capacity((rows.len * rows.columns.len() * 24).min(4 << 20));
        Encoded { bytes, ends: Vec::with_capacity(rows.len), refusals: Vec::new() }
    }

    #[inline(always)]
    pub fn end_row(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Takes back what was written of the current row.
    pub fn refuse(&mut self, refusal: Refusal) {
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
        self.refusals.push(refusal);
    }
}

/// A value does not fit the type that its source promised, such as `NaN` in a decimal field.
/// The engine then starts again, and chooses the types from the values.
#[derive(Debug)]
pub struct Misfit {
    pub field: Arc<str>,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value of `{}` does not fit the field's type", self.field)
    }
}

impl std::error::Error for Misfit {}
