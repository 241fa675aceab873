//! Writes Parquet. Each batch becomes pages on its own worker, and pages are gathered into row groups.
//!
//! Polars' file writer is not used: it keeps a record of every page until the end, and it merges the
//! statistics of negative decimals wrongly.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use polars_arrow::datatypes::{ArrowDataType, ArrowSchema};
use polars_parquet::parquet::metadata::{ColumnDescriptor, SchemaDescriptor};
use polars_parquet::parquet::write::{FileWriter, Version, WriteOptions};
use polars_parquet::write::{schema_to_metadata_key, to_parquet_schema};
use polars_parquet_format::thrift::protocol::TCompactOutputProtocol;
use polars_parquet_format::{ColumnChunk, ColumnMetaData, CompressionCodec, RowGroup};

use super::MAGIC;
use super::pages::{Dictionary, Packer, Pages, Texts};
use super::statistics::Statistics;
use crate::format::arrow::arrays;
use crate::format::options::DestinationOptions;
use crate::format::output::Output;
use crate::format::sink::{Refusal, Rows, Sink, SinkRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::value::grouping::Groups;
use crate::value::{Builder, Cells, Field, Value};

/// A row group ends at this many rows, or when it takes this much memory.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_BYTES: usize = 24 << 20;
const DICTIONARY_BYTES: usize = 1 << 20;
/// What an entry of a dictionary takes in memory besides its text.
const ENTRY_BYTES: usize = 48;

struct ParquetSink {
    schema: Arc<ArrowSchema>,
    parquet_schema: SchemaDescriptor,
    /// Workers first agree on dictionaries and on where row groups end, and later append their pages.
    group: Turnstile<OpenGroup>,
    file: Turnstile<File>,
}

pub fn create(options: &DestinationOptions, request: &SinkRequest) -> Result<Box<dyn Sink>> {
    let schema = arrays::schema(&request.fields);
    let parquet_schema = to_parquet_schema(&schema)?;
    let leaves = parquet_schema.columns().len();
    let mut output = Output::create(&options.file)?;
    output.write_all(MAGIC)?;
    let pages = (0..leaves).map(|_| Pages::default()).collect();
    let file = File { output, offset: MAGIC.len(), pages, rows: 0, groups: Vec::new() };
    let group = Turnstile::new(OpenGroup::new(leaves));
    Ok(Box::new(ParquetSink { schema, parquet_schema, group, file: Turnstile::new(file) }))
}

/// One batch of a primitive column.
enum Leaf {
    Done(Pages),
    /// Text that repeats itself, and so waits for the row group's dictionary.
    Repeating(Texts, Groups),
}

struct OpenGroup {
    rows: usize,
    bytes: usize,
    /// For each leaf, its dictionary and the room left in that.
    dictionaries: Vec<(Dictionary, usize)>,
}

impl OpenGroup {
    fn new(leaves: usize) -> Self {
        OpenGroup { rows: 0, bytes: 0, dictionaries: vec![(Dictionary::default(), DICTIONARY_BYTES); leaves] }
    }

    /// Counts a leaf in, and gives the dictionary's entry for each of its distinct texts, if it is to use that.
    fn admit(&mut self, at: usize, leaf: &Leaf) -> Option<Vec<u32>> {
        let (dictionary, room) = &mut self.dictionaries[at];
        match leaf {
            Leaf::Repeating(texts, indexed) if *room > 0 && !indexed.new.is_empty() => {
                self.bytes += 2 * indexed.of_row.len();
                let mut entry = |text: &str| {
                    dictionary.get_index_of(text).unwrap_or_else(|| {
                        *room = room.saturating_sub(text.len() + ENTRY_BYTES);
                        self.bytes += text.len() + ENTRY_BYTES;
                        dictionary.insert_full(text.into()).0
                    })
                };
                return Some(texts.distinct(indexed).map(|text| entry(text) as u32).collect());
            }
            Leaf::Repeating(texts, _) => self.bytes += texts.bytes(),
            Leaf::Done(pages) => self.bytes += pages.bytes.len(),
        }
        // Some readers expect no page with a dictionary after one without.
        *room = 0;
        None
    }

    /// The dictionary page of each leaf, which is empty if it has no dictionary.
    fn dictionary_pages(&self, packer: &mut Packer) -> Result<Vec<Pages>> {
        self.dictionaries.iter().map(|(dictionary, _)| packer.dictionary(dictionary)).collect()
    }
}

impl ParquetSink {
    fn encode(&self, rows: &Rows, packer: &mut Packer) -> Result<Vec<Leaf>> {
        let mut leaves = Vec::new();
        let columns = self.schema.iter_values().zip(self.parquet_schema.fields());
        for (values, (column, parquet_column)) in rows.columns.iter().zip(columns) {
            if column.dtype != ArrowDataType::LargeUtf8 {
                let pages = packer.array(arrays::array(values, column)?, parquet_column)?;
                leaves.extend(pages.into_iter().map(Leaf::Done));
                continue;
            }
            let texts = Texts::of(values);
            leaves.push(match texts.indexed() {
                Some(indexed) => Leaf::Repeating(texts, indexed),
                None => Leaf::Done(packer.plain_texts(&texts)?),
            });
        }
        Ok(leaves)
    }

    /// The rows, with nothing but text and nulls in the columns that are text.
    fn spelled_out(&self, rows: &Rows) -> Rows {
        let (mut rows, mut scratch) = (rows.clone(), String::new());
        for (column, field) in rows.columns.iter_mut().zip(self.schema.iter_values()) {
            let cells = Cells::of(column);
            if field.dtype == ArrowDataType::LargeUtf8 && !column.dtype().is_string() {
                let mut texts = Builder::following(cells.len(), &cells);
                cells.for_each(|_, value| {
                    texts.push(if value.is_null() {
                        Value::Null
                    } else {
                        Value::Text(value.text_in(&mut scratch))
                    });
                });
                *column = texts.finish();
            }
        }
        rows
    }
}

impl Sink for ParquetSink {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let (rows, mut packer) = (self.spelled_out(rows), Packer::new()?);
        let leaves = if rows.len > 0 { self.encode(&rows, &mut packer)? } else { Vec::new() };

        let mut group = self.group.enter(turn)?;
        let entries: Vec<_> = leaves.iter().enumerate().map(|(at, leaf)| group.admit(at, leaf)).collect();
        group.rows += rows.len;
        let full = (group.rows >= GROUP_ROWS || group.bytes >= GROUP_BYTES)
            .then(|| std::mem::replace(&mut *group, OpenGroup::new(leaves.len())));
        drop(group);

        let pack = |leaf_and_entries| match leaf_and_entries {
            (Leaf::Done(pages), _) => Ok(pages),
            (Leaf::Repeating(texts, _), None::<Vec<u32>>) => packer.plain_texts(&texts),
            (Leaf::Repeating(texts, indexed), Some(entries)) => {
                packer.indexed_texts(&texts, &indexed, &entries)
            }
        };
        let pages: Vec<_> = leaves.into_iter().zip(entries).map(pack).collect::<Result<_>>()?;
        let dictionaries = full.map(|group| group.dictionary_pages(&mut packer)).transpose()?;

        let mut file = self.file.enter(turn)?;
        file.rows += rows.len;
        file.pages.iter_mut().zip(pages).for_each(|(gathered, pages)| gathered.append(pages));
        if let Some(dictionaries) = dictionaries {
            file.end_group(dictionaries, self.parquet_schema.columns())?;
        }
        Ok(Vec::new())
    }

    fn finish(&mut self, _: &Arc<[Field]>) -> Result<u64> {
        let file = self.file.get_mut();
        if file.rows > 0 {
            let dictionaries = self.group.get_mut().dictionary_pages(&mut Packer::new()?)?;
            file.end_group(dictionaries, self.parquet_schema.columns())?;
        }
        // The footer of a file without rows has everything else.
        let options = WriteOptions { write_statistics: false, version: Version::V2 };
        let author = format!("colander version {}", env!("CARGO_PKG_VERSION"));
        let mut empty = FileWriter::new(std::io::sink(), self.parquet_schema.clone(), options, Some(author));
        empty.end(Some(vec![schema_to_metadata_key(&self.schema)]))?;
        let mut footer = empty.into_inner_and_metadata().1;
        footer.row_groups = std::mem::take(&mut file.groups);
        footer.num_rows = footer.row_groups.iter().map(|group| group.num_rows).sum();
        let mut bytes = Vec::new();
        footer.write_to_out_protocol(&mut TCompactOutputProtocol::new(&mut bytes))?;
        bytes.extend(u32::try_from(bytes.len())?.to_le_bytes());
        bytes.extend(MAGIC);
        file.output.write_all(&bytes)?;
        file.output.finish().map(|()| 0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.file.into_inner().output.commit()
    }
}

struct File {
    output: Output,
    offset: usize,
    /// The pages of each leaf, and the rows, of the row group that is not yet written.
    pages: Vec<Pages>,
    rows: usize,
    groups: Vec<RowGroup>,
}

impl File {
    fn end_group(&mut self, dictionaries: Vec<Pages>, leaves: &[ColumnDescriptor]) -> Result<()> {
        let (start, mut unpacked_bytes, mut columns) = (self.offset, 0, Vec::new());
        for ((mut chunk, pages), leaf) in dictionaries.into_iter().zip(&mut self.pages).zip(leaves) {
            let (offset, data_offset) = (self.offset as i64, (self.offset + chunk.bytes.len()) as i64);
            chunk.append(std::mem::take(pages));
            self.output.write_all(&chunk.bytes)?;
            self.offset += chunk.bytes.len();
            unpacked_bytes += chunk.unpacked_bytes;
            let (physical_type, _) = leaf.descriptor.primitive_type.physical_type.into();
            let metadata = ColumnMetaData {
                type_: physical_type,
                encodings: chunk.encodings,
                path_in_schema: leaf.path_in_schema.iter().map(ToString::to_string).collect(),
                codec: CompressionCodec::ZSTD,
                num_values: chunk.values as i64,
                total_uncompressed_size: chunk.unpacked_bytes as i64,
                total_compressed_size: chunk.bytes.len() as i64,
                key_value_metadata: None,
                data_page_offset: data_offset,
                index_page_offset: None,
                dictionary_page_offset: (offset < data_offset).then_some(offset),
                statistics: chunk.statistics.map(Statistics::into_footer),
                encoding_stats: None,
                bloom_filter_offset: None,
                bloom_filter_length: None,
                size_statistics: None,
            };
            columns.push(ColumnChunk::new(None, 0, metadata, None, None, None, None, None, None));
        }
        let (rows, size) = (std::mem::take(&mut self.rows) as i64, (self.offset - start) as i64);
        self.groups.push(RowGroup::new(columns, unpacked_bytes as i64, rows, None, start as i64, size, None));
        Ok(())
    }
}
