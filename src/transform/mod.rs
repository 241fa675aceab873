//! The registry of transforms, and one file for each family of them.
//!
//! To add a transform, write its [`Transform`] in the file of its family and list it in [`FAMILIES`].

mod amount;
mod chain;
mod choose;
mod convert;
pub mod dates;
mod hash;
mod lookup;
pub mod patterns;
mod reference;
mod step;
pub mod text;
pub mod validate;

pub use chain::read_chain;
pub use reference::reference;
pub use step::{LookupFile, LookupTable, Step, null_for};

use crate::names;
use crate::settings::{self, Diagnostic, Key, Section, Span};

pub struct Transform {
    pub name: &'static str,
    /// Markdown. Its first sentence stands alone in the list of transforms.
    pub description: &'static str,
    examples: &'static [Example],
    /// Reads the params, as a [`Block`](settings::Block) does.
    read: fn(&mut Section) -> Option<Step>,
}

/// Params as YAML; the input as JSON, where an object is a whole record whose `v` is the input;
/// and the result as JSON, or `error: ` and the reason. The tests run every example.
type Example = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
static FAMILIES: &[(&str, &[Transform])] = &[
    ("Conversions", &[
        convert::TO_INT, convert::MUST_TO_INT, convert::TO_FLOAT, convert::MUST_TO_FLOAT, convert::TO_BOOL,
        convert::MUST_TO_BOOL, convert::TO_DECIMAL, amount::PARSE_AMOUNT, convert::TO_STRING,
    ]),
    ("Text", &[
        text::TRIM, text::TO_UPPER_CASE, text::TO_LOWER_CASE, text::REPLACE_ALL, text::SUBSTRING, text::SPLIT,
        patterns::REGEX_EXTRACT, patterns::REGEX_REPLACE,
    ]),
    ("Dates", &[
        dates::DATE_CONVERT, dates::MUST_DATE_CONVERT, dates::MULTI_DATE_CONVERT, dates::TO_DATE,
        dates::TO_TIMESTAMP, dates::EPOCH_TO_DATE, dates::MUST_EPOCH_TO_DATE, dates::CALCULATE_AGE,
    ]),
    ("Choosing and computing", &[
        choose::COALESCE, choose::DEFAULT, choose::BRANCH, choose::COMPUTE, lookup::LOOKUP,
    ]),
    ("Hiding", &[text::MASK, hash::HASH]),
    ("Validation", &[
        validate::REQUIRED, patterns::VALIDATE_REGEX, validate::NUMERIC_RANGE, validate::ALLOWED_VALUES,
    ]),
];

pub fn all() -> impl Iterator<Item = &'static Transform> {
    FAMILIES.iter().flat_map(|(_, transforms)| *transforms)
}

impl Transform {
    /// The transform that `name`, which stands at `span`, means in any letter case.
    fn find(name: &str, span: &Span) -> Result<&'static Transform, Diagnostic> {
        all().find(|transform| transform.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let hint = match names::nearest(all().map(|transform| transform.name), name) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`colander transforms` lists them all".to_owned(),
            };
            Diagnostic::at(span, format!("unknown transform `{name}`")).hint(hint)
        })
    }

    pub fn params(&self) -> Vec<Key> {
        settings::describe(self.read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::testing::Record;
    use crate::settings::{Context, SourceFile};

    #[test]
    fn every_example_holds() {
        for transform in all() {
            assert!(!transform.examples.is_empty(), "{} has no example", transform.name);
            for (params, input, expected) in transform.examples {
                let text = format!("{{transform: {}, params: {{{params}}}}}", transform.name);
                let (mut context, node) = Context::open(SourceFile { name: String::new(), text }).unwrap();
                let steps = Section::with(Some(&node), Span::default(), &mut context, read_chain);
                assert!(context.problems.is_empty(), "{}: {:?}", transform.name, context.problems);
                let mut record = Record::new(&if input.starts_with('{') {
                    input.to_string()
                } else {
                    format!("{{\"v\": {input}}}")
                });
                let term = (steps.unwrap()[0].apply)(record.column("v"), &mut record);
                assert_eq!(record.evaluate(term), *expected, "{} of {input}", transform.name);
            }
        }
    }
}
