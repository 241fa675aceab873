//! The workbook source: chooses the sheets, and turns their rows into batches.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::book::{self, Piece, Tabs};
use super::cell::{Cell, Content, cell_name};
use super::layout::{AreaPieces, Layout, Sheet, text_bytes};
use crate::format::concat;
use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::{Batch, Chunk, Malformed, Source, SourceRequest};
use crate::value::{Builder, Field, Value};
use crate::{limits, names};

const EVERY_SHEET: &str = "*";
/// A batch is cut short at this much text, which a few shared strings can add up to.
const BATCH_TEXT_BYTES: usize = 8 << 20;

pub fn open(input: Input, options: &SourceOptions, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let (book, file) = (book::open(&input)?, input.name());
    let tabs = book.tabs();
    let listed = || names::listed(tabs.names.iter().map(String::as_str));
    let find_table = |index| Sheet::new(&book, index, file, options).find_table(options, &request.named);
    let within = if options.range.is_some() { " within source.range" } else { "" };
    let mut findings = Vec::new();
    let layouts = if options.sheet_name.as_deref() == Some(EVERY_SHEET) {
        let layouts = (0..tabs.names.len())
            .filter_map(|index| find_table(index).transpose())
            .collect::<Result<Vec<_>>>()?;
        if layouts.is_empty() {
            bail!("{file} is empty: none of its sheets has a filled cell{within}");
        }
        layouts
    } else {
        let index = choose(tabs, options, file)?;
        let (name, has_others) = (&tabs.names[index], tabs.names.len() > 1);
        let Some(layout) = find_table(index)? else {
            let choice = if has_others {
                format!("; set source.sheetName to one of {}", listed())
            } else {
                String::new()
            };
            bail!("{file}, sheet {name:?} is empty{within}{choice}");
        };
        if has_others && options.sheet_name.is_none() && options.sheet_index.is_none() {
            log::info!(
                "{file}: reading the active sheet {name:?} of {} (set sheetName to choose another)",
                listed()
            );
            findings.push(("sheetName", serde_json::Value::from(name.as_str()).to_string()));
        }
        if layout.has_titles && options.header_row.is_none() {
            findings.push(("headerRow", layout.header_row.to_string()));
        }
        vec![layout]
    };
    let request = request.clone();
    concat::of(layouts.into_iter().map(Arc::new).collect(), move |layout| {
        let built = layout.fields.iter().map(|field| request.keeps_records || request.wants(&field.name));
        Ok(Box::new(SheetSource {
            layout: layout.clone(),
            built: built.collect(),
            chunk_bytes: request.chunk_bytes,
            findings: findings.clone(),
            pieces: None,
            counted: layout.sheet.area.rows.start() - 1,
        }))
    })
}

fn choose(tabs: &Tabs, options: &SourceOptions, file: &str) -> Result<usize> {
    let names = || tabs.names.iter().map(String::as_str);
    match (&options.sheet_name, options.sheet_index) {
        // A space at the end of a sheet's name cannot be seen on its tab.
        (Some(name), _) => {
            match names::position(names(), name).or_else(|| names::position(names().map(str::trim), name)) {
                Some(index) => Ok(index),
                None => bail!("{file} has no sheet `{name}`; {}", names::suggestion(names(), name)),
            }
        }
        (None, Some(index)) if index < tabs.names.len() => Ok(index),
        (None, Some(index)) => {
            bail!(
                "{file} has no sheet at sheetIndex {index}; counted from 0, its sheets are {}",
                names::listed(names())
            )
        }
        (None, None) => Ok(if tabs.active < tabs.names.len() { tabs.active } else { 0 }),
    }
}

struct SheetSource {
    layout: Arc<Layout>,
    /// For each field, whether its column is built.
    built: Arc<[bool]>,
    chunk_bytes: usize,
    findings: Vec<(&'static str, String)>,
    /// Opened in its turn, so that only one sheet at a time takes memory.
    pieces: Option<AreaPieces>,
    /// The last row that a chunk so far accounts for.
    counted: u32,
}

impl Source for SheetSource {
    fn header(&self) -> Option<&[Field]> {
        Some(&self.layout.fields)
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        let pieces = match &mut self.pieces {
            Some(pieces) => pieces,
            unopened => unopened.insert(self.layout.sheet.pieces()?),
        };
        let Some(piece) = pieces.next(self.chunk_bytes)? else { return Ok(None) };
        let counted = self.counted;
        self.counted = piece.numbers().last().map_or(counted, |last| counted.max(*last));
        Ok(Some(Box::new(SheetChunk {
            layout: self.layout.clone(),
            built: self.built.clone(),
            piece,
            first: 0,
            counted,
        })))
    }

    fn findings(&self) -> Vec<(&'static str, String)> {
        self.findings.clone()
    }
}

/// The rows of a piece from `first` on, and the empty rows between them and row `counted`.
struct SheetChunk {
    layout: Arc<Layout>,
    built: Arc<[bool]>,
    piece: Arc<dyn Piece>,
    first: usize,
    counted: u32,
}

impl Chunk for SheetChunk {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let (layout, piece) = (&*self.layout, &*self.piece);
        let (sheet, numbers) = (&layout.sheet, piece.numbers());
        let most_rows = (limits::BATCH_CELLS / layout.fields.len().max(1)).min(numbers.len() - self.first);
        let builder = |built: &bool| built.then(|| Builder::sharing(most_rows, piece.text()));
        let mut builders: Vec<_> = self.built.iter().map(builder).collect();
        let (mut records, mut malformed) = (Vec::with_capacity(most_rows), Vec::new());
        let (mut cells, mut scratch, mut bytes, mut next) = (Vec::new(), String::new(), 0, self.first);
        while next < self.first + most_rows && bytes < BATCH_TEXT_BYTES {
            let (row, number) = (next, numbers[next]);
            next += 1;
            let in_table = number > layout.header_row && number <= layout.last_row;
            if !in_table || !sheet.area.read(piece, row, &mut cells, &sheet.place)? {
                continue;
            }
            bytes += text_bytes(&cells);
            if let Some(reason) = cells.iter().find_map(|cell| self.flaw(cell, number)) {
                malformed.push(Malformed {
                    line: number.into(),
                    after: records.len(),
                    raw: raw_row(&cells, number),
                    reason,
                });
                continue;
            }
            for cell in &cells {
                if let Some(Some(values)) =
                    builders.get_mut(cell.column.wrapping_sub(layout.columns.start) as usize)
                {
                    values.pad(records.len(), Value::Null);
                    values.push(cell.value(&mut scratch));
                }
            }
            records.push(u64::from(number));
        }
        drop(cells);
        let finish = |mut values: Builder| {
            values.pad(records.len(), Value::Null);
            values.finish()
        };
        let columns = layout
            .fields
            .iter()
            .zip(builders)
            .map(|(field, values)| (field.name.clone(), values.map(finish)));
        let mut batch = Batch::new(sheet.place.clone(), records.len(), columns.collect(), records);
        let counted = numbers[next - 1].min(*sheet.area.rows.end()).max(self.counted);
        let has_header = self.counted < layout.header_row && layout.header_row <= counted;
        batch.ignored = u64::from(counted - self.counted)
            - (batch.rows + malformed.len() + usize::from(has_header)) as u64;
        batch.malformed = malformed;
        if next < numbers.len() {
            batch.rest = Some(Box::new(SheetChunk { first: next, counted, ..*self }));
        }
        Ok(batch)
    }
}

impl SheetChunk {
    /// Why a cell's value would be lost if its row were read.
    #[inline(always)]
    fn flaw(&self, cell: &Cell, row: u32) -> Option<String> {
        let name = || cell_name(cell.column, row);
        match self.built.get(cell.column.wrapping_sub(self.layout.columns.start) as usize) {
            None if cell.is_filled() => Some(format!(
                "cell {} has a value, but its column has no header; give it one, or set source.range to leave it out",
                name()
            )),
            Some(true) if matches!(cell.content, Content::Uncalculated) => Some(format!(
                "cell {} has a formula without a result; open the workbook in a spreadsheet program and save it",
                name()
            )),
            _ => None,
        }
    }
}

/// Such as `A7="1" D7="see above"`.
fn raw_row(cells: &[Cell], row: u32) -> String {
    let shown = |cell: &Cell| format!("{}={:?}", cell_name(cell.column, row), cell.text());
    cells.iter().filter(|cell| cell.is_filled()).map(shown).collect::<Vec<_>>().join(" ")
}
