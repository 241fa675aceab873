//! The `_x0020_` escapes with which Excel and .NET write characters that XML forbids.

use std::borrow::Cow;
use std::fmt::Write;

use crate::value::scan::{self, equal};

/// The UTF-16 unit spelled by the `_xHHHH` with which `text` begins.
pub fn spelled_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("_x")?.get(..4)?;
    u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// `name` as an element or an attribute may be called.
pub fn escaped_name(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        let allowed = match character {
            '_' => spelled_unit(&name[at..]).is_none(),
            '0'..='9' | '-' | '.' | '\u{300}'..='\u{345}' => at > 0,
            'A'..='z' | '\u{c0}'..='\u{2ff}' | '\u{370}'..='\u{1fff}' | '\u{3001}'..='\u{d7ff}' => {
                character.is_alphabetic()
            }
            _ => false,
        };
        // An attribute of this name would declare a namespace.
        if allowed && !(at == 0 && name == "xmlns") {
            escaped.push(character);
        } else {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "_x{unit:04X}_");
            }
        }
    }
    escaped
}

#[inline(always)]
pub fn unescaped(text: Cow<'_, str>) -> Cow<'_, str> {
    let holds = |byte| scan::any(text.as_bytes(), |bytes| equal(bytes, byte));
    if holds(b'_') && holds(b'x') && text.contains("_x") { resolved(&text).into() } else { text }
}

fn resolved(mut text: &str) -> String {
    const LENGTH: usize = "_x0020_".len();
    let unit = |text: &str| spelled_unit(text).filter(|_| text.as_bytes().get(LENGTH - 1) == Some(&b'_'));
    let mut plain = String::with_capacity(text.len());
    while let Some(at) = text.find("_x") {
        plain.push_str(&text[..at]);
        text = &text[at..];
        let units = (0..2).map_while(|index| unit(text.get(index * LENGTH..)?));
        let (character, length) = match char::decode_utf16(units).next() {
            Some(Ok(character)) => (character, character.len_utf16() * LENGTH),
            _ => ('_', 1),
        };
        plain.push(character);
        text = &text[length..];
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back() {
        for (name, escaped) in [
            ("Order ID", "Order_x0020_ID"),
            ("2024", "_x0032_024"),
            ("größe_x.1", "größe_x.1"),
            ("a:b", "a_x003A_b"),
            ("_x0041_", "_x005F_x0041_"),
            ("_x0041 ", "_x005F_x0041_x0020_"),
            ("🙂", "_xD83D__xDE42_"),
            ("xmlns", "_x0078_mlns"),
        ] {
            assert_eq!(escaped_name(name), escaped);
            assert_eq!(unescaped(escaped.into()), name);
        }
    }
}
