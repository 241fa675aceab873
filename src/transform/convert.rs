//! Conversions to numbers, booleans and text.

use super::step::Strictness::{self, Must, Permissive};
use super::{Step, Transform, null_for};
use crate::settings::{Diagnostic, Located, Section};
use crate::value::survey::DECIMAL_DIGITS;
use crate::value::{Kind, NotANumber, Number, Quick, Type, Value};

pub const TO_INT: Transform = Transform {
    name: "toInt",
    description: "Makes a 64-bit integer, or else null. A fraction is never cut off.",
    examples: &[("", r#"" 12.0 ""#, "12"), ("", r#""1e3""#, "1000"), ("", r#""12.5""#, "null")],
    read: |_| Some(to_int(Permissive)),
};

pub const MUST_TO_INT: Transform = Transform {
    name: "mustToInt",
    description: "Makes a 64-bit integer, or else a record error. Null and empty are errors too.",
    examples: &[("", r#""-0042""#, "-42"), ("", r#""12.5""#, "error: is not an integer")],
    read: |_| Some(to_int(Must)),
};

fn to_int(strictness: Strictness) -> Step {
    Step::new(move |input, scope| {
        let separator = scope.decimal_separator();
        let quick = |units, scale| (scale == 0).then_some(Quick::Word(units as u64));
        input.map_numbers((Type::Int, Kind::Int), separator, quick, move |value, _| {
            let reason = match value.number(separator) {
                Ok(number) => match number.to_i64() {
                    Some(int) => return Ok(Value::Int(int)),
                    None if number.whole_digits() > 18 => "is too large for a 64-bit integer",
                    None => "is not an integer",
                },
                Err(NotANumber::Other) => "is not an integer",
                Err(wrong) => wrong.reason(),
            };
            strictness.fail(value, reason, null_for(value))
        })
    })
}

pub const TO_FLOAT: Transform = Transform {
    name: "toFloat",
    description: "Makes a 64-bit float, or else null.",
    examples: &[("", r#""1,234.50""#, "1234.5"), ("", r#""NaN""#, "null")],
    read: |_| Some(to_float(Permissive)),
};

pub const MUST_TO_FLOAT: Transform = Transform {
    name: "mustToFloat",
    description: "Makes a 64-bit float, or else a record error. Null and empty are errors too.",
    examples: &[("", r#"".5""#, "0.5"), ("", r#""""#, "error: is empty")],
    read: |_| Some(to_float(Must)),
};

fn to_float(strictness: Strictness) -> Step {
    Step::new(move |input, scope| {
        let separator = scope.decimal_separator();
        let quick = |units, scale| Some(Quick::Word(Number::Small { units, scale }.to_f64().to_bits()));
        input.map_numbers((Type::Float, Kind::Float), separator, quick, move |value, _| {
            match value.number(separator).map(|number| number.to_f64()) {
                Ok(float) if float.is_finite() => Ok(Value::Float(float)),
                Ok(_) => strictness.fail(value, "is too large for a float", Value::Null),
                Err(wrong) => strictness.fail(value, wrong.reason(), null_for(value)),
            }
        })
    })
}

pub const TO_BOOL: Transform = Transform {
    name: "toBool",
    description: "Makes a boolean, or else null. The words are `true`, `t`, `yes`, `y`, `1` and `false`, `f`, \
        `no`, `n`, `0`, in any letter case. Every number but 0 is true. Null and empty are false.",
    examples: &[("", r#""Yes""#, "true"), ("", r#""""#, "false"), ("", r#""maybe""#, "null")],
    read: |_| Some(to_bool(Permissive)),
};

pub const MUST_TO_BOOL: Transform = Transform {
    name: "mustToBool",
    description: "Makes a boolean, or else a record error. It takes the words and numbers that `toBool` does, \
        but neither null nor empty.",
    examples: &[("", "-3", "true"), ("", r#""maybe""#, "error: is neither true nor false")],
    read: |_| Some(to_bool(Must)),
};

fn to_bool(strictness: Strictness) -> Step {
    Step::new(move |input, _| {
        input.convert(Type::Bool, move |value| match value.boolean() {
            Some(flag) => Ok(Value::Bool(flag)),
            None => {
                let fallback = if value.is_blank() { Value::Bool(false) } else { Value::Null };
                strictness.fail(value, "is neither true nor false", fallback)
            }
        })
    })
}

pub const TO_DECIMAL: Transform = Transform {
    name: "toDecimal",
    description: "Makes an exact decimal of up to 38 digits. Empty gives null, and what is no number is a \
        record error.",
    examples: &[
        ("scale: 2", r#""4.3""#, "4.30"),
        (
            "scale: 2",
            r#""1.235""#,
            "error: has more decimal places than `scale` allows, and `round` is not set",
        ),
        ("scale: 2, round: true", r#""-1.235""#, "-1.24"),
    ],
    read: read_decimal,
};

fn read_decimal(params: &mut Section) -> Option<Step> {
    let scale: Option<Located<usize>> =
        params.get("scale", "Places after the point. Default: as many as each value has.");
    let round: bool =
        params.get_or_default("round", "Rounds half away from zero to `scale`, instead of failing.");
    if let Some(scale) = scale.as_ref().filter(|scale| scale.value > DECIMAL_DIGITS as usize) {
        return params
            .report(Diagnostic::at(&scale.span, format!("`scale` can be at most {DECIMAL_DIGITS}")));
    }
    if round && !params.has("scale") {
        return params.refuse("`round` needs a `scale` to round to");
    }
    let scale = scale.map(|scale| scale.value as u8);
    Some(Step::new(move |input, scope| {
        let separator = scope.decimal_separator();
        input.map(Type::Decimal { scale }, move |value, out| {
            let mut number = match value.number(separator) {
                Ok(number) => number.exact(),
                Err(_) if value.is_blank() => return Ok(null_for(value)),
                Err(wrong) => return Err(wrong.reason().into()),
            };
            if let Some(scale) = scale.map(u32::from).filter(|scale| *scale != number.scale()) {
                let scaled = number.rounded(scale);
                if !round && scaled.compare(&number).is_ne() {
                    return Err("has more decimal places than `scale` allows, and `round` is not set".into());
                }
                number = scaled;
            }
            if number.whole_digits() + number.scale() > DECIMAL_DIGITS {
                return Err("has more digits than a decimal holds".into());
            }
            number.write(out);
            Ok(Value::Number(out))
        })
    }))
}

pub const TO_STRING: Transform = Transform {
    name: "toString",
    description: "Gives the text form. That of null is empty text.",
    examples: &[("", "1.10", r#""1.10""#), ("", "null", r#""""#)],
    read: |_| {
        Some(Step::new(|input, _| input.map(Type::Text, |value, out| Ok(Value::Text(value.text_in(out))))))
    },
};
