//! Numbers: reading them from text, exact arithmetic, and the text form of floats.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

pub use super::digits::write_float;
use super::{TextOut, Value, digits, plain_number, spelling};

/// Bounds the work that one value can cause. PostgreSQL's largest `numeric` has 147,455 digits.
pub(super) const MOST_DIGITS: usize = 150_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// A point, but `1,234` is refused: it could be either of two numbers.
    #[default]
    Unstated,
    Point,
    Comma,
}

impl DecimalSeparator {
    #[inline(always)]
    pub(super) fn byte(self) -> u8 {
        if self == DecimalSeparator::Comma { b',' } else { b'.' }
    }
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

pub const POWERS: [i64; 19] = {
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
        match plain_number::read(text.as_bytes(), separator.byte()) {
            Some((units, scale)) => Ok(Number::Small { units, scale }),
            None => spelling::read_any(text, separator),
        }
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
        #[inline(never)]
        fn read_back(float: f64) -> Number {
            match digits::hundredths(float) {
                Some((units, scale)) => Number::Small { units, scale },
                None => Number::parse(&Value::Float(float).text(), DecimalSeparator::Point)
                    .unwrap_or(Number::Float(float)),
            }
        }
        if let Number::Float(float) = self { read_back(float) } else { self }
    }

    #[inline]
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
    #[inline(always)]
    pub fn plus(&self, other: &Number) -> Option<Number> {
        if let (Number::Small { units: a, scale }, Number::Small { units: b, scale: same }) = (self, other)
            && let (Some(units), true) = (a.checked_add(*b), scale == same)
        {
            return Some(Number::Small { units, scale: *scale });
        }
        self.plus_any(other)
    }

    fn plus_any(&self, other: &Number) -> Option<Number> {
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
            Number::Small { units, scale } => digits::write_units(*units, *scale, out),
            Number::Big(big) => out.put(&big.to_plain_string()),
            Number::Float(float) => digits::write_float(*float, out),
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

/// Whether `text` is a number as JSON spells them, and so can be a [`Value::Number`].
pub fn is_json_number(text: &str) -> bool {
    let mut parser = jiter::Jiter::new(text.as_bytes());
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && parser.next_number_bytes().is_ok_and(|number| number.len() == text.len())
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
