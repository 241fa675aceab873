//! The fields that a stage can see, and which of them a name means.

use std::sync::Arc;

use polars::prelude::PlSmallStr;

use crate::names;
use crate::value::kernel::Term;
use crate::value::{Field, Type};

/// A field, and the frame's column that holds it now.
#[derive(Clone)]
pub struct Slot {
    pub name: Arc<str>,
    pub column: PlSmallStr,
    pub ty: Type,
    /// The mappings that its values went through.
    pub made_by: Vec<usize>,
    /// Whether it is known to exist, which a key that some record brought is not.
    pub certain: bool,
}

impl Slot {
    pub fn term(&self) -> Term {
        Term::column(&self.column, self.ty.clone())
    }

    pub fn field(&self) -> Field {
        Field::new(self.name.clone(), self.ty.clone())
    }
}

#[derive(Clone, Default)]
pub struct Namespace {
    pub slots: Vec<Slot>,
    /// Whether later records may add fields.
    pub open: bool,
    /// The names that earlier stages have renamed or used up.
    pub taken: Vec<String>,
}

/// A slot that a name may mean, or lie within.
#[derive(Clone, PartialEq)]
pub struct Candidate {
    pub slot: usize,
    pub path: Option<String>,
}

impl Namespace {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.slots.iter().map(|slot| &*slot.name)
    }

    /// What `name` means, best first. With a header that is one thing at most. Without, each record may
    /// spell the name in its own letter case, or nest it, and the first that it has counts.
    pub fn candidates(&self, name: &str) -> Vec<Candidate> {
        let splits = name.rmatch_indices('.').map(|(at, _)| (&name[..at], Some(&name[at + 1..])));
        let mut found = Vec::new();
        for (head, path) in [(name, None)].into_iter().chain(splits) {
            let best = names::position(self.names(), head);
            let alike = self.names().enumerate().filter(|(at, other)| {
                self.open && Some(*at) != best && names::same_but_for_case(other, head)
            });
            for slot in best.into_iter().chain(alike.map(|(at, _)| at)) {
                if path.is_none() || matches!(self.slots[slot].ty, Type::Any | Type::Object(_)) {
                    found.push(Candidate { slot, path: path.map(str::to_owned) });
                    if self.slots[slot].certain {
                        return found;
                    }
                }
            }
        }
        found
    }

    /// Whether `candidate` is spelled exactly as in `name`.
    pub fn is_exact(&self, candidate: &Candidate, name: &str) -> bool {
        name.starts_with(&*self.slots[candidate.slot].name)
    }

    /// Whether no record can have `name` any more. Another spelling of a whole field may be another field.
    pub fn has_lost(&self, name: &str) -> bool {
        let folded = names::folded(name) + ".";
        let holds = |path: &String| path.contains('.') && folded.starts_with(&(names::folded(path) + "."));
        self.taken.iter().any(|taken| taken == name || holds(taken))
    }

    pub fn remove(&mut self, gone: &[usize]) {
        let mut positions = 0..;
        self.slots.retain(|_| positions.next().is_some_and(|at| !gone.contains(&at)));
    }
}
