//! Cuts a text file into blocks of whole records, and keeps count of its lines.

use std::cell::Cell;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::Encoding;

use super::input::{Decoded, Input};
use super::source::{AsRead, Place, Records};
use crate::limits;
use crate::value::SharedText;

pub struct BlockReader {
    text: Decoded,
    pub place: Arc<Place>,
    buffer: Vec<u8>,
    /// How much of `buffer` has been taken.
    taken: usize,
    at_end: bool,
    /// The line on which the pending bytes begin.
    line: u64,
    after_carriage_return: bool,
}

impl BlockReader {
    pub fn new(input: &Input, text: Decoded) -> Self {
        let (place, buffer) = (input.place(), Vec::new());
        BlockReader { text, place, buffer, taken: 0, at_end: false, line: 1, after_carriage_return: false }
    }

    /// What has been read and not yet taken.
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    /// Whether `pending` runs to the end of the file.
    pub fn at_end(&self) -> bool {
        self.at_end
    }

    /// The file and line of a position in `pending`.
    pub fn locate(&self, offset: usize) -> String {
        self.place.at(self.first_line() + count_lines(&self.pending()[..offset]))
    }

    /// A CRLF that a cut has parted is one line end.
    fn first_line(&self) -> u64 {
        self.line - u64::from(self.after_carriage_return && self.pending().starts_with(b"\n"))
    }

    /// Reads until at least `size` bytes are pending, or the file ends.
    pub fn fill(&mut self, size: usize) -> Result<()> {
        const LEAST_READ: usize = 1 << 14;
        if self.pending().len() >= size || self.at_end {
            return Ok(());
        }
        self.buffer.drain(..std::mem::take(&mut self.taken));
        let wanted = (size - self.buffer.len()).max(LEAST_READ);
        self.buffer.reserve_exact(wanted);
        let read = self.text.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        self.at_end = read.with_context(|| format!("cannot read {}", self.place))? < wanted;
        Ok(())
    }

    /// Shows `look` the next `size` bytes, and then more and more, until it finds what it is after.
    /// `look` is told whether they run to the end of the file; `None` comes only then.
    pub fn search<T>(
        &mut self,
        mut size: usize,
        mut look: impl FnMut(&[u8], bool) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            self.fill(size)?;
            let window = &self.pending()[..size.min(self.pending().len())];
            let whole = self.at_end && window.len() == self.pending().len();
            let found = look(window, whole);
            if found.is_some() || whole {
                return Ok(found);
            }
            if size > limits::RECORD_BYTES {
                let (at, most) = (self.locate(0), limits::RECORD_BYTES >> 20);
                bail!(
                    "{at}: the record is over the limit of {most} MiB, or a quote or bracket is never closed"
                );
            }
            size = (size * 2).clamp(1, limits::RECORD_BYTES + 2);
        }
    }

    /// Takes the first `length` pending bytes.
    pub fn take(&mut self, length: usize) -> Block {
        let first_line = self.first_line();
        // The smaller part is the one that gets copied.
        let bytes = if self.taken == 0 && length * 2 > self.buffer.len() {
            let rest = self.buffer.split_off(length);
            std::mem::replace(&mut self.buffer, rest)
        } else {
            self.taken += length;
            self.buffer[self.taken - length..self.taken].to_vec()
        };
        if let Some(last) = bytes.last() {
            self.line = first_line + count_lines(&bytes);
            self.after_carriage_return = *last == b'\r';
        }
        Block {
            line_ends: self.line.saturating_sub(first_line) as usize,
            bytes,
            first_line,
            place: self.place.clone(),
            converted: self.text.converted,
        }
    }
}

/// Whole records, not yet checked to be text.
pub struct Block {
    pub line_ends: usize,
    bytes: Vec<u8>,
    first_line: u64,
    place: Arc<Place>,
    converted: Option<&'static Encoding>,
}

impl Block {
    pub fn into_text(self) -> Result<Text> {
        let (text, flaw) = self.into_sound_text(|_| 0);
        flaw.map_or(Ok(text), Err)
    }

    /// All of the text or, if some bytes are foreign to it, the records before them and the error.
    /// `whole_records` gives the length of those in a text that breaks off.
    pub fn into_sound_text(self, whole_records: impl Fn(&[u8]) -> usize) -> (Text, Option<anyhow::Error>) {
        let Block { bytes, first_line, place, converted, .. } = self;
        let before = match SharedText::new(bytes) {
            Ok(text) => match converted.and_then(|_| text.find(char::REPLACEMENT_CHARACTER)) {
                Some(at) => text.as_bytes()[..at].to_vec(),
                None => return (Text { text, first_line, place }, None),
            },
            Err(before) => before,
        };
        let at = place.at(first_line + count_lines(&before));
        let encoding = converted.unwrap_or(encoding_rs::UTF_8).name();
        let error = anyhow!(
            "{at}: these bytes are not {encoding}; set source.encoding to the file's own, such as windows-1252"
        );
        // The mark stands for the foreign bytes, and shows that a last CR is not half of a CRLF.
        let before = [&before[..], b"?"].concat();
        let text = String::from_utf8_lossy(&before[..whole_records(&before)]).into_owned().into();
        (Text { text, first_line, place }, Some(error))
    }
}

/// A checked block.
#[derive(Clone)]
pub struct Text {
    pub text: SharedText,
    pub first_line: u64,
    pub place: Arc<Place>,
}

impl Text {
    /// Finds the lines of positions that come in rising order, going over the text once.
    pub fn line_finder(&self) -> impl FnMut(usize) -> u64 + use<> {
        let (text, mut line, mut counted) = (self.text.clone(), self.first_line, 0);
        move |offset| {
            let bytes = text.as_bytes();
            let offset = offset.clamp(counted, bytes.len());
            let end = offset - usize::from(offset > counted && bytes[offset - 1..].starts_with(b"\r\n"));
            line += count_lines(&bytes[counted..end]);
            counted = end;
            line
        }
    }

    /// The file and line of a position.
    pub fn locate(&self, offset: usize) -> String {
        self.place.at(self.line_finder()(offset))
    }
}

/// Records that are found again by where they lie in a block.
pub struct Spans {
    text: Text,
    spans: Vec<Range<u32>>,
    /// The position whose line was last asked for, and that line. The next one is mostly near.
    last: Cell<(usize, u64)>,
}

impl Spans {
    pub fn new(text: Text, spans: Vec<Range<u32>>) -> Self {
        Spans { last: Cell::new((0, text.first_line)), text, spans }
    }

    pub fn raw(&self, row: usize) -> &str {
        &self.text.text[self.spans[row].start as usize..self.spans[row].end as usize]
    }
}

impl Records for Spans {
    fn line(&self, row: usize) -> u64 {
        let (bytes, start, (known, line)) =
            (self.text.text.as_bytes(), self.spans[row].start as usize, self.last.get());
        let between = count_lines(&bytes[start.min(known)..start.max(known)]);
        let line = if start < known { line - between } else { line + between };
        self.last.set((start, line));
        line
    }

    fn as_read(&self, row: usize) -> AsRead<'_> {
        AsRead::Raw(self.raw(row).to_owned())
    }
}

/// The line ends in `bytes`: LF, CRLF or CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n')).count();
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns) as u64
}
