//! Writes JSON: an indented list, a list with one record a line, or JSON Lines.

use anyhow::Result;

use crate::format::options::DestinationOptions;
use crate::format::sink::{Encoded, Rows, Sink, SinkRequest};
use crate::format::text_sink::{RowEncoder, TextSink};
use crate::value::lines::{self, Lines};
use crate::value::scan::Short;
use crate::value::{Cells, TextOut, Value, json};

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
            Key::new(key + after_key)
        };
        let columns: Vec<_> = rows.fields.iter().map(|field| key(&field.name)).zip(rows.cells()).collect();
        lines::in_tiles(rows.len, |lines| {
            for (key, cells) in &columns {
                self.write_column(key, cells, lines);
            }
            lines.each(|_, line| {
                // The comma before the first key becomes the brace.
                let first = line.first_mut().map(|comma| *comma = b'{');
                out.bytes.put(row_start);
                out.bytes.extend_from_slice(line);
                out.bytes.put(if first.is_some() { row_end } else { empty_row_end });
                out.end_row();
            });
        });
    }

    fn closing(&self, has_rows: bool) -> Vec<u8> {
        match self {
            Style::Lines => Vec::new(),
            _ if has_rows => b"\n]\n".into(),
            _ => b"]\n".into(),
        }
    }
}

/// What comes before a field's values, with the quote that opens a text.
struct Key {
    text: String,
    window: [u8; 32],
}

impl Key {
    fn new(text: String) -> Key {
        let text = text + "\"";
        Key { window: std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)), text }
    }

    #[inline(always)]
    fn write(&self, with_quote: bool, out: &mut Vec<u8>) {
        let length = self.text.len() - usize::from(!with_quote);
        match Short::new(&self.window, length) {
            Some(key) => key.append_to(out),
            None => out.extend_from_slice(&self.text.as_bytes()[..length]),
        }
    }
}

impl Style {
    /// Appends a member to each line whose record has it.
    fn write_column(self, key: &Key, cells: &Cells, lines: &mut Lines) {
        lines.add(
            cells,
            #[inline(always)]
            move |cells, row, line| match cells.short(row) {
                Some((number, false)) => {
                    key.write(false, line);
                    number.append_to(line);
                }
                Some((text, true)) if !text.has(json::needs_escape) => {
                    key.write(true, line);
                    text.append_with(b'"', line);
                }
                _ => match cells.get(row) {
                    Value::Missing => {}
                    value => {
                        key.write(false, line);
                        match value {
                            Value::List(nested) | Value::Object(nested) if self == Style::Indented => {
                                indent(nested, 2, line)
                            }
                            value => json::write_value(value, line),
                        }
                    }
                },
            },
        );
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
