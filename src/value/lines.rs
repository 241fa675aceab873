//! Writes rows as bytes, a column at a time: each column then gets a loop that knows its form.

use std::ops::Range;

use super::scan::Lanes;
use super::{Cells, cpu};

/// So many rows of ordinary size stay in the nearest cache.
const TILE_ROWS: usize = 64;

/// A few rows that are being written, each in a buffer of its own.
pub struct Lines<'a> {
    first_row: usize,
    lines: &'a mut [Vec<u8>],
}

/// Calls `write` with empty lines for the next few of `rows`, until all have had their turn.
pub fn in_tiles(rows: usize, mut write: impl FnMut(&mut Lines)) {
    let mut lines = vec![Vec::new(); rows.min(TILE_ROWS)];
    for first_row in (0..rows).step_by(TILE_ROWS) {
        let lines = &mut lines[..TILE_ROWS.min(rows - first_row)];
        lines.iter_mut().for_each(Vec::clear);
        write(&mut Lines { first_row, lines });
    }
}

impl Lines<'_> {
    fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.lines.len()
    }

    /// Calls `write` with each row and its line.
    #[inline(always)]
    pub fn each(&mut self, mut write: impl FnMut(usize, &mut Vec<u8>)) {
        for (line, row) in self.lines.iter_mut().zip(self.first_row..) {
            write(row, line);
        }
    }

    /// Appends each row's text and then `byte`, if all are very short text with no byte that `class` marks.
    #[inline(always)]
    pub fn add_plain(&mut self, cells: &Cells, class: impl Fn(Lanes) -> Lanes, byte: u8) -> bool {
        let (rows, lines) = (self.rows(), &mut *self.lines);
        cpu::boosted(
            #[inline(always)]
            move || {
                cells.inline_without(rows, class).map(|texts| texts.append_to_each(lines, byte)).is_some()
            },
        )
    }

    /// As [`Lines::each`], in a loop that is [specialized](Cells::specialized) for the column.
    #[inline(always)]
    pub fn add<'c>(&mut self, cells: &Cells<'c>, mut write: impl FnMut(&Cells<'c>, usize, &mut Vec<u8>)) {
        let (first_row, lines) = (self.first_row, &mut *self.lines);
        cells.specialized(
            #[inline(always)]
            move |cells| {
                for (line, row) in lines.iter_mut().zip(first_row..cells.len()) {
                    write(&cells, row, line);
                }
            },
        );
    }
}
