//! Turns one record's element into keys and values.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexMap;

use super::TEXT_KEY;
use super::escapes::unescaped;
use super::tokens::{self, SPACES, Tag, Token, Tokens};
use crate::limits;
use crate::value::{Value, json};

/// A record's elements in document order, the record itself first. Its buffers serve the next one too.
#[derive(Default)]
pub struct Record<'a> {
    nodes: Vec<Node<'a>>,
    attributes: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The elements that are not closed yet, with their names as written.
    open: Vec<(usize, &'a str)>,
    /// The text since the last tag, and for each piece whether it is CDATA.
    pieces: Vec<(&'a str, bool)>,
    /// What keys and nulls add to the record's own size.
    added_bytes: Cell<usize>,
}

struct Node<'a> {
    name: Cow<'a, str>,
    text: Cow<'a, str>,
    attributes: Range<u32>,
    /// The node after its last descendant.
    end: u32,
    /// The next sibling of the same name, or 0.
    next_alike: u32,
    is_repeat: bool,
    is_nil: bool,
}

/// The error about an entity quotes it, and in a secret it is a part of the value.
#[cold]
fn unless_secret<'a>(within: impl IntoIterator<Item = &'a str>, error: anyhow::Error) -> anyhow::Error {
    match within.into_iter().find(|name| crate::names::is_secret(name)) {
        Some(name) => {
            anyhow::anyhow!("an `&` in `{name}` begins no known entity; in text it is written `&amp;`")
        }
        None => error,
    }
}

impl<'a> Record<'a> {
    pub fn parse(&mut self, xml: &'a str) -> Result<()> {
        self.nodes.clear();
        self.attributes.clear();
        self.open.clear();
        self.pieces.clear();
        self.added_bytes.set(0);
        let mut tokens = Tokens::new(xml);
        while let Some(token) = tokens.next()? {
            match token {
                Token::Text(text) => self.add_piece(text, false),
                Token::CData(text) => self.add_piece(text, true),
                Token::Start(tag) => self.enter(&tag)?,
                Token::End(name) => self.leave(name)?,
            }
        }
        self.open.last().map_or(Ok(()), |(_, name)| bail!("<{name}> is never closed"))
    }

    #[inline(always)]
    fn add_piece(&mut self, text: &'a str, is_cdata: bool) {
        let text = if self.pieces.is_empty() { text.trim_ascii_start() } else { text };
        if !text.is_empty() {
            self.pieces.push((text, is_cdata));
        }
    }

    /// Text is trimmed as it is written, so a space written as `&#32;` stays.
    #[inline(always)]
    fn end_text(&mut self) -> Result<()> {
        while let Some((last, _)) = self.pieces.last_mut() {
            *last = last.trim_end_matches(SPACES);
            if !last.is_empty() {
                break;
            }
            self.pieces.pop();
        }
        let (Some((node, _)), false) = (self.open.last(), self.pieces.is_empty()) else { return Ok(()) };
        let text = &mut self.nodes[*node].text;
        if !text.is_empty() {
            text.to_mut().push(' ');
        }
        for &(piece, is_cdata) in &self.pieces {
            let resolved = if is_cdata { Ok(tokens::line_ends(piece)) } else { tokens::text(piece) };
            let names = self.open.iter().map(|(_, name)| *name);
            tokens::append(text, resolved.map_err(|error| unless_secret(names, error))?);
        }
        self.pieces.clear();
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, tag: &Tag<'a>) -> Result<()> {
        self.end_text()?;
        check_depth(self.open.len())?;
        let (index, first) = (self.nodes.len(), self.attributes.len() as u32);
        let is_nil = tag.has_attributes() && self.add_attributes(tag)?;
        self.nodes.push(Node {
            name: unescaped(tag.local_name().into()),
            text: Cow::Borrowed(""),
            attributes: first..self.attributes.len() as u32,
            end: index as u32 + 1,
            next_alike: 0,
            is_repeat: false,
            is_nil,
        });
        if !tag.empty {
            self.open.push((index, tag.name));
        }
        Ok(())
    }

    /// Gives whether the attributes say `xsi:nil="true"`.
    fn add_attributes(&mut self, tag: &Tag<'a>) -> Result<bool> {
        let (first, mut is_nil) = (self.attributes.len(), false);
        tag.for_each_attribute(|name, value| {
            if name.ends_with(":nil") {
                is_nil = matches!(value.trim(), "true" | "1");
            } else if name != "xmlns" && !name.starts_with("xmlns:") {
                self.attributes.push((
                    name.into(),
                    tokens::attribute_text(value).map_err(|error| unless_secret([name], error))?,
                ));
            }
            Ok(())
        })?;
        let added = &mut self.attributes[first..];
        // A prefix stays only where it tells two attributes apart.
        let short = |name: &Cow<'a, str>| match name {
            Cow::Borrowed(name) => Cow::Borrowed(tokens::local(name)),
            owned => owned.clone(),
        };
        let mut clashes = Vec::new();
        find_repeats(added.len(), |at| tokens::local(&added[at].0), |a, b| clashes.extend([a, b]));
        if !clashes.is_empty() {
            let mut twice = false;
            find_repeats(added.len(), |at| &added[at].0, |_, _| twice = true);
            ensure!(!twice, "<{}> has an attribute twice", tag.name);
            clashes.sort_unstable();
        }
        for (at, (name, _)) in added.iter_mut().enumerate() {
            *name = unescaped(if clashes.binary_search(&at).is_ok() { name.clone() } else { short(name) });
        }
        Ok(is_nil)
    }

    #[inline(always)]
    fn leave(&mut self, name: &str) -> Result<()> {
        self.end_text()?;
        let node = match self.open.pop() {
            Some((node, open)) if open == name => node,
            Some((_, open)) => bail!("</{name}> stands where <{open}> must be closed"),
            None => bail!("</{name}> closes no element"),
        };
        self.nodes[node].end = self.nodes.len() as u32;
        if self.nodes.len() > node + 2 {
            self.link_alike(node);
        }
        Ok(())
    }

    fn link_alike(&mut self, parent: usize) {
        let mut children = Vec::with_capacity(16);
        children.extend(self.children(parent));
        let mut links = Vec::new();
        let link = |earlier: usize, later: usize| links.push((children[earlier], children[later]));
        find_repeats(children.len(), |at| &self.nodes[children[at]].name, link);
        for (earlier, later) in links {
            self.nodes[earlier].next_alike = later as u32;
            self.nodes[later].is_repeat = true;
        }
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let within = move |node: usize| (node < self.nodes[parent].end as usize).then_some(node);
        std::iter::successors(within(parent + 1), move |node| within(self.nodes[*node].end as usize))
    }

    fn is_leaf(&self, node: usize) -> bool {
        self.nodes[node].end as usize == node + 1
    }

    fn attributes_of(&self, node: usize) -> &[(Cow<'a, str>, Cow<'a, str>)] {
        let Range { start, end } = self.nodes[node].attributes;
        &self.attributes[start as usize..end as usize]
    }

    /// Visits the keys and values of the record that was parsed.
    pub fn for_each_field(&self, mut visit: impl FnMut(&str, Value) -> Result<()>) -> Result<()> {
        self.for_each_member(0, 0, &mut visit)
    }

    #[inline(always)]
    fn for_each_member(
        &self,
        parent: usize,
        depth: usize,
        visit: &mut impl FnMut(&str, Value) -> Result<()>,
    ) -> Result<()> {
        for (name, value) in self.attributes_of(parent) {
            visit(&self.attribute_key("", name)?, Value::Text(value))?;
        }
        for child in self.children(parent).filter(|child| !self.nodes[*child].is_repeat) {
            let node = &self.nodes[child];
            if node.next_alike != 0 {
                self.visit_repeated(child, depth + 1, visit)?;
            } else if self.is_leaf(child) {
                visit(&node.name, node.value())?;
                for (name, value) in self.attributes_of(child) {
                    visit(&self.attribute_key(&node.name, name)?, Value::Text(value))?;
                }
            } else {
                visit(&node.name, Value::Object(&self.object(child, depth + 1)?))?;
            }
        }
        match &*self.nodes[parent].text {
            "" => Ok(()),
            text => visit(TEXT_KEY, Value::Text(text)),
        }
    }

    fn object(&self, node: usize, depth: usize) -> Result<String> {
        check_depth(depth)?;
        let mut object = String::from("{");
        self.for_each_member(node, depth, &mut |key: &str, value: Value| {
            json::write_member(key, value, &mut object);
            Ok(())
        })?;
        Ok(object + "}")
    }

    /// Elements of one name are a list. The attributes of those with only text are lists beside it,
    /// item for item, so that the keys are the same for one element as for many.
    fn visit_repeated(
        &self,
        first: usize,
        depth: usize,
        visit: &mut dyn FnMut(&str, Value) -> Result<()>,
    ) -> Result<()> {
        check_depth(depth)?;
        let next = |node: &usize| Some(self.nodes[*node].next_alike as usize).filter(|next| *next != 0);
        let (mut list, mut count) = (String::from("["), 0);
        let mut beside: IndexMap<&str, Vec<(usize, &str)>, foldhash::fast::RandomState> = IndexMap::default();
        for node in std::iter::successors(Some(first), next) {
            if self.is_leaf(node) {
                json::write_item(self.nodes[node].value(), &mut list);
                for (name, value) in self.attributes_of(node) {
                    beside.entry(name).or_default().push((count, value));
                }
            } else {
                json::write_item(Value::Object(&self.object(node, depth + 1)?), &mut list);
            }
            count += 1;
        }
        let owner = &self.nodes[first].name;
        visit(owner, Value::List(&(list + "]")))?;
        for (name, values) in beside {
            self.add_bytes(count.saturating_sub(values.len()) * "null,".len())?;
            let (mut list, mut values) = (String::from("["), values.into_iter().peekable());
            for item in 0..count {
                let value = values.next_if(|(at, _)| *at == item);
                json::write_item(value.map_or(Value::Null, |(_, text)| Value::Text(text)), &mut list);
            }
            visit(&self.attribute_key(owner, name)?, Value::List(&(list + "]")))?;
        }
        Ok(())
    }

    fn attribute_key(&self, owner: &str, name: &str) -> Result<String> {
        self.add_bytes(owner.len())?;
        Ok([owner, "@", name].concat())
    }

    fn add_bytes(&self, count: usize) -> Result<()> {
        self.added_bytes.set(self.added_bytes.get() + count);
        let most = limits::RECORD_BYTES;
        ensure!(
            self.added_bytes.get() <= most,
            "the record's attributes grow over the limit of {} MiB",
            most >> 20
        );
        Ok(())
    }
}

impl Node<'_> {
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        if self.is_nil && self.text.is_empty() { Value::Null } else { Value::Text(&self.text) }
    }
}

#[inline(always)]
fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= limits::NESTING, "the record is nested deeper than the limit of {}", limits::NESTING);
    Ok(())
}

/// For each of `count` names that came before, gives `found` its last position and its new one.
#[inline(always)]
fn find_repeats<'n>(count: usize, name: impl Fn(usize) -> &'n str, mut found: impl FnMut(usize, usize)) {
    const COMPARED_IN_PAIRS: usize = 32;
    if count <= COMPARED_IN_PAIRS {
        // Names of a length not seen yet need no comparing.
        let mut lengths = 0u64;
        for later in 0..count {
            let (wanted, bit) = (name(later), 1 << (name(later).len() % 64));
            if lengths & bit != 0 {
                (0..later)
                    .rfind(|earlier| name(*earlier) == wanted)
                    .into_iter()
                    .for_each(|at| found(at, later));
            }
            lengths |= bit;
        }
    } else {
        let mut last = HashMap::with_capacity(count.min(limits::FIELDS));
        for later in 0..count {
            last.insert(name(later), later).into_iter().for_each(|at| found(at, later));
        }
    }
}
