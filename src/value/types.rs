//! What is known about a field before its values are read.

use std::fmt;
use std::sync::Arc;

/// What a field's values are, nulls aside. Typed destinations choose their columns by it.
///
/// PostgreSQL's `NaN` and infinite dates arrive as text in a field of another type, so code that
/// reads values goes by each [`Value`](super::Value), never by this.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Unknown, and free to differ from row to row.
    Any,
    Text,
    Int,
    Float,
    /// Exact numbers. With a scale they have at most that many places, and 38 digits.
    Decimal {
        scale: Option<u8>,
    },
    Bool,
    Date,
    Time,
    /// `nanos` says that microseconds are too coarse.
    Timestamp {
        zoned: bool,
        nanos: bool,
    },
    List(Arc<Type>),
    Object(Arc<[Field]>),
}

impl Type {
    /// Whether a typed column can be chosen without looking at every value.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Type::Any | Type::Decimal { scale: None })
    }

    /// The type of a field that takes its values from fields of both types.
    pub fn union(&self, other: &Type) -> Type {
        match (self, other) {
            _ if self == other => self.clone(),
            (Type::Decimal { .. } | Type::Int, Type::Decimal { .. } | Type::Int) => {
                Type::Decimal { scale: None }
            }
            _ => Type::Any,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Any => "any",
            Type::Text => "text",
            Type::Int => "integer",
            Type::Float => "float",
            Type::Decimal { .. } => "decimal",
            Type::Bool => "boolean",
            Type::Date => "date",
            Type::Time => "time",
            Type::Timestamp { .. } => "timestamp",
            Type::List(_) => "list",
            Type::Object(_) => "object",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Arc<str>,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<Arc<str>>, ty: Type) -> Self {
        Field { name: name.into(), ty }
    }
}
