//! Reads numbers as people write them.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use super::number::MOST_DIGITS;
use super::{DecimalSeparator, NotANumber, Number};

const LARGEST_EXPONENT: i32 = 9_999;

pub fn read_any(text: &str, separator: DecimalSeparator) -> Result<Number, NotANumber> {
    let text = super::text::trim(text);
    if !text.starts_with(|c: char| matches!(c, '0'..='9' | '+' | '-' | '−' | '.' | ',')) {
        return Err(NotANumber::Other);
    }
    Spelling::read(text, separator).and_then(|spelling| spelling.number()).ok_or_else(|| {
        let fits = |other| other != separator && Spelling::read(text, other).is_some();
        let elsewhere =
            text.contains([',', '.']) && (fits(DecimalSeparator::Point) || fits(DecimalSeparator::Comma));
        if elsewhere && Spelling::read(text, separator).is_none() {
            NotANumber::Separator
        } else {
            NotANumber::Other
        }
    })
}

/// The parts of a number as people write it.
struct Spelling<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: &'a str,
}

impl<'a> Spelling<'a> {
    fn read(text: &'a str, separator: DecimalSeparator) -> Option<Self> {
        let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.trim_prefix(['-', '−', '+']);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (point, comma) = if separator == DecimalSeparator::Comma { (',', '.') } else { ('.', ',') };
        let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
        let power = exponent.trim_prefix(['-', '+']);
        if !digits(fraction) || power.is_empty() || !digits(power) || whole.len() + fraction.len() == 0 {
            return None;
        }
        if let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) {
            let spaced = separator != DecimalSeparator::Unstated && " \u{a0}\u{202f}'’".contains(mark);
            let mut groups = whole.split(mark);
            let first = groups.next()?;
            let grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && groups.all(|group| group.len() == 3 && digits(group));
            let doubtful = separator == DecimalSeparator::Unstated && mantissa.len() == first.len() + 4;
            if !(mark == comma || spaced) || !grouped || doubtful {
                return None;
            }
        }
        Some(Spelling { negative: text.starts_with(['-', '−']), whole, fraction, exponent })
    }

    fn number(&self) -> Option<Number> {
        let exponent =
            self.exponent.parse().ok().filter(|e| (-LARGEST_EXPONENT..=LARGEST_EXPONENT).contains(e))?;
        let digits = || self.whole.bytes().chain(self.fraction.bytes()).filter(u8::is_ascii_digit);
        let scale = self.fraction.len() as i64 - i64::from(exponent);
        let count = digits().count();
        if count <= 38 && scale >= 0 {
            let units = digits().fold(0, |units, digit| units * 10 + i128::from(digit - b'0'));
            return Some(Number::from_units(if self.negative { -units } else { units }, scale as u32));
        }
        let units =
            (count <= MOST_DIGITS).then(|| BigInt::parse_bytes(&digits().collect::<Vec<_>>(), 10))??;
        Some(BigDecimal::new(if self.negative { -units } else { units }, scale).into())
    }
}
