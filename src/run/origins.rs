//! Finds where a row came from, for the few rows that turn out to be bad.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use polars::prelude::{Column, IdxSize};

use super::error_file;
use crate::format::source::{AsRead, Batch, Malformed, Place};
use crate::value::{Builder, Cells, Field, Value, json};

#[derive(Clone, Default)]
pub struct Origin {
    /// `None` for a row that stands for a group.
    pub place: Option<Arc<Place>>,
    pub line: u64,
    /// Sorts a batch's records: the rows before it and, for a malformed one, the others of those before it.
    pub order: (usize, usize),
    /// Its row of the error file, if there is to be one.
    pub record: Option<String>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => f.write_str(&place.at(self.line)),
            None => write!(f, "group {}", self.line),
        }
    }
}

/// A batch as it was read.
pub struct Read<'a> {
    pub batch: &'a Batch,
    pub keeps_records: bool,
    /// The whole source's header, and for each of its fields the batch's own position of it.
    pub header: Option<(&'a [Field], Vec<Option<usize>>)>,
    /// The record that was last rejected. Its further bad rows need no copy of it.
    pub rejected: Cell<Option<usize>>,
}

impl Origin {
    /// The order of a well-formed record.
    pub fn order_of(record: usize) -> (usize, usize) {
        (record, usize::MAX)
    }
}

impl Read<'_> {
    pub fn origin(&self, record: usize) -> Origin {
        let line = self.batch.records.line(record);
        Origin {
            place: Some(self.batch.place.clone()),
            line,
            order: Origin::order_of(record),
            record: (self.keeps_records && self.rejected.replace(Some(record)) != Some(record))
                .then(|| self.row(record)),
        }
    }

    pub fn malformed(&self, malformed: &Malformed, index: usize) -> Origin {
        let record = self.keeps_records.then(|| self.raw_row(&malformed.raw));
        let line = malformed.line;
        Origin { place: Some(self.batch.place.clone()), line, order: (malformed.after, index), record }
    }

    fn raw_row(&self, raw: &str) -> String {
        error_file::begin_row(
            std::iter::repeat_n("", self.header.as_ref().map_or(0, |(fields, _)| fields.len())),
            raw,
        )
    }

    fn row(&self, record: usize) -> String {
        let values = || {
            self.batch.columns.iter().map(|(name, column)| {
                (name, column.as_ref().map_or(Value::Missing, |c| Cells::of(c).get(record)))
            })
        };
        let (cells, positions) = match (self.batch.records.as_read(record), &self.header) {
            (AsRead::Raw(raw), _) => return self.raw_row(&raw),
            (AsRead::Cells(cells), Some((_, positions))) => (cells, positions),
            (_, Some((_, positions))) => (values().map(|(_, value)| value.text()).collect(), positions),
            (_, None) => {
                let mut object = "{".to_owned();
                values()
                    .filter(|(_, value)| *value != Value::Missing)
                    .for_each(|(name, value)| json::write_member(name, value, &mut object));
                return self.raw_row(&(object + "}"));
            }
        };
        error_file::begin_row(positions.iter().map(|position| position.map_or("", |at| &cells[at])), "")
    }
}

/// Where each of some rows came from.
pub enum Origins<'a> {
    /// The batch, and each row's position in it.
    Read(&'a Read<'a>, Column),
    /// [`Origins::columns`] of rows that were held back, and the position of the first among all of them.
    Held(Vec<Column>, usize),
    /// Groups, numbered on from this one. Also stands in where nothing can go wrong any more.
    Groups(usize),
}

fn int(value: Value) -> u64 {
    if let Value::Int(int) = value { int as u64 } else { 0 }
}

impl Origins<'_> {
    pub fn of(&self, row: usize) -> Origin {
        match self {
            Origins::Read(read, records) => read.origin(int(Cells::of(records).get(row)) as usize),
            Origins::Held(columns, first) if !columns.is_empty() => {
                let [file, sheet, line, record] =
                    std::array::from_fn(|index| Cells::of(&columns[index]).get(row));
                let text = |value: Value| (!value.is_null()).then(|| value.text().into_owned());
                let place = text(file).map(|file| Arc::new(Place { file, sheet: text(sheet) }));
                Origin { place, line: int(line), order: (0, first + row), record: text(record) }
            }
            Origins::Held(_, first) | Origins::Groups(first) => {
                Origin { line: (first + row + 1) as u64, order: (0, first + row), ..Origin::default() }
            }
        }
    }

    /// The file, sheet, line and record of `rows` rows, to be held back with them.
    pub fn columns(&self, rows: usize) -> Vec<Column> {
        let Origins::Read(read, records) = self else {
            return if let Origins::Held(columns, _) = self { columns.clone() } else { Vec::new() };
        };
        let (place, records) =
            (&read.batch.place, Cells::of(records).iter().map(|record| int(record) as usize));
        let (mut lines, mut texts) = (Builder::new(rows), Builder::new(rows));
        let (mut positions, mut last) = (Vec::with_capacity(rows), None);
        for record in records {
            lines.push(Value::Int(read.batch.records.line(record) as i64));
            // The rows of one record share its text.
            if last.replace(record) != Some(record) {
                texts.push(
                    read.keeps_records.then(|| read.row(record)).as_deref().map_or(Value::Null, Value::Text),
                );
            }
            positions.push(texts.len() as IdxSize - 1);
        }
        let sheet = place.sheet.as_deref().map_or(Value::Null, Value::Text);
        vec![
            Builder::repeat(Value::Text(&place.file), rows),
            Builder::repeat(sheet, rows),
            lines.finish(),
            texts.finish().take_slice(&positions).expect("each position is that of a text"),
        ]
    }
}
