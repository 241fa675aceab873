//! Converts a value to a column's type. The server would round or cut some values without a word, and
//! read dates by its own settings, so neither is left to it.

use std::borrow::Cow;

use crate::format::postgres::array;
use crate::format::postgres::calendar::{self, EPOCH_DAYS};
use crate::format::postgres::types::{Digits, Length, PgType};
use crate::value::layout::{self, NotADate};
use crate::value::moment::{SECONDS_A_DAY, read_clock};
use crate::value::survey::survives_float;
use crate::value::{DecimalSeparator, Moment, NotANumber, Number, Value, json, scan};

pub const MICROS_A_DAY: i64 = SECONDS_A_DAY * 1_000_000;

/// A value that its column can hold as it is.
pub enum Datum<'a> {
    Null,
    Text(&'a str),
    Int(i64),
    Float(f64),
    /// Plain digits, or the server's word for what is not finite.
    Numeric(&'a str),
    Bool(bool),
    /// Days since 2000-01-01; the extremes are infinite.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 2000-01-01, in UTC; the extremes are infinite.
    Timestamp(i64),
    Uuid(u128),
    /// A JSON list, whose items are still to be converted.
    List(&'a str),
}

/// What follows the field's name in a message.
pub type Reason = Cow<'static, str>;

/// How the text of a field is to be read.
#[derive(Clone, Copy)]
pub struct Reading {
    pub separator: DecimalSeparator,
    /// Whether text for a JSON column spells the JSON, rather than being a JSON string.
    pub text_is_json: bool,
}

#[inline(always)]
pub fn convert<'a>(
    value: Value<'a>,
    ty: &PgType,
    reading: Reading,
    scratch: &'a mut String,
) -> Result<Datum<'a>, Reason> {
    let number = || value.number(reading.separator).map_err(NotANumber::reason);
    Ok(match ty {
        _ if value.is_null() => Datum::Null,
        PgType::Text(None) => text(value.text_in(scratch))?,
        _ if value.is_empty() => {
            if matches!(ty, PgType::Text(_)) {
                Datum::Text("")
            } else {
                Datum::Null
            }
        }
        PgType::Text(Some(length)) => text(within(value.text_in(scratch), *length)?)?,
        PgType::Int { bytes } => Datum::Int(integer(&number()?, *bytes)?),
        PgType::Float4 | PgType::Float8 => Datum::Float(match (value, not_finite(value)) {
            (_, Some(float)) => float,
            (Value::Float(float), _) if *ty == PgType::Float8 => float,
            _ => float(&number()?, *ty == PgType::Float4)?,
        }),
        PgType::Numeric(_) if not_finite(value).is_some() => Datum::Numeric(value.text_in(scratch)),
        PgType::Numeric(digits) => Datum::Numeric(decimal(number()?, *digits, scratch)?),
        PgType::Money => match number() {
            Ok(number) => Datum::Text(decimal(number, Some(Digits { precision: 19, scale: 2 }), scratch)?),
            Err(_) => text(amount(value.text_in(scratch))?)?,
        },
        PgType::Bool => Datum::Bool(boolean(value).ok_or("is not a boolean")?),
        PgType::Date => Datum::Date(date(value, scratch)?),
        PgType::Time { places } => Datum::Time(time(value.text_in(scratch).trim(), *places)?),
        PgType::Timestamp { places, .. } => Datum::Timestamp(timestamp(value, *places, scratch)?),
        PgType::TimeWithZone { places } | PgType::Interval { places } => {
            scratch.clear();
            value.write_text(scratch);
            check_fraction(scratch, *places)?;
            let has_no_zone = matches!(read_clock(scratch.trim().as_bytes()), Some((.., [])));
            if has_no_zone && matches!(ty, PgType::TimeWithZone { .. }) {
                scratch.push_str("+00");
            }
            text(scratch)?
        }
        PgType::Uuid => Datum::Uuid(uuid(value.text_in(scratch)).ok_or("is not a UUID")?),
        PgType::Json | PgType::Jsonb => Datum::Text(document(value, reading.text_is_json, scratch)?),
        PgType::Array { delimiter, .. } => list(value, *delimiter, scratch)?,
        PgType::Enum | PgType::Other => text(value.text_in(scratch))?,
    })
}

#[inline(always)]
fn text(text: &str) -> Result<Datum<'_>, Reason> {
    if scan::any(text.as_bytes(), |bytes| scan::equal(bytes, 0)) {
        return Err("holds a NUL character, which PostgreSQL cannot store".into());
    }
    Ok(Datum::Text(text))
}

#[inline]
fn within(text: &str, length: Length) -> Result<&str, Reason> {
    let over = |text: &str, most| text.len() > most && text.chars().count() > most;
    match length {
        Length::Chars(most) if !over(text, most) => Ok(text),
        Length::PaddedChars(most) if !over(text.trim_end_matches(' '), most) => Ok(text),
        Length::Bytes(most) if text.len() <= most => Ok(text),
        Length::Bytes(most) => Err(format!("is too long for the column's {most} bytes").into()),
        Length::Chars(most) | Length::PaddedChars(most) => {
            Err(format!("is too long for the column's {most} characters").into())
        }
    }
}

#[inline(always)]
fn integer(number: &Number, bytes: u8) -> Result<i64, Reason> {
    match number.to_i64() {
        Some(int) if matches!(int >> (8 * bytes - 1), 0 | -1) => Ok(int),
        None if number.rounded(0).compare(number).is_ne() => Err("is not a whole number".into()),
        _ => Err(format!("is out of range for the column's {}-bit integers", 8 * bytes).into()),
    }
}

/// Only the server's own spellings, so that they pass from one database to another.
#[inline(always)]
fn not_finite(value: Value) -> Option<f64> {
    match value {
        Value::Float(float) if !float.is_finite() => Some(float),
        Value::Text("NaN") => Some(f64::NAN),
        Value::Text("Infinity") => Some(f64::INFINITY),
        Value::Text("-Infinity") => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// A float holds a number if it gives the same digits back.
#[inline(always)]
fn float(number: &Number, single: bool) -> Result<f64, Reason> {
    let double = number.to_f64();
    let nearest = if single { f64::from(double as f32) } else { double };
    let plainly_fits = match number {
        _ if !single => survives_float(number),
        Number::Small { units, .. } => units.unsigned_abs() < 1_000_000,
        _ => matches!(number, Number::Float(float) if *float == nearest),
    };
    if plainly_fits || gives_back(nearest, number, single) {
        return Ok(nearest);
    }
    Err(format!("would be rounded by the column's {}-bit floats", if single { 32 } else { 64 }).into())
}

/// Programs print a float with its shortest digits, or with a fixed number of them.
#[cold]
fn gives_back(float: f64, number: &Number, single: bool) -> bool {
    let exact = number.to_big().normalized();
    let places = (exact.digits() as usize).saturating_sub(1).min(800);
    let spells = |text: String| text.parse::<bigdecimal::BigDecimal>().is_ok_and(|read| read == exact);
    spells(format!("{float:.places$e}")) || (single && spells(format!("{:e}", float as f32)))
}

#[inline]
fn decimal(number: Number, digits: Option<Digits>, scratch: &mut String) -> Result<&str, Reason> {
    // These are the bounds of a column that declares none.
    let Digits { precision, scale } = digits.unwrap_or(Digits { precision: 131_072 + 16_383, scale: 16_383 });
    scratch.clear();
    number.exact().write(scratch);
    let unsigned = scratch.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let places = match (whole.trim_end_matches('0').len(), fraction.trim_end_matches('0').len()) {
        (0, 0) => scale,
        (leading, 0) => leading as i32 - whole.len() as i32,
        (_, places) => places as i32,
    };
    if places > scale || (digits.is_none() && fraction.len() as i32 > scale) {
        return Err(format!("would be rounded to the column's {scale} decimal places").into());
    }
    if whole.trim_start_matches('0').len() as i32 > (precision - scale).max(0) {
        return Err(format!("is too large for numeric({precision},{scale})").into());
    }
    Ok(scratch)
}

/// Money with a currency sign is the server's to read.
fn amount(text: &str) -> Result<&str, Reason> {
    let has_sign = text.chars().any(|c| !c.is_ascii_digit() && !" +-.,".contains(c));
    match (has_sign, fraction_digits(text)) {
        (false, _) => Err(NotANumber::Separator.reason().into()),
        (true, 3..) => Err("would be rounded to the column's 2 decimal places".into()),
        _ => Ok(text),
    }
}

fn boolean(value: Value) -> Option<bool> {
    match value.number(DecimalSeparator::Point).map(|number| number.to_i64()) {
        Ok(int) => int.filter(|int| (0..=1).contains(int)).map(|int| int == 1),
        Err(_) => value.boolean(),
    }
}

/// The sign of an infinite date, or else its moment.
#[inline]
fn moment(value: Value, scratch: &mut String) -> Result<Result<Moment, i8>, Reason> {
    let text = value.text_in(scratch);
    match layout::read_any(text) {
        Ok(moment) => Ok(Ok(moment)),
        Err(NotADate::Ambiguous) => {
            Err("could have day and month either way round; use toDate with an inputFormat".into())
        }
        Err(_) if text.eq_ignore_ascii_case("infinity") => Ok(Err(1)),
        Err(_) if text.eq_ignore_ascii_case("-infinity") => Ok(Err(-1)),
        Err(_) => calendar::read(text).map(Ok).ok_or("is not a date; use toDate with an inputFormat".into()),
    }
}

const OUT_OF_RANGE: &str = "is outside the years that the column can hold";

#[inline(always)]
fn date(value: Value, scratch: &mut String) -> Result<i32, Reason> {
    if let Value::Date(days) = value {
        return Ok(days - EPOCH_DAYS as i32);
    }
    match moment(value, scratch)? {
        Ok(moment) if moment.second_of_day() != 0 || moment.nanos != 0 => {
            Err("has a time of day, which a date column would cut".into())
        }
        Ok(moment) => (moment.seconds / SECONDS_A_DAY - EPOCH_DAYS).try_into().or(Err(OUT_OF_RANGE.into())),
        Err(sign) => Ok(if sign > 0 { i32::MAX } else { i32::MIN }),
    }
}

#[inline]
fn timestamp(value: Value, places: u32, scratch: &mut String) -> Result<i64, Reason> {
    let (seconds, nanos) = match moment(value, scratch)? {
        Ok(moment) => moment.instant(),
        Err(sign) => return Ok(if sign > 0 { i64::MAX } else { i64::MIN }),
    };
    let micros = micros(nanos, places)?;
    let whole = (seconds - EPOCH_DAYS * SECONDS_A_DAY).checked_mul(1_000_000);
    whole.and_then(|whole| whole.checked_add(micros)).ok_or(OUT_OF_RANGE.into())
}

fn time(text: &str, places: u32) -> Result<i64, Reason> {
    let padded =
        if text.as_bytes().get(1) == Some(&b':') { Cow::from(format!("0{text}")) } else { text.into() };
    match read_clock(padded.as_bytes()) {
        Some((seconds, nanos, [])) => Ok(i64::from(seconds) * 1_000_000 + micros(nanos, places)?),
        _ if text == "24:00:00" => Ok(MICROS_A_DAY),
        _ => Err("is not a time of day such as 17:06:07".into()),
    }
}

#[inline]
fn micros(nanos: u32, places: u32) -> Result<i64, Reason> {
    if nanos.is_multiple_of(10u32.pow(9 - places)) {
        Ok((nanos / 1000).into())
    } else {
        Err(too_fine(places))
    }
}

fn too_fine(places: u32) -> Reason {
    format!("would be rounded to the column's {places} places of a second").into()
}

/// The digits after the last point, without trailing zeros.
fn fraction_digits(text: &str) -> usize {
    let after = text.rsplit_once('.').map_or("", |(_, after)| after);
    after.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default().trim_end_matches('0').len()
}

/// For text that the server reads itself. A fraction of a day or an hour is none of a second.
fn check_fraction(text: &str, places: u32) -> Result<(), Reason> {
    let after = text.rsplit('.').next().unwrap_or_default();
    let unit = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let of_seconds = !unit.starts_with(|c: char| c.is_alphabetic() && !"sSZ".contains(c));
    if of_seconds && fraction_digits(text) > places as usize { Err(too_fine(places)) } else { Ok(()) }
}

fn uuid(text: &str) -> Option<u128> {
    let text = text.trim();
    let bare = text.strip_circumfix('{', '}').unwrap_or(text);
    let (mut bits, mut count) = (0u128, 0);
    for byte in bare.bytes().filter(|byte| *byte != b'-') {
        bits = bits << 4 | u128::from(char::from(byte).to_digit(16)?);
        count += 1;
    }
    (count == 32).then_some(bits)
}

fn document<'a>(value: Value<'a>, text_is_json: bool, scratch: &'a mut String) -> Result<&'a str, Reason> {
    if let (Value::Text(text), true) = (value, text_is_json) {
        return json::parse(text, |_| text).or(Err("is not valid JSON".into()));
    }
    scratch.clear();
    json::write_value(value, scratch);
    Ok(scratch)
}

/// Takes a list, or text that spells one in JSON or as the server does.
fn list<'a>(value: Value<'a>, delimiter: u8, scratch: &'a mut String) -> Result<Datum<'a>, Reason> {
    let spelled = match value {
        Value::List(list) => return Ok(Datum::List(list)),
        Value::Text(spelled) => spelled.trim(),
        _ => return Err("is not a list".into()),
    };
    scratch.clear();
    let read = if !spelled.starts_with('[') {
        array::write_list(spelled, delimiter, scratch, json::write_string)
    } else if spelled.ends_with('}') {
        // It states its bounds, which a list would lose.
        return text(spelled);
    } else {
        json::parse(spelled, |list| list.write_text(scratch)).ok()
    };
    read.map(|()| Datum::List(scratch)).ok_or("is not a list".into())
}
