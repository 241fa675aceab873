//! One transform with its params, ready to be applied to a column.

use std::sync::{Arc, OnceLock};

use crate::expr::Scope;
use crate::settings::Located;
use crate::value::kernel::{Fault, Outcome, Term};
use crate::value::{Literal, TextMap, Value};

pub type Apply = Arc<dyn Fn(Term, &mut dyn Scope) -> Term + Send + Sync>;

#[derive(Clone)]
pub struct Step {
    /// The rule's name in messages and in the report.
    pub name: &'static str,
    pub apply: Apply,
    /// The fields that it reads besides its input.
    pub reads: Vec<Located<String>>,
    /// It works from other fields, so a mapping that begins with it needs no `source` field.
    pub input_optional: bool,
    /// It masks or hashes its input and `reads`, so no message may show them.
    pub hides: bool,
    /// Its failures are whole clauses, as an expression's are, and need no field and value added.
    pub explains_itself: bool,
    /// An algorithm that it uses and FIPS mode forbids.
    pub outside_fips: Option<Located<&'static str>>,
    pub lookup_file: Option<Arc<LookupFile>>,
}

impl Step {
    /// A step that reads nothing but its input. It has no name until it is [`named`](Step::named).
    pub fn new(apply: impl Fn(Term, &mut dyn Scope) -> Term + Send + Sync + 'static) -> Step {
        Step {
            name: "",
            apply: Arc::new(apply),
            reads: Vec::new(),
            input_optional: false,
            hides: false,
            explains_itself: false,
            outside_fips: None,
            lookup_file: None,
        }
    }

    pub fn named(self, name: &'static str) -> Step {
        Step { name, ..self }
    }
}

/// What a transform does with a value that it cannot convert.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// It goes on with a fallback, and the run warns unless the value was empty.
    Permissive,
    Must,
}

impl Strictness {
    #[cold]
    pub fn fail<'a>(self, value: Value, reason: &'static str, fallback: Value<'a>) -> Outcome<'a> {
        match self {
            Strictness::Must if value.is_blank() => Err("is empty".into()),
            Strictness::Must => Err(reason.into()),
            Strictness::Permissive if value.is_blank() => Ok(fallback),
            Strictness::Permissive => Err(Fault::GiveUp(fallback)),
        }
    }
}

/// Null, for a result that there is none of. A missing value stays missing.
#[inline]
pub fn null_for(value: Value) -> Value<'static> {
    if matches!(value, Value::Missing) { Value::Missing } else { Value::Null }
}

/// Values by the text form of their key.
pub type LookupTable = TextMap<polars::prelude::PlSmallStr, Literal>;

/// A table that the run reads before it applies the step.
pub struct LookupFile {
    pub file: Located<String>,
    pub key: Located<String>,
    pub value: Located<String>,
    pub table: OnceLock<LookupTable>,
}
