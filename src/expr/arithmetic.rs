//! Arithmetic. It is exact unless a float takes part, and null or blank makes it null.

use super::piece::{Arguments, Piece, combine};
use crate::limits;
use crate::value::kernel::{Fault, Outcome};
use crate::value::{DecimalSeparator, NotANumber, Number, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

pub fn apply(operation: Arithmetic, left: Piece, right: Piece, separator: DecimalSeparator) -> Piece {
    use Arithmetic::*;
    if operation == Add && (left.textual || right.textual) {
        let joined = combine([left, right], Type::Text, |sides, out| {
            if sides.get(0)?.is_null() | sides.get(1)?.is_null() { Ok(Value::Null) } else { join(sides, out) }
        });
        return Piece { textual: true, ..joined };
    }
    let ty = match operation {
        BitAnd | BitOr | BitXor | ShiftRight => Type::Int,
        ShiftLeft => Type::Any,
        Divide => Type::Float,
        _ if [&left, &right].iter().any(|side| side.ty() == Some(Type::Float)) => Type::Float,
        _ => Type::Any,
    };
    combine([left, right], ty, move |sides, out| {
        let (a, b) = if operation == Add && !is_number(sides.get(0)?) && !is_number(sides.get(1)?) {
            match addends(sides, separator)? {
                Some(numbers) => numbers,
                None => return join(sides, out),
            }
        } else {
            (sides.number(0, separator)?, sides.number(1, separator)?)
        };
        let (Some(a), Some(b)) = (a, b) else { return Ok(Value::Null) };
        match calculate(operation, &a, &b) {
            Ok(result) => Ok(result.value_in(out)),
            Err((side, reason)) => Err(sides.blame(side, reason)),
        }
    })
}

#[inline(always)]
fn is_number(value: Value) -> bool {
    matches!(value, Value::Int(_) | Value::Float(_) | Value::Number(_))
}

type Addends = (Option<Number>, Option<Number>);

/// What `+` adds where neither side is a number by its kind, or `None` if it joins them.
#[inline(always)]
fn addends(sides: Arguments, separator: DecimalSeparator) -> Result<Option<Addends>, Fault> {
    let (left, right) = (sides.get(0)?, sides.get(1)?);
    match (left.number(separator), right.number(separator)) {
        (Ok(a), Ok(b)) => Ok(Some((Some(a), Some(b)))),
        _ if left.is_null() || right.is_null() => Ok(Some((None, None))),
        (Ok(_), _) if right.is_blank() => Ok(Some((None, None))),
        (_, Ok(_)) if left.is_blank() => Ok(Some((None, None))),
        (Err(NotANumber::Other), _) | (_, Err(NotANumber::Other)) => Ok(None),
        // Joined, `1,5` and `2` would pass for a sum.
        (a, _) => Err(sides.blame(usize::from(a.is_ok()), NotANumber::Separator.reason())),
    }
}

/// The text forms of all arguments, one after another.
#[inline]
pub fn join<'a>(parts: Arguments<'a>, out: &'a mut String) -> Outcome<'a> {
    for index in 0..parts.len() {
        parts.get(index)?.write_text(out);
        if out.len() > limits::RECORD_BYTES {
            return Err(parts.blame(index, "makes the text longer than a record may be"));
        }
    }
    Ok(Value::Text(out))
}

/// Fails with the side at fault and the reason.
#[inline(always)]
fn calculate(operation: Arithmetic, a: &Number, b: &Number) -> Result<Number, (usize, &'static str)> {
    use Arithmetic::*;
    let whole = |side, number: &Number| number.to_i64().ok_or((side, NOT_WHOLE));
    let shift = || b.to_i64().filter(|bits| (0..64).contains(bits)).ok_or((1, "is not a shift from 0 to 63"));
    let result = match operation {
        Divide | Remainder if b.is_zero() => return Err((1, "is zero, and nothing can be divided by it")),
        Add => a.plus(b),
        Subtract => a.plus(&b.negated()),
        Multiply => a.times(b),
        Divide => Number::from_float(a.to_f64() / b.to_f64()),
        Remainder => remainder(a, b),
        Power => power(a, b),
        BitAnd => Some((whole(0, a)? & whole(1, b)?).into()),
        BitOr => Some((whole(0, a)? | whole(1, b)?).into()),
        BitXor => Some((whole(0, a)? ^ whole(1, b)?).into()),
        ShiftLeft => Some(Number::from_units(i128::from(whole(0, a)?) << shift()?, 0)),
        ShiftRight => Some((whole(0, a)? >> shift()?).into()),
    };
    result.ok_or((0, "gives a result that is too large, or no number"))
}

const NOT_WHOLE: &str = "is not a 64-bit integer";

/// It has the sign of `a`.
#[inline]
fn remainder(a: &Number, b: &Number) -> Option<Number> {
    match (a, b) {
        (&Number::Small { units: a, scale: 0 }, &Number::Small { units: b, scale: 0 }) => {
            Some(a.wrapping_rem(b).into())
        }
        (Number::Float(_), _) | (_, Number::Float(_)) => Number::from_float(a.to_f64() % b.to_f64()),
        _ => {
            let scale = a.scale().max(b.scale());
            Some(match a.to_units(scale).zip(b.to_units(scale)) {
                Some((a, b)) => Number::from_units(a.wrapping_rem(b), scale),
                None => (a.to_big() % b.to_big()).into(),
            })
        }
    }
}

/// Exact for whole numbers whose power has up to 38 digits.
fn power(base: &Number, exponent: &Number) -> Option<Number> {
    if let (&Number::Small { units: base, scale: 0 }, &Number::Small { units: exponent, scale: 0 }) =
        (base, exponent)
        && let Some(exact) =
            u32::try_from(exponent).ok().and_then(|times| i128::from(base).checked_pow(times))
    {
        return Some(Number::from_units(exact, 0));
    }
    Number::from_float(base.to_f64().powf(exponent.to_f64()))
}

/// The type of a result that is a float for a float, and exact for anything else.
pub fn like(operand: &Piece) -> Type {
    operand.ty().filter(|ty| *ty == Type::Float).unwrap_or(Type::Any)
}

pub fn negate(operand: Piece, separator: DecimalSeparator) -> Piece {
    let ty = like(&operand);
    combine([operand], ty, move |sides, out| {
        Ok(sides.number(0, separator)?.map_or(Value::Null, |number| number.negated().value_in(out)))
    })
}

pub fn invert(operand: Piece, separator: DecimalSeparator) -> Piece {
    combine([operand], Type::Int, move |sides, _| match sides.number(0, separator)? {
        Some(number) => number.to_i64().map(|int| Value::Int(!int)).ok_or_else(|| sides.blame(0, NOT_WHOLE)),
        None => Ok(Value::Null),
    })
}
