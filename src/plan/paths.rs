//! Reads and changes what lies at a dotted path inside an object.

use crate::names::same_but_for_case;
use crate::value::kernel::{Results, Term, by_row};
use crate::value::{Type, Value, json, scan};

/// If `key` is how `path` begins: the rest of the path, if there is any.
#[inline(always)]
fn follow<'a>(path: &'a str, key: &str, exact: bool) -> Option<Option<&'a str>> {
    let (head, rest) = path.split_at_checked(key.len())?;
    let rest = if rest.is_empty() { None } else { Some(rest.strip_prefix('.')?) };
    (scan::same(head.as_bytes(), key.as_bytes()) || (!exact && same_but_for_case(head, key))).then_some(rest)
}

/// Pushes the value at `path`, if there is one. An exact key wins over one in another letter case.
fn find(value: Value, path: &str, results: &mut Results) -> bool {
    let Value::Object(object) = value else { return false };
    for exact in [true, false] {
        let found = json::any_member(
            object,
            #[inline(always)]
            |key, member| match follow(path, key, exact) {
                _ if !exact && path.starts_with(key) => false,
                Some(None) => {
                    results.push(Ok(member));
                    true
                }
                Some(Some(rest)) => find(member, rest, results),
                None => false,
            },
        );
        if found {
            return true;
        }
    }
    false
}

pub fn member(object: Term, path: &str) -> Term {
    let path = path.to_owned();
    object.each(Type::Any, move || {
        let path = path.clone();
        move |value: Value, results: &mut Results| {
            if !find(value, &path, results) {
                results.push(Ok(Value::Missing));
            }
        }
    })
}

/// Appends `object` with `new` at `path`, in every letter case of it. Missing removes the member.
fn write_replaced(object: &str, path: &str, new: Value, out: &mut String) {
    out.push('{');
    json::for_each_member(object, |key, member| match (follow(path, key, false), member) {
        (Some(None), _) if new == Value::Missing => {}
        (Some(None), _) => json::write_member(key, new, out),
        (Some(Some(rest)), Value::Object(inner)) => {
            json::write_member(key, Value::Object(""), out);
            write_replaced(inner, rest, new, out);
        }
        _ => json::write_member(key, member, out),
    });
    out.push('}');
}

/// `object` with the value of `new` in place of the member at `path`, where it has one.
pub fn replaced(object: Term, path: &str, new: Term) -> Term {
    let (path, mut scratch) = (path.to_owned(), String::new());
    by_row(vec![object, new], Type::Any, move |operands, row, results| {
        match (operands[0].get(row), operands[1].get(row)) {
            (Ok(Value::Object(object)), Ok(new)) => {
                scratch.clear();
                write_replaced(object, &path, new, &mut scratch);
                results.push(Ok(Value::Object(&scratch)));
            }
            (object, new) => results.push(new.and(object)),
        }
    })
}

fn lies_in_list(value: Value, path: &str, in_list: bool) -> bool {
    let mut found = false;
    match value {
        Value::List(list) => json::for_each_item(list, |item| found |= lies_in_list(item, path, true)),
        Value::Object(object) => json::for_each_member(object, |key, member| {
            let rest = follow(path, key, false);
            found |=
                rest.is_some_and(|rest| rest.map_or(in_list, |rest| lies_in_list(member, rest, in_list)));
        }),
        _ => {}
    }
    found
}

/// Fails the rows in which a list stands on the way to `path`, since [`replaced`] would leave those as they are.
pub fn outside_lists(object: Term, path: &str) -> Term {
    let path = path.to_owned();
    object.check(move |value| match lies_in_list(value, &path, false) {
        true => Err("is within a list, where it cannot be changed or dropped".into()),
        false => Ok(()),
    })
}

/// In each row, the first of `terms` that is not missing.
pub fn first_present(mut terms: Vec<Term>) -> Term {
    if terms.len() <= 1 {
        return terms.pop().unwrap_or_else(missing);
    }
    by_row(terms, Type::Any, |operands, row, results| {
        let mut values = operands.iter().map(|operand| operand.get(row));
        results.push(values.find(|value| !matches!(value, Ok(Value::Missing))).unwrap_or(Ok(Value::Missing)));
    })
}

pub fn missing() -> Term {
    Term::constant(Value::Missing.into())
}

/// `then` in the rows where `condition` is true, and `otherwise` in the rest. Only the chosen side can fail.
pub fn choose(condition: Term, then: Term, otherwise: Term) -> Term {
    let ty = then.ty.union(&otherwise.ty);
    by_row(vec![condition, then, otherwise], ty, |operands, row, results| {
        let side = |condition| operands[if condition == Value::Bool(true) { 1 } else { 2 }].get(row);
        results.push(operands[0].get(row).and_then(side));
    })
}
