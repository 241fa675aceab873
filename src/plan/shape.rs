//! The last changes before a destination: nesting dotted names, and the order of the fields.

use std::sync::Arc;

use indexmap::IndexMap;
use polars::prelude::Column;

use crate::format::sink::Rows;
use crate::job::Destination;
use crate::limits;
use crate::settings::Diagnostic;
use crate::value::{Builder, Cells, Field, Type, Value, json};

pub struct Shape {
    pub fields: Arc<[Field]>,
    /// `None` where nothing changes.
    parts: Option<Members>,
}

type Members = IndexMap<Arc<str>, Part>;

enum Part {
    /// The field at this position.
    Leaf(usize),
    Object(Members),
}

impl Shape {
    pub fn new(fields: &Arc<[Field]>, destination: &Destination) -> Result<Shape, Diagnostic> {
        if !destination.nest && !destination.alphabetical {
            return Ok(Shape { fields: fields.clone(), parts: None });
        }
        let mut parts = Members::new();
        for (index, field) in fields.iter().enumerate() {
            let nests = destination.nest && field.name.split('.').all(|key| !key.is_empty());
            let keys: Vec<_> = if nests { field.name.split('.').collect() } else { vec![&field.name] };
            if keys.len() > limits::NESTING {
                return Err(Diagnostic::new(format!(
                    "a field's name nests past the limit of {}",
                    limits::NESTING
                )));
            }
            insert(&mut parts, &keys, index).ok_or_else(|| {
                Diagnostic::new(format!(
                    "`nest` cannot place `{}`: a field is both a value and an object",
                    field.name
                ))
            })?;
        }
        if destination.alphabetical {
            parts.sort_keys();
        }
        Ok(Shape { fields: fields_of(&parts, fields), parts: Some(parts) })
    }

    pub fn apply(&self, rows: Rows) -> Rows {
        let Some(parts) = &self.parts else { return rows };
        let columns = parts.values().map(|part| column_of(part, &rows)).collect();
        Rows { fields: self.fields.clone(), columns, len: rows.len }
    }
}

fn insert(members: &mut Members, keys: &[&str], index: usize) -> Option<()> {
    match keys {
        [key] => members.insert((*key).into(), Part::Leaf(index)).is_none().then_some(()),
        [key, rest @ ..] => {
            match members.entry((*key).into()).or_insert_with(|| Part::Object(Members::new())) {
                Part::Object(inner) => insert(inner, rest, index),
                Part::Leaf(_) => None,
            }
        }
        [] => None,
    }
}

fn fields_of(members: &Members, leaves: &[Field]) -> Arc<[Field]> {
    let ty = |part: &Part| match part {
        Part::Leaf(index) => leaves[*index].ty.clone(),
        Part::Object(inner) => Type::Object(fields_of(inner, leaves)),
    };
    members.iter().map(|(name, part)| Field::new(name.clone(), ty(part))).collect()
}

/// An object none of whose members a record has is missing too.
fn column_of(part: &Part, rows: &Rows) -> Column {
    let members = match part {
        Part::Leaf(index) => return rows.columns[*index].clone(),
        Part::Object(members) => members,
    };
    let columns: Vec<_> = members.values().map(|part| column_of(part, rows)).collect();
    let cells: Vec<_> = members.keys().zip(columns.iter().map(Cells::of)).collect();
    let (mut objects, mut object) = (Builder::new(rows.len), String::new());
    for row in 0..rows.len {
        "{".clone_into(&mut object);
        let present = cells
            .iter()
            .map(|(key, cells)| (key, cells.get(row)))
            .filter(|(_, value)| *value != Value::Missing);
        present.for_each(|(key, value)| json::write_member(key, value, &mut object));
        object.push('}');
        objects.push(if object == "{}" { Value::Missing } else { Value::Object(&object) });
    }
    objects.finish()
}
