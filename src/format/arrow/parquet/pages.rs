//! Encodes and compresses one batch of a column as Parquet pages.

use anyhow::{Context, Result, bail};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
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

use super::statistics::Statistics;
use crate::value::{Cells, TextMap, TextOut, Value};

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
pub struct Texts<'a> {
    /// Without the nulls.
    values: Vec<&'a str>,
    rows: usize,
    validity: Option<Bitmap>,
}

/// Texts as positions in a list of the distinct ones.
pub struct Indexed<'a> {
    pub distinct: Vec<&'a str>,
    pub indices: Vec<u32>,
}

impl<'a> Texts<'a> {
    /// The column holds nothing but text and nulls.
    pub fn of(cells: Cells<'a>) -> Self {
        let mut values = Vec::with_capacity(cells.len());
        cells.for_each(|_, value| {
            if let Value::Text(text) = value {
                values.push(text);
            }
        });
        let validity =
            (values.len() < cells.len()).then(|| cells.iter().map(|value| !value.is_null()).collect());
        Texts { values, rows: cells.len(), validity }
    }

    /// `None` if nearly all values differ.
    pub fn indexed(&self) -> Option<Indexed<'a>> {
        let mut positions = TextMap::default();
        let (mut distinct, mut indices) = (Vec::new(), Vec::with_capacity(self.values.len()));
        for (seen, &text) in self.values.iter().enumerate() {
            if seen == SAMPLE && distinct.len() > SAMPLE * 15 / 16 {
                return None;
            }
            let known = positions.get(text).copied();
            indices.push(known.unwrap_or(distinct.len() as u32));
            if known.is_none() {
                positions.insert(text, distinct.len() as u32);
                distinct.push(text);
            }
        }
        Some(Indexed { distinct, indices })
    }

    pub fn bytes(&self) -> usize {
        self.values.iter().map(|text| 4 + text.len()).sum()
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
        write_plain(texts.values.iter().copied(), &mut body);
        let statistics = Statistics::of_texts(&texts.values, texts.rows - texts.values.len());
        Ok(Pages { statistics: Some(statistics), ..self.data_page(&body, texts.rows, Encoding::PLAIN)? })
    }

    /// `entries` says where each of the distinct texts is in the dictionary.
    pub fn indexed_texts(&mut self, texts: &Texts, indexed: &Indexed, entries: &[u32]) -> Result<Pages> {
        let width = entries.iter().max().and_then(|last| last.checked_ilog2()).unwrap_or(0) as usize + 1;
        let mut body = texts.levels(indexed.indices.len() * width / 8)?;
        body.push(width as u8);
        u32::bitpacked_encode(
            &mut body,
            indexed.indices.iter().map(|index| entries[*index as usize]),
            width,
        )?;
        let statistics = Statistics::of_texts(&indexed.distinct, texts.rows - texts.values.len());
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
        write_plain(dictionary.iter().map(|text| &**text), &mut body);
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

fn write_plain<'a>(texts: impl Iterator<Item = &'a str>, out: &mut Vec<u8>) {
    for text in texts {
        out.put_ascii((text.len() as u32).to_le_bytes());
        out.put(text);
    }
}

fn repeats_itself(array: &dyn Array) -> bool {
    array.as_any().downcast_ref::<PrimitiveArray<i64>>().is_some_and(|ints| {
        let sample: foldhash::HashSet<_> = ints.non_null_values_iter().take(SAMPLE).collect();
        sample.len() < ints.len().min(SAMPLE) * 3 / 4
    })
}
