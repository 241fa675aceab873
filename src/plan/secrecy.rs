//! Which fields' values no message may show.

use std::collections::HashSet;

use super::Subject;
use crate::job::{Action, Job};
use crate::names;
use crate::value::{Field, Type};

/// Folded names: what the job masks, hashes or drops, what that was made from, and what is made from any secret.
#[derive(Default)]
pub struct Secrets(HashSet<String>);

impl Secrets {
    /// `fields` are the source's.
    pub fn of(job: &Job, fields: &[Field]) -> Self {
        let mut secrets = Secrets::default();
        for rule in &job.rules {
            if matches!(&rule.action, Action::Exclude)
                || matches!(&rule.action, Action::Change(step) if step.hides)
            {
                secrets.add(&rule.column);
            }
        }
        if let Some(unpivot) = &job.unpivot {
            let kept = |name: &str| unpivot.keep.iter().any(|kept| names::same_but_for_case(kept, name));
            if fields.iter().any(|field| !kept(&field.name) && secrets.contains(&field.name)) {
                secrets.add(&unpivot.value_field);
            }
        }
        let inputs = |index: usize| {
            let mapping = &job.mappings[index];
            mapping.steps.iter().flat_map(|step| &step.reads).chain([&mapping.source])
        };
        for (index, mapping) in job.mappings.iter().enumerate().rev() {
            let feeds_hidden = mapping.target.as_ref().is_none_or(|target| secrets.contains(target));
            if feeds_hidden || mapping.steps.iter().any(|step| step.hides) {
                inputs(index).for_each(|name| secrets.add(name));
            }
        }
        for (index, mapping) in job.mappings.iter().enumerate() {
            if inputs(index).any(|name| secrets.contains(name)) {
                mapping.target.iter().for_each(|target| secrets.add(target));
            }
        }
        secrets.follow_reshaping(job);
        secrets
    }

    /// Adds what flattening and aggregation make of secrets.
    pub(super) fn follow_reshaping(&mut self, job: &Job) {
        let flattened = job.flattening.iter().map(|flattening| (&flattening.source, &flattening.target));
        let totals = job.aggregate.iter().flat_map(|aggregate| &aggregate.totals);
        for (source, target) in
            flattened.chain(totals.filter_map(|total| Some((total.source.as_ref()?, &total.target))))
        {
            if self.contains(source) {
                self.add(target);
            }
        }
    }

    /// For a source whose later records may bring a secret field.
    pub(super) fn with_any_fields(mut self, job: &Job) -> Self {
        self.0.extend(Secrets::of(job, &[Field::new("a secret", Type::Any)]).0);
        self
    }

    pub(super) fn add(&mut self, name: &str) {
        self.0.insert(names::folded(name));
    }

    /// A path inside a secret is one too, and so is the object around it.
    pub fn contains(&self, name: &str) -> bool {
        let name = names::folded(name);
        let within =
            |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        names::is_secret(&name)
            || self.0.contains(&name)
            || self.0.iter().any(|secret| within(secret, &name) || within(&name, secret))
    }

    pub fn subject(&self, name: &str) -> Subject {
        Subject { name: name.into(), secret: self.contains(name) }
    }
}
