//! A cell as any kind of workbook stores it, and the value that it stands for.

use std::borrow::Cow;
use std::fmt::Write;

use rust_xlsxwriter::utility::column_number_to_name;

use super::style::Style;
use crate::value::moment::{self, SECONDS_A_DAY};
use crate::value::{Moment, Value, number};

/// Excel shows and computes with this many digits.
pub const DIGITS: usize = 15;
/// The serial number of 1970-01-01, when days are counted from 1900 and from 1904.
pub const EPOCH_1900: i64 = 25_569;
const EPOCH_1904: i64 = 24_107;
/// Excel counts a 29 February 1900, which there never was.
pub const FALSE_LEAP_DAY: i64 = 60;
pub const MILLIS_A_DAY: i64 = SECONDS_A_DAY * 1000;

pub struct Cell<'a> {
    /// From 0.
    pub column: u32,
    pub style: &'a Style,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Empty,
    Text(Cow<'a, str>),
    /// Always finite.
    Number(f64),
    /// A number that is spelled as its value is.
    Digits(&'a str),
    Bool(bool),
    /// A date, a time or both, in ISO form.
    Iso(Cow<'a, str>),
    /// A formula that was saved without its result.
    Uncalculated,
}

impl<'a> Content<'a> {
    /// Reads a number as a file spells it.
    #[inline(always)]
    pub fn number(written: Cow<'a, str>, style: &Style) -> Content<'a> {
        match written {
            Cow::Borrowed(digits) if matches!(style, Style::Plain) && is_shortest(digits) => {
                Content::Digits(digits)
            }
            _ => match fast_float2::parse::<f64, _>(written.trim()) {
                Ok(number) if number.is_finite() => Content::Number(number),
                _ => Content::Text(written),
            },
        }
    }
}

/// Whether a number has few enough digits, and no zero, sign or exponent that its text form lacks.
#[inline(always)]
fn is_shortest(number: &str) -> bool {
    let digits = number.trim_prefix('-').as_bytes();
    let (whole, fraction) = digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
    digits.len() <= DIGITS
        && match (whole, fraction) {
            ([b'1'..=b'9', ..], []) => true,
            ([b'0'], []) => number.len() == 1,
            ([b'0'], [b'.', b'0', ..]) => false,
            ([b'0'] | [b'1'..=b'9', ..], [b'.', places @ .., b'1'..=b'9']) => {
                places.iter().all(u8::is_ascii_digit)
            }
            _ => false,
        }
}

/// Such as `C7`, for a column from 0 and a row from 1.
pub fn cell_name(column: u32, row: u32) -> String {
    format!("{}{row}", column_number_to_name(column as u16))
}

impl Cell<'_> {
    /// Whether the cell holds more than spaces.
    #[inline(always)]
    pub fn is_filled(&self) -> bool {
        match &self.content {
            Content::Empty => false,
            Content::Text(text) => !text.trim_start().is_empty(),
            _ => true,
        }
    }

    /// Whether the cell keeps its row from being blank.
    #[inline(always)]
    pub fn makes_record(&self) -> bool {
        self.is_filled() || matches!(self.style, Style::RecordMark)
    }

    #[inline(always)]
    pub fn value<'s>(&'s self, scratch: &'s mut String) -> Value<'s> {
        match &self.content {
            Content::Empty | Content::Uncalculated => Value::Null,
            Content::Text(text) if text.is_empty() => Value::Null,
            Content::Text(text) => Value::Text(text),
            Content::Digits(digits) => exact(digits),
            Content::Number(number) => styled(*number, self.style, scratch),
            Content::Bool(flag) => Value::Bool(*flag),
            Content::Iso(text) => iso(text, scratch),
        }
    }

    pub fn text(&self) -> String {
        self.value(&mut String::new()).text().into_owned()
    }
}

#[inline(always)]
fn exact(digits: &str) -> Value<'_> {
    digits.parse().map_or(Value::Number(digits), Value::Int)
}

/// The digits from the first to the last that is not 0.
pub fn significant_digits(number: &str) -> usize {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

fn styled<'s>(number: f64, style: &Style, scratch: &'s mut String) -> Value<'s> {
    const LAST_DAY: f64 = 2_957_003.0;
    scratch.clear();
    // Excel keeps time to the millisecond; what is finer is the float's noise.
    let millis = (number * MILLIS_A_DAY as f64).round() as i64;
    match style {
        &Style::Moment { has_date, has_time, is_1904 } if number.abs() < LAST_DAY + 1463.0 => {
            let (day, time) = (millis.div_euclid(MILLIS_A_DAY), millis.rem_euclid(MILLIS_A_DAY));
            let (second, nanos) = ((time / 1000) as u32, (time % 1000) as u32 * 1_000_000);
            if day == 0 && !(is_1904 && has_date) {
                moment::write_time(second, nanos, scratch);
                return Value::Time(scratch);
            } else if !has_date && day < 366 {
                // A sum of hours, in a format that shows only what is left over whole days.
                return duration(millis, scratch);
            } else if day == FALSE_LEAP_DAY && time == 0 && !is_1904 {
                return Value::Text("1900-02-29");
            }
            let early = i64::from((1..FALSE_LEAP_DAY).contains(&day));
            let day = if is_1904 { day - EPOCH_1904 } else { day + early - EPOCH_1900 };
            let moment = Moment { seconds: day * SECONDS_A_DAY + i64::from(second), nanos, offset: None };
            match moment.days() {
                Some(days) if time == 0 && !has_time => Value::Date(days),
                Some(_) => moment.timestamp_in(scratch).unwrap_or(Value::Float(number)),
                None => plain(number, scratch),
            }
        }
        Style::Duration if number.abs() < LAST_DAY => duration(millis, scratch),
        Style::Code(places) if number.fract() == 0.0 && (0.0..1e15).contains(&number) => {
            let width = places.iter().filter(|place| place.is_none()).count();
            let digits = format!("{:0width$}", number as u64);
            // Digits for which the code has no place go with the first.
            let (mut from, mut to) = (0, digits.len() - width + 1);
            for place in places {
                match place {
                    Some(literal) => scratch.push(*literal),
                    None => {
                        scratch.push_str(&digits[from..to]);
                        (from, to) = (to, to + 1);
                    }
                }
            }
            Value::Text(scratch)
        }
        _ => plain(number, scratch),
    }
}

/// The number as Excel shows it: exact, with at most [`DIGITS`] digits.
fn plain(number: f64, scratch: &mut String) -> Value<'_> {
    number::write_float(number, scratch);
    if significant_digits(scratch) > DIGITS {
        scratch.clear();
        let _ = write!(scratch, "{number:.places$e}", places = DIGITS - 1);
        let rounded = fast_float2::parse(&*scratch).ok().filter(|rounded: &f64| rounded.is_finite());
        scratch.clear();
        number::write_float(rounded.unwrap_or(number), scratch);
    }
    exact(scratch)
}

/// Text such as `37:30:00`.
fn duration(millis: i64, scratch: &mut String) -> Value<'_> {
    let (hours, rest) = (millis.abs() / 3_600_000, millis.abs() % 3_600_000);
    moment::write_time((rest / 1000) as u32, (rest % 1000) as u32 * 1_000_000, scratch);
    scratch.replace_range(..2, &format!("{}{hours:02}", if millis < 0 { "-" } else { "" }));
    Value::Text(scratch)
}

fn iso<'s>(text: &'s str, scratch: &'s mut String) -> Value<'s> {
    match (Moment::parse_iso(text), moment::read_clock(text.trim_start_matches('T').as_bytes())) {
        (Some(moment), _) if text.len() == "2024-03-04".len() => moment.days().map(Value::Date),
        (Some(moment), _) => moment.timestamp_in(scratch),
        (None, Some((second, nanos, []))) => {
            scratch.clear();
            moment::write_time(second, nanos, scratch);
            Some(Value::Time(scratch))
        }
        _ => None,
    }
    .unwrap_or(Value::Text(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(written: &str, style: &Style) -> String {
        Cell { column: 0, style, content: Content::number(written.into(), style) }.text()
    }

    #[test]
    fn numbers_have_fifteen_digits() {
        for (written, expected) in [
            ("1361.5799999999999", "1361.58"),
            ("0.30000000000000004", "0.3"),
            ("0.33333333333333331", "0.333333333333333"),
            ("1.23456789012345E+19", "12345678901234500000"),
            ("1.0000000000000001E-5", "0.00001"),
            ("007.50", "7.5"),
            ("-0", "0"),
        ] {
            assert_eq!(text(written, &Style::Plain), expected);
        }
    }

    #[test]
    fn serial_numbers_are_dates_and_times() {
        let date = Style::Moment { has_date: true, has_time: false, is_1904: false };
        let clock = Style::Moment { has_date: false, has_time: true, is_1904: false };
        for (written, style, expected) in [
            ("1", &date, "1900-01-01"),
            ("60", &date, "1900-02-29"),
            ("61", &date, "1900-03-01"),
            ("-1", &date, "1899-12-29"),
            ("2958465", &date, "9999-12-31"),
            ("20240301", &date, "20240301"),
            ("45352.999999999", &date, "2024-03-02"),
            ("45352.5", &date, "2024-03-01T12:00:00"),
            ("0.56250578703703702", &clock, "13:30:00.5"),
            ("1.25", &clock, "30:00:00"),
            ("-0.0625", &Style::Duration, "-01:30:00"),
            ("12345", &Style::Code(vec![None, Some('-'), None, None]), "123-45"),
        ] {
            assert_eq!(text(written, style), expected);
        }
    }
}
