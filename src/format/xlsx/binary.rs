//! XLS and XLSB workbooks. `calamine` reads their cells; [`super::records`] adds what it does not tell.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use calamine::{Data, DataRef, Reader, SheetType, Xls, XlsError, XlsOptions, Xlsb};

use super::book::{Book, PROTECTED, Pieces, Tabs, damaged};
use super::cell::Content;
use super::held::{HeldSheet, SheetBuilder};
use super::package::{Package, SharedFile};
use super::records::{self, CellFormats, Globals};
use super::style::{Style, Styles};
use crate::limits;

pub struct BinaryBook {
    tabs: Tabs,
    styles: Arc<Styles>,
    workbook: Mutex<Workbook>,
    /// A sheet is read once to find its table, and then again.
    last_read: Mutex<Option<(usize, Arc<HeldSheet>)>>,
}

/// Besides the cells, where each sheet's records are.
enum Workbook {
    Xls { cells: Xls<BufReader<SharedFile>>, stream: Vec<u8>, starts: Vec<usize> },
    Xlsb { cells: Box<Xlsb<BufReader<SharedFile>>>, package: Package, parts: Vec<String> },
}

impl BinaryBook {
    pub fn xls(file: File) -> Result<Self> {
        let file = SharedFile::from(file);
        let mut compound = cfb::CompoundFile::open(BufReader::new(file.clone())).map_err(damaged)?;
        ensure!(!compound.exists("EncryptedPackage"), PROTECTED);
        let mut stream = Vec::new();
        (compound.open_stream("Workbook").or_else(|_| compound.open_stream("Book")))
            .map_err(|_| anyhow!("it is an Office document, but not a workbook"))?
            .read_to_end(&mut stream)
            .map_err(damaged)?;
        let (globals, starts) = records::xls_globals(&stream)?;
        let mut options = XlsOptions::default();
        options.max_cells = limits::XLS_CELLS;
        let cells = Xls::new_with_options(BufReader::new(file), options).map_err(|error| match error {
            XlsError::CellLimitExceeded { max, .. } => {
                anyhow!("its sheets span more cells than the limit of {max}; save it as .xlsx")
            }
            other => damaged(other),
        })?;
        Ok(Self::new(
            globals,
            cells.sheet_names(),
            cells.has_1904_epoch(),
            Workbook::Xls { cells, stream, starts },
        ))
    }

    pub fn xlsb(package: Package, main: &str) -> Result<Self> {
        // `calamine` puts no bound on what it inflates and keeps.
        for name in package.names().filter(|name| name.ends_with(".bin") || name.ends_with(".rels")) {
            let size = io::copy(&mut package.part(name)?, &mut io::sink()).map_err(damaged)?;
            let most = limits::WORKBOOK_TEXT_BYTES;
            ensure!(size <= most as u64, "its part {name} is over the limit of {} MiB", most >> 20);
        }
        let (globals, parts) = records::xlsb_globals(&package, main)?;
        let cells = Box::new(Xlsb::new(BufReader::new(package.file())).map_err(damaged)?);
        Ok(Self::new(
            globals,
            cells.sheet_names(),
            cells.has_1904_epoch(),
            Workbook::Xlsb { cells, package, parts },
        ))
    }

    fn new(globals: Globals, names: Vec<String>, is_1904: bool, workbook: Workbook) -> Self {
        BinaryBook {
            tabs: Tabs { names, active: globals.active },
            styles: Arc::new(globals.formats.styles(is_1904)),
            workbook: Mutex::new(workbook),
            last_read: Mutex::new(None),
        }
    }

    fn read(&self, index: usize) -> Result<SheetBuilder> {
        let (name, mut sheet) = (&self.tabs.names[index], SheetBuilder::default());
        let matters = |format: u16| *self.styles.get(format.into()) != Style::Plain;
        let unlisted = || damaged("the sheet is listed, but missing");
        match &mut *self.workbook.lock().unwrap_or_else(PoisonError::into_inner) {
            Workbook::Xls { cells, stream, starts } => {
                let records =
                    starts.get(index).and_then(|start| stream.get(*start..)).ok_or_else(unlisted)?;
                let formats = records::xls_cell_formats(records, matters);
                let range = cells.worksheet_range(name).map_err(damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, data) in range.used_cells() {
                    add(&mut sheet, (top + row as u32, left + column as u32), data, &formats)?;
                }
            }
            Workbook::Xlsb { cells, .. } if cells.sheets_metadata()[index].typ != SheetType::WorkSheet => {}
            Workbook::Xlsb { cells, package, parts } => {
                let records = package.part(parts.get(index).ok_or_else(unlisted)?)?;
                let formats = records::xlsb_cell_formats(records, matters)?;
                let mut reader = cells.worksheet_cells_reader(name).map_err(damaged)?;
                while let Some(cell) = reader.next_cell().map_err(damaged)? {
                    add(&mut sheet, cell.get_position(), &DataRef::clone(cell.get_value()).into(), &formats)?;
                }
            }
        }
        Ok(sheet)
    }
}

fn add(
    sheet: &mut SheetBuilder,
    (row, column): (u32, u32),
    data: &Data,
    formats: &CellFormats,
) -> Result<()> {
    let number = |number: f64| {
        if number.is_finite() { Content::Number(number) } else { Content::Text("#NUM!".into()) }
    };
    let content = match data {
        Data::Empty => return Ok(()),
        Data::Int(int) => number(*int as f64),
        Data::Float(float) => number(*float),
        Data::DateTime(moment) => number(moment.as_f64()),
        Data::Bool(flag) => Content::Bool(*flag),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => Content::Text(text.into()),
        Data::Error(error) => Content::Text(error.to_string().into()),
    };
    let stored = sheet.store(&content)?;
    sheet.push(row.saturating_add(1), column, formats.at(row, column), stored)
}

impl Book for BinaryBook {
    fn tabs(&self) -> &Tabs {
        &self.tabs
    }

    fn pieces(&self, sheet: usize) -> Result<Box<dyn Pieces>> {
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        let held = match last_read.take().filter(|(index, _)| *index == sheet) {
            Some((_, held)) => held,
            None => self.read(sheet)?.finish(self.styles.clone()),
        };
        *last_read = Some((sheet, held.clone()));
        Ok(held.pieces())
    }
}
