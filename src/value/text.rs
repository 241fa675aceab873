//! Changes to text that transforms and expressions share. Values of other kinds pass unchanged.

use super::{TextOut, Value, scan};

#[inline(always)]
pub fn trimmed(value: Value) -> Value {
    match value {
        Value::Text(text) => Value::Text(trim(text)),
        other => other,
    }
}

/// `str::trim`, quicker where there is nothing to take off.
#[inline(always)]
pub fn trim(text: &str) -> &str {
    let plain = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
    if plain(text.as_bytes().first()) && plain(text.as_bytes().last()) { text } else { text.trim() }
}

#[inline(always)]
pub fn upper<'a>(value: Value<'a>, out: &'a mut String) -> Value<'a> {
    let Value::Text(text) = value else { return value };
    if text.is_ascii() {
        out.put(text);
        out.make_ascii_uppercase();
    } else {
        text.chars().for_each(|c| push_cased(c, c.to_ascii_uppercase(), char::to_uppercase, out));
    }
    Value::Text(out)
}

#[inline(always)]
pub fn lower<'a>(value: Value<'a>, out: &'a mut String) -> Value<'a> {
    let Value::Text(text) = value else { return value };
    if text.is_ascii() {
        out.put(text);
        out.make_ascii_lowercase();
    } else if text.contains('Σ') {
        // The one letter whose lower case depends on its neighbours.
        *out = text.to_lowercase();
    } else {
        text.chars().for_each(|c| push_cased(c, c.to_ascii_lowercase(), char::to_lowercase, out));
    }
    Value::Text(out)
}

#[inline(always)]
fn push_cased<I: Iterator<Item = char>>(c: char, ascii: char, cased: fn(char) -> I, out: &mut String) {
    if c.is_ascii() { out.push(ascii) } else { cased(c).for_each(|c| out.push(c)) }
}

/// Where `part` first stands in `text`. `str::find` spends longer on getting ready than a cell takes to search.
#[inline]
pub fn find(text: &str, part: &str) -> Option<usize> {
    match part.as_bytes() {
        [only] => scan::find(text.as_bytes(), |bytes| scan::equal(bytes, *only)),
        part => memchr::memmem::find(text.as_bytes(), part),
    }
}

/// The number of characters.
#[inline(always)]
pub fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}
