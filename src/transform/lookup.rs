//! Looks values up in a table.

use std::sync::{Arc, OnceLock};

use super::{LookupFile, LookupTable, Step, Transform, null_for};
use crate::expr::{common_type, typed};
use crate::settings::{Context, Section, Setting, choice};
use crate::value::kernel::{Fault, Results, Term};
use crate::value::{Literal, Value};
use crate::yaml_tree::{Data, Node};

pub const LOOKUP: Transform = Transform {
    name: "lookup",
    description: "Replaces a key by its value in a map or a file. Keys are matched by their exact text form, \
        which for null is empty. A file that gives one key two values is a job error.",
    examples: &[
        ("values: {de: Germany}", r#""de""#, r#""Germany""#),
        ("values: {de: Germany}", r#""fr""#, "error: is not a key of the lookup table"),
        ("values: {de: Germany}, onMissing: keep", r#""fr""#, r#""fr""#),
    ],
    read,
};

#[derive(Clone, Copy, PartialEq)]
enum OnMissing {
    Error,
    Null,
    Keep,
}

choice!(OnMissing, "`onMissing` choice", {"error" => Error, "null" => Null, "keep" => Keep});

struct Values(LookupTable);

impl Setting for Values {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let Data::Map(entries) = &node.data else {
            return context.refuse(node, "expected a map of `key: value` here");
        };
        let entry =
            |(key, value): &(Node, Node)| Some((key.text()?.into(), typed(Literal::read(value, context)?).0));
        entries.iter().map(entry).collect::<Option<_>>().map(Values)
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"type": "object"})
    }
}

enum Table {
    Listed(LookupTable),
    File(Arc<LookupFile>),
}

impl Table {
    /// A file's table is not there while a job is only checked.
    fn get(&self) -> Option<&LookupTable> {
        match self {
            Table::Listed(table) => Some(table),
            Table::File(file) => file.table.get(),
        }
    }
}

fn read(params: &mut Section) -> Option<Step> {
    let values = params.get("values", "A map from keys to values.");
    let file = params.get("file", "Instead of `values`: a file in any format that can be read.");
    let key = params.get("key", "The file's field that holds the keys.");
    let value = params.get("value", "The file's field that holds the values.");
    let help = "For a key that is not found: `error` (default), `null`, or `keep` the input.";
    let on_missing = match params.node::<OnMissing>("onMissing", help) {
        None => OnMissing::Error,
        Some(node) if node.is_null() => OnMissing::Null,
        Some(node) => OnMissing::read(node, params.context)?,
    };
    let table = match ["values", "file", "key", "value"].map(|name| params.has(name)) {
        [true, false, false, false] => Table::Listed(values.map(|Values(table)| table)?),
        [false, true, true, true] => Table::File(Arc::new(LookupFile {
            file: file?,
            key: key?,
            value: value?,
            table: OnceLock::new(),
        })),
        _ => return params.refuse("`lookup` needs either `values`, or all of `file`, `key` and `value`"),
    };
    let lookup_file = if let Table::File(file) = &table { Some(file.clone()) } else { None };
    let table = Arc::new(table);
    Some(Step { lookup_file, ..Step::new(move |input, _| look_up(input, table.clone(), on_missing)) })
}

fn look_up(input: Term, table: Arc<Table>, on_missing: OnMissing) -> Term {
    let types = table.get().into_iter().flat_map(LookupTable::values).map(|value| typed(value.clone()).1);
    let kept = (on_missing == OnMissing::Keep).then(|| input.ty.clone());
    let ty = common_type([Some(common_type(types)), kept]);
    input.each(ty, move || {
        let (table, mut form) = (table.clone(), String::new());
        #[inline(always)]
        move |key: Value, results: &mut Results| {
            let found = table.get().and_then(|table| table.get(key.text_in(&mut form)));
            results.push(match (found, on_missing) {
                (Some(found), _) => Ok(found.value()),
                (None, OnMissing::Keep) => Ok(key),
                (None, OnMissing::Null) if key.is_blank() => Ok(null_for(key)),
                (None, OnMissing::Null) => Err(Fault::GiveUp(Value::Null)),
                (None, OnMissing::Error) => Err("is not a key of the lookup table".into()),
            });
        }
    })
}
