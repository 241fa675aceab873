//! The operators that choose. None of them raises an error from a side that it did not need.

use super::piece::{Piece, combine, common_type};
use crate::value::kernel::Term;
use crate::value::{Type, Value};

pub fn condition(piece: Piece) -> Term {
    if piece.ty() == Some(Type::Bool) {
        return piece.into_term();
    }
    combine([piece], Type::Bool, |sides, _| Ok(Value::Bool(sides.truth(0)?))).into_term()
}

pub fn not(piece: Piece) -> Piece {
    combine([piece], Type::Bool, |sides, _| Ok(Value::Bool(!sides.truth(0)?)))
}

pub fn and(left: Piece, right: Piece) -> Piece {
    combine([left, right], Type::Bool, |sides, _| Ok(Value::Bool(sides.truth(0)? && sides.truth(1)?)))
}

pub fn or(left: Piece, right: Piece) -> Piece {
    combine([left, right], Type::Bool, |sides, _| Ok(Value::Bool(sides.truth(0)? || sides.truth(1)?)))
}

pub fn first_not_null(left: Piece, right: Piece) -> Piece {
    let (ty, textual) = (common_type([left.ty(), right.ty()]), left.textual && right.textual);
    let chosen = combine([left, right], ty, |sides, _| match sides.get(0)? {
        value if value.is_null() => sides.get(1),
        value => Ok(value),
    });
    Piece { textual, ..chosen }
}

/// The value of the first case whose condition is true.
pub fn choose(mut cases: Vec<(Piece, Piece)>, mut otherwise: Piece) -> Piece {
    // What comes after a plain `true` is never chosen, and must not widen the type.
    if let Some(last) =
        cases.iter().position(|(condition, _)| condition.as_constant() == Some(Value::Bool(true)))
    {
        otherwise = cases.swap_remove(last).1;
        cases.truncate(last);
    }
    let values = || cases.iter().map(|(_, value)| value).chain([&otherwise]);
    let (ty, textual) = (common_type(values().map(Piece::ty)), values().all(|value| value.textual));
    let pieces = cases.into_iter().flat_map(<[Piece; 2]>::from).chain([otherwise]);
    let chosen = combine(pieces, ty, |pieces, _| {
        for case in 0..pieces.len() / 2 {
            if pieces.truth(2 * case)? {
                return pieces.get(2 * case + 1);
            }
        }
        pieces.get(pieces.len() - 1)
    });
    Piece { textual, ..chosen }
}
