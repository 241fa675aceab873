//! Reads numbers that are short and plain: up to 18 digits, minus sign and point. Eight bytes are read
//! at once, and the loops over a column are written so that the compiler does several rows at once too.

use super::cpu;
use super::views::load_short;

const EACH: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = EACH * b'0' as u64;
/// The scale of what is not such a number.
const NONE: u8 = u8::MAX;

/// The units and the scale of each row of a column, where it is such a number.
pub struct PlainNumbers {
    units: Vec<i64>,
    scales: Vec<u8>,
}

impl PlainNumbers {
    pub(super) fn none(rows: usize) -> Self {
        PlainNumbers { units: vec![0; rows], scales: vec![NONE; rows] }
    }

    pub(super) fn of_ints(ints: &[i64]) -> Self {
        PlainNumbers { units: ints.to_vec(), scales: vec![0; ints.len()] }
    }

    /// Reads Arrow string views. `long_text` gives a row's text that is not within its view.
    pub(super) fn of_views<'a>(views: &[[u32; 4]], point: u8, long_text: impl Fn(usize) -> &'a str) -> Self {
        const STRIDE: usize = 256;
        let mut numbers = PlainNumbers::none(views.len());
        for (first, views) in (0..).step_by(STRIDE).zip(views.chunks(STRIDE)) {
            if read_views(views, point, &mut numbers.units[first..], &mut numbers.scales[first..]) > 12 {
                for (row, _) in (first..).zip(views).filter(|(_, view)| view[0] > 12) {
                    numbers.set(row, read(long_text(row).as_bytes(), point));
                }
            }
        }
        numbers
    }

    pub(super) fn set(&mut self, row: usize, number: Option<(i64, u32)>) {
        (self.units[row], self.scales[row]) = number.map_or((0, NONE), |(units, scale)| (units, scale as u8));
    }

    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<(i64, u32)>> {
        self.units.iter().zip(&self.scales).map(|(units, scale)| unpacked((*units, *scale)))
    }

    pub fn rows_without(&self) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(NONE, &self.scales)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<(i64, u32)> {
        unpacked((self.units[row], self.scales[row]))
    }
}

#[inline(always)]
fn unpacked((units, scale): (i64, u8)) -> Option<(i64, u32)> {
    (scale <= 18).then_some((units, scale.into()))
}

/// The units and the scale.
#[inline(always)]
pub fn read(text: &[u8], point: u8) -> Option<(i64, u32)> {
    unpacked(match text.len() {
        length @ ..=8 => read_short(load_short(text) as u64, length as u64, point),
        ..=18 => read_long(text, point),
        _ => return None,
    })
}

/// Reads the texts that lie within their views, and gives the length of the longest of all.
fn read_views(views: &[[u32; 4]], point: u8, units: &mut [i64], scales: &mut [u8]) -> u32 {
    cpu::boosted(
        #[inline(always)]
        move || {
            let longest = views.iter().map(|view| view[0]).fold(0, u32::max);
            let rows = views.iter().zip(units).zip(scales);
            if longest <= 8 {
                for ((view, units), scale) in rows {
                    let [low, high]: [u64; 2] = bytemuck::cast(*view);
                    (*units, *scale) = read_short(low >> 32 | high << 32, low & 0xF, point);
                }
            } else {
                for ((view, units), scale) in rows {
                    let [low, high]: [u64; 2] = bytemuck::cast(*view);
                    (*units, *scale) = read_twelve(low >> 32 | high << 32, high >> 32, low & 0xF, point);
                }
            }
            longest
        },
    )
}

#[inline(always)]
fn read_short(text: u64, length: u64, point: u8) -> (i64, u8) {
    let (negative, digits) = without_sign(text);
    Digits::read(digits.wrapping_shl(64u64.wrapping_sub(8 * length) as u32), point).number(negative, length)
}

#[inline(always)]
fn read_twelve(text: u64, rest: u64, length: u64, point: u8) -> (i64, u8) {
    let up = |bits: u64, by: u64| if by < 64 { bits << by } else { 0 };
    let down = |bits: u64, by: u64| if by < 64 { bits >> by } else { 0 };
    let ((negative, digits), gap) = (without_sign(text), 128 - 8 * length);
    let last =
        up(rest ^ ZEROS, gap) | down(digits, 64u64.wrapping_sub(gap)) | up(digits, gap.wrapping_sub(64));
    Digits::read(up(digits, gap), point).then(Digits::read(last, point)).number(negative, length)
}

fn read_long(text: &[u8], point: u8) -> (i64, u8) {
    let (negative, head) = without_sign(bytemuck::pod_read_unaligned(&text[..8]));
    let head_length = (text.len() - 1) % 8 + 1;
    let more = |digits: Digits, eight: &[u8; 8]| {
        digits.then(Digits::read(u64::from_le_bytes(*eight) ^ ZEROS, point))
    };
    let head = Digits::read(head << (64 - 8 * head_length), point);
    text[head_length..].as_chunks().0.iter().fold(head, more).number(negative, text.len() as u64)
}

/// Whether `text` begins with a minus, and each of its bytes as a digit, with a zero for that minus.
#[inline(always)]
fn without_sign(text: u64) -> (bool, u64) {
    let negative = text & 0xFF == u64::from(b'-');
    (negative, (text + if negative { u64::from(b'0' - b'-') } else { 0 }) ^ ZEROS)
}

#[derive(Clone, Copy)]
struct Digits {
    units: u64,
    scale: u64,
    points: u64,
    /// Not zero if there was anything but digits, or a second point.
    foreign: u64,
}

impl Digits {
    /// Eight digits, one a byte, the first in the lowest.
    #[inline(always)]
    fn read(mut digits: u64, point: u8) -> Digits {
        let others = ((((digits & (EACH * 0x7F)) + EACH * 0x76) | digits) >> 7) & EACH;
        let (mut scale, mut foreign) = (0, 0);
        if others != 0 {
            let (before, at) = (others - 1, (others << 8).wrapping_sub(others));
            foreign = (digits ^ (EACH * u64::from(point ^ b'0'))) & at | others & before;
            let after = !(before | at);
            digits = (digits & before) << 8 | digits & after;
            scale = u64::from(after.count_ones() / 8);
        }
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        let units = (fours & 0xFFFF) * 10_000 + (fours >> 32);
        Digits { units, scale, points: u64::from(others != 0), foreign }
    }

    #[inline(always)]
    fn then(self, eight: Digits) -> Digits {
        let shift = if eight.points != 0 { 10_000_000 } else { 100_000_000 };
        Digits {
            units: self.units.wrapping_mul(shift).wrapping_add(eight.units),
            scale: self.scale + 8 * self.points + eight.scale,
            points: self.points + eight.points,
            foreign: self.foreign | eight.foreign,
        }
    }

    #[inline(always)]
    fn number(self, negative: bool, length: u64) -> (i64, u8) {
        let has_digit = length as i64 > (self.points + u64::from(negative)) as i64;
        let is_plain = (self.foreign == 0) & (self.points <= 1) & has_digit;
        let units = if negative { self.units.wrapping_neg() } else { self.units };
        (units as i64, if is_plain { self.scale as u8 } else { NONE })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Builder, Cells, DecimalSeparator, Number, Value, spelling};

    #[test]
    fn agrees_with_the_general_reader() {
        let (mut random, mut found) = (fastrand::Rng::with_seed(1), 0);
        for longest in [4, 8, 12, 20] {
            let mut text = || {
                let length = random.usize(..=longest);
                let pick = |_| match random.usize(..length) {
                    0 | 1 => ['.', '.', '.', '-', '-', '/', ':', 'é'][random.usize(..8)],
                    _ => random.digit(10),
                };
                let text: String = (0..length).map(pick).collect();
                text[..text.floor_char_boundary(longest)].to_owned()
            };
            let texts: Vec<_> = (0..20_000).map(|_| text()).collect();
            let column = texts.iter().map(|text| Value::Text(text)).collect::<Builder>().finish();
            for (text, number) in
                texts.iter().zip(Cells::of(&column).plain_numbers(DecimalSeparator::Point).iter())
            {
                assert_eq!(number, read(text.as_bytes(), b'.'), "{text}");
                let general =
                    spelling::read_any(text, DecimalSeparator::Point).ok().filter(|_| text.len() <= 18);
                let plain = number.map(|(units, scale)| Number::Small { units, scale }.to_text());
                assert_eq!(plain, general.map(|number| number.to_text()), "{text}");
                found += usize::from(plain.is_some());
            }
        }
        assert!(found > 10_000, "{found}");
    }
}
