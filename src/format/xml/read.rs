//! The XML source: records are cut out one after another, and parsed on the workers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::events::Event;

use super::elements::Elements;
use super::escapes::{escaped_name, unescaped};
use super::record::Record;
use super::{RECORD_TAG, tokens};
use crate::format::blocks::{BlockReader, Spans, Text};
use crate::format::input::Input;
use crate::format::keyed::KeyedColumns;
use crate::format::options::SourceOptions;
use crate::format::source::{Batch, Chunk, Malformed, Place, Source, SourceRequest};
use crate::names;
use crate::value::Field;

pub fn open(input: Input, options: &SourceOptions, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let mut declared = Ok(UTF_8);
    let text = input.text(|start| {
        options.encoding.or_else(|| {
            declared = declared_encoding(start);
            declared.as_ref().ok().copied()
        })
    })?;
    declared.map_err(|label| {
        anyhow!("{} declares the unknown encoding `{label}`; set source.encoding", input.name())
    })?;
    let tag = tokens::local(options.xml_record_tag.as_deref().unwrap_or(RECORD_TAG)).to_owned();
    Ok(Box::new(XmlSource {
        elements: Elements::new(BlockReader::new(&input, text), &written_name(&tag), None),
        tag,
        place: input.place(),
        request: Arc::new(request.clone()),
        has_records: false,
    }))
}

/// A tag is given as the file spells it or, if no file could, as it reads once its escapes are undone.
fn written_name(tag: &str) -> String {
    let is_name = tag.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || "_-.".contains(c));
    if is_name && !tag.starts_with(|c: char| c.is_ascii_digit()) { tag.to_owned() } else { escaped_name(tag) }
}

/// The encoding of a file without a byte-order mark, or the label that names none.
fn declared_encoding(start: &[u8]) -> Result<&'static Encoding, String> {
    match start {
        [b'<', 0, ..] => return Ok(UTF_16LE),
        [0, b'<', ..] => return Ok(UTF_16BE),
        _ => {}
    }
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(start.trim_ascii_start()).read_event()
    else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // A declaration that could be read byte by byte is not in UTF-16, whatever it says.
    let known = Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding);
    known.ok_or_else(|| label.into_owned())
}

struct XmlSource {
    elements: Elements,
    tag: String,
    place: Arc<Place>,
    request: Arc<SourceRequest>,
    has_records: bool,
}

impl Source for XmlSource {
    fn header(&self) -> Option<&[Field]> {
        None
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        if let Some((text, spans)) = self.elements.next(self.request.chunk_bytes)? {
            self.has_records = true;
            return Ok(Some(Box::new(XmlChunk { text, spans, request: self.request.clone() })));
        }
        if let (Some(found), false) = (self.elements.others(), self.has_records) {
            let found: Vec<_> = found.map(|name| unescaped(name.into())).collect();
            let (place, tag, found) =
                (&self.place, &self.tag, names::listed(found.iter().map(|name| &**name)));
            bail!("{place} has no <{tag}> element; set source.xmlRecordTag to one of its tags: {found}");
        }
        Ok(None)
    }
}

struct XmlChunk {
    text: Text,
    spans: Vec<Range<u32>>,
    request: Arc<SourceRequest>,
}

impl Chunk for XmlChunk {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let XmlChunk { text, spans, request } = *self;
        let mut columns = KeyedColumns::new(&request, text.text.clone(), spans.len());
        let (mut kept, mut malformed) = (Vec::with_capacity(spans.len()), Vec::new());
        let (mut record, mut line_of) = (Record::default(), text.line_finder());
        let mut spans = spans.into_iter();
        for span in spans.by_ref() {
            let xml = &text.text[span.start as usize..span.end as usize];
            match record.parse(xml).and_then(|()| add_record(&record, &mut columns)) {
                Ok(()) => kept.push(span),
                Err(error) => {
                    let line = line_of(span.start as usize);
                    malformed.push(Malformed {
                        line,
                        after: kept.len(),
                        raw: xml.to_owned(),
                        reason: error.to_string(),
                    });
                }
            }
            if columns.is_full() {
                break;
            }
        }
        let mut batch =
            Batch::new(text.place.clone(), kept.len(), columns.finish(), Spans::new(text.clone(), kept));
        batch.malformed = malformed;
        if spans.len() > 0 {
            batch.rest = Some(Box::new(XmlChunk { text: text.clone(), spans: spans.collect(), request }));
        }
        Ok(batch)
    }
}

fn add_record(record: &Record, columns: &mut KeyedColumns) -> Result<()> {
    let added = record.for_each_field(|key, value| {
        if let Some(values) = columns.field(key).map_err(|error| anyhow!(error.reason(key)))? {
            values.push(value);
        }
        Ok(())
    });
    if added.is_ok() {
        columns.end_record()
    } else {
        columns.drop_record()
    }
    added
}
