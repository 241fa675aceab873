//! Values as bytes that are equal, or ordered, the way deduplication, grouping and sorting want.

use polars::prelude::*;

use crate::value::layout::{self, NotADate};
use crate::value::lines::Lines;
use crate::value::number::POWERS;
use crate::value::scan::Lanes;
use crate::value::{Cells, DecimalSeparator, NotANumber, Number, PlainNumbers, TextOut, Value};

/// No text holds the bytes that end a value in a key.
const END: u8 = 0xFF;
const NULL: u8 = 0xFE;

/// [`write_key_part`] for each line.
pub fn add_key_part(cells: &Cells, lines: &mut Lines) {
    if lines.add_plain(cells, |_| Lanes::splat(0), END) {
        return;
    }
    lines.add(
        cells,
        #[inline(always)]
        |cells, row, line| match cells.short(row) {
            Some((text, _)) => text.append_with(END, line),
            None => write_key_part(cells.get(row), line),
        },
    );
}

/// Appends one value of a key: its text form, with null apart from empty text. That is one byte if it is empty.
#[inline(always)]
pub fn write_key_part(value: Value, out: &mut Vec<u8>) {
    value.write_text(out);
    out.push(if value.is_null() { NULL } else { END });
}

/// Keys laid end to end. They are all written before any is read, since reading one at once stalls the processor.
#[derive(Default)]
pub struct Keys {
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn with_capacity(count: usize) -> Self {
        Keys { bytes: Vec::with_capacity(count * 24), ends: Vec::with_capacity(count) }
    }

    /// Ends the key that has been appended to `bytes`.
    #[inline(always)]
    pub fn end_key(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Takes back what has been appended since the last key.
    pub fn drop_key(&mut self) {
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn to_column(&self) -> BinaryChunked {
        BinaryChunked::from_iter_values(PlSmallStr::EMPTY, (0..self.ends.len()).map(|index| self.get(index)))
    }
}

/// Gives the values of a column bytes that put them in their places: numbers, then instants, then other text,
/// then what is empty. `descending` turns the order around within each of these.
pub struct Ranking<'a> {
    pub cells: Cells<'a>,
    numbers: PlainNumbers,
    descending: bool,
    separator: DecimalSeparator,
}

impl<'a> Ranking<'a> {
    pub fn new(cells: Cells<'a>, descending: bool, separator: DecimalSeparator) -> Self {
        Ranking { cells, numbers: cells.plain_numbers(separator), descending, separator }
    }

    /// Appends a row's bytes, or fails with a reason.
    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<(), &'static str> {
        let Some((units, scale)) = self.numbers.get(row) else {
            return write_any_rank(self.cells.get(row), self.descending, self.separator, out);
        };
        write_small_number(units, scale, self.descending, out);
        Ok(())
    }
}

#[inline(always)]
fn write_small_number(units: i64, scale: u32, descending: bool, out: &mut Vec<u8>) {
    // 1233 / 4096 is near enough to the digits that a bit is worth.
    let fewest = (((units.unsigned_abs() | 1).bit_width() * 1233) >> 12).min(18);
    let digits = fewest + u32::from(units.unsigned_abs() | 1 >= POWERS[fewest as usize] as u64);
    let leading = units.unsigned_abs() * POWERS[(LEADING_DIGITS - digits) as usize] as u64;
    write_number(units.signum(), i64::from(digits) - i64::from(scale), leading, "", descending, out);
}

fn write_any_rank(
    value: Value,
    descending: bool,
    separator: DecimalSeparator,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    let start = out.len() + 1;
    match value.number(separator).map(Number::exact) {
        Ok(Number::Small { units, scale }) => {
            write_small_number(units, scale, descending, out);
            return Ok(());
        }
        Ok(large) => {
            let big = large.to_big();
            let (units, scale) = big.as_bigint_and_scale();
            let digits = units.magnitude().to_string();
            let padded = format!("{digits:0<width$}", width = LEADING_DIGITS as usize);
            let (leading, rest) = padded.split_at(LEADING_DIGITS as usize);
            let (sign, leading) = (units.sign() as i64 - 1, leading.parse().unwrap_or_default());
            write_number(
                sign,
                digits.len() as i64 - scale,
                leading,
                rest.trim_end_matches('0'),
                descending,
                out,
            );
            return Ok(());
        }
        Err(error @ NotANumber::Separator) => return Err(error.reason()),
        Err(NotANumber::Other) if value.is_blank() => out.push(3),
        Err(NotANumber::Other) => match (value.moment(), value.text()) {
            (Some(moment), _) => {
                let (seconds, nanos) = moment.instant();
                out.push(1);
                out.extend((seconds as u64 ^ 1 << 63).to_be_bytes());
                out.extend(nanos.to_be_bytes());
            }
            (None, text) if looks_like_date(text.trim()) => {
                return Err("is a date that cannot be ordered as text; convert it with toDate first");
            }
            (None, text) => {
                out.push(2);
                // Shifted up, so that a zero can end the text.
                out.extend(text.bytes().map(|byte| byte + 1).chain([0]));
            }
        },
    }
    if descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
    Ok(())
}

/// As many digits as 64 bits always hold.
const LEADING_DIGITS: u32 = 19;

/// The sign, the place of the first digit, the leading digits, and the rest of them.
#[inline(always)]
fn write_number(sign: i64, place: i64, leading: u64, rest: &str, descending: bool, out: &mut Vec<u8>) {
    let sign = if descending { -sign } else { sign };
    let size = if sign == 0 { 0 } else { u128::from((place + (1 << 31)) as u32) << 64 | u128::from(leading) };
    let flip = if sign < 0 { 0xFF } else { 0 };
    let size = if sign < 0 { size ^ ((1 << 96) - 1) } else { size };
    let head = ((sign + 1) as u128) << 112 | size << 16;
    if rest.is_empty() {
        return out.put_some((head | u128::from(flip) << 8).to_be_bytes(), 15);
    }
    out.put_some(head.to_be_bytes(), 14);
    out.extend(rest.bytes().map(|digit| digit ^ flip));
    out.push(flip);
}

/// `31/01/2024`, `1.2.2024 10:00`, `5 Jan 2024` and their like, but not a version such as `1.2.30`.
fn looks_like_date(text: &str) -> bool {
    if layout::names_a_day(text) {
        return true;
    } else if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let date = text.split(' ').next().unwrap_or(text);
    let numeric = ['/', '.', '-'].into_iter().any(|mark| {
        let mut parts = date.split(mark);
        let (Some(a), Some(b), Some(year), None) = (parts.next(), parts.next(), parts.next(), parts.next())
        else {
            return false;
        };
        let (Ok(a), Ok(b), Ok(_)) = (a.parse::<u8>(), b.parse::<u8>(), year.parse::<u16>()) else {
            return false;
        };
        (year.len() == 4 || (year.len() == 2 && mark == '/'))
            && (1..=12).contains(&a.min(b))
            && a.max(b) <= 31
    });
    numeric || layout::read_any(text) != Err(NotADate::Other)
}
