//! Values as bytes that are equal, or ordered, the way deduplication, grouping and sorting want.

use polars::prelude::*;
use polars_arrow::array::MutableBinaryViewArray;

use crate::value::layout::{self, NotADate};
use crate::value::{Cells, DecimalSeparator, NotANumber, Number, TextOut, Value};

/// Appends a row's key: each value's text form, and null apart from empty text.
#[inline(always)]
pub fn write_key(columns: &[Cells], row: usize, out: &mut Vec<u8>) {
    for column in columns {
        let value = column.get(row);
        value.write_text(out);
        // No text holds these bytes.
        out.push(if value.is_null() { 0xFE } else { 0xFF });
    }
}

/// Keys, to be grouped or sorted by Polars.
#[derive(Default)]
pub struct Keys(MutableBinaryViewArray<[u8]>);

impl Keys {
    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.0.push_value_ignore_validity(key);
    }

    pub fn finish(self) -> BinaryChunked {
        BinaryChunked::with_chunk(PlSmallStr::EMPTY, self.0.freeze())
    }
}

/// Visits the positions of each set of equal keys, in rising order; `in_order` by their first, too.
pub fn for_each_group(
    keys: &BinaryChunked,
    in_order: bool,
    mut visit: impl FnMut(&[IdxSize]),
) -> PolarsResult<()> {
    for group in keys.group_tuples(false, in_order)?.iter() {
        match group {
            GroupsIndicator::Idx((_, positions)) => visit(positions),
            GroupsIndicator::Slice([first, length]) => visit(&(first..first + length).collect::<Vec<_>>()),
        }
    }
    Ok(())
}

/// Appends bytes that put the value in its place: numbers, then instants, then other text, then what is
/// empty. `descending` turns the order around within each of these. Fails with a reason.
#[inline]
pub fn write_rank(
    value: Value,
    descending: bool,
    separator: DecimalSeparator,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    let start = out.len() + 1;
    match value.number(separator) {
        Ok(number) => {
            out.push(0);
            write_number(number.exact(), out);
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

/// The sign, then the place of the first digit, then the digits.
#[inline]
fn write_number(number: Number, out: &mut Vec<u8>) {
    if number.is_zero() {
        return out.push(1);
    }
    let (mut buffer, big) = (itoa::Buffer::new(), std::cell::OnceCell::new());
    let units = match number {
        Number::Small { units, .. } => buffer.format(units),
        _ => big.get_or_init(|| number.to_big().as_bigint_and_scale().0.to_string()),
    };
    let digits = units.trim_start_matches('-');
    let negative = digits.len() < units.len();
    out.push(if negative { 0 } else { 2 });
    let start = out.len();
    out.extend((digits.len() as u32 + (1 << 31) - number.scale()).to_be_bytes());
    out.put(digits.trim_end_matches('0'));
    out.push(0);
    if negative {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// `31/01/2024`, `1.2.2024 10:00`, `5 Jan 2024` and their like, but not a version such as `1.2.30`.
fn looks_like_date(text: &str) -> bool {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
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
