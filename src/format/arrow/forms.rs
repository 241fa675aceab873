//! The text forms of what Arrow keeps as numbers and bytes. Where values have none, they are PostgreSQL's.

use std::fmt::{Display, Write};

use chrono::Datelike;
use polars_arrow::datatypes::TimeUnit;
use polars_utils::float16::pf16;

use crate::value::moment::{self, SECONDS_A_DAY};
use crate::value::{Moment, Value};

const NANOS_A_SECOND: i128 = 1_000_000_000;
const NANOS_A_DAY: i128 = NANOS_A_SECOND * SECONDS_A_DAY as i128;

#[inline]
pub fn whole<T: TryInto<i64> + Display + Copy>(int: T, out: &mut String) -> Value<'_> {
    int.try_into().map_or_else(|_| decimal(int, 0, out), Value::Int)
}

/// `units` / 10^`scale`, with all of its places.
pub fn decimal(units: impl Display, scale: usize, out: &mut String) -> Value<'_> {
    _ = write!(out, "{units}");
    if scale > 0 {
        let sign = usize::from(out.starts_with('-'));
        while out.len() - sign <= scale {
            out.insert(sign, '0');
        }
        out.insert(out.len() - scale, '.');
    }
    Value::Number(out)
}

/// The number with the fewest digits that rounds to `half`.
pub fn shortest_half(half: pf16, scratch: &mut String) -> f64 {
    let exact = f64::from(f32::from(half));
    let rounded = |places: usize| {
        scratch.clear();
        _ = write!(scratch, "{exact:.places$e}");
        scratch.parse::<f64>().ok()
    };
    // From here on every value is whole, and rounding it to fewer digits would look like another number.
    let places = if exact.abs() >= 1024.0 { 0..0 } else { 0..5 };
    places.filter_map(rounded).find(|short| pf16::from(*short as f32) == half).unwrap_or(exact)
}

#[inline]
pub fn nanos(count: i64, unit: TimeUnit) -> i128 {
    i128::from(count)
        * match unit {
            TimeUnit::Second => NANOS_A_SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }
}

/// Outside the years 1 to 9999, a date is text.
#[inline]
pub fn date(days: i64, out: &mut String) -> Value<'_> {
    if moment::DAYS.contains(&days) {
        return Value::Date(days as i32);
    }
    write_distant_date(days, out);
    Value::Text(out)
}

/// ISO 8601's expanded form, such as `+10000-01-01`.
fn write_distant_date(days: i64, out: &mut String) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let date = moment::civil_from_days(days.rem_euclid(DAYS_IN_400_YEARS) as i32);
    let year = i64::from(date.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let sign = ["-", "", "+"][(year.signum() + 1) as usize];
    _ = write!(out, "{sign}{:04}-{:02}-{:02}", year.abs(), date.month(), date.day());
}

pub fn timestamp(nanos: i128, zoned: bool, out: &mut String) -> Value<'_> {
    let seconds = nanos.div_euclid(NANOS_A_SECOND);
    let nanos = (nanos - seconds * NANOS_A_SECOND) as u32;
    let moment = Moment { seconds: seconds as i64, nanos, offset: zoned.then_some(0) };
    if moment.timestamp_in(out).is_some() {
        return Value::Timestamp(out);
    }
    write_distant_date(moment.seconds.div_euclid(SECONDS_A_DAY), out);
    out.push('T');
    moment::write_time(moment.second_of_day(), nanos, out);
    out.push_str(if zoned { "Z" } else { "" });
    Value::Text(out)
}

/// The old timestamp of Spark and Hive: nanoseconds of the day, then the Julian day.
pub fn int96(bytes: [u8; 12], out: &mut String) -> Value<'_> {
    const JULIAN_DAY_OF_1970: i128 = 2_440_588;
    let [clock @ .., d0, d1, d2, d3] = bytes;
    let days = i128::from(i32::from_le_bytes([d0, d1, d2, d3])) - JULIAN_DAY_OF_1970;
    timestamp(days * NANOS_A_DAY + i128::from(i64::from_le_bytes(clock)), false, out)
}

/// `24:00:00`, which databases allow, is text.
pub fn time(nanos: i128, out: &mut String) -> Value<'_> {
    write_clock(nanos, out);
    if (0..NANOS_A_DAY).contains(&nanos) { Value::Time(out) } else { Value::Text(out) }
}

/// Such as `14 mons 3 days 26:00:01.5`.
pub fn interval(months: i32, days: i32, nanos: i128, out: &mut String) -> Value<'_> {
    for (count, unit) in [(months, "mon"), (days, "day")] {
        if count != 0 {
            _ = write!(out, "{count} {unit}{} ", if count == 1 { "" } else { "s" });
        }
    }
    if nanos != 0 || out.is_empty() {
        write_clock(nanos, out);
    }
    Value::Text(out.trim_end())
}

fn write_clock(nanos: i128, out: &mut String) {
    let (seconds, fraction) = (nanos.abs() / NANOS_A_SECOND, nanos.abs() % NANOS_A_SECOND);
    out.push_str(if nanos < 0 { "-" } else { "" });
    // A clock has room for the last two digits of the hours.
    if seconds >= 360_000 {
        _ = write!(out, "{}", seconds / 360_000);
    }
    moment::write_time((seconds % 360_000) as u32, fraction as u32, out);
}

pub fn binary<'s>(bytes: &[u8], out: &'s mut String) -> Value<'s> {
    out.push_str("\\x");
    write_hex(bytes, out);
    Value::Text(out)
}

pub fn uuid(bytes: [u8; 16], out: &mut String) -> Value<'_> {
    for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
        out.push_str(if group.start > 0 { "-" } else { "" });
        write_hex(&bytes[group], out);
    }
    Value::Text(out)
}

fn write_hex(bytes: &[u8], out: &mut String) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}
