//! Compiles the filter and the mappings.

use super::compile::{Compiler, column_of, twice, value_of};
use super::namespace::Candidate;
use super::{Op, Subject, paths};
use crate::expr::Scope;
use crate::transform::Step;
use crate::value::kernel::{Term, by_row};
use crate::value::{Type, Value};

impl Compiler<'_> {
    pub fn filter(&mut self) {
        let Some(filter) = &self.job.filter else { return };
        let condition = filter.condition(self);
        let condition = self.evaluate(condition, "filter", &Subject { name: "".into(), secret: false }, None);
        self.keep(&condition);
    }

    pub fn keep(&mut self, condition: &Term) {
        self.push(Op::Reject, Vec::new());
        self.push(Op::Keep(column_of(condition)), vec![column_of(condition)]);
    }

    /// Adds `step`, on the stored term `input`. `guard` may wrap what it yields.
    pub fn step(
        &mut self,
        step: &Step,
        input: &Term,
        subject: &Subject,
        guard: impl FnOnce(Term) -> Term,
    ) -> Term {
        self.input_secret = subject.secret;
        let term = guard((step.apply)(input.clone(), self));
        self.evaluate(term, step.name, subject, (!step.explains_itself).then_some(input))
    }

    pub fn mappings(&mut self) {
        if self.job.mappings.is_empty() {
            return;
        }
        self.read.clear();
        for mapping in &self.job.mappings {
            self.mapping += 1;
            self.builds_on.clear();
            self.sees_targets = mapping.sees_targets;
            let mut subject = self.secrets.subject(&mapping.source);
            self.read_secret_variable.set(false);
            let source = self.field(&mapping.source, mapping.need);
            let mut term = self.store(source);
            for step in &mapping.steps {
                term = self.step(step, &term, &subject, |term| term);
                let looked_up = step.lookup_file.iter().map(|lookup| &lookup.value);
                subject.secret |= self.read_secret_variable.get()
                    || step.reads.iter().chain(looked_up).any(|name| self.secrets.contains(name));
            }
            if let Some(target) = &mapping.target {
                if subject.secret {
                    self.secrets.add(target);
                }
                let (from, into) = (column_of(&term), self.new_column());
                self.push(Op::Settle { from: from.clone(), into: into.clone() }, vec![from]);
                self.add(target, Term::column(&into, term.ty), true);
            }
        }
        self.push(Op::Reject, Vec::new());
        self.secrets.follow_reshaping(self.job);
        self.sees_targets = false;
        let mut output = std::mem::take(&mut self.targets);
        if self.job.keep_unmapped {
            let read = std::mem::take(&mut self.read);
            for (name, found) in &read {
                if self.secrets.contains(name) {
                    self.refuse_within_lists(name, found);
                }
            }
            self.take_out(&read);
            let targets = self.job.mappings.iter().flat_map(|mapping| &mapping.target);
            let taken = targets.filter(|target| self.fields.names().any(|name| name == target.value));
            let hint = "an input field that no mapping reads has this name too; rename one of them";
            let problems: Vec<_> = taken.map(|target| twice(target).hint(hint)).collect();
            self.problems.extend(problems);
            output.slots.append(&mut self.fields.slots);
            (output.open, output.taken) = (self.fields.open, std::mem::take(&mut self.fields.taken));
        }
        self.fields = output;
    }

    /// Removes from `fields` what these names were found to mean.
    pub fn take_out(&mut self, read: &[(String, Vec<Candidate>)]) {
        let mut gone = Vec::new();
        for (name, found) in read {
            self.fields.taken.push(name.clone());
            let exact =
                found.first().filter(|first| first.path.is_none() && self.fields.is_exact(first, name));
            for candidate in found {
                let whole = self.fields.slots[candidate.slot].term();
                match (&candidate.path, exact) {
                    (Some(path), _) => {
                        self.replace(candidate.slot, paths::replaced(whole, path, paths::missing()))
                    }
                    // A record with both `id` and `ID` has two fields, and only one of them was read.
                    (None, Some(exact)) if exact != candidate => {
                        let both = vec![value_of(&self.fields, std::slice::from_ref(exact)), whole];
                        self.replace(
                            candidate.slot,
                            by_row(both, Type::Any, |operands, row, results| {
                                let unread = !matches!(operands[0].get(row), Ok(Value::Missing));
                                results.push(if unread { operands[1].get(row) } else { Ok(Value::Missing) });
                            }),
                        );
                    }
                    (None, _) => gone.push(candidate.slot),
                }
            }
        }
        self.fields.remove(&gone);
    }
}
