//! Numbers: reading them from text, exact arithmetic, and the text form of floats.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::{TextOut, Value};

/// Bounds the work that one value can cause. PostgreSQL's largest `numeric` has 147,455 digits.
const MOST_DIGITS: usize = 150_000;
const LARGEST_EXPONENT: i32 = 9_999;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// A point, but `1,234` is refused: it could be either of two numbers.
    #[default]
    Unstated,
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotANumber {
    /// It would be a number with a `decimalSeparator` other than the one in force.
    Separator,
    Other,
}

impl NotANumber {
    /// What follows the name of the field in a message.
    pub fn reason(self) -> &'static str {
        match self {
            NotANumber::Separator => "is not a number unless source.decimalSeparator says how to read it",
            NotANumber::Other => "is not a number",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Number {
    /// `units` / 10^`scale`. Nearly every exact number fits here.
    Small {
        units: i64,
        scale: u32,
    },
    Big(Box<BigDecimal>),
    /// Always finite.
    Float(f64),
}

impl From<i64> for Number {
    #[inline(always)]
    fn from(units: i64) -> Self {
        Number::Small { units, scale: 0 }
    }
}

impl From<BigDecimal> for Number {
    fn from(big: BigDecimal) -> Self {
        let big = if big.fractional_digit_count() < 0 { big.with_scale(0) } else { big };
        let (units, scale) = big.as_bigint_and_scale();
        match units.to_i64() {
            Some(units) if scale <= 18 => Number::Small { units, scale: scale as u32 },
            _ => Number::Big(Box::new(big)),
        }
    }
}

const POWERS: [i64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < 19 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

impl Number {
    /// Reads text with spaces around it, a sign, grouped thousands and an exponent.
    #[inline(always)]
    pub fn parse(text: &str, separator: DecimalSeparator) -> Result<Number, NotANumber> {
        let point = if separator == DecimalSeparator::Comma { b',' } else { b'.' };
        match Self::parse_plain(text.as_bytes(), point) {
            Some((units, scale)) => Ok(Number::Small { units, scale }),
            None => Self::parse_any(text, separator),
        }
    }

    /// The common case: up to 18 digits, with at most a minus sign and a point.
    #[inline(always)]
    fn parse_plain(bytes: &[u8], point: u8) -> Option<(i64, u32)> {
        let (negative, digits) = match bytes {
            [b'-', rest @ ..] => (true, rest),
            _ => (false, bytes),
        };
        if digits.len() > 18 || digits.is_empty() {
            return None;
        }
        if digits.len() <= 8 {
            let (units, scale) = Self::parse_word(digits, point)?;
            return Some((if negative { -units } else { units }, scale));
        }
        let (mut units, mut scale) = (0, None);
        for (at, &byte) in digits.iter().enumerate() {
            if byte.is_ascii_digit() {
                units = units * 10 + i64::from(byte - b'0');
            } else if byte == point && scale.is_none() {
                scale = Some((digits.len() - at - 1) as u32);
            } else {
                return None;
            }
        }
        Some((if negative { -units } else { units }, scale.unwrap_or(0)))
    }

    /// One to eight bytes at once, with no branch for each digit.
    #[inline(always)]
    fn parse_word(digits: &[u8], point: u8) -> Option<(i64, u32)> {
        const EACH: u64 = u64::MAX / 0xff;
        // Each byte becomes its digit, with zeros in front.
        let mut word = (super::views::load_short(digits) as u64 ^ (EACH * 0x30)) << (64 - 8 * digits.len());
        let (others, mut scale) = ((word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80), 0);
        if others != 0 {
            let at = others.trailing_zeros() - 7;
            if !others.is_power_of_two() || (word >> at) as u8 != point ^ 0x30 || digits.len() == 1 {
                return None;
            }
            let before = (1 << at) - 1;
            (word, scale) = ((word & before) << 8 | word & !before << 8, 7 - at / 8);
        }
        let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
        Some(((fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as i64, scale))
    }

    fn parse_any(text: &str, separator: DecimalSeparator) -> Result<Number, NotANumber> {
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

    /// `units` / 10^`scale`.
    #[inline]
    pub fn from_units(units: i128, scale: u32) -> Number {
        match i64::try_from(units) {
            Ok(units) if scale <= 18 => Number::Small { units, scale },
            _ => BigDecimal::new(units.into(), scale.into()).into(),
        }
    }

    /// A float counts as its text form, so `0.1` is one tenth.
    pub fn to_big(&self) -> BigDecimal {
        match self {
            Number::Small { units, scale } => BigDecimal::new((*units).into(), (*scale).into()),
            Number::Big(big) => (**big).clone(),
            Number::Float(float) => Value::Float(*float).text().parse().unwrap_or_default(),
        }
    }

    /// The same number, with a float read as its text form.
    #[inline(always)]
    pub fn exact(self) -> Number {
        let Number::Float(float) = self else { return self };
        Number::parse(&Value::Float(float).text(), DecimalSeparator::Point).unwrap_or(self)
    }

    pub fn is_zero(&self) -> bool {
        match self {
            Number::Small { units, .. } => *units == 0,
            Number::Big(big) => big.is_zero(),
            Number::Float(float) => *float == 0.0,
        }
    }

    /// The number, if it is whole and fits.
    #[inline(always)]
    pub fn to_i64(&self) -> Option<i64> {
        match self {
            Number::Small { units, scale: 0 } => Some(*units),
            _ => self.to_units(0)?.try_into().ok(),
        }
    }

    /// The number times 10^`places`, if that is whole and fits.
    #[inline]
    pub fn to_units(&self, places: u32) -> Option<i128> {
        match *self {
            Number::Small { units, scale } if scale <= places => {
                i128::from(units).checked_mul(10i128.checked_pow(places - scale)?)
            }
            Number::Small { units, scale } => {
                let divisor = POWERS[(scale - places) as usize];
                (units % divisor == 0).then(|| (units / divisor).into())
            }
            Number::Float(_) => self.clone().exact().to_units(places),
            Number::Big(ref big) => {
                let scaled = big.with_scale(places.into());
                (scaled == **big).then(|| scaled.as_bigint_and_scale().0.to_i128()).flatten()
            }
        }
    }

    /// The nearest float, which is infinite if the number is beyond every float.
    #[inline(always)]
    pub fn to_f64(&self) -> f64 {
        match *self {
            // Both operands are exact floats, so the quotient is rounded correctly.
            Number::Small { units, scale } if units.unsigned_abs() < 1 << 53 => {
                units as f64 / POWERS[scale as usize] as f64
            }
            Number::Float(float) => float,
            _ => fast_float2::parse(self.to_text()).unwrap_or(f64::INFINITY),
        }
    }

    /// The places after the point, trailing zeros included.
    pub fn scale(&self) -> u32 {
        match self {
            Number::Small { scale, .. } => *scale,
            _ => self.to_big().fractional_digit_count().max(0) as u32,
        }
    }

    /// The digits before the point; none for a number between -1 and 1.
    pub fn whole_digits(&self) -> u32 {
        match self {
            Number::Small { units, scale } => {
                units.unsigned_abs().checked_ilog10().map_or(0, |log| (log + 1).saturating_sub(*scale))
            }
            _ if self.is_zero() => 0,
            _ => {
                let big = self.to_big();
                (big.digits() as i64 - big.fractional_digit_count()).max(0) as u32
            }
        }
    }

    /// Rounded half away from zero, or padded with zeros, to exactly `places`.
    pub fn rounded(&self, places: u32) -> Number {
        match *self {
            Number::Small { units, scale } if scale > places => {
                let divisor = POWERS[(scale - places) as usize];
                let carry = i64::from((units % divisor).abs() * 2 >= divisor) * units.signum();
                Number::Small { units: units / divisor + carry, scale: places }
            }
            _ => match self.to_units(places) {
                Some(units) => Number::from_units(units, places),
                None => self.to_big().with_scale_round(places.into(), RoundingMode::HalfUp).into(),
            },
        }
    }

    /// Both numbers in units of their common scale, if they are small.
    #[inline(always)]
    fn aligned(&self, other: &Number) -> Option<(i128, i128, u32)> {
        let (&Number::Small { units: a, scale: a_scale }, &Number::Small { units: b, scale: b_scale }) =
            (self, other)
        else {
            return None;
        };
        let scale = a_scale.max(b_scale);
        let widen = |units: i64, from: u32| i128::from(units) * i128::from(POWERS[(scale - from) as usize]);
        Some((widen(a, a_scale), widen(b, b_scale), scale))
    }

    fn either_float(&self, other: &Number) -> bool {
        matches!((self, other), (Number::Float(_), _) | (_, Number::Float(_)))
    }

    /// Exact, unless one side is a float: then both are compared as floats.
    #[inline(always)]
    pub fn compare(&self, other: &Number) -> Ordering {
        match self.aligned(other) {
            Some((a, b, _)) => a.cmp(&b),
            None if self.either_float(other) => {
                self.to_f64().partial_cmp(&other.to_f64()).unwrap_or(Ordering::Equal)
            }
            None => self.to_big().cmp(&other.to_big()),
        }
    }

    /// Exact, unless one side is a float. `None` if the result is too large.
    #[inline]
    pub fn plus(&self, other: &Number) -> Option<Number> {
        match self.aligned(other) {
            Some((a, b, scale)) => Some(Number::from_units(a + b, scale)),
            None if self.either_float(other) => Number::from_float(self.to_f64() + other.to_f64()),
            None => Some((self.to_big() + other.to_big()).into()),
        }
    }

    /// Exact, unless one side is a float. `None` if the result is too large.
    #[inline]
    pub fn times(&self, other: &Number) -> Option<Number> {
        match (self, other) {
            (&Number::Small { units: a, scale: a_scale }, &Number::Small { units: b, scale: b_scale }) => {
                Some(Number::from_units(i128::from(a) * i128::from(b), a_scale + b_scale))
            }
            _ if self.either_float(other) => Number::from_float(self.to_f64() * other.to_f64()),
            _ => {
                let length = |number: &Number| (number.whole_digits() + number.scale()) as usize;
                (length(self) + length(other) <= MOST_DIGITS).then(|| (self.to_big() * other.to_big()).into())
            }
        }
    }

    pub fn negated(&self) -> Number {
        match self {
            Number::Small { units, scale } => Number::from_units(-i128::from(*units), *scale),
            Number::Big(big) => (-big.as_ref()).into(),
            Number::Float(float) => Number::Float(-float),
        }
    }

    /// `None` for infinity and NaN.
    #[inline(always)]
    pub fn from_float(float: f64) -> Option<Number> {
        float.is_finite().then_some(Number::Float(float))
    }

    /// Appends the text form. An exact number has no exponent, and keeps its trailing zeros.
    #[inline]
    pub fn write(&self, out: &mut impl TextOut) {
        match self {
            Number::Small { units, scale } => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(units.unsigned_abs());
                let scale = *scale as usize;
                let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
                out.put(if *units < 0 { "-" } else { "" });
                out.put(if whole.is_empty() { "0" } else { whole });
                if scale > 0 {
                    out.put(&".000000000000000000"[..1 + scale - fraction.len()]);
                    out.put(fraction);
                }
            }
            Number::Big(big) => out.put(&big.to_plain_string()),
            Number::Float(float) => write_float(*float, out),
        }
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    /// The number as a value, with its digits in `scratch` if it needs them.
    #[inline]
    pub fn value_in<'a>(&self, scratch: &'a mut String) -> Value<'a> {
        match *self {
            Number::Small { units, scale: 0 } => Value::Int(units),
            Number::Float(float) => Value::Float(float),
            _ => {
                scratch.clear();
                self.write(scratch);
                Value::Number(scratch)
            }
        }
    }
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
        let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (point, comma) = if separator == DecimalSeparator::Comma { (',', '.') } else { ('.', ',') };
        let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
        let power = exponent.strip_prefix(['-', '+']).unwrap_or(exponent);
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

/// Whether `text` is a number as JSON spells them, and so can be a [`Value::Number`].
pub fn is_json_number(text: &str) -> bool {
    let mut parser = jiter::Jiter::new(text.as_bytes());
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && parser.next_number_bytes().is_ok_and(|number| number.len() == text.len())
}

/// The shortest text that reads back as `float`, with no `.0` and no exponent from 1e-6 up to 1e21.
#[inline]
pub fn write_float(float: f64, out: &mut impl TextOut) {
    let size = float.abs();
    if (1e-4..1e15).contains(&size) || size == 0.0 {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(float);
        out.put(text.strip_suffix(".0").unwrap_or(text));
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
    use super::DecimalSeparator::{Comma, Point, Unstated};
    use super::*;

    #[test]
    fn reads_numbers_as_people_write_them() {
        let long = "123456789012345678901234567890123456789012.5";
        for (text, separator, expected) in [
            (" -0042 ", Unstated, Ok("-42")),
            ("+.50", Unstated, Ok("0.50")),
            ("5.", Unstated, Ok("5")),
            ("1.5E3", Unstated, Ok("1500")),
            ("25e-3", Unstated, Ok("0.025")),
            ("1,234.5", Unstated, Ok("1234.5")),
            ("1,234,567", Unstated, Ok("1234567")),
            ("1,234", Point, Ok("1234")),
            ("1 234,5", Comma, Ok("1234.5")),
            ("1.234", Comma, Ok("1234")),
            (long, Unstated, Ok(long)),
            ("1,234", Unstated, Err(NotANumber::Separator)),
            ("12,5", Unstated, Err(NotANumber::Separator)),
            ("0,123", Point, Err(NotANumber::Separator)),
            ("1.5", Comma, Err(NotANumber::Separator)),
            ("NaN", Unstated, Err(NotANumber::Other)),
            (".", Unstated, Err(NotANumber::Other)),
            ("1e", Unstated, Err(NotANumber::Other)),
            ("1e999999999", Unstated, Err(NotANumber::Other)),
        ] {
            let read = Number::parse(text, separator).map(|number| number.to_text());
            assert_eq!(read, expected.map(str::to_owned), "{text}");
        }
    }

    #[test]
    fn the_plain_path_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..50_000 {
            let pick = |_| ['0', '1', '5', '9', '9', '7', '.', '-', '/', ':', 'é'][random.usize(..11)];
            let text: String = (0..round % 11).map(pick).collect();
            let read = |number: Result<Number, _>| number.map(|number| number.to_text());
            assert_eq!(read(Number::parse(&text, Point)), read(Number::parse_any(&text, Point)), "{text}");
        }
    }

    #[test]
    fn writes_floats_plainly() {
        for (float, text) in
            [(3.0, "3"), (1e20, "100000000000000000000"), (1e21, "1e+21"), (1e-6, "0.000001")]
        {
            assert_eq!(Value::Float(float).text(), text);
        }
    }

    #[test]
    fn rounds_half_away_from_zero() {
        for (text, rounded) in [("2.345", "2.35"), ("-2.345", "-2.35"), ("0.004", "0.00"), ("7", "7.00")] {
            assert_eq!(Number::parse(text, Point).unwrap().rounded(2).to_text(), rounded);
        }
    }
}
