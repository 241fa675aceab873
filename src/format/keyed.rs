//! Collects records that name their own fields, as those of JSON, YAML and XML do, into columns.

use std::sync::Arc;

use indexmap::IndexMap;
use polars::prelude::Column;

use super::source::SourceRequest;
use crate::limits;
use crate::value::{Builder, SharedText, Value, scan};

pub struct KeyedColumns<'a> {
    request: &'a SourceRequest,
    text: SharedText,
    expected_rows: usize,
    fields: IndexMap<Arc<str>, Slot, foldhash::fast::RandomState>,
    /// How many fields there were when the current record began.
    known: usize,
    built: usize,
    /// Records mostly repeat one order of keys, so the key after the last one is tried first.
    next: usize,
    rows: usize,
}

struct Slot {
    values: Option<Builder>,
    /// The rows up to the last one that had this key.
    filled: usize,
}

/// Why a record cannot take a key.
pub enum KeyError {
    Repeated,
    TooMany,
}

impl KeyError {
    pub fn reason(&self, key: &str) -> String {
        match self {
            KeyError::Repeated => format!("the key {} appears twice", Value::Text(key).shown()),
            KeyError::TooMany => format!("there are more fields than the limit of {}", limits::FIELDS),
        }
    }
}

impl<'a> KeyedColumns<'a> {
    /// Values that lie within `text` are not copied.
    pub fn new(request: &'a SourceRequest, text: SharedText, expected_rows: usize) -> Self {
        KeyedColumns {
            request,
            text,
            expected_rows,
            fields: IndexMap::default(),
            known: 0,
            built: 0,
            next: 0,
            rows: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether the batch should end here, and leave the rest of its chunk to another.
    pub fn is_full(&self) -> bool {
        self.rows * self.built >= limits::BATCH_CELLS
    }

    /// Gives the current record this key. If the job reads it, exactly one value must then be pushed.
    #[inline(always)]
    pub fn field(&mut self, key: &str) -> Result<Option<&mut Builder>, KeyError> {
        let expected = self.fields.get_index(self.next);
        if !expected.is_some_and(|(expected, _)| scan::same(expected.as_bytes(), key.as_bytes())) {
            self.next = self.find_or_add(key)?;
        }
        let slot = &mut self.fields[self.next];
        self.next += 1;
        if slot.filled > self.rows {
            return Err(KeyError::Repeated);
        }
        slot.filled = self.rows + 1;
        if let Some(values) = &mut slot.values {
            values.pad(self.rows, Value::Missing);
        }
        Ok(slot.values.as_mut())
    }

    fn find_or_add(&mut self, key: &str) -> Result<usize, KeyError> {
        if let Some(index) = self.fields.get_index_of(key) {
            return Ok(index);
        }
        if self.fields.len() >= limits::FIELDS {
            return Err(KeyError::TooMany);
        }
        let capacity = self.expected_rows.min(limits::BATCH_CELLS / 16 / (self.built / 16 + 1).pow(2));
        let values = self.request.wants(key).then(|| Builder::sharing(capacity, &self.text));
        self.built += usize::from(values.is_some());
        Ok(self.fields.insert_full(key.into(), Slot { values, filled: 0 }).0)
    }

    #[inline]
    pub fn end_record(&mut self) {
        (self.rows, self.known, self.next) = (self.rows + 1, self.fields.len(), 0);
    }

    /// Takes back the current record, and the keys that only it had.
    pub fn drop_record(&mut self) {
        self.fields.truncate(self.known);
        for slot in self.fields.values_mut() {
            slot.filled = slot.filled.min(self.rows);
            slot.values.iter_mut().for_each(|values| values.truncate(self.rows));
        }
        self.built = self.fields.values().filter(|slot| slot.values.is_some()).count();
        self.next = 0;
    }

    pub fn finish(self) -> Vec<(Arc<str>, Option<Column>)> {
        let column = |mut values: Builder| {
            values.pad(self.rows, Value::Missing);
            values.finish()
        };
        self.fields.into_iter().map(|(name, slot)| (name, slot.values.map(column))).collect()
    }
}
