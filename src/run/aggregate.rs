//! Aggregation: a group-by on each batch, whose totals are merged in input order. Only the groups are held.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use indexmap::IndexMap;

use super::ledger::{Ledger, Notes};
use super::origins::Origins;
use super::stage::{Cargo, Context, Gather, Stage, release_each};
use crate::format::sink::Rows;
use crate::format::turn::{Turn, Turnstile};
use crate::job::{Aggregate, Function};
use crate::plan::Subject;
use crate::plan::ordering::{self, Keys};
use crate::value::{Builder, Cells, Field, Literal, Number, Value};

const GROUPS_A_BATCH: usize = 8192;

pub struct Aggregation<'a> {
    context: &'a Context<'a>,
    aggregate: &'a Aggregate,
    fields: Arc<[Field]>,
    /// Which of `fields` the sort reads.
    sort_keys: Vec<usize>,
    state: Turnstile<State>,
}

#[derive(Default)]
struct State {
    groups: IndexMap<Box<[u8]>, Group, foldhash::fast::RandomState>,
    rows: u64,
    sort_subjects: Vec<Subject>,
}

struct Group {
    by: Box<[Literal]>,
    totals: Box<[Total]>,
}

/// How many values were not empty, and what is known of them.
struct Total {
    count: i64,
    found: Found,
}

enum Found {
    Nothing,
    /// Exact even for floats, so that it does not depend on the order of the additions.
    Sum(Number),
    Best(Box<(Vec<u8>, Literal)>),
}

impl Total {
    #[inline]
    fn merge(&mut self, count: i64, found: Found) -> Option<()> {
        self.count += count;
        match (&mut self.found, found) {
            (Found::Sum(sum), Found::Sum(more)) => *sum = sum.plus(&more)?,
            (Found::Best(best), Found::Best(other)) if best.0 <= other.0 => {}
            (_, Found::Nothing) => {}
            (own, found) => *own = found,
        }
        Some(())
    }

    fn value_in<'a>(&'a self, function: Function, scratch: &'a mut String) -> Value<'a> {
        match (function, &self.found) {
            (Function::Count, _) => Value::Int(self.count),
            (_, Found::Nothing) => Value::Null,
            (Function::Mean, Found::Sum(sum)) => {
                Value::Float(Number::from(sum.to_big() / self.count).to_f64())
            }
            (_, Found::Sum(sum)) => sum.value_in(scratch),
            (_, Found::Best(best)) => best.1.value(),
        }
    }
}

/// One total's values in a batch, checked and made ready to combine.
enum Prepared<'a> {
    /// Whether each value counts.
    Counted(Vec<bool>),
    /// Each row's units and scale, or [`EMPTY`], or [`LARGE`] and a position in the second list.
    Numbers(Vec<(i64, u32)>, Vec<Number>),
    /// The values, their ranks, and where each rank starts.
    Ranked(Cells<'a>, Vec<u8>, Vec<usize>),
}

const EMPTY: u32 = u32::MAX;
const LARGE: u32 = u32::MAX - 1;

impl Prepared<'_> {
    fn total(&self, rows: impl Iterator<Item = usize> + Clone) -> Option<Total> {
        let mut total = Total { count: 0, found: Found::Nothing };
        match self {
            Prepared::Counted(counts) => total.count = rows.map(|row| i64::from(counts[row])).sum(),
            Prepared::Numbers(numbers, large) => {
                // Runs of one scale are added as plain integers.
                let (mut sum, mut run, mut run_scale) = (Number::from(0), 0i128, 0);
                for (units, scale) in rows.map(|row| numbers[row]).filter(|(_, scale)| *scale != EMPTY) {
                    total.count += 1;
                    match scale {
                        _ if scale == run_scale => run += i128::from(units),
                        LARGE => sum = sum.plus(&large[units as usize])?,
                        _ => {
                            (sum, run, run_scale) =
                                (sum.plus(&Number::from_units(run, run_scale))?, units.into(), scale)
                        }
                    }
                }
                if total.count > 0 {
                    total.found = Found::Sum(sum.plus(&Number::from_units(run, run_scale))?);
                }
            }
            Prepared::Ranked(cells, ranks, starts) => {
                let rank = |row: usize| &ranks[starts[row]..starts[row + 1]];
                let best = rows.filter(|row| !cells.get(*row).is_blank()).min_by_key(|row| rank(*row));
                total.found = best.map_or(Found::Nothing, |row| {
                    Found::Best(Box::new((rank(row).to_vec(), cells.get(row).into())))
                });
            }
        }
        Some(total)
    }
}

impl<'a> Aggregation<'a> {
    pub fn new(
        context: &'a Context,
        aggregate: &'a Aggregate,
        fields: Arc<[Field]>,
        sort_keys: Vec<usize>,
    ) -> Self {
        Aggregation { context, aggregate, fields, sort_keys, state: Turnstile::default() }
    }

    fn prepare<'c>(
        &self,
        function: Function,
        cells: Cells<'c>,
        mut refuse: impl FnMut(usize, &'static str),
    ) -> Prepared<'c> {
        let separator = self.context.job.source.options.decimal_separator;
        match function {
            Function::Count => Prepared::Counted(cells.iter().map(|value| !value.is_blank()).collect()),
            Function::Sum | Function::Mean => {
                let (mut numbers, mut large) = (vec![(0, EMPTY); cells.len()], Vec::new());
                for (row, slot) in numbers.iter_mut().enumerate() {
                    match cells.get(row).number(separator) {
                        Ok(Number::Small { units, scale }) => *slot = (units, scale),
                        Ok(other) => {
                            *slot = (large.len() as i64, LARGE);
                            large.push(other.exact());
                        }
                        Err(_) if cells.get(row).is_blank() => {}
                        Err(error) => refuse(row, error.reason()),
                    }
                }
                Prepared::Numbers(numbers, large)
            }
            Function::Min | Function::Max => {
                let (mut ranks, mut starts) = (Vec::new(), vec![0]);
                cells.for_each(|row, value| {
                    ordering::write_rank(value, function == Function::Max, separator, &mut ranks)
                        .unwrap_or_else(|reason| refuse(row, reason));
                    starts.push(ranks.len());
                });
                Prepared::Ranked(cells, ranks, starts)
            }
        }
    }
}

impl Stage for Aggregation<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let operands: Vec<_> = cargo.operands.iter().map(Cells::of).collect();
        let by = &operands[..self.aggregate.by.len()];
        let mut bad = std::collections::BTreeMap::<usize, Vec<_>>::new();
        let mut prepared = Vec::new();
        for (index, total) in (by.len()..).zip(&self.aggregate.totals) {
            let refuse = |row, reason| {
                bad.entry(row).or_default().push(cargo.subjects[index].problem(
                    "aggregate",
                    reason,
                    operands[index].get(row),
                ))
            };
            prepared.push(self.prepare(total.function, operands[index], refuse));
        }
        let good: Vec<_> = (0..cargo.rows.len).filter(|row| !bad.contains_key(row)).collect();
        for (row, mut problems) in bad {
            problems.dedup();
            cargo.reject(row, problems, notes);
        }
        let mut keys = Keys::with_capacity(good.len());
        for &row in &good {
            ordering::write_key(by, row, &mut keys.bytes);
            keys.end_key();
        }
        let seed = foldhash::fast::RandomState::default();
        let hashes = (0..good.len()).map(|at| ordering::hash(&seed, keys.get(at))).collect();
        let (mut firsts, mut totals) = (Vec::new(), Vec::new());
        ordering::for_each_group(
            hashes,
            |at| keys.get(at as usize),
            |group| {
                firsts.push((group[0] as usize, totals.len()));
                totals.extend(
                    prepared.iter().map(|prepared| prepared.total(group.iter().map(|at| good[*at as usize]))),
                );
            },
        )?;
        ensure!(totals.iter().all(Option::is_some), "a sum is too large");
        firsts.sort_unstable();

        let mut state = self.state.enter(turn)?;
        for (first, start) in firsts {
            let (key, totals) =
                (keys.get(first), totals[start..][..prepared.len()].iter_mut().filter_map(Option::take));
            if let Some(group) = state.groups.get_mut(key) {
                let merge = |(more, total): (Total, &mut Total)| total.merge(more.count, more.found);
                totals.zip(&mut group.totals).try_for_each(merge).context("a sum is too large")?;
            } else {
                let by = by
                    .iter()
                    .map(|cells| cells.get(good[first]))
                    .map(|value| if value.is_null() { Value::Null } else { value }.into());
                state.groups.insert(key.into(), Group { by: by.collect(), totals: totals.collect() });
            }
        }
        state.rows += good.len() as u64;
        cargo.subjects[operands.len()..].clone_into(&mut state.sort_subjects);
        Ok(())
    }
}

impl Gather for Aggregation<'_> {
    fn release(
        self: Box<Self>,
        _: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>> {
        let Aggregation { context, aggregate, fields, sort_keys, state } = *self;
        let state = state.into_inner();
        release_each(context, state.groups.len().div_ceil(GROUPS_A_BATCH), ledger, |number, turn, notes| {
            let first = number * GROUPS_A_BATCH;
            let groups = &state.groups[first..state.groups.len().min(first + GROUPS_A_BATCH)];
            notes.counts.merged = if number == 0 { state.rows - state.groups.len() as u64 } else { 0 };
            let by = (0..aggregate.by.len())
                .map(|index| groups.values().map(|group| group.by[index].value()).collect());
            let totals = aggregate.totals.iter().enumerate().map(|(index, total)| {
                let (mut values, mut scratch) = (Builder::new(groups.len()), String::new());
                groups.values().for_each(|group| {
                    values.push(group.totals[index].value_in(total.function, &mut scratch))
                });
                values
            });
            let columns: Vec<_> = by.chain(totals).map(Builder::finish).collect();
            let operands = sort_keys.iter().map(|field| columns[*field].clone()).collect();
            let rows = Rows { fields: fields.clone(), columns, len: groups.len() };
            next.push(
                Cargo { rows, operands, subjects: &state.sort_subjects, origins: Origins::Groups(first) },
                turn,
                notes,
            )
        })?;
        Ok(fields)
    }
}
