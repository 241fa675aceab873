//! Cuts a columnar file's row groups, however large or small, into chunks of ordinary size.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use polars_arrow::array::Array;
use polars_arrow::datatypes::Field as ArrowField;

use super::damage::guarded;
use super::values;
use crate::format::input::Input;
use crate::format::source::{Batch, Chunk, Numbered, Place, Source, SourceRequest};
use crate::format::table::unique_names;
use crate::limits;
use crate::value::{Builder, Field};

/// A batch ends early where one column's text passes this. A file's size says little about that, since a
/// dictionary stores a long value once.
const COLUMN_BYTES: usize = 4 << 20;

/// A file's columns.
pub struct Layout {
    place: Arc<Place>,
    header: Vec<Field>,
    pub columns: Vec<ArrowField>,
    /// The positions of the columns that are read, in rising order.
    pub wanted: Vec<usize>,
}

impl Layout {
    pub fn new(input: &Input, columns: Vec<ArrowField>, request: &SourceRequest) -> Result<Arc<Self>> {
        let (place, count) = (input.place(), columns.len());
        ensure!(
            count <= limits::FIELDS,
            "{place} has {count} fields, which is over the limit of {}",
            limits::FIELDS
        );
        let mut names: Vec<_> = columns.iter().map(|column| column.name.to_string()).collect();
        if names.iter().collect::<HashSet<_>>().len() < count {
            names = unique_names(&names);
        }
        let field = |(name, column): (String, &ArrowField)| {
            let ty = values::type_of(&column.dtype, 0)
                .with_context(|| format!("{place}: cannot read `{name}`"))?;
            Ok(Field::new(name, ty))
        };
        let header: Vec<_> = names.into_iter().zip(&columns).map(field).collect::<Result<_>>()?;
        let wanted =
            (0..count).filter(|at| request.keeps_records || request.wants(&header[*at].name)).collect();
        Ok(Arc::new(Layout { place, header, columns, wanted }))
    }
}

type Decode = Box<dyn FnOnce() -> Result<Box<dyn Array>> + Send>;

/// Consecutive rows of one column. The first worker that needs them decodes them for all.
pub struct Run {
    rows: usize,
    decode: Mutex<Option<Decode>>,
    array: OnceLock<Result<Box<dyn Array>, String>>,
}

impl Run {
    pub fn new(rows: usize, decode: impl FnOnce() -> Result<Box<dyn Array>> + Send + 'static) -> Arc<Run> {
        Arc::new(Run { rows, decode: Mutex::new(Some(Box::new(decode))), array: OnceLock::new() })
    }

    /// Decodes the rows, unless another worker has begun to.
    fn start(&self) {
        let Some(decode) = self.decode.lock().ok().and_then(|mut decode| decode.take()) else { return };
        let array = guarded(|| {
            let array = decode()?;
            ensure!(array.len() == self.rows, "it is damaged: values are missing or left over");
            Ok(array)
        });
        _ = self.array.set(array.map_err(|error| format!("{error:#}")));
    }

    fn array(&self) -> Result<&dyn Array> {
        self.array.wait().as_deref().map_err(|message| anyhow!("{message}"))
    }
}

/// A row group or a record batch.
pub struct Group {
    pub rows: usize,
    /// Roughly what the wanted columns take as values.
    pub value_bytes: usize,
    /// What the group adds to the progress.
    pub stored_bytes: u64,
    /// The runs of each wanted column.
    pub runs: Vec<Vec<Arc<Run>>>,
}

/// Some rows of a run.
type Piece = (Arc<Run>, Range<usize>);

/// Rows that wait to be read: the pieces of each wanted column.
struct Pieces(Vec<VecDeque<Piece>>);

impl Pieces {
    fn take(&mut self, rows: usize) -> Pieces {
        let take = |pieces: &mut VecDeque<Piece>| {
            let (mut taken, mut wanted) = (VecDeque::new(), rows);
            while let Some((run, range)) = pieces.front_mut().filter(|_| wanted > 0) {
                let end = range.end.min(range.start + wanted);
                taken.push_back((run.clone(), range.start..end));
                (wanted, range.start) = (wanted - (end - range.start), end);
                if range.start == range.end {
                    pieces.pop_front();
                }
            }
            taken
        };
        Pieces(self.0.iter_mut().map(take).collect())
    }
}

struct Grouped<G> {
    layout: Arc<Layout>,
    request: SourceRequest,
    groups: G,
    /// The number of the next row, from 1.
    row: u64,
    waiting: Pieces,
    /// What is left of the groups in `waiting`.
    rows: usize,
    value_bytes: usize,
    stored_bytes: u64,
}

/// `groups` is asked for no more once it has given an error or `None`.
pub fn source(
    layout: Arc<Layout>,
    request: &SourceRequest,
    groups: impl Iterator<Item = Result<Group>> + Send + 'static,
) -> Box<dyn Source> {
    let waiting = Pieces(vec![VecDeque::new(); layout.wanted.len()]);
    let (request, groups) = (request.clone(), groups.fuse());
    Box::new(Grouped { layout, request, groups, row: 1, waiting, rows: 0, value_bytes: 0, stored_bytes: 0 })
}

impl<G: Iterator<Item = Result<Group>> + Send> Source for Grouped<G> {
    fn header(&self) -> Option<&[Field]> {
        Some(&self.layout.header)
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        let budget = self.request.chunk_bytes;
        while self.rows == 0 || self.value_bytes < budget {
            let group = guarded(|| self.groups.next().transpose()).with_context(|| {
                format!("cannot read {} from row {} on", self.layout.place, self.row + self.rows as u64)
            })?;
            let Some(group) = group else { break };
            for (pieces, runs) in self.waiting.0.iter_mut().zip(group.runs) {
                pieces.extend(runs.into_iter().map(|run| (run.clone(), 0..run.rows)));
            }
            self.rows += group.rows;
            // A row costs the engine something even if none of its columns is read.
            self.value_bytes += group.value_bytes.max(group.rows.saturating_mul(32));
            self.stored_bytes += group.stored_bytes;
        }
        if self.rows == 0 {
            return Ok(None);
        }
        let rows = (budget / (self.value_bytes / self.rows).max(1)).clamp(1, self.rows);
        let share = |total: u64| (u128::from(total) * rows as u128 / self.rows as u128) as u64;
        let stored = share(self.stored_bytes);
        self.value_bytes -= share(self.value_bytes as u64) as usize;
        self.stored_bytes -= stored;
        self.request.progress.done.fetch_add(stored, Relaxed);
        let chunk =
            Slice { layout: self.layout.clone(), row: self.row, rows, pieces: self.waiting.take(rows) };
        (self.row, self.rows) = (self.row + rows as u64, self.rows - rows);
        Ok(Some(Box::new(chunk)))
    }
}

struct Slice {
    layout: Arc<Layout>,
    row: u64,
    rows: usize,
    pieces: Pieces,
}

impl Slice {
    /// The first `rows` values of a column, or fewer if they are long.
    fn values(&self, column: usize, pieces: &VecDeque<Piece>, rows: usize) -> Result<Builder> {
        let (mut values, mut scratch, mut bytes) = (Builder::new(rows), String::new(), 0);
        for (run, range) in pieces {
            let reader = values::reader(run.array()?, &self.layout.columns[column].dtype)?;
            for row in range.clone().take(rows - values.len()) {
                let value = reader.get(row, &mut scratch);
                let length = value.ready_text().map_or(0, str::len);
                ensure!(
                    length <= limits::RECORD_BYTES,
                    "a value is over the limit of {} MiB",
                    limits::RECORD_BYTES >> 20
                );
                values.push(value);
                bytes += length;
                if bytes > COLUMN_BYTES {
                    return Ok(values);
                }
            }
        }
        Ok(values)
    }
}

impl Chunk for Slice {
    fn decode(mut self: Box<Self>) -> Result<Batch> {
        // Workers that need the same runs share the decoding, and wait for each other only afterwards.
        self.pieces.0.iter().flatten().for_each(|(run, _)| run.start());
        let Layout { place, header, wanted, .. } = &*self.layout.clone();
        let (mut rows, mut built) = (self.rows, Vec::new());
        for (&column, pieces) in wanted.iter().zip(&self.pieces.0) {
            let values = guarded(|| self.values(column, pieces, rows)).with_context(|| {
                format!("cannot read `{}` of {place} from row {} on", header[column].name, self.row)
            })?;
            rows = values.len();
            built.push(values);
        }
        let mut columns: Vec<_> = header.iter().map(|field| (field.name.clone(), None)).collect();
        for (&column, mut values) in wanted.iter().zip(built) {
            values.truncate(rows);
            columns[column].1 = Some(values.finish());
        }
        let mut batch = Batch::new(place.clone(), rows, columns, Numbered(self.row));
        if rows < self.rows {
            self.pieces.take(rows);
            (self.row, self.rows) = (self.row + rows as u64, self.rows - rows);
            batch.rest = Some(self);
        }
        Ok(batch)
    }
}
