//! Whether a field's values are numbers, and with which decimal separator.

use super::{Conversion, Doubt, Guess, Verdict};
use crate::value::DecimalSeparator::{self, Comma, Point, Unstated};
use crate::value::survey::DECIMAL_DIGITS;
use crate::value::{Kind, Number, Value};

#[derive(Clone, Default)]
pub struct Numbers {
    point: Reading,
    comma: Reading,
    /// Some text is no number until a separator is stated.
    needs_separator: bool,
    /// Some text has something other than digits and a minus sign.
    marked: bool,
    /// Spaces between digits, or an exponent, may be part of a code. Beside fractions they are not.
    needs_fraction: bool,
    code: bool,
    /// Some value is no IP address, which passes for a number with points between its thousands.
    not_address: bool,
    /// Some text is an amount such as `1,50 €`, though no number.
    comma_amounts: bool,
    /// Some values are numbers already.
    native: bool,
}

/// The values as one separator has them.
#[derive(Clone, Default)]
struct Reading {
    unfit: bool,
    fraction: bool,
    not_int: bool,
    whole_digits: u32,
    scale: u32,
}

impl Reading {
    #[inline]
    fn observe(&mut self, value: Value, separator: DecimalSeparator, mark: char) {
        if self.unfit {
            return;
        }
        match value.number(separator).map(Number::exact) {
            Ok(number) => {
                self.fraction |=
                    number.scale() > 0 && matches!(value, Value::Text(text) if text.contains(mark));
                self.not_int |= !matches!(number, Number::Small { scale: 0, .. });
                self.whole_digits = self.whole_digits.max(number.whole_digits());
                self.scale = self.scale.max(number.scale());
            }
            Err(_) => self.unfit = true,
        }
    }

    fn merge(&mut self, other: &Reading) {
        self.unfit |= other.unfit;
        self.fraction |= other.fraction;
        self.not_int |= other.not_int;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
    }
}

impl Numbers {
    #[inline]
    pub fn observe(&mut self, value: Value) {
        self.comma_amounts |= matches!(value, Value::Text(text) if is_comma_amount(text));
        if self.point.unfit && self.comma.unfit {
            return;
        }
        self.point.observe(value, Point, '.');
        self.comma.observe(value, Comma, ',');
        let Value::Text(text) = value else { return self.native = true };
        self.not_address = self.not_address || text.parse::<std::net::Ipv4Addr>().is_err();
        let unsigned = text.trim_prefix('-').as_bytes();
        self.code |= matches!(unsigned, [b'+', ..] | [b'0', b'0'..=b'9', ..]) || text == "-0";
        if unsigned.iter().all(u8::is_ascii_digit) {
            return;
        }
        self.marked = true;
        self.needs_separator = self.needs_separator || Number::parse(text, Unstated).is_err();
        self.needs_fraction |= unsigned.iter().any(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b','));
        let bare_exponent = unsigned.windows(2).any(|pair| matches!(pair, [b'e' | b'E', b'0'..=b'9']));
        if bare_exponent || text.ends_with(['.', ',']) || text.starts_with(',') {
            (self.point.unfit, self.comma.unfit) = (true, true);
        }
    }

    pub fn merge(&mut self, other: &Numbers) {
        self.point.merge(&other.point);
        self.comma.merge(&other.comma);
        self.needs_separator |= other.needs_separator;
        self.marked |= other.marked;
        self.needs_fraction |= other.needs_fraction;
        self.code |= other.code;
        self.not_address |= other.not_address;
        self.comma_amounts |= other.comma_amounts;
        self.native |= other.native;
    }

    /// The separator that these values prove. Points between thousands prove none: an IP address has those.
    fn proven(&self) -> Option<DecimalSeparator> {
        match (self.point.unfit, self.comma.unfit) {
            (true, true) if self.comma_amounts => Some(Comma),
            _ if self.code => None,
            (false, true) => Some(Point),
            (true, false) if self.comma.fraction => Some(Comma),
            _ => None,
        }
    }

    pub fn verdict(&self, stated: DecimalSeparator, shared: Option<DecimalSeparator>) -> Verdict {
        if (self.point.unfit && self.comma.unfit) || (self.marked && !self.not_address) {
            return Err(None);
        }
        if self.code {
            return Err(Some(Doubt::Code));
        }
        if self.needs_fraction && !self.point.fraction && !self.comma.fraction {
            return Err(None);
        }
        let chosen = Some(stated).filter(|stated| *stated != Unstated).or(self.proven()).or(shared);
        let (separator, reading) = match chosen {
            _ if !self.marked => (Unstated, &self.point),
            // A job states one separator. It can rewrite text that has the other, but not numbers among it.
            Some(Comma) if self.native && stated != Comma && shared != Some(Comma) => return Err(None),
            Some(Comma) => (Comma, &self.comma),
            Some(_) if !self.needs_separator => (Unstated, &self.point),
            Some(Point) => (Point, &self.point),
            Some(Unstated) | None => return Err(Some(Doubt::Separator)),
        };
        match reading {
            Reading { unfit: true, .. } => Err(Some(Doubt::Separator)),
            Reading { not_int: false, .. } => Ok(Conversion::Integer(separator)),
            Reading { scale, whole_digits, .. } if *scale > 0 && scale + whole_digits <= DECIMAL_DIGITS => {
                Ok(Conversion::Decimal { separator, scale: *scale as u8 })
            }
            _ => Err(Some(Doubt::TooLong)),
        }
    }
}

fn is_comma_amount(text: &str) -> bool {
    let bare = text.strip_suffix(['€', '%']).or_else(|| text.strip_prefix('€'));
    bare.is_some_and(|bare| {
        Number::parse(bare, Comma).is_ok() && Number::parse(bare, Point).is_err() && bare.contains(',')
    })
}

/// The separator that fields prove: `Unstated` if none does, and `None` if they disagree.
pub fn shared_separator<'a>(fields: impl IntoIterator<Item = &'a Guess>) -> Option<DecimalSeparator> {
    let mut proven =
        fields.into_iter().filter(|field| field.has(Kind::Text)).filter_map(|field| field.numbers.proven());
    let first = proven.next().unwrap_or(Unstated);
    proven.all(|other| other == first).then_some(first)
}
