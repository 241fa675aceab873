//! Finds the records and fields of CSV text. A quote counts only at the start of a field.

use std::borrow::Cow;
use std::ops::Range;

use crate::value::scan::{self, Lanes, equal};
use crate::value::{TextOut, cpu};

#[derive(Clone)]
pub struct Dialect {
    pub delimiter: String,
    pub comment: Option<String>,
    /// Spaces after a delimiter are not part of the field.
    pub padded: bool,
}

/// The positions of one class of bytes, in order, and of the `separators` between them.
struct Marks<'a, C, S> {
    bytes: &'a [u8],
    class: C,
    separators: S,
    /// Where the block ends that the bits stand for.
    block_end: usize,
    bits: u64,
    separator_bits: u64,
}

impl<'a, C: Fn(Lanes) -> Lanes, S: Fn(Lanes) -> Lanes> Marks<'a, C, S> {
    fn new(bytes: &'a [u8], from: usize, class: C, separators: S) -> Self {
        Marks { bytes, class, separators, block_end: from, bits: 0, separator_bits: 0 }
    }

    /// The next position, or the length of the text if there is none. `pass` is told each separator before it.
    #[inline(always)]
    fn next_after(&mut self, mut pass: impl FnMut(usize)) -> usize {
        loop {
            let block_start = self.block_end.wrapping_sub(64);
            let mut passed = self.separator_bits & self.bits.wrapping_sub(1) & !self.bits;
            self.separator_bits ^= passed;
            while passed != 0 {
                pass(block_start + passed.trailing_zeros() as usize);
                passed &= passed - 1;
            }
            if self.bits != 0 {
                let at = block_start + self.bits.trailing_zeros() as usize;
                self.bits &= self.bits - 1;
                return at;
            }
            if self.block_end >= self.bytes.len() {
                return self.bytes.len();
            }
            (self.separator_bits, self.bits) = scan::with_block(&self.bytes[self.block_end..], |block| {
                let separators = scan::mask(block, &self.separators);
                (separators, scan::mask(block, &self.class) & !separators)
            });
            self.block_end += 64;
        }
    }

    #[inline(always)]
    fn next(&mut self) -> usize {
        self.next_after(|_| ())
    }

    /// Goes on from an opening quote to its closing one. The class must include quotes.
    #[inline(always)]
    fn closing_quote(&mut self) -> Option<usize> {
        loop {
            let at = self.next();
            if *self.bytes.get(at)? == b'"' {
                if self.bytes.get(at + 1) != Some(&b'"') {
                    return Some(at);
                }
                self.next();
            }
        }
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

impl Dialect {
    pub fn new(delimiter: char) -> Self {
        Dialect { delimiter: delimiter.into(), comment: None, padded: false }
    }

    /// Whether a field begins right after `before`, which ends outside any quotes.
    #[inline(always)]
    fn starts_field(&self, before: &[u8]) -> bool {
        match (before.last(), self.delimiter.as_bytes()) {
            (None | Some(b'\n' | b'\r'), _) => true,
            (Some(last), [delimiter]) if last == delimiter => true,
            (Some(b' '), delimiter) if self.padded => before
                [..before.iter().rposition(|byte| *byte != b' ').map_or(0, |at| at + 1)]
                .ends_with(delimiter),
            (_, delimiter) => before.ends_with(delimiter),
        }
    }

    #[inline(always)]
    fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|comment| line.starts_with(comment.as_bytes()))
    }

    /// Whether a row is nothing but separators and spaces.
    #[inline(always)]
    pub fn is_blank(&self, row: &[u8]) -> bool {
        let delimiter = self.delimiter.as_bytes();
        let mut rest = row;
        while let [first, after @ ..] = rest {
            rest = match first {
                b' ' | b'\t' => after,
                _ if *first == delimiter[0] && rest.starts_with(delimiter) => &rest[delimiter.len()..],
                _ => return false,
            };
        }
        true
    }

    /// The quoted fields of `bytes`. One that is not closed runs to the end.
    #[inline(always)]
    fn quoted_fields(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut quotes = Marks::new(bytes, 0, |lanes| equal(lanes, b'"'), |_| Lanes::splat(0));
        let mut fields = Vec::new();
        let (mut searched, mut in_comment) = (0, self.is_comment(bytes));
        loop {
            let open = quotes.next();
            if open == bytes.len() {
                return fields;
            }
            if self.comment.is_some() {
                let line_end = memchr::memrchr2(b'\n', b'\r', &bytes[searched..open]);
                in_comment = line_end.map_or(in_comment, |at| self.is_comment(&bytes[searched + at + 1..]));
            }
            searched = open;
            if !in_comment && self.starts_field(&bytes[..open]) {
                searched = quotes.closing_quote().unwrap_or(bytes.len());
                fields.push(open..searched);
            }
        }
    }

    /// The length of the whole rows in `bytes`, but for the last `spare` records. `whole` says that no
    /// more text follows.
    pub fn whole_rows(&self, bytes: &[u8], whole: bool, spare: usize) -> usize {
        let mut quoted = cpu::boosted(
            #[inline(always)]
            || self.quoted_fields(bytes),
        );
        // Gives the start of the row that `position` is in.
        let mut row_start = |mut position: usize| loop {
            quoted.truncate(quoted.partition_point(|field| field.start < position));
            let outside = quoted.last().map_or(0, |field| field.end.min(position));
            match (memchr::memrchr2(b'\n', b'\r', &bytes[outside..position]), quoted.last()) {
                (Some(at), _) => break outside + at + 1,
                (None, Some(field)) => position = field.start,
                (None, None) => break 0,
            }
        };
        // A last CR may be half of a CRLF.
        let mut end =
            if whole { bytes.len() } else { row_start(bytes.len() - usize::from(bytes.ends_with(b"\r"))) };
        let mut spared = 0;
        while spared < spare && end > 0 {
            let content_end = end - usize::from(is_line_end(bytes[end - 1]));
            end = row_start(content_end);
            let row = &bytes[end..content_end];
            spared += usize::from(!self.is_blank(row) && !self.is_comment(row));
        }
        end
    }

    /// The value of the field from `start` up to `next`, where the following one starts.
    #[inline(always)]
    pub fn value<'a>(
        &self,
        text: &'a str,
        start: u32,
        next: u32,
        first: bool,
        scratch: &'a mut String,
    ) -> &'a str {
        match self.field(text, start, next, first) {
            (field, true) => undouble(field, scratch),
            (field, false) => field,
        }
    }

    /// The values of the fields that `starts` bounds.
    pub fn values<'a>(&self, text: &'a str, starts: &[u32]) -> impl Iterator<Item = Cow<'a, str>> {
        starts.windows(2).enumerate().map(move |(index, pair)| {
            match self.field(text, pair[0], pair[1], index == 0) {
                (field, true) => undouble(field, &mut String::new()).to_owned().into(),
                (field, false) => field.into(),
            }
        })
    }

    /// A field without the quotes around it, and whether quotes are doubled in it.
    #[inline(always)]
    fn field<'a>(&self, text: &'a str, start: u32, next: u32, first: bool) -> (&'a str, bool) {
        let mut field = &text[start as usize..next as usize - self.delimiter.len()];
        if self.padded && !first {
            field = field.trim_start_matches(' ');
        }
        let Some(inner) = field.strip_prefix('"').map(str::trim_ascii_end) else { return (field, false) };
        let inner = inner.trim_suffix('"');
        (inner, scan::any(inner.as_bytes(), |lanes| equal(lanes, b'"')))
    }
}

fn undouble<'a>(mut inner: &str, scratch: &'a mut String) -> &'a str {
    scratch.clear();
    scratch.reserve(inner.len());
    while let Some(at) = scan::find(inner.as_bytes(), |lanes| equal(lanes, b'"')) {
        scratch.put(&inner[..=at]);
        inner = inner[at + 1..].trim_prefix('"');
    }
    scratch.put(inner);
    scratch
}

pub struct Row {
    /// Without its line end.
    pub bytes: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Record,
    Blank,
    Comment,
    /// Something other than spaces follows a field's closing quote.
    TextAfterQuote,
    /// The quote at this position is never closed, so nothing after it can be trusted.
    Unclosed(usize),
}

/// Gives the rows of `bytes` after `from`, one a call. It appends to its argument where each field starts, and
/// then where one more would.
#[inline(always)]
pub fn rows<'a>(
    bytes: &'a [u8],
    from: usize,
    dialect: &'a Dialect,
) -> impl FnMut(&mut Vec<u32>) -> Option<Row> + 'a {
    let delimiter = dialect.delimiter.as_bytes();
    let (lead, width) = (delimiter[0], delimiter.len());
    let leads = Lanes::splat(lead);
    let mut marks = Marks::new(bytes, from, scan::quote_or_control, move |lanes: Lanes| lanes.simd_eq(leads));
    let mut position = from;
    #[inline(always)]
    move |starts| {
        let start = position;
        if start >= bytes.len() {
            return None;
        }
        let mut form = if dialect.is_comment(&bytes[start..]) { Form::Comment } else { Form::Record };
        starts.push(start as u32);
        let end = loop {
            let at = match width {
                1 => marks.next_after(|at| starts.push(at as u32 + 1)),
                _ => marks.next_after(|at| {
                    starts.extend(bytes[at..].starts_with(delimiter).then_some((at + width) as u32))
                }),
            };
            match bytes.get(at) {
                Some(b'"') if form != Form::Comment && dialect.starts_field(&bytes[..at]) => {
                    let Some(close) = marks.closing_quote() else {
                        form = Form::Unclosed(at);
                        break bytes.len();
                    };
                    if !ends_field(&bytes[close + 1..], delimiter) && form == Form::Record {
                        // Over several lines, this is a stray quote that met a later one, with rows between.
                        let swallowed = bytes[at..close].iter().copied().any(is_line_end);
                        form = if swallowed { Form::Unclosed(at) } else { Form::TextAfterQuote };
                    }
                }
                None | Some(b'\n' | b'\r') => break at,
                Some(_) => {}
            }
        };
        starts.push((end + width) as u32);
        position = end + 1;
        if bytes[end..].starts_with(b"\r\n") {
            position = marks.next() + 1;
        }
        let begins_plainly = bytes[start] > b' ' && bytes[start] != lead;
        if !begins_plainly && form == Form::Record && dialect.is_blank(&bytes[start..end]) {
            form = Form::Blank;
        }
        Some(Row { bytes: start..end, form })
    }
}

#[inline(always)]
fn ends_field(mut after: &[u8], delimiter: &[u8]) -> bool {
    loop {
        match after {
            [] | [b'\n' | b'\r', ..] => return true,
            [byte, ..] if *byte == delimiter[0] => {
                return delimiter.len() == 1 || after.starts_with(delimiter);
            }
            [b' ' | b'\t', rest @ ..] => after = rest,
            _ => return false,
        }
    }
}
