//! Parses a block of JSON records into columns.

use anyhow::{Result, anyhow, bail};
use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};

use crate::format::blocks::{Block, Spans, Text};
use crate::format::keyed::KeyedColumns;
use crate::format::source::{Batch, Chunk, Malformed, SourceRequest};
use crate::limits;
use crate::value::json::{self, JsonError};

/// How the records of a block are set apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// By commas. Unless the block is the `first` of its list, it begins with one.
    List {
        first: bool,
    },
    /// By line ends, so that a broken record does not spoil the next.
    Lines,
    /// By nothing but their own brackets.
    Sequence,
    Single,
}

pub struct JsonChunk {
    block: Block,
    framing: Framing,
    request: SourceRequest,
}

impl JsonChunk {
    pub fn new(block: Block, framing: Framing, request: SourceRequest) -> Self {
        JsonChunk { block, framing, request }
    }
}

impl Chunk for JsonChunk {
    fn decode(self: Box<Self>) -> Result<Batch> {
        let JsonChunk { block, framing, request } = *self;
        Box::new(Remainder { block: block.into_text()?, position: 0, framing, request }).decode()
    }
}

/// A block from `position` on.
struct Remainder {
    block: Text,
    position: usize,
    framing: Framing,
    request: SourceRequest,
}

/// Why a value is not a record.
enum Flaw {
    Broken(JsonError),
    /// It is JSON, or may be, but it does not fit.
    Unfit(String),
}

impl<E: Into<JsonError>> From<E> for Flaw {
    fn from(error: E) -> Self {
        Flaw::Broken(error.into())
    }
}

pub fn describe(error: &JsonError) -> String {
    use JsonErrorType::*;
    let kind = match error {
        JsonError::Syntax(error) => &error.error_type,
        JsonError::TooDeep => &JiterErrorType::JsonError(RecursionLimitExceeded),
    };
    match kind {
        JiterErrorType::JsonError(RecursionLimitExceeded) => {
            format!("nesting is past the limit of {}", limits::NESTING)
        }
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        ) => "the JSON is cut off".to_owned(),
        other => format!("this is not valid JSON: {other}"),
    }
}

impl Remainder {
    /// Moves to the start of the next value, if there is one.
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        let bytes = self.block.text.as_bytes();
        let after_space = |from: usize| bytes.len() - bytes[from..].trim_ascii_start().len();
        self.position = after_space(self.position);
        let Some(&next) = bytes.get(self.position) else { return Ok(false) };
        if self.framing == (Framing::List { first: false }) {
            let comma = self.position;
            self.position = after_space(comma + 1);
            if next != b',' {
                bail!("{}: this is not valid JSON: expected `,` or `]`", self.block.locate(comma));
            } else if self.position == bytes.len() {
                bail!("{}: the JSON is cut off, or has a comma too many", self.block.locate(comma));
            }
        } else if let Framing::List { first } = &mut self.framing {
            *first = false;
        }
        Ok(true)
    }

    fn fatal(&self, error: &JsonError) -> anyhow::Error {
        let offset = if let JsonError::Syntax(error) = error { error.index } else { 0 };
        let end = self.block.text.trim_ascii_end().len();
        anyhow!("{}: {}", self.block.locate((self.position + offset).min(end)), describe(error))
    }
}

impl Chunk for Remainder {
    fn decode(mut self: Box<Self>) -> Result<Batch> {
        let (block, request) = (self.block.clone(), self.request.clone());
        let text = &*block.text;
        let mut columns = KeyedColumns::new(&request, block.text.clone(), text.len() / 128);
        let (mut spans, mut malformed, mut scratch) = (Vec::new(), Vec::new(), String::new());
        let (mut line_of, mut line_end) = (block.line_finder(), 0);
        while !columns.is_full() && self.advance()? {
            let start = self.position;
            if self.framing != Framing::Lines {
                line_end = text.len();
            } else if start >= line_end {
                line_end = memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..])
                    .map_or(text.len(), |at| start + at);
            }
            let rest = &text[start..line_end];
            let outcome = read_record(rest, &mut columns, &mut scratch).and_then(|length| {
                // A line may hold several records, but nothing else.
                let clean = self.framing != Framing::Lines
                    || matches!(rest[length..].trim_ascii_start().as_bytes(), [] | [b'{', ..]);
                if clean {
                    Ok(length)
                } else {
                    Err(Flaw::Unfit("this is not valid JSON: text follows the record".to_owned()))
                }
            });
            let (length, reason) = match outcome {
                Ok(length) => {
                    columns.end_record();
                    spans.push(start as u32..(start + length) as u32);
                    self.position += length;
                    continue;
                }
                Err(Flaw::Broken(error)) if self.framing == Framing::Lines => (rest.len(), describe(&error)),
                Err(Flaw::Unfit(reason)) if self.framing == Framing::Lines => (rest.len(), reason),
                Err(Flaw::Broken(error)) => return Err(self.fatal(&error)),
                Err(Flaw::Unfit(reason)) => {
                    let mut parser = Jiter::new(rest.as_bytes());
                    parser.next_skip().map_err(|error| self.fatal(&error.into()))?;
                    (parser.current_index(), reason)
                }
            };
            columns.drop_record();
            malformed.push(Malformed { line: line_of(start), raw: rest[..length].to_owned(), reason });
            self.position += length;
        }
        let rest = columns.is_full().then_some(self as Box<dyn Chunk>);
        let batch = Batch::new(
            block.place.clone(),
            columns.rows(),
            columns.finish(),
            Spans::new(block.clone(), spans),
        );
        Ok(Batch { malformed, rest, ..batch })
    }
}

/// Reads the object with which `text` begins into `columns`, and gives its length.
#[inline(always)]
fn read_record(text: &str, columns: &mut KeyedColumns, scratch: &mut String) -> Result<usize, Flaw> {
    let mut parser = Jiter::new(text.as_bytes());
    if parser.peek()? != Peek::Object {
        parser.next_skip()?;
        return Err(Flaw::Unfit("this item is not an object".to_owned()));
    }
    let mut key = parser.known_object()?;
    while let Some(name) = key {
        let column = columns.field(name).map_err(|error| Flaw::Unfit(error.reason(name)))?;
        let peek = parser.peek()?;
        match column {
            Some(column) => {
                json::read_value(&mut parser, peek, text, 1, scratch, |value| column.push(value))?
            }
            None => parser.known_skip(peek)?,
        }
        key = parser.next_key()?;
    }
    Ok(parser.current_index())
}
