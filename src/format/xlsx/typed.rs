//! Chooses the cell for a value. What Excel would round or shift is text instead.

use std::borrow::Cow;

use rust_xlsxwriter::Format;
use rust_xlsxwriter::utility::cell_autofit_width;
use unicode_width::UnicodeWidthChar;

use super::cell::{DIGITS, EPOCH_1900, FALSE_LEAP_DAY, MILLIS_A_DAY, significant_digits};
use super::style::RECORD_MARK;
use crate::format::xml::escapes::spelled_unit;
use crate::value::{Moment, Value, moment};

/// The most UTF-16 units in a cell.
const LONGEST_TEXT: usize = 32_767;
/// Without a format, Excel shows a longer number rounded or with an exponent.
const LONGEST_PLAIN_NUMBER: usize = 11;
const PIXELS_A_DIGIT: u32 = 7;

pub enum Typed<'a> {
    Empty,
    Text(Cow<'a, str>, Option<Look>),
    Number(f64, Option<Look>),
    Bool(bool),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Look {
    Places(u8),
    Date,
    Time { millis: bool },
    Timestamp { millis: bool },
    Bool,
    Lines,
    RecordMark,
}

impl Look {
    pub fn format(self) -> Format {
        let clock = |millis| if millis { "hh:mm:ss.000" } else { "hh:mm:ss" };
        Format::new().set_num_format(match self {
            Look::Places(0) => "0".to_owned(),
            Look::Places(places) => format!("0.{}", "0".repeat(places.into())),
            Look::Date => "yyyy-mm-dd".to_owned(),
            Look::Time { millis } => clock(millis).to_owned(),
            Look::Timestamp { millis } => format!("yyyy-mm-dd {}", clock(millis)),
            // Without it, LibreOffice shows 1 and 0.
            Look::Bool => r#""TRUE";"TRUE";"FALSE""#.to_owned(),
            Look::RecordMark => RECORD_MARK.to_owned(),
            Look::Lines => return Format::new().set_text_wrap(),
        })
    }
}

impl<'a> Typed<'a> {
    /// The cell, and how many pixels wide it shows. Fails with the reason that no cell can hold the value.
    #[inline]
    pub fn of(value: Value<'a>, scratch: &mut String) -> Result<(Self, u32), &'static str> {
        let typed = match value {
            _ if value.is_empty() => return Ok((Typed::Empty, 0)),
            Value::Bool(flag) => return Ok((Typed::Bool(flag), 7 * PIXELS_A_DIGIT)),
            Value::Int(_) | Value::Float(_) | Value::Number(_) => number(value, value.text_in(scratch)),
            Value::Date(days) => serial(Moment::from_days(days)).map(|serial| (serial, Some(Look::Date), 10)),
            Value::Timestamp(text) => Moment::parse_iso(text).and_then(|moment| {
                let millis = moment.nanos > 0;
                Some((serial(moment)?, Some(Look::Timestamp { millis }), if millis { 23 } else { 19 }))
            }),
            Value::Time(text) => moment::read_clock(text.as_bytes()).and_then(|(second, nanos, _)| {
                Some((days(second.into(), nanos)?, Some(Look::Time { millis: nanos > 0 }), 12))
            }),
            _ => None,
        };
        match typed {
            Some((number, look, length)) => Ok((Typed::Number(number, look), (length + 1) * PIXELS_A_DIGIT)),
            None => text(value.text()),
        }
    }

    /// How many lines the cell takes in a column of at most `widest` pixels.
    pub fn lines(&self, widest: u32) -> u32 {
        match self {
            Typed::Text(text, Some(Look::Lines)) => {
                text.lines().map(|line| pixels(line).div_ceil(widest)).sum()
            }
            _ => 1,
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self, Typed::Empty) || matches!(self, Typed::Text(text, _) if Value::Text(text).is_blank())
    }
}

/// How wide a line of text shows. The library takes a wide character, as in Chinese, for a narrow one.
pub fn pixels(line: &str) -> u32 {
    let wide = if line.is_ascii() { 0 } else { line.chars().filter(|c| c.width() == Some(2)).count() };
    cell_autofit_width(line) + wide as u32 * PIXELS_A_DIGIT
}

fn text(text: Cow<str>) -> Result<(Typed, u32), &'static str> {
    // The library's escape for a control character would complete an escape that the text began.
    let is_misread = |(at, _)| {
        let is_escaped =
            |c: char| (c < ' ' && c != '\t' && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
        spelled_unit(&text[at..]).is_some() && text[at + "_x0000".len()..].starts_with(is_escaped)
    };
    if text.len() > LONGEST_TEXT && text.encode_utf16().count() > LONGEST_TEXT {
        return Err("is longer than the 32,767 characters that a cell can hold");
    } else if text.contains('_') && text.match_indices("_x").any(is_misread) {
        return Err("has a control character where Excel would take it for part of an escape");
    }
    let width = text.lines().map(pixels).max().unwrap_or(0);
    let look = text.contains('\n').then_some(Look::Lines);
    Ok((Typed::Text(text, look), width))
}

/// The number, a look that shows all of its `digits`, and their count.
fn number(value: Value, digits: &str) -> Option<(f64, Option<Look>, u32)> {
    let number: f64 = fast_float2::parse(digits).ok()?;
    let (count, has_exponent) = (significant_digits(digits), digits.contains(['e', 'E']));
    // The zeros at the end of a long id are digits too.
    let is_long_id = number.abs() >= 1e15 && !has_exponent && !matches!(value, Value::Float(_));
    if count > DIGITS || is_long_id || !(number.is_normal() || (count == 0 && number == 0.0)) {
        return None;
    }
    let places = digits.split_once('.').map_or(0, |(_, places)| places.len());
    let needs_look = digits.len() > LONGEST_PLAIN_NUMBER || (places > 0 && digits.ends_with('0'));
    let look = (needs_look && !has_exponent).then_some(Look::Places(places.min(30) as u8));
    Some((number, look, digits.len().min(50) as u32))
}

/// Excel has no zones, and programs disagree on its days before March 1900.
fn serial(moment: Moment) -> Option<f64> {
    let seconds = moment.seconds + EPOCH_1900 * moment::SECONDS_A_DAY;
    days(seconds, moment.nanos).filter(|days| moment.offset.is_none() && *days >= (FALSE_LEAP_DAY + 1) as f64)
}

/// `None` for a time finer than Excel's milliseconds.
fn days(seconds: i64, nanos: u32) -> Option<f64> {
    let millis = seconds * 1000 + i64::from(nanos / 1_000_000);
    nanos.is_multiple_of(1_000_000).then_some(millis as f64 / MILLIS_A_DAY as f64)
}
