//! A job and its source's fields, compiled to steps on a DataFrame.

mod compile;
mod execute;
mod expand;
pub mod guess;
mod mappings;
mod namespace;
pub mod ordering;
mod paths;
mod reads;
mod reshape;
mod rules;
mod secrecy;
pub mod shape;

use std::sync::Arc;

pub use execute::{Piece, Sightings, Tally};
use polars::prelude::PlSmallStr;
pub use reads::{fields_named, fields_read};
pub use secrecy::Secrets;

use crate::expr::Need;
use crate::settings::Located;
use crate::value::kernel::Compiled;
use crate::value::{Field, HIDDEN, Value};

pub struct Plan {
    /// The columns that the frame starts with, besides the row numbers.
    pub inputs: Vec<(Input, PlSmallStr)>,
    steps: Vec<Task>,
    /// The fields that the steps leave. There are none if an aggregate makes its own.
    pub fields: Arc<[Field]>,
    columns: Vec<PlSmallStr>,
    /// What deduplication, aggregation and sorting read, in that order.
    operands: Vec<PlSmallStr>,
    pub subjects: Arc<[Subject]>,
    /// The fields after aggregation, and which of them each sort key is.
    pub aggregated: Option<(Arc<[Field]>, Vec<usize>)>,
    /// Whether a later record can add to `fields`.
    pub open_ended: bool,
    /// What no record is sure to have.
    pub sought: Vec<(Located<String>, Need)>,
    pub warnings: Vec<String>,
    pub secrets: Secrets,
}

impl Plan {
    /// The fields after every stage.
    pub fn output_fields(&self) -> &Arc<[Field]> {
        self.aggregated.as_ref().map_or(&self.fields, |(fields, _)| fields)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// The source's field at this position.
    Field(usize),
    File,
    Sheet,
    Line,
}

struct Task {
    op: Op,
    /// The columns that it reads besides the row numbers, once each.
    reads: Vec<PlSmallStr>,
    /// The columns that no later step reads.
    done: Vec<PlSmallStr>,
}

enum Op {
    Evaluate {
        term: Compiled,
        into: PlSmallStr,
        blame: Blame,
    },
    /// Drops the rows in which the column is not true.
    Keep(PlSmallStr),
    /// Drops the rows that have failed.
    Reject,
    /// Copies a column, with null for missing.
    Settle {
        from: PlSmallStr,
        into: PlSmallStr,
    },
    /// Notes whether any row has the field of this name.
    Probe {
        name: String,
        term: Compiled,
    },
    Unpivot(expand::Unpivot),
    Flatten(expand::Flatten),
}

/// How to report a step's failures.
struct Blame {
    rule: &'static str,
    subject: Subject,
    /// The column with the values that a message shows. Without one, the reason stands alone.
    input: Option<PlSmallStr>,
    /// The mapping that the step is part of, and those that it builds on. A row in which one of them has
    /// failed already is not blamed again for the consequences.
    mapping: usize,
    builds_on: Vec<usize>,
}

/// A field, as messages speak of it.
#[derive(Clone)]
pub struct Subject {
    pub name: Arc<str>,
    pub secret: bool,
}

/// One thing that is wrong with a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The rule and its field, under which the report counts it.
    pub rule: String,
    pub message: String,
}

impl Subject {
    pub fn problem(&self, rule: &str, reason: &str, value: Value) -> Problem {
        let shown = if self.secret { HIDDEN.to_owned() } else { value.shown() };
        Problem {
            rule: self.rule(rule),
            message: [&*self.name, " ", reason, ": ", &shown, " (", rule, ")"].concat(),
        }
    }

    pub fn rule(&self, rule: &str) -> String {
        if self.name.is_empty() { rule.to_owned() } else { [&*self.name, ": ", rule].concat() }
    }
}
