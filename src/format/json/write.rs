//! Writes JSON: an indented list, a list with one record a line, or JSON Lines.

use anyhow::Result;

use crate::format::options::DestinationOptions;
use crate::format::sink::{Encoded, Rows, Sink, SinkRequest};
use crate::format::text_sink::{RowEncoder, TextSink};
use crate::value::scan::Short;
use crate::value::{TextOut, Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Indented,
    Compact,
    Lines,
}

pub fn create(options: &DestinationOptions, _: &SinkRequest, lines: bool) -> Result<Box<dyn Sink>> {
    let listed = if options.pretty == Some(false) { Style::Compact } else { Style::Indented };
    TextSink::create(&options.file, if lines { Style::Lines } else { listed })
}

impl RowEncoder for Style {
    fn separator(&self) -> &'static str {
        if *self == Style::Lines { "" } else { "," }
    }

    fn opening(&self) -> Vec<u8> {
        if *self == Style::Lines { Vec::new() } else { b"[".into() }
    }

    fn encode(&self, rows: &Rows, out: &mut Encoded) {
        let (row_start, before_key, after_key, row_end, empty_row_end) = match self {
            Style::Indented => (",\n  ", ",\n    ", ": ", "\n  }", "{}"),
            Style::Compact => (",\n", ",", ":", "}", "{}"),
            Style::Lines => ("", ",", ":", "}\n", "{}\n"),
        };
        let key = |name: &str| {
            let mut key = before_key.to_owned();
            json::write_string(name, &mut key);
            key += after_key;
            let mut window = [0; 32];
            window.iter_mut().zip(key.bytes()).for_each(|(padded, byte)| *padded = byte);
            (key, window)
        };
        let columns: Vec<_> = (rows.fields.iter().zip(rows.cells()))
            .map(|(field, cells)| (key(&field.name), cells.inline_without(json::needs_escape), cells))
            .collect();
        for row in 0..rows.len {
            let bytes = &mut out.bytes;
            bytes.put(row_start);
            let start = bytes.len();
            for ((key, window), plain, cells) in &columns {
                let before = bytes.len();
                match Short::new(window, key.len()) {
                    Some(key) => key.append_to(bytes),
                    None => bytes.put(key),
                }
                if let Some(plain) = plain {
                    bytes.put_ascii([b'"']);
                    plain.append_to(row, b'"', bytes);
                    continue;
                }
                match cells.short(row) {
                    Some((number, false)) => number.append_to(bytes),
                    Some((text, true)) if !text.has(json::needs_escape) => {
                        bytes.put_ascii([b'"']);
                        text.append_to(bytes);
                        bytes.put_ascii([b'"']);
                    }
                    _ => match cells.get(row) {
                        Value::Missing => bytes.truncate(before),
                        Value::List(nested) | Value::Object(nested) if *self == Style::Indented => {
                            indent(nested, 2, bytes)
                        }
                        value => json::write_value(value, bytes),
                    },
                }
            }
            // The comma before the first key becomes the brace.
            let first = bytes.get_mut(start).map(|comma| *comma = b'{');
            bytes.put(if first.is_some() { row_end } else { empty_row_end });
            out.end_row();
        }
    }

    fn closing(&self, has_rows: bool) -> Vec<u8> {
        match self {
            Style::Lines => Vec::new(),
            _ if has_rows => b"\n]\n".into(),
            _ => b"]\n".into(),
        }
    }
}

/// Appends compact JSON with a line for each item and member, as it stands `depth` levels in.
fn indent(compact: &str, mut depth: usize, out: &mut Vec<u8>) {
    let new_line = |depth: usize, out: &mut Vec<u8>| {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth, b' ');
    };
    let mut bytes = compact.bytes().peekable();
    while let Some(byte) = bytes.next() {
        if byte == b']' || byte == b'}' {
            depth = depth.saturating_sub(1);
            new_line(depth, out);
        }
        out.push(byte);
        match byte {
            b'"' => {
                while let Some(byte) = bytes.next() {
                    out.push(byte);
                    match byte {
                        b'\\' => out.extend(bytes.next()),
                        b'"' => break,
                        _ => {}
                    }
                }
            }
            b'[' | b'{' => match bytes.next_if(|next| *next == byte + 2) {
                Some(closing) => out.push(closing),
                None => {
                    depth += 1;
                    new_line(depth, out);
                }
            },
            b',' => new_line(depth, out),
            b':' => out.push(b' '),
            _ => {}
        }
    }
}
