//! Deduplication in two passes. The first spools the rows, and their keys by hash into partitions.
//! A group-by on each partition then finds the winners, and the second pass lets those through.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::ledger::{Ledger, Notes};
use super::pump::pump;
use super::spool::{Parcel, Spool, Stored};
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::turn::{Turn, Turnstile};
use crate::job::{Dedup, Strategy};
use crate::plan::ordering::{self, Keys};
use crate::value::{Cells, Field, append};

const PARTITIONS: usize = 128;
/// A partition drops its losers whenever it has grown by this many, so that repeats take no memory.
const CONTENDERS: usize = 1 << 18;

pub struct Deduplication<'a> {
    context: &'a Context<'a>,
    dedup: &'a Dedup,
    downstream: Downstream<'a>,
    hasher: foldhash::quality::RandomState,
    rows: Spool,
    keys: Spool,
    batches: Turnstile<Vec<HeldBatch>>,
}

struct HeldBatch {
    rows: HeldRows,
    kept: Vec<AtomicBool>,
    /// Rows that were not rejected.
    candidates: u64,
    /// Entries of a row number, the lengths of its key and rank, and those two; partition by partition.
    entries: Stored,
    bounds: Vec<u32>,
}

enum HeldRows {
    Parcel(Parcel),
    /// As the destination writes them, and where each ends.
    Encoded(Stored, Stored),
}

const ENTRY_HEAD: usize = 12;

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
        let encoded = sink.encode(&load.shaped(cargo.rows.clone())?);
        Ok(HeldRows::Encoded(
            self.rows.put(&encoded.bytes)?,
            self.rows.put(bytemuck::cast_slice(&encoded.ends))?,
        ))
    }

    /// Marks the winner of each key in one partition.
    fn decide(&self, batches: &[HeldBatch], partition: usize) -> Result<()> {
        let mut contenders = Contenders::default();
        let mut limit = CONTENDERS;
        for (number, batch) in batches.iter().enumerate() {
            let part = batch.bounds[partition] as usize..batch.bounds[partition + 1] as usize;
            let entries = self.keys.get_part(&batch.entries, part)?;
            let mut entries = &*entries;
            while let Some((head, rest)) = entries.split_first_chunk::<ENTRY_HEAD>() {
                let [row, key_length, rank_length]: [u32; 3] = bytemuck::cast(*head);
                let (key, rest) = rest.split_at(key_length as usize);
                let rank;
                (rank, entries) = rest.split_at(rank_length as usize);
                contenders.push((number as u32, row), key, rank);
            }
            if contenders.rows.len() > limit {
                let mut winners = Contenders::default();
                contenders
                    .for_each_winner(self.dedup.strategy, |row, key, rank| winners.push(row, key, rank))?;
                (limit, contenders) = (CONTENDERS + 2 * winners.rows.len(), winners);
            }
        }
        contenders.for_each_winner(self.dedup.strategy, |(batch, row), _, _| {
            batches[batch as usize].kept[row as usize].store(true, Relaxed)
        })
    }
}

/// Rows with their keys and ranks. Those of one key are in input order.
#[derive(Default)]
struct Contenders {
    keys: Keys,
    /// Each one's batch and row, and where its rank ends.
    rows: Vec<((u32, u32), usize)>,
    ranks: Vec<u8>,
}

impl Contenders {
    #[inline]
    fn push(&mut self, row: (u32, u32), key: &[u8], rank: &[u8]) {
        self.keys.push(key);
        append(&mut self.ranks, rank);
        self.rows.push((row, self.ranks.len()));
    }

    #[inline]
    fn for_each_winner(
        self,
        strategy: Strategy,
        mut visit: impl FnMut((u32, u32), &[u8], &[u8]),
    ) -> Result<()> {
        let keys = self.keys.finish();
        let rank = |at: u32| {
            &self.ranks
                [at.checked_sub(1).map_or(0, |before| self.rows[before as usize].1)..self.rows[at as usize].1]
        };
        Ok(ordering::for_each_group(&keys, false, |group| {
            let winner = match strategy {
                Strategy::First => group.first(),
                Strategy::Last => group.last(),
                // Of equals, `min_by_key` gives the first.
                Strategy::Min | Strategy::Max => group.iter().min_by_key(|at| rank(**at)),
            };
            winner.into_iter().for_each(|&at| {
                visit(self.rows[at as usize].0, keys.downcast_as_array().value(at as usize), rank(at))
            });
        })?)
    }
}

impl Stage for Deduplication<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let (dedup, rows) = (self.dedup, cargo.rows.len);
        let keys: Vec<_> = cargo.operands[..dedup.keys.len()].iter().map(Cells::of).collect();
        let ranked_by = dedup.ranked_by.as_ref().map(|_| Cells::of(&cargo.operands[keys.len()]));
        let separator = self.context.job.source.options.decimal_separator;
        let mut partitions: Vec<Vec<u8>> =
            (0..PARTITIONS).map(|_| Vec::with_capacity(rows * 48 / PARTITIONS)).collect();
        let mut kept: Vec<_> = (0..rows).map(|_| AtomicBool::new(false)).collect();
        let (mut entry, mut candidates) = (Vec::new(), rows as u64);
        for (row, kept) in kept.iter_mut().enumerate() {
            entry.clear();
            ordering::write_key(&keys, row, &mut entry);
            let key_length = entry.len();
            if key_length == keys.len() && !dedup.merge_empty_keys {
                *kept.get_mut() = true;
                continue;
            }
            if let Some(value) = ranked_by.map(|cells| cells.get(row))
                && let Err(reason) =
                    ordering::write_rank(value, dedup.strategy == Strategy::Max, separator, &mut entry)
            {
                cargo.reject(row, vec![cargo.subjects[keys.len()].problem("dedup", reason, value)], notes);
                candidates -= 1;
                continue;
            }
            let partition = &mut partitions[self.hasher.hash_one(&entry[..key_length]) as usize % PARTITIONS];
            let head: [u8; ENTRY_HEAD] =
                bytemuck::cast([row, key_length, entry.len() - key_length].map(|number| number as u32));
            partition.extend_from_slice(&head);
            append(partition, &entry);
        }
        let ends = partitions.iter().scan(0, |end, partition| {
            *end += partition.len() as u32;
            Some(*end)
        });
        let bounds = [0].into_iter().chain(ends).collect();
        let rows = self.hold(&cargo, keys.len() + usize::from(ranked_by.is_some()))?;
        let batch =
            HeldBatch { rows, kept, candidates, entries: self.keys.put(&partitions.concat())?, bounds };
        self.batches.enter(turn)?.push(batch);
        Ok(())
    }
}

impl Gather for Deduplication<'_> {
    fn release(
        mut self: Box<Self>,
        fields: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>> {
        let batches = std::mem::take(self.batches.get_mut());
        let mut partitions = 0..PARTITIONS;
        let decide = |partition, _: &Turn| Ok((self.decide(&batches, partition)?, None));
        pump(self.context.tuning.threads, || Ok(partitions.next()), decide, Ok)?;
        release_each(self.context, batches.len(), ledger, |number, turn, notes| {
            let batch = &batches[number];
            let kept = |row: usize| batch.kept[row].load(Relaxed);
            let winners = (0..batch.kept.len()).filter(|row| kept(*row)).count() as u64;
            notes.counts.duplicates = batch.candidates - winners;
            match (&batch.rows, self.downstream.deferred) {
                (HeldRows::Parcel(parcel), _) => {
                    next.push(parcel.unpack(&self.rows, &fields, 0, kept)?, turn, notes)
                }
                (HeldRows::Encoded(bytes, ends), deferred) => {
                    let (mut bytes, ends) = (self.rows.get(bytes)?.into_owned(), self.rows.get(ends)?);
                    let (mut start, mut length) = (0, 0);
                    for (row, end) in
                        ends.as_chunks().0.iter().map(|end| usize::from_ne_bytes(*end)).enumerate()
                    {
                        if kept(row) {
                            bytes.copy_within(start..end, length);
                            length += end - start;
                        }
                        start = end;
                    }
                    notes.counts.written = winners;
                    deferred.iter().try_for_each(|(_, sink)| sink.append(&bytes[..length], turn))
                }
            }
        })?;
        Ok(fields)
    }
}
