//! The expression language of `filter`, `branch` and `compute`: parsed to a tree, then lowered to Polars.

mod arithmetic;
pub mod compare;
mod functions;
mod logic;
mod lower;
mod operators;
mod parse;
pub mod pattern;
mod piece;
mod scope;
pub mod set;
#[cfg(any(test, feature = "fuzzing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;
use std::sync::Arc;

pub use piece::{common_type, typed};
pub use scope::{Need, Scope};

use crate::settings::{Context, Diagnostic, Located, Setting, Span};
use crate::value::Literal;
use crate::value::kernel::Term;
use crate::yaml_tree::Node;
use lower::Lowering;
use piece::Piece;

/// What a transform's expression calls the transform's input.
const INPUT_VALUE: &str = "inputValue";

/// A checked expression. Its failures are whole clauses that name the field and, unless secret, the value.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    text: String,
    tree: parse::Tree,
    /// Each name that it reads, where it first stands.
    fields: indexmap::IndexMap<String, Located<String>>,
}

impl Expression {
    /// `span` is where `text` stands in the job.
    pub fn parse(text: &str, span: &Span) -> Result<Expression, Vec<Diagnostic>> {
        // Finding a place reads the job from its start, so a huge expression gets only so many.
        const MOST_PLACES: usize = 200;
        let (tree, names) = parse::parse(text).map_err(|mistakes| {
            Vec::from_iter(
                mistakes.into_iter().take(MOST_PLACES).map(|mistake| mistake.diagnostic(text, span)),
            )
        })?;
        let locate = |(index, (name, place)): (usize, (String, _))| {
            let span = if index < MOST_PLACES { span.within(text, place) } else { span.clone() };
            (name.clone(), Located { value: name, span })
        };
        let fields = names.into_iter().enumerate().map(locate).collect();
        Ok(Expression(Arc::new(Parsed { text: text.to_owned(), tree, fields })))
    }

    /// The fields that it reads.
    pub fn fields(&self) -> Vec<Located<String>> {
        self.0.fields.values().cloned().collect()
    }

    /// The fields that it reads in a transform, where `inputValue` is not one.
    pub fn fields_besides_input(&self) -> impl Iterator<Item = Located<String>> {
        self.0.fields.values().filter(|name| name.value != INPUT_VALUE).cloned()
    }

    /// The expression as a condition: each row is true, false or null, or has failed.
    pub fn condition(&self, scope: &mut dyn Scope) -> Term {
        logic::condition(self.lower(None, scope))
    }

    /// The expression's value in a transform whose input is `input`.
    pub fn value(&self, input: &Term, scope: &mut dyn Scope) -> Term {
        self.lower(Some(input), scope).into_term()
    }

    fn lower(&self, input: Option<&Term>, scope: &mut dyn Scope) -> Piece {
        Lowering { parsed: &self.0, input, scope }.lower(&self.0.tree)
    }
}

/// The value of the first case whose condition is true, else `input`.
pub fn first_true(cases: &[(Expression, Literal)], input: Term, scope: &mut dyn Scope) -> Term {
    let lower = |(condition, value): &(Expression, Literal)| {
        (condition.lower(Some(&input), scope), Piece::constant(value.clone()))
    };
    let cases = cases.iter().map(lower).collect();
    logic::choose(cases, Piece::column(input)).into_term()
}

impl Setting for Expression {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        if node.text().is_none() {
            let problem =
                Diagnostic::at(&context.span(node), "expected an expression here, not a list or a map");
            return context.report(problem.hint("put an expression that starts with `[` in quotes"));
        }
        let parsed = Expression::parse(&String::read(node, context)?, &context.span(node));
        parsed.map_err(|problems| context.problems.extend(problems)).ok()
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"type": ["string", "number", "boolean"]})
    }
}

/// A problem with a part of an expression, a pattern or the like.
#[derive(Debug)]
pub struct Mistake {
    /// In bytes of the text that was being read.
    pub place: Range<usize>,
    pub message: String,
    pub hint: Option<String>,
}

impl Mistake {
    pub fn new(place: Range<usize>, message: impl Into<String>) -> Self {
        Mistake { place, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Mistake { hint: Some(hint.into()), ..self }
    }

    /// `span` is where `text` stands in the job.
    pub fn diagnostic(self, text: &str, span: &Span) -> Diagnostic {
        Diagnostic { message: self.message, span: span.within(text, self.place), hint: self.hint }
    }
}
