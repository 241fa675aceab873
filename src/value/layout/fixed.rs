//! The fast path for layouts such as `02/01/2006 15:04`, in which each digit has a fixed place.

use chrono::Datelike;

use super::read::full_year;
use super::write::date_of;
use super::{Element, Pad, Unit};
use crate::value::moment::{days_from_civil, digit_pair};
use crate::value::{Moment, TextOut};

const LONGEST: usize = 24;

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
    /// The separators, each in its place.
    template: [u8; LONGEST],
    length: usize,
    separators: Vec<usize>,
    /// Where each pair of digits begins, if the layout has it.
    places: [Option<u8>; 7],
}

impl Fixed {
    pub fn new(elements: &[Element]) -> Option<Fixed> {
        let mut fixed =
            Fixed { template: [0; LONGEST], length: 0, separators: Vec::new(), places: [None; 7] };
        for element in elements {
            let pairs: &[usize] = match *element {
                Element::Literal(separator) if separator.is_ascii() => {
                    *fixed.template.get_mut(fixed.length)? = separator as u8;
                    fixed.separators.push(fixed.length);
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
                if fixed.places[pair].replace(fixed.length as u8).is_some() {
                    return None;
                }
                fixed.length += 2;
            }
        }
        (fixed.length <= LONGEST && fixed.places[YEAR].is_some()).then_some(fixed)
    }

    /// `None` also for text that the general reader would forgive.
    #[inline]
    pub fn parse(&self, text: &[u8]) -> Option<Moment> {
        if text.len() != self.length || self.separators.iter().any(|&at| text[at] != self.template[at]) {
            return None;
        }
        let pair = |pair: usize, absent: u32| {
            let Some(at) = self.places[pair] else { return Some(absent) };
            let [tens, ones] =
                text[at.into()..].first_chunk()?.map(|byte| u32::from(byte.wrapping_sub(b'0')));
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

    #[inline]
    pub fn format(&self, moment: Moment, out: &mut String) {
        let (date, second, mut text) = (date_of(moment), moment.second_of_day(), self.template);
        let mut put = |pair: usize, number: u32| {
            if let Some(at) = self.places[pair] {
                text[at.into()..][..2].copy_from_slice(&digit_pair(number));
            }
        };
        put(CENTURY, date.year() as u32 / 100);
        put(YEAR, date.year() as u32 % 100);
        put(MONTH, date.month());
        put(DAY, date.day());
        put(HOUR, second / 3600);
        put(MINUTE, second / 60 % 60);
        put(SECOND, second % 60);
        let end = out.len() + self.length;
        out.put_ascii(text);
        out.truncate(end);
    }
}
