//! Reads and builds the columns that kernels pass on: values, and beside them the rows that have failed.

use polars::prelude::{Column, DataType, IntoColumn, PlSmallStr, PolarsResult, StructChunked};
use polars_arrow::array::{StructArray, Utf8ViewArray};

use super::{Fault, Outcome, STRIDE};
use crate::value::{Builder, Cells, Value};

/// An input of a kernel: its values, and the rows in which an earlier kernel failed.
pub struct Operand<'a> {
    pub cells: Cells<'a>,
    pub(super) failures: Option<&'a Utf8ViewArray>,
}

impl<'a> Operand<'a> {
    pub(super) fn of(column: &'a Column) -> Self {
        let chunk = column.as_materialized_series().chunks().first();
        match chunk.and_then(|array| array.as_any().downcast_ref::<StructArray>()).map(StructArray::values) {
            Some([values, failures]) => Operand {
                cells: Cells::of_array(values.as_ref()),
                failures: failures.as_any().downcast_ref(),
            },
            _ => Operand { cells: Cells::of(column), failures: None },
        }
    }

    #[inline(always)]
    pub fn failure(&self, row: usize) -> Option<&'a str> {
        self.failures?.get(row).filter(|reason| !reason.is_empty())
    }

    /// Whether so many rows repeat the one above that it pays to look out for that.
    pub fn has_runs(&self) -> bool {
        let repeats = (0..self.cells.len().min(STRIDE)).filter(|row| self.cells.repeats(*row) > 0);
        self.failures.is_none() && repeats.count() >= STRIDE / 2
    }

    /// The row's value, if it is a boolean and has not failed.
    #[inline(always)]
    pub fn flag(&self, row: usize) -> Option<bool> {
        match self.cells.get(row) {
            Value::Bool(flag) if self.failure(row).is_none() => Some(flag),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Outcome<'a> {
        match self.failure(row) {
            None => Ok(self.cells.get(row)),
            Some(reason) => Err(reason.to_owned().into()),
        }
    }
}

/// The outcomes of a kernel, row by row.
#[derive(Default)]
pub struct Results {
    pub(super) values: Builder,
    pub(super) failures: Failures,
}

impl Results {
    pub(super) fn following(input: &Cells) -> Self {
        Results { values: Builder::following(input.len(), input), failures: Failures::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, outcome: Outcome) {
        match outcome {
            Ok(value) => self.values.push(value),
            Err(fault) => self.push_fault(fault),
        }
    }

    /// Pushes a value once, and then `repeats` more times.
    #[inline(always)]
    pub fn push_run(&mut self, value: Value, repeats: usize) {
        self.values.push(value);
        self.values.repeat_last(repeats);
    }

    /// Replaces what stands in `row`. Rows must come in rising order.
    pub(super) fn set(&mut self, row: usize, outcome: Outcome) {
        let value = outcome.unwrap_or_else(|fault| self.note(row, fault));
        self.values.push(value);
        self.values.move_last(row);
    }

    #[cold]
    pub(super) fn push_fault(&mut self, fault: Fault) {
        let value = self.note(self.values.len(), fault);
        self.values.push(value);
    }

    /// Gives the value that stands in for the fault.
    fn note<'a>(&mut self, row: usize, fault: Fault<'a>) -> Value<'a> {
        let (reason, value) = match fault {
            Fault::Reject(reason) => (reason, Value::Null),
            Fault::GiveUp(value) => ("".into(), value),
        };
        self.failures.note(row, &reason);
        value
    }

    pub(super) fn finish(self) -> PolarsResult<Column> {
        self.failures.attach(self.values.finish())
    }
}

#[derive(Default)]
pub(super) struct Failures(pub(super) Builder);

impl Failures {
    #[cold]
    pub(super) fn note(&mut self, row: usize, reason: &str) {
        self.0.pad(row, Value::Null);
        self.0.push(Value::Text(reason));
    }

    /// A batch without a failure is left as its bare values.
    pub(super) fn attach(mut self, values: Column) -> PolarsResult<Column> {
        if self.0.len() == 0 {
            return Ok(values);
        }
        let rows = values.len();
        self.0.pad(rows, Value::Null);
        let parts = [values.with_name("value".into()), self.0.finish().with_name("failure".into())];
        Ok(StructChunked::from_columns(PlSmallStr::EMPTY, rows, &parts)?.into_column())
    }
}

/// Parts a term's result into values and, if any row failed, reasons. An empty reason means given up.
pub(super) fn split(result: Column) -> PolarsResult<(Column, Option<Column>)> {
    match result.dtype() {
        DataType::Struct(parts) if parts.len() == 2 => {
            let parts = result.struct_()?;
            Ok((
                parts.field_by_name("value")?.into_column(),
                Some(parts.field_by_name("failure")?.into_column()),
            ))
        }
        _ => Ok((result, None)),
    }
}
