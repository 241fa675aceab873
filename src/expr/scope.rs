//! What an expression or a transform can see while it is lowered to Polars.

use crate::settings::Located;
use crate::value::kernel::Term;
use crate::value::{DecimalSeparator, Moment};

/// What happens if the source has no such field. It reads as missing wherever that is not an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Nothing.
    Optional,
    /// A warning.
    Expected,
    /// A job error if the source has a header, else a warning.
    InExpression,
    /// A job error.
    Required,
}

pub trait Scope {
    /// The values of a field or a dotted path. The scope reports one that does not exist.
    fn field(&mut self, name: &Located<String>, need: Need) -> Term;

    /// Whether messages must not show this field's values.
    fn is_secret(&self, name: &str) -> bool;

    fn decimal_separator(&self) -> DecimalSeparator;

    /// When the run began, in UTC.
    fn started(&self) -> Moment;

    /// An environment variable, if it is set and the job may see it.
    fn variable(&self, name: &str) -> Option<String>;
}
