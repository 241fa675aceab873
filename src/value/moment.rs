//! Dates, times and timestamps, and their ISO text.

use chrono::NaiveDate;

use super::{TextOut, Value};

pub const SECONDS_A_DAY: i64 = 86_400;
/// The days of the years 1 to 9999, counted from 1970-01-01.
pub const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// A reading of a calendar and a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// What the clock showed, in seconds from 1970-01-01 00:00 on that same clock.
    pub seconds: i64,
    pub nanos: u32,
    /// Seconds ahead of UTC, if the zone is known.
    pub offset: Option<i32>,
}

impl Moment {
    #[inline]
    pub fn from_days(days: i32) -> Self {
        Moment { seconds: i64::from(days) * SECONDS_A_DAY, nanos: 0, offset: None }
    }

    /// Reads `2024-03-04`, alone or with `T` or a space, a time, and `Z` or an offset.
    #[inline]
    pub fn parse_iso(text: &str) -> Option<Self> {
        let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.as_bytes().split_first_chunk()?
        else {
            return None;
        };
        let year = two_digits(y0, y1)? * 100 + two_digits(y2, y3)?;
        let mut moment =
            Moment::from_days(days_from_civil(year as i32, two_digits(m0, m1)?, two_digits(d0, d1)?)?);
        let clock = match rest {
            [] => return Some(moment),
            [b'T' | b't' | b' ', clock @ ..] => clock,
            _ => return None,
        };
        let (seconds, nanos, zone) = read_clock(clock)?;
        moment.seconds += i64::from(seconds);
        moment.nanos = nanos;
        moment.offset = match zone.trim_ascii_start() {
            [] => None,
            [b'Z' | b'z'] | b"UTC" => Some(0),
            [sign @ (b'+' | b'-'), amount @ ..] => {
                Some(read_offset(amount)? * if *sign == b'-' { -1 } else { 1 })
            }
            _ => return None,
        };
        Some(moment)
    }

    /// The day on the moment's own calendar, if it lies in the years 1 to 9999.
    #[inline]
    pub fn days(self) -> Option<i32> {
        let days = self.seconds.div_euclid(SECONDS_A_DAY);
        DAYS.contains(&days).then_some(days as i32)
    }

    #[inline]
    pub fn second_of_day(self) -> u32 {
        self.seconds.rem_euclid(SECONDS_A_DAY) as u32
    }

    /// Seconds and nanoseconds since the epoch. No zone means UTC.
    #[inline]
    pub fn instant(self) -> (i64, u32) {
        (self.seconds - i64::from(self.offset.unwrap_or(0)), self.nanos)
    }

    /// The moment as a [`Value::Timestamp`], or `None` outside the years 1 to 9999.
    pub fn timestamp_in(self, scratch: &mut String) -> Option<Value<'_>> {
        let utc = Moment { seconds: self.instant().0, ..self };
        scratch.clear();
        write_date(utc.days()?, scratch);
        scratch.push('T');
        write_time(utc.second_of_day(), self.nanos, scratch);
        if self.offset.is_some() {
            scratch.push('Z');
        }
        Some(Value::Timestamp(scratch))
    }
}

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
}

/// Reads `05:06`, `05:06:07` or `05:06:07.89`: the second of the day, its nanoseconds, and what follows.
#[inline]
pub fn read_clock(text: &[u8]) -> Option<(u32, u32, &[u8])> {
    let (&[h0, h1, b':', m0, m1], mut rest) = text.split_first_chunk()? else { return None };
    let (hour, minute, mut second, mut nanos) = (two_digits(h0, h1)?, two_digits(m0, m1)?, 0, 0);
    if let [b':', s0, s1, after @ ..] = rest {
        (second, rest) = (two_digits(*s0, *s1)?, after);
        if let [b'.' | b',', fraction @ ..] = rest {
            (nanos, rest) = read_fraction(fraction)?;
        }
    }
    (hour < 24 && minute < 60 && second < 60).then_some((hour * 3600 + minute * 60 + second, nanos, rest))
}

/// Reads one to nine digits as nanoseconds, and gives what follows them.
#[inline]
pub fn read_fraction(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    (1..=9).contains(&digits.len()).then(|| {
        let units = digits.iter().fold(0, |units, digit| units * 10 + u32::from(digit - b'0'));
        (units * 10u32.pow(9 - digits.len() as u32), rest)
    })
}

fn read_offset(text: &[u8]) -> Option<i32> {
    let (hours, minutes) = match *text {
        [h0, h1] => (two_digits(h0, h1)?, 0),
        [h0, h1, m0, m1] | [h0, h1, b':', m0, m1] => (two_digits(h0, h1)?, two_digits(m0, m1)?),
        _ => return None,
    };
    (hours < 24 && minutes < 60).then_some((hours * 3600 + minutes * 60) as i32)
}

/// Days since 1970-01-01, if the date exists and lies in the years 1 to 9999.
#[inline(always)]
pub fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    const LONGEST: [u8; 13] = [0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if !(1..=9999).contains(&year) || day == 0 || day > u32::from(*LONGEST.get(month as usize)?) {
        return None;
    }
    if (month == 2) & (day == 29) {
        return NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days());
    }
    // The reverse of `year_month_day`.
    let (year, month) = (year as u32 - u32::from(month < 3), month + 12 * u32::from(month < 3));
    Some((1461 * year / 4 - year / 100 + year / 400 + (979 * month - 2919) / 32 + day) as i32 - 719_469)
}

#[inline]
pub fn civil_from_days(days: i32) -> NaiveDate {
    NaiveDate::from_epoch_days(days).unwrap_or_default()
}

/// The year, month and day, from the year 0 on. This is Neri and Schneider's method, which has no table.
#[inline(always)]
pub fn year_month_day(days: i32) -> [u32; 3] {
    // Counted in quarter days from 1 March of the year -400, so that a leap day ends its year.
    let quarters = (days.wrapping_add(865_565) as u32).wrapping_mul(4) | 3;
    let (century, in_century) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (year, day_of_year) = (100 * century + in_century / 1461, in_century % 1461 / 4);
    let (scaled, next_year) = (2141 * day_of_year + 197_913, u32::from(day_of_year >= 306));
    [(year + next_year).saturating_sub(400), (scaled >> 16) - 12 * next_year, (scaled & 0xffff) / 2141 + 1]
}

/// The two ASCII digits of a number below 100.
#[inline(always)]
pub fn digit_pair(number: u32) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 128] = {
        let (mut pairs, mut number) = ([[0; 2]; 128], 0);
        while number < 100 {
            pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
            number += 1;
        }
        pairs
    };
    PAIRS[number as usize % 128]
}

pub const DATE_LENGTH: usize = "2024-03-04".len();

/// The ISO text of a day, as a little-endian number.
#[inline(always)]
pub fn date_text(days: i32) -> u128 {
    let [year, month, day] = year_month_day(days);
    let pair = |number: u32, at: u32| u128::from(u16::from_le_bytes(digit_pair(number))) << (8 * at);
    let dashes = u128::from(u64::from_le_bytes(*b"\0\0\0\0-\0\0-"));
    pair(year / 100, 0) | pair(year % 100, 2) | pair(month, 5) | pair(day, 8) | dashes
}

#[inline]
pub fn write_date(days: i32, out: &mut impl TextOut) {
    out.put_some(date_text(days).to_le_bytes(), DATE_LENGTH);
}

#[inline]
pub fn write_time(second: u32, nanos: u32, out: &mut impl TextOut) {
    let [[h0, h1], [m0, m1], [s0, s1]] = [second / 3600, second / 60 % 60, second % 60].map(digit_pair);
    out.put_ascii([h0, h1, b':', m0, m1, b':', s0, s1]);
    if nanos > 0 {
        out.put(".");
        out.put(itoa::Buffer::new().format(1_000_000_000 + nanos)[1..].trim_end_matches('0'));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_calendar_agrees_with_chrono() {
        for year in (0..=10_000).step_by(37).chain([1, 1900, 2000, 2024, 9999, 10_000]) {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let date = NaiveDate::from_ymd_opt(year, month, day).filter(|_| (1..=9999).contains(&year));
                let days = days_from_civil(year, month, day);
                assert_eq!(days, date.map(|date| date.to_epoch_days()));
                assert_eq!(
                    days.map(|days| Value::Date(days).text().into()),
                    date.map(|date| date.to_string())
                );
            }
        }
    }
}
