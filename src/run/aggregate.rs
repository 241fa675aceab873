//! Aggregation: a group-by on each batch, whose totals are merged in input order. Only the groups are held.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use polars::prelude::{BooleanChunked, Column};
use polars_utils::idx_map::bytes_idx_map::{BytesIndexMap, Entry};

use super::ledger::{Ledger, Notes};
use super::origins::Origins;
use super::stage::{Cargo, Context, Gather, Stage, release_each};
use super::totals::Total;
use crate::format::sink::Rows;
use crate::format::turn::{Turn, Turnstile};
use crate::job::Aggregate;
use crate::plan::Subject;
use crate::plan::grouping::Groups;
use crate::plan::ordering::{self, Keys};
use crate::value::{Builder, Cells, Field, Literal, Value, scan};

const GROUPS_A_BATCH: usize = 8192;
const TOO_LARGE: &str = "a sum is too large";

pub struct Aggregation<'a> {
    context: &'a Context<'a>,
    aggregate: &'a Aggregate,
    fields: Arc<[Field]>,
    /// Which of `fields` the sort reads.
    sort_keys: Vec<usize>,
    hasher: foldhash::fast::RandomState,
    state: Turnstile<State>,
}

#[derive(Default)]
struct State {
    groups: BytesIndexMap<()>,
    /// Group by group, the values that it was grouped by, and its totals.
    by: Vec<Literal>,
    totals: Vec<Total>,
    rows: u64,
    sort_subjects: Vec<Subject>,
}

impl<'a> Aggregation<'a> {
    pub fn new(
        context: &'a Context,
        aggregate: &'a Aggregate,
        fields: Arc<[Field]>,
        sort_keys: Vec<usize>,
    ) -> Self {
        Aggregation {
            context,
            aggregate,
            fields,
            sort_keys,
            hasher: Default::default(),
            state: Turnstile::default(),
        }
    }

    /// Groups `rows` of `operands`, and gives each total's result for each group. `refuse` is told the operand,
    /// the row and the reason for each value that cannot count.
    fn total(
        &self,
        rows: usize,
        operands: &[Column],
        mut refuse: impl FnMut(usize, usize, &'static str),
    ) -> (Groups, Option<Vec<Vec<Total>>>) {
        let operands: Vec<_> = operands.iter().map(Cells::of).collect();
        let groups = Groups::by_values(rows, &operands[..self.aggregate.by.len()]);
        let separator = self.context.job.source.options.decimal_separator;
        let totals = (self.aggregate.by.len()..).zip(&self.aggregate.totals).map(|(at, total)| {
            Total::of_groups(total.function, operands[at], &groups, separator, |row, why| {
                refuse(at, row, why)
            })
        });
        // All are worked out, so that every bad row is heard of.
        let totals: Vec<_> = totals.collect();
        (groups, totals.into_iter().collect())
    }
}

impl Stage for Aggregation<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let (mut operands, mut bad) = (cargo.operands.clone(), BTreeMap::<usize, Vec<_>>::new());
        let (mut groups, mut totals) = self.total(cargo.rows.len, &operands, |at, row, reason| {
            let value = Cells::of(&operands[at]).get(row);
            bad.entry(row).or_default().push(cargo.subjects[at].problem("aggregate", reason, value));
        });
        if !bad.is_empty() {
            let good: BooleanChunked = (0..cargo.rows.len).map(|row| !bad.contains_key(&row)).collect();
            operands = operands.iter().map(|column| column.filter(&good)).collect::<Result<_, _>>()?;
            (groups, totals) = self.total(cargo.rows.len - bad.len(), &operands, |_, _, _| ());
        }
        for (row, mut problems) in bad {
            problems.dedup();
            cargo.reject(row, problems, notes);
        }
        let mut totals: Vec<_> = totals.context(TOO_LARGE)?.into_iter().map(Vec::into_iter).collect();
        let by: Vec<_> = operands[..self.aggregate.by.len()].iter().map(Cells::of).collect();
        let mut keys = Keys::with_capacity(groups.first_rows.len());
        for first in &groups.first_rows {
            by.iter().for_each(|cells| ordering::write_key_part(cells, *first as usize, &mut keys.bytes));
            keys.end_key();
        }

        let (state, width) = (&mut *self.state.enter(turn)?, totals.len());
        for (number, first) in groups.first_rows.iter().enumerate() {
            let (key, totals) = (keys.get(number), totals.iter_mut().filter_map(Iterator::next));
            match state.groups.entry(scan::hash(&self.hasher, key), key) {
                Entry::Occupied(group) => totals
                    .zip(&mut state.totals[group.index() as usize * width..])
                    .try_for_each(|(more, total)| total.merge(more))
                    .context(TOO_LARGE)?,
                Entry::Vacant(group) => {
                    group.insert(());
                    let by = by.iter().map(|cells| cells.get(*first as usize));
                    state.by.extend(by.map(|value| if value.is_null() { Value::Null } else { value }.into()));
                    state.totals.extend(totals);
                }
            }
        }
        state.rows += groups.of_row.len() as u64;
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
        let Aggregation { context, aggregate, fields, sort_keys, state, .. } = *self;
        let state = state.into_inner();
        let count = state.groups.len() as usize;
        release_each(context, (0..count).step_by(GROUPS_A_BATCH), ledger, |first, turn, notes| {
            let groups = first..count.min(first + GROUPS_A_BATCH);
            notes.counts.merged = if first == 0 { state.rows - count as u64 } else { 0 };
            let by = (0..aggregate.by.len()).map(|index| {
                groups.clone().map(|group| state.by[group * aggregate.by.len() + index].value()).collect()
            });
            let totals = aggregate.totals.iter().enumerate().map(|(index, total)| {
                let (mut values, mut scratch) = (Builder::new(groups.len()), String::new());
                for group in groups.clone() {
                    let found = &state.totals[group * aggregate.totals.len() + index];
                    values.push(found.value_in(total.function, &mut scratch));
                }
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
