//! Runs terms on frames, through Polars' physical expressions.

use polars::prelude::{self as pl, Column, DataType, PolarsResult};

use super::failures::split;
use super::{ROW, Term, opaque};
use crate::value::Type;

/// A term made ready to run on any number of frames.
pub struct Compiled {
    expr: std::sync::Arc<dyn polars_expr::prelude::PhysicalExpr>,
    /// Polars evaluates by recursion, and a deeply nested term needs more stack than a thread has.
    stack_bytes: usize,
}

impl Compiled {
    pub fn new(term: Term) -> PolarsResult<Self> {
        use polars_plan::plans::{ExprToIRContext, to_expr_ir};
        let names = polars_plan::utils::expr_to_leaf_column_names(&term.expr);
        let schema: pl::Schema = names.into_iter().map(|name| (name, DataType::Null)).collect();
        let stack_bytes = (256 << 10) + (16 << 10) * term.expr.into_iter().take(1024).count();
        let mut arena = Default::default();
        let lowered = to_expr_ir(term.expr, &mut ExprToIRContext::new(&mut arena, &schema))?;
        let mut state = polars_expr::ExpressionConversionState::new(false);
        let expr = polars_expr::create_physical_expr(&lowered, &mut arena, &schema.into(), &mut state)?;
        Ok(Compiled { expr, stack_bytes })
    }

    /// The values and failures, as [`split`] gives them.
    pub fn evaluate(&self, frame: &pl::DataFrame) -> PolarsResult<(Column, Option<Column>)> {
        split(self.run(frame)?)
    }

    fn run(&self, frame: &pl::DataFrame) -> PolarsResult<Column> {
        thread_local!(static STATE: polars_expr::state::ExecutionState = Default::default());
        let evaluate = || STATE.with(|state| self.expr.evaluate(frame, state));
        stacker::maybe_grow(self.stack_bytes, self.stack_bytes + (1 << 20), evaluate)
    }
}

/// The column in which each link of a [`sequence`] finds the result of the one before.
pub const SO_FAR: &str = "so far";

/// Evaluates `links` in turn, and yields the last. Nested instead, a long chain would overflow the stack.
pub fn sequence(links: Vec<Term>, ty: Type) -> Term {
    let leaves = links.iter().flat_map(|link| polars_plan::utils::expr_to_leaf_column_names(&link.expr));
    let names: indexmap::IndexSet<_> =
        [ROW.into()].into_iter().chain(leaves.filter(|name| name != SO_FAR)).collect();
    let links: PolarsResult<Vec<_>> = links.into_iter().map(Compiled::new).collect();
    let run = move |columns: &mut [Column]| {
        let mut frame = pl::DataFrame::new(columns[0].len(), columns.to_vec())?;
        for link in links.as_ref().map_err(Clone::clone)? {
            let result = link.run(&frame)?;
            frame.with_column(result.with_name(SO_FAR.into()))?;
        }
        frame.column(SO_FAR).cloned()
    };
    let inputs: Vec<_> = names.into_iter().map(pl::col).collect();
    Term { expr: pl::map_multiple(run, inputs, |_, fields| Ok(opaque(&fields[0]))), ty }
}
