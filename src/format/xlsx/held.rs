//! A sheet that is kept in memory, as those of XLS, XLSB and ODS are. Empty cells take no room.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::COLUMNS;
use super::book::{Piece, Pieces, damaged};
use super::cell::{Cell, Content};
use super::style::Styles;
use crate::limits;
use crate::value::SharedText;

/// A cell's content, with its text in the sheet's own buffer.
#[derive(Clone, Copy)]
pub enum Stored {
    Text(u32, u32),
    Iso(u32, u32),
    Number(f64),
    Bool(bool),
    Empty,
    Uncalculated,
}

/// What the sheets so far have used of the limits.
#[derive(Default, Clone, Copy)]
pub struct Used {
    cells: usize,
    text_bytes: usize,
}

#[derive(Default)]
pub struct SheetBuilder {
    text: String,
    cells: Vec<(u16, u16, Stored)>,
    numbers: Vec<u32>,
    starts: Vec<u32>,
    pub used: Used,
}

impl SheetBuilder {
    pub fn after(used: Used) -> Self {
        SheetBuilder { used, ..Self::default() }
    }

    pub fn store(&mut self, content: &Content) -> Result<Stored> {
        let mut keep = |text: &str| {
            self.used.text_bytes += text.len();
            let most = limits::WORKBOOK_TEXT_BYTES;
            ensure!(self.used.text_bytes <= most, "its text is over the limit of {} MiB", most >> 20);
            self.text.push_str(text);
            Ok(((self.text.len() - text.len()) as u32, self.text.len() as u32))
        };
        match content {
            Content::Text(text) => keep(text).map(|(start, end)| Stored::Text(start, end)),
            Content::Iso(text) => keep(text).map(|(start, end)| Stored::Iso(start, end)),
            Content::Digits(digits) => Ok(Stored::Number(fast_float2::parse(digits)?)),
            Content::Number(number) => Ok(Stored::Number(*number)),
            Content::Bool(flag) => Ok(Stored::Bool(*flag)),
            Content::Empty => Ok(Stored::Empty),
            Content::Uncalculated => Ok(Stored::Uncalculated),
        }
    }

    /// Fails unless there is room for `count` more cells.
    pub fn check_room(&self, count: usize) -> Result<()> {
        let most = limits::HELD_CELLS;
        ensure!(
            self.used.cells.saturating_add(count) <= most,
            "it has more cells than the limit of {most}; save it as .xlsx"
        );
        Ok(())
    }

    /// Adds a cell to the right of the last one, or below it. Rows count from 1 and columns from 0.
    pub fn push(&mut self, row: u32, column: u32, format: u16, stored: Stored) -> Result<()> {
        self.check_room(1)?;
        let last = self.numbers.last().zip(self.cells.last()).map(|(row, cell)| (*row, u32::from(cell.0)));
        ensure!(column < COLUMNS && last < Some((row, column)), damaged("a cell is out of place"));
        if self.numbers.last() != Some(&row) {
            self.numbers.push(row);
            self.starts.push(self.cells.len() as u32);
        }
        self.cells.push((column as u16, format, stored));
        self.used.cells += 1;
        Ok(())
    }

    pub fn finish(mut self, styles: Arc<Styles>) -> Arc<HeldSheet> {
        self.starts.push(self.cells.len() as u32);
        let SheetBuilder { text, cells, numbers, starts, .. } = self;
        Arc::new(HeldSheet { text: text.into(), cells, numbers, starts, styles })
    }
}

pub struct HeldSheet {
    text: SharedText,
    /// Each cell's column, format and content.
    cells: Vec<(u16, u16, Stored)>,
    numbers: Vec<u32>,
    /// Where each row's cells begin, and where the last one's end.
    starts: Vec<u32>,
    styles: Arc<Styles>,
}

impl HeldSheet {
    pub fn pieces(self: Arc<Self>) -> Box<dyn Pieces> {
        Box::new(HeldRows { rows: 0..self.numbers.len(), sheet: self })
    }
}

struct HeldRows {
    sheet: Arc<HeldSheet>,
    rows: Range<usize>,
}

impl Pieces for HeldRows {
    fn next(&mut self, bytes: usize) -> Result<Option<Arc<dyn Piece>>> {
        const BYTES_A_CELL: usize = 32;
        let starts = &self.sheet.starts[self.rows.clone()];
        let count = starts.partition_point(|start| (start - starts[0]) as usize <= bytes / BYTES_A_CELL);
        let rows = self.rows.start..self.rows.start + count;
        self.rows.start = rows.end;
        Ok((count > 0).then(|| Arc::new(HeldRows { sheet: self.sheet.clone(), rows }) as Arc<dyn Piece>))
    }
}

impl Piece for HeldRows {
    fn numbers(&self) -> &[u32] {
        &self.sheet.numbers[self.rows.clone()]
    }

    fn read<'a>(&'a self, row: usize, cells: &mut Vec<Cell<'a>>) -> Result<()> {
        let (sheet, row) = (&*self.sheet, self.rows.start + row);
        let text = |start: u32, end: u32| sheet.text[start as usize..end as usize].into();
        let held = &sheet.cells[sheet.starts[row] as usize..sheet.starts[row + 1] as usize];
        cells.clear();
        cells.extend(held.iter().map(|&(column, format, stored)| {
            let content = match stored {
                Stored::Text(start, end) => Content::Text(text(start, end)),
                Stored::Iso(start, end) => Content::Iso(text(start, end)),
                Stored::Number(number) => Content::Number(number),
                Stored::Bool(flag) => Content::Bool(flag),
                Stored::Empty => Content::Empty,
                Stored::Uncalculated => Content::Uncalculated,
            };
            Cell { column: column.into(), style: sheet.styles.get(format.into()), content }
        }));
        Ok(())
    }

    fn text(&self) -> &SharedText {
        &self.sheet.text
    }
}
