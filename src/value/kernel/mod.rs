//! Turns a function from one value to one value into a Polars expression over a whole column.
//!
//! Errors are columns: a kernel yields a struct of its `value` and a `failure`, which is null in the
//! rows that went well. A kernel that reads another one's failed row fails the same way, unless it
//! is built with [`by_row`] and does not ask for that row.

mod compiled;
mod failures;

use std::borrow::Cow;

pub use compiled::{Compiled, SO_FAR, sequence};
pub use failures::{Operand, Results};
use polars::prelude::{self as pl, Column, DataType, Expr, IntoColumn, PolarsResult};

use self::failures::{Failures, split};
use super::{Builder, Cells, DecimalSeparator, Kind, Literal, Quick, Type, Value};

/// The column, present in every frame, that holds each row's position among the records of its batch.
pub const ROW: &str = "row";

/// How many rows a kernel works out before their results are collected.
const STRIDE: usize = 32;

/// An expression and the type of what it yields.
#[derive(Clone)]
pub struct Term {
    pub expr: Expr,
    pub ty: Type,
}

/// Why a kernel has no proper result for a value.
pub enum Fault<'a> {
    /// A record error. The reason follows the name of the field, as in `is not an integer`, and quotes no data.
    Reject(Cow<'static, str>),
    /// The run goes on with this value instead, and warns once for the rule.
    GiveUp(Value<'a>),
}

impl From<&'static str> for Fault<'_> {
    fn from(reason: &'static str) -> Self {
        Fault::Reject(reason.into())
    }
}

impl From<String> for Fault<'_> {
    fn from(reason: String) -> Self {
        Fault::Reject(reason.into())
    }
}

pub type Outcome<'a> = Result<Value<'a>, Fault<'a>>;

/// What a function must be to run on each batch. It is cloned for each, so it may keep caches.
pub trait Kernel: Clone + Send + Sync + 'static {}
impl<T: Clone + Send + Sync + 'static> Kernel for T {}

/// Tells the compiler what a closure borrows, where that is not passed on at once.
pub fn as_kernel<F: for<'a> Fn(Value<'a>, &'a mut String) -> Outcome<'a>>(kernel: F) -> F {
    kernel
}

impl Term {
    pub fn column(name: &str, ty: Type) -> Term {
        Term { expr: pl::col(name), ty }
    }

    pub fn constant(literal: Literal) -> Term {
        let ty = match literal.value() {
            Value::Text(_) => Type::Text,
            Value::Int(_) => Type::Int,
            Value::Bool(_) => Type::Bool,
            _ => Type::Any,
        };
        let fill = move |rows: Column| Ok(Builder::repeat(literal.value(), rows.len()));
        Term { expr: pl::col(ROW).map(fill, |_, field| Ok(opaque(field))), ty }
    }

    /// Applies `kernel` to each value. Its second argument is an empty buffer for a result's text.
    pub fn map<F>(self, ty: Type, kernel: F) -> Term
    where
        F: for<'a> FnMut(Value<'a>, &'a mut String) -> Outcome<'a> + Kernel,
    {
        let run = move |column: Column| {
            let input = Operand::of(&column);
            let (mut kernel, mut results) = (kernel.clone(), Results::following(&input.cells));
            // Text is read back some rows after it was written: reading it at once stalls the processor.
            let mut scratches = [const { String::new() }; STRIDE];
            for first in (0..input.cells.len()).step_by(STRIDE) {
                let mut outcomes = Vec::with_capacity(STRIDE);
                outcomes.extend((first..input.cells.len()).zip(&mut scratches).map(
                    #[inline(always)]
                    |(row, scratch)| {
                        scratch.clear();
                        match input.failure(row) {
                            None => kernel(input.cells.get(row), scratch),
                            Some(reason) => Err(reason.to_owned().into()),
                        }
                    },
                ));
                outcomes.into_iter().for_each(|outcome| results.push(outcome));
            }
            results.finish()
        };
        Term { expr: self.expr.map(run, |_, field| Ok(opaque(field))), ty }
    }

    /// Like [`Term::map`], for a kernel that writes no text.
    pub fn convert<F>(self, ty: Type, kernel: F) -> Term
    where
        F: for<'a> FnMut(Value<'a>) -> Outcome<'a> + Kernel,
    {
        self.each(ty, move || {
            let mut kernel = kernel.clone();
            #[inline(always)]
            move |value: Value, results: &mut Results| results.push(kernel(value))
        })
    }

    /// Like [`Term::map`], with a shortcut to values of one `kind`, which `kernel` must agree with.
    /// `quick`, marked `#[inline(always)]`, gives `None` for a row that it leaves to `kernel`.
    ///
    /// A kernel's rare paths force its values into memory. Those of `quick` stay in registers.
    pub fn map_quickly<F>(
        self,
        (ty, kind): (Type, Kind),
        quick: impl Fn(&Cells, usize) -> Option<Quick> + Kernel,
        kernel: F,
    ) -> Term
    where
        F: for<'a> Fn(Value<'a>, &'a mut String) -> Outcome<'a> + Kernel,
    {
        let shortcut = move |cells: &Cells, answers: &mut Answers| {
            cells.specialized(
                #[inline(always)]
                |cells| {
                    // A copy, which the compiler can keep in registers.
                    let quick = quick.clone();
                    answers.extend(
                        kind,
                        0..cells.len(),
                        #[inline(always)]
                        |row| quick(&cells, row),
                    );
                },
            );
        };
        self.map_with_shortcut(ty, shortcut, kernel)
    }

    /// Like [`Term::map_quickly`], with a shortcut from the units and the scale of a plain number.
    pub fn map_numbers<F>(
        self,
        (ty, kind): (Type, Kind),
        separator: DecimalSeparator,
        quick: impl Fn(i64, u32) -> Option<Quick> + Kernel,
        kernel: F,
    ) -> Term
    where
        F: for<'a> Fn(Value<'a>, &'a mut String) -> Outcome<'a> + Kernel,
    {
        let shortcut = move |cells: &Cells, answers: &mut Answers| {
            let (numbers, quick) = (cells.plain_numbers(separator), quick.clone());
            answers.extend(
                kind,
                numbers.iter(),
                #[inline(always)]
                |number| {
                    let (units, scale) = number?;
                    quick(units, scale)
                },
            );
        };
        self.map_with_shortcut(ty, shortcut, kernel)
    }

    fn map_with_shortcut<F>(
        self,
        ty: Type,
        shortcut: impl Fn(&Cells, &mut Answers) + Kernel,
        kernel: F,
    ) -> Term
    where
        F: for<'a> Fn(Value<'a>, &'a mut String) -> Outcome<'a> + Kernel,
    {
        let run = move |column: Column| {
            let input = Operand::of(&column);
            let mut answers = Answers { results: Results::following(&input.cells), left: Vec::new() };
            shortcut(&input.cells, &mut answers);
            let Answers { mut results, mut left } = answers;
            if input.failures.is_some() {
                left.extend((0..input.cells.len()).filter(|row| input.failure(*row).is_some()));
                left.sort();
                left.dedup();
            }
            let mut scratch = String::new();
            for row in left {
                scratch.clear();
                results.set(row, input.get(row).and_then(|value| kernel(value, &mut scratch)));
            }
            results.finish()
        };
        Term { expr: self.expr.map(run, |_, field| Ok(opaque(field))), ty }
    }

    /// Like [`Term::map`], on each value's text form. Null and missing stay as they are.
    pub fn map_text<F>(self, ty: Type, kernel: F) -> Term
    where
        F: for<'a> FnMut(&'a str, &'a mut String) -> Outcome<'a> + Kernel,
    {
        self.each(ty, move || {
            let (mut kernel, mut form, mut scratch) = (kernel.clone(), String::new(), String::new());
            move |value: Value, results: &mut Results| {
                scratch.clear();
                results.push(if value.is_null() {
                    Ok(value)
                } else {
                    kernel(value.text_in(&mut form), &mut scratch)
                });
            }
        })
    }

    /// Runs a step on each value, for kernels whose result borrows from what they own, such as a table.
    /// `start` makes the step for one batch, and the step pushes exactly one outcome. It may be spared a
    /// value that repeats the one before.
    pub fn each<S>(self, ty: Type, start: impl Fn() -> S + Send + Sync + 'static) -> Term
    where
        S: FnMut(Value, &mut Results),
    {
        self.map_batch(ty, move |input, results| {
            let (mut step, has_runs, mut row) = (start(), input.has_runs(), 0);
            // With one call of it, the compiler inlines the step, and keeps its values in registers.
            while row < input.cells.len() {
                match input.failure(row) {
                    None => step(input.cells.get(row), results),
                    Some(reason) => results.push_fault(reason.to_owned().into()),
                }
                if has_runs && results.failures.0.len() <= row {
                    let repeats = input.cells.repeats(row);
                    results.values.repeat_last(repeats);
                    row += repeats;
                }
                row += 1;
            }
        })
    }

    /// Gives `work` a whole batch at a time. It pushes exactly one outcome for each row.
    pub fn map_batch(self, ty: Type, work: impl Fn(&Operand, &mut Results) + Send + Sync + 'static) -> Term {
        let run = move |column: Column| {
            let input = Operand::of(&column);
            let mut results = Results::following(&input.cells);
            work(&input, &mut results);
            results.finish()
        };
        Term { expr: self.expr.map(run, |_, field| Ok(opaque(field))), ty }
    }

    /// Passes the values on as they are, and fails the rows for which `test` gives a reason.
    pub fn check<F>(self, test: F) -> Term
    where
        F: FnMut(Value) -> Result<(), Cow<'static, str>> + Kernel,
    {
        let run = move |column: Column| {
            let input = Operand::of(&column);
            let (mut test, mut failures) = (test.clone(), Failures::default());
            for row in 0..input.cells.len() {
                if let Some(reason) = input.failure(row) {
                    failures.note(row, reason);
                } else if let Err(reason) = test(input.cells.get(row)) {
                    failures.note(row, &reason);
                }
            }
            failures.attach(split(column)?.0)
        };
        Term { expr: self.expr.map(run, |_, field| Ok(opaque(field))), ty: self.ty }
    }
}

/// What a shortcut has worked out, and the rows that it has left to its kernel.
struct Answers {
    results: Results,
    left: Vec<usize>,
}

impl Answers {
    #[inline(always)]
    fn extend<T>(
        &mut self,
        kind: Kind,
        rows: impl ExactSizeIterator<Item = T>,
        quick: impl Fn(T) -> Option<Quick>,
    ) {
        self.results.values.extend_quickly(
            kind,
            rows.enumerate(),
            #[inline(always)]
            |(row, input)| {
                quick(input).unwrap_or_else(|| {
                    std::hint::cold_path();
                    self.left.push(row);
                    Quick::Word(0)
                })
            },
        );
    }
}

/// Builds a term from several. `step` pushes exactly one outcome for the row that it is given, and that
/// depends on nothing but the row's values.
pub fn by_row<F>(inputs: Vec<Term>, ty: Type, step: F) -> Term
where
    F: FnMut(&[Operand], usize, &mut Results) + Kernel,
{
    let each_row = move |columns: &[Column], rows: usize| {
        let operands: Vec<_> = columns.iter().map(Operand::of).collect();
        let mut step = step.clone();
        let mut results =
            operands.first().map_or_else(Results::default, |first| Results::following(&first.cells));
        (0..rows).for_each(|row| step(&operands, row, &mut results));
        results.finish()
    };
    let run = move |columns: &mut [Column]| by_truth_table(&columns[1..], columns[0].len(), &each_row);
    let inputs: Vec<_> = [pl::col(ROW)].into_iter().chain(inputs.into_iter().map(|term| term.expr)).collect();
    Term { expr: pl::map_multiple(run, inputs, |_, fields| Ok(opaque(&fields[0]))), ty }
}

/// `each_row` of `columns`. If they are all conditions, it is asked only once for each way that they can fall.
fn by_truth_table(
    columns: &[Column],
    rows: usize,
    each_row: &dyn Fn(&[Column], usize) -> PolarsResult<Column>,
) -> PolarsResult<Column> {
    let flags =
        |column| Some(Operand::of(column)).filter(|operand| operand.failures.is_none())?.cells.flags();
    let conditions: Option<Vec<_>> = columns.iter().map(flags).collect();
    let Some(conditions) = conditions.filter(|all| all.len() < rows.checked_ilog2().unwrap_or(0) as usize)
    else {
        return each_row(columns, rows);
    };
    let (cases, mut case_of_row) = (1 << conditions.len(), vec![0; rows]);
    let mut table = Vec::new();
    for (bit, condition) in conditions.into_iter().enumerate() {
        table.push((0..cases).map(|case| Value::Bool(case >> bit & 1 == 1)).collect::<Builder>().finish());
        let words = condition.chunks::<u32>();
        let rest = words.remainder();
        for (cases, flags) in case_of_row.chunks_mut(32).zip(words.chain([rest])) {
            let add =
                |(row, case): (usize, &mut pl::IdxSize)| *case |= u32::from(flags & 1 << row != 0) << bit;
            cases.iter_mut().enumerate().for_each(add);
        }
    }
    Ok(each_row(&table, cases)?.as_materialized_series().take_slice(&case_of_row)?.into_column())
}

/// Polars is not told a kernel's data type, which a [`Builder`] picks for each batch.
fn opaque(field: &pl::Field) -> pl::Field {
    pl::Field::new(field.name.clone(), DataType::Null)
}
