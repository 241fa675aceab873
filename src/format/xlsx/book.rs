//! What every kind of workbook gives: its sheets, each as pieces of rows.

use std::io::{Read, Seek};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::binary::BinaryBook;
use super::cell::Cell;
use super::ods::OpenDocument;
use super::office::OfficeBook;
use super::package::Package;
use crate::format::input::{self, Input};
use crate::value::SharedText;

pub struct Tabs {
    pub names: Vec<String>,
    /// The sheet that was showing when the workbook was saved.
    pub active: usize,
}

pub trait Book: Send + Sync {
    fn tabs(&self) -> &Tabs;

    /// Reads a sheet from its top.
    fn pieces(&self, sheet: usize) -> Result<Box<dyn Pieces>>;
}

pub trait Pieces: Send {
    /// The next rows: at least one, and about `bytes` of them.
    fn next(&mut self, bytes: usize) -> Result<Option<Arc<dyn Piece>>>;
}

/// Rows that any thread can read.
pub trait Piece: Send + Sync {
    /// The number of each row, from 1, in rising order. Empty rows may be left out.
    fn numbers(&self) -> &[u32];

    /// Replaces `cells` by those of a row, from left to right.
    fn read<'a>(&'a self, row: usize, cells: &mut Vec<Cell<'a>>) -> Result<()>;

    /// Where most of the cells' text lies.
    fn text(&self) -> &SharedText;
}

pub const PROTECTED: &str = "it is protected by a password; save a copy without one";

/// What a library or a parser could not read.
pub fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the workbook is damaged or cut off ({cause:#})")
}

pub fn is_workbook(start: &[u8]) -> bool {
    start.starts_with(b"PK") || is_compound(start)
}

/// Old workbooks are compound files, and so are new ones that are encrypted.
fn is_compound(start: &[u8]) -> bool {
    start.starts_with(b"\xD0\xCF\x11\xE0")
}

pub fn open(input: &Input) -> Result<Arc<dyn Book>> {
    let mut file = input.file()?;
    let opened = (|| -> Result<Arc<dyn Book>> {
        let mut start = Vec::new();
        file.by_ref().take(1024).read_to_end(&mut start)?;
        file.rewind()?;
        if !is_workbook(&start) {
            bail!("it is not a workbook but {}", mislabelled(&start));
        } else if is_compound(&start) {
            return Ok(Arc::new(BinaryBook::xls(file)?));
        }
        let package = Package::open(file, input.clone())?;
        if OpenDocument::is_in(&package)? {
            return Ok(Arc::new(OpenDocument::read(&package)?));
        }
        Ok(match package.main_part()? {
            Some(main) if main.ends_with(".bin") => Arc::new(BinaryBook::xlsb(package, &main)?),
            Some(main) => Arc::new(OfficeBook::open(package, &main)?),
            None => bail!("it is a zip archive, but not a workbook"),
        })
    })();
    let book = opened.with_context(|| format!("cannot read {}", input.name()))?;
    if book.tabs().names.is_empty() {
        bail!("cannot read {}: it has no sheets, and may be another kind of document", input.name());
    }
    Ok(book)
}

/// Many programs export text under a workbook's name, because Excel opens it all the same.
fn mislabelled(start: &[u8]) -> String {
    let text = String::from_utf8_lossy(start).replace('\0', "").to_lowercase();
    match input::binary_format(start) {
        Some(found) => format!("{found}; give it the right extension, or use --from"),
        None if ["<html", "<table", "<workbook", "mime-version"].iter().any(|mark| text.contains(mark)) => {
            "a web page or XML; open it in a spreadsheet program and save it as .xlsx".to_owned()
        }
        None => "text or unknown data; if it is CSV, name it .csv or use --from csv".to_owned(),
    }
}
