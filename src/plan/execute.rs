//! Runs a plan's steps on one batch.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use polars::prelude::*;

use super::expand::Expansion;
use super::{Blame, Op, Plan, Problem, Task};
use crate::format::sink::Rows;
use crate::limits;
use crate::value::kernel::ROW;
use crate::value::{Builder, Cells, Value};

/// Rows that have been through a plan.
pub struct Piece {
    pub rows: Rows,
    /// What the stages still to come read, the next one's first.
    pub operands: Vec<Column>,
    /// For each row, its record's position in the batch.
    pub records: Column,
}

/// What became of a batch's rows.
#[derive(Default)]
pub struct Tally {
    pub filtered: u64,
    pub expanded: u64,
    /// For each rejected row, its record's position and all that is wrong with it.
    pub rejected: Vec<(usize, Vec<Problem>)>,
    /// For each rule that gave up on values: its name, how many, and the first one's record.
    pub given_up: Vec<(String, u64, usize)>,
}

/// For each field that was looked for in a record: whether any had it.
#[derive(Default)]
pub struct Sightings(Mutex<HashMap<String, bool>>);

impl Sightings {
    pub fn get(&self, name: &str) -> Option<bool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(name).copied()
    }

    fn note(&self, name: &str, found: bool) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_default() |= found;
    }
}

/// Takes each piece, and whether it is the batch's last.
pub type Emit<'a> = &'a mut dyn FnMut(Piece, bool, &mut Tally) -> Result<()>;

struct Execution<'a> {
    plan: &'a Plan,
    sightings: &'a Sightings,
    tally: Tally,
    emit: Emit<'a>,
}

/// The rows of the frame that have failed since failed rows were last dropped: by which mapping, and how.
type Failed = std::collections::BTreeMap<usize, Vec<(usize, Problem)>>;

type Made = foldhash::HashMap<PlSmallStr, Column>;

impl Plan {
    /// `inputs` are the columns that [`Plan::inputs`] lists. At least one piece is emitted.
    pub fn execute(
        &self,
        rows: usize,
        inputs: Vec<Column>,
        sightings: &Sightings,
        emit: Emit,
    ) -> Result<Tally> {
        let numbers = Int64Chunked::from_vec(ROW.into(), (0..rows as i64).collect()).into_column();
        let named =
            inputs.into_iter().zip(&self.inputs).map(|(column, (_, name))| column.with_name(name.clone()));
        let frame = DataFrame::new(rows, [numbers].into_iter().chain(named).collect())?;
        let mut execution = Execution { plan: self, sightings, tally: Tally::default(), emit };
        // A batch of narrow records is as wide here as all records before it together.
        let mut step = 4 * limits::BATCH_CELLS / frame.width();
        if self.steps.iter().any(|task| matches!(task.op, Op::Unpivot(_))) {
            step = step.min(UNPIVOTED_AT_ONCE);
        }
        if rows <= step {
            execution.run(frame, 0, true)?;
        } else {
            for start in (0..rows).step_by(step) {
                execution.run(frame.slice(start as i64, step), 0, start + step >= rows)?;
            }
        }
        Ok(execution.tally)
    }
}

fn record_of(frame: &DataFrame, row: usize) -> usize {
    match Cells::of(&frame.columns()[0]).get(row) {
        Value::Int(record) => record as usize,
        _ => unreachable!("the first column holds the row numbers"),
    }
}

impl Execution<'_> {
    fn run(&mut self, mut frame: DataFrame, first_step: usize, last_piece: bool) -> Result<()> {
        let (mut failed, mut unneeded) = (Failed::new(), foldhash::HashSet::default());
        // New columns join the frame only when its rows change: it takes time by its width to add one.
        let mut made = Made::default();
        for (index, Task { op, reads, done }) in self.plan.steps.iter().enumerate().skip(first_step) {
            let keeps_rows = match op {
                Op::Evaluate { .. } | Op::Settle { .. } | Op::Probe { .. } => true,
                Op::Reject => failed.is_empty(),
                Op::Keep(_) | Op::Unpivot(_) | Op::Flatten(_) => false,
            };
            if !keeps_rows && !made.is_empty() {
                frame = frame.hstack(&made.drain().map(|(_, column)| column).collect::<Vec<_>>())?;
            }
            let operands = || {
                let column =
                    |name: &PlSmallStr| made.get(name).map_or_else(|| frame.column(name), Ok).cloned();
                let columns = [Ok(frame.columns()[0].clone())].into_iter().chain(reads.iter().map(column));
                DataFrame::new(frame.height(), columns.collect::<PolarsResult<_>>()?)
            };
            unneeded.extend(done);
            let needed = |frame: &DataFrame| -> Vec<Column> {
                frame.columns().iter().filter(|column| !unneeded.contains(column.name())).cloned().collect()
            };
            let filtered = |frame: &DataFrame, mask: &BooleanChunked| {
                DataFrame::new(frame.height(), needed(frame))?.filter_seq(mask)
            };
            match op {
                Op::Evaluate { term, into, blame } => {
                    let operands = operands()?;
                    let (values, failures) = term.evaluate(&operands)?;
                    if let Some(failures) = failures {
                        self.blame(&operands, &failures, blame, &mut failed)?;
                    }
                    made.insert(into.clone(), values.with_name(into.clone()));
                }
                Op::Keep(condition) => {
                    let mask = match frame.column(condition)? {
                        column if column.dtype().is_bool() => column.bool()?.clone(),
                        column => Cells::of(column).iter().map(|value| value == Value::Bool(true)).collect(),
                    };
                    let before = frame.height();
                    frame = filtered(&frame, &mask)?;
                    self.tally.filtered += (before - frame.height()) as u64;
                }
                Op::Reject if failed.is_empty() => {}
                Op::Reject => {
                    let mut good = polars_arrow::bitmap::MutableBitmap::from_len_set(frame.height());
                    for (row, problems) in std::mem::take(&mut failed) {
                        good.set(row, false);
                        let problems = problems.into_iter().map(|(_, problem)| problem).collect();
                        self.tally.rejected.push((record_of(&frame, row), problems));
                    }
                    frame = filtered(&frame, &BooleanChunked::from_bitmap(PlSmallStr::EMPTY, good.freeze()))?;
                }
                Op::Settle { from, into } => {
                    let column = settled(operands()?.column(from)?).with_name(into.clone());
                    made.insert(into.clone(), column);
                }
                Op::Probe { name, term } if frame.height() > 0 && self.sightings.get(name) != Some(true) => {
                    let found = Cells::of(&term.evaluate(&operands()?)?.0)
                        .iter()
                        .any(|value| value != Value::Missing);
                    self.sightings.note(name, found);
                }
                Op::Probe { .. } => {}
                Op::Unpivot(unpivot) => {
                    return self.go_on(
                        &frame,
                        needed(&frame),
                        unpivot.expand(&frame)?,
                        index + 1,
                        last_piece,
                    );
                }
                Op::Flatten(flatten) => {
                    let repeated = needed(&frame);
                    let expansion = flatten.expand(&frame, &repeated)?;
                    return self.go_on(&frame, repeated, expansion, index + 1, last_piece);
                }
            }
        }
        let by_name: foldhash::HashMap<_, _> =
            frame.columns().iter().chain(made.values()).map(|column| (column.name(), column)).collect();
        let pick = |names: &[PlSmallStr]| names.iter().map(|name| by_name[name].clone()).collect();
        let rows =
            Rows { fields: self.plan.fields.clone(), columns: pick(&self.plan.columns), len: frame.height() };
        let piece = Piece { rows, operands: pick(&self.plan.operands), records: frame.columns()[0].clone() };
        (self.emit)(piece, last_piece, &mut self.tally)
    }

    /// Runs the later steps on the new rows, a bounded number of cells at a time.
    fn go_on(
        &mut self,
        frame: &DataFrame,
        repeated: Vec<Column>,
        expansion: Expansion,
        next_step: usize,
        last_piece: bool,
    ) -> Result<()> {
        let total = expansion.parents.len();
        self.tally.filtered += expansion.dropped as u64;
        self.tally.expanded += (total + expansion.dropped + expansion.failed.len() - frame.height()) as u64;
        self.tally.rejected.extend(
            expansion.failed.into_iter().map(|(row, problem)| (record_of(frame, row), vec![problem])),
        );
        let parents = DataFrame::new(frame.height(), repeated)?;
        let widest = longest_row(parents.columns()).max(1);
        let step = (limits::BATCH_CELLS / 2 / (parents.width() + 2)).min(PIECE_BYTES / widest).max(1);
        for start in (0..total.max(1)).step_by(step) {
            let mut piece = parents.take(&expansion.parents.slice(start as i64, step))?;
            for column in &expansion.columns {
                piece.with_column(column.slice(start as i64, step))?;
            }
            self.run(piece, next_step, last_piece && start + step >= total)?;
        }
        Ok(())
    }

    fn blame(
        &mut self,
        frame: &DataFrame,
        failures: &Column,
        blame: &Blame,
        failed: &mut Failed,
    ) -> Result<()> {
        let input = blame.input.as_ref().map(|name| frame.column(name).map(Cells::of)).transpose()?;
        let (reasons, mut given_up) = (Cells::of(failures), None);
        for row in reasons.rows_not_null() {
            let Value::Text(reason) = reasons.get(row) else { continue };
            let follows = failed
                .get(&row)
                .is_some_and(|earlier| earlier.iter().any(|(by, _)| blame.builds_on.contains(by)));
            if follows {
                continue;
            } else if reason.is_empty() {
                given_up.get_or_insert((0, row)).0 += 1;
                continue;
            }
            let problem = match input {
                Some(input) => blame.subject.problem(blame.rule, reason, input.get(row)),
                None => Problem {
                    rule: blame.subject.rule(blame.rule),
                    message: [reason, " (", blame.rule, ")"].concat(),
                },
            };
            failed.entry(row).or_default().push((blame.mapping, problem));
        }
        self.tally.given_up.extend(
            given_up.map(|(count, row)| (blame.subject.rule(blame.rule), count, record_of(frame, row))),
        );
        Ok(())
    }
}

/// The rows that so many records become still fit the processor's cache.
const UNPIVOTED_AT_ONCE: usize = 2048;
/// Roughly the most text that one piece repeats from its parents.
const PIECE_BYTES: usize = 16 << 20;

/// An upper bound on the text in any one row.
fn longest_row(columns: &[Column]) -> usize {
    let longest = |column| Cells::of(column).longest_text();
    columns.iter().map(longest).sum()
}

/// The column with null for missing.
fn settled(column: &Column) -> Column {
    let cells = Cells::of(column);
    if !cells.has_missing() {
        return column.clone();
    }
    let mut values = Builder::following(cells.len(), &cells);
    cells.iter().for_each(|value| values.push(if value.is_null() { Value::Null } else { value }));
    values.finish()
}
