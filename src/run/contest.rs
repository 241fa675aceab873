//! Finds the winning row of each key. Keys are spooled by hash into partitions, and each partition is
//! then grouped by itself, in a table that is small enough for the processor's cache.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use foldhash::fast::RandomState;
use polars_utils::idx_map::bytes_idx_map::{BytesIndexMap, Entry};

use super::spool::{Spool, Stored};
use crate::job::Strategy;
use crate::plan::ordering::Ranking;
use crate::value::{TextOut, append, scan};

pub const PARTITIONS: usize = 128;
/// An entry is a row number, the length of its key, the length of its key and rank, and those two.
const ENTRY_HEAD: usize = 12;

/// The entries of one batch, as they are collected.
pub struct Entries<'a> {
    hasher: &'a RandomState,
    partitions: Box<[Vec<u8>; PARTITIONS]>,
    kept: Vec<AtomicBool>,
}

/// The entries of one batch, partition by partition, and which of its rows are kept.
pub struct Ballot {
    entries: Stored,
    bounds: Vec<u32>,
    kept: Vec<AtomicBool>,
}

impl<'a> Entries<'a> {
    pub fn new(hasher: &'a RandomState, rows: usize) -> Self {
        let partitions = Box::new(std::array::from_fn(|_| Vec::with_capacity(rows * 64 / PARTITIONS)));
        Entries { hasher, partitions, kept: (0..rows).map(|_| false.into()).collect() }
    }

    /// Rows must come in rising order. Fails if the row has no rank.
    #[inline(always)]
    pub fn add(&mut self, row: usize, key: &[u8], ranking: Option<&Ranking>) -> Result<(), &'static str> {
        let partition = &mut self.partitions[(scan::hash(self.hasher, key) >> 32) as usize % PARTITIONS];
        let start = partition.len();
        partition.put_ascii::<ENTRY_HEAD>(bytemuck::cast([row as u32, key.len() as u32, key.len() as u32]));
        append(partition, key);
        if let Some(ranking) = ranking {
            ranking.write(row, partition).inspect_err(|_| partition.truncate(start))?;
            let length = (partition.len() - start - ENTRY_HEAD) as u32;
            partition[start + 8..][..4].copy_from_slice(&length.to_ne_bytes());
        }
        Ok(())
    }

    /// Lets a row through without a contest.
    pub fn keep(&mut self, row: usize) {
        self.kept[row] = true.into();
    }

    pub fn store(self, spool: &Spool) -> Result<Ballot> {
        let mut bounds = vec![0];
        for partition in self.partitions.iter() {
            bounds.push(bounds[bounds.len() - 1] + u32::try_from(partition.len())?);
        }
        Ok(Ballot { entries: spool.put(&self.partitions.concat())?, bounds, kept: self.kept })
    }
}

impl Ballot {
    /// For each row, whether it is kept, once every partition has been decided.
    pub fn into_kept(self) -> Vec<bool> {
        self.kept.into_iter().map(AtomicBool::into_inner).collect()
    }
}

/// The best row of a key so far, and where its rank lies.
struct Leader {
    batch: u32,
    row: u32,
    rank: usize,
    rank_length: u32,
    /// The most that its rank can grow to where it lies.
    room: u32,
}

/// Marks the winner of each key in one partition. Only the distinct keys are held.
pub fn decide(ballots: &[Ballot], partition: usize, strategy: Strategy, hasher: &RandomState) -> Result<()> {
    let (mut leaders, mut ranks, mut buffer) = (BytesIndexMap::<Leader>::new(), Vec::new(), Vec::new());
    let rows: usize = ballots.iter().map(|ballot| ballot.kept.len()).sum();
    leaders.reserve((rows / PARTITIONS).min(1 << 16));
    for (batch, ballot) in (0..).zip(ballots) {
        let part = ballot.bounds[partition] as usize..ballot.bounds[partition + 1] as usize;
        let mut rest = ballot.entries.part(part, &mut buffer)?;
        while let Some((head, after)) = rest.split_first_chunk::<ENTRY_HEAD>() {
            let [row, key_length, length]: [u32; 3] = bytemuck::cast(*head);
            let (key, rank) = after[..length as usize].split_at(key_length as usize);
            rest = &after[length as usize..];
            let rank_length = rank.len() as u32;
            let enter = |ranks: &mut Vec<u8>| {
                let start = ranks.len();
                append(ranks, rank);
                Leader { batch, row, rank: start, rank_length, room: rank_length }
            };
            let leader = match leaders.entry(scan::hash(hasher, key), key) {
                Entry::Occupied(leader) => leader.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(enter(&mut ranks));
                    continue;
                }
            };
            match strategy {
                Strategy::First => {}
                Strategy::Last => (leader.batch, leader.row) = (batch, row),
                _ if *rank >= ranks[leader.rank..][..leader.rank_length as usize] => {}
                _ if rank_length > leader.room => *leader = enter(&mut ranks),
                _ => {
                    ranks[leader.rank..][..rank.len()].copy_from_slice(rank);
                    *leader = Leader { batch, row, rank_length, ..*leader };
                }
            }
        }
    }
    for leader in leaders.iter_values() {
        ballots[leader.batch as usize].kept[leader.row as usize].store(true, Relaxed);
    }
    Ok(())
}
