//! Cuts a text file into blocks of whole records, and keeps count of its lines.

use std::cell::OnceCell;
use std::io::{ErrorKind, Read};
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
    pending: Vec<u8>,
    at_end: bool,
    /// The line on which `pending` begins.
    line: u64,
    after_carriage_return: bool,
}

impl BlockReader {
    pub fn new(input: &Input, text: Decoded) -> Self {
        let place = input.place();
        BlockReader { text, place, pending: Vec::new(), at_end: false, line: 1, after_carriage_return: false }
    }

    /// What has been read and not yet taken.
    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Whether `pending` runs to the end of the file.
    pub fn at_end(&self) -> bool {
        self.at_end
    }

    /// The file and line of a position in `pending`.
    pub fn locate(&self, offset: usize) -> String {
        self.place.at(self.line + count_lines(&self.pending[..offset]))
    }

    /// Reads until `size` bytes are pending, or the file ends.
    pub fn fill(&mut self, size: usize) -> Result<()> {
        let mut filled = self.pending.len();
        while filled < size && !self.at_end {
            if filled == self.pending.len() {
                // A small file never pays for a whole chunk's buffer.
                let step = if self.line == 1 { (filled * 4).max(1 << 16) } else { size };
                self.pending.resize(size.min(filled + step), 0);
            }
            match self.text.reader.read(&mut self.pending[filled..]) {
                Ok(count) => (filled, self.at_end) = (filled + count, count == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", self.place)),
            }
        }
        self.pending.truncate(filled);
        Ok(())
    }

    /// Reads at least `size` bytes, and more until `look` finds what it is after in them.
    /// `look` is told whether they run to the end of the file; `None` comes only then.
    pub fn search<T>(
        &mut self,
        mut size: usize,
        mut look: impl FnMut(&[u8], bool) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            self.fill(size)?;
            let found = look(&self.pending, self.at_end);
            if found.is_some() || self.at_end {
                return Ok(found);
            }
            if self.pending.len() > limits::RECORD_BYTES {
                let most = limits::RECORD_BYTES >> 20;
                bail!(
                    "{}: the record is over the limit of {most} MiB, or a quote or bracket in it is never closed",
                    self.locate(0)
                );
            }
            size = (self.pending.len() * 2).clamp(1, limits::RECORD_BYTES + 2);
        }
    }

    /// Takes the first `length` pending bytes.
    pub fn take(&mut self, length: usize) -> Block {
        let rest = self.pending[length..].to_vec();
        let mut bytes = std::mem::replace(&mut self.pending, rest);
        bytes.truncate(length);
        // A CRLF that a cut has parted is one line end.
        let first_line = self.line - u64::from(self.after_carriage_return && bytes.starts_with(b"\n"));
        self.line = first_line + count_lines(&bytes);
        self.after_carriage_return = bytes.last().map_or(self.after_carriage_return, |last| *last == b'\r');
        Block { bytes, first_line, place: self.place.clone(), converted: self.text.converted }
    }
}

/// Whole records, not yet checked to be text.
pub struct Block {
    bytes: Vec<u8>,
    first_line: u64,
    place: Arc<Place>,
    converted: Option<&'static Encoding>,
}

impl Block {
    pub fn into_text(self) -> Result<Text> {
        let foreign = |before: &[u8]| {
            let at = self.place.at(self.first_line + count_lines(before));
            let encoding = self.converted.unwrap_or(encoding_rs::UTF_8).name();
            anyhow!(
                "{at}: these bytes are not {encoding}; set source.encoding to the file's own, such as windows-1252"
            )
        };
        let text = SharedText::new(self.bytes).map_err(|before| foreign(&before))?;
        match self.converted.and_then(|_| text.find(char::REPLACEMENT_CHARACTER)) {
            Some(at) => Err(foreign(&text.as_bytes()[..at])),
            None => Ok(Text { text, first_line: self.first_line, place: self.place }),
        }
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
    lines: OnceCell<Vec<u64>>,
}

impl Spans {
    pub fn new(text: Text, spans: Vec<Range<u32>>) -> Self {
        Spans { text, spans, lines: OnceCell::new() }
    }

    pub fn raw(&self, row: usize) -> &str {
        &self.text.text[self.spans[row].start as usize..self.spans[row].end as usize]
    }
}

impl Records for Spans {
    fn line(&self, row: usize) -> u64 {
        let starts = || self.spans.iter().map(|span| span.start as usize);
        self.lines.get_or_init(|| starts().map(self.text.line_finder()).collect())[row]
    }

    fn as_read(&self, row: usize) -> AsRead {
        AsRead::Raw(self.raw(row).to_owned())
    }
}

/// The line ends in `bytes`: LF, CRLF or CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n')).count();
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns) as u64
}
