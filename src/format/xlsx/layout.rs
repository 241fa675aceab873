//! Finds where on a sheet its table lies.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::book::{Book, Piece, Pieces};
use super::cell::{Cell, Content};
use crate::format::options::SourceOptions;
use crate::format::source::Place;
use crate::format::table::{self, ROWS_SEARCHED, SampleRow};
use crate::limits;
use crate::value::{Field, Type};

/// The part of a sheet that is read at all: `source.range`, or else everything.
#[derive(Clone)]
pub struct Area {
    /// From 1.
    pub rows: RangeInclusive<u32>,
    /// From 0.
    columns: Option<RangeInclusive<u32>>,
}

impl Area {
    fn new(options: &SourceOptions) -> Self {
        let range = options.range.clone();
        let rows = range
            .as_ref()
            .map(|range| range.rows.start().saturating_add(1)..=range.rows.end().saturating_add(1));
        Area { rows: rows.unwrap_or(1..=u32::MAX), columns: range.map(|range| range.columns) }
    }

    /// Reads a row's cells within the area, and gives whether the row is more than blank.
    #[inline]
    pub fn read<'a>(
        &self,
        piece: &'a dyn Piece,
        row: usize,
        cells: &mut Vec<Cell<'a>>,
        place: &Place,
    ) -> Result<bool> {
        let number = piece.numbers()[row];
        if !self.rows.contains(&number) {
            return Ok(false);
        }
        piece.read(row, cells).with_context(|| place.at(number.into()))?;
        if let Some(columns) = &self.columns {
            cells.retain(|cell| columns.contains(&cell.column));
        }
        if text_bytes(cells) > limits::RECORD_BYTES {
            bail!(
                "{}: the row is over the limit of {} MiB",
                place.at(number.into()),
                limits::RECORD_BYTES >> 20
            );
        }
        Ok(cells.iter().any(Cell::makes_record))
    }
}

/// Cells may share a text, so a row can be far larger than its part of the file.
#[inline]
pub fn text_bytes(cells: &[Cell]) -> usize {
    cells.iter().map(|cell| if let Content::Text(text) = &cell.content { text.len() } else { 0 }).sum()
}

/// A sheet's pieces, as far as they reach into an area.
pub struct AreaPieces {
    pieces: Option<Box<dyn Pieces>>,
    last_row: u32,
    place: Arc<Place>,
}

impl AreaPieces {
    pub fn next(&mut self, bytes: usize) -> Result<Option<Arc<dyn Piece>>> {
        let Some(pieces) = &mut self.pieces else { return Ok(None) };
        let piece = pieces.next(bytes).with_context(|| format!("cannot read {}", self.place))?;
        if piece.as_ref().is_none_or(|piece| piece.numbers().last() >= Some(&self.last_row)) {
            self.pieces = None;
        }
        Ok(piece)
    }
}

#[derive(Clone)]
pub struct Sheet {
    book: Arc<dyn Book>,
    index: usize,
    pub place: Arc<Place>,
    pub area: Area,
}

pub struct Layout {
    pub sheet: Sheet,
    pub fields: Vec<Field>,
    /// The columns of the fields.
    pub columns: Range<u32>,
    /// 0 if there is none.
    pub header_row: u32,
    /// Whether the header was found below other rows that are not blank.
    pub has_titles: bool,
    /// The last row above the footer.
    pub last_row: u32,
}

impl Sheet {
    pub fn new(book: &Arc<dyn Book>, index: usize, file: &str, options: &SourceOptions) -> Self {
        let place = Arc::new(Place { file: file.to_owned(), sheet: Some(book.tabs().names[index].clone()) });
        Sheet { book: book.clone(), index, place, area: Area::new(options) }
    }

    pub fn pieces(&self) -> Result<AreaPieces> {
        let pieces = self.book.pieces(self.index).with_context(|| format!("cannot read {}", self.place))?;
        Ok(AreaPieces { pieces: Some(pieces), last_row: *self.area.rows.end(), place: self.place.clone() })
    }

    /// `None` if the sheet, or the range, is empty.
    pub fn find_table(self, options: &SourceOptions, named: &[String]) -> Result<Option<Layout>> {
        let Some(mut sample) = self.sample(options.header_row.unwrap_or(0))? else { return Ok(None) };
        let last_row =
            if options.skip_footer == 0 { u32::MAX } else { self.last_above_footer(options.skip_footer)? };
        let left = self.area.columns.as_ref().map_or(0, |columns| *columns.start());
        // Without a header, a range's own columns are the fields.
        let stated = self.area.columns.as_ref().filter(|_| options.header_row == Some(0));
        let mut left = left + if stated.is_some() { 0 } else { remove_empty_columns(&mut sample) };
        let found = table::find(&self.place, &sample, options, named)?;
        table::log_titles(&self.place, &found, &sample, options);
        let has_titles = sample.iter().any(|row| row.number < found.header_row);
        // A title or a footer may stand further left than the table.
        sample.retain(|row| {
            row.number == found.header_row || (found.header_row..=last_row.into()).contains(&row.number)
        });
        match (stated, sample.first_mut()) {
            (Some(columns), Some(first)) => first.cells.resize(columns.clone().count(), String::new()),
            _ => left += remove_empty_columns(&mut sample),
        }
        let settled = SourceOptions { header_row: Some(found.header_row as usize), ..options.clone() };
        let names = if sample.is_empty() {
            found.names
        } else {
            table::find(&self.place, &sample, &settled, named)?.names
        };
        let columns = left..left + names.len() as u32;
        let fields = names.into_iter().map(|name| Field::new(name, Type::Any)).collect();
        Ok(Some(Layout {
            sheet: self,
            fields,
            columns,
            header_row: found.header_row as u32,
            has_titles,
            last_row,
        }))
    }

    /// The first filled rows from `first_row` on. `None` if there are none above it either.
    fn sample(&self, first_row: usize) -> Result<Option<Vec<SampleRow>>> {
        let left = self.area.columns.as_ref().map_or(0, |columns| *columns.start());
        let (mut pieces, mut sample, mut last_filled) = (self.pieces()?, Vec::new(), None);
        let mut sampled_bytes = 0;
        while let Some(piece) = pieces.next(1 << 15)? {
            let mut cells = Vec::new();
            for (row, &number) in piece.numbers().iter().enumerate() {
                if !self.area.read(&*piece, row, &mut cells, &self.place)? {
                    continue;
                }
                let after_blank = last_filled.replace(number).is_some_and(|last| last + 1 < number);
                if number as usize >= first_row {
                    let mut texts = Vec::new();
                    sampled_bytes += text_bytes(&cells);
                    for cell in cells.iter().filter(|cell| cell.makes_record()) {
                        texts.resize((cell.column - left) as usize, String::new());
                        texts.push(cell.text());
                    }
                    sample.push(SampleRow { number: number.into(), after_blank, cells: texts });
                }
                if sample.len() == ROWS_SEARCHED || sampled_bytes > limits::RECORD_BYTES {
                    return Ok(Some(sample));
                }
            }
        }
        Ok(last_filled.map(|_| sample))
    }

    /// Goes through the sheet once, reading only the last rows of each piece.
    fn last_above_footer(&self, footer_rows: usize) -> Result<u32> {
        let (mut pieces, mut footer) = (self.pieces()?, VecDeque::new());
        while let Some(piece) = pieces.next(1 << 20)? {
            let (mut cells, mut last) = (Vec::new(), Vec::new());
            for (row, &number) in piece.numbers().iter().enumerate().rev() {
                if last.len() < footer_rows && self.area.read(&*piece, row, &mut cells, &self.place)? {
                    last.push(number);
                }
            }
            footer.extend(last.into_iter().rev());
            footer.drain(..footer.len().saturating_sub(footer_rows));
        }
        Ok(footer.front().map_or(0, |first| first - 1))
    }
}

/// Removes the columns on the left that are empty in every row, and gives their count.
fn remove_empty_columns(sample: &mut [SampleRow]) -> u32 {
    let first_filled = |row: &SampleRow| row.cells.iter().position(|cell| !cell.trim().is_empty());
    let count = sample.iter().filter_map(first_filled).min().unwrap_or(0);
    sample.iter_mut().for_each(|row| drop(row.cells.drain(..count.min(row.cells.len()))));
    count as u32
}
