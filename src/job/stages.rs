//! The settings of the stages that change the number or the order of rows.

use serde_json::json;

use crate::settings::{Block, Context, Located, OneOrMany, Section, Setting, choice};
use crate::yaml_tree::{Data, Node};

type Name = Located<String>;

fn names(section: &mut Section, key: &'static str, help: &'static str) -> Vec<Name> {
    section.get_or_default::<OneOrMany<_>>(key, help).0
}

#[derive(Clone)]
pub struct Unpivot {
    pub keep: Vec<Name>,
    pub name_field: Name,
    pub value_field: Name,
}

impl Block for Unpivot {
    fn read(section: &mut Section) -> Option<Self> {
        let keep = names(section, "keep", "The fields that every row keeps.");
        let name_field = section.require("nameField", "The field that takes the name of each other field.");
        let value_field = section.require("valueField", "The field that takes its value.");
        Some(Unpivot { keep, name_field: name_field?, value_field: value_field? })
    }
}

#[derive(Clone)]
pub struct Flattening {
    pub source: Name,
    pub target: Name,
    pub include_parent: bool,
    pub drop_empty: bool,
    pub error_on_non_list: bool,
    /// Only rows in which this field has this text are flattened.
    pub condition: Option<(Name, String)>,
}

impl Block for Flattening {
    fn read(section: &mut Section) -> Option<Self> {
        let source = section.require("sourceField", "The field, or path, that holds the list.");
        let target = section.require("targetField", "The field that takes each item.");
        let include_parent =
            section.get("includeParent", "`false` keeps only `targetField`.").unwrap_or(true);
        let drop_empty: bool = section.get_or_default("dropEmpty", "Drop a row that has no items.");
        let error_on_non_list = section.get_or_default("errorOnNonList", "Refuse null and single values.");
        let field =
            section.get::<Name>("conditionField", "Flatten only where this field has `conditionValue`.");
        let value = section.get::<String>("conditionValue", "The text that `conditionField` must have.");
        let condition = match (field.filter(|field| !field.is_empty()), value) {
            (Some(field), Some(value)) => Some((field, value)),
            (None, value) if value.as_ref().is_none_or(String::is_empty) => None,
            _ => section.refuse("`conditionField` and `conditionValue` go together"),
        };
        let drop_empty = drop_empty || !include_parent;
        Some(Flattening {
            source: source?,
            target: target?,
            include_parent,
            drop_empty,
            error_on_non_list,
            condition,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Strategy {
    #[default]
    First,
    Last,
    Min,
    Max,
}

choice!(Strategy, "strategy", {"first" => First, "last" => Last, "min" => Min, "max" => Max});

#[derive(Clone)]
pub struct Dedup {
    pub keys: Vec<Name>,
    pub strategy: Strategy,
    /// What `min` and `max` compare.
    pub ranked_by: Option<Name>,
    pub merge_empty_keys: bool,
}

impl Block for Dedup {
    fn read(section: &mut Section) -> Option<Self> {
        let keys = section.require::<OneOrMany<Name>>("keys", "The fields that make two rows duplicates.");
        let strategy =
            section.get_or_default("strategy", "Which row stays: `first`, `last`, `min` or `max`.");
        let field = section.get::<Name>("strategyField", "The field that `min` and `max` compare.");
        let merge_empty_keys =
            section.get_or_default("mergeEmptyKeys", "Count rows whose keys are all empty as duplicates.");
        let ranked_by = match (strategy, field.filter(|field| !field.is_empty())) {
            (Strategy::First | Strategy::Last, _) => None,
            (_, None) => section.refuse("the strategies `min` and `max` need a `strategyField`"),
            (_, field) => field,
        };
        match keys?.0 {
            keys if keys.is_empty() => section.refuse("`keys` names no field"),
            keys => Some(Dedup { keys, strategy, ranked_by, merge_empty_keys }),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Sum,
    Mean,
    Min,
    Max,
    Count,
}

choice!(Function, "function", {"sum" => Sum, "mean" => Mean, "min" => Min, "max" => Max, "count" => Count});

#[derive(Clone)]
pub struct Total {
    /// `None` counts the rows.
    pub source: Option<Name>,
    pub target: Name,
    pub function: Function,
}

impl Block for Total {
    fn read(section: &mut Section) -> Option<Self> {
        let source = section.get::<Name>("source", "The field to total. `count` without one counts rows.");
        let target = section.require("target", "The total's name in the output.");
        let function = section.require("function", "`sum`, `mean`, `min`, `max` or `count`.")?;
        if source.is_none() && function != Function::Count {
            return section.refuse("`source` is missing");
        }
        Some(Total { source, target: target?, function })
    }
}

#[derive(Clone)]
pub struct Aggregate {
    pub by: Vec<Name>,
    pub totals: Vec<Total>,
}

impl Block for Aggregate {
    fn read(section: &mut Section) -> Option<Self> {
        let by = names(section, "by", "The fields that make a group. Without any, all rows are one group.");
        let totals = section.get::<Vec<Total>>("fields", "What to work out for each group.");
        match totals {
            None if section.has("fields") => None,
            _ if by.is_empty() && totals.as_ref().is_none_or(Vec::is_empty) => {
                section.refuse("`aggregate` needs `by` or `fields`")
            }
            _ => Some(Aggregate { by, totals: totals.unwrap_or_default() }),
        }
    }
}

#[derive(Clone)]
pub struct SortKey {
    pub field: Name,
    pub descending: bool,
}

impl SortKey {
    fn read_block(section: &mut Section) -> Option<Self> {
        let field = section.require("field", "The field to order by.");
        let descending = section.get_or_default("descending", "Put the largest first.");
        Some(SortKey { field: field?, descending })
    }
}

impl Setting for SortKey {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        match node.data {
            Data::Map(_) => Section::with(Some(node), context.span(node), context, SortKey::read_block),
            _ => Some(SortKey { field: Name::read(node, context)?, descending: false }),
        }
    }

    fn schema() -> serde_json::Value {
        json!({"anyOf": [String::schema(), crate::settings::object_schema(&crate::settings::describe(SortKey::read_block))]})
    }
}
