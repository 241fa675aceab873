//! Builds a [`Plan`]: finds the fields that names mean, and collects the steps and the problems.

use std::cell::OnceCell;
use std::collections::HashMap;

use polars::prelude::{Expr, PlSmallStr};

use super::namespace::{Candidate, Namespace, Slot};
use super::{Blame, Input, Op, Plan, Secrets, Subject, Task, paths};
use crate::expr::{Need, Scope};
use crate::job::Job;
use crate::names;
use crate::settings::{Diagnostic, JobError, Located};
use crate::value::kernel::{Compiled, ROW, Term};
use crate::value::{DecimalSeparator, Field, Moment, Type};

/// Fields that can be read though the source does not have them.
pub(super) const PROVIDED: [(&str, Input, Type); 3] = [
    ("_file", Input::File, Type::Text),
    ("_sheet", Input::Sheet, Type::Text),
    ("_line", Input::Line, Type::Int),
];

pub(super) struct Compiler<'a> {
    pub job: &'a Job,
    pub secrets: Secrets,
    started: Moment,
    /// The fields as the source has them, and as they are now.
    source: Namespace,
    pub fields: Namespace,
    /// The mappings' targets so far, which hide input fields of the same name.
    pub targets: Namespace,
    pub sees_targets: bool,
    /// Names that a rule has excluded.
    pub excluded: Vec<String>,
    /// What was looked up in `fields`, and which mappings it came from, since they were last cleared.
    pub read: Vec<(String, Vec<Candidate>)>,
    pub builds_on: Vec<usize>,
    /// What the step being compiled reads as `inputValue`.
    pub input_secret: bool,
    /// Whether a secret variable was read since this was last cleared.
    pub read_secret_variable: std::cell::Cell<bool>,
    /// Whether the source lacks a secret field that the job names. Only a wrong job needs to know.
    lacks_a_secret: OnceCell<bool>,
    pub mapping: usize,
    /// Each step, and the columns that it reads. Probes of the source come before all other steps.
    probes: Vec<(Op, Vec<PlSmallStr>)>,
    steps: Vec<(Op, Vec<PlSmallStr>)>,
    columns_made: usize,
    sought: Vec<(Located<String>, Need)>,
    warnings: Vec<String>,
    pub problems: Vec<Diagnostic>,
}

impl Plan {
    /// `open` says that `fields` are only those that the records so far have had.
    pub fn new(job: &Job, fields: &[Field], open: bool, started: Moment) -> Result<Plan, JobError> {
        let slot = |(index, field): (usize, &Field)| Slot {
            name: field.name.clone(),
            column: format!("in{index}").into(),
            ty: field.ty.clone(),
            made_by: Vec::new(),
            certain: !open,
        };
        let source =
            Namespace { slots: fields.iter().enumerate().map(slot).collect(), open, taken: Vec::new() };
        let mut compiler = Compiler {
            job,
            secrets: Secrets::of(job, fields),
            started,
            fields: source.clone(),
            source,
            targets: Namespace::default(),
            sees_targets: false,
            excluded: Vec::new(),
            read: Vec::new(),
            builds_on: Vec::new(),
            input_secret: false,
            read_secret_variable: false.into(),
            lacks_a_secret: OnceCell::new(),
            mapping: 0,
            probes: Vec::new(),
            steps: Vec::new(),
            columns_made: 0,
            sought: Vec::new(),
            warnings: Vec::new(),
            problems: job.problems.clone(),
        };
        if job.incomplete {
            return Err(
                JobError::unless_empty(compiler.problems).expect_err("an incomplete job has problems")
            );
        }
        for name in &job.source.fill_down {
            if compiler.find(name, Need::Required).first().is_some_and(|found| found.path.is_some()) {
                compiler
                    .problems
                    .push(Diagnostic::at(&name.span, "`fillDown` takes whole fields, not paths into them"));
            }
        }
        compiler.rules();
        compiler.unpivot();
        compiler.filter();
        compiler.mappings();
        compiler.flatten();
        compiler.finish()
    }
}

impl Compiler<'_> {
    pub fn new_column(&mut self) -> PlSmallStr {
        self.columns_made += 1;
        format!("made{}", self.columns_made).into()
    }

    pub fn push(&mut self, op: Op, reads: Vec<PlSmallStr>) {
        self.steps.push((op, reads));
    }

    fn compile(&mut self, term: Term) -> Option<(Compiled, Vec<PlSmallStr>)> {
        let reads = polars_plan::utils::expr_to_leaf_column_names(&term.expr);
        let problem = |error| self.problems.push(Diagnostic::new(format!("cannot compile a step: {error}")));
        Some((Compiled::new(term).map_err(problem).ok()?, reads))
    }

    /// Adds the step that works `term` out, and gives the term for its column. A failure's message shows
    /// the value of `input`, which must be a column.
    pub fn evaluate(
        &mut self,
        term: Term,
        rule: &'static str,
        subject: &Subject,
        input: Option<&Term>,
    ) -> Term {
        let (into, ty) = (self.new_column(), term.ty.clone());
        let input = input.map(column_of);
        if let Some((term, mut reads)) = self.compile(term) {
            reads.extend(input.clone());
            let builds_on = self.builds_on.iter().copied().chain([self.mapping]).collect();
            let blame = Blame { rule, subject: subject.clone(), input, mapping: self.mapping, builds_on };
            self.push(Op::Evaluate { term, into: into.clone(), blame }, reads);
        }
        Term::column(&into, ty)
    }

    /// `term` as a column, for one that cannot fail.
    pub fn store(&mut self, term: Term) -> Term {
        match term.expr {
            Expr::Column(_) => term,
            _ => self.evaluate(term, "read", &Subject { name: "".into(), secret: true }, None),
        }
    }

    /// Puts `term` in the place of a field.
    pub fn replace(&mut self, slot: usize, term: Term) {
        let stored = self.store(term);
        let slot = &mut self.fields.slots[slot];
        (slot.column, slot.ty) = (column_of(&stored), stored.ty);
    }

    /// Rejects the rows in which a change to what `name` was `found` to mean would miss some of it.
    pub fn refuse_within_lists(&mut self, name: &str, found: &[Candidate]) {
        for (slot, path) in
            found.iter().filter_map(|candidate| Some((candidate.slot, candidate.path.as_ref()?)))
        {
            let whole = self.fields.slots[slot].term();
            let subject = Subject { name: name.into(), secret: true };
            self.evaluate(paths::outside_lists(whole.clone(), path), "path", &subject, Some(&whole));
            self.push(Op::Reject, Vec::new());
        }
    }

    /// Adds a field at the end of `fields`, or of `targets`.
    pub fn add(&mut self, name: &Located<String>, term: Term, to_targets: bool) {
        let stored = self.store(term);
        let made_by = self.builds_on.iter().copied().chain([self.mapping]).collect();
        let slot = Slot {
            name: name.as_str().into(),
            column: column_of(&stored),
            ty: stored.ty,
            made_by,
            certain: true,
        };
        let namespace = if to_targets { &mut self.targets } else { &mut self.fields };
        if namespace.names().any(|other| other == name.value) {
            self.problems.push(twice(name));
        }
        namespace.slots.push(slot);
    }

    /// What `name` means among `fields`. Reports it if nothing, or arranges for the run to find out.
    pub fn find(&mut self, name: &Located<String>, need: Need) -> Vec<Candidate> {
        let found = self.fields.candidates(name);
        let last = found
            .last()
            .map(|candidate| (self.fields.slots[candidate.slot].certain, candidate.path.is_some()));
        if need == Need::Optional || last == Some((true, false)) {
            return found;
        }
        if found.is_empty() && self.excluded.iter().any(|excluded| names::same_but_for_case(excluded, name)) {
            self.problems
                .push(Diagnostic::at(&name.span, format!("a rule excludes the field `{}`", name.value)));
        } else if last == Some((true, true)) {
            self.probe(name, need, value_of(&self.fields, &found), false);
        } else if self.fields.open && !self.fields.has_lost(name) {
            // Probed as it is read, since a filter may drop the very records that have it.
            let mut left = self.source.candidates(name);
            left.retain(|own| self.fields.names().any(|name| name == &*self.source.slots[own.slot].name));
            self.probe(name, need, value_of(&self.source, &left), true);
        } else if need == Need::Expected {
            self.warnings.push(format!("the source has no field `{}`, so it is null", name.value));
        } else {
            let known = self.targets.names().filter(|_| self.sees_targets).chain(self.fields.names());
            let known: indexmap::IndexSet<_> = known.collect();
            let problem = Diagnostic::at(&name.span, format!("there is no field `{}` here", name.value));
            self.problems.push(problem.hint(match self.fields.has_lost(name) {
                true => "an earlier stage has renamed it, or used it up".to_owned(),
                // What was taken for the header may be a record, with that secret in it.
                false if self.lacks_a_secret() && names::nearest(known.iter().copied(), name).is_none() => {
                    "check the source's header, and `headerRow`".to_owned()
                }
                false => names::suggestion(known, name),
            }));
        }
        found
    }

    fn lacks_a_secret(&self) -> bool {
        let is_lacking =
            |name: &String| self.secrets.contains(name) && self.source.candidates(name).is_empty();
        *self.lacks_a_secret.get_or_init(|| super::fields_named(self.job).iter().any(is_lacking))
    }

    fn probe(&mut self, name: &Located<String>, need: Need, term: Term, at_start: bool) {
        self.sought.push((name.clone(), need));
        if let Some((term, reads)) = self.compile(term) {
            let steps = if at_start { &mut self.probes } else { &mut self.steps };
            steps.push((Op::Probe { name: name.value.clone(), term }, reads));
        }
    }

    fn finish(mut self) -> Result<Plan, JobError> {
        let (operands, subjects) = self.operands();
        let aggregated = self.aggregated();
        let slots = if aggregated.is_some() { &[][..] } else { &self.fields.slots };
        let fields: std::sync::Arc<[Field]> = slots.iter().map(Slot::field).collect();
        let columns: Vec<_> = slots.iter().map(|slot| slot.column.clone()).collect();
        let output = aggregated.as_ref().map_or(&fields, |(fields, _)| fields);
        self.problems.extend(super::shape::Shape::new(output, &self.job.destination).err());
        JobError::unless_empty(self.problems)?;

        let steps: Vec<_> = self.probes.into_iter().chain(self.steps).collect();
        let mut last_read: HashMap<PlSmallStr, usize> = HashMap::new();
        for (index, (op, reads)) in steps.iter().enumerate() {
            let made = if let Op::Evaluate { into, .. } = op { Some(into) } else { None };
            last_read.extend(reads.iter().chain(made).map(|column| (column.clone(), index)));
        }
        last_read.extend(
            columns.iter().chain(&operands).cloned().chain([ROW.into()]).map(|column| (column, usize::MAX)),
        );
        let task = |(op, reads): (Op, Vec<PlSmallStr>)| {
            let reads: indexmap::IndexSet<_> = reads.into_iter().filter(|column| column != ROW).collect();
            Task { op, reads: reads.into_iter().collect(), done: Vec::new() }
        };
        let mut steps: Vec<_> = steps.into_iter().map(task).collect();
        for (column, index) in &last_read {
            steps.get_mut(*index).into_iter().for_each(|task| task.done.push(column.clone()));
        }
        let own =
            self.source.slots.into_iter().enumerate().map(|(index, slot)| (Input::Field(index), slot.column));
        let provided = PROVIDED.map(|(name, input, _)| (input, name.into()));
        Ok(Plan {
            inputs: own.chain(provided).filter(|(_, column)| last_read.contains_key(column)).collect(),
            steps,
            fields,
            columns,
            operands,
            subjects: subjects.into(),
            open_ended: self.fields.open && aggregated.is_none(),
            aggregated,
            sought: self.sought,
            warnings: self.warnings,
            secrets: if self.source.open { self.secrets.with_any_fields(self.job) } else { self.secrets },
        })
    }
}

impl Scope for Compiler<'_> {
    fn field(&mut self, name: &Located<String>, need: Need) -> Term {
        let among_targets = if self.sees_targets { self.targets.candidates(name) } else { Vec::new() };
        if let Some(target) = among_targets.first() {
            let inputs = self.fields.candidates(name);
            // A field of that very name wins over a path into a target.
            let shadowed = target.path.is_some() && inputs.iter().any(|input| input.path.is_none());
            if (self.targets.is_exact(target, name) && !shadowed) || inputs.is_empty() {
                self.builds_on.extend(&self.targets.slots[target.slot].made_by);
                self.builds_on.sort_unstable();
                self.builds_on.dedup();
                let term = value_of(&self.targets, &among_targets);
                if target.path.is_some() && need != Need::Optional {
                    self.probe(name, need, term.clone(), false);
                }
                return term;
            }
        }
        let provided = PROVIDED.iter().find(|(provided, ..)| *provided == name.value);
        let found = self.find(name, if provided.is_some() { Need::Optional } else { need });
        let term = value_of(&self.fields, &found);
        let term = match provided.map(|(name, _, ty)| Term::column(name, ty.clone())) {
            Some(provided) if self.fields.open => paths::first_present(vec![term, provided]),
            Some(provided) if found.is_empty() => provided,
            _ => term,
        };
        self.read.push((name.value.clone(), found));
        term
    }

    fn is_secret(&self, name: &str) -> bool {
        (name == "inputValue" && self.input_secret) || self.secrets.contains(name)
    }

    fn decimal_separator(&self) -> DecimalSeparator {
        self.job.source.options.decimal_separator
    }

    fn started(&self) -> Moment {
        self.started
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.read_secret_variable.update(|earlier| earlier || names::is_secret(name));
        self.job.variables.get(name)
    }
}

pub(super) fn value_of(namespace: &Namespace, candidates: &[Candidate]) -> Term {
    let term = |candidate: &Candidate| {
        let whole = namespace.slots[candidate.slot].term();
        candidate.path.iter().fold(whole, |object, path| paths::member(object, path))
    };
    paths::first_present(candidates.iter().map(term).collect())
}

/// The column that a stored term is.
pub(super) fn column_of(term: &Term) -> PlSmallStr {
    match &term.expr {
        Expr::Column(name) => name.clone(),
        _ => unreachable!("the term was stored"),
    }
}

pub(super) fn twice(name: &Located<String>) -> Diagnostic {
    Diagnostic::at(&name.span, format!("the output would have two fields named `{}`", name.value))
        .hint("give one of them another name")
}
