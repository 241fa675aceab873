//! The operators that test: comparisons, `IN` and pattern matches.

use std::sync::Arc;

use super::compare::{Comparand, Comparison, Misfit, relate};
use super::pattern::Pattern;
use super::piece::{Piece, combine};
use super::set::ValueSet;
use crate::value::{DecimalSeparator, Type, Value, json};

pub fn compare(comparison: Comparison, left: Piece, right: Piece, separator: DecimalSeparator) -> Piece {
    let needs_order = comparison.needs_order();
    match (left.as_constant(), right.as_constant()) {
        (Some(_), None) => compare(comparison.mirrored(), right, left, separator),
        (_, Some(constant)) => {
            let constant = Comparand::new(constant.into(), separator);
            let (own, labels) = (constant.clone(), [left.label.clone(), right.label]);
            Piece::column(constant.test(left.into_term(), comparison, move |value, relation| {
                let blame = |Misfit { side, reason }| labels[side].blame([value, own.value()][side], reason);
                comparison.holds(relation).map(Value::Bool).map_err(blame)
            }))
        }
        (None, None) => combine([left, right], Type::Bool, move |sides, _| {
            let holds = comparison.holds(relate(sides.get(0)?, sides.get(1)?, needs_order, separator));
            holds.map(Value::Bool).map_err(|misfit| sides.blame(misfit.side, misfit.reason))
        }),
    }
}

/// Whether `value` equals `candidate` or, if that is a list, one of its items.
pub fn is_among(value: Value, candidate: Value, separator: DecimalSeparator) -> bool {
    let mut found = relate(value, candidate, false, separator).is_equal();
    if let Value::List(items) = candidate {
        json::for_each_item(items, |item| found = found || relate(value, item, false, separator).is_equal());
    }
    found
}

pub fn is_in(left: Piece, items: Vec<Piece>, separator: DecimalSeparator) -> Piece {
    let (constants, varying): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| item.as_constant().is_some());
    let set =
        Arc::new(ValueSet::new(constants.iter().filter_map(Piece::as_constant).map(Into::into), separator));
    combine([left].into_iter().chain(varying), Type::Bool, move |sides, _| {
        let value = sides.get(0)?;
        let mut found = set.contains(value);
        for index in 1..sides.len() {
            found = found || is_among(value, sides.get(index)?, separator);
        }
        Ok(Value::Bool(found))
    })
}

/// Null matches no pattern.
pub fn matches(left: Piece, pattern: &Pattern, wanted: bool) -> Piece {
    let mut matcher = pattern.matcher();
    Piece::column(left.into_term().map(Type::Bool, move |value, form| {
        Ok(Value::Bool((!value.is_null() && matcher.is_match(value.text_in(form))) == wanted))
    }))
}

/// A match against a pattern that the data holds.
pub fn matches_varying(left: Piece, pattern: Piece, wanted: bool) -> Piece {
    const MOST_KEPT: usize = 32;
    let mut matchers = foldhash::HashMap::default();
    combine([left, pattern], Type::Bool, move |sides, form| {
        let (value, pattern) = (sides.get(0)?, sides.get(1)?);
        if value.is_null() || pattern.is_null() {
            return Ok(Value::Bool(!wanted));
        }
        let pattern = pattern.text();
        if !matchers.contains_key(&*pattern) {
            if matchers.len() == MOST_KEPT {
                matchers.clear();
            }
            matchers
                .insert(pattern.to_string(), Pattern::new(&pattern).ok().map(|pattern| pattern.matcher()));
        }
        match matchers.get_mut(&*pattern) {
            Some(Some(matcher)) => Ok(Value::Bool(matcher.is_match(value.text_in(form)) == wanted)),
            _ => Err(sides.blame(1, "is not a valid pattern")),
        }
    })
}
