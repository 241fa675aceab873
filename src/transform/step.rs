//! One transform with its params, ready to be applied to a column.

use std::sync::{Arc, OnceLock};

use crate::expr::Scope;
use crate::settings::{Located, Span};
use crate::value::Literal;
use crate::value::kernel::Term;

pub type Apply = Arc<dyn Fn(Term, &mut dyn Scope) -> Term + Send + Sync>;

#[derive(Clone)]
pub struct Step {
    /// The rule's name in messages and in the report.
    pub name: &'static str,
    pub span: Span,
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

/// Values by the text form of their key.
pub type LookupTable = foldhash::HashMap<Box<str>, Literal>;

/// A table that the run reads before it applies the step.
pub struct LookupFile {
    pub file: Located<String>,
    pub key: Located<String>,
    pub value: Located<String>,
    pub table: OnceLock<LookupTable>,
}
