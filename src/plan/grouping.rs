//! Finds the rows that have equal keys. Their hashes are numbered, which is much faster than numbering the
//! keys themselves, and the keys are then compared.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use polars_utils::hashing::folded_multiply;

use crate::value::{Cells, cpu, scan};

/// Groups are numbered in the order of their first rows.
pub struct Groups {
    pub of_row: Vec<u32>,
    pub first_rows: Vec<u32>,
}

impl Groups {
    /// Groups rows by the text forms of their values, with null apart from empty text.
    pub fn by_values(rows: usize, columns: &[Cells]) -> Groups {
        let hashes = |seed: &RandomState| {
            let mut hashes = vec![0; rows];
            columns.iter().for_each(|cells| mix(cells, seed, &mut hashes));
            hashes
        };
        Groups::find(hashes, |groups| columns.iter().all(|cells| groups.agree(cells)))
    }

    /// Whether each group has one value in the column.
    fn agree(&self, cells: &Cells) -> bool {
        let (mut form, mut first_form) = (String::new(), String::new());
        let compact = |first: &u32| cells.compact(*first as usize).unwrap_or(Cells::NOT_COMPACT);
        let firsts: Vec<_> = self.first_rows.iter().map(compact).collect();
        let (of_row, firsts) = (&*self.of_row, &*firsts);
        cells.specialized(
            #[inline(always)]
            move |cells| {
                for (row, group) in of_row[..cells.len()].iter().enumerate() {
                    let same = match cells.compact(row) {
                        Some(bits) => bits == firsts[*group as usize],
                        None => {
                            std::hint::cold_path();
                            let first = self.first_rows[*group as usize] as usize;
                            let first = text_form(&cells, first, &mut first_form);
                            scan::same(text_form(&cells, row, &mut form), first)
                        }
                    };
                    if !same {
                        return false;
                    }
                }
                true
            },
        )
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
        let (mut of_row, mut first_rows) = (vec![0; hashes.len()], Vec::new());
        cpu::boosted(
            #[inline(always)]
            || {
                let mut table = HashTable::with_capacity(hashes.len().min(1 << 13));
                for (row, (&hash, group)) in hashes.iter().zip(&mut of_row).enumerate() {
                    *group = match table.find(hash, |(own, _)| *own == hash) {
                        Some((_, group)) => *group,
                        None => {
                            std::hint::cold_path();
                            let group = first_rows.len() as u32;
                            first_rows.push(row as u32);
                            table.insert_unique(hash, (hash, group), |(own, _)| *own);
                            group
                        }
                    };
                }
            },
        );
        Groups { of_row, first_rows }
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
fn mix(cells: &Cells, seed: &RandomState, hashes: &mut [u64]) {
    let (mut form, [low_seed, high_seed]) = (String::new(), [0, 1].map(|half: u8| seed.hash_one(half)));
    cells.specialized(
        #[inline(always)]
        move |cells| {
            for (row, hash) in hashes[..cells.len()].iter_mut().enumerate() {
                let bits = match cells.compact(row) {
                    Some(bits) => bits,
                    None => scan::hash(seed, text_form(&cells, row, &mut form)).into(),
                };
                *hash = folded_multiply(bits as u64 ^ *hash ^ low_seed, (bits >> 64) as u64 ^ high_seed);
            }
        },
    );
}

/// For null, a byte that no text holds.
#[inline(always)]
fn text_form<'a>(cells: &Cells<'a>, row: usize, scratch: &'a mut String) -> &'a [u8] {
    match cells.get(row) {
        value if value.is_null() => &[0xFF],
        value => value.text_in(scratch).as_bytes(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Builder, Value};

    #[test]
    fn keys_that_share_a_hash_are_parted() {
        use Value::{Int, Null, Text};
        let long = Text("longer than twelve bytes");
        let pairs =
            [(Text("b"), Text("a")), (long, Text("a")), (Text("a"), long), (Null, Int(-1)), (Text(""), Null)];
        for (twice, once) in pairs {
            let keys = [twice, once, twice].into_iter().collect::<Builder>().finish();
            let mut tries = [vec![7; 3], vec![7, 8, 7]].into_iter();
            let groups = Groups::find(|_| tries.next().unwrap(), |groups| groups.agree(&Cells::of(&keys)));
            assert_eq!((groups.of_row, groups.first_rows), (vec![0, 1, 0], vec![0, 1]));
        }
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
