//! The expression language of `filter`, `branch` and `compute`: parsed to a tree, then lowered to Polars.

mod scope;

pub use scope::{Need, Scope};

use crate::settings::{Context, Located, Setting};
use crate::value::kernel::Term;
use crate::yaml_tree::Node;

/// A checked expression. Its failures are whole clauses that name the field and, unless secret, the value.
#[derive(Clone)]
pub struct Expression {}

impl Expression {
    /// The fields that it reads.
    pub fn fields(&self) -> Vec<Located<String>> {
        Vec::new()
    }

    /// The expression as a condition: each row is true, false or null, or has failed.
    pub fn condition(&self, _scope: &mut dyn Scope) -> Term {
        unimplemented!()
    }
}

impl Setting for Expression {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        context.refuse(node, "expressions are not built yet")
    }

    fn schema() -> serde_json::Value {
        String::schema()
    }
}
