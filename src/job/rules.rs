//! The rule files of pg_flo.

use serde_json::{Value as Json, json};

use super::mapping::{Action, Operation, Rule};
use crate::expr::compare::{Comparand, Comparison, Relation};
use crate::settings::{Block, Choice, Context, Diagnostic, Located, OneOrMany, Section, Setting, choice};
use crate::transform::patterns::Replacer;
use crate::transform::{Step, text};
use crate::value::kernel::Fault;
use crate::value::{self, Literal, Type, Value};
use crate::yaml_tree::{Data, Node};

/// Each table's name and rules, in the file's order.
pub struct RuleFile(pub Vec<(String, Vec<Rule>)>);

impl Block for RuleFile {
    fn read(section: &mut Section) -> Option<Self> {
        section
            .require("tables", "The rules of each table, under its name.")
            .map(|Tables(tables)| RuleFile(tables))
    }
}

struct Tables(Vec<(String, Vec<Rule>)>);

impl Setting for Tables {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let Data::Map(entries) = &node.data else {
            return context.refuse(node, "expected a map here, with a list of rules under each table's name");
        };
        let table = |(name, rules): &(Node, Node)| {
            let rules = if rules.is_null() { Vec::new() } else { Vec::read(rules, context)? };
            Some((name.text()?.to_owned(), rules))
        };
        let tables: Vec<_> = entries.iter().map(table).collect();
        tables.into_iter().collect::<Option<_>>().map(Tables)
    }

    fn schema() -> Json {
        json!({"type": "object", "additionalProperties": Vec::<Rule>::schema()})
    }
}

#[derive(Clone, Copy, PartialEq)]
enum RuleType {
    Filter,
    Transform,
    ExcludeColumn,
}

choice!(RuleType, "rule type", {"filter" => Filter, "transform" => Transform, "exclude_column" => ExcludeColumn});

#[derive(Clone, Copy, PartialEq)]
enum TransformType {
    Regex,
    Mask,
}

choice!(TransformType, "transform type", {"regex" => Regex, "mask" => Mask});

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Eq,
    Ne,
    Gt,
    Lt,
    Gte,
    Lte,
    Contains,
}

choice!(Operator, "operator", {
    "eq" => Eq, "ne" => Ne, "gt" => Gt, "lt" => Lt, "gte" => Gte, "lte" => Lte, "contains" => Contains,
});

fn allows_empty_deletes(section: &mut Section) -> bool {
    section
        .get_or_default("allow_empty_deletes", "Lets a DELETE pass this rule if its column is null or empty.")
}

impl Block for Rule {
    fn read(section: &mut Section) -> Option<Self> {
        let ty = section.require("type", "What the rule does.");
        let column = section.require("column", "The field that it applies to.");
        let parameters = section.node::<Literal>(
            "parameters",
            "`operator` and `value` for a filter; `type`, and `pattern` and `replace` or `mask_char`, for a transform.",
        );
        let OneOrMany(mut operations) =
            section.get_or_default("operations", "The rows that it applies to. Default: all.");
        if operations.is_empty() {
            operations = vec![Operation::Insert, Operation::Update, Operation::Delete];
        }
        let (mut allow_empty_deletes, ty) = (allows_empty_deletes(section), ty?);
        let action = Section::with(parameters, section.span().clone(), section.context, |parameters| {
            allow_empty_deletes |= allows_empty_deletes(parameters);
            match ty {
                RuleType::Filter => read_filter(parameters).map(Action::Keep),
                RuleType::Transform => read_transform(parameters).map(Action::Change),
                RuleType::ExcludeColumn => Some(Action::Exclude),
            }
        });
        Some(Rule { column: column?, action: action?, operations, allow_empty_deletes })
    }
}

fn read_filter(parameters: &mut Section) -> Option<Step> {
    let operator: Option<Operator> = parameters.require("operator", "How the column is compared.");
    let value: Located<Literal> = parameters.require("value", "What it is compared with.")?;
    if value.value.value().is_null() {
        let problem = Diagnostic::at(&value.span, "no row could pass a comparison with null");
        return parameters
            .report(problem.hint("to leave out null and empty values, write `operator: ne, value: ''`"));
    }
    let (operator, value) = (operator?, value.value);
    let step = match operator {
        Operator::Eq => compare(Comparison::Equal, value),
        Operator::Ne => compare(Comparison::Unequal, value),
        Operator::Gt => compare(Comparison::Greater, value),
        Operator::Lt => compare(Comparison::Less, value),
        Operator::Gte => compare(Comparison::AtLeast, value),
        Operator::Lte => compare(Comparison::AtMost, value),
        Operator::Contains => contains(value.value().text().into_owned()),
    };
    Some(step.named(operator.name()))
}

fn compare(comparison: Comparison, constant: Literal) -> Step {
    Step::new(move |input, scope| {
        let constant = Comparand::new(constant.clone(), scope.decimal_separator());
        constant.test(input, comparison, move |_, relation| match relation {
            // Unlike in an expression, null does not pass `ne`.
            Relation::Empty | Relation::BothNull => Ok(Value::Bool(false)),
            relation => comparison.holds(relation).map(Value::Bool).map_err(|misfit| match misfit.side {
                0 => misfit.reason.into(),
                _ => format!("cannot be compared with the rule's value, which {}", misfit.reason).into(),
            }),
        })
    })
}

fn contains(part: String) -> Step {
    Step::new(move |input, _| {
        let part = part.clone();
        input.convert(Type::Bool, move |value| {
            Ok(Value::Bool(matches!(value, Value::Text(whole) if value::text::find(whole, &part).is_some())))
        })
    })
}

fn read_transform(parameters: &mut Section) -> Option<Step> {
    let Some(ty) = parameters.require::<TransformType>("type", "`regex` or `mask`.") else {
        // The parameters of either type are not at fault.
        ["pattern", "replace", "mask_char"]
            .into_iter()
            .for_each(|key| _ = parameters.node::<String>(key, ""));
        return None;
    };
    let step = match ty {
        TransformType::Mask => {
            text::mask(parameters.get("mask_char", "The character to cover with. Default: `*`."))
        }
        TransformType::Regex => replace_in_text(Replacer::read(parameters)?),
    };
    Some(step.named(ty.name()))
}

/// Rule files use patterns to redact, so the column counts as hidden.
fn replace_in_text(replacer: Replacer) -> Step {
    let step = Step::new(move |input, _| {
        let (ty, mut replacer) = (input.ty.clone(), replacer.clone());
        input.map(ty, move |value, out| match value {
            Value::Text(text) => replacer.apply(text, out),
            Value::Null | Value::Missing => Ok(value),
            other => Err(Fault::GiveUp(other)),
        })
    });
    Step { hides: true, ..step }
}
