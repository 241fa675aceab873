//! Values to and from JSON text, which is also how lists and objects are kept.

use jiter::{Jiter, JiterError, Peek};

use super::{TextOut, Value};
use crate::limits;

/// Why JSON text could not be read.
#[derive(Debug)]
pub enum JsonError {
    Syntax(JiterError),
    TooDeep,
}

impl From<JiterError> for JsonError {
    fn from(error: JiterError) -> Self {
        JsonError::Syntax(error)
    }
}

/// Appends a value as JSON. Dates, times and floats that JSON lacks, such as NaN, become text.
#[inline(always)]
pub fn write_value(value: Value, out: &mut impl TextOut) {
    match value {
        Value::Text(text) => write_string(text, out),
        Value::Missing | Value::Null => out.put("null"),
        Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => write_quoted(value, out),
        Value::Float(float) if !float.is_finite() => write_quoted(value, out),
        _ => value.write_text(out),
    }
}

#[inline]
fn write_quoted(value: Value, out: &mut impl TextOut) {
    out.put_ascii(*b"\"");
    value.write_text(out);
    out.put_ascii(*b"\"");
}

#[inline(always)]
pub fn write_string(text: &str, out: &mut impl TextOut) {
    out.put_ascii(*b"\"");
    if super::scan::any(text.as_bytes(), needs_escape) {
        write_escaped(text, out);
    } else {
        out.put(text);
    }
    out.put_ascii(*b"\"");
}

#[inline(always)]
pub fn needs_escape(bytes: super::scan::Lanes) -> super::scan::Lanes {
    super::scan::quote_or_control(bytes) | super::scan::equal(bytes, b'\\')
}

fn write_escaped(mut text: &str, out: &mut impl TextOut) {
    while let Some(at) = super::scan::find(text.as_bytes(), needs_escape) {
        out.put(&text[..at]);
        match text.as_bytes()[at] {
            byte @ (b'"' | b'\\') => out.put_ascii([b'\\', byte]),
            b'\n' => out.put("\\n"),
            b'\r' => out.put("\\r"),
            b'\t' => out.put("\\t"),
            control => out.put(&format!("\\u{control:04x}")),
        }
        text = &text[at + 1..];
    }
    out.put(text);
}

/// The string that `json` begins with, and what follows it, if it has no escapes. Most have none, and
/// are found faster so than by a parser.
#[inline(always)]
pub fn plain_string(json: &str) -> Option<(&str, &str)> {
    let inside = json.strip_prefix('"')?;
    let (text, rest) = inside.split_at_checked(super::scan::find(inside.as_bytes(), needs_escape)?)?;
    Some((text, rest.strip_prefix('"')?))
}

/// The value that `json` begins with, and what follows it, if it is a whole number without a sign, or a compact
/// list or object of nothing but strings without escapes.
#[inline(always)]
pub fn plain_value(json: &str) -> Option<(Value<'_>, &str)> {
    let is_object = match json.as_bytes().first()? {
        b'{' => true,
        b'[' => false,
        b'1'..=b'9' => {
            let no_digit = |bytes| super::scan::above(bytes - super::scan::Lanes::splat(b'0'), 9);
            let (digits, rest) = json.split_at_checked(super::scan::find(json.as_bytes(), no_digit)?)?;
            let is_whole = !matches!(rest.as_bytes().first(), Some(b'.' | b'e' | b'E'));
            return (is_whole && digits.len() <= 18).then_some((Value::Number(digits), rest));
        }
        _ => return None,
    };
    let mut rest = &json.as_bytes()[1..];
    loop {
        if is_object {
            rest = after_plain_string(rest)?.strip_prefix(b":")?;
        }
        let mark;
        (mark, rest) = after_plain_string(rest)?.split_first()?;
        if *mark != b',' {
            let (nested, rest) = json.split_at_checked(json.len() - rest.len())?;
            return match (is_object, mark) {
                (true, b'}') => Some((Value::Object(nested), rest)),
                (false, b']') => Some((Value::List(nested), rest)),
                _ => None,
            };
        }
    }
}

#[inline(always)]
fn after_plain_string(json: &[u8]) -> Option<&[u8]> {
    let inside = json.strip_prefix(b"\"")?;
    inside[super::scan::find(inside, needs_escape)?..].strip_prefix(b"\"")
}

/// Reads the value at which `parser` stands in `text`, and hands it to `take`.
/// `depth` counts the lists and objects around it. Nested values are made compact, in `scratch` if need be.
#[inline(always)]
pub fn read_value<R>(
    parser: &mut Jiter,
    peek: Peek,
    text: &str,
    depth: usize,
    scratch: &mut String,
    take: impl FnOnce(Value) -> R,
) -> Result<R, JsonError> {
    let start = parser.current_index();
    let value = match peek {
        Peek::String => Value::Text(parser.known_str()?),
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => Value::Bool(parser.known_bool(peek)?),
        Peek::Array | Peek::Object => {
            let nested = read_nested(parser, peek, text, depth, scratch)?;
            if peek == Peek::Array { Value::List(nested) } else { Value::Object(nested) }
        }
        _ => {
            let length = parser.known_number_bytes(peek)?.len();
            Value::Number(&text[start..start + length])
        }
    };
    Ok(take(value))
}

fn read_nested<'a>(
    parser: &mut Jiter,
    peek: Peek,
    text: &'a str,
    depth: usize,
    scratch: &'a mut String,
) -> Result<&'a str, JsonError> {
    use super::scan::{any, below, equal};
    let (start, mut ahead) = (parser.current_index(), parser.clone());
    if ahead.known_skip(peek).is_ok() {
        let written = &text[start..ahead.current_index()];
        let shallow = written.len() <= 2 * (limits::NESTING - depth.min(limits::NESTING));
        if shallow && !any(written.as_bytes(), |bytes| below(bytes, 0x21) | equal(bytes, b'\\')) {
            *parser = ahead;
            return Ok(written);
        }
    }
    scratch.clear();
    copy_compact(parser, peek, text, depth, scratch)?;
    Ok(scratch)
}

fn copy_compact(
    parser: &mut Jiter,
    peek: Peek,
    text: &str,
    depth: usize,
    out: &mut String,
) -> Result<(), JsonError> {
    match peek {
        Peek::Array | Peek::Object if depth >= limits::NESTING => return Err(JsonError::TooDeep),
        Peek::Array => {
            out.push('[');
            let mut item = parser.known_array()?;
            while let Some(peek) = item {
                copy_compact(parser, peek, text, depth + 1, out)?;
                item = parser.array_step()?;
                out.push_str(if item.is_some() { "," } else { "" });
            }
            out.push(']');
        }
        Peek::Object => {
            out.push('{');
            let mut key = parser.known_object()?;
            while let Some(name) = key {
                write_string(name, out);
                out.push(':');
                let peek = parser.peek()?;
                copy_compact(parser, peek, text, depth + 1, out)?;
                key = parser.next_key()?;
                out.push_str(if key.is_some() { "," } else { "" });
            }
            out.push('}');
        }
        _ => read_value(parser, peek, text, depth, &mut String::new(), |value| write_value(value, out))?,
    }
    Ok(())
}

/// Hands over the value that `json`, any JSON text, spells.
pub fn parse<R>(json: &str, take: impl FnOnce(Value) -> R) -> Result<R, JsonError> {
    let mut parser = Jiter::new(json.as_bytes());
    let peek = parser.peek()?;
    let taken = read_value(&mut parser, peek, json, 0, &mut String::new(), take)?;
    parser.finish()?;
    Ok(taken)
}

/// Reads the value that `json`, which is compact and valid already, begins with. Gives what follows it.
#[inline(always)]
fn read_kept<'a>(json: &'a str, take: &mut impl FnMut(Value)) -> Option<&'a str> {
    if let Some((text, rest)) = plain_string(json) {
        take(Value::Text(text));
        return Some(rest);
    }
    read_kept_slowly(json, take)
}

fn read_kept_slowly<'a>(json: &'a str, take: &mut dyn FnMut(Value)) -> Option<&'a str> {
    let mut parser = Jiter::new(json.as_bytes());
    let peek = parser.peek().ok()?;
    if peek == Peek::Array || peek == Peek::Object {
        parser.known_skip(peek).ok()?;
        let nested = &json[..parser.current_index()];
        take(if peek == Peek::Array { Value::List(nested) } else { Value::Object(nested) });
    } else {
        read_value(&mut parser, peek, json, 0, &mut String::new(), take).ok()?;
    }
    json.get(parser.current_index()..)
}

/// Visits the items of a [`Value::List`].
#[inline(always)]
pub fn for_each_item(list: &str, mut visit: impl FnMut(Value)) {
    let mut items = list.strip_prefix('[').filter(|items| *items != "]");
    while let Some(rest) = items {
        items = read_kept(rest, &mut visit).and_then(|rest| rest.strip_prefix(','));
    }
}

/// Visits the keys and values of a [`Value::Object`].
#[inline]
pub fn for_each_member(object: &str, mut visit: impl FnMut(&str, Value)) {
    any_member(object, |key, value| {
        visit(key, value);
        false
    });
}

/// Visits the keys and values of a [`Value::Object`] until `test` holds for one, and tells whether it did.
#[inline(always)]
pub fn any_member(object: &str, mut test: impl FnMut(&str, Value) -> bool) -> bool {
    let (mut members, mut unescaped, mut found) =
        (object.strip_prefix('{').filter(|members| *members != "}"), String::new(), false);
    while let (Some(rest), false) = (members, found) {
        let (key, rest) = plain_string(rest).unwrap_or_else(|| {
            let rest = read_kept_slowly(rest, &mut |key| unescaped = key.text().into_owned());
            (&unescaped, rest.unwrap_or_default())
        });
        let Some(value) = rest.strip_prefix(':') else { break };
        members =
            read_kept(value, &mut |value| found = test(key, value)).and_then(|rest| rest.strip_prefix(','));
    }
    found
}

/// Appends a member to an object that is being written: `out` ends in `{` or in an earlier member.
pub fn write_member(key: &str, value: Value, out: &mut String) {
    if !out.ends_with('{') {
        out.push(',');
    }
    write_string(key, out);
    out.push(':');
    write_value(value, out);
}

/// Appends an item to a list that is being written: `out` ends in `[` or in an earlier item.
pub fn write_item(value: Value, out: &mut String) {
    if !out.ends_with('[') {
        out.push(',');
    }
    write_value(value, out);
}
