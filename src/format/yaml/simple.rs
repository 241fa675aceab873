//! Reads the commonest kind of record, one `key: scalar` a line, many times faster than the parser does.
//! It gives up on anything else, and the parser then reads that record.

use jiter::Jiter;

use super::pieces::{indented, is_void, marked};
use crate::format::keyed::KeyedColumns;
use crate::value::Value;
use crate::value::scan::{self, Lanes, below, equal};
use crate::yaml_tree::plain_value;

/// Gives the current record the fields of `piece`, and says on which of its lines, from 0, they begin.
/// After `None` the record must be dropped.
pub fn read(piece: &str, columns: &mut KeyedColumns) -> Option<u64> {
    let (mut first, mut key_column, mut scratch) = (None, 0, String::new());
    for (number, line) in piece.lines().enumerate() {
        let (mut column, content) = indented(line.as_bytes());
        if is_void(content) || (number == 0 && line == "---") {
            continue;
        }
        if first.is_none() {
            if let Some(item) = marked(content, b"-") {
                column += 1 + indented(item).0;
            }
            (first, key_column) = (Some(number as u64), column);
        }
        if column != key_column {
            return None;
        }
        let (key, written) = entry(&line[column..])?;
        let value = scalar(written, &mut scratch)?;
        if let Some(values) = columns.field(key).ok()? {
            values.push(value);
        }
    }
    first
}

/// A line's key, and what is written after its colon.
#[inline]
fn entry(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?,
        None => {
            let (key, rest) = line.split_at(scan::find(line.as_bytes(), ends_plain_text)?);
            (key.starts_with(|c: char| c.is_alphanumeric() || c == '_') && !key.ends_with(' '))
                .then_some((key, rest))?
        }
    };
    let written = rest.strip_prefix(':').filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
    (key.len() < 1000).then_some((key, written.trim_matches(' ')))
}

#[inline(always)]
fn ends_plain_text(bytes: Lanes) -> Lanes {
    equal(bytes, b':') | equal(bytes, b'#') | below(bytes, b' ')
}

#[inline]
fn scalar<'a>(written: &'a str, scratch: &'a mut String) -> Option<Value<'a>> {
    match written.as_bytes() {
        [b'"', inner @ .., b'"'] if !scan::any(inner, |bytes| equal(bytes, b'"') | equal(bytes, b'\\')) => {
            Some(Value::Text(&written[1..written.len() - 1]))
        }
        // JSON's escapes mean the same in YAML, except that it spells some characters as two.
        [b'"', ..] if !written.contains("\\ud") && !written.contains("\\uD") => {
            let mut parser = Jiter::new(written.as_bytes());
            parser.next_str().ok()?.clone_into(scratch);
            parser.finish().ok().map(|()| Value::Text(scratch))
        }
        [b'\'', inner @ .., b'\''] if !inner.contains(&b'\'') => {
            Some(Value::Text(&written[1..written.len() - 1]))
        }
        b"[]" => Some(Value::List(written)),
        b"{}" => Some(Value::Object(written)),
        [b'-'] | [b'-', b' ', ..] => None,
        [first, ..] if b"?:,[]{}#&*!|>'\"%@`".contains(first) => None,
        bytes => {
            let is_syntax = || {
                written.ends_with(':')
                    || written.contains(char::is_control)
                    || written.contains(": ")
                    || written.contains(" #")
            };
            (!scan::any(bytes, ends_plain_text) || !is_syntax()).then(|| plain_value(written))
        }
    }
}
