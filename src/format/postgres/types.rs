//! PostgreSQL's types, as far as reading and loading tell them apart.

use std::sync::Arc;

use anyhow::Result;
use tokio_postgres::types::{Kind, Type as Catalog};

use super::session::Session;
use crate::value::Type;
use crate::value::survey::DECIMAL_DIGITS;

/// A column's type, with domains resolved. `places` are the digits kept of a second.
#[derive(Clone, Debug, PartialEq)]
pub enum PgType {
    Text(Option<Length>),
    Int {
        bytes: u8,
    },
    Float4,
    Float8,
    Numeric(Option<Digits>),
    Money,
    Bool,
    Date,
    Time {
        places: u32,
    },
    TimeWithZone {
        places: u32,
    },
    Timestamp {
        zoned: bool,
        places: u32,
    },
    Interval {
        places: u32,
    },
    Uuid,
    Json,
    Jsonb,
    Enum,
    Array {
        item: Box<PgType>,
        delimiter: u8,
    },
    /// Passed as the server's text.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Chars(usize),
    /// `char(n)`, where trailing spaces mean nothing.
    PaddedChars(usize),
    Bytes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    pub precision: i32,
    /// Negative in a column of whole tens, hundreds and so on.
    pub scale: i32,
}

impl PgType {
    /// `modifier` is the server's code for what stands in brackets after the type's name, or -1.
    pub fn of(session: &Session, ty: &Catalog, modifier: i32) -> Result<PgType> {
        let declared = modifier.checked_sub(4).filter(|declared| *declared >= 0);
        let places = (modifier as u32 & 0xffff).min(6);
        Ok(match *ty {
            Catalog::TEXT | Catalog::UNKNOWN => PgType::Text(None),
            Catalog::VARCHAR => PgType::Text(declared.map(|most| Length::Chars(most as usize))),
            Catalog::BPCHAR => PgType::Text(declared.map(|most| Length::PaddedChars(most as usize))),
            Catalog::NAME => PgType::Text(Some(Length::Bytes(63))),
            Catalog::CHAR => PgType::Text(Some(Length::Bytes(1))),
            Catalog::INT2 => PgType::Int { bytes: 2 },
            Catalog::INT4 => PgType::Int { bytes: 4 },
            Catalog::INT8 => PgType::Int { bytes: 8 },
            Catalog::FLOAT4 => PgType::Float4,
            Catalog::FLOAT8 => PgType::Float8,
            Catalog::NUMERIC => PgType::Numeric(
                declared.map(|both| Digits { precision: both >> 16, scale: ((both & 0x7ff) ^ 1024) - 1024 }),
            ),
            Catalog::MONEY => PgType::Money,
            Catalog::BOOL => PgType::Bool,
            Catalog::DATE => PgType::Date,
            Catalog::TIME => PgType::Time { places },
            Catalog::TIMETZ => PgType::TimeWithZone { places },
            Catalog::TIMESTAMP => PgType::Timestamp { zoned: false, places },
            Catalog::TIMESTAMPTZ => PgType::Timestamp { zoned: true, places },
            Catalog::INTERVAL => PgType::Interval { places },
            Catalog::UUID => PgType::Uuid,
            Catalog::JSON => PgType::Json,
            Catalog::JSONB => PgType::Jsonb,
            // Arrays to the catalog, but not written as such.
            Catalog::INT2_VECTOR | Catalog::OID_VECTOR => PgType::Other,
            _ => match ty.kind() {
                Kind::Array(item) => PgType::Array {
                    item: Box::new(PgType::of(session, item, modifier)?),
                    delimiter: if *item == Catalog::BOX { b';' } else { b',' },
                },
                Kind::Domain(base) => {
                    let own = session.query("SELECT typtypmod FROM pg_type WHERE oid = $1", &[&ty.oid()])?;
                    PgType::of(session, base, own.first().map_or(-1, |row| row.get(0)))?
                }
                Kind::Enum(_) => PgType::Enum,
                _ if ty.name() == "citext" => PgType::Text(None),
                _ => PgType::Other,
            },
        })
    }

    /// The type of a field that is read from such a column.
    pub fn field_type(&self) -> Type {
        match self {
            PgType::Int { .. } => Type::Int,
            PgType::Float4 | PgType::Float8 => Type::Float,
            PgType::Numeric(digits) => {
                let fits = |digits: &Digits| {
                    digits.precision.max(digits.scale) - digits.scale.min(0) <= DECIMAL_DIGITS as i32
                };
                Type::Decimal { scale: digits.filter(fits).map(|digits| digits.scale.max(0) as u8) }
            }
            PgType::Bool => Type::Bool,
            PgType::Date => Type::Date,
            PgType::Time { .. } => Type::Time,
            PgType::Timestamp { zoned, .. } => Type::Timestamp { zoned: *zoned, nanos: false },
            PgType::Json | PgType::Jsonb => Type::Any,
            PgType::Array { item, .. } => Type::List(Arc::new(item.field_type())),
            _ => Type::Text,
        }
    }
}

/// The type of the column that `createTable` makes for a field.
pub fn column_type(ty: &Type) -> String {
    let name = match ty {
        Type::Any | Type::Text => "text",
        Type::Int => "bigint",
        Type::Float => "double precision",
        Type::Decimal { .. } => "numeric",
        Type::Bool => "boolean",
        Type::Date => "date",
        Type::Time => "time",
        Type::Timestamp { zoned: false, .. } => "timestamp",
        Type::Timestamp { zoned: true, .. } => "timestamptz",
        Type::List(item) if !matches!(**item, Type::Any | Type::List(_) | Type::Object(_)) => {
            return column_type(item) + "[]";
        }
        Type::List(_) | Type::Object(_) => "jsonb",
    };
    name.to_owned()
}
