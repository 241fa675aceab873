//! Reads YAML. Workers parse it piece by piece for as long as it can be cut. From the first anchor on, and
//! in flow style, one parser goes through it, still record by record.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Error, Result, anyhow, bail};
use saphyr_parser::{BufferedInput, Parser};

use super::records::RecordFinder;
use super::{pieces, simple};
use crate::format::blocks::{Block, BlockReader, Text, count_lines};
use crate::format::input::Input;
use crate::format::keyed::KeyedColumns;
use crate::format::options::SourceOptions;
use crate::format::source::{AsRead, Batch, Chunk, Malformed, Place, Records, Source, SourceRequest};
use crate::value::{Field, SharedText};
use crate::yaml_tree::{Data, Node, YamlError};

pub fn open(input: Input, options: &SourceOptions, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let mut blocks = BlockReader::new(&input, input.text(|_| options.encoding)?);
    // Four bytes more tell a marker from content.
    let has_content =
        |text: &[u8], at_end| pieces::content_start(text).filter(|at| at_end || at + 4 < text.len());
    if blocks.search(1, has_content)?.is_none() {
        bail!("{} is empty", input.name());
    }
    let path = options.records_path.clone().unwrap_or_default();
    let lead = if path.is_empty() { Some(String::new()) } else { take_lead(&mut blocks, &path)? };
    let (blocks, stream) = match lead {
        Some(_) => (Some(blocks), None),
        None => (None, Some(Stream::new(blocks, &path, "")?)),
    };
    Ok(Box::new(YamlSource {
        request: request.clone(),
        path,
        lead: lead.unwrap_or_default(),
        blocks,
        stream,
    }))
}

/// Takes what stands before the records, if they are a list in block style that begins early in the file.
fn take_lead(blocks: &mut BlockReader, path: &str) -> Result<Option<String>> {
    blocks.fill(1 << 20)?;
    let key = path.rsplit('.').next().unwrap_or(path);
    let Some((length, indent)) = pieces::list_under(blocks.pending(), key) else { return Ok(None) };
    let Ok(lead) = str::from_utf8(&blocks.pending()[..length]) else { return Ok(None) };
    // An item in the list's place must be the first record.
    let probe = format!("{lead}{:indent$}- {{}}", "");
    let first = RecordFinder::new(Parser::new_from_str(&probe), path).next();
    let is_first = matches!(first, Ok(Some(record)) if record.line == probe.lines().count());
    is_first.then(|| Ok(checked(blocks.take(length))?.text.to_string())).transpose()
}

/// The text moves from `blocks` to `stream` where it can no longer be cut.
struct YamlSource {
    request: SourceRequest,
    path: String,
    /// What stands before the list at `path`. The stream needs it to make sense of the rest.
    lead: String,
    blocks: Option<BlockReader>,
    stream: Option<Stream>,
}

impl Source for YamlSource {
    fn header(&self) -> Option<&[Field]> {
        None
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        if let Some(mut blocks) = self.blocks.take() {
            let size = self.request.chunk_bytes;
            let cuts =
                blocks.search(size, |text, at_end| pieces::cut(text, at_end, size, !self.lead.is_empty()))?;
            let Some(cuts) = cuts.filter(|_| !blocks.pending().is_empty()) else { return Ok(None) };
            let block = blocks.take(cuts.ends.last().copied().unwrap_or(0));
            match cuts.entangled {
                true => self.stream = Some(Stream::new(blocks, &self.path, &self.lead)?),
                false => self.blocks = Some(blocks),
            }
            if !cuts.ends.is_empty() {
                return Ok(Some(Box::new(Unchecked {
                    request: self.request.clone(),
                    block,
                    ends: cuts.ends,
                })));
            }
        }
        self.stream.as_mut().map_or(Ok(None), |stream| stream.next_chunk(&self.request))
    }
}

fn checked(block: Block) -> Result<Text> {
    let text = block.into_text()?;
    // The parser would take it for the end of the file.
    match memchr::memchr(0, text.text.as_bytes()) {
        Some(at) => bail!(
            "{}: YAML cannot hold a zero byte; if the file is UTF-16, set source.encoding",
            text.locate(at)
        ),
        None => Ok(text),
    }
}

/// `first_line` is the line on which the parser began.
fn located(error: YamlError, place: &Place, first_line: u64) -> Error {
    anyhow!("{}: invalid YAML: {}", place.at(first_line + error.line as u64 - 1), error.message)
}

/// A file's characters. They end early at a fault, which is left for the parser's owner to find.
struct Characters {
    blocks: BlockReader,
    text: SharedText,
    at: usize,
    fault: Arc<Mutex<Option<Error>>>,
}

impl Characters {
    fn next_text(&mut self) -> Result<Text> {
        self.blocks.fill(1 << 16)?;
        let pending = self.blocks.pending();
        // The last character may not be whole yet.
        let last_start = pending.iter().rposition(|byte| byte & 0xC0 != 0x80).filter(|at| *at > 0);
        let length = last_start.filter(|_| !self.blocks.at_end()).unwrap_or(pending.len());
        checked(self.blocks.take(length))
    }
}

impl Iterator for Characters {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        if self.at == self.text.len() {
            let fault = self.fault.clone();
            let mut fault = fault.lock().ok().filter(|fault| fault.is_none())?;
            (self.text, self.at) = (self.next_text().map_err(|error| *fault = Some(error)).ok()?.text, 0);
        }
        let character = self.text[self.at..].chars().next()?;
        self.at += character.len_utf8();
        Some(character)
    }
}

struct Stream {
    finder: RecordFinder<'static, BufferedInput<Characters>>,
    fault: Arc<Mutex<Option<Error>>>,
    place: Arc<Place>,
    first_line: u64,
    path: String,
}

impl Stream {
    fn new(mut blocks: BlockReader, path: &str, lead: &str) -> Result<Self> {
        let (place, fault) = (blocks.place.clone(), Arc::default());
        // A bracket that begins a line could begin a key, so the parser would keep all up to its end.
        let pending = blocks.pending();
        let bracket = pieces::content_start(pending).filter(|at| matches!(pending[*at], b'[' | b'{'));
        let before = checked(blocks.take(bracket.unwrap_or(0)))?;
        let mut text = lead.to_owned() + &before.text;
        if bracket.is_some() && matches!(text.trim_end_matches(' ').as_bytes(), [] | [.., b'\n' | b'\r']) {
            text = text.trim_end_matches(' ').to_owned() + "--- ";
        }
        let characters = Characters { blocks, text: text.into(), at: 0, fault: Arc::clone(&fault) };
        let finder = RecordFinder::new(Parser::new_from_iter(characters), path);
        Ok(Stream {
            finder,
            fault,
            place,
            first_line: before.first_line - count_lines(lead.as_bytes()),
            path: path.to_owned(),
        })
    }

    fn next_chunk(&mut self, request: &SourceRequest) -> Result<Option<Box<dyn Chunk>>> {
        // Nodes take several times the room of their text.
        let (enough, mut items) = (self.finder.weight() + 2 * request.chunk_bytes, VecDeque::new());
        while items.is_empty() || self.finder.weight() < enough {
            let next = self.finder.next();
            if let Some(fault) = self.fault.lock().ok().and_then(|mut fault| fault.take()) {
                return Err(fault);
            }
            match next.map_err(|error| located(error, &self.place, self.first_line))? {
                Some(node) => items.push_back((self.first_line + node.line as u64 - 1, Item::Parsed(node))),
                None => break,
            }
        }
        if items.is_empty() && !self.finder.path_found && !self.path.is_empty() {
            let others = self.finder.other_paths.join("`, `");
            let others = if others.is_empty() { others } else { format!("; it has `{others}`") };
            bail!("{} has nothing at recordsPath `{}`{others}", self.place, self.path);
        }
        let chunk =
            Items { request: request.clone(), place: self.place.clone(), text: SharedText::default(), items };
        Ok((!chunk.items.is_empty()).then(|| Box::new(chunk) as Box<dyn Chunk>))
    }
}

struct Unchecked {
    request: SourceRequest,
    block: Block,
    ends: Vec<usize>,
}

impl Chunk for Unchecked {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let text = checked(self.block)?;
        let (mut line_at, mut start) = (text.line_finder(), 0);
        let piece = |end: usize| (line_at(start), Item::Piece(std::mem::replace(&mut start, end)..end));
        let items = self.ends.into_iter().map(piece).collect();
        Box::new(Items { request: self.request, place: text.place, text: text.text, items }).decode()
    }
}

enum Item {
    Piece(Range<usize>),
    Parsed(Node),
}

/// Items with their lines: those that wait to be read, or the rows of a batch.
struct Items {
    request: SourceRequest,
    place: Arc<Place>,
    text: SharedText,
    items: VecDeque<(u64, Item)>,
}

impl Items {
    fn parse(&self, piece: Range<usize>, line: u64) -> Result<Vec<Node>> {
        let mut finder = RecordFinder::new(Parser::new_from_str(&self.text[piece]), "");
        let nodes = std::iter::from_fn(|| finder.next().transpose());
        nodes.collect::<Result<_, _>>().map_err(|error| located(error, &self.place, line))
    }
}

impl Chunk for Items {
    fn decode(mut self: Box<Self>) -> Result<Batch> {
        let (request, text) = (self.request.clone(), self.text.clone());
        let mut columns = KeyedColumns::new(&request, text.clone(), self.items.len());
        let (mut rows, mut malformed, mut scratch) = (VecDeque::new(), Vec::new(), String::new());
        while !columns.is_full()
            && let Some((line, item)) = self.items.pop_front()
        {
            let line = match &item {
                Item::Piece(piece) => match simple::read(&text[piece.clone()], &mut columns) {
                    Some(lines_before) => line + lines_before,
                    None => {
                        columns.drop_record();
                        for node in self.parse(piece.clone(), line)?.into_iter().rev() {
                            self.items.push_front((line + node.line as u64 - 1, Item::Parsed(node)));
                        }
                        continue;
                    }
                },
                Item::Parsed(node) => match add_fields(node, &mut columns, &mut scratch) {
                    Ok(()) => line,
                    Err(reason) => {
                        columns.drop_record();
                        malformed.push(Malformed { line, after: rows.len(), raw: as_json(node), reason });
                        continue;
                    }
                },
            };
            columns.end_record();
            // A tree is kept only if it may be asked for.
            rows.push_back((line, if request.keeps_records { item } else { Item::Piece(0..0) }));
        }
        let records = Items { request: request.clone(), place: self.place.clone(), text, items: rows };
        let batch = Batch::new(self.place.clone(), columns.rows(), columns.finish(), records);
        let rest = (!self.items.is_empty()).then_some(self as Box<dyn Chunk>);
        Ok(Batch { malformed, rest, ..batch })
    }
}

fn add_fields(record: &Node, columns: &mut KeyedColumns, scratch: &mut String) -> Result<(), String> {
    let Data::Map(entries) = &record.data else { return Err("the record is not a map of fields".to_owned()) };
    for (key, value) in entries {
        let key = key.text().unwrap_or_default();
        if let Some(values) = columns.field(key).map_err(|error| error.reason(key))? {
            values.push(value.value_in(scratch));
        }
    }
    Ok(())
}

fn as_json(node: &Node) -> String {
    let mut text = String::new();
    crate::value::json::write_value(node.value_in(&mut String::new()), &mut text);
    text
}

impl Records for Items {
    fn line(&self, row: usize) -> u64 {
        self.items[row].0
    }

    /// As JSON, which spells out what aliases and merge keys stood for.
    fn as_read(&self, row: usize) -> AsRead<'_> {
        AsRead::Raw(match &self.items[row] {
            (_, Item::Parsed(node)) => as_json(node),
            (line, Item::Piece(piece)) => {
                self.parse(piece.clone(), *line).iter().flatten().map(as_json).collect()
            }
        })
    }
}
