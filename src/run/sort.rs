//! Sorting. It holds all rows in memory.

use std::sync::Arc;

use anyhow::Result;
use polars::prelude::*;

use super::ledger::{Ledger, Notes};
use super::origins::Origins;
use super::parcel::widened;
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::sink::Rows;
use crate::format::turn::{Turn, Turnstile};
use crate::job::SortKey;
use crate::plan::ordering::{Keys, Ranking};
use crate::value::{Builder, Cells, Field};

const CELLS_A_BATCH: usize = 1 << 16;

pub struct Sorting<'a> {
    context: &'a Context<'a>,
    keeps_origins: bool,
    batches: Turnstile<Vec<HeldBatch>>,
}

struct HeldBatch {
    rows: Rows,
    origins: Vec<Column>,
    /// The rows that were not rejected, and the rank of each.
    good: Vec<u32>,
    ranks: BinaryChunked,
}

impl<'a> Sorting<'a> {
    pub fn new(context: &'a Context, downstream: Downstream) -> Self {
        Sorting { context, keeps_origins: downstream.may_reject, batches: Turnstile::default() }
    }
}

impl Stage for Sorting<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let job = self.context.job;
        let ranking = |(column, key): (_, &SortKey)| {
            Ranking::new(Cells::of(column), key.descending, job.source.options.decimal_separator)
        };
        let keys: Vec<_> = cargo.operands.iter().zip(&job.sort).map(ranking).zip(cargo.subjects).collect();
        let (mut ranks, mut good) = (Keys::default(), Vec::new());
        for row in 0..cargo.rows.len {
            let mut problems = Vec::new();
            for (ranking, subject) in &keys {
                if let Err(reason) = ranking.write(row, &mut ranks.bytes) {
                    problems.push(subject.problem("sort", reason, ranking.cells.get(row)));
                }
            }
            if problems.is_empty() {
                ranks.end_key();
                good.push(row as u32);
            } else {
                ranks.drop_key();
                cargo.reject(row, problems, notes);
            }
        }
        let origins = if self.keeps_origins { cargo.origins.columns(cargo.rows.len) } else { Vec::new() };
        self.batches.enter(turn)?.push(HeldBatch {
            rows: cargo.rows.clone(),
            origins,
            good,
            ranks: ranks.to_column(),
        });
        Ok(())
    }
}

impl Gather for Sorting<'_> {
    fn release(
        mut self: Box<Self>,
        fields: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>> {
        let batches = std::mem::take(self.batches.get_mut());
        let ranks = BinaryChunked::from_chunk_iter(
            PlSmallStr::EMPTY,
            batches.iter().map(|batch| batch.ranks.downcast_as_array().clone()),
        );
        polars_async::executor::ALLOW_RAYON_THREADS.set(self.context.tuning.threads > 1);
        let order = ranks.arg_sort(
            SortOptions::default().with_maintain_order(true).with_multithreaded(ranks.len() > CELLS_A_BATCH),
        );
        let order = order.cont_slice()?;
        let places: Vec<_> = batches
            .iter()
            .zip(0u32..)
            .flat_map(|(batch, number)| batch.good.iter().map(move |row| (number, *row)))
            .collect();
        let held = batches
            .into_iter()
            .map(|batch| [widened(batch.rows, &fields).columns, batch.origins].concat())
            .collect::<Vec<_>>();
        let cells =
            |column: usize| held.iter().map(|columns| Cells::of(&columns[column])).collect::<Vec<_>>();
        let columns: Vec<_> = (0..held.first().map_or(0, Vec::len)).map(cells).collect();
        let batch_rows = (CELLS_A_BATCH / (columns.len() + 1)).max(16);
        release_each(self.context, (0..order.len()).step_by(batch_rows), ledger, |first, turn, notes| {
            let chosen: Vec<_> =
                order[first..].iter().take(batch_rows).map(|at| places[*at as usize]).collect();
            let gather = |cells: &Vec<Cells>| {
                chosen
                    .iter()
                    .map(|(batch, row)| cells[*batch as usize].get(*row as usize))
                    .collect::<Builder>()
                    .finish()
            };
            let mut columns: Vec<_> = columns.iter().map(gather).collect();
            let origins = Origins::Held(columns.split_off(fields.len()), first);
            let rows = Rows { fields: fields.clone(), columns, len: chosen.len() };
            next.push(Cargo { rows, operands: Vec::new(), subjects: &[], origins }, turn, notes)
        })?;
        Ok(fields)
    }
}
