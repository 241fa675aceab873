//! Turns an expression's tree into Polars expressions.

use std::ops::Range;

use super::parse::{Operator, Prefix, Shape, Tree};
use super::piece::{Form, Label, Piece, combine, common_type};
use super::{INPUT_VALUE, Need, Parsed, Scope, arithmetic, logic, operators};
use crate::value::kernel::{SO_FAR, Term, sequence};
use crate::value::{Type, Value, json};

/// A chain of more operators than this is evaluated as a sequence.
const LONGEST_NESTED_CHAIN: usize = 3;

pub struct Lowering<'a> {
    pub parsed: &'a Parsed,
    /// What `inputValue` means, in a transform.
    pub input: Option<&'a Term>,
    pub scope: &'a mut dyn Scope,
}

impl Lowering<'_> {
    pub fn lower(&mut self, tree: &Tree) -> Piece {
        let mut secret = false;
        let piece = match &tree.shape {
            Shape::Field(name) => return self.field(name),
            Shape::Chain(first, links) => return self.chain(first, links),
            Shape::Constant(literal) => Piece::constant(literal.clone()),
            Shape::List(items) => list(self.all(items, &mut secret)),
            Shape::Prefix(prefix, operand) => {
                let operand = self.part(operand, &mut secret);
                match prefix {
                    Prefix::Not => logic::not(operand),
                    Prefix::Minus => arithmetic::negate(operand, self.scope.decimal_separator()),
                    Prefix::Invert => arithmetic::invert(operand, self.scope.decimal_separator()),
                }
            }
            Shape::Cases(cases, otherwise) => self.cases(cases, otherwise.as_deref(), &mut secret),
            Shape::Call(function, arguments) => {
                (function.lower)(self.all(arguments, &mut secret), self.scope)
            }
        };
        self.labelled(piece, tree.place.clone(), secret)
    }

    /// Lowers a part of something larger, which is `secret` if any part is.
    fn part(&mut self, tree: &Tree, secret: &mut bool) -> Piece {
        let piece = self.lower(tree);
        *secret |= piece.label.secret;
        piece
    }

    fn all(&mut self, trees: &[Tree], secret: &mut bool) -> Vec<Piece> {
        trees.iter().map(|tree| self.part(tree, secret)).collect()
    }

    fn labelled(&self, piece: Piece, place: Range<usize>, secret: bool) -> Piece {
        const LONGEST: usize = 60;
        let mut chars = self.parsed.text[place].chars().map(|c| if c.is_control() { ' ' } else { c });
        let mut text: String = chars.by_ref().take(LONGEST).collect();
        text.extend(chars.next().map(|_| '…'));
        Piece { label: Label { text: text.into(), secret: secret || piece.label.secret }, ..piece }
    }

    fn field(&mut self, name: &str) -> Piece {
        let term = match self.input {
            Some(input) if name == INPUT_VALUE => input.clone(),
            _ => self.scope.field(&self.parsed.fields[name], Need::InExpression),
        };
        Piece {
            label: Label { text: name.into(), secret: self.scope.is_secret(name) },
            ..Piece::column(term)
        }
    }

    fn cases(&mut self, cases: &[(Tree, Tree)], otherwise: Option<&Tree>, secret: &mut bool) -> Piece {
        let cases = cases
            .iter()
            .map(|(condition, value)| (self.lower(condition), self.part(value, secret)))
            .collect();
        let null = || Piece::constant(Value::Null.into());
        logic::choose(cases, otherwise.map_or_else(null, |tree| self.part(tree, secret)))
    }

    fn chain(&mut self, first: &Tree, links: &[(Operator, Tree)]) -> Piece {
        let (mut left, mut earlier) = (self.lower(first), Vec::new());
        for (operator, right) in links {
            if links.len() > LONGEST_NESTED_CHAIN
                && let Form::Column(term) = &mut left.form
            {
                earlier.push(std::mem::replace(term, Term::column(SO_FAR, term.ty.clone())));
            }
            let mut secret = left.label.secret;
            let rights = match (operator, &right.shape) {
                (Operator::In, Shape::List(items)) => self.all(items, &mut secret),
                _ => vec![self.part(right, &mut secret)],
            };
            let result = self.apply(operator, left, rights);
            left = self.labelled(result, first.place.start..right.place.end, secret);
        }
        if let (Form::Column(last), false) = (&mut left.form, earlier.is_empty()) {
            earlier.push(last.clone());
            *last = sequence(earlier, last.ty.clone());
        }
        left
    }

    /// Only `IN` has other than one piece on its right.
    fn apply(&self, operator: &Operator, left: Piece, mut rights: Vec<Piece>) -> Piece {
        let separator = self.scope.decimal_separator();
        match operator {
            Operator::In => operators::is_in(left, rights, separator),
            Operator::Otherwise => logic::first_not_null(left, rights.remove(0)),
            Operator::Or => logic::or(left, rights.remove(0)),
            Operator::And => logic::and(left, rights.remove(0)),
            Operator::Compare(comparison) => {
                operators::compare(*comparison, left, rights.remove(0), separator)
            }
            Operator::Match { wanted, pattern: Some(pattern) } => operators::matches(left, pattern, *wanted),
            Operator::Match { wanted, pattern: None } => {
                operators::matches_varying(left, rights.remove(0), *wanted)
            }
            Operator::Arithmetic(operation) => {
                arithmetic::apply(*operation, left, rights.remove(0), separator)
            }
        }
    }
}

fn list(items: Vec<Piece>) -> Piece {
    let ty = Type::List(common_type(items.iter().map(Piece::ty)).into());
    combine(items, ty, |items, out| {
        out.push('[');
        for index in 0..items.len() {
            json::write_item(items.get(index)?, out);
        }
        out.push(']');
        Ok(Value::List(out))
    })
}
