//! The XML destination: the reverse of reading.

use anyhow::Result;
use foldhash::HashMap;

use super::escapes::escaped_name;
use super::tokens::SPACES;
use super::{RECORD_TAG, TEXT_KEY};
use crate::format::options::DestinationOptions;
use crate::format::sink::{Encoded, Refusal, Rows, Sink, SinkRequest};
use crate::format::text_sink::{RowEncoder, TextSink};
use crate::value::scan::{self, Lanes, below, equal};
use crate::value::{Literal, TextOut, Value, json};

/// Declared where it is used, so that a file without nulls has no namespace.
const NIL: &str = r#" xsi:nil="true" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;

pub fn create(options: &DestinationOptions, _: &SinkRequest) -> Result<Box<dyn Sink>> {
    let root = escaped_name(options.xml_root_tag.as_deref().unwrap_or("records"));
    let record = escaped_name(options.xml_record_tag.as_deref().unwrap_or(RECORD_TAG));
    TextSink::create(&options.file, XmlEncoder { root, record })
}

struct XmlEncoder {
    root: String,
    record: String,
}

impl RowEncoder for XmlEncoder {
    fn opening(&self) -> Vec<u8> {
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{}>\n", self.root).into_bytes()
    }

    fn encode(&self, rows: &Rows, out: &mut Encoded) {
        let keys = Key::list(rows.fields.iter().map(|field| &*field.name));
        let (cells, mut values) = (rows.cells(), Vec::with_capacity(keys.len()));
        for row in 0..rows.len {
            values.clear();
            values.extend(cells.iter().map(|cells| cells.get(row)));
            match write_parent(&self.record, &keys, &values, 1, &mut out.bytes) {
                Ok(()) => out.end_row(),
                Err((field, reason)) => out.refuse(Refusal { row, field: Some(field), reason }),
            }
        }
    }

    fn closing(&self, _: bool) -> Vec<u8> {
        format!("</{}>\n", self.root).into_bytes()
    }
}

/// One key of a record or an object. Where its value does not suit its role, it is written as an
/// element with an escaped name, which reads back as the same key.
struct Key {
    tag: String,
    role: Role,
    /// The keys such as `price@currency` that belong to this one, and their attributes' names.
    attributes: Vec<(usize, String)>,
}

enum Role {
    Element,
    Text,
    /// An attribute of the record or object itself.
    Attribute(String),
    /// An attribute of the element of another key.
    AttributeOf(usize),
}

impl Key {
    fn list<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Key> {
        let key = |name| Key { tag: escaped_name(name), role: Role::Element, attributes: Vec::new() };
        let mut keys: Vec<_> = names.clone().map(key).collect();
        let mut positions = None;
        for (index, name) in names.clone().enumerate() {
            match name.split_once('@').filter(|(_, attribute)| !attribute.is_empty()) {
                None if name == TEXT_KEY => keys[index].role = Role::Text,
                None => {}
                Some(("", attribute)) => keys[index].role = Role::Attribute(escaped_name(attribute)),
                Some((owner, attribute)) => {
                    let positions: &HashMap<_, _> =
                        positions.get_or_insert_with(|| names.clone().zip(0..).collect());
                    if let Some(&owner) = positions.get(owner).filter(|_| owner != TEXT_KEY) {
                        keys[index].role = Role::AttributeOf(owner);
                        keys[owner].attributes.push((index, escaped_name(attribute)));
                    }
                }
            }
        }
        keys
    }

    #[inline(always)]
    fn is_element(&self, value: Value, values: &[Value]) -> bool {
        match self.role {
            _ if matches!(value, Value::Missing) => false,
            Role::Element => true,
            Role::Text | Role::Attribute(_) => is_nested(value),
            Role::AttributeOf(owner) => !value.is_null() && !fits_as_attribute(values[owner], value),
        }
    }
}

fn is_nested(value: Value) -> bool {
    matches!(value, Value::List(_) | Value::Object(_))
}

fn items(list: &str) -> Vec<Literal> {
    let mut items = Vec::new();
    json::for_each_item(list, |item| items.push(item.into()));
    items
}

/// An attribute needs an element with only text; a list of them needs as many such elements.
fn fits_as_attribute(owner: Value, attribute: Value) -> bool {
    match (owner, attribute) {
        (Value::List(owners), Value::List(attributes)) => {
            let (owners, attributes) = (items(owners), items(attributes));
            let fits = |(owner, attribute): (&Literal, &Literal)| {
                attribute.value().is_null() || !(is_nested(owner.value()) || is_nested(attribute.value()))
            };
            owners.len() == attributes.len() && owners.iter().zip(&attributes).all(fits)
        }
        _ => owner != Value::Missing && !is_nested(owner) && !is_nested(attribute),
    }
}

/// The key at fault, and why.
type Unwritable = (usize, String);

fn write_parent(
    tag: &str,
    keys: &[Key],
    values: &[Value],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Unwritable> {
    let members = || keys.iter().zip(values.iter().copied()).enumerate();
    let plain = |(_, (_, value)): &(usize, (&Key, Value))| !value.is_null() && !is_nested(*value);
    open(tag, depth, out);
    let mut text = None;
    for (index, (key, value)) in members().filter(plain) {
        match &key.role {
            Role::Attribute(name) => write_attribute(name, value, out).map_err(|why| (index, why))?,
            Role::Text => text = Some((index, value)),
            _ => {}
        }
    }
    out.put(">");
    if let Some((index, text)) = text {
        write_text(text, out).map_err(|why| (index, why))?;
    }
    out.put("\n");
    let children_start = out.len();
    for (index, (key, value)) in members().filter(|(_, (key, value))| key.is_element(*value, values)) {
        let attributes = key.attributes.iter().map(|(at, name)| (name.as_str(), values[*at]));
        let attributes: Vec<_> =
            attributes.filter(|(_, attribute)| fits_as_attribute(value, *attribute)).collect();
        write_member(&key.tag, value, &attributes, depth + 1, out).map_err(|why| (index, why))?;
    }
    if out.len() == children_start {
        out.pop();
    } else {
        indent(depth, out);
    }
    close(tag, out);
    Ok(())
}

#[inline(always)]
fn write_member(
    tag: &str,
    value: Value,
    attributes: &[(&str, Value)],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    if tag.is_empty() {
        return Err("has an empty name or key, which XML cannot hold".to_owned());
    }
    let Value::List(list) = value else { return write_element(tag, value, attributes, depth, out) };
    let lists: Vec<_> = attributes.iter().map(|(name, list)| (*name, items(&list.text()))).collect();
    items(list).iter().enumerate().try_for_each(|(index, item)| {
        let attributes: Vec<_> = lists.iter().map(|(name, list)| (*name, list[index].value())).collect();
        write_element(tag, item.value(), &attributes, depth, out)
    })
}

/// A list within a list has no elements to stand for it, and is written as its JSON text.
#[inline(always)]
fn write_element(
    tag: &str,
    value: Value,
    attributes: &[(&str, Value)],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    if let Value::Object(object) = value {
        return write_object(tag, object, depth, out);
    }
    open(tag, depth, out);
    for (name, attribute) in attributes.iter().filter(|(_, attribute)| !attribute.is_null()) {
        write_attribute(name, *attribute, out)?;
    }
    if value.is_empty() {
        out.put(if value.is_null() { NIL } else { "" });
        out.put("/>\n");
    } else {
        out.put(">");
        write_text(value, out)?;
        close(tag, out);
    }
    Ok(())
}

fn write_object(tag: &str, object: &str, depth: usize, out: &mut Vec<u8>) -> Result<(), String> {
    let mut members = Vec::new();
    json::for_each_member(object, |key, value| members.push((key.to_owned(), Literal::from(value))));
    let keys = Key::list(members.iter().map(|(key, _)| key.as_str()));
    let values: Vec<_> = members.iter().map(|(_, value)| value.value()).collect();
    write_parent(tag, &keys, &values, depth, out).map_err(|(_, why)| why)
}

#[inline(always)]
fn indent(depth: usize, out: &mut Vec<u8>) {
    (0..depth).for_each(|_| out.put_ascii(*b"  "));
}

#[inline(always)]
fn open(tag: &str, depth: usize, out: &mut Vec<u8>) {
    indent(depth, out);
    out.put("<");
    out.put(tag);
}

#[inline(always)]
fn close(tag: &str, out: &mut Vec<u8>) {
    out.put("</");
    out.put(tag);
    out.put(">\n");
}

fn write_attribute(name: &str, value: Value, out: &mut Vec<u8>) -> Result<(), String> {
    [" ", name, "=\""].into_iter().for_each(|part| out.put(part));
    write_escaped(&value.text(), |_, character| matches!(character, '"' | '\t' | '\n'), out)?;
    out.put("\"");
    Ok(())
}

#[inline(always)]
fn write_text(value: Value, out: &mut Vec<u8>) -> Result<(), String> {
    let Some(text) = value.ready_text() else {
        value.write_text(out);
        return Ok(());
    };
    // U+FFFE and U+FFFF begin with the byte EF.
    let special =
        |b: Lanes| equal(b, b'&') | equal(b, b'<') | equal(b, b'>') | below(b, b' ') | equal(b, 0xEF);
    if scan::any(text.as_bytes(), special) || text.starts_with(' ') || text.ends_with(' ') {
        // Readers trim the spaces that they see, so one at either end is hidden in a reference.
        write_escaped(
            text,
            |at, character| (at == 0 || at + 1 == text.len()) && SPACES.contains(&character),
            out,
        )
    } else {
        out.put(text);
        Ok(())
    }
}

fn write_escaped(
    text: &str,
    needs_reference: impl Fn(usize, char) -> bool,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    for (at, character) in text.char_indices() {
        match character {
            '&' => out.put("&amp;"),
            '<' => out.put("&lt;"),
            '>' => out.put("&gt;"),
            '"' if needs_reference(at, character) => out.put("&quot;"),
            '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                return Err(format!(
                    "has the character U+{:04X}, which XML cannot hold",
                    u32::from(character)
                ));
            }
            _ if character == '\r' || needs_reference(at, character) => {
                ["&#", itoa::Buffer::new().format(u32::from(character)), ";"]
                    .into_iter()
                    .for_each(|part| out.put(part));
            }
            _ => out.put(character.encode_utf8(&mut [0; 4])),
        }
    }
    Ok(())
}
