//! YAML as a tree with positions, for job files and data alike. Aliases and merge keys are resolved.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use saphyr_parser::{Event, Input, Parser, ScalarStyle, Span};

use crate::limits;
use crate::value::{Value, json, number};

#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    pub line: usize,
    /// In characters from the start of the text.
    pub chars: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// A `plain` scalar had no quotes, and so may be a number, a boolean or null.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    /// Keys are scalars, and none is there twice.
    Map(Vec<(Node, Node)>),
}

#[derive(Debug)]
pub struct YamlError {
    pub message: String,
    pub line: usize,
    pub char: usize,
}

impl Node {
    /// A scalar's text as written.
    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// What a map has under `key`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Data::Map(entries) = &self.data else { return None };
        entries.iter().find(|(own, _)| own.text() == Some(key)).map(|(_, value)| value)
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.data, Data::Scalar { text, plain: true } if plain_value(text) == Value::Null)
    }

    /// The node as a value. A list or a map is written to `scratch`.
    pub fn value_in<'a>(&'a self, scratch: &'a mut String) -> Value<'a> {
        let mut inner = String::new();
        scratch.clear();
        match &self.data {
            Data::Scalar { text, plain: true } => plain_value(text),
            Data::Scalar { text, plain: false } => Value::Text(text),
            Data::List(items) => {
                scratch.push('[');
                items.iter().for_each(|item| json::write_item(item.value_in(&mut inner), scratch));
                scratch.push(']');
                Value::List(scratch)
            }
            Data::Map(entries) => {
                scratch.push('{');
                for (key, value) in entries {
                    json::write_member(key.text().unwrap_or_default(), value.value_in(&mut inner), scratch);
                }
                scratch.push('}');
                Value::Object(scratch)
            }
        }
    }

    fn depth(&self) -> usize {
        match &self.data {
            Data::Scalar { .. } => 0,
            Data::List(items) => 1 + items.iter().map(Node::depth).max().unwrap_or(0),
            Data::Map(entries) => 1 + entries.iter().map(|(_, value)| value.depth()).max().unwrap_or(0),
        }
    }
}

/// What an unquoted scalar means. Only JSON's spellings are numbers, so `010` and `+49` stay text.
pub fn plain_value(text: &str) -> Value<'_> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        ".inf" | ".Inf" | ".INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ if number::is_json_number(text) => Value::Number(text),
        _ => Value::Text(text),
    }
}

/// Builds nodes from a parser's events, one at a time, so that a long list can be read item by item.
pub struct Composer<'a, I: Input> {
    parser: Parser<'a, I>,
    /// Each anchored node, with its weight.
    anchors: HashMap<usize, (Arc<Node>, usize)>,
    /// Roughly the bytes of all nodes built so far, and the part of that which aliases added.
    weight: usize,
    aliased: usize,
    /// The bytes that were copied, for aliases and for anchors.
    copied: usize,
    /// The weight at which the current outermost node began.
    node_start: usize,
}

impl<'a, I: Input> Composer<'a, I> {
    pub fn new(parser: Parser<'a, I>) -> Self {
        Composer { parser, anchors: HashMap::new(), weight: 0, aliased: 0, copied: 0, node_start: 0 }
    }

    pub fn next_event(&mut self) -> Result<(Event<'a>, Span), YamlError> {
        let event = self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| {
            let message = match error.info() {
                "recursion limit exceeded" => too_deep(),
                other => other.to_owned(),
            };
            YamlError { message, line: error.marker().line(), char: error.marker().index() }
        })
    }

    /// The node that `event` begins.
    pub fn node(&mut self, event: Event<'a>, span: Span) -> Result<Node, YamlError> {
        self.node_start = self.weight;
        self.compose(event, span, 0)
    }

    /// Passes over the node that `event` begins, building only what has an anchor.
    pub fn skip(&mut self, mut event: Event<'a>, mut span: Span) -> Result<(), YamlError> {
        let mut depth = 0;
        loop {
            match event {
                Event::SequenceStart(0, _) | Event::MappingStart(0, _) => depth += 1,
                Event::SequenceEnd | Event::MappingEnd => depth -= 1,
                Event::Scalar(_, _, 0, _) | Event::Alias(_) => {}
                anchored => _ = self.node(anchored, span)?,
            }
            if depth == 0 {
                return Ok(());
            }
            (event, span) = self.next_event()?;
        }
    }

    /// Anchors end with their document.
    pub fn forget_anchors(&mut self) {
        self.anchors.clear();
    }

    /// Roughly the bytes of all nodes built so far.
    pub fn weight(&self) -> usize {
        self.weight
    }

    fn compose(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, YamlError> {
        let fail = |message: String| YamlError { message, line: span.start.line(), char: span.start.index() };
        let (before, mut end) = (self.weight, span.end.index());
        self.weight += size_of::<Node>();
        if self.weight - self.node_start > 4 * limits::RECORD_BYTES {
            return Err(fail(format!("this record is over the limit of {} MiB", limits::RECORD_BYTES >> 20)));
        }
        let (data, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.weight += text.len();
                let plain = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                (Data::Scalar { text: text.into_owned(), plain }, anchor)
            }
            Event::Alias(anchor) => {
                let (node, weight) = self
                    .anchors
                    .get(&anchor)
                    .cloned()
                    .ok_or_else(|| fail("an alias refers to itself".to_owned()))?;
                self.weight += weight;
                self.aliased += weight;
                self.copy(weight).map_err(fail)?;
                return if depth + node.depth() > limits::NESTING {
                    Err(fail(too_deep()))
                } else {
                    Ok((*node).clone())
                };
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= limits::NESTING => {
                return Err(fail(too_deep()));
            }
            Event::SequenceStart(anchor, _) => (Data::List(self.children(depth, &mut end)?), anchor),
            Event::MappingStart(anchor, _) => (Data::Map(entries(self.children(depth, &mut end)?)?), anchor),
            _ => return Err(fail("a value is missing here".to_owned())),
        };
        let node = Node { data, line: span.start.line(), chars: span.start.index()..end };
        if anchor != 0 {
            self.copy(self.weight - before).map_err(fail)?;
            self.anchors.insert(anchor, (Arc::new(node.clone()), self.weight - before));
        }
        Ok(node)
    }

    fn children(&mut self, depth: usize, end: &mut usize) -> Result<Vec<Node>, YamlError> {
        let mut children = Vec::new();
        loop {
            match self.next_event()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Ok(children),
                (event, span) => {
                    let child = self.compose(event, span, depth + 1)?;
                    *end = child.chars.end.max(*end);
                    children.push(child);
                }
            }
        }
    }

    fn copy(&mut self, weight: usize) -> Result<(), String> {
        self.copied += weight;
        if self.copied > limits::ALIAS_BYTES + limits::ALIAS_FACTOR * (self.weight - self.aliased) {
            let (most, factor) = (limits::ALIAS_BYTES >> 20, limits::ALIAS_FACTOR);
            return Err(format!("aliases expand past the limit of {most} MiB plus {factor} times the rest"));
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("nesting is past the limit of {}", limits::NESTING)
}

/// Pairs up a map's children. Merged keys stand where their `<<` does, and lose to the map's own.
fn entries(children: Vec<Node>) -> Result<Vec<(Node, Node)>, YamlError> {
    let fail = |at: &Node, message: String| YamlError { message, line: at.line, char: at.chars.start };
    let is_merge = |key: &Node| matches!(&key.data, Data::Scalar { text, plain: true } if text == "<<");
    let mut own = foldhash::HashSet::default();
    for key in children.iter().step_by(2).filter(|key| !is_merge(key)) {
        let text =
            key.text().ok_or_else(|| fail(key, "a key must be text, not a list or a map".to_owned()))?;
        if !own.insert(text) {
            return Err(fail(key, format!("the key `{text}` appears twice")));
        }
    }
    let merges = children.iter().step_by(2).any(is_merge);
    let mut children = children.into_iter();
    let pairs = std::iter::from_fn(|| children.next().zip(children.next()));
    if !merges {
        return Ok(pairs.collect());
    }
    let mut merged: indexmap::IndexMap<String, (Node, Node)> = Default::default();
    let name = |key: &Node| key.text().unwrap_or_default().to_owned();
    for (key, value) in pairs {
        if !is_merge(&key) {
            merged.insert(name(&key), (key, value));
            continue;
        }
        for source in if let Data::List(sources) = value.data { sources } else { vec![value] } {
            let Data::Map(inherited) = source.data else {
                return Err(fail(&key, "`<<` merges a map or a list of maps".to_owned()));
            };
            inherited.into_iter().for_each(|entry| _ = merged.entry(name(&entry.0)).or_insert(entry));
        }
    }
    Ok(merged.into_values().collect())
}

/// The one document of `text`, or `None` if it has none.
pub fn parse_document(text: &str) -> Result<Option<Node>, YamlError> {
    let mut composer = Composer::new(Parser::new_from_str(text));
    let mut document = None;
    loop {
        match composer.next_event()? {
            (Event::StreamEnd, _) => return Ok(document),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => {
                let node = composer.node(event, span)?;
                if !node.is_null() && document.replace(node).is_some() {
                    let message = "a second document begins here, and only one is read".to_owned();
                    return Err(YamlError { message, line: span.start.line(), char: span.start.index() });
                }
            }
        }
    }
}
