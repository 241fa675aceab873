//! Writes a moment by a layout's elements.

use chrono::{Datelike, NaiveDate, Weekday};

use super::{Element, MONTHS, Pad, Unit, WEEKDAYS};
use crate::value::moment::{SECONDS_A_DAY, civil_from_days, digit_pair};
use crate::value::{Moment, TextOut};

#[inline]
pub fn date_of(moment: Moment) -> NaiveDate {
    civil_from_days(moment.seconds.div_euclid(SECONDS_A_DAY) as i32)
}

pub fn write(elements: &[Element], moment: Moment, out: &mut String) {
    let (date, second, offset) = (date_of(moment), moment.second_of_day(), moment.offset.unwrap_or(0));
    let name = |name: &'static str, long| if long { name } else { &name[..3] };
    for &element in elements {
        match element {
            Element::Literal(literal) => out.push(literal),
            Element::Number(unit, pad) => write_number(count(unit, date, second), unit.width(), pad, out),
            Element::MonthName { long } => out.put(name(MONTHS[date.month0() as usize], long)),
            Element::WeekdayName { long } => out.put(name(WEEKDAYS[date.weekday() as usize], long)),
            Element::Meridiem { upper } => {
                out.put(if upper { ["AM", "PM"] } else { ["am", "pm"] }[usize::from(second >= 12 * 3600)]);
            }
            Element::Fraction { mark, digits, trimmed } => {
                let mut buffer = itoa::Buffer::new();
                let all = &buffer.format(1_000_000_000 + moment.nanos)[1..=digits];
                let shown = if trimmed { all.trim_end_matches('0') } else { all };
                out.extend(mark.filter(|_| !shown.is_empty()));
                out.put(shown);
            }
            Element::Offset { zulu: true, .. } if offset == 0 => out.push('Z'),
            Element::Offset { colons, parts, .. } => write_offset(offset, colons, parts, out),
            Element::ZoneName if offset == 0 => out.put("UTC"),
            Element::ZoneName => write_offset(offset, false, 2, out),
            Element::EpochSeconds => out.put(itoa::Buffer::new().format(moment.instant().0)),
        }
    }
}

#[inline(always)]
fn count(unit: Unit, date: NaiveDate, second: u32) -> u32 {
    let week_from = |first| (date.ordinal() + 6 - date.weekday().days_since(first)) / 7;
    match unit {
        Unit::Year => date.year() as u32,
        Unit::ShortYear => date.year() as u32 % 100,
        Unit::Month => date.month(),
        Unit::Day => date.day(),
        Unit::DayOfYear => date.ordinal(),
        Unit::Hour => second / 3600,
        Unit::Hour12 => (second / 3600 + 11) % 12 + 1,
        Unit::Minute => second / 60 % 60,
        Unit::Second => second % 60,
        Unit::IsoYear => date.iso_week().year().max(0) as u32,
        Unit::IsoWeek => date.iso_week().week(),
        Unit::SundayWeek => week_from(Weekday::Sun),
        Unit::MondayWeek => week_from(Weekday::Mon),
        Unit::IsoWeekday => date.weekday().number_from_monday(),
        Unit::Weekday => date.weekday().num_days_from_sunday(),
    }
}

#[inline(always)]
fn write_number(number: u32, width: usize, pad: Pad, out: &mut String) {
    match (width, pad) {
        (2, Pad::Zero) => out.put_ascii(digit_pair(number)),
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(number);
            if pad != Pad::None {
                (digits.len()..width).for_each(|_| out.push(if pad == Pad::Zero { '0' } else { ' ' }));
            }
            out.put(digits);
        }
    }
}

fn write_offset(offset: i32, colons: bool, parts: usize, out: &mut String) {
    let size = offset.unsigned_abs();
    out.push(if offset < 0 { '-' } else { '+' });
    out.put_ascii(digit_pair(size / 3600));
    for part in [size / 60 % 60, size % 60].into_iter().take(parts - 1) {
        out.put(if colons { ":" } else { "" });
        out.put_ascii(digit_pair(part));
    }
}
