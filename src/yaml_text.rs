//! Writes YAML scalars, and nodes on one line.

use crate::value::{TextOut, Value};
use crate::yaml_tree::{Data, Node, plain_value};

/// What YAML forbids in a file, or takes for a line break.
pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

pub fn write_escaped(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.put_ascii([b'\\', character as u8]),
            '\n' => out.put("\\n"),
            '\r' => out.put("\\r"),
            '\t' => out.put("\\t"),
            _ if needs_escape(character) => out.put(&format!("\\u{:04x}", u32::from(character))),
            _ => out.put(character.encode_utf8(&mut [0; 4])),
        }
    }
    out.push(b'"');
}

/// `text` on one line, so that it reads back as that text in a block or in a flow collection.
pub fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./ ".contains(c));
    if is_word && matches!(plain_value(text), Value::Text(_)) {
        return text.to_owned();
    }
    let mut quoted = Vec::new();
    write_escaped(text, &mut quoted);
    String::from_utf8_lossy_owned(quoted)
}

/// `node` in flow style. Numbers keep their digits.
pub fn flow(node: &Node) -> String {
    match &node.data {
        _ if node.is_null() => "null".to_owned(),
        Data::Scalar { text, plain: true } if !matches!(plain_value(text), Value::Text(_)) => text.clone(),
        Data::Scalar { text, .. } => scalar(text),
        Data::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Data::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", flow(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
