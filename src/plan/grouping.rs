//! Finds the rows that have equal keys. Polars' group table numbers their hashes, which is much faster than
//! numbering the keys themselves, and the keys are then compared.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use polars_utils::hashing::folded_multiply;
use polars_utils::idx_map::total_idx_map::{Entry, TotalIndexMap};

use crate::value::Cells;
use crate::value::scan::{self, Lanes};

/// Groups are numbered in the order of their first rows.
pub struct Groups {
    pub of_row: Vec<u32>,
    pub first_rows: Vec<u32>,
}

impl Groups {
    /// Groups `rows` keys that are bytes.
    #[inline]
    pub fn by_bytes<'a>(rows: usize, key: impl Fn(usize) -> &'a [u8]) -> Groups {
        Groups::find(
            |seed| (0..rows).map(|row| super::ordering::hash(seed, key(row))).collect(),
            |groups| groups.all(|row, first| row == first || scan::same(key(row), key(first))),
        )
    }

    /// Groups rows by the text forms of their values, with null apart from empty text.
    pub fn by_values(rows: usize, columns: &[Cells]) -> Groups {
        let columns: Vec<_> =
            columns.iter().map(|cells| (cells, cells.inline_without(|_| Lanes::splat(0)))).collect();
        let hashes = |seed: &RandomState| {
            let mut hashes = vec![0; rows];
            for (cells, inline) in &columns {
                match *inline {
                    Some(texts) => mix(cells, |row| Some(texts.bits(row)), seed, &mut hashes),
                    None => mix(cells, |row| cells.compact(row), seed, &mut hashes),
                }
            }
            hashes
        };
        Groups::find(hashes, |groups| {
            columns.iter().all(|(cells, inline)| match *inline {
                Some(texts) => groups.agree(cells, |row| Some(texts.bits(row))),
                None => groups.agree(cells, |row| cells.compact(row)),
            })
        })
    }

    /// Whether each group has one value in the column. `compact` is as [`Cells::compact`].
    #[inline(never)]
    fn agree(&self, cells: &Cells, compact: impl Fn(usize) -> Option<u128>) -> bool {
        let (mut form, mut first_form) = (String::new(), String::new());
        self.all(|row, first| match compact(row) {
            Some(bits) => compact(first) == Some(bits),
            None => text_form(cells, row, &mut form) == text_form(cells, first, &mut first_form),
        })
    }

    /// Starts again with another seed if two keys share a hash by chance.
    #[inline]
    fn find(mut hashes: impl FnMut(&RandomState) -> Vec<u64>, is_right: impl Fn(&Groups) -> bool) -> Groups {
        loop {
            let groups = Groups::by_hashes(hashes(&RandomState::default()));
            if is_right(&groups) {
                return groups;
            }
        }
    }

    fn by_hashes(hashes: Vec<u64>) -> Groups {
        let (mut table, mut first_rows) = (TotalIndexMap::default(), Vec::new());
        table.reserve(hashes.len().min(1 << 14));
        // Most rows find their group, and `get` is inlined where `entry` is not.
        let group = |(row, hash): (usize, &u64)| {
            table.get(hash).copied().unwrap_or_else(|| {
                let group = first_rows.len() as u32;
                first_rows.push(row as u32);
                if let Entry::Vacant(new) = table.entry(*hash) {
                    new.insert(group);
                }
                group
            })
        };
        Groups { of_row: hashes.iter().enumerate().map(group).collect(), first_rows }
    }

    /// Whether `test` holds for each row and the first of its group.
    #[inline(always)]
    fn all(&self, mut test: impl FnMut(usize, usize) -> bool) -> bool {
        self.of_row
            .iter()
            .enumerate()
            .all(|(row, group)| test(row, self.first_rows[*group as usize] as usize))
    }

    /// Each group's row that no later one `beats`.
    #[inline]
    pub fn winners(&self, beats: impl Fn(usize, usize) -> bool) -> Vec<u32> {
        let mut winners = self.first_rows.clone();
        for (row, group) in self.of_row.iter().enumerate() {
            let winner = &mut winners[*group as usize];
            if beats(row, *winner as usize) {
                *winner = row as u32;
            }
        }
        winners
    }
}

/// Mixes a column into the rows' `hashes`.
#[inline(never)]
fn mix(cells: &Cells, compact: impl Fn(usize) -> Option<u128>, seed: &RandomState, hashes: &mut [u64]) {
    let (mut form, [low_seed, high_seed]) = (String::new(), [0, 1].map(|half: u8| seed.hash_one(half)));
    for (row, hash) in hashes.iter_mut().enumerate() {
        *hash = match compact(row) {
            Some(bits) => {
                let own = folded_multiply(bits as u64 ^ low_seed, (bits >> 64) as u64 ^ high_seed);
                folded_multiply(own ^ low_seed, *hash ^ high_seed)
            }
            None => seed.hash_one((text_form(cells, row, &mut form), *hash)),
        };
    }
}

fn text_form<'a>(cells: &Cells<'a>, row: usize, scratch: &'a mut String) -> Option<&'a str> {
    Some(cells.get(row)).filter(|value| !value.is_null()).map(|value| value.text_in(scratch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Builder, Value};

    #[test]
    fn keys_that_share_a_hash_are_parted() {
        let (keys, mut tries) = (["b", "a", "b"], [vec![7; 3], vec![7, 8, 7]].into_iter());
        let groups = Groups::find(|_| tries.next().unwrap(), |groups| groups.all(|a, b| keys[a] == keys[b]));
        assert_eq!((groups.of_row, groups.first_rows), (vec![0, 1, 0], vec![0, 1]));
    }

    #[test]
    fn values_are_grouped_by_their_text_form() {
        use Value::{Int, Missing, Null, Text};
        let long = "longer than twelve bytes";
        for (values, expected) in [
            ([Text("1"), Int(1), Null, Text(""), Missing], [0, 0, 1, 2, 1]),
            ([Text(long), Text(""), Null, Text(long), Text("")], [0, 1, 2, 0, 1]),
            ([Int(0), Null, Int(-1), Int(0), Null], [0, 1, 2, 0, 1]),
        ] {
            let column = values.into_iter().collect::<Builder>().finish();
            assert_eq!(Groups::by_values(5, &[Cells::of(&column)]).of_row, expected);
        }
    }
}
