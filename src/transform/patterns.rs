//! Transforms that take a regular expression.

use super::step::Strictness;
use super::text::TOO_LONG;
use super::{Step, Transform};
use crate::expr::pattern::{Matcher, Pattern, Replacement};
use crate::settings::{Located, Section};
use crate::value::kernel::Outcome;
use crate::value::{Type, Value};

const PATTERN_HELP: &str = "A regular expression.";

pub const REGEX_EXTRACT: Transform = Transform {
    name: "regexExtract",
    description: "Gives the first group of the first match, or else null. It can be written `regexExtract:PATTERN`.",
    examples: &[
        (r"pattern: '(\d+)-\d+'", r#""no. 12-34""#, r#""12""#),
        (r"pattern: '(\d+)-\d+'", r#""none""#, "null"),
    ],
    read: |params| {
        let pattern: Pattern = params.require("pattern", PATTERN_HELP)?;
        Some(Step::new(move |input, _| {
            let mut matcher = pattern.matcher();
            input.map_text(Type::Text, move |text, _| {
                match matcher.find(text, 0).and_then(|_| matcher.group(1)) {
                    Some(group) => Ok(Value::Text(&text[group])),
                    None => Strictness::Permissive.fail(Value::Text(text), "does not match", Value::Null),
                }
            })
        }))
    },
};

pub const REGEX_REPLACE: Transform = Transform {
    name: "regexReplace",
    description: "Replaces every match of a pattern.",
    examples: &[(
        r"pattern: '(\d{3})(?P<rest>\d+)', replace: '($1) ${rest}'",
        r#""5551234""#,
        r#""(555) 1234""#,
    )],
    read: |params| {
        let replacer = Replacer::read(params)?;
        Some(Step::new(move |input, _| {
            let mut replacer = replacer.clone();
            input.map_text(Type::Text, move |text, out| replacer.apply(text, out))
        }))
    },
};

#[derive(Clone)]
pub struct Replacer {
    matcher: Matcher,
    replacement: Replacement,
}

impl Replacer {
    /// Reads the params `pattern` and `replace`.
    pub fn read(params: &mut Section) -> Option<Replacer> {
        let pattern: Option<Pattern> = params.require("pattern", PATTERN_HELP);
        let template: Located<String> = params
            .require("replace", "The new text. `$1` and `${name}` are groups, and `$$` is a dollar sign.")?;
        let pattern = pattern?;
        match Replacement::new(&template, &pattern) {
            Ok(replacement) => Some(Replacer { matcher: pattern.matcher(), replacement }),
            Err(mistake) => params.report(mistake.diagnostic(&template, &template.span)),
        }
    }

    #[inline]
    pub fn apply<'a>(&mut self, text: &'a str, out: &'a mut String) -> Outcome<'a> {
        self.replacement.apply(&mut self.matcher, text, out).map(Value::Text).ok_or(TOO_LONG.into())
    }
}

pub const VALIDATE_REGEX: Transform = Transform {
    name: "validateRegex",
    description: "Fails unless a pattern matches somewhere in the text form. Null passes. It can be written \
        `validateRegex:PATTERN`.",
    examples: &[
        (r"pattern: '^\d{5}$'", r#""00501""#, r#""00501""#),
        (r"pattern: '^\d{5}$'", r#""501""#, "error: does not match the pattern"),
    ],
    read: |params| {
        let pattern: Pattern = params.require("pattern", PATTERN_HELP)?;
        Some(Step::new(move |input, _| {
            let (mut matcher, mut form) = (pattern.matcher(), String::new());
            input.check(move |value| {
                let passes = value.is_null() || matcher.is_match(value.text_in(&mut form));
                passes.ok_or("does not match the pattern".into())
            })
        }))
    },
};
