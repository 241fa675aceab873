//! The mappings and rules that every dialect of job file is lowered to.

use crate::expr::Need;
use crate::settings::Located;
use crate::transform::Step;

#[derive(Clone)]
pub struct Mapping {
    pub source: Located<String>,
    /// `None` drops the field, once its steps have checked it.
    pub target: Option<Located<String>>,
    pub need: Need,
    /// Whether `source` may be the target of an earlier mapping.
    pub sees_targets: bool,
    pub steps: Vec<Step>,
}

/// A rule on one input field, applied right after Extract.
#[derive(Clone)]
pub struct Rule {
    pub column: Located<String>,
    pub action: Action,
    /// The rows that it applies to.
    pub operations: Vec<Operation>,
    /// A DELETE whose column is null or empty is left alone.
    pub allow_empty_deletes: bool,
}

#[derive(Clone)]
pub enum Action {
    /// Keeps the rows in which the step yields true.
    Keep(Step),
    Change(Step),
    Exclude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

crate::settings::choice!(Operation, "operation", {
    "INSERT" => Insert, "UPDATE" => Update, "DELETE" => Delete,
    "I" => Insert, "U" => Update, "D" => Delete, "c" => Insert, "r" => Insert,
});
