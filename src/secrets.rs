//! Keeps the passwords of connection strings out of text that is shown.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::value::HIDDEN;

/// Where passwords stand in `text`. A URL's runs to the last `@`, as it may hold an unescaped one.
fn passwords(text: &str) -> Vec<Range<usize>> {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new_many(&[
            r"(?i)postgres(?:ql)?://[^:/\s]*:([^\r\n]*)@",
            r#"(?i)password\s*=\s*('(?:[^'\\\r\n]|\\.|'')*'?|(?:[^\s\\]|\\.)+)"#,
        ])
        .expect("the patterns are valid")
    });
    // Most messages hold neither sign, and are spared building the patterns.
    if !text.contains("://") && !text.contains('=') {
        return Vec::new();
    }
    PASSWORD.captures_iter(text).filter_map(|found| Some(found.get_group(1)?.range())).collect()
}

fn replace_passwords(text: &str, with: impl Fn(&str) -> String) -> String {
    let mut shown = text.to_owned();
    for password in passwords(text).into_iter().rev() {
        shown.replace_range(password.clone(), &with(&text[password]));
    }
    shown
}

pub fn hide_passwords(text: &str) -> String {
    replace_passwords(text, |_| HIDDEN.to_owned())
}

/// Hides passwords character for character, so that positions in `text` still hold.
pub fn blank_passwords(text: &str) -> String {
    replace_passwords(text, |password| "*".repeat(password.chars().count()))
}
