//! Numbers the distinct keys of rows, batch after batch. Each value of a key becomes a code of 128 bits,
//! which is much faster to hash and to compare than its text.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use polars_utils::hashing::folded_multiply;

use super::tables::Hashed;
use super::{Cells, TextMap, Value, cpu};

/// The codes of so many rows stay in the nearest cache.
const TILE_ROWS: usize = 256;

/// Rows of one group have the same text forms. So may those of two groups, if their kinds differ.
pub struct Grouper {
    width: usize,
    seeds: [u64; 2],
    table: Hashed<u32>,
    /// The key of each group.
    codes: Vec<u128>,
    /// A number for each text that is too long for a code.
    long_texts: TextMap<Box<str>, u64>,
    text_bytes: usize,
}

/// The groups of some rows. They are numbered in the order of their first rows.
pub struct Groups {
    pub of_row: Vec<u32>,
    /// The first row of each group that is new.
    pub new: Vec<usize>,
}

impl Groups {
    /// The groups of one batch of text. Unlike a [`Grouper`], this need not copy the long texts.
    pub fn of_texts(cells: &Cells) -> Self {
        if cells.longest_text() <= 12 {
            return Grouper::new(1).group(cells.len(), &[*cells]);
        }
        let (mut numbers, mut new) = (TextMap::with_capacity(cells.len()), Vec::new());
        let of_row = cells.specialized(
            #[inline(always)]
            |cells| {
                let mut of_row = vec![0; cells.len()];
                for (row, group) in of_row.iter_mut().enumerate() {
                    let text = cells.get(row).ready_text().unwrap_or_default();
                    *group = numbers.get(text).copied().unwrap_or_else(|| {
                        numbers.insert(text, new.len() as u32);
                        new.push(row);
                        new.len() as u32 - 1
                    });
                }
                of_row
            },
        );
        Groups { of_row, new }
    }
}

impl Grouper {
    pub fn new(columns: usize) -> Self {
        let seed = RandomState::default();
        Grouper {
            width: columns.max(1),
            seeds: [0, 1].map(|half: u8| seed.hash_one(half)),
            table: Hashed::with_capacity(2 * TILE_ROWS),
            codes: Vec::new(),
            long_texts: TextMap::default(),
            text_bytes: 0,
        }
    }

    /// Roughly the memory that the keys take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.codes) + self.text_bytes
    }

    /// Groups `rows` more rows, whose keys are in `columns`.
    pub fn group(&mut self, rows: usize, columns: &[Cells]) -> Groups {
        let mut groups = Groups { of_row: vec![0; rows], new: Vec::new() };
        let mut codes = vec![0; TILE_ROWS * self.width];
        for (first, of_row) in (0..).step_by(TILE_ROWS).zip(groups.of_row.chunks_mut(TILE_ROWS)) {
            for (index, cells) in columns.iter().enumerate() {
                self.encode(cells, first, index, &mut codes);
            }
            cpu::boosted(
                #[inline(always)]
                || match self.width {
                    // The compiler unrolls the loops over a key whose width it knows.
                    1 => self.number(1, &codes, first, of_row, &mut groups.new),
                    2 => self.number(2, &codes, first, of_row, &mut groups.new),
                    3 => self.number(3, &codes, first, of_row, &mut groups.new),
                    width => self.number(width, &codes, first, of_row, &mut groups.new),
                },
            );
        }
        groups
    }

    /// Fills in the code at `index` of each key, for the rows from `first` on.
    fn encode(&mut self, cells: &Cells, first: usize, index: usize, codes: &mut [u128]) {
        let keys = codes.chunks_exact_mut(self.width);
        cells.specialized(
            #[inline(always)]
            move |cells| {
                for (key, row) in keys.zip(first..cells.len()) {
                    key[index] = match cells.inline_text(row) {
                        Some(code) => code,
                        None => self.code(cells.get(row)),
                    };
                }
            },
        );
    }

    /// Its lowest bytes are above any length that [`Cells::inline_text`] has there.
    #[inline(always)]
    fn code(&mut self, value: Value) -> u128 {
        let word = match value {
            Value::Int(int) => int as u64,
            Value::Float(float) => float.to_bits(),
            Value::Date(days) => days as u64,
            Value::Bool(flag) => flag.into(),
            Value::Missing | Value::Null => 0,
            _ => self.number_of(value.ready_text().unwrap_or_default()),
        };
        u128::from(word) << 64 | u128::from(value.kind() as u8 + 16)
    }

    #[inline(never)]
    fn number_of(&mut self, text: &str) -> u64 {
        if let Some(known) = self.long_texts.get(text) {
            return *known;
        }
        let number = self.long_texts.len() as u64;
        self.long_texts.insert(text.into(), number);
        self.text_bytes += text.len();
        number
    }

    #[inline(always)]
    fn number(
        &mut self,
        width: usize,
        codes: &[u128],
        first: usize,
        of_row: &mut [u32],
        new: &mut Vec<usize>,
    ) {
        let [low_seed, high_seed] = self.seeds;
        let mix = |hash, code: &u128| {
            folded_multiply(*code as u64 ^ hash ^ low_seed, (code >> 64) as u64 ^ high_seed)
        };
        // Each loop is short, so that the processor can wait for the memory of many rows at once.
        let mut hashes = [0; TILE_ROWS];
        for (hash, key) in hashes[..of_row.len()].iter_mut().zip(codes.chunks_exact(width)) {
            *hash = folded_multiply(key.iter().fold(0, mix), high_seed | 1);
        }
        for (group, hash) in of_row.iter_mut().zip(&hashes) {
            *group = self.table.likely(*hash).copied().unwrap_or(u32::MAX);
        }
        for (row, (key, group)) in codes.chunks_exact(width).zip(of_row).enumerate() {
            let start = *group as usize * width;
            if self.codes.get(start..).and_then(|codes| codes.get(..width)) != Some(&key[..width]) {
                *group = self.find_or_add(hashes[row], key, || new.push(first + row));
            }
        }
    }

    #[cold]
    fn find_or_add(&mut self, hash: u64, key: &[u128], on_new: impl FnOnce()) -> u32 {
        let is_it = |group: &u32| self.codes[*group as usize * key.len()..].starts_with(key);
        if let Some(group) = self.table.find(hash, is_it) {
            return *group;
        }
        on_new();
        let group = self.table.len() as u32;
        self.table.insert(hash, group);
        self.codes.extend_from_slice(key);
        group
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Builder;

    #[test]
    fn only_equal_keys_share_a_group_in_any_batch() {
        use Value::{Bool, Date, Float, Int, Null, Text};
        let values = [
            Text(""),
            Null,
            Int(0),
            Int(1),
            Date(1),
            Bool(true),
            Float(0.5),
            Text("a"),
            Text("over twelve bytes"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for width in 0..5 {
            let (mut grouper, mut expected) = (Grouper::new(width), indexmap::IndexSet::new());
            for rows in [1, 0, 700, 3, 300] {
                let mut picks = || {
                    let (one_kind, kind) = (random.bool(), random.usize(..values.len()));
                    (0..rows).map(|_| if one_kind { kind } else { random.usize(..values.len()) }).collect()
                };
                let picks: Vec<Vec<_>> = (0..width).map(|_| picks()).collect();
                let column =
                    |picks: &Vec<usize>| picks.iter().map(|at| values[*at]).collect::<Builder>().finish();
                let columns: Vec<_> = picks.iter().map(column).collect();
                let groups = grouper.group(rows, &columns.iter().map(Cells::of).collect::<Vec<_>>());
                for row in 0..rows {
                    let (group, is_new) =
                        expected.insert_full(picks.iter().map(|picks| picks[row]).collect::<Vec<_>>());
                    assert_eq!((groups.of_row[row] as usize, groups.new.contains(&row)), (group, is_new));
                }
            }
        }
    }
}
