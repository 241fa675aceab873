//! Aggregation: each thread groups and totals its own rows, and these are merged. Only the groups are held.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::ThreadId;

use anyhow::{Context as _, Result};
use polars::prelude::{BooleanChunked, Column};

use super::groups::{AllGroups, OwnGroups, TOO_LARGE};
use super::ledger::{Ledger, Notes};
use super::origins::Origins;
use super::stage::{Cargo, Context, Gather, Stage, release_each};
use super::totals::Summands;
use crate::format::sink::Rows;
use crate::format::turn::Turn;
use crate::job::Aggregate;
use crate::plan::Subject;
use crate::value::{Builder, Cells, Field};

const GROUPS_A_BATCH: usize = 8192;

pub struct Aggregation<'a> {
    context: &'a Context<'a>,
    aggregate: &'a Aggregate,
    fields: Arc<[Field]>,
    /// Which of `fields` the sort reads, and how messages name them.
    sort_keys: Vec<usize>,
    sort_subjects: OnceLock<Vec<Subject>>,
    own: Mutex<HashMap<ThreadId, OwnGroups>>,
    all: Mutex<AllGroups>,
}

/// After a panic the run fails, whatever is left behind the lock.
fn locked<T>(lock: &Mutex<T>) -> MutexGuard<'_, T> {
    lock.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Aggregation<'a> {
    pub fn new(
        context: &'a Context,
        aggregate: &'a Aggregate,
        fields: Arc<[Field]>,
        sort_keys: Vec<usize>,
    ) -> Self {
        let all = AllGroups::new(aggregate.by.len(), aggregate.totals.len()).into();
        Aggregation {
            context,
            aggregate,
            fields,
            sort_keys,
            sort_subjects: OnceLock::new(),
            own: Mutex::default(),
            all,
        }
    }

    /// `refuse` is told the operand, the row and the reason for each value that cannot count.
    fn summands<'c>(
        &self,
        operands: &'c [Column],
        mut refuse: impl FnMut(usize, usize, &'static str),
    ) -> Vec<Summands<'c>> {
        let separator = self.context.job.source.options.decimal_separator;
        let totals = (self.aggregate.by.len()..).zip(&self.aggregate.totals);
        totals
            .map(|(at, total)| {
                Summands::read(total.function, Cells::of(&operands[at]), separator, |row, why| {
                    refuse(at, row, why)
                })
            })
            .collect()
    }
}

impl Stage for Aggregation<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let (mut operands, mut bad) = (&cargo.operands, BTreeMap::<usize, Vec<_>>::new());
        let mut summands = self.summands(operands, |at, row, reason| {
            let value = Cells::of(&operands[at]).get(row);
            bad.entry(row).or_default().push(cargo.subjects[at].problem("aggregate", reason, value));
        });
        let (rows, good_operands) = (cargo.rows.len - bad.len(), std::cell::OnceCell::new());
        if !bad.is_empty() {
            let good: BooleanChunked = (0..cargo.rows.len).map(|row| !bad.contains_key(&row)).collect();
            let filtered = operands.iter().map(|column| column.filter(&good)).collect::<Result<_, _>>()?;
            operands = good_operands.get_or_init(|| filtered);
            summands = self.summands(operands, |_, _, _| ());
        }
        for (row, mut problems) in bad {
            problems.dedup();
            cargo.reject(row, problems, notes);
        }
        self.sort_subjects.get_or_init(|| cargo.subjects[operands.len()..].to_vec());

        let by: Vec<_> = operands[..self.aggregate.by.len()].iter().map(Cells::of).collect();
        let thread = std::thread::current().id();
        let mut own =
            locked(&self.own).remove(&thread).unwrap_or_else(|| OwnGroups::new(by.len(), summands.len()));
        own.add(turn.number, rows, &by, summands)?;
        if own.is_full() {
            locked(&self.all).merge(own.take())?;
        }
        locked(&self.own).insert(thread, own);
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
        let (mut all, mut rows) = (locked(&self.all), 0);
        for (_, mut own) in locked(&self.own).drain() {
            all.merge(own.take())?;
            rows += own.rows;
        }
        let table = &all.table;
        let mut order: Vec<_> = (0..table.first_rows.len()).collect();
        order.sort_by_key(|group| table.first_rows[*group]);
        let batches = (0..).step_by(GROUPS_A_BATCH).zip(order.chunks(GROUPS_A_BATCH));
        release_each(self.context, batches, ledger, |(first, groups), turn, notes| {
            notes.counts.merged = if first == 0 { (rows - order.len()) as u64 } else { 0 };
            let by =
                table.by.iter().map(|values| groups.iter().map(|group| values[*group].value()).collect());
            let mut columns: Vec<_> = by.map(Builder::finish).collect();
            for (totals, total) in table.totals.iter().zip(&self.aggregate.totals) {
                let (mut values, mut scratch) = (Builder::new(groups.len()), String::new());
                for group in groups {
                    values.push(totals[*group].value_in(total.function, &mut scratch).context(TOO_LARGE)?);
                }
                columns.push(values.finish());
            }
            let operands = self.sort_keys.iter().map(|field| columns[*field].clone()).collect();
            let rows = Rows { fields: self.fields.clone(), columns, len: groups.len() };
            let subjects = self.sort_subjects.get().map_or(&[][..], Vec::as_slice);
            next.push(Cargo { rows, operands, subjects, origins: Origins::Groups(first) }, turn, notes)
        })?;
        Ok(self.fields.clone())
    }
}
