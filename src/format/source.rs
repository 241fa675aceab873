//! What a reader gives the engine: chunks, cut one after another, that any thread can turn into a batch.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use polars::prelude::Column;

use crate::names;
use crate::value::Field;

/// What a run wants from its source.
#[derive(Clone, Default)]
pub struct SourceRequest {
    /// Roughly how much input goes into one chunk. A chunk has at least one record, even at 1.
    pub chunk_bytes: usize,
    /// The fields that the job reads; `None` for all. The others need not be built.
    pub wanted: Option<Arc<Wanted>>,
    /// Fields that the job needs, by which a header can be told from a title.
    pub named: Arc<[String]>,
    /// Whether [`Records::as_read`] will be asked. A reader that answers from its columns builds all.
    pub keeps_records: bool,
    pub progress: Arc<Progress>,
}

impl SourceRequest {
    pub fn wants(&self, name: &str) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.0.contains(&names::folded(name)))
    }
}

/// Field names, in any letter case.
pub struct Wanted(HashSet<String>);

impl Wanted {
    /// `a.b.c` may be a field, or lie inside `a.b` or `a`.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let prefixes = |path: &'a str| path.match_indices('.').map(|(at, _)| &path[..at]).chain([path]);
        Wanted(paths.into_iter().flat_map(prefixes).map(names::folded).collect())
    }
}

/// How far reading has come, in any one unit. `total` stays 0 where it is not known.
#[derive(Default)]
pub struct Progress {
    pub done: AtomicU64,
    pub total: AtomicU64,
}

pub trait Source: Send {
    /// The fields of every record. `None` where each record names its own, as in JSON.
    fn header(&self) -> Option<&[Field]>;

    /// Cuts off the next records. Only one thread can do this, so it leaves all it can to `decode`.
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>>;

    /// The `source` settings that the reader worked out for itself, as YAML keys and values.
    fn findings(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

pub trait Chunk: Send {
    fn decode(self: Box<Self>) -> Result<Batch>;
}

/// A batch that is ready is its own chunk.
impl Chunk for Batch {
    fn decode(self: Box<Self>) -> Result<Batch> {
        Ok(*self)
    }
}

/// As a batch's `rest`, a fatal flaw waits for the records before it, wherever the chunk began.
impl Chunk for anyhow::Error {
    fn decode(self: Box<Self>) -> Result<Batch> {
        Err(*self)
    }
}

pub struct Batch {
    pub place: Arc<Place>,
    /// The well-formed records, and so the length of each column.
    pub rows: usize,
    /// Each field by name, with its column if it was built. With a header these are its fields, in its
    /// order; without, the batch's keys in order of first appearance, with `Missing` where a record lacks one.
    pub columns: Vec<(Arc<str>, Option<Column>)>,
    pub records: Box<dyn Records>,
    /// In input order.
    pub malformed: Vec<Malformed>,
    /// Titles, blank rows and footers.
    pub ignored: u64,
    /// What is left of the chunk, if it held more than one batch should.
    pub rest: Option<Box<dyn Chunk>>,
}

impl Batch {
    /// A batch of well-formed records, with nothing ignored or left over.
    pub fn new(
        place: Arc<Place>,
        rows: usize,
        columns: Vec<(Arc<str>, Option<Column>)>,
        records: impl Records + 'static,
    ) -> Self {
        Batch {
            place,
            rows,
            columns,
            records: Box::new(records),
            malformed: Vec::new(),
            ignored: 0,
            rest: None,
        }
    }
}

/// A record that could not be read. The records around it can.
pub struct Malformed {
    pub line: u64,
    /// How many of the batch's rows come before it.
    pub after: usize,
    pub raw: String,
    /// A whole clause, such as `the row has 3 fields, but the header has 2`. It quotes no data.
    pub reason: String,
}

/// Finds a batch's records again. Good rows are seldom asked for, so the work can wait until then.
pub trait Records: Send {
    /// The line on which the row began or, where there are no lines, its row number; from 1.
    fn line(&self, row: usize) -> u64;

    fn as_read(&self, _row: usize) -> AsRead<'_> {
        AsRead::Columns
    }
}

pub enum AsRead<'a> {
    /// The batch's columns hold the whole record.
    Columns,
    /// One text for each of the batch's fields.
    Cells(Vec<Cow<'a, str>>),
    /// The record's text, for a source without a header.
    Raw(String),
}

/// Rows numbered on from a first one.
pub struct Numbered(pub u64);

impl Records for Numbered {
    fn line(&self, row: usize) -> u64 {
        self.0 + row as u64
    }
}

/// Each row's number.
impl Records for Vec<u64> {
    fn line(&self, row: usize) -> u64 {
        self[row]
    }
}

/// The file, and the sheet, that records come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub file: String,
    pub sheet: Option<String>,
}

impl Place {
    /// `orders.csv:12`, or `orders.xlsx, sheet "May", row 12`.
    pub fn at(&self, line: u64) -> String {
        if self.sheet.is_some() { format!("{self}, row {line}") } else { format!("{self}:{line}") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.sheet.iter().try_for_each(|sheet| write!(f, ", sheet {sheet:?}"))
    }
}
