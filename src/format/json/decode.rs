//! Parses a block of JSON records into columns.

use anyhow::{Result, anyhow, bail};
use jiter::{Jiter, JiterErrorType, JsonErrorType};

use super::brackets;
use crate::format::blocks::{Block, Spans, Text};
use crate::format::keyed::KeyedColumns;
use crate::format::source::{Batch, Chunk, Malformed, SourceRequest};
use crate::limits;
use crate::value::json::{self, JsonError};
use crate::value::{Builder, Value};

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
        let (block, fatal) = block.into_sound_text(|bytes| match framing {
            Framing::Lines => memchr::memrchr2(b'\n', b'\r', bytes).unwrap_or(0),
            _ => brackets::whole_values(bytes).0,
        });
        Box::new(Remainder { block, position: 0, framing, request, fatal }).decode()
    }
}

/// A block from `position` on.
struct Remainder {
    block: Text,
    position: usize,
    framing: Framing,
    request: SourceRequest,
    /// What ends the run once the records before it are through.
    fatal: Option<anyhow::Error>,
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

/// `text` is what the parser was given.
pub fn describe(error: &JsonError, text: &[u8]) -> String {
    use JsonErrorType::*;
    const LOOKALIKES: [(&[&str], &str); 4] = [
        (&["NaN", "Infinity"], "it has no NaN or Infinity; write null, or put them in quotes"),
        (&["//", "/*", "#"], "it has no comments"),
        (&["```"], "remove the Markdown fence around it"),
        (&["'"], "it takes double quotes, not single ones"),
    ];
    if let JsonError::Syntax(error) = error
        && let Some(found) = text.get(error.index..)
        && let Some((_, hint)) = LOOKALIKES
            .iter()
            .find(|(starts, _)| starts.iter().any(|start| found.starts_with(start.as_bytes())))
        && matches!(
            error.error_type,
            JiterErrorType::JsonError(
                ExpectedSomeValue | KeyMustBeAString | ExpectedObjectCommaOrEnd | ExpectedListCommaOrEnd
            )
        )
    {
        return format!("this is not valid JSON: {hint}");
    }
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

    fn syntax_error(&self, error: &JsonError) -> anyhow::Error {
        let offset = if let JsonError::Syntax(error) = error { error.index } else { 0 };
        let end = self.block.text.trim_ascii_end().len();
        anyhow!(
            "{}: {}",
            self.block.locate((self.position + offset).min(end)),
            describe(error, &self.block.text.as_bytes()[self.position..])
        )
    }
}

impl Chunk for Remainder {
    fn decode(mut self: Box<Self>) -> Result<Batch> {
        let (block, request) = (self.block.clone(), self.request.clone());
        let text = &*block.text;
        let mut columns = KeyedColumns::new(&request, block.text.clone(), text.len() / 128);
        let (mut spans, mut malformed, mut scratch) = (Vec::new(), Vec::new(), String::new());
        let (mut line_of, mut line_end) = (block.line_finder(), 0);
        let broken = loop {
            match if columns.is_full() { Ok(false) } else { self.advance() } {
                Ok(true) => {}
                end => break end.err(),
            }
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
                Err(Flaw::Broken(error)) if self.framing == Framing::Lines => {
                    (rest.len(), describe(&error, rest.as_bytes()))
                }
                Err(Flaw::Unfit(reason)) if self.framing == Framing::Lines => (rest.len(), reason),
                Err(Flaw::Broken(error)) => break Some(self.syntax_error(&error)),
                Err(Flaw::Unfit(reason)) => {
                    let mut parser = Jiter::new(rest.as_bytes());
                    if let Err(error) = parser.next_skip() {
                        break Some(self.syntax_error(&error.into()));
                    }
                    (parser.current_index(), reason)
                }
            };
            columns.drop_record();
            malformed.push(Malformed {
                line: line_of(start),
                after: spans.len(),
                raw: rest[..length].to_owned(),
                reason,
            });
            self.position += length;
        };
        columns.drop_record();
        let rest = match broken {
            None if columns.is_full() => Some(self as Box<dyn Chunk>),
            _ => broken.or(self.fatal).map(|error| Box::new(error) as Box<dyn Chunk>),
        };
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
    read_members(text, columns, scratch).map_err(|flaw| {
        match (Jiter::new(text.as_bytes()).next_skip(), flaw) {
            // Only a parser that has seen the whole record can say what is wrong with it, and where.
            (Err(error), _) => error.into(),
            (Ok(()), Some(flaw)) => flaw,
            (Ok(()), None) => Flaw::Unfit("this item is not an object".to_owned()),
        }
    })
}

#[inline(always)]
fn read_members(text: &str, columns: &mut KeyedColumns, scratch: &mut String) -> Result<usize, Option<Flaw>> {
    let flaw = |error: JsonError| Some(Flaw::Broken(error));
    let mut rest = after(text, '{').ok_or(None)?;
    let mut more = !rest.starts_with('}');
    while more {
        let (key, after_key) = match json::plain_string(rest) {
            Some(plain) => plain,
            None => {
                let mut parser = Jiter::new(rest.as_bytes());
                parser.next_str().map_err(|error| flaw(error.into()))?.clone_into(scratch);
                (&**scratch, &rest[parser.current_index()..])
            }
        };
        let column = columns.field(key).map_err(|error| Flaw::Unfit(error.reason(key)))?;
        rest = after(after_key, ':').ok_or(None)?;
        rest = match json::plain_string(rest) {
            Some((value, rest)) => {
                if let Some(column) = column {
                    column.push(Value::Text(value));
                }
                rest
            }
            None => &rest[read_other(rest, column, scratch).map_err(flaw)?..],
        };
        (rest, more) = after(rest, ',').map_or((rest, false), |rest| (rest, true));
    }
    Ok(text.len() - skip_space(rest).strip_prefix('}').ok_or(None)?.len())
}

/// Reads the value that `text` begins with, and gives its length.
#[inline(always)]
fn read_other(text: &str, column: Option<&mut Builder>, scratch: &mut String) -> Result<usize, JsonError> {
    if let Some((value, rest)) = json::plain_value(text) {
        if let Some(column) = column {
            column.push(value);
        }
        return Ok(text.len() - rest.len());
    }
    let mut parser = Jiter::new(text.as_bytes());
    let peek = parser.peek()?;
    match column {
        Some(column) => json::read_value(&mut parser, peek, text, 1, scratch, |value| column.push(value))?,
        None => parser.known_skip(peek)?,
    }
    Ok(parser.current_index())
}

#[inline(always)]
fn skip_space(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=0xFF, ..] => text,
        bytes => {
            &text[bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count()..]
        }
    }
}

/// What follows `mark`, if that comes next.
#[inline(always)]
fn after(text: &str, mark: char) -> Option<&str> {
    skip_space(text).strip_prefix(mark).map(skip_space)
}
