//! Deduplication in two passes. The first spools the rows, and enters their keys in a [`contest`].
//! The second lets the winners through.

use std::sync::Arc;

use anyhow::Result;

use super::contest::{self, Ballot, Entries, PARTITIONS};
use super::ledger::{Ledger, Notes};
use super::parcel::Parcel;
use super::pump::pump;
use super::spool::{Spool, Stored};
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::turn::{Turn, Turnstile};
use crate::job::{Dedup, Strategy};
use crate::plan::ordering::{self, Ranking};
use crate::value::{Cells, Field, lines};

pub struct Deduplication<'a> {
    context: &'a Context<'a>,
    dedup: &'a Dedup,
    downstream: Downstream<'a>,
    hasher: foldhash::fast::RandomState,
    rows: Spool,
    keys: Spool,
    batches: Turnstile<(Vec<HeldBatch>, Vec<Ballot>)>,
}

struct HeldBatch {
    rows: HeldRows,
    /// Rows that were not rejected.
    candidates: u64,
}

enum HeldRows {
    Parcel(Parcel),
    /// As the destination writes them, and the length of each.
    Encoded(Stored, Stored),
}

impl<'a> Deduplication<'a> {
    pub fn new(context: &'a Context, dedup: &'a Dedup, downstream: Downstream<'a>) -> Self {
        let (rows, keys) = (Spool::default(), Spool::default());
        Deduplication {
            context,
            dedup,
            downstream,
            hasher: Default::default(),
            rows,
            keys,
            batches: Turnstile::default(),
        }
    }

    fn hold(&self, cargo: &Cargo, operands_used: usize) -> Result<HeldRows> {
        let Some((load, sink)) = self.downstream.deferred else {
            return Parcel::pack(&self.rows, cargo, operands_used, self.downstream.may_reject)
                .map(HeldRows::Parcel);
        };
        let (encoded, mut start) = (sink.encode(&load.shaped(cargo.rows.clone())?), 0);
        let length = |end: &usize| u32::try_from(end - std::mem::replace(&mut start, *end));
        let lengths: Vec<_> = encoded.ends.iter().map(length).collect::<Result<_, _>>()?;
        Ok(HeldRows::Encoded(self.rows.put(&encoded.bytes)?, self.rows.put(bytemuck::cast_slice(&lengths))?))
    }
}

impl Stage for Deduplication<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let (dedup, len) = (self.dedup, cargo.rows.len);
        let columns: Vec<_> = cargo.operands[..dedup.keys.len()].iter().map(Cells::of).collect();
        let (separator, descending) =
            (self.context.job.source.options.decimal_separator, dedup.strategy == Strategy::Max);
        let ranked_by = dedup.ranked_by.as_ref().map(|_| Cells::of(&cargo.operands[columns.len()]));
        let ranking = ranked_by.map(|cells| Ranking::new(cells, descending, separator));
        let (mut entries, mut candidates) = (Entries::new(&self.hasher, len), len as u64);
        lines::in_tiles(len, |lines| {
            for cells in &columns {
                ordering::add_key_part(cells, lines);
            }
            lines.each(
                #[inline(always)]
                |row, key| {
                    if key.len() == columns.len() && !dedup.merge_empty_keys {
                        entries.keep(row);
                    } else if let Err(reason) = entries.add(row, key, ranking.as_ref()) {
                        let value = Cells::of(&cargo.operands[columns.len()]).get(row);
                        cargo.reject(
                            row,
                            vec![cargo.subjects[columns.len()].problem("dedup", reason, value)],
                            notes,
                        );
                        candidates -= 1;
                    }
                },
            );
        });
        let ballot = entries.store(&self.keys)?;
        let rows = self.hold(&cargo, columns.len() + usize::from(ranked_by.is_some()))?;
        self.batches.enter(turn)?.extend([(HeldBatch { rows, candidates }, ballot)]);
        Ok(())
    }
}

impl Gather for Deduplication<'_> {
    fn release(
        self: Box<Self>,
        fields: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>> {
        let Deduplication { context, dedup, downstream, hasher, batches, .. } = *self;
        let ((batches, ballots), mut partitions) = (batches.into_inner(), 0..PARTITIONS);
        let decide =
            |partition, _: &Turn| Ok((contest::decide(&ballots, partition, dedup.strategy, &hasher)?, None));
        pump(context.tuning.threads, || Ok(partitions.next()), decide, Ok)?;
        release_each(context, batches.into_iter().zip(ballots), ledger, |(batch, ballot), turn, notes| {
            let kept = ballot.into_kept();
            let winners = kept.iter().filter(|kept| **kept).count() as u64;
            notes.counts.duplicates = batch.candidates - winners;
            match batch.rows {
                HeldRows::Parcel(parcel) => {
                    next.push(parcel.unpack(&fields, 0, |row| kept[row])?, turn, notes)
                }
                HeldRows::Encoded(bytes, lengths) => {
                    let rows = kept_rows(bytes.to_vec()?, &lengths.to_vec()?, &kept);
                    notes.counts.written = winners;
                    downstream.deferred.iter().try_for_each(|(_, sink)| sink.append(&rows, turn))
                }
            }
        })?;
        Ok(fields)
    }
}

fn kept_rows(mut rows: Vec<u8>, lengths: &[u8], kept: &[bool]) -> Vec<u8> {
    // Rows that are kept one after another move together.
    let (mut run, mut filled) = (0..0, 0);
    let lengths = lengths.as_chunks().0.iter().map(|length| u32::from_ne_bytes(*length) as usize);
    for (length, kept) in lengths.zip(kept).chain([(0, &false)]) {
        run.end += length;
        if !kept {
            let before = run.start..run.end - length;
            if !before.is_empty() {
                rows.copy_within(before.clone(), filled);
                filled += before.len();
            }
            run.start = run.end;
        }
    }
    rows.truncate(filled);
    rows
}
