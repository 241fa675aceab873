//! Cuts an expression into tokens.

use std::ops::Range;

use super::Mistake;
use crate::value::{DecimalSeparator, Literal, Number, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A number, `true`, `false` or `null`.
    Constant(Literal),
    Text(String),
    /// A field or a function.
    Word(String),
    /// A field in brackets.
    Field(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols stand before those that they begin with.
const SYMBOLS: [&str; 29] = [
    "??", "||", "&&", "==", "!=", "<=", ">=", "=~", "!~", "<<", ">>", "**", "?", ":", "<", ">", "&", "|",
    "^", "+", "-", "*", "/", "%", "!", "~", "(", ")", ",",
];

const FIELD_HINT: &str = "a field with such a name goes in brackets, as in `[Order ID]`";

/// The token that comes next after byte `from`, and its place.
pub fn next(text: &str, from: usize) -> Result<(Token, Range<usize>), Mistake> {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    let wrong =
        |length: usize, message: &str, hint: &str| Mistake::new(start..start + length, message).hint(hint);
    let Some(first) = rest.chars().next() else { return Ok((Token::End, start..start)) };
    let (token, length) = match first {
        '\'' | '"' => enclosed(rest, first, "\\'\"")
            .map(|(text, length)| (Token::Text(text), length))
            .ok_or_else(|| wrong(rest.len(), "this text is never closed", &format!("end it with {first}")))?,
        '[' => enclosed(rest, ']', "\\[]")
            .map(|(name, length)| (Token::Field(name), length))
            .ok_or_else(|| wrong(rest.len(), "this field name is never closed", "end it with `]`"))?,
        _ if rest.trim_prefix('.').starts_with(|c: char| c.is_ascii_digit()) => {
            let length = number_length(rest);
            let number =
                number(&rest[..length]).ok_or_else(|| wrong(length, "this is not a number", FIELD_HINT))?;
            (Token::Constant(number.value_in(&mut String::new()).into()), length)
        }
        _ if first.is_alphabetic() || first == '_' => word(rest),
        _ if rest.starts_with("<>") => return Err(wrong(2, "`<>` is not an operator", "write `!=`")),
        _ if rest.starts_with("===") => return Err(wrong(3, "`===` is not an operator", "write `==`")),
        _ => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            Some(symbol) => (Token::Symbol(symbol), symbol.len()),
            None => {
                let hint = match first {
                    '=' => "compare with `==`, `>=` or `<=`",
                    '‘' | '’' | '“' | '”' => "text goes in straight quotes, ' or \"",
                    _ => FIELD_HINT,
                };
                return Err(wrong(
                    first.len_utf8(),
                    &format!("`{}` has no meaning here", first.escape_debug()),
                    hint,
                ));
            }
        },
    };
    Ok((token, start..start + length))
}

/// What stands between the first character and `close`, and the length of it all.
/// A backslash is dropped before one of `escaped`, and kept before anything else.
fn enclosed(text: &str, close: char, escaped: &str) -> Option<(String, usize)> {
    let (mut inside, mut chars) = (String::new(), text.char_indices().skip(1).peekable());
    loop {
        match chars.next()? {
            (at, found) if found == close => return Some((inside, at + 1)),
            (_, '\\') => {
                inside.push(chars.next_if(|(_, next)| escaped.contains(*next)).map_or('\\', |(_, next)| next))
            }
            (_, other) => inside.push(other),
        }
    }
}

fn number_length(text: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        let signs_exponent =
            matches!(c, '+' | '-') && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x");
        !(c.is_alphanumeric() || c == '.' || c == '_' || signs_exponent)
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

fn number(text: &str) -> Option<Number> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|int| Number::from_units(int.into(), 0)),
        None => Number::parse(text, DecimalSeparator::Point).ok(),
    }
}

/// A backslash takes the next character into the word, as in `response\-time`.
fn word(text: &str) -> (Token, usize) {
    let (mut word, mut chars) = (String::new(), text.char_indices());
    let length = loop {
        match chars.next() {
            Some((_, '\\')) => word.extend(chars.next().map(|(_, escaped)| escaped)),
            Some((_, c)) if c.is_alphanumeric() || c == '_' || c == '.' => word.push(c),
            other => break other.map_or(text.len(), |(at, _)| at),
        }
    };
    let token = match word.as_str() {
        "true" | "false" => Token::Constant(Value::Bool(word == "true").into()),
        "null" => Token::Constant(Value::Null.into()),
        "IN" | "in" => Token::Symbol("IN"),
        _ => Token::Word(word),
    };
    (token, length)
}
