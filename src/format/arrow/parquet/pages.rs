//! Encodes and compresses one batch of a column as Parquet pages.

use std::hash::{BuildHasher, Hash};

use anyhow::{Context, Result, bail};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use polars::prelude::Column;
use polars_arrow::array::{Array, PrimitiveArray};
use polars_arrow::bitmap::Bitmap;
use polars_parquet::parquet::encoding::hybrid_rle::Encoder;
use polars_parquet::parquet::page::Page;
use polars_parquet::read::n_columns;
use polars_parquet::write::{
    self, CompressionOptions, ParquetType, StatisticsOptions, Version, WriteOptions,
};
use polars_parquet_format::thrift::protocol::TCompactOutputProtocol;
use polars_parquet_format::{DataPageHeader, DictionaryPageHeader, Encoding, PageHeader, PageType};

use super::statistics::{Statistics, TextBounds};
use crate::value::grouping::Groups;
use crate::value::{Cells, TextOut};

/// The levels below 1 are hardly faster, and make the file a third larger.
const ZSTD_LEVEL: i32 = 1;
/// How many values are looked at to tell whether a column repeats itself.
const SAMPLE: usize = 512;

/// Finished pages of one primitive column.
#[derive(Default)]
pub struct Pages {
    pub bytes: Vec<u8>,
    pub unpacked_bytes: usize,
    pub values: usize,
    pub encodings: Vec<Encoding>,
    /// There are none within lists and objects.
    pub statistics: Option<Statistics>,
}

impl Pages {
    pub fn append(&mut self, more: Pages) {
        self.bytes.extend(more.bytes);
        self.unpacked_bytes += more.unpacked_bytes;
        self.values += more.values;
        self.encodings.extend(more.encodings);
        self.encodings.sort();
        self.encodings.dedup();
        if let Some(statistics) = more.statistics {
            self.statistics.get_or_insert_default().merge(statistics);
        }
    }
}

/// A batch of a text column.
pub struct Texts {
    /// Without the nulls.
    values: Column,
    rows: usize,
    validity: Option<Bitmap>,
}

impl Texts {
    /// The column holds nothing but text and nulls.
    pub fn of(column: &Column) -> Self {
        let validity = column.rechunk_validity().filter(|_| column.has_nulls());
        Texts { values: column.drop_nulls(), rows: column.len(), validity }
    }

    /// Groups equal texts, unless nearly all differ.
    pub fn indexed(&self) -> Option<Groups> {
        let cells = Cells::of(&self.values);
        let texts = (0..cells.len()).map(|row| cells.get(row).ready_text());
        let repeats = cells.len() <= SAMPLE || distinct_in_sample(texts) <= SAMPLE * 15 / 16;
        repeats.then(|| Groups::of_texts(&cells))
    }

    pub fn distinct(&self, groups: &Groups) -> impl Iterator<Item = &str> {
        let cells = Cells::of(&self.values);
        groups.new.iter().map(move |row| cells.get(*row).ready_text().unwrap_or_default())
    }

    pub fn bytes(&self) -> usize {
        4 * self.values.len() + Cells::of(&self.values).text_bytes()
    }

    fn nulls(&self) -> usize {
        self.rows - self.values.len()
    }

    /// What a page begins with: which rows are null.
    fn levels(&self, room: usize) -> Result<Vec<u8>> {
        let mut body = Vec::with_capacity(room + 64);
        write::write_def_levels(&mut body, true, self.validity.as_ref(), self.rows, Version::V1)?;
        Ok(body)
    }
}

/// The distinct texts of a column in a row group, to which its pages point.
pub type Dictionary = IndexSet<Box<str>, RandomState>;

pub struct Packer {
    zstd: zstd::bulk::Compressor<'static>,
}

impl Packer {
    pub fn new() -> Result<Self> {
        Ok(Packer { zstd: zstd::bulk::Compressor::new(ZSTD_LEVEL)? })
    }

    pub fn plain_texts(&mut self, texts: &Texts) -> Result<Pages> {
        let mut body = texts.levels(texts.bytes())?;
        let mut bounds = TextBounds::default();
        Cells::of(&texts.values).specialized(
            #[inline(always)]
            |cells| {
                for row in 0..cells.len() {
                    let text = cells.get(row).ready_text().unwrap_or_default();
                    write_plain(text, &mut body);
                    bounds.add(text);
                }
            },
        );
        let statistics = bounds.into_statistics(texts.nulls());
        Ok(Pages { statistics: Some(statistics), ..self.data_page(&body, texts.rows, Encoding::PLAIN)? })
    }

    /// `entries` says where each of the distinct texts is in the dictionary.
    pub fn indexed_texts(&mut self, texts: &Texts, indexed: &Groups, entries: &[u32]) -> Result<Pages> {
        let width = entries.iter().max().map_or_default(|last| last.bit_width()).max(1) as usize;
        let mut body = texts.levels(indexed.of_row.len() * width / 8)?;
        body.push(width as u8);
        u32::bitpacked_encode(&mut body, indexed.of_row.iter().map(|index| entries[*index as usize]), width)?;
        let mut bounds = TextBounds::default();
        texts.distinct(indexed).for_each(|text| bounds.add(text));
        let statistics = bounds.into_statistics(texts.nulls());
        Ok(Pages {
            statistics: Some(statistics),
            ..self.data_page(&body, texts.rows, Encoding::RLE_DICTIONARY)?
        })
    }

    pub fn dictionary(&mut self, dictionary: &Dictionary) -> Result<Pages> {
        if dictionary.is_empty() {
            return Ok(Pages::default());
        }
        let mut body = Vec::new();
        dictionary.iter().for_each(|text| write_plain(text, &mut body));
        let header = DictionaryPageHeader::new(dictionary.len() as i32, Encoding::PLAIN, None);
        Ok(Pages { encodings: vec![Encoding::PLAIN], ..self.page(&body, None, Some(header))? })
    }

    /// The pages of each primitive column within `array`.
    pub fn array(&mut self, array: Box<dyn Array>, column: &ParquetType) -> Result<Vec<Pages>> {
        let mut statistics = (!array.dtype().is_nested()).then(|| Statistics::of_array(array.as_ref()));
        // Differences are small and need no compressing, unless a few values that lie far apart take turns.
        let encoding = match statistics.as_ref().and_then(Statistics::spread) {
            Some(spread) if spread < 1 << 16 || !repeats_itself(array.as_ref()) => {
                write::Encoding::DeltaBinaryPacked
            }
            _ => write::Encoding::Plain,
        };
        let options = WriteOptions {
            statistics: StatisticsOptions::empty(),
            version: Version::V1,
            compression: CompressionOptions::Uncompressed,
            data_page_size: None,
        };
        let encodings = vec![encoding; n_columns(array.dtype())];
        let mut leaves = Vec::new();
        for leaf in write::array_to_columns(array, column.clone(), options, &encodings)? {
            let mut pages = Pages { statistics: statistics.take(), ..Pages::default() };
            for page in leaf {
                let Page::Data(page) = page? else { bail!("Polars made a dictionary unasked") };
                pages.append(self.data_page(page.buffer(), page.num_values(), page.header().encoding())?);
            }
            leaves.push(pages);
        }
        Ok(leaves)
    }

    fn data_page(&mut self, body: &[u8], values: usize, encoding: Encoding) -> Result<Pages> {
        let header =
            DataPageHeader::new(i32::try_from(values)?, encoding, Encoding::RLE, Encoding::RLE, None);
        Ok(Pages { values, encodings: vec![encoding, Encoding::RLE], ..self.page(body, Some(header), None)? })
    }

    fn page(
        &mut self,
        body: &[u8],
        data: Option<DataPageHeader>,
        dictionary: Option<DictionaryPageHeader>,
    ) -> Result<Pages> {
        let packed = self.zstd.compress(body)?;
        let size = |bytes: &[u8]| i32::try_from(bytes.len()).context("a Parquet page cannot be over 2 GiB");
        let kind = if data.is_some() { PageType::DATA_PAGE } else { PageType::DICTIONARY_PAGE };
        let header = PageHeader::new(kind, size(body)?, size(&packed)?, None, data, None, dictionary, None);
        let mut bytes = Vec::with_capacity(packed.len() + 32);
        header.write_to_out_protocol(&mut TCompactOutputProtocol::new(&mut bytes))?;
        let unpacked_bytes = bytes.len() + body.len();
        bytes.extend(packed);
        Ok(Pages { bytes, unpacked_bytes, ..Pages::default() })
    }
}

#[inline(always)]
fn write_plain(text: &str, out: &mut Vec<u8>) {
    out.put_ascii((text.len() as u32).to_le_bytes());
    out.put(text);
}

fn repeats_itself(array: &dyn Array) -> bool {
    array
        .as_any()
        .downcast_ref::<PrimitiveArray<i64>>()
        .is_some_and(|ints| distinct_in_sample(ints.non_null_values_iter()) < ints.len().min(SAMPLE) * 3 / 4)
}

/// Very nearly how many of the first values differ. It is the same in every run, and so is the file.
fn distinct_in_sample(values: impl Iterator<Item = impl Hash>) -> usize {
    let mut seen = [0u64; SAMPLE];
    for value in values.take(SAMPLE) {
        let hash = foldhash::quality::FixedState::default().hash_one(value) as usize;
        seen[hash / 64 % SAMPLE] |= 1 << (hash % 64);
    }
    seen.iter().map(|bits| bits.count_ones() as usize).sum()
}
