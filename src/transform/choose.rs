//! Transforms that choose a value or compute one.

use super::{Step, Transform};
use crate::expr::{self, Expression, Need, common_type, typed};
use crate::settings::{Block, Located, OneOrMany, Section};
use crate::value::kernel::{Results, by_row};
use crate::value::{Literal, Value};

pub const COALESCE: Transform = Transform {
    name: "coalesce",
    description: "Gives the first of several fields that is neither null nor empty text. The fields need not exist.",
    examples: &[("fields: [mobile, fax, phone]", r#"{"mobile": "", "phone": "555"}"#, r#""555""#)],
    read: |params| {
        let OneOrMany::<Located<String>>(fields) =
            params.require("fields", "The fields to try, in order.")?;
        if fields.is_empty() {
            return params.refuse("`fields` is empty");
        }
        let reads = fields.clone();
        let step = Step::new(move |_, scope| {
            let terms: Vec<_> = fields.iter().map(|field| scope.field(field, Need::Optional)).collect();
            let ty = common_type(terms.iter().map(|term| Some(term.ty.clone())));
            by_row(terms, ty, |fields, row, results| {
                let mut values = fields.iter().map(|field| field.get(row));
                results.push(
                    values
                        .find(|value| !matches!(value, Ok(value) if value.is_empty()))
                        .unwrap_or(Ok(Value::Null)),
                );
            })
        });
        Some(Step { reads, input_optional: true, ..step })
    },
};

pub const DEFAULT: Transform = Transform {
    name: "default",
    description: "Puts a value in the place of null and empty text.",
    examples: &[("value: none", r#""""#, r#""none""#), ("value: none", "0", "0")],
    read: |params| {
        let (default, default_type) = typed(params.require("value", "The value to use.")?);
        Some(Step::new(move |input, _| {
            let (ty, default) =
                (common_type([Some(input.ty.clone()), default_type.clone()]), default.clone());
            input.each(ty, move || {
                let default = default.clone();
                move |value: Value, results: &mut Results| {
                    results.push(Ok(if value.is_empty() { default.value() } else { value }))
                }
            })
        }))
    },
};

struct Branch(Expression, Literal);

impl Block for Branch {
    fn read(branch: &mut Section) -> Option<Self> {
        let condition = branch.require("condition", "An expression.");
        let value = branch.require("value", "The result if the condition is true.");
        Some(Branch(condition?, value?))
    }
}

pub const BRANCH: Transform = Transform {
    name: "branch",
    description: "Gives the value of the first condition that is true, or else the input. Conditions are \
        [expressions](expressions.md), in which `inputValue` is the input.",
    examples: &[
        ("branches: [{condition: inputValue >= 100, value: gold}]", r#""250""#, r#""gold""#),
        ("branches: [{condition: inputValue >= 100, value: gold}]", r#""7""#, r#""7""#),
    ],
    read: |params| {
        let branches: Vec<Branch> = params.require("branches", "A list of `{condition, value}`.")?;
        let cases: Vec<_> = branches.into_iter().map(|Branch(condition, value)| (condition, value)).collect();
        let reads = cases.iter().flat_map(|(condition, _)| condition.fields_besides_input()).collect();
        Some(from_expressions(reads, Step::new(move |input, scope| expr::first_true(&cases, input, scope))))
    },
};

pub const COMPUTE: Transform = Transform {
    name: "compute",
    description: "Gives the value of an expression. In the [expression](expressions.md), `inputValue` is the input.",
    examples: &[
        ("expression: net + tax", r#"{"net": "0.1", "tax": "0.2"}"#, "0.3"),
        ("expression: net + tax", r#"{"net": 5, "tax": "n/a"}"#, r#"error: tax is not a number: "n/a""#),
    ],
    read: |params| {
        let expression: Expression = params.require("expression", "The expression.")?;
        let reads = expression.fields_besides_input().collect();
        Some(from_expressions(reads, Step::new(move |input, scope| expression.value(&input, scope))))
    },
};

fn from_expressions(reads: Vec<Located<String>>, step: Step) -> Step {
    Step { reads, input_optional: true, explains_itself: true, ..step }
}
