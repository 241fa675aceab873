//! Writes the text form of numbers.

use super::TextOut;

/// The eight digits of a number below 10^8, one a byte, the first in the lowest.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - tens * 10) << 8
}

/// Appends `units` / 10^`scale`, with exactly `scale` places, which are at most 18.
#[inline(always)]
pub fn write_units(units: i64, scale: u32, out: &mut impl TextOut) {
    const ZEROS: u64 = 0x3030_3030_3030_3030;
    if units < 0 {
        out.put_ascii(*b"-");
    }
    if units.unsigned_abs() >= 100_000_000 || scale > 7 {
        return write_long(units.unsigned_abs(), scale as usize, out);
    }
    // The count of digits follows no pattern, so none of this branches on it.
    let digits = eight_digits(units.unsigned_abs());
    let unused = (digits.trailing_zeros() / 8).min(7 - scale);
    out.put_some(((digits | ZEROS) >> (8 * unused)).to_le_bytes(), (8 - unused - scale) as usize);
    if scale > 0 {
        let fraction = ((digits | ZEROS) >> (8 * (7 - scale))) & !0xFF | u64::from(b'.');
        out.put_some(fraction.to_le_bytes(), scale as usize + 1);
    }
}

fn write_long(units: u64, scale: usize, out: &mut impl TextOut) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.put(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.put(&".000000000000000000"[..1 + scale - fraction.len()]);
        out.put(fraction);
    }
}

/// The units and the scale of a float that is an amount of money. Fifteen digits or fewer that read back
/// as the float are its shortest form, so nothing has to search for that.
#[inline(always)]
pub fn hundredths(float: f64) -> Option<(i64, u32)> {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let (size, cents) = (float.abs(), float.abs() * 100.0 + ROUNDER);
    if !(1e-3..1e12).contains(&size) || (cents - ROUNDER) / 100.0 != size {
        return None;
    }
    let cents = cents.to_bits() - ROUNDER.to_bits();
    let scale = usize::from(!cents.is_multiple_of(100)) + usize::from(!cents.is_multiple_of(10));
    let units = [cents / 100, cents / 10, cents][scale] as i64;
    Some((if float < 0.0 { -units } else { units }, scale as u32))
}

/// The shortest text that reads back as `float`, with no `.0` and no exponent from 1e-6 up to 1e21.
#[inline(always)]
pub fn write_float(float: f64, out: &mut impl TextOut) {
    match hundredths(float) {
        Some((units, scale)) => write_units(units, scale, out),
        None => write_any_float(float, out),
    }
}

#[inline(never)]
fn write_any_float(float: f64, out: &mut impl TextOut) {
    let size = float.abs();
    if (1e-4..1e15).contains(&size) || size == 0.0 {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(float);
        out.put(text.trim_suffix(".0"));
    } else {
        out.put(&unusual_float(float));
    }
}

#[cold]
fn unusual_float(float: f64) -> String {
    match float {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        _ if float.abs() >= 1e21 => format!("{float:e}").replace('e', "e+"),
        _ if float.abs() < 1e-6 => format!("{float:e}"),
        _ => float.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use crate::value::{DecimalSeparator, Number, Value};

    #[test]
    fn agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let (units, scale) = (random.i64(..) >> random.u32(0..64), random.u32(0..10));
            let text = Number::Small { units, scale }.to_text();
            assert_eq!(text, bigdecimal::BigDecimal::new(units.into(), scale.into()).to_plain_string());
            assert_eq!(Number::parse(&text, DecimalSeparator::Point).unwrap().to_text(), text);
            let float: f64 = text.parse().unwrap();
            if float.abs() >= 1e-6 && units.unsigned_abs() < 1 << 49 {
                assert_eq!(Value::Float(float).text(), float.to_string());
            }
        }
    }
}
