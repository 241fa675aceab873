//! Reads a Parquet file a few pages at a time, so that a row group need not fit in memory.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use polars_arrow::array::Array;
use polars_arrow::datatypes::Field;
use polars_parquet::parquet::encoding::hybrid_rle::HybridRleDecoder;
use polars_parquet::parquet::page::split_buffer;
use polars_parquet::parquet::read::levels::get_bit_width;
use polars_parquet::parquet::read::{BasicDecompressor, PageMetaData, PageReader, read_metadata};
use polars_parquet::read::{
    ColumnChunkMetadata, PhysicalType, RowGroupMetadata, column_iter_to_arrays, n_columns,
};
use polars_parquet_format::PageHeader;
use polars_parquet_format::thrift::protocol::TCompactInputProtocol;

use super::{MAGIC, schema};
use crate::format::arrow::chunks::{self, Group, Layout, Run};
use crate::format::arrow::damage::{Ends, cut_off, guarded};
use crate::format::input::Input;
use crate::format::source::{Source, SourceRequest};

/// What a decoded value takes besides its text.
const VALUE_BYTES: usize = 16;
/// A column is decoded in runs of at least this size, where its pages allow.
const RUN_BYTES: usize = 1 << 17;
/// Above this size, it pays to unpack a list's pages once more just to count their rows.
const LONG_LIST_BYTES: usize = 8 << 20;

pub fn open(input: Input, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let mut file = input.file()?;
    let ends = Ends::of(&mut file)?;
    if ends.tail.ends_with(b"PARE") {
        bail!("{} is encrypted; save a copy without encryption", input.name());
    } else if !ends.head.starts_with(MAGIC) {
        return Err(ends.mislabelled(&input, "a Parquet file"));
    } else if !ends.tail.ends_with(MAGIC) {
        return Err(cut_off(input.name()));
    }
    let (metadata, columns) = guarded(|| {
        let metadata = read_metadata(&mut file)?;
        let rows: usize = metadata.row_groups.iter().map(RowGroupMetadata::num_rows).sum();
        // Some writers leave the total at 0.
        ensure!([0, rows].contains(&metadata.num_rows), "it is damaged: its counts of rows disagree");
        let columns = schema::columns(&metadata)?;
        Ok((metadata, columns))
    })
    .with_context(|| format!("cannot read the footer of {}", input.name()))?;
    let layout = Layout::new(&input, columns, request)?;
    let mut starts = vec![0];
    layout.columns.iter().for_each(|column| starts.push(starts[starts.len() - 1] + n_columns(&column.dtype)));
    let wanted: Vec<_> = (layout.wanted.iter())
        .map(|&at| (Arc::new(schema::stored(&layout.columns[at])), starts[at]..starts[at + 1]))
        .collect();
    let file = Arc::new(Shared { file: Mutex::new(BufReader::with_capacity(1024, file)), size: ends.size });
    let groups = metadata.row_groups.into_iter().filter(|group| group.num_rows() > 0).map(move |group| {
        let (rows, mut value_bytes, mut runs) = (group.num_rows(), 0, Vec::new());
        for (column, leaves) in &wanted {
            let leaves =
                group.parquet_columns()[leaves.clone()].iter().map(|chunk| Leaf::scan(&file, chunk, rows));
            let leaves: Vec<_> =
                leaves.collect::<Result<_>>().with_context(|| format!("in `{}`", column.name))?;
            value_bytes += leaves.iter().map(|leaf| leaf.value_bytes).sum::<usize>();
            runs.push(cut_into_runs(column, leaves.into(), rows));
        }
        Ok(Group { rows, value_bytes, stored_bytes: group.compressed_size() as u64, runs })
    });
    Ok(chunks::source(layout, request, groups))
}

struct Shared {
    file: Mutex<BufReader<File>>,
    size: u64,
}

impl Shared {
    fn at(&self, offset: u64) -> Result<MutexGuard<'_, BufReader<File>>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn append(&self, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + (range.end - range.start) as usize, 0);
        Ok(self.at(range.start)?.read_exact(&mut out[start..])?)
    }
}

/// A place in a leaf where a page and a row begin together, with all that lies before it.
#[derive(Clone, Copy, Default)]
struct Boundary {
    offset: u64,
    rows: usize,
    values: usize,
    bytes: usize,
}

/// The pages of one primitive column in one row group. A nested column has a leaf for each primitive in it.
struct Leaf {
    file: Arc<Shared>,
    pages: PageMetaData,
    dictionary: Range<u64>,
    dictionary_bytes: usize,
    /// From the start of the first data page to the end of the last.
    boundaries: Vec<Boundary>,
    value_bytes: usize,
}

impl Leaf {
    /// Goes over the page headers. Their sizes are checked here, as the decoder allocates what they say.
    fn scan(file: &Arc<Shared>, chunk: &ColumnChunkMetadata, rows: usize) -> Result<Leaf> {
        const DAMAGED: &str = "it is damaged: its pages are not what its footer says";
        let mut leaf = Leaf {
            file: file.clone(),
            pages: chunk.into(),
            dictionary: 0..0,
            dictionary_bytes: 0,
            boundaries: Vec::new(),
            value_bytes: 0,
        };
        let (values, repeats) =
            (usize::try_from(chunk.num_values())?, leaf.pages.descriptor.max_rep_level > 0);
        let stated_bytes = usize::try_from(chunk.uncompressed_size())?;
        let counts_rows = stated_bytes.saturating_add(values.saturating_mul(VALUE_BYTES)) > LONG_LIST_BYTES;
        let mut at = Boundary { offset: leaf.pages.column_start, ..Boundary::default() };
        let mut entry_bytes = 0;
        while at.values < values {
            let mut reader = file.at(at.offset)?;
            let header =
                PageHeader::read_from_in_protocol(&mut TCompactInputProtocol::new(&mut *reader, 1 << 28));
            let header = header.ok().context(DAMAGED)?;
            let size = |size: i32| usize::try_from(size).ok().context(DAMAGED);
            let page = at.offset..reader.stream_position()? + size(header.compressed_page_size)? as u64;
            drop(reader);
            let bytes = size(header.uncompressed_page_size)?;
            ensure!(page.end <= file.size, DAMAGED);
            let (count, page_rows) = match (header.data_page_header, header.data_page_header_v2) {
                (Some(header), _) => (size(header.num_values)?, None),
                (_, Some(header)) => (size(header.num_values)?, Some(size(header.num_rows)?)),
                _ => {
                    let entries = header.dictionary_page_header.filter(|_| leaf.boundaries.is_empty());
                    let entries = size(entries.context(DAMAGED)?.num_values)?;
                    ensure!(entries <= bytes.saturating_mul(8), DAMAGED);
                    (at.offset, leaf.dictionary, leaf.dictionary_bytes) = (page.end, page, bytes);
                    entry_bytes = bytes / entries.max(1);
                    continue;
                }
            };
            let (page_rows, begins_row) = match page_rows {
                _ if !repeats => (count, true),
                Some(page_rows) => (page_rows, true),
                None if counts_rows && count > 0 => leaf.count_rows(page.clone(), count)?,
                None => (0, false),
            };
            if leaf.boundaries.is_empty() || (begins_row && page_rows > 0) {
                leaf.boundaries.push(at);
            }
            let bytes = at.bytes + bytes + count * VALUE_BYTES;
            at = Boundary { offset: page.end, rows: at.rows + page_rows, values: at.values + count, bytes };
        }
        ensure!(at.values == values && if repeats { values >= rows } else { values == rows }, DAMAGED);
        ensure!(at.rows == rows || at.rows == 0, DAMAGED);
        leaf.boundaries.push(Boundary { rows, ..at });
        leaf.value_bytes = at.bytes + values * entry_bytes;
        Ok(leaf)
    }

    /// How many rows begin in a page of a list, and whether its first value begins one.
    fn count_rows(&self, page: Range<u64>, values: usize) -> Result<(usize, bool)> {
        let mut pages = self.open([page], values)?;
        let page = pages.next().context("a page is missing")??.decompress(&mut pages)?;
        let width = get_bit_width(self.pages.descriptor.max_rep_level);
        let levels = HybridRleDecoder::new(split_buffer(&page)?.rep, width, values).collect()?;
        Ok((levels.iter().filter(|level| **level == 0).count(), levels.first() == Some(&0)))
    }

    fn open(&self, ranges: impl IntoIterator<Item = Range<u64>>, values: usize) -> Result<BasicDecompressor> {
        let mut bytes = Vec::new();
        ranges.into_iter().try_for_each(|range| self.file.append(range, &mut bytes))?;
        let pages = PageMetaData { num_values: values as i64, ..self.pages.clone() };
        let reader = PageReader::new_with_page_meta(Cursor::new(bytes.into()), pages, Vec::new(), usize::MAX);
        Ok(BasicDecompressor::new(reader, Vec::new()))
    }

    fn boundary(&self, rows: usize) -> Option<Boundary> {
        let at = self.boundaries.partition_point(|boundary| boundary.rows < rows);
        self.boundaries.get(at).copied().filter(|boundary| boundary.rows == rows)
    }
}

/// Cuts a column where all of its leaves begin a page.
fn cut_into_runs(column: &Arc<Field>, leaves: Arc<[Leaf]>, rows: usize) -> Vec<Arc<Run>> {
    // Each run decodes the dictionary anew, and so must be worth it.
    let least_bytes = RUN_BYTES.max(leaves.iter().map(|leaf| 2 * leaf.dictionary_bytes).sum());
    let common = |rows: usize| leaves.iter().map(|leaf| leaf.boundary(rows)).collect::<Option<Vec<_>>>();
    let bytes = |boundaries: &[Boundary]| boundaries.iter().map(|boundary| boundary.bytes).sum::<usize>();
    let mut cuts = leaves.iter().take(1).flat_map(|leaf| &leaf.boundaries).filter_map(|cut| common(cut.rows));
    let Some(mut start) = cuts.next() else {
        return vec![Run::new(rows, || bail!("it is a group without members"))];
    };
    let mut runs = Vec::new();
    for end in cuts {
        if end[0].rows == rows || bytes(&end) - bytes(&start) >= least_bytes {
            let (column, leaves, start) =
                (column.clone(), leaves.clone(), std::mem::replace(&mut start, end.clone()));
            runs.push(Run::new(end[0].rows - start[0].rows, move || decode(&column, &leaves, &start, &end)));
        }
    }
    runs
}

fn decode(column: &Field, leaves: &[Leaf], start: &[Boundary], end: &[Boundary]) -> Result<Box<dyn Array>> {
    let (mut pages, mut types) = (Vec::new(), Vec::new());
    for (leaf, (start, end)) in leaves.iter().zip(start.iter().zip(end)) {
        pages
            .push(leaf.open([leaf.dictionary.clone(), start.offset..end.offset], end.values - start.values)?);
        let mut primitive = leaf.pages.descriptor.primitive_type.clone();
        if primitive.physical_type == PhysicalType::Int96 {
            primitive.physical_type = PhysicalType::FixedLenByteArray(12);
        }
        types.push(primitive);
    }
    let (mut arrays, _) = column_iter_to_arrays(pages, types.iter().collect(), column.clone(), None)
        .context("it is damaged, or uses a feature that cannot be read")?;
    match arrays.len() {
        1 => Ok(arrays.remove(0)),
        _ => Ok(polars_arrow::compute::concatenate::concatenate(
            &arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        )?),
    }
}
