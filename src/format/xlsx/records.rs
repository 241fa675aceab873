//! Picks out of XLS and XLSB records the active sheet and the cells' number formats.
//! The record numbers and positions are those of Microsoft's MS-XLS and MS-XLSB.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use anyhow::{Result, bail};
use encoding_rs::UTF_16LE;

use super::book::{PROTECTED, damaged};
use super::package::Package;
use super::style::Formats;

#[derive(Default)]
pub struct Globals {
    pub active: usize,
    pub formats: Formats,
}

/// The row, column and format of each cell whose format matters, in order.
#[derive(Default)]
pub struct CellFormats(Vec<(u32, u32, u16)>);

impl CellFormats {
    /// A format that no workbook has, and so a plain one, for any other cell.
    pub fn at(&self, row: u32, column: u32) -> u16 {
        self.0
            .binary_search_by_key(&(row, column), |cell| (cell.0, cell.1))
            .map_or(u16::MAX, |at| self.0[at].2)
    }

    fn sorted(mut cells: Vec<(u32, u32, u16)>) -> Self {
        cells.sort_unstable();
        CellFormats(cells)
    }
}

fn after(data: &[u8], at: usize) -> &[u8] {
    data.get(at..).unwrap_or_default()
}

fn short(data: &[u8], at: usize) -> u16 {
    after(data, at).first_chunk().map_or(0, |bytes| u16::from_le_bytes(*bytes))
}

fn long(data: &[u8], at: usize) -> u32 {
    after(data, at).first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

fn wide_text(data: &[u8], units: u32) -> String {
    let bytes = data.get(..(units as usize).saturating_mul(2)).unwrap_or_default();
    UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()
}

/// The kind and content of an XLS stream's records, up to the end of the sheet or the globals.
fn xls_records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    const BEGIN: u16 = 0x809;
    const END: u16 = 0x0A;
    // A chart on a sheet has a beginning and an end of its own.
    let mut depth = 0;
    std::iter::from_fn(move || {
        let kind = short(stream, 0);
        let data = stream.get(4..4 + usize::from(short(stream, 2)))?;
        stream = &stream[4 + data.len()..];
        depth += i32::from(kind == BEGIN) - i32::from(kind == END);
        (depth > 0).then_some((depth == 1).then_some((kind, data)))
    })
    .flatten()
}

/// Also gives where in the stream each sheet begins.
pub fn xls_globals(stream: &[u8]) -> Result<(Globals, Vec<usize>)> {
    const PASSWORD: u16 = 0x2F;
    const WINDOW: u16 = 0x3D;
    const SHEET: u16 = 0x85;
    const CELL_FORMAT: u16 = 0xE0;
    const NUMBER_FORMAT: u16 = 0x41E;
    const EXCEL_97: u16 = 0x600;
    let (mut globals, mut starts) = (Globals::default(), Vec::new());
    for (kind, data) in xls_records(stream) {
        match kind {
            PASSWORD => bail!(PROTECTED),
            WINDOW => globals.active = short(data, 10).into(),
            SHEET => starts.push(long(data, 0) as usize),
            CELL_FORMAT => globals.formats.ids.push(short(data, 2).into()),
            NUMBER_FORMAT => {
                let narrow = |at| after(data, at).iter().copied().map(char::from).collect();
                let code = match data.get(4) {
                    _ if short(stream, 4) < EXCEL_97 => narrow(3),
                    Some(flags) if flags & 1 == 1 => wide_text(after(data, 5), short(data, 2).into()),
                    _ => narrow(5),
                };
                globals.formats.codes.insert(short(data, 0).into(), code);
            }
            _ => {}
        }
    }
    Ok((globals, starts))
}

pub fn xls_cell_formats(sheet: &[u8], matters: impl Fn(u16) -> bool) -> CellFormats {
    const FORMULA: u16 = 0x06;
    const SHORT_NUMBERS: u16 = 0xBD;
    const NUMBER: u16 = 0x203;
    const SHORT_NUMBER: u16 = 0x27E;
    let mut cells = Vec::new();
    for (kind, data) in xls_records(sheet) {
        let count = match kind {
            FORMULA | NUMBER | SHORT_NUMBER => 1,
            SHORT_NUMBERS => data.len().saturating_sub(6) / 6,
            _ => 0,
        };
        let cell = |at: usize| {
            (short(data, 0).into(), u32::from(short(data, 2)) + at as u32, short(data, 4 + 6 * at))
        };
        cells.extend((0..count).map(cell).filter(|cell| matters(cell.2)));
    }
    CellFormats::sorted(cells)
}

fn for_each_xlsb_record(part: impl Read, mut visit: impl FnMut(u32, &[u8])) -> Result<()> {
    /// Seven bits a byte, the lowest first. `None` at the end.
    fn number(part: &mut BufReader<impl Read>) -> io::Result<Option<u32>> {
        let mut number = 0;
        for (shift, byte) in (0..28).step_by(7).zip(part.bytes()) {
            let byte = byte?;
            number |= u32::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }
    let (mut part, mut data) = (BufReader::new(part), Vec::new());
    while let Some(kind) = number(&mut part).map_err(damaged)? {
        let length = number(&mut part).map_err(damaged)?.unwrap_or(0);
        data.clear();
        if part.by_ref().take(length.into()).read_to_end(&mut data).map_err(damaged)? < length as usize {
            return Err(damaged("a record ends early"));
        }
        visit(kind, &data);
    }
    Ok(())
}

/// Also gives the part of each sheet.
pub fn xlsb_globals(package: &Package, main: &str) -> Result<(Globals, Vec<String>)> {
    const NUMBER_FORMAT: u32 = 44;
    const CELL_FORMAT: u32 = 47;
    const SHEET: u32 = 156;
    const VIEW: u32 = 158;
    const BEGIN_CELL_FORMATS: u32 = 617;
    const END_CELL_FORMATS: u32 = 618;
    const STYLES: &str = "xl/styles.bin";
    let links: HashMap<_, _> = package.links(main)?.into_iter().map(|link| (link.id, link.part)).collect();
    let (mut globals, mut parts, mut in_cell_formats) = (Globals::default(), Vec::new(), false);
    for_each_xlsb_record(package.part(main)?, |kind, data| match kind {
        VIEW => globals.active = long(data, 24) as usize,
        SHEET => parts.extend(links.get(&wide_text(after(data, 12), long(data, 8))).cloned()),
        _ => {}
    })?;
    if package.has(STYLES) {
        let formats = &mut globals.formats;
        for_each_xlsb_record(package.part(STYLES)?, |kind, data| match kind {
            NUMBER_FORMAT => {
                drop(formats.codes.insert(short(data, 0).into(), wide_text(after(data, 6), long(data, 2))))
            }
            BEGIN_CELL_FORMATS | END_CELL_FORMATS => in_cell_formats = kind == BEGIN_CELL_FORMATS,
            CELL_FORMAT if in_cell_formats => formats.ids.push(short(data, 2).into()),
            _ => {}
        })?;
    }
    Ok((globals, parts))
}

pub fn xlsb_cell_formats(sheet: impl Read, matters: impl Fn(u16) -> bool) -> Result<CellFormats> {
    const ROW: u32 = 0;
    const CELLS: std::ops::RangeInclusive<u32> = 1..=11;
    const CELLS_WITHOUT_COLUMN: std::ops::RangeInclusive<u32> = 12..=18;
    let (mut cells, mut row, mut next_column) = (Vec::new(), 0, 0);
    for_each_xlsb_record(sheet, |kind, data| {
        let (column, format) = match kind {
            ROW => return (row, next_column) = (long(data, 0), 0),
            _ if CELLS.contains(&kind) => (long(data, 0), short(data, 4)),
            _ if CELLS_WITHOUT_COLUMN.contains(&kind) => (next_column, short(data, 0)),
            _ => return,
        };
        next_column = column.saturating_add(1);
        cells.extend(matters(format).then_some((row, column, format)));
    })?;
    Ok(CellFormats::sorted(cells))
}
