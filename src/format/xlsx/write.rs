//! The XLSX destination. Rows go to a nameless file as they come, and are packed at the end.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, FormatBorder, Workbook, Worksheet, XlsxError};

use super::typed::{Look, Typed, pixels};
use super::{ROWS, book};
use crate::format::input::Input;
use crate::format::options::DestinationOptions;
use crate::format::output::{Compression, Output};
use crate::format::sink::{Refusal, Rows, Sink, SinkRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::names;
use crate::value::Field;

/// In pixels.
const NARROWEST: u32 = 64;
const WIDEST: u32 = 420;
const FILTER_BUTTON: u32 = 20;
const LINE: u32 = 20;
const TALLEST: u32 = 540;
/// The library keeps about half a kilobyte for each row that has a height.
const ROWS_FITTED: u32 = 10_000;

fn sheet_name(options: &DestinationOptions) -> &str {
    options.sheet_name.as_deref().unwrap_or("Sheet1")
}

/// Says why no workbook can be written with these options.
pub fn objection(options: &DestinationOptions) -> Option<String> {
    let (path, name) = (&options.file, sheet_name(options));
    let extension =
        Path::new(Compression::split(path).0).extension().unwrap_or_default().to_ascii_lowercase();
    if ["xls", "xlsb", "xlsm", "ods"].iter().any(|other| extension == *other) {
        let extension = extension.display();
        return Some(format!(
            "cannot write {path}: workbooks are written as .xlsx, and .{extension} is only read"
        ));
    }
    rust_xlsxwriter::utility::check_sheet_name(name).is_err().then(|| {
        format!("`{name}` cannot be a sheetName: Excel takes up to 31 characters, none of [ ] : * ? / \\, and no ' at either end")
    })
}

pub fn create(options: &DestinationOptions, request: &SinkRequest) -> Result<Box<dyn Sink>> {
    let (path, name) = (&options.file, sheet_name(options));
    if !options.overwrite {
        check_no_other_sheets(path, name)?;
    }
    let mut book = Workbook::new();
    let mut sheet = book.new_worksheet_with_constant_memory().context("cannot create a temporary file")?;
    sheet.set_name(name)?;
    let bold = Format::new().set_bold().set_background_color(0xE8EEF4).set_border_bottom(FormatBorder::Thin);
    let mut widths = Vec::new();
    for (column, field) in request.fields.iter().enumerate() {
        (sheet.write_string_with_format(0, column.try_into()?, &*field.name, &bold))
            .with_context(|| format!("cannot write the header of {path}"))?;
        widths.push(pixels(&field.name) * 11 / 10 + FILTER_BUTTON);
    }
    let state = State { book, sheet, formats: HashMap::default(), widths, rows: 1, bytes: 0 };
    Ok(Box::new(WorkbookSink {
        path: path.clone(),
        output: Turnstile::new(Output::create(path)?),
        state: Turnstile::new(state),
    }))
}

fn check_no_other_sheets(path: &str, name: &str) -> Result<()> {
    let mut start = [0; 4];
    let is_file = path != "-" && Path::new(path).is_file();
    if !is_file || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_err() {
        return Ok(());
    }
    let advice = "set destination.overwrite to true to replace it, or write to another file";
    let old = match book::open(&Input { path: path.to_owned(), progress: Arc::default() }) {
        Ok(old) => old,
        Err(error) if book::is_workbook(&start) => bail!("{error:#}. It may have other sheets: {advice}"),
        Err(_) => return Ok(()),
    };
    let others =
        old.tabs().names.iter().map(String::as_str).filter(|old| !names::same_but_for_case(old, name));
    match names::listed(others).as_str() {
        "" => Ok(()),
        others => bail!("{path} has other sheets, which would be lost ({others}); {advice}"),
    }
}

struct WorkbookSink {
    path: String,
    state: Turnstile<State>,
    output: Turnstile<Output>,
}

struct State {
    book: Workbook,
    sheet: Worksheet,
    formats: HashMap<Look, Format>,
    widths: Vec<u32>,
    /// The header is one of them.
    rows: u32,
    /// No less than the size of the sheet's XML.
    bytes: u64,
}

impl Sink for WorkbookSink {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let (columns, mut scratch) = (rows.cells(), String::new());
        let (mut typed, mut refusals) = (Vec::with_capacity(rows.len * columns.len()), Vec::new());
        let (mut widths, mut row_widths) = (vec![0; columns.len()], vec![0; columns.len()]);
        for row in 0..rows.len {
            let start = typed.len();
            let added = columns.iter().enumerate().try_for_each(|(field, cells)| {
                let (cell, width) =
                    Typed::of(cells.get(row), &mut scratch).map_err(|reason| (field, reason))?;
                row_widths[field] = width;
                typed.push(cell);
                Ok(())
            });
            match added {
                Ok(()) => widen(&mut widths, &row_widths),
                Err((field, reason)) => {
                    typed.truncate(start);
                    refusals.push(Refusal { row, field: Some(field), reason: reason.to_owned() });
                }
            }
        }
        let mut state = self.state.enter(turn)?;
        if state.rows as usize + rows.len - refusals.len() > ROWS as usize {
            bail!(
                "cannot write {}: there are more rows than Excel's limit of 1,048,576; write CSV or Parquet",
                self.path
            );
        }
        widen(&mut state.widths, &widths);
        for row in 0..rows.len - refusals.len() {
            state
                .append(&typed[row * columns.len()..][..columns.len()])
                .map_err(|error| failed(&self.path, error))?;
        }
        Ok(refusals)
    }

    fn finish(&mut self, _: &Arc<[Field]>) -> Result<u64> {
        let output = self.output.get_mut();
        self.state.get_mut().save(output).map_err(|error| failed(&self.path, error))?;
        output.finish().map(|()| 0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.output.into_inner().commit()
    }
}

fn widen(widths: &mut [u32], others: &[u32]) {
    widths.iter_mut().zip(others).for_each(|(width, other)| *width = (*width).max(*other));
}

fn failed(path: &str, error: XlsxError) -> anyhow::Error {
    match error {
        XlsxError::IoError(error) | XlsxError::ZipError(zip::result::ZipError::Io(error)) => {
            anyhow::Error::from(error)
        }
        other => other.into(),
    }
    .context(format!("cannot save the workbook {path}"))
}

impl State {
    fn append(&mut self, cells: &[Typed]) -> Result<(), XlsxError> {
        const BYTES_AROUND_A_CELL: u64 = 100;
        const LONGEST_ESCAPE: u64 = 7;
        let (sheet, row) = (&mut self.sheet, self.rows);
        // Excel fits a row's height by itself, but LibreOffice does not.
        let lines = cells.iter().map(|cell| cell.lines(WIDEST)).max().unwrap_or(1);
        if lines > 1 && row <= ROWS_FITTED {
            sheet.set_row_height_pixels(row, (lines * LINE).min(TALLEST))?;
        }
        let is_blank = cells.iter().all(Typed::is_blank);
        for (column, cell) in (0..).zip(cells) {
            let look = match cell {
                _ if is_blank && column == 0 => Some(Look::RecordMark),
                Typed::Text(_, look) | Typed::Number(_, look) => *look,
                Typed::Bool(_) => Some(Look::Bool),
                Typed::Empty => None,
            };
            let format = look.map(|look| &*self.formats.entry(look).or_insert_with(|| look.format()));
            match (cell, format) {
                (Typed::Empty, None) => continue,
                (Typed::Empty, Some(format)) => sheet.write_blank(row, column, format),
                (Typed::Text(text, _), None) => sheet.write_string(row, column, &**text),
                (Typed::Text(text, _), Some(format)) => {
                    sheet.write_string_with_format(row, column, &**text, format)
                }
                (Typed::Number(number, _), None) => sheet.write_number(row, column, *number),
                (Typed::Number(number, _), Some(format)) => {
                    sheet.write_number_with_format(row, column, *number, format)
                }
                (Typed::Bool(flag), None) => sheet.write_boolean(row, column, *flag),
                (Typed::Bool(flag), Some(format)) => {
                    sheet.write_boolean_with_format(row, column, *flag, format)
                }
            }?;
            let text_bytes = if let Typed::Text(text, _) = cell { text.len() as u64 } else { 0 };
            self.bytes += BYTES_AROUND_A_CELL + text_bytes * LONGEST_ESCAPE;
        }
        self.rows += 1;
        Ok(())
    }

    fn save(&mut self, output: &mut Output) -> Result<(), XlsxError> {
        let mut sheet = std::mem::take(&mut self.sheet);
        for (column, width) in (0..).zip(&self.widths) {
            sheet.set_column_width_pixels(column, (width * 21 / 20 + 5).clamp(NARROWEST, WIDEST))?;
        }
        if let Some(last) = self.widths.len().checked_sub(1) {
            sheet
                .autofilter(0, 0, self.rows - 1, last as u16)?
                .set_freeze_panes(1, 0)?
                .set_repeat_rows(0, 0)?;
        }
        self.book.push_worksheet(sheet);
        // A fixed date makes the same rows give the same bytes.
        let properties = DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?);
        self.book.set_properties(&properties).set_zip_compression_level(2);
        self.book.use_zip_large_file(self.bytes >= u32::MAX.into()).save_to_writer(output)
    }
}
