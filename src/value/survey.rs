//! Finds the one type that every value of a field fits.

use std::sync::Arc;

use super::moment::read_clock;
use super::{DecimalSeparator, Kind, Number, Type, Value, json};

/// The most digits of a decimal column.
pub const DECIMAL_DIGITS: u32 = 38;

#[derive(Clone, Default)]
pub struct Survey {
    kinds: u16,
    not_int: bool,
    not_float: bool,
    not_decimal: bool,
    whole_digits: u32,
    scale: u32,
    zoned: bool,
    unzoned: bool,
    nanos: bool,
    /// Outside the years 1678 to 2261, which is all that 64 bits of nanoseconds span.
    distant: bool,
    /// Of the items of lists, where dates and times are text: whether some text is neither.
    other_text: bool,
    items: Option<Box<Survey>>,
}

const NUMBERS: u16 = Kind::Int.bit() | Kind::Float.bit() | Kind::Number.bit();

impl Survey {
    #[inline]
    pub fn observe(&mut self, value: Value) {
        self.kinds |= value.kind().bit();
        match value {
            Value::Float(float) => {
                self.not_int = true;
                match Number::from_float(float) {
                    Some(number) => self.measure(&number.exact()),
                    None => self.not_decimal = true,
                }
            }
            Value::Int(_) | Value::Number(_) => match value.number(DecimalSeparator::Point) {
                Ok(number) => {
                    self.not_int |= !matches!(number, Number::Small { scale: 0, .. });
                    self.not_float = self.not_float || !survives_float(&number);
                    self.measure(&number);
                }
                Err(_) => self.kinds |= Kind::Text.bit(),
            },
            Value::Timestamp(text) => {
                let Some(moment) = value.moment() else { return };
                self.zoned |= moment.offset.is_some();
                self.unzoned |= moment.offset.is_none();
                self.nanos |= moment.nanos % 1000 != 0;
                self.distant |= !("1678".."2262").contains(&text);
            }
            Value::Time(text) if read_clock(text.as_bytes()).is_none() => self.kinds |= Kind::Text.bit(),
            Value::List(list) => {
                let items = self.items.get_or_insert_default();
                json::for_each_item(list, |item| items.observe_item(item));
            }
            _ => {}
        }
    }

    fn observe_item(&mut self, item: Value) {
        self.observe(item);
        if let (Value::Text(text), false) = (item, self.other_text) {
            self.other_text = item.moment().is_none() && read_clock(text.as_bytes()).is_none();
        }
    }

    fn present_kinds(&self) -> u16 {
        self.kinds & !(Kind::Null.bit() | Kind::Missing.bit())
    }

    fn measure(&mut self, number: &Number) {
        self.whole_digits = self.whole_digits.max(number.whole_digits());
        self.scale = self.scale.max(number.scale());
    }

    pub fn merge(&mut self, other: &Survey) {
        self.kinds |= other.kinds;
        self.not_int |= other.not_int;
        self.not_float |= other.not_float;
        self.not_decimal |= other.not_decimal;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.zoned |= other.zoned;
        self.unzoned |= other.unzoned;
        self.nanos |= other.nanos;
        self.distant |= other.distant;
        self.other_text |= other.other_text;
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().merge(items);
        }
    }

    /// The settled type of a field that was `declared` so. Text holds whatever nothing else does.
    pub fn settle(&self, declared: &Type) -> Type {
        let kinds = self.present_kinds();
        let only = |wanted: u16| kinds & !wanted == 0;
        match declared {
            _ if kinds == 0 && declared.is_settled() => declared.clone(),
            Type::List(_) if only(Kind::List.bit()) => self.settle_item(declared).unwrap_or(Type::Text),
            Type::Object(_) if only(Kind::Object.bit()) => declared.clone(),
            Type::Decimal { scale } if only(NUMBERS) => self.decimal(scale.map_or(0, u32::from)),
            _ if kinds == 0 => Type::Text,
            _ if only(NUMBERS) && !self.not_int => Type::Int,
            _ if only(NUMBERS) && !self.not_float => Type::Float,
            _ if only(NUMBERS) => self.decimal(0),
            _ if only(Kind::Bool.bit()) => Type::Bool,
            _ if only(Kind::Date.bit()) => Type::Date,
            _ if only(Kind::Time.bit()) => Type::Time,
            _ if only(Kind::Timestamp.bit())
                && self.zoned != self.unzoned
                && !(self.nanos && self.distant) =>
            {
                Type::Timestamp { zoned: self.zoned, nanos: self.nanos }
            }
            // A sheet's timestamps at midnight read as dates.
            _ if only(Kind::Timestamp.bit() | Kind::Date.bit()) && !self.zoned && !self.nanos => {
                Type::Timestamp { zoned: false, nanos: false }
            }
            _ => Type::Text,
        }
    }

    /// PostgreSQL's arrays may have more dimensions than they declare, and hold `NaN` or infinite dates.
    fn settle_item(&self, declared: &Type) -> Option<Type> {
        let kinds = self.present_kinds();
        match (declared, &self.items) {
            (Type::Any, _) => Some(Type::Any),
            (_, Some(items)) if kinds == Kind::List.bit() => {
                let item = if let Type::List(item) = declared { item } else { declared };
                items.settle_item(item).map(|item| Type::List(Arc::new(item)))
            }
            (_, Some(_)) => None,
            (Type::Decimal { .. }, _) if kinds != 0 => {
                Some(self.settle(declared)).filter(|ty| *ty != Type::Text)
            }
            (Type::Date | Type::Time | Type::Timestamp { .. }, _) if self.other_text => None,
            _ => Some(declared.clone()),
        }
    }

    fn decimal(&self, least_scale: u32) -> Type {
        let scale = self.scale.max(least_scale);
        let fits = !self.not_decimal && self.whole_digits + scale <= DECIMAL_DIGITS;
        if fits { Type::Decimal { scale: Some(scale as u8) } } else { Type::Text }
    }
}

/// Whether the nearest float's text form is the same number.
pub fn survives_float(number: &Number) -> bool {
    matches!(number, Number::Small { units, .. } if units.unsigned_abs() < 1_000_000_000_000_000)
        || Number::from_float(number.to_f64()).is_some_and(|float| float.exact().compare(number).is_eq())
}
