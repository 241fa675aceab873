//! The fast path for layouts such as `02/01/2006 15:04`, in which each digit has a fixed place.

use super::read::full_year;
use super::{Element, Pad, Unit};
use crate::value::moment::{SECONDS_A_DAY, days_from_civil, digit_pair, year_month_day};
use crate::value::{Moment, TextOut};

/// The pairs of digits that a layout can hold, as indexes.
const CENTURY: usize = 0;
const YEAR: usize = 1;
const MONTH: usize = 2;
const DAY: usize = 3;
const HOUR: usize = 4;
const MINUTE: usize = 5;
const SECOND: usize = 6;

#[derive(Clone, Debug)]
pub struct Fixed {
    parts: Vec<Part>,
    length: usize,
    /// Each separator and its place.
    separators: Vec<(usize, u8)>,
    /// Where each pair of digits begins, if the layout has it.
    places: [Option<usize>; 7],
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Pair(usize),
    Separator(u8),
}

impl Fixed {
    pub fn new(elements: &[Element]) -> Option<Fixed> {
        let mut fixed = Fixed { parts: Vec::new(), length: 0, separators: Vec::new(), places: [None; 7] };
        for element in elements {
            let pairs: &[usize] = match *element {
                Element::Literal(separator) if separator.is_ascii() => {
                    fixed.parts.push(Part::Separator(separator as u8));
                    fixed.separators.push((fixed.length, separator as u8));
                    fixed.length += 1;
                    continue;
                }
                Element::Number(Unit::Year, Pad::Zero) => &[CENTURY, YEAR],
                Element::Number(Unit::ShortYear, Pad::Zero) => &[YEAR],
                Element::Number(Unit::Month, Pad::Zero) => &[MONTH],
                Element::Number(Unit::Day, Pad::Zero) => &[DAY],
                Element::Number(Unit::Hour, Pad::Zero) => &[HOUR],
                Element::Number(Unit::Minute, Pad::Zero) => &[MINUTE],
                Element::Number(Unit::Second, Pad::Zero) => &[SECOND],
                _ => return None,
            };
            for &pair in pairs {
                if fixed.places[pair].replace(fixed.length).is_some() {
                    return None;
                }
                fixed.parts.push(Part::Pair(pair));
                fixed.length += 2;
            }
        }
        fixed.places[YEAR].map(|_| fixed)
    }

    /// `None` also for text that the general reader would forgive.
    #[inline(always)]
    pub fn parse(&self, text: &[u8]) -> Option<Moment> {
        if text.len() != self.length || self.separators.iter().any(|&(at, separator)| text[at] != separator) {
            return None;
        }
        let pair = |pair: usize, absent: u32| {
            let Some(at) = self.places[pair] else { return Some(absent) };
            let [tens, ones] = text[at..].first_chunk()?.map(|byte| u32::from(byte.wrapping_sub(b'0')));
            (tens < 10 && ones < 10).then_some(tens * 10 + ones)
        };
        let short = pair(YEAR, 0)?;
        let year =
            if self.places[CENTURY].is_some() { pair(CENTURY, 0)? * 100 + short } else { full_year(short) };
        let mut moment = Moment::from_days(days_from_civil(year as i32, pair(MONTH, 1)?, pair(DAY, 1)?)?);
        let (hour, minute, second) = (pair(HOUR, 0)?, pair(MINUTE, 0)?, pair(SECOND, 0)?);
        moment.seconds += i64::from(hour * 3600 + minute * 60 + second);
        (hour < 24 && minute < 60 && second < 60).then_some(moment)
    }

    #[inline(always)]
    pub fn format(&self, moment: Moment, out: &mut String) {
        let [year, month, day] = year_month_day(moment.seconds.div_euclid(SECONDS_A_DAY) as i32);
        let second = moment.second_of_day();
        let pairs = [year / 100, year % 100, month, day, second / 3600, second / 60 % 60, second % 60];
        for part in &self.parts {
            match *part {
                Part::Pair(pair) => out.put_ascii(digit_pair(pairs[pair])),
                Part::Separator(separator) => out.put_ascii([separator]),
            }
        }
    }
}
