//! Compiles unpivoting and flattening, and finds the fields that the stages after them read.

use std::sync::Arc;

use polars::prelude::PlSmallStr;

use super::compile::{Compiler, column_of, twice, value_of};
use super::namespace::Namespace;
use super::{Op, Subject, expand, paths};
use crate::expr::{Need, Scope};
use crate::job::Function;
use crate::names;
use crate::settings::{Diagnostic, Located};
use crate::value::kernel::{ROW, Term};
use crate::value::{Field, Type, Value};

impl Compiler<'_> {
    pub fn unpivot(&mut self) {
        let Some(unpivot) = &self.job.unpivot else { return };
        self.read.clear();
        let kept: Vec<_> = unpivot
            .keep
            .iter()
            .map(|name| {
                let term = self.field(name, Need::Required);
                (name, self.store(term))
            })
            .collect();
        let read = std::mem::take(&mut self.read);
        self.take_out(&read);
        let others = std::mem::take(&mut self.fields);
        if others.slots.is_empty() && !others.open {
            self.problems.push(Diagnostic::at(&unpivot.name_field.span, "`keep` leaves no field to unpivot"));
        }
        let types = others.slots.iter().map(|slot| slot.ty.clone());
        let ty = types.reduce(|a, b| a.union(&b)).filter(|_| !others.open).unwrap_or(Type::Any);
        let (names, values) = (self.new_column(), self.new_column());
        let fields: Vec<_> = others.slots.into_iter().map(|slot| (slot.name, slot.column)).collect();
        let reads = fields.iter().map(|(_, column)| column.clone()).collect();
        self.push(
            Op::Unpivot(expand::Unpivot { fields, names: names.clone(), values: values.clone() }),
            reads,
        );
        kept.into_iter().for_each(|(name, term)| self.add(name, term, false));
        self.add(&unpivot.name_field, Term::column(&names, Type::Text), false);
        self.add(&unpivot.value_field, Term::column(&values, ty), false);
    }

    pub fn flatten(&mut self) {
        let Some(flattening) = &self.job.flattening else { return };
        let condition = flattening.condition.as_ref().map(|(field, wanted)| {
            let wanted = wanted.clone();
            let test = self
                .field(field, Need::Required)
                .map(Type::Bool, move |value, scratch| Ok(Value::Bool(value.text_in(scratch) == wanted)));
            self.store(test)
        });
        let found = self.find(&flattening.source, Need::Required);
        let list = self.store(value_of(&self.fields, &found));
        let before = self.fields.clone();
        self.take_out(&[(flattening.source.value.clone(), found)]);
        if !flattening.include_parent {
            self.fields = Namespace::default();
        }
        let (items, mut ty) = (self.new_column(), Type::Any);
        if let (Type::List(item), None) = (&list.ty, &condition) {
            ty = (**item).clone();
        }
        let mut item = Term::column(&items, ty);
        let flattened = self.fields.clone();
        if let Some(condition) = &condition {
            self.fields = before;
            for slot in 0..self.fields.slots.len() {
                let old = self.fields.slots[slot].clone();
                match flattened.slots.iter().find(|new| new.name == old.name) {
                    Some(new) if new.column == old.column => {}
                    new => self.replace(
                        slot,
                        paths::choose(
                            condition.clone(),
                            new.map_or_else(paths::missing, |new| new.term()),
                            old.term(),
                        ),
                    ),
                }
            }
            // A list that is flattened in place stays there in the other rows.
            let in_place = self.fields.names().position(|name| name == flattening.target.value);
            if let Some(slot) =
                in_place.filter(|_| flattened.names().all(|name| name != flattening.target.value))
            {
                item = paths::choose(condition.clone(), item, self.fields.slots.remove(slot).term());
            }
        }
        let op = expand::Flatten {
            list: column_of(&list),
            condition: condition.as_ref().map(column_of),
            items,
            subject: self.secrets.subject(&flattening.source),
            drop_empty: flattening.drop_empty,
            error_on_non_list: flattening.error_on_non_list,
        };
        let reads = op.condition.iter().chain([&op.list]).cloned().collect();
        self.push(Op::Flatten(op), reads);
        self.add(&flattening.target, item, false);
    }

    /// The columns that deduplication, aggregation and sorting read, in that order.
    pub fn operands(&mut self) -> (Vec<PlSmallStr>, Vec<Subject>) {
        let job = self.job;
        let dedup = job.dedup.iter().flat_map(|dedup| dedup.keys.iter().chain(&dedup.ranked_by)).map(Some);
        let aggregate = job
            .aggregate
            .iter()
            .flat_map(|a| a.by.iter().map(Some).chain(a.totals.iter().map(|total| total.source.as_ref())));
        let sort = job.sort.iter().filter(|_| job.aggregate.is_none()).map(|key| Some(&key.field));
        let operand = |name: Option<&Located<String>>| {
            // A count of rows counts their numbers.
            let term = name.map_or(Term::column(ROW, Type::Int), |name| self.field(name, Need::Required));
            (column_of(&self.store(term)), self.secrets.subject(name.map_or("", |name| name)))
        };
        let (columns, mut subjects): (Vec<_>, Vec<_>) =
            dedup.chain(aggregate).chain(sort).map(operand).unzip();
        subjects.extend(
            job.sort.iter().filter(|_| job.aggregate.is_some()).map(|key| self.secrets.subject(&key.field)),
        );
        (columns, subjects)
    }

    pub fn aggregated(&mut self) -> Option<(Arc<[Field]>, Vec<usize>)> {
        let aggregate = self.job.aggregate.as_ref()?;
        let mut named = Vec::new();
        for name in &aggregate.by {
            named.push((name, self.field(name, Need::Optional).ty));
        }
        for total in &aggregate.totals {
            let source = total.source.as_ref().map_or(Type::Any, |name| self.field(name, Need::Optional).ty);
            named.push((
                &total.target,
                match (total.function, source) {
                    (Function::Count, _) => Type::Int,
                    (Function::Mean, _) => Type::Float,
                    (Function::Sum, Type::Text | Type::Decimal { .. }) => Type::Decimal { scale: None },
                    (Function::Sum, _) => Type::Any,
                    (Function::Min | Function::Max, source) => source,
                },
            ));
        }
        let all = || named.iter().map(|(name, _)| name.as_str());
        for (index, (name, _)) in named.iter().enumerate() {
            self.problems.extend(all().take(index).any(|earlier| earlier == name.value).then(|| twice(name)));
        }
        let mut sort_keys = Vec::new();
        for name in self.job.sort.iter().map(|key| &key.field) {
            match names::position(all(), name) {
                Some(position) => sort_keys.push(position),
                None => {
                    let problem =
                        Diagnostic::at(&name.span, format!("`aggregate` leaves no field `{}`", name.value));
                    self.problems.push(problem.hint(names::suggestion(all(), name)));
                }
            }
        }
        Some((named.iter().map(|(name, ty)| Field::new(name.as_str(), ty.clone())).collect(), sort_keys))
    }
}
