//! Transforms of text.

use super::{Step, Transform};
use crate::limits;
use crate::settings::{Diagnostic, Located, Section};
use crate::value::kernel::Kernel;
use crate::value::{Cells, Kind, Quick, TextOut, Type, Value, json, text};

pub const TOO_LONG: &str = "would become longer than a record may be";

pub const TRIM: Transform = Transform {
    name: "trim",
    description: "Takes white space off both ends of text. Other kinds of value pass unchanged.",
    examples: &[("", r#""  Ada ""#, r#""Ada""#), ("", "12", "12")],
    read: |_| Some(trim()),
};

pub const TO_UPPER_CASE: Transform = Transform {
    name: "toUpperCase",
    description: "Puts text in upper case, in any script. Other kinds of value pass unchanged.",
    examples: &[("", r#""émile""#, r#""ÉMILE""#)],
    read: |_| Some(upper()),
};

pub const TO_LOWER_CASE: Transform = Transform {
    name: "toLowerCase",
    description: "Puts text in lower case, in any script. Other kinds of value pass unchanged.",
    examples: &[("", r#""ÖZ""#, r#""öz""#), ("", r#""ΟΔΟΣ""#, r#""οδος""#)],
    read: |_| Some(lower()),
};

pub fn trim() -> Step {
    Step::new(|input, _| {
        let ty = input.ty.clone();
        input.convert(ty, |value| Ok(text::trimmed(value)))
    })
}

pub fn upper() -> Step {
    change_case(b'a', text::upper)
}

pub fn lower() -> Step {
    change_case(b'A', text::lower)
}

/// `first` is the first of the ASCII letters that change.
fn change_case(
    first: u8,
    change: impl for<'a> Fn(Value<'a>, &'a mut String) -> Value<'a> + Kernel + Copy,
) -> Step {
    Step::new(move |input, _| {
        let ty = input.ty.clone();
        input.map_quickly(
            (ty, Kind::Text),
            #[inline(always)]
            move |cells: &Cells, row| {
                let (text, _) =
                    cells.short(row).filter(|(text, is_text)| *is_text && !text.has(|bytes| bytes))?;
                let (window, length) = text.parts();
                Some(Quick::Ascii(window.map(|bytes| text::flipped_case(bytes, first)), length))
            },
            move |value, out| Ok(change(value, out)),
        )
    })
}

pub const REPLACE_ALL: Transform = Transform {
    name: "replaceAll",
    description: "Replaces each occurrence of one text by another. No character is special.",
    examples: &[("old: '.', new: ''", r#""1.2.3""#, r#""123""#)],
    read: read_replace_all,
};

fn read_replace_all(params: &mut Section) -> Option<Step> {
    let old = params.require("old", "The text to look for.").and_then(|old| not_empty(old, params));
    let new: Option<String> = params.require("new", "The text to put in its place.");
    let (old, new) = (old?, new?);
    Some(Step::new(move |input, _| {
        let (old, new) = (old.clone(), new.clone());
        input.map_text(Type::Text, move |whole, out| {
            let mut rest = whole;
            while let Some(at) = text::find(rest, &old) {
                out.put(&rest[..at]);
                out.put(&new);
                rest = &rest[at + old.len()..];
                if out.len() > limits::RECORD_BYTES {
                    return Err(TOO_LONG.into());
                }
            }
            if rest.len() == whole.len() {
                return Ok(Value::Text(whole));
            }
            out.put(rest);
            Ok(Value::Text(out))
        })
    }))
}

fn not_empty(text: Located<String>, params: &mut Section) -> Option<String> {
    if text.is_empty() {
        let problem = Diagnostic::at(&text.span, "this must not be empty");
        return params.report(problem.hint("put a space, `#` or `~` in quotes"));
    }
    Some(text.value)
}

pub const SUBSTRING: Transform = Transform {
    name: "substring",
    description: "Takes a part of the text, counted in characters. What lies past the end is left out.",
    examples: &[("start: 1, length: 3", r#""привет""#, r#""рив""#), ("start: 9", r#""short""#, r#""""#)],
    read: |params| {
        let start: i64 =
            params.get_or_default("start", "The first character, from 0. Default, and if negative: 0.");
        let length = params.get("length", "How many characters. Default: all the rest.").unwrap_or(i64::MAX);
        let [start, length] = [start, length].map(|count| count.max(0) as usize);
        Some(Step::new(move |input, _| {
            input.map_text(Type::Text, move |whole, _| {
                let rest = &whole[end_of_chars(whole, start)..];
                Ok(Value::Text(&rest[..end_of_chars(rest, length)]))
            })
        }))
    },
};

/// The byte at which the first `count` characters end.
#[inline]
fn end_of_chars(text: &str, count: usize) -> usize {
    match text.as_bytes().get(..count) {
        None => text.len(),
        Some(bytes) if bytes.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(at, _)| at),
    }
}

pub const SPLIT: Transform = Transform {
    name: "split",
    description: "Cuts text into a list of trimmed texts. Empty text gives an empty list.",
    examples: &[("separator: '|'", r#""a| b||c""#, r#"["a","b","","c"]"#), ("", r#""""#, "[]")],
    read: |params| {
        let separator = params.get("separator", "The text between the items. Default: a comma.");
        let separator = separator.map_or(Some(",".to_owned()), |separator| not_empty(separator, params))?;
        Some(Step::new(move |input, _| {
            let separator = separator.clone();
            input.map_text(Type::List(Type::Text.into()), move |mut rest, out| {
                if text::trim(rest).is_empty() {
                    return Ok(Value::List("[]"));
                }
                out.push('[');
                while let Some(at) = text::find(rest, &separator) {
                    json::write_string(text::trim(&rest[..at]), out);
                    out.push(',');
                    rest = &rest[at + separator.len()..];
                }
                json::write_string(text::trim(rest), out);
                out.push(']');
                Ok(Value::List(out))
            })
        }))
    },
};

pub const MASK: Transform = Transform {
    name: "mask",
    description: "Covers all but the first and last character. So one or two characters stay as they are.",
    examples: &[("", r#""Émilé""#, r#""É***é""#), ("maskChar: '#'", "12345", r#""1###5""#)],
    read: |params| Some(mask(params.get("maskChar", "The character to cover with. Default: `*`."))),
};

pub fn mask(cover: Option<char>) -> Step {
    const RUN: usize = 32;
    let cover = cover.unwrap_or('*');
    let step = Step::new(move |input, _| {
        let run: String = [cover; RUN].iter().collect();
        input.map_text(Type::Text, move |whole, out| {
            let mut middle = whole.chars();
            let (Some(first), Some(last)) = (middle.next(), middle.next_back()) else {
                return Ok(Value::Text(whole));
            };
            let count = text::length(middle.as_str());
            out.push(first);
            (0..count / RUN).for_each(|_| out.put(&run));
            out.put(&run[..count % RUN * cover.len_utf8()]);
            out.push(last);
            Ok(Value::Text(out))
        })
    });
    Step { hides: true, ..step }
}
