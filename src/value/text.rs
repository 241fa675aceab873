//! Changes to text that transforms and expressions share. Values of other kinds pass unchanged.

use std::sync::LazyLock;

use super::scan::{self, Lanes};
use super::{TextOut, Value, views};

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
    static COMMON: LazyLock<Vec<char>> = LazyLock::new(|| common_letters(char::to_uppercase));
    let Value::Text(text) = value else { return value };
    change_case(text, b'a', &COMMON, char::to_uppercase, out);
    Value::Text(out)
}

#[inline(always)]
pub fn lower<'a>(value: Value<'a>, out: &'a mut String) -> Value<'a> {
    static COMMON: LazyLock<Vec<char>> = LazyLock::new(|| common_letters(char::to_lowercase));
    let Value::Text(text) = value else { return value };
    change_case(text, b'A', &COMMON, char::to_lowercase, out);
    // The one letter whose lower case depends on its neighbours.
    if scan::any(text.as_bytes(), |bytes| scan::equal(bytes, "Σ".as_bytes()[0])) && text.contains('Σ') {
        *out = text.to_lowercase();
    }
    Value::Text(out)
}

/// Puts the 26 ASCII letters from `first` in the other case.
#[inline(always)]
pub fn flipped_case(bytes: Lanes, first: u8) -> Lanes {
    bytes ^ (scan::below(bytes - Lanes::splat(first), 26) & Lanes::splat(0x20))
}

/// The other case of each Latin, Greek and Cyrillic character, or NUL where that is several characters.
fn common_letters<I: ExactSizeIterator<Item = char>>(cased: fn(char) -> I) -> Vec<char> {
    let only = |mut chars: I| chars.next().filter(|_| chars.len() == 0).unwrap_or('\0');
    ('\0'..'\u{530}').map(cased).map(only).collect()
}

fn change_case<I: Iterator<Item = char>>(
    mut text: &str,
    first: u8,
    common: &[char],
    cased: fn(char) -> I,
    out: &mut String,
) {
    while let Some(letter) = text.chars().next() {
        if letter.is_ascii() {
            let chunk = &text.as_bytes()[..text.len().min(16)];
            let bytes: Lanes = bytemuck::cast(views::load_short(chunk));
            let plain = (bytes.to_bitmask() | 1 << chunk.len()).trailing_zeros() as usize;
            out.put_some(flipped_case(bytes, first).to_array(), plain);
            text = &text[plain..];
            continue;
        }
        match common.get(letter as usize) {
            Some('\0') | None => out.extend(cased(letter)),
            Some(&changed) => out.push(changed),
        }
        text = &text[letter.len_utf8()..];
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_case_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..3000 {
            let last = ['\u{7f}', '\u{500}', '\u{2000}'][round % 3];
            let text: String = (0..round % 40).map(|_| random.char('\0'..=last)).collect();
            assert_eq!(upper(Value::Text(&text), &mut String::new()).text(), text.to_uppercase());
            assert_eq!(lower(Value::Text(&text), &mut String::new()).text(), text.to_lowercase());
        }
    }
}
