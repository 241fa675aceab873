//! Reads several files, or several sheets, as one table whose columns are matched by name.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::source::{Batch, Chunk, Source};
use crate::value::Field;
use crate::{limits, names};

/// Parts past this many are closed once their header is known, and opened again in their turn.
const KEPT_OPEN: usize = 8;

struct Concat<P, F> {
    open: F,
    header: Option<Vec<Field>>,
    findings: Vec<(&'static str, String)>,
    parts: VecDeque<Part<P>>,
}

struct Part<P> {
    name: P,
    source: Option<Box<dyn Source>>,
    /// What the whole table calls each of the part's fields.
    names: Option<Arc<[Arc<str>]>>,
}

/// The `parts` as one source. `open` may be called twice for a part. There must be at least one.
pub fn of<P, F>(parts: Vec<P>, open: F) -> Result<Box<dyn Source>>
where
    P: Send + 'static,
    F: Fn(&P) -> Result<Box<dyn Source>> + Send + 'static,
{
    if let [only] = parts.as_slice() {
        return open(only);
    }
    let mut whole = Concat { open, header: Some(Vec::new()), findings: Vec::new(), parts: VecDeque::new() };
    for (index, name) in parts.into_iter().enumerate() {
        let mut part = Part { name, source: None, names: None };
        if let Some(header) = &mut whole.header {
            let source = (whole.open)(&part.name)?;
            match source.header() {
                Some(fields) => part.names = Some(add_fields(header, fields)?),
                None => whole.header = None,
            }
            if index == 0 {
                whole.findings = source.findings();
            }
            part.source = (index < KEPT_OPEN).then_some(source);
        }
        whole.parts.push_back(part);
    }
    Ok(Box::new(whole))
}

/// Adds a part's new fields to `header`, and gives the name there of each of its fields.
fn add_fields(header: &mut Vec<Field>, fields: &[Field]) -> Result<Arc<[Arc<str>]>> {
    let known = header.len();
    let mut chosen: Vec<Arc<str>> = Vec::with_capacity(fields.len());
    for (index, field) in fields.iter().enumerate() {
        let in_place = header[..known].get(index).is_some_and(|other| other.name == field.name);
        let found = in_place.then_some(index).or_else(|| {
            let at = names::position(header[..known].iter().map(|other| &*other.name), &field.name)?;
            // Two of a part's fields never share a column.
            let name = &header[at].name;
            let taken = chosen.contains(name) || fields.iter().any(|other| other.name == *name);
            (*name == field.name || !taken).then_some(at)
        });
        match found {
            Some(at) => header[at].ty = header[at].ty.union(&field.ty),
            None => header.push(field.clone()),
        }
        chosen.push(header[found.unwrap_or(header.len() - 1)].name.clone());
    }
    anyhow::ensure!(
        header.len() <= limits::FIELDS,
        "together there are more fields than the limit of {}",
        limits::FIELDS
    );
    Ok(chosen.into())
}

impl<P: Send, F: Fn(&P) -> Result<Box<dyn Source>> + Send> Source for Concat<P, F> {
    fn header(&self) -> Option<&[Field]> {
        self.header.as_deref()
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        while let Some(part) = self.parts.front_mut() {
            let source = match &mut part.source {
                Some(source) => source,
                closed => closed.insert((self.open)(&part.name)?),
            };
            if let Some(chunk) = source.next_chunk()? {
                return Ok(Some(Box::new(Renamed { chunk, names: part.names.clone() })));
            }
            self.parts.pop_front();
        }
        Ok(None)
    }

    fn findings(&self) -> Vec<(&'static str, String)> {
        self.findings.clone()
    }
}

struct Renamed {
    chunk: Box<dyn Chunk>,
    names: Option<Arc<[Arc<str>]>>,
}

impl Chunk for Renamed {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let mut batch = self.chunk.decode()?;
        let Some(names) = self.names else { return Ok(batch) };
        let same = |(column, name): (&(Arc<str>, _), &Arc<str>)| names::same_but_for_case(&column.0, name);
        let unchanged =
            batch.columns.len() == names.len() && batch.columns.iter().zip(names.iter()).all(same);
        anyhow::ensure!(unchanged, "{} changed while it was being read", batch.place);
        batch.columns.iter_mut().zip(names.iter()).for_each(|(column, name)| column.0 = name.clone());
        batch.rest =
            batch.rest.map(|chunk| Box::new(Renamed { chunk, names: Some(names) }) as Box<dyn Chunk>);
        Ok(batch)
    }
}
