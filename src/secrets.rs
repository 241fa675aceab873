//! Keeps the passwords of connection strings out of text that is shown.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;

use crate::value::HIDDEN;

/// Where passwords stand in `text`. A URL's runs to the last `@`, as it may hold an unescaped one.
/// `in_yaml` allows for quotes that YAML has escaped, and for a key that is named like a password.
fn passwords(text: &str, in_yaml: bool) -> Vec<Range<usize>> {
    const PATTERNS: [&str; 4] = [
        r#"(?i)password\s*=\s*((?:''\S|\\+['"]|")[^\r\n]*)"#,
        r#"(?i)(?:password|passwd|pwd)["']?[ \t]*:[ \t]+([^\r\n]+)"#,
        r"(?i)postgres(?:ql)?://[^:/\s]*:([^\r\n]*)@",
        r#"(?i)password\s*=\s*('(?:[^'\\\r\n]|\\.|'')*'?|(?:[^\s\\]|\\.)+)"#,
    ];
    let compile = |patterns| Regex::new_many(patterns).expect("the patterns are valid");
    static IN_YAML: OnceLock<Regex> = OnceLock::new();
    static IN_MESSAGES: OnceLock<Regex> = OnceLock::new();
    let password = match in_yaml {
        true => IN_YAML.get_or_init(|| compile(&PATTERNS[..])),
        // Most messages hold neither sign, and are spared building the patterns.
        false if !text.contains("://") && !text.contains('=') => return Vec::new(),
        false => IN_MESSAGES.get_or_init(|| compile(&PATTERNS[2..])),
    };
    password.captures_iter(text).filter_map(|found| Some(found.get_group(1)?.range())).collect()
}

fn replace_passwords(text: &str, in_yaml: bool, with: impl Fn(&str) -> String) -> String {
    let mut shown = text.to_owned();
    for password in passwords(text, in_yaml).into_iter().rev() {
        shown.replace_range(password.clone(), &with(&text[password]));
    }
    shown
}

pub fn hide_passwords(text: &str) -> String {
    replace_passwords(text, false, |_| HIDDEN.to_owned())
}

/// Hides the passwords in a job file character for character, so that positions in `text` still hold.
pub fn blank_passwords(text: &str) -> String {
    replace_passwords(text, true, |password| "*".repeat(password.chars().count()))
}
