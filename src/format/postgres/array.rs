//! Reads array literals such as `{1,"a b",NULL}`.

use crate::value::{Value, json};

/// The most dimensions that the server allows.
const DIMENSIONS: usize = 6;

/// Appends a literal as a JSON list, in which `item` writes each element that is not null.
/// `None` if the text is no plain literal; one that states its bounds, as `[0:1]={1,2}` does, is not.
pub fn write_list(
    literal: &str,
    delimiter: u8,
    out: &mut String,
    mut item: impl FnMut(&str, &mut String),
) -> Option<()> {
    let delimiter = char::from(delimiter);
    let mut rest = literal.trim_ascii();
    let (mut depth, mut element) = (0, String::new());
    loop {
        while let Some(inner) = rest.strip_prefix('{') {
            depth += 1;
            out.push('[');
            rest = inner.trim_ascii_start();
        }
        if depth == 0 || depth > DIMENSIONS {
            return None;
        }
        if !(rest.starts_with('}') && out.ends_with('[')) {
            let is_null;
            (is_null, rest) = read_element(rest, delimiter, &mut element)?;
            if is_null { json::write_value(Value::Null, out) } else { item(&element, out) }
        }
        while let Some(outer) = rest.trim_ascii_start().strip_prefix('}') {
            depth -= 1;
            out.push(']');
            rest = outer;
            if depth == 0 {
                return rest.is_empty().then_some(());
            }
        }
        rest = rest.trim_ascii_start().strip_prefix(delimiter)?.trim_ascii_start();
        out.push(',');
    }
}

/// Puts an element's text in `element`. Gives whether it is null, and what follows it.
fn read_element<'a>(text: &'a str, delimiter: char, element: &mut String) -> Option<(bool, &'a str)> {
    element.clear();
    let Some(quoted) = text.strip_prefix('"') else {
        let (bare, rest) = text.split_at(text.find([delimiter, '{', '}', '"', '\\'])?);
        element.push_str(bare.trim_ascii_end());
        return (!element.is_empty()).then(|| (element.eq_ignore_ascii_case("NULL"), rest));
    };
    let mut chars = quoted.chars();
    loop {
        match chars.next()? {
            '"' => return Some((false, chars.as_str())),
            '\\' => element.push(chars.next()?),
            other => element.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_literals() {
        for (literal, expected) in [
            ("{}", Some("[]")),
            (r#"{a b , "NULL",null,"","\"\\"}"#, Some(r#"["a b","NULL",null,"","\"\\"]"#)),
            ("{{1,2},{3,4}}", Some(r#"[["1","2"],["3","4"]]"#)),
            ("[0:1]={1,2}", None),
            ("{1,}", None),
            ("{1}}", None),
            ("{\"a", None),
            ("1", None),
        ] {
            let mut out = String::new();
            let read = write_list(literal, b',', &mut out, json::write_string);
            assert_eq!(read.map(|()| out.as_str()), expected, "{literal}");
        }
    }
}
