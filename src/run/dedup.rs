//! Deduplication in two passes. The first spools the rows, and their keys by hash into partitions.
//! A group-by on each partition then finds the winners, and the second pass lets those through.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::ledger::{Ledger, Notes};
use super::pump::pump;
use super::spool::{Parcel, Spool, Stored};
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::turn::{Turn, Turnstile};
use crate::job::{Dedup, Strategy};
use crate::plan::grouping::Groups;
use crate::plan::ordering::{self, Keys, hash};
use crate::value::{Cells, Field, TextOut, append};

const PARTITIONS: usize = 128;
/// A partition drops its losers whenever it has grown by this much, so that repeats take no memory.
const CONTENDER_BYTES: usize = 8 << 20;

pub struct Deduplication<'a> {
    context: &'a Context<'a>,
    dedup: &'a Dedup,
    downstream: Downstream<'a>,
    hasher: foldhash::fast::RandomState,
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
        let (mut entries, mut limit) = (Vec::new(), CONTENDER_BYTES);
        let mut contenders: Vec<Contender> = Vec::new();
        for (number, batch) in (0..).zip(batches) {
            let mut at = entries.len();
            let part = batch.bounds[partition] as usize..batch.bounds[partition + 1] as usize;
            self.keys.append_part(&batch.entries, part, &mut entries)?;
            while let Some(head) = entries[at..].first_chunk::<ENTRY_HEAD>() {
                let [row, key_length, rank_length] = bytemuck::cast(*head);
                contenders.push(Contender {
                    batch: number,
                    row,
                    key: at + ENTRY_HEAD,
                    key_length,
                    rank_length,
                });
                at += ENTRY_HEAD + (key_length + rank_length) as usize;
            }
            if entries.len() > limit {
                let (mut kept_entries, mut winners) = (Vec::new(), Vec::new());
                for winner in self.winners(&entries, &contenders) {
                    winners.push(Contender { key: kept_entries.len(), ..*winner });
                    kept_entries.extend_from_slice(
                        &entries[winner.key..][..(winner.key_length + winner.rank_length) as usize],
                    );
                }
                (limit, entries, contenders) =
                    (CONTENDER_BYTES + 2 * kept_entries.len(), kept_entries, winners);
            }
        }
        for winner in self.winners(&entries, &contenders) {
            batches[winner.batch as usize].kept[winner.row as usize].store(true, Relaxed);
        }
        Ok(())
    }

    /// The `contenders` of one key must be in input order.
    fn winners<'c>(
        &self,
        entries: &[u8],
        contenders: &'c [Contender],
    ) -> impl Iterator<Item = &'c Contender> + use<'c> {
        let groups = Groups::by_bytes(contenders.len(), |at| contenders[at].key(entries));
        let rank = |at: usize| contenders[at].rank(entries);
        let winners = match self.dedup.strategy {
            Strategy::First => groups.first_rows,
            Strategy::Last => groups.winners(|_, _| true),
            Strategy::Min | Strategy::Max => groups.winners(|later, earlier| rank(later) < rank(earlier)),
        };
        winners.into_iter().map(|at| &contenders[at as usize])
    }

    /// Sorts the entries of `rows` into partitions, and gives them with the partitions' bounds.
    fn partition(&self, rows: &[u32], keys: &Keys, ranks: &Keys) -> (Vec<u8>, Vec<u32>) {
        let entry = |index: usize| {
            (keys.get(index), if self.dedup.ranked_by.is_some() { ranks.get(index) } else { &[] })
        };

        let expected = (keys.bytes.len() + ranks.bytes.len() + rows.len() * ENTRY_HEAD) / PARTITIONS * 3 / 2;
        let mut partitions: Vec<Vec<u8>> = (0..PARTITIONS).map(|_| Vec::with_capacity(expected)).collect();
        for (index, row) in rows.iter().enumerate() {
            let (key, rank) = entry(index);
            let partition = &mut partitions[(hash(&self.hasher, key) >> 32) as usize % PARTITIONS];
            [*row, key.len() as u32, rank.len() as u32]
                .into_iter()
                .for_each(|number| partition.put_ascii(number.to_ne_bytes()));
            append(partition, key);
            append(partition, rank);
        }
        let mut bounds = vec![0];
        partitions
            .iter()
            .for_each(|partition| bounds.push(bounds[bounds.len() - 1] + partition.len() as u32));
        (partitions.concat(), bounds)
    }
}

/// A row, and where its key and then its rank lie among a partition's entries.
struct Contender {
    batch: u32,
    row: u32,
    key: usize,
    key_length: u32,
    rank_length: u32,
}

impl Contender {
    #[inline(always)]
    fn key<'a>(&self, entries: &'a [u8]) -> &'a [u8] {
        &entries[self.key..][..self.key_length as usize]
    }

    #[inline(always)]
    fn rank<'a>(&self, entries: &'a [u8]) -> &'a [u8] {
        &entries[self.key + self.key_length as usize..][..self.rank_length as usize]
    }
}

impl Stage for Deduplication<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let (dedup, len) = (self.dedup, cargo.rows.len);
        let columns: Vec<_> = cargo.operands[..dedup.keys.len()].iter().map(Cells::of).collect();
        let ranked_by = dedup.ranked_by.as_ref().map(|_| Cells::of(&cargo.operands[columns.len()]));
        let (separator, descending) =
            (self.context.job.source.options.decimal_separator, dedup.strategy == Strategy::Max);
        let mut kept: Vec<_> = (0..len).map(|_| AtomicBool::new(false)).collect();
        let (mut keys, mut ranks, mut rows) =
            (Keys::with_capacity(len), Keys::with_capacity(len), Vec::with_capacity(len));
        let mut candidates = len as u64;
        for (row, kept) in kept.iter_mut().enumerate() {
            let start = keys.bytes.len();
            ordering::write_key(&columns, row, &mut keys.bytes);
            if keys.bytes.len() - start == columns.len() && !dedup.merge_empty_keys {
                *kept.get_mut() = true;
                keys.drop_key();
                continue;
            }
            if let Some(cells) = &ranked_by {
                if let Err(reason) =
                    ordering::write_rank(cells.get(row), descending, separator, &mut ranks.bytes)
                {
                    cargo.reject(
                        row,
                        vec![cargo.subjects[columns.len()].problem("dedup", reason, cells.get(row))],
                        notes,
                    );
                    candidates -= 1;
                    keys.drop_key();
                    continue;
                }
                ranks.end_key();
            }
            keys.end_key();
            rows.push(row as u32);
        }
        let (entries, bounds) = self.partition(&rows, &keys, &ranks);
        let rows = self.hold(&cargo, columns.len() + usize::from(ranked_by.is_some()))?;
        let batch = HeldBatch { rows, kept, candidates, entries: self.keys.put(&entries)?, bounds };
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
                    let (mut bytes, ends) = (self.rows.get(bytes)?, self.rows.get(ends)?);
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
