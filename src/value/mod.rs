//! Values, their one text form, and the Polars columns that hold them.

mod builder;
mod cells;
pub mod cpu;
mod digits;
pub mod grouping;
pub mod json;
pub mod kernel;
pub mod layout;
pub mod lines;
pub mod moment;
pub mod number;
mod plain_number;
pub mod scan;
mod spelling;
pub mod survey;
mod tables;
pub mod text;
mod types;
mod views;

use std::borrow::Cow;

pub use builder::Builder;
pub use cells::Cells;
pub use moment::Moment;
pub use number::{DecimalSeparator, NotANumber, Number};
pub use plain_number::PlainNumbers;
pub use tables::TextMap;
pub use types::{Field, Type};
pub use views::{Quick, SharedText, append};

/// One value, borrowed from a column or a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// The record has no such field. Reads as null, but formats with keys leave the key out.
    Missing,
    Null,
    Text(&'a str),
    Int(i64),
    Float(f64),
    /// An exact number with the digits it was written with. Always a valid JSON number.
    Number(&'a str),
    Bool(bool),
    /// Days since 1970-01-01, within the years 1 to 9999.
    Date(i32),
    /// `05:06:07`, with a fraction if it is not zero.
    Time(&'a str),
    /// `2024-03-04T05:06:07`, with a fraction if it is not zero; in UTC with `Z` if it has a zone.
    Timestamp(&'a str),
    /// Compact JSON.
    List(&'a str),
    /// Compact JSON.
    Object(&'a str),
}

/// Which variant a [`Value`] is, as a column stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Missing,
    Null,
    Text,
    Int,
    Float,
    Number,
    Bool,
    Date,
    Time,
    Timestamp,
    List,
    Object,
}

impl Kind {
    #[inline(always)]
    pub fn from_byte(byte: u8) -> Kind {
        match byte {
            0 => Kind::Missing,
            2 => Kind::Text,
            3 => Kind::Int,
            4 => Kind::Float,
            5 => Kind::Number,
            6 => Kind::Bool,
            7 => Kind::Date,
            8 => Kind::Time,
            9 => Kind::Timestamp,
            10 => Kind::List,
            11 => Kind::Object,
            _ => Kind::Null,
        }
    }

    /// This kind's place in a set of kinds.
    pub const fn bit(self) -> u16 {
        1 << self as u8
    }
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self {
            Value::Missing => Kind::Missing,
            Value::Null => Kind::Null,
            Value::Text(_) => Kind::Text,
            Value::Int(_) => Kind::Int,
            Value::Float(_) => Kind::Float,
            Value::Number(_) => Kind::Number,
            Value::Bool(_) => Kind::Bool,
            Value::Date(_) => Kind::Date,
            Value::Time(_) => Kind::Time,
            Value::Timestamp(_) => Kind::Timestamp,
            Value::List(_) => Kind::List,
            Value::Object(_) => Kind::Object,
        }
    }

    /// The value of a kind that is kept as text. Any other kind gives plain text.
    #[inline(always)]
    pub fn from_text(kind: Kind, text: &'a str) -> Self {
        match kind {
            Kind::Number => Value::Number(text),
            Kind::Time => Value::Time(text),
            Kind::Timestamp => Value::Timestamp(text),
            Kind::List => Value::List(text),
            Kind::Object => Value::Object(text),
            _ => Value::Text(text),
        }
    }

    /// Null or missing.
    #[inline(always)]
    pub fn is_null(self) -> bool {
        matches!(self, Value::Null | Value::Missing)
    }

    /// Null, missing or empty text.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        matches!(self, Value::Null | Value::Missing | Value::Text(""))
    }

    /// Null, missing, or text of nothing but white space.
    #[inline(always)]
    pub fn is_blank(self) -> bool {
        match self {
            Value::Text(text) => {
                !text.as_bytes().first().is_some_and(u8::is_ascii_graphic) && text.trim_start().is_empty()
            }
            other => other.is_null(),
        }
    }

    /// The text form, where it needs no formatting.
    #[inline(always)]
    pub fn ready_text(self) -> Option<&'a str> {
        match self {
            Value::Text(text)
            | Value::Number(text)
            | Value::Time(text)
            | Value::Timestamp(text)
            | Value::List(text)
            | Value::Object(text) => Some(text),
            Value::Missing | Value::Null => Some(""),
            Value::Bool(flag) => Some(if flag { "true" } else { "false" }),
            Value::Int(_) | Value::Float(_) | Value::Date(_) => None,
        }
    }

    /// Appends the text form.
    #[inline(always)]
    pub fn write_text(self, out: &mut impl TextOut) {
        match self {
            Value::Int(int) => digits::write_units(int, 0, out),
            Value::Float(float) => digits::write_float(float, out),
            Value::Date(days) => moment::write_date(days, out),
            other => out.put(other.ready_text().unwrap_or_default()),
        }
    }

    /// The text form, formatted into `scratch` if it has to be.
    #[inline(always)]
    pub fn text_in(self, scratch: &'a mut String) -> &'a str {
        if let Some(text) = self.ready_text() {
            return text;
        }
        scratch.clear();
        self.write_text(scratch);
        scratch
    }

    /// The text form. Loops use [`Value::text_in`], which does not allocate.
    pub fn text(self) -> Cow<'a, str> {
        self.ready_text().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut text = String::new();
            self.write_text(&mut text);
            Cow::Owned(text)
        })
    }

    /// The value as a number. `separator` applies to text alone.
    #[inline(always)]
    pub fn number(self, separator: DecimalSeparator) -> Result<Number, NotANumber> {
        match self {
            Value::Text(text) => Number::parse(text, separator),
            Value::Number(text) => Number::parse(text, DecimalSeparator::Point),
            Value::Int(int) => Ok(Number::from(int)),
            Value::Float(float) if float.is_finite() => Ok(Number::Float(float)),
            _ => Err(NotANumber::Other),
        }
    }

    /// The value as a boolean: one of the usual words, or a number, which is true unless it is 0.
    pub fn boolean(self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(flag),
            Value::Text(word) => {
                let is = |known: &str| known.eq_ignore_ascii_case(text::trim(word));
                match text::trim(word).as_bytes() {
                    [b'1' | b't' | b'T' | b'y' | b'Y'] => Some(true),
                    [b'0' | b'f' | b'F' | b'n' | b'N'] => Some(false),
                    _ if is("true") || is("yes") => Some(true),
                    _ => (is("false") || is("no")).then_some(false),
                }
            }
            other => other.number(DecimalSeparator::Point).ok().map(|number| !number.is_zero()),
        }
    }

    /// A date, a timestamp, or text that spells one in ISO form.
    #[inline]
    pub fn moment(self) -> Option<Moment> {
        match self {
            Value::Date(days) => Some(Moment::from_days(days)),
            Value::Timestamp(text) | Value::Text(text) => Moment::parse_iso(text::trim(text)),
            _ => None,
        }
    }

    /// The value as a message shows it: quoted, on one line, and cut if it is long.
    pub fn shown(self) -> String {
        // Text counts too, as a transform may have made it of an object.
        if self
            .ready_text()
            .is_some_and(|json| json.contains('"') && json.contains("\":") && crate::names::is_secret(json))
        {
            return HIDDEN.to_owned();
        }
        const LONGEST: usize = 80;
        if self.is_null() {
            return "null".to_owned();
        }
        let text = self.text();
        if text.len() <= LONGEST
            && !scan::any(text.as_bytes(), |bytes| json::needs_escape(bytes) | scan::above(bytes, b'~'))
        {
            return ["\"", &text, "\""].concat();
        }
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{:?}…", &text[..end]),
            None => format!("{text:?}"),
        }
    }
}

/// What stands in a message for a value that must not be shown.
pub const HIDDEN: &str = "********";

/// A value that owns its text, such as a constant in a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Plain(Value<'static>),
    Textual(Kind, polars::prelude::PlSmallStr),
}

impl Literal {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Literal::Plain(value) => *value,
            Literal::Textual(kind, text) => Value::from_text(*kind, text),
        }
    }
}

impl From<Value<'_>> for Literal {
    fn from(value: Value<'_>) -> Self {
        Literal::Plain(match value {
            Value::Missing => Value::Missing,
            Value::Null => Value::Null,
            Value::Int(int) => Value::Int(int),
            Value::Float(float) => Value::Float(float),
            Value::Bool(flag) => Value::Bool(flag),
            Value::Date(days) => Value::Date(days),
            textual => return Literal::Textual(textual.kind(), (&*textual.text()).into()),
        })
    }
}

/// A buffer that text is appended to: kernels fill strings, and writers fill bytes.
pub trait TextOut {
    fn put(&mut self, text: &str);
    /// Appends the first `length` of `bytes`. For a string, they must be ASCII.
    fn put_some<const N: usize>(&mut self, bytes: [u8; N], length: usize);

    #[inline(always)]
    fn put_ascii<const N: usize>(&mut self, bytes: [u8; N]) {
        self.put_some(bytes, N);
    }
}

impl TextOut for String {
    #[inline(always)]
    fn put(&mut self, text: &str) {
        views::push_text(self, text);
    }

    #[inline(always)]
    fn put_some<const N: usize>(&mut self, bytes: [u8; N], length: usize) {
        views::push_ascii(self, bytes, length);
    }
}

impl TextOut for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, text: &str) {
        views::append(self, text.as_bytes());
    }

    #[inline(always)]
    fn put_some<const N: usize>(&mut self, bytes: [u8; N], length: usize) {
        views::append_window(self, &bytes, length);
    }
}
