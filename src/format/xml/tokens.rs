//! Splits XML that is in memory into tags and text.
//!
//! `quick-xml` reads attributes, references and the DOCTYPE. Its event reader is not used for tags: it
//! cannot resume at a cut, and on a sheet its events alone take as long as all the rest of a run.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use memchr::memmem;
use quick_xml::escape::{EscapeError, unescape};
use quick_xml::events::attributes::Attributes;
use quick_xml::parser::{ElementParser, Parser};

use crate::value::scan::{self, Lanes, below, equal};

pub const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
const CDATA: &str = "<![CDATA[";

/// What stands between a `<` and its `>`. A name runs from after `<` or `</` up to `name_end`.
#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Start {
        name_end: usize,
        empty: bool,
    },
    End {
        name_end: usize,
    },
    CData,
    Doctype,
    /// A comment or a processing instruction.
    Aside,
    Invalid,
}

/// The markup with which `bytes` begin, and its length. `None` if it runs past their end.
#[inline(always)]
pub fn markup(bytes: &[u8]) -> Option<(Markup, usize)> {
    let name_end = |from: usize| {
        let stop = |b: Lanes| below(b, b'!') | equal(b, b'>') | equal(b, b'/') | equal(b, b'<');
        scan::find(&bytes[from..], stop).map(|length| from + length)
    };
    match *bytes.get(1)? {
        b'!' | b'?' => declaration(bytes),
        b'/' => {
            let name_end = name_end(2)?;
            let close = bytes.len() - bytes[name_end..].trim_ascii_start().len();
            let markup = if *bytes.get(close)? == b'>' { Markup::End { name_end } } else { Markup::Invalid };
            Some((markup, close + 1))
        }
        _ => match name_end(1)? {
            name_end if name_end == 1 || bytes[name_end] == b'<' => Some((Markup::Invalid, 1)),
            name_end if bytes[name_end] == b'>' => {
                Some((Markup::Start { name_end, empty: false }, name_end + 1))
            }
            name_end => {
                let close = name_end + tag_end(&bytes[name_end..])?;
                Some((Markup::Start { name_end, empty: bytes[close - 1] == b'/' }, close + 1))
            }
        },
    }
}

/// The first `>` outside quotes.
#[inline(always)]
fn tag_end(bytes: &[u8]) -> Option<usize> {
    // Nearly always that is the very first, behind nothing but pairs of double quotes.
    let mut quotes = 0;
    for (index, block) in bytes.as_chunks::<16>().0.iter().enumerate() {
        let block = Lanes::from_array(*block);
        let stops = (equal(block, b'>') | equal(block, b'\'')).to_bitmask();
        quotes ^= equal(block, b'"').to_bitmask() & (stops ^ stops.wrapping_sub(1));
        if stops != 0 {
            let at = index * 16 + stops.trailing_zeros() as usize;
            if bytes[at] == b'>' && quotes.count_ones().is_multiple_of(2) {
                return Some(at);
            }
            break;
        }
    }
    ElementParser::default().feed(bytes)
}

fn declaration(bytes: &[u8]) -> Option<(Markup, usize)> {
    let kinds = [("<?", "?>", Markup::Aside), ("<!--", "-->", Markup::Aside), (CDATA, "]]>", Markup::CData)];
    for (opening, closing, kind) in kinds {
        if let Some(inner) = bytes.strip_prefix(opening.as_bytes()) {
            return Some((kind, opening.len() + memmem::find(inner, closing.as_bytes())? + closing.len()));
        }
    }
    if !bytes.first_chunk::<9>()?.eq_ignore_ascii_case(b"<!DOCTYPE") {
        return Some((Markup::Invalid, 1));
    }
    let mut reader = quick_xml::Reader::from_reader(bytes);
    match reader.read_event() {
        Err(quick_xml::Error::Syntax(_)) => None,
        Err(_) => Some((Markup::Invalid, 1)),
        Ok(_) => Some((Markup::Doctype, reader.buffer_position() as usize)),
    }
}

pub const STRAY_BRACKET: &str = "a `<` begins no tag; in text it is written `&lt;`";

pub enum Token<'a> {
    Start(Tag<'a>),
    End(&'a str),
    /// As it is written: see [`text`].
    Text(&'a str),
    CData(&'a str),
}

#[derive(Clone, Copy)]
pub struct Tag<'a> {
    pub name: &'a str,
    attributes: &'a str,
    /// Whether this is `<name/>`, which no end tag follows.
    pub empty: bool,
}

impl<'a> Tag<'a> {
    #[inline(always)]
    pub fn local_name(&self) -> &'a str {
        local(self.name)
    }

    #[inline(always)]
    pub fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// Visits each name and value as they are written.
    #[inline(always)]
    pub fn for_each_attribute(&self, mut visit: impl FnMut(&'a str, &'a str) -> Result<()>) -> Result<()> {
        for attribute in Attributes::new(self.attributes, 0).with_checks(false) {
            match attribute.map(|attribute| (attribute.key.0, attribute.value)) {
                Ok((name, Cow::Borrowed(value))) => visit(name, value)?,
                _ => bail!("an attribute of <{}> is not written as name=\"value\"", self.name),
            }
        }
        Ok(())
    }

    /// The value of the attribute with this local name.
    pub fn attribute(&self, wanted: &str) -> Result<Option<Cow<'a, str>>> {
        let mut found = None;
        self.for_each_attribute(|name, value| {
            found = found.or((local(name) == wanted).then_some(value));
            Ok(())
        })?;
        found.map(attribute_text).transpose()
    }
}

/// A name without its namespace prefix.
#[inline(always)]
pub fn local(name: &str) -> &str {
    name.bytes().position(|byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

pub struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    pub fn new(xml: &'a str) -> Self {
        Tokens(xml)
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            let rest = self.0;
            if !rest.starts_with('<') {
                let length = scan::find(rest.as_bytes(), |bytes| equal(bytes, b'<')).unwrap_or(rest.len());
                self.0 = &rest[length..];
                return Ok((length > 0).then(|| Token::Text(&rest[..length])));
            }
            let (token, length) = match markup(rest.as_bytes()) {
                Some((Markup::Start { name_end, empty }, length)) => {
                    let attributes = &rest[name_end..length - 1 - usize::from(empty)];
                    (Token::Start(Tag { name: &rest[1..name_end], attributes, empty }), length)
                }
                Some((Markup::End { name_end }, length)) => (Token::End(&rest[2..name_end]), length),
                Some((Markup::CData, length)) => (Token::CData(&rest[CDATA.len()..length - 3]), length),
                Some((Markup::Aside | Markup::Doctype, length)) => {
                    self.0 = &rest[length..];
                    continue;
                }
                Some((Markup::Invalid, _)) => bail!(STRAY_BRACKET),
                None => bail!("a tag, or a quote in one, is never closed"),
            };
            self.0 = &rest[length..];
            return Ok(Some(token));
        }
    }

    /// Reads to the end of the element that `tag` began, which holds only text.
    #[inline(always)]
    pub fn text_of(&mut self, tag: &Tag) -> Result<Cow<'a, str>> {
        let mut whole = Cow::Borrowed("");
        if tag.empty {
            return Ok(whole);
        }
        loop {
            match self.next()? {
                Some(Token::Text(written)) => append(&mut whole, text(written)?),
                Some(Token::CData(written)) => append(&mut whole, line_ends(written)),
                Some(Token::End(_)) => return Ok(whole),
                Some(Token::Start(_)) | None => bail!("<{}> holds more than text", tag.name),
            }
        }
    }
}

#[inline(always)]
pub fn append<'a>(whole: &mut Cow<'a, str>, piece: Cow<'a, str>) {
    if whole.is_empty() { *whole = piece } else { whole.to_mut().push_str(&piece) }
}

/// In XML every line ends in LF, however it was written.
pub fn line_ends(written: &str) -> Cow<'_, str> {
    if written.contains('\r') {
        written.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        written.into()
    }
}

/// What written text stands for.
#[inline(always)]
pub fn text(written: &str) -> Result<Cow<'_, str>> {
    if scan::any(written.as_bytes(), |bytes| equal(bytes, b'&') | equal(bytes, b'\r')) {
        resolved(&line_ends(written)).map(Cow::Owned)
    } else {
        Ok(written.into())
    }
}

/// What an attribute's written value stands for. There a tab or a line end is a space.
pub fn attribute_text(written: &str) -> Result<Cow<'_, str>> {
    if scan::any(written.as_bytes(), |bytes| below(bytes, b' ')) {
        resolved(&line_ends(written).replace(SPACES, " ")).map(Cow::Owned)
    } else {
        text(written)
    }
}

fn resolved(written: &str) -> Result<String> {
    let is_name =
        |name: &str| name.len() < 40 && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    unescape(written).map(Cow::into_owned).map_err(|error| match error {
        EscapeError::UnrecognizedEntity(_, name) if is_name(&name) => {
            anyhow!("the entity `&{name};` is not one of XML's own five, and others are never expanded")
        }
        EscapeError::InvalidCharRef(_) => anyhow!("a reference that begins with `&#` names no character"),
        _ => anyhow!("an `&` begins no entity; in text it is written `&amp;`"),
    })
}

#[cfg(test)]
mod tests {
    use quick_xml::events::Event;

    use super::*;

    fn ours(xml: &str) -> Vec<String> {
        let mut tokens = Tokens::new(xml);
        let shown = std::iter::from_fn(|| tokens.next().unwrap()).map(|token| match token {
            Token::Start(tag) => format!("start {}{} {}", tag.name, tag.attributes, tag.empty),
            Token::End(name) => format!("end {name}"),
            Token::Text(text) => format!("text {text}"),
            Token::CData(text) => format!("cdata {text}"),
        });
        shown.collect()
    }

    fn theirs(xml: &str) -> Vec<String> {
        let mut reader = quick_xml::Reader::from_str(xml);
        (reader.config_mut().check_end_names, reader.config_mut().allow_unmatched_ends) = (false, true);
        let mut shown = Vec::new();
        loop {
            shown.push(match reader.read_event().unwrap() {
                Event::Start(tag) => format!("start {} false", &*tag),
                Event::Empty(tag) => format!("start {} true", &*tag),
                Event::End(tag) => format!("end {}", &*tag),
                Event::Text(text) => format!("text {}", &*text),
                Event::CData(text) => format!("cdata {}", &*text),
                Event::Eof => return shown,
                _ => continue,
            });
        }
    }

    #[test]
    fn agrees_with_quick_xml() {
        let pieces = [
            "<a>",
            "<é:name_that_is_longer_than_a_block/>",
            "</a >",
            "<c r=\"A1\" s=\"2\" t=\"s\">",
            "<c\nr = \"a > b, and more than one block of it\" />",
            "<c a='\"' b=\"'>\" c='/>'>",
            "<![CDATA[<a>]]]>",
            "<!-- <a> -->",
            "<?go <a> ?>",
            "<!DOCTYPE a [<!ENTITY e \"<a>\">]>",
            " text > é ",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let xml: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(ours(&xml), theirs(&xml), "{xml}");
        }
    }
}
