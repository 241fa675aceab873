//! Transforms that pass a value on as it is, or fail its record.

use std::sync::Arc;

use super::{Step, Transform};
use crate::expr::set::ValueSet;
use crate::settings::{Context, Section, Setting};
use crate::value::{DecimalSeparator, Literal, Number};
use crate::yaml_tree::Node;

pub const REQUIRED: Transform = Transform {
    name: "validateRequired",
    description: "Fails on null, and on text that is empty or all white space.",
    examples: &[("", "0", "0"), ("", r#"" ""#, "error: is required")],
    read: |_| Some(required()),
};

pub fn required() -> Step {
    Step::new(|input, _| {
        input.check(|value| if value.is_blank() { Err("is required".into()) } else { Ok(()) })
    })
}

pub const NUMERIC_RANGE: Transform = Transform {
    name: "validateNumericRange",
    description: "Fails on a number out of range, and on what is no number. Null and empty pass.",
    examples: &[
        ("min: 1, max: 10.5", r#""10.5""#, r#""10.5""#),
        ("min: 1, max: 10.5", "11", "error: is above the maximum of 10.5"),
    ],
    read: read_range,
};

fn read_range(params: &mut Section) -> Option<Step> {
    let min: Option<Number> = params.get("min", "The lowest number that passes.");
    let max: Option<Number> = params.get("max", "The highest number that passes.");
    if !params.has("min") && !params.has("max") {
        return params.refuse("a range needs `min`, `max` or both");
    }
    if min.as_ref().zip(max.as_ref()).is_some_and(|(min, max)| min.compare(max).is_gt()) {
        return params.refuse("`min` is above `max`, so no number could pass");
    }
    let bound = |bound: Option<Number>, side: &str| {
        bound.map(|number| (format!("is {side} of {}", number.to_text()), number))
    };
    let (min, max) = (bound(min, "below the minimum"), bound(max, "above the maximum"));
    Some(Step::new(move |input, scope| {
        let (min, max, separator) = (min.clone(), max.clone(), scope.decimal_separator());
        input.check(move |value| match (value.number(separator), &min, &max) {
            (Ok(number), Some((reason, min)), _) if number.compare(min).is_lt() => Err(reason.clone().into()),
            (Ok(number), _, Some((reason, max))) if number.compare(max).is_gt() => Err(reason.clone().into()),
            (Err(wrong), ..) if !value.is_blank() => Err(wrong.reason().into()),
            _ => Ok(()),
        })
    }))
}

impl Setting for Number {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let number = node.text().and_then(|text| Number::parse(text, DecimalSeparator::Unstated).ok());
        number.or_else(|| context.refuse(node, "expected a number here"))
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"type": ["number", "string"]})
    }
}

pub const ALLOWED_VALUES: Transform = Transform {
    name: "validateAllowedValues",
    description: "Fails unless the value equals one of a list. Equal means what `==` does in an expression, so \
        null and empty pass only if they are listed.",
    examples: &[
        ("values: [a, 1]", r#""1.0""#, r#""1.0""#),
        ("values: [a, 1]", r#""A""#, "error: is not one of the allowed values"),
    ],
    read: |params| {
        let values: Vec<Literal> = params.require("values", "The values that pass.")?;
        if values.is_empty() {
            return params.refuse("`values` is empty, so nothing could pass");
        }
        Some(Step::new(move |input, scope| {
            let allowed = Arc::new(ValueSet::new(values.clone(), scope.decimal_separator()));
            input.check(move |value| allowed.contains(value).ok_or("is not one of the allowed values".into()))
        }))
    },
};
