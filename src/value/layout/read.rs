//! Reads text by a layout's elements.

use chrono::{Datelike, NaiveDate, Weekday};

use super::{Element, MONTHS, Pad, Unit, WEEKDAYS};
use crate::value::Moment;
use crate::value::moment::{SECONDS_A_DAY, read_fraction};

/// Abbreviations that mail headers define, or that name one zone only, with their hours ahead of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i32); 29] = [
    ("UTC", 0), ("GMT", 0), ("UT", 0), ("Z", 0), ("EST", -5), ("EDT", -4), ("CST", -6), ("CDT", -5),
    ("MST", -7), ("MDT", -6), ("PST", -8), ("PDT", -7), ("AKST", -9), ("AKDT", -8), ("HST", -10),
    ("WET", 0), ("WEST", 1), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("SGT", 8), ("HKT", 8),
    ("JST", 9), ("KST", 9), ("AEST", 10), ("AEDT", 11), ("NZST", 12), ("NZDT", 13),
];

pub fn read(elements: &[Element], text: &str) -> Option<Moment> {
    let mut reader = Reader { rest: text.as_bytes(), ..Reader::default() };
    let is_number = |element: Option<&Element>| matches!(element, Some(Element::Number(..)));
    for (index, &element) in elements.iter().enumerate() {
        let (before, after) = (elements.get(index.wrapping_sub(1)), elements.get(index + 1));
        match element {
            Element::Literal(' ') => {
                // A run of spaces matches any other, and the text's outer ones are gone.
                let optional = matches!(before, None | Some(Element::Literal(' '))) || reader.rest.is_empty();
                (reader.spaces() || optional).then_some(())?;
            }
            Element::Literal(wanted) => reader.literal(wanted).then_some(())?,
            Element::Number(unit, pad) => {
                reader.number(unit, pad, is_number(before) || is_number(after))?;
                // Seconds may bring a fraction that the layout does not mention.
                if unit == Unit::Second
                    && !matches!(after, Some(Element::Fraction { .. } | Element::Literal('.' | ',')))
                {
                    reader.marked_fraction();
                }
            }
            Element::MonthName { long } => {
                reader.units[Unit::Month as usize] = Some(reader.name(&MONTHS, long)?)
            }
            Element::WeekdayName { long } => {
                reader.units[Unit::IsoWeekday as usize] = Some(reader.name(&WEEKDAYS, long)?);
            }
            Element::Meridiem { .. } => reader.afternoon = Some(reader.name(&["AM", "PM"], true)? == 2),
            Element::Fraction { mark: None, .. } => (reader.nanos, reader.rest) = read_fraction(reader.rest)?,
            Element::Fraction { trimmed, .. } => (reader.marked_fraction() || trimmed).then_some(())?,
            Element::Offset { .. } if reader.literal('Z') => reader.offset = Some(0),
            Element::Offset { parts, .. } => reader.offset = Some(reader.signed_offset(parts.max(2))?),
            Element::ZoneName => reader.named_zone = Some(reader.zone_name()?),
            Element::EpochSeconds => reader.epoch = Some(reader.epoch_seconds()?),
        }
    }
    reader.rest.is_empty().then(|| reader.moment())?
}

/// The year that two digits mean, by Go's rule.
pub fn full_year(short: u32) -> u32 {
    short + if short >= 69 { 1900 } else { 2000 }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    units: [Option<u16>; Unit::COUNT],
    afternoon: Option<bool>,
    nanos: u32,
    offset: Option<i32>,
    /// Set once a zone's name was read: its offset, if the name tells it.
    named_zone: Option<Option<i32>>,
    epoch: Option<i64>,
}

impl Reader<'_> {
    #[inline]
    fn literal(&mut self, wanted: char) -> bool {
        let rest = match self.rest {
            [first, rest @ ..] if wanted.is_ascii() => (*first == wanted as u8).then_some(rest),
            _ => self.rest.strip_prefix(wanted.encode_utf8(&mut [0; 4]).as_bytes()),
        };
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// No-break spaces count: systems put them before `AM` and `PM`.
    fn spaces(&mut self) -> bool {
        let length = self.rest.len();
        while let [b' ', rest @ ..] | [0xc2, 0xa0, rest @ ..] | [0xe2, 0x80, 0xaf, rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest.len() < length
    }

    #[inline]
    fn digits(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let (mut count, mut number) = (0, 0);
        while let Some(digit) = self.rest.get(count).filter(|byte| count < most && byte.is_ascii_digit()) {
            (count, number) = (count + 1, number * 10 + i64::from(digit - b'0'));
        }
        self.rest = &self.rest[count..];
        (count >= fewest).then_some(number)
    }

    /// A number that is `crowded` by another has no separator to show where it ends, and needs all its digits.
    #[inline]
    fn number(&mut self, unit: Unit, pad: Pad, crowded: bool) -> Option<()> {
        if pad == Pad::Space {
            self.spaces();
        }
        let whole =
            matches!(unit, Unit::Year | Unit::ShortYear | Unit::IsoYear) || (crowded && pad == Pad::Zero);
        self.units[unit as usize] =
            Some(self.digits(if whole { unit.width() } else { 1 }, unit.width())? as u16);
        Some(())
    }

    /// The place, from 1, of the name that comes next.
    fn name(&mut self, names: &[&str], long: bool) -> Option<u16> {
        let first = self.rest.first()?.to_ascii_uppercase();
        names.iter().zip(1..).filter(|(name, _)| name.as_bytes()[0] == first).find_map(|(name, place)| {
            let name = if long { name } else { &name[..3] };
            let (found, rest) = self.rest.split_at_checked(name.len())?;
            found.eq_ignore_ascii_case(name.as_bytes()).then(|| self.rest = rest).map(|()| place)
        })
    }

    fn marked_fraction(&mut self) -> bool {
        let [b'.' | b',', digits @ ..] = self.rest else { return false };
        read_fraction(digits).map(|read| (self.nanos, self.rest) = read).is_some()
    }

    fn epoch_seconds(&mut self) -> Option<i64> {
        let sign = if self.literal('-') { -1 } else { 1 };
        Some(sign * self.digits(1, 12)?)
    }

    /// A sign and hours, then minutes and seconds if they are there, with or without colons.
    fn signed_offset(&mut self, most_parts: usize) -> Option<i32> {
        let [sign @ (b'+' | b'-'), rest @ ..] = self.rest else { return None };
        self.rest = rest;
        let mut seconds = self.digits(1, 2).filter(|hours| *hours < 24)? * 3600;
        for scale in [60, 1].into_iter().take(most_parts - 1) {
            let digits = self.rest.trim_prefix(b":");
            if digits.first().is_some_and(u8::is_ascii_digit) {
                self.rest = digits;
                seconds += self.digits(2, 2).filter(|part| *part < 60)? * scale;
            }
        }
        Some(if *sign == b'-' { -seconds } else { seconds } as i32)
    }

    fn zone_name(&mut self) -> Option<Option<i32>> {
        let (name, rest) =
            self.rest.split_at(self.rest.iter().take_while(|b| b.is_ascii_alphabetic()).count());
        self.rest = rest;
        if name.is_empty() || (matches!(name, b"GMT" | b"UTC") && matches!(rest, [b'+' | b'-', ..])) {
            return self.signed_offset(2).map(Some);
        }
        let known = ZONES.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
        Some(known.map(|(_, hours)| hours * 3600))
    }

    fn unit(&self, unit: Unit) -> Option<u32> {
        self.units[unit as usize].map(u32::from)
    }

    fn moment(&self) -> Option<Moment> {
        let offset = match (self.offset, self.named_zone) {
            (None, Some(named)) => Some(named?),
            (offset, _) => offset,
        };
        if let Some(epoch) = self.epoch {
            let offset = offset.unwrap_or(0);
            let moment =
                Moment { seconds: epoch + i64::from(offset), nanos: self.nanos, offset: Some(offset) };
            return moment.days().map(|_| moment);
        }
        let hour = match (self.unit(Unit::Hour).or(self.unit(Unit::Hour12)).unwrap_or(0), self.afternoon) {
            _ if self.unit(Unit::Hour12) > Some(12) => return None,
            (hour @ ..12, Some(true)) => hour + 12,
            (12, Some(false)) => 0,
            (hour, _) => hour,
        };
        let [minute, second] = [Unit::Minute, Unit::Second].map(|unit| self.unit(unit).unwrap_or(0));
        let clock =
            (hour < 24 && minute < 60 && second < 60).then_some(hour * 3600 + minute * 60 + second)?;
        let seconds = i64::from(self.date()?.to_epoch_days()) * SECONDS_A_DAY + i64::from(clock);
        Some(Moment { seconds, nanos: self.nanos, offset })
    }

    fn date(&self) -> Option<NaiveDate> {
        let year =
            self.unit(Unit::Year).or(self.unit(Unit::ShortYear).map(full_year)).or(self.unit(Unit::IsoYear));
        if year == Some(0) {
            return None;
        }
        let (year, month, day) = (year.unwrap_or(0) as i32, self.unit(Unit::Month), self.unit(Unit::Day));
        if let Some(ordinal) = self.unit(Unit::DayOfYear) {
            let agrees = |date: &NaiveDate| {
                month.is_none_or(|m| m == date.month()) && day.is_none_or(|d| d == date.day())
            };
            return NaiveDate::from_yo_opt(year, ordinal).filter(agrees);
        }
        let week = [Unit::IsoWeek, Unit::SundayWeek, Unit::MondayWeek]
            .into_iter()
            .find(|unit| self.unit(*unit).is_some());
        match week.filter(|_| day.is_none()) {
            Some(week) => self.date_in_week(year, week),
            None => NaiveDate::from_ymd_opt(year, month.unwrap_or(1), day.unwrap_or(1)),
        }
    }

    fn date_in_week(&self, year: i32, kind: Unit) -> Option<NaiveDate> {
        let (week, first) =
            (self.unit(kind)?, if kind == Unit::SundayWeek { Weekday::Sun } else { Weekday::Mon });
        let weekday = match self.unit(Unit::IsoWeekday).or(self.unit(Unit::Weekday)) {
            Some(number @ ..=7) => Weekday::try_from((number as u8 + 6) % 7).ok()?,
            Some(_) => return None,
            None => first,
        };
        if kind == Unit::IsoWeek {
            return NaiveDate::from_isoywd_opt(year, week, weekday).filter(|date| date.year() <= 9999);
        }
        let before_first_week = first.days_since(NaiveDate::from_yo_opt(year, 1)?.weekday());
        NaiveDate::from_yo_opt(
            year,
            (before_first_week + 7 * week + weekday.days_since(first)).checked_sub(6)?,
        )
    }
}
