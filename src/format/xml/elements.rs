//! Cuts a document into blocks of whole elements of one name, and checks what lies around them.

use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexSet;
use memchr::memmem::Finder;

use super::tokens::{self, Markup, STRAY_BRACKET, markup};
use crate::format::blocks::{BlockReader, Text};
use crate::limits;

/// How many names of other elements are remembered for a message.
const NAMES_KEPT: usize = 200;

pub struct Elements {
    blocks: BlockReader,
    walk: Walk,
}

/// What is known of the document up to the last cut.
#[derive(Default)]
struct Walk {
    wanted: String,
    parent: Option<&'static str>,
    open: Vec<String>,
    has_root: bool,
    has_doctype: bool,
    has_content: bool,
    others: IndexSet<String>,
}

impl Elements {
    /// Finds the elements with the local name `wanted`, at any depth or only as children of `parent`.
    pub fn new(blocks: BlockReader, wanted: &str, parent: Option<&'static str>) -> Self {
        Elements { blocks, walk: Walk { wanted: wanted.to_owned(), parent, ..Walk::default() } }
    }

    /// The local names of the other elements so far, if the root holds anything besides the wanted ones.
    pub fn others(&self) -> Option<impl Iterator<Item = &str> + Clone> {
        self.walk.has_content.then(|| self.walk.others.iter().map(String::as_str))
    }

    /// About `size` bytes that hold at least one wanted element, and where in them each one lies.
    pub fn next(&mut self, size: usize) -> Result<Option<(Text, Vec<Range<u32>>)>> {
        loop {
            let mut spans = Vec::new();
            let step = self.blocks.search(size.max(1), |bytes, at_end| {
                match self.walk.advance(bytes, at_end, &mut spans) {
                    (0, stop) => stop.err().map(Err),
                    // What is wrong comes up again, after the elements before it.
                    (length, _) => Some(Ok(length)),
                }
            })?;
            let Some(step) = step else { return self.check_end().map(|()| None) };
            let length = step.map_err(|error| anyhow!("{}: {error}", self.blocks.locate(0)))?;
            let text = self.blocks.take(length).into_text()?;
            if !spans.is_empty() {
                return Ok(Some((text, spans)));
            }
        }
    }

    fn check_end(&self) -> Result<()> {
        let (at, rest) = (self.blocks.locate(0), self.blocks.pending());
        match (markup(rest), self.walk.open.last()) {
            (Some((Markup::Start { name_end, .. }, _)), _) => {
                let name = String::from_utf8_lossy(&rest[1..name_end]);
                bail!("{at}: this <{name}> is never closed; the file may be cut off")
            }
            _ if !rest.is_empty() => bail!("{at}: this tag is never finished; the file may be cut off"),
            (_, Some(name)) => bail!("{at}: the file ends before </{name}>; it may be cut off"),
            _ if !self.walk.has_root => bail!("{} is empty: it has no XML element", self.blocks.place),
            _ => Ok(()),
        }
    }
}

impl Walk {
    /// Goes as far as there are whole pieces. Gives that length, and whether a flaw lies there.
    fn advance(&mut self, bytes: &[u8], at_end: bool, spans: &mut Vec<Range<u32>>) -> (usize, Result<()>) {
        let mut ends = Ends::new(bytes);
        let mut at = 0;
        while at < bytes.len() {
            let step = if bytes[at] == b'<' {
                self.pass_markup(at, &mut ends, spans)
            } else {
                self.pass_text(&bytes[at..], at_end)
            };
            match step {
                Ok(Some(length)) => at += length,
                stop => return (at, stop.map(drop)),
            }
        }
        (at, Ok(()))
    }

    fn pass_text(&mut self, bytes: &[u8], at_end: bool) -> Result<Option<usize>> {
        // Spaces are a step of their own, so that a message names the line of what follows them.
        let spaces = bytes.len() - bytes.trim_ascii_start().len();
        if spaces > 0 {
            return Ok(Some(spaces));
        } else if self.open.is_empty() {
            bail!(
                "this is not XML, for there is text outside any element; use --from to name another format"
            );
        }
        let Some(length) = memchr::memchr(b'<', bytes).or(at_end.then_some(bytes.len())) else {
            return Ok(None);
        };
        if self.has_doctype {
            // A declared entity may stand for whole records.
            tokens::text(&String::from_utf8_lossy(&bytes[..length]))?;
        }
        self.has_content = true;
        Ok(Some(length))
    }

    fn pass_markup(
        &mut self,
        at: usize,
        ends: &mut Ends,
        spans: &mut Vec<Range<u32>>,
    ) -> Result<Option<usize>> {
        let bytes = &ends.bytes[at..];
        let Some((found, length)) = markup(bytes) else { return Ok(None) };
        match found {
            Markup::Start { name_end, empty } if self.is_wanted(&bytes[1..name_end]) => {
                let end = if empty { Some(at + length) } else { ends.find(&bytes[1..name_end], at + length) };
                self.has_root = true;
                spans.extend(end.map(|end| at as u32..end as u32));
                return Ok(end.map(|end| end - at));
            }
            Markup::Start { name_end, empty } => {
                self.enter(&String::from_utf8_lossy(&bytes[1..name_end]), empty)?
            }
            Markup::End { name_end } => self.leave(&String::from_utf8_lossy(&bytes[2..name_end]))?,
            Markup::CData => self.has_content = true,
            Markup::Doctype => self.has_doctype = true,
            Markup::Aside => {}
            Markup::Invalid => bail!(STRAY_BRACKET),
        }
        Ok(Some(length))
    }

    fn is_wanted(&self, name: &[u8]) -> bool {
        matches!(name.strip_suffix(self.wanted.as_bytes()), Some([] | [.., b':']))
            && self
                .parent
                .is_none_or(|parent| self.open.last().is_some_and(|open| tokens::local(open) == parent))
    }

    fn enter(&mut self, name: &str, empty: bool) -> Result<()> {
        if self.open.len() >= limits::NESTING {
            bail!("elements are nested deeper than the limit of {}", limits::NESTING);
        }
        if self.others.len() < NAMES_KEPT && !self.others.contains(tokens::local(name)) {
            self.others.insert(tokens::local(name).to_owned());
        }
        self.has_content |= std::mem::replace(&mut self.has_root, true);
        if !empty {
            self.open.push(name.to_owned());
        }
        Ok(())
    }

    fn leave(&mut self, name: &str) -> Result<()> {
        match self.open.last() {
            Some(open) if open == name => self.open.pop(),
            Some(open) => bail!("</{name}> stands where <{open}> must be closed"),
            None => bail!("</{name}> closes no element"),
        };
        Ok(())
    }
}

/// Finds where elements end without reading their children. Only a comment, CDATA or an instruction
/// can hide a tag, and only an element of the same name can take the end tag.
struct Ends<'a> {
    bytes: &'a [u8],
    name: &'a [u8],
    opening: Finder<'static>,
    closing: Ahead,
    hiding: [Ahead; 2],
}

/// A search whose result is kept until the reader has passed it.
struct Ahead {
    finder: Finder<'static>,
    found: Option<usize>,
}

impl Ahead {
    fn new(needle: &[u8]) -> Self {
        Ahead { finder: Finder::new(needle).into_owned(), found: None }
    }

    /// The first match at or after `from`, or else the end.
    #[inline]
    fn next(&mut self, bytes: &[u8], from: usize) -> usize {
        let search = || self.finder.find(&bytes[from..]).map_or(bytes.len(), |at| from + at);
        let found = self.found.filter(|found| *found >= from).unwrap_or_else(search);
        *self.found.insert(found)
    }
}

impl<'a> Ends<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let hiding = [Ahead::new(b"<!"), Ahead::new(b"<?")];
        Ends { bytes, name: b"", opening: Finder::new(b"<"), closing: Ahead::new(b"</"), hiding }
    }

    /// The position after the end tag of the element `name`, whose content begins at `from`.
    fn find(&mut self, name: &'a [u8], mut from: usize) -> Option<usize> {
        if name != self.name {
            self.name = name;
            self.opening = Finder::new(&[b"<", name].concat()).into_owned();
            self.closing = Ahead::new(&[b"</", name].concat());
        }
        let (bytes, mut depth) = (self.bytes, 1);
        while depth > 0 {
            let [declaration, instruction] = self.hiding.each_mut().map(|ahead| ahead.next(bytes, from));
            let at = self.closing.next(bytes, from).min(declaration).min(instruction);
            let at = self.opening.find(&bytes[from..at]).map_or(at, |inner| from + inner);
            let (found, length) = markup(&bytes[at..])?;
            match found {
                Markup::Start { name_end, empty: false } if name_end == name.len() + 1 => depth += 1,
                Markup::End { name_end } if name_end == name.len() + 2 => depth -= 1,
                _ => {}
            }
            from = at + length;
        }
        Some(from)
    }
}
