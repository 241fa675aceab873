//! Reads CSV: finds its header, and cuts the rest into blocks at row ends.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::decode::{CsvChunk, Shape, count_rows};
use super::detect;
use crate::format::blocks::BlockReader;
use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::{Chunk, Source, SourceRequest};
use crate::format::table;
use crate::value::{Field, Type};

struct CsvSource {
    reader: BlockReader,
    shape: Arc<Shape>,
    header_row: u64,
    chunk_bytes: usize,
    footer_rows: usize,
    /// Rows above the header, until a chunk has counted them.
    titles: u64,
    finished: bool,
}

pub fn open(
    input: Input,
    options: &SourceOptions,
    request: &SourceRequest,
    tabs: bool,
) -> Result<Box<dyn Source>> {
    let mut reader = BlockReader::new(&input, input.text(|_| options.encoding)?);
    reader.fill(64)?;
    if reader.pending().iter().take(64).filter(|byte| **byte == 0).count() > 1 {
        bail!(
            "{}: this is not UTF-8 text; if it is UTF-16, set source.encoding to utf-16le",
            reader.locate(0)
        );
    }
    let layout = detect::layout(&mut reader, options, &request.named, tabs)?;
    reader.take(layout.directive_bytes);
    let heading = reader.take(layout.heading_bytes - layout.directive_bytes).into_text()?;
    let titles = count_rows(&heading, &layout.dialect)?.saturating_sub(1);
    let table = layout.table;
    table::log_titles(&reader.place, &table, &layout.sample, options);
    let wanted = table.names.iter().map(|name| request.wants(name)).collect();
    let header = table.names.into_iter().map(|name| Field::new(name, Type::Text)).collect();
    Ok(Box::new(CsvSource {
        reader,
        shape: Arc::new(Shape { dialect: layout.dialect, header, wanted }),
        header_row: table.header_row,
        chunk_bytes: request.chunk_bytes,
        footer_rows: options.skip_footer,
        titles,
        finished: false,
    }))
}

impl Source for CsvSource {
    fn header(&self) -> Option<&[Field]> {
        Some(&self.shape.header)
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        if self.finished {
            return Ok(None);
        }
        let cut = self.reader.search(self.chunk_bytes, |bytes, whole| {
            let length = self.shape.dialect.whole_rows(bytes, whole, self.footer_rows);
            (length > 0 || whole).then_some((length, whole))
        })?;
        let (length, last) = cut.unwrap_or((0, true));
        let block = self.reader.take(length);
        let footer = last.then(|| self.reader.take(self.reader.pending().len()));
        self.finished = last;
        Ok(Some(Box::new(CsvChunk {
            block,
            footer,
            titles: std::mem::take(&mut self.titles),
            shape: self.shape.clone(),
        })))
    }

    fn findings(&self) -> Vec<(&'static str, String)> {
        let delimiter = self.shape.dialect.delimiter.replace('\t', "\\t").replace('\'', "''");
        vec![("delimiter", format!("'{delimiter}'")), ("headerRow", self.header_row.to_string())]
    }
}
