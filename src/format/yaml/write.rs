//! Writes rows as a list in block style, which reads the same in YAML 1.1 and 1.2.

use anyhow::Result;

use crate::format::options::DestinationOptions;
use crate::format::sink::{Encoded, Rows, Sink, SinkRequest};
use crate::format::text_sink::{RowEncoder, TextSink};
use crate::value::scan::{self, Lanes, below, equal};
use crate::value::{TextOut, Value, json};
use crate::yaml_text::{needs_escape, write_escaped};

/// Parsers look no further than 1,024 characters for the colon after a key.
const LONGEST_PLAIN_KEY: usize = 1000;

pub fn create(options: &DestinationOptions, _: &SinkRequest) -> Result<Box<dyn Sink>> {
    TextSink::create(&options.file, Yaml)
}

struct Yaml;

impl RowEncoder for Yaml {
    fn opening(&self) -> Vec<u8> {
        Vec::new()
    }

    fn encode(&self, rows: &Rows, out: &mut Encoded) {
        let key = |name: &str| {
            let mut key = Vec::from("  ");
            write_key(name, 1, &mut key);
            key
        };
        let columns: Vec<_> = rows.fields.iter().map(|field| key(&field.name)).zip(rows.cells()).collect();
        for row in 0..rows.len {
            let start = out.bytes.len();
            for (key, cells) in &columns {
                let value = cells.get(row);
                if !matches!(value, Value::Missing) {
                    out.bytes.extend_from_slice(key);
                    write_value(value, 2, false, &mut out.bytes);
                }
            }
            match out.bytes.get_mut(start) {
                Some(indent) => *indent = b'-',
                None => out.bytes.put("- {}\n"),
            }
            out.end_row();
        }
    }

    fn closing(&self, has_rows: bool) -> Vec<u8> {
        Vec::from(if has_rows { "" } else { "[]\n" })
    }
}

fn indent(depth: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + 2 * depth, b' ');
}

/// Writes a key that stands at `depth`, up to its colon.
fn write_key(key: &str, depth: usize, out: &mut Vec<u8>) {
    let start = out.len();
    write_text(key, out);
    if out.len() - start > LONGEST_PLAIN_KEY {
        out.splice(start..start, *b"? ");
        out.push(b'\n');
        indent(depth, out);
    }
    out.push(b':');
}

/// Writes what follows a colon or a dash, through the end of its last line. Its parts stand at `depth`.
#[inline(always)]
fn write_value(value: Value, depth: usize, after_dash: bool, out: &mut Vec<u8>) {
    if matches!(value, Value::List(nested) | Value::Object(nested) if nested.len() > 2) {
        return write_nested(value, depth, after_dash, out);
    }
    out.push(b' ');
    match value {
        Value::Text(text) => write_text(text, out),
        Value::Float(float) if float.is_nan() => out.put(".nan"),
        Value::Float(float) if float.is_infinite() => out.put(if float > 0.0 { ".inf" } else { "-.inf" }),
        Value::Float(_) | Value::Number(_) => {
            let start = out.len();
            value.write_text(out);
            // To YAML 1.1 an exponent makes a number only with a sign, and after a point.
            let digits = &out[start..];
            if let Some(at) = digits.iter().position(|byte| matches!(byte, b'e' | b'E'))
                && !(digits[..at].contains(&b'.') && matches!(digits[at + 1], b'+' | b'-'))
            {
                out.splice(start..start, *b"!!float ");
            }
        }
        _ => json::write_value(value, out),
    }
    out.push(b'\n');
}

fn write_nested(nested: Value, depth: usize, after_dash: bool, out: &mut Vec<u8>) {
    out.push(if after_dash { b' ' } else { b'\n' });
    // After a dash the first part shares its line.
    let mut placed = after_dash;
    let mut place = |out: &mut Vec<u8>| indent(if std::mem::take(&mut placed) { 0 } else { depth }, out);
    match nested {
        Value::List(list) => json::for_each_item(list, |item| {
            place(out);
            out.push(b'-');
            write_value(item, depth + 1, true, out);
        }),
        _ => json::for_each_member(nested.ready_text().unwrap_or_default(), |key, value| {
            place(out);
            write_key(key, depth, out);
            write_value(value, depth + 1, false, out);
        }),
    }
}

#[inline(always)]
fn write_text(text: &str, out: &mut Vec<u8>) {
    let unusual =
        |bytes: Lanes| below(bytes, b' ') | !below(bytes, 0x7F) | equal(bytes, b':') | equal(bytes, b'#');
    let ordinary = !scan::any(text.as_bytes(), unusual);
    if !ordinary && text.contains(needs_escape) {
        write_escaped(text, out);
    } else if is_word(text)
        && (ordinary || !(text.ends_with(':') || text.contains(": ") || text.contains(" #")))
    {
        out.put(text);
    } else {
        json::write_string(text, out);
    }
}

/// Whether text begins and ends so that no version of YAML takes it for a number, a date or syntax.
#[inline(always)]
fn is_word(text: &str) -> bool {
    const MEANINGFUL: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(char::is_alphabetic)
        && !text.ends_with(char::is_whitespace)
        && (text.len() > 5 || !MEANINGFUL.iter().any(|word| word.eq_ignore_ascii_case(text)))
}
