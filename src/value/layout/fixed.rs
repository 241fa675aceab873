//! The fast path for layouts such as `02/01/2006 15:04`, in which each digit has a fixed place.

use super::read::full_year;
use super::{Element, Pad, Unit};
use crate::value::Moment;
use crate::value::moment::{SECONDS_A_DAY, days_from_civil, digit_pair, year_month_day};
use crate::value::scan::Lanes;
use crate::value::views::load_short;

/// The pairs of digits that a layout can hold, as indexes.
const CENTURY: usize = 0;
const YEAR: usize = 1;
const MONTH: usize = 2;
const DAY: usize = 3;
const HOUR: usize = 4;
const MINUTE: usize = 5;
const SECOND: usize = 6;

const LONGEST: usize = 32;
/// The digits that follow the longest text: what each pair is if the layout lacks it.
const ABSENT: [[u8; 2]; 8] = [[0, 0], [0, 0], [0, 1], [0, 1], [0, 0], [0, 0], [0, 0], [0, 0]];

/// A moment with its parts. The compiler works out only those that are used.
#[derive(Clone, Copy)]
pub struct Reading {
    pub moment: Moment,
    /// The day on its own calendar, if that is in the years 1 to 9999.
    pub days: Option<i32>,
    date: [u32; 3],
    clock: [u32; 3],
}

impl From<Moment> for Reading {
    #[inline(always)]
    fn from(moment: Moment) -> Self {
        let (days, second) = (moment.seconds.div_euclid(SECONDS_A_DAY) as i32, moment.second_of_day());
        Reading {
            moment,
            days: moment.days(),
            date: year_month_day(days),
            clock: [second / 3600, second / 60 % 60, second % 60],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fixed {
    length: usize,
    /// The text with `0` for each digit, and how far each byte of a date may be above that.
    template: [u8; LONGEST],
    leeway: [u8; LONGEST],
    /// Where each pair of digits begins. One that the layout lacks lies past the longest text.
    places: [u8; 7],
    has_century: bool,
    has_clock: bool,
}

impl Fixed {
    pub fn new(elements: &[Element]) -> Option<Fixed> {
        let (mut template, mut leeway, mut places) = (Vec::new(), Vec::new(), [None; 7]);
        for element in elements {
            let pairs: &[usize] = match *element {
                Element::Literal(separator) if separator.is_ascii() => {
                    template.push(separator as u8);
                    leeway.push(0);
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
                if places[pair].replace(template.len() as u8).is_some() {
                    return None;
                }
                template.extend(b"00");
                leeway.extend([9, 9]);
            }
        }
        let length = Some(template.len()).filter(|length| *length <= LONGEST && places[YEAR].is_some())?;
        let padded =
            |bytes: Vec<u8>, filler| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(filler));
        Some(Fixed {
            length,
            template: padded(template, 0),
            leeway: padded(leeway, u8::MAX),
            places: std::array::from_fn(|pair| places[pair].unwrap_or((LONGEST + 2 * pair) as u8)),
            has_century: places[CENTURY].is_some(),
            has_clock: places[HOUR..].iter().any(Option::is_some),
        })
    }

    #[inline(always)]
    fn place(&self, pair: usize) -> usize {
        usize::from(self.places[pair] % 64)
    }

    /// `None` also for text that the general reader would forgive.
    #[inline(always)]
    pub fn parse(&self, text: &[u8]) -> Option<Moment> {
        let (low, high) = (text.len() == self.length).then(|| text.split_at(text.len().min(16)))?;
        Some(self.read(bytemuck::cast([load_short(low), load_short(high)]), text.len())?.moment)
    }

    /// [`Fixed::parse`] of the first `length` bytes of `window`.
    #[inline(always)]
    pub fn read(&self, window: [Lanes; 2], length: usize) -> Option<Reading> {
        let (template, leeway): ([Lanes; 2], [Lanes; 2]) =
            (bytemuck::cast(self.template), bytemuck::cast(self.leeway));
        let (low, high) = (window[0] ^ template[0], window[1] ^ template[1]);
        let fits = low.min(leeway[0]).simd_eq(low) & high.min(leeway[1]).simd_eq(high);
        if length != self.length || fits.to_bitmask() != 0xFFFF {
            return None;
        }
        let zeros = Lanes::splat(0);
        let digits: [u8; 96] = bytemuck::cast([low, high, bytemuck::cast(ABSENT), zeros, zeros, zeros]);
        let pair = |pair: usize| {
            let both: u16 = bytemuck::pod_read_unaligned(&digits[self.place(pair)..][..2]);
            u32::from(both.wrapping_mul(10 << 8 | 1) >> 8)
        };
        let year = if self.has_century { pair(CENTURY) * 100 + pair(YEAR) } else { full_year(pair(YEAR)) };
        let days = days_from_civil(year as i32, pair(MONTH), pair(DAY))?;
        let (moment, date) = (Moment::from_days(days), [year, pair(MONTH), pair(DAY)]);
        let mut reading = Reading { moment, days: Some(days), date, clock: [0; 3] };
        if self.has_clock {
            let (hour, minute, second) = (pair(HOUR), pair(MINUTE), pair(SECOND));
            if hour >= 24 || minute >= 60 || second >= 60 {
                return None;
            }
            reading.moment.seconds += i64::from(hour * 3600 + minute * 60 + second);
            reading.clock = [hour, minute, second];
        }
        Some(reading)
    }

    /// The text, and its length.
    #[inline(always)]
    pub fn format(&self, Reading { date: [year, month, day], clock, .. }: Reading) -> ([u8; LONGEST], usize) {
        let mut text = [0; 65];
        text[..LONGEST].copy_from_slice(&self.template);
        let mut put =
            |pair: usize, number: u32| text[self.place(pair)..][..2].copy_from_slice(&digit_pair(number));
        put(CENTURY, year / 100);
        put(YEAR, year % 100);
        put(MONTH, month);
        put(DAY, day);
        if self.has_clock {
            put(HOUR, clock[0]);
            put(MINUTE, clock[1]);
            put(SECOND, clock[2]);
        }
        (bytemuck::pod_read_unaligned(&text[..LONGEST]), self.length)
    }
}
