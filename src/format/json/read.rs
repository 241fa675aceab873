//! Walks a JSON file to its records, and cuts them into chunks.

use anyhow::{Result, anyhow, bail};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};

use super::brackets;
use super::decode::{Framing, JsonChunk, describe};
use crate::format::blocks::BlockReader;
use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::{Chunk, Source, SourceRequest};
use crate::names;
use crate::value::Field;

struct JsonSource {
    reader: BlockReader,
    request: SourceRequest,
    records_path: Option<String>,
    /// For each object that is open on the way to the records: what is left of the path inside it.
    open_objects: Vec<OpenObject>,
    state: State,
}

struct OpenObject {
    path: String,
    keys: Vec<String>,
    found: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// At the top, or between the members of the innermost open object.
    Outside,
    Within(Framing),
}

pub fn open(
    input: Input,
    options: &SourceOptions,
    request: &SourceRequest,
    lines: bool,
) -> Result<Box<dyn Source>> {
    let mut source = JsonSource {
        reader: BlockReader::new(&input, input.text(|_| options.encoding)?),
        request: request.clone(),
        records_path: options.records_path.clone(),
        open_objects: Vec::new(),
        state: State::Outside,
    };
    let Some(first) = source.peek()? else { bail!("{} is empty", input.name()) };
    if source.records_path.is_none() {
        source.reader.fill(1 << 16)?;
        let start = source.reader.pending();
        if is_by_line(&start[..start.len().min(1 << 16)], lines) {
            source.state = State::Within(Framing::Lines);
        } else if first != b'[' {
            source.state = State::Within(Framing::Sequence);
        }
    }
    Ok(Box::new(source))
}

/// Whether a file that begins so has one record a line. Its extension decides only where that is unclear.
fn is_by_line(start: &[u8], named_so: bool) -> bool {
    let line_length = memchr::memchr2(b'\n', b'\r', start).unwrap_or(start.len());
    let (line, rest) = start.split_at(line_length);
    match Jiter::new(line).next_skip() {
        Ok(()) if start[0] == b'[' => rest.trim_ascii_start().starts_with(b"{"),
        Ok(()) => !rest.is_empty(),
        Err(_) => {
            named_so
                && start[0] != b'['
                && line.trim_ascii() != b"{"
                && Jiter::new(start).next_skip().is_err()
        }
    }
}

impl JsonSource {
    /// Passes over white space, and gives the byte after it.
    fn peek(&mut self) -> Result<Option<u8>> {
        let found =
            self.reader.search(16, |bytes, _| bytes.iter().position(|byte| !byte.is_ascii_whitespace()))?;
        self.reader.take(found.unwrap_or(self.reader.pending().len()));
        Ok(self.reader.pending().first().copied())
    }

    fn expect(&mut self, wanted: &[u8]) -> Result<u8> {
        let spelled =
            || wanted.iter().map(|byte| format!("`{}`", *byte as char)).collect::<Vec<_>>().join(" or ");
        match self.peek()? {
            Some(byte) if wanted.contains(&byte) => {
                self.reader.take(1);
                Ok(byte)
            }
            Some(_) => bail!("{}: this is not valid JSON: expected {}", self.reader.locate(0), spelled()),
            None => bail!("{}: the file is cut off: expected {}", self.reader.locate(0), spelled()),
        }
    }

    /// Takes what `parse` reads from the next bytes.
    fn token<T>(&mut self, parse: impl Fn(&mut Jiter) -> Result<T, JiterError>) -> Result<T> {
        let found = self.reader.search(64, |bytes, whole| {
            let mut parser = Jiter::new(bytes);
            let parsed = parse(&mut parser).map(|value| (value, parser.current_index()));
            // Near the end of the bytes, a token may only seem whole, or only seem wrong.
            let reached = parsed.as_ref().map_or_else(|error| error.index, |(_, length)| *length);
            let short = matches!(&parsed, Err(error) if error.error_type == JiterErrorType::JsonError(JsonErrorType::EofWhileParsingString));
            (whole || (reached + 16 < bytes.len() && !short)).then_some(parsed)
        })?;
        match found.expect("the whole file always gives a result") {
            Ok((value, length)) => self.reader.take(length).into_text().map(|_| value),
            Err(error) => {
                let at = self.reader.locate(error.index.min(self.reader.pending().len()));
                Err(anyhow!("{at}: {}", describe(&error.into(), self.reader.pending())))
            }
        }
    }

    /// Goes into the value that comes next, within which the records lie at `path`.
    fn enter(&mut self, path: Option<String>) -> Result<()> {
        match (path, self.peek()?) {
            (None, Some(b'[')) => {
                self.reader.take(1);
                self.state = State::Within(Framing::List { first: true });
            }
            (None, Some(b'{')) if self.records_path.is_some() => self.state = State::Within(Framing::Single),
            (None, Some(b'n')) if self.records_path.is_some() => self.token(|parser| parser.next_null())?,
            (Some(path), Some(b'{')) => {
                self.reader.take(1);
                self.open_objects.push(OpenObject { path, keys: Vec::new(), found: false });
            }
            _ => match &self.records_path {
                Some(path) => {
                    bail!("{}: recordsPath `{path}` does not lead to records here", self.reader.locate(0))
                }
                None => {
                    bail!("{}: this is not valid JSON: more follows the list's end", self.reader.locate(0))
                }
            },
        }
        Ok(())
    }

    /// Passes over one member of the innermost open object, or enters it, or closes the object.
    fn step(&mut self, mut object: OpenObject) -> Result<()> {
        let closed = if object.keys.is_empty() && self.peek()? != Some(b'}') {
            false
        } else {
            self.expect(b",}")? == b'}'
        };
        if closed && !object.found {
            let hint = names::suggestion(
                object.keys.iter().map(String::as_str),
                object.path.split('.').next().unwrap_or(""),
            );
            bail!("{}: recordsPath finds no `{}`; {hint}", self.reader.locate(0), object.path);
        } else if closed {
            return Ok(());
        }
        let key = self.token(|parser| parser.next_str().map(str::to_owned))?;
        self.expect(b":")?;
        let head = object.path.get(..key.len()).filter(|head| names::same_but_for_case(head, &key));
        let inside = head.and_then(|head| match &object.path[head.len()..] {
            "" => Some(None),
            rest => rest.strip_prefix('.').map(|rest| Some(rest.to_owned())),
        });
        object.found |= inside.is_some();
        object.keys.truncate(100);
        object.keys.push(key);
        self.open_objects.push(object);
        match inside {
            Some(path) => self.enter(path),
            None => self.token(|parser| parser.next_skip()),
        }
    }

    fn cut(&mut self, framing: Framing) -> Result<Option<Box<dyn Chunk>>> {
        let size = if framing == Framing::Single { 64 } else { self.request.chunk_bytes };
        let found = self.reader.search(size, |bytes, whole| match framing {
            Framing::Lines | Framing::Sequence if whole => None,
            // A last CR may be half of a CRLF.
            Framing::Lines => {
                memchr::memrchr2(b'\n', b'\r', bytes.trim_suffix(b"\r")).map(|at| (at + 1, false))
            }
            Framing::Single => brackets::first_value(bytes).map(|length| (length, false)),
            Framing::Sequence => Some(brackets::whole_values(bytes))
                .map(|(length, stray)| (length + usize::from(stray), false))
                .filter(|cut| cut.0 > 0),
            Framing::List { .. } => {
                Some(brackets::whole_values(bytes)).filter(|(length, closed)| *length > 0 || *closed)
            }
        })?;
        let (length, closed) = found.unwrap_or((self.reader.pending().len(), false));
        self.state = match framing {
            Framing::List { .. } if length == 0 && !closed => return self.expect(b"]").map(|_| None),
            Framing::List { .. } if !closed => State::Within(Framing::List { first: false }),
            Framing::List { .. } | Framing::Single => State::Outside,
            _ if length == 0 => return Ok(None),
            _ => self.state,
        };
        let closed = closed && self.reader.pending()[length] == b']';
        // A wrong closing bracket goes to the parser, which names it.
        let block = self.reader.take(length + usize::from(found.is_some_and(|cut| cut.1) && !closed));
        if closed {
            self.reader.take(1);
        }
        Ok(Some(Box::new(JsonChunk::new(block, framing, self.request.clone()))))
    }
}

impl Source for JsonSource {
    fn header(&self) -> Option<&[Field]> {
        None
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        loop {
            if let State::Within(framing) = self.state {
                return self.cut(framing);
            } else if let Some(object) = self.open_objects.pop() {
                self.step(object)?;
            } else if self.peek()?.is_some() {
                self.enter(self.records_path.clone())?;
            } else {
                return Ok(None);
            }
        }
    }
}
