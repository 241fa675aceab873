//! Looks values up in a table.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{LookupFile, LookupTable, Step, Transform, null_for};
use crate::expr::{common_type, typed};
use crate::settings::{Context, Section, Setting, choice};
use crate::value::kernel::{Fault, Operand, Results, Term};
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
    input.map_batch(ty, move |keys, results| {
        replace_keys(keys, table.get().unwrap_or(&LookupTable::default()), on_missing, results);
    })
}

fn replace_keys(keys: &Operand, table: &LookupTable, on_missing: OnMissing, results: &mut Results) {
    const AT_ONCE: usize = 128;
    let (has_runs, mut form) = (keys.has_runs(), String::new());
    keys.cells.specialized(
        #[inline(always)]
        move |cells| {
            let (mut runs, mut likely, mut row) = (Vec::with_capacity(AT_ONCE), [None; AT_ONCE], 0);
            while row < cells.len() {
                while row < cells.len() && runs.len() < AT_ONCE {
                    let repeats = if has_runs { cells.repeats(row) } else { 0 };
                    runs.push((row, repeats, table.hash(cells.get(row).text_in(&mut form))));
                    row += repeats + 1;
                }
                for (likely, (.., hash)) in likely.iter_mut().zip(&runs) {
                    *likely = table.likely(*hash);
                }
                for ((first, repeats, _), likely) in runs.drain(..).zip(&likely) {
                    match table.confirm(*likely, cells.get(first).text_in(&mut form)) {
                        Some(found) if keys.failure(first).is_none() => {
                            results.push_run(found.value(), repeats)
                        }
                        _ => on_missing.settle(keys, first..first + repeats + 1, results),
                    }
                }
            }
        },
    );
}

impl OnMissing {
    #[inline(never)]
    fn settle(self, keys: &Operand, rows: Range<usize>, results: &mut Results) {
        for row in rows {
            results.push(keys.get(row).and_then(|key| match self {
                OnMissing::Keep => Ok(key),
                OnMissing::Null if key.is_blank() => Ok(null_for(key)),
                OnMissing::Null => Err(Fault::GiveUp(Value::Null)),
                OnMissing::Error => Err("is not a key of the lookup table".into()),
            }));
        }
    }
}
