//! Compiles the rules of a rule file.

use super::compile::{Compiler, value_of};
use super::namespace::Candidate;
use super::{Op, paths};
use crate::expr::{Need, Scope};
use crate::job::{Action, Operation, Rule};
use crate::settings::Choice;
use crate::value::kernel::{Term, by_row};
use crate::value::{Type, Value};

impl Compiler<'_> {
    pub fn rules(&mut self) {
        let operation = self.job.operation_column.as_ref().map(|name| {
            let column = self.field(name, Need::Required);
            let column = self.store(column);
            let read = column.clone().map(Type::Int, |value, scratch| {
                let operation =
                    Operation::from_name(value.text_in(scratch)).ok_or("is not INSERT, UPDATE or DELETE")?;
                Ok(Value::Int(operation as i64))
            });
            let read = self.evaluate(read, "operation column", &self.secrets.subject(name), Some(&column));
            self.push(Op::Reject, Vec::new());
            read
        });
        for rule in &self.job.rules {
            let found = self.find(&rule.column, Need::Required);
            if operation.is_some() || rule.operations.contains(&Operation::Insert) {
                self.rule(rule, &found, operation.as_ref());
            }
        }
        self.push(Op::Reject, Vec::new());
    }

    fn rule(&mut self, rule: &Rule, found: &[Candidate], operation: Option<&Term>) {
        let subject = self.secrets.subject(&rule.column);
        let everywhere = [Operation::Insert, Operation::Update, Operation::Delete]
            .iter()
            .all(|o| rule.operations.contains(o));
        let operation = operation.filter(|_| !everywhere || rule.allow_empty_deletes);
        let guarded = |input: &Term, term: Term, otherwise: Term| match operation {
            Some(operation) => paths::choose(applies(rule, operation, input), term, otherwise),
            None => term,
        };
        if let Action::Keep(step) = &rule.action {
            let input = self.store(value_of(&self.fields, found));
            let condition = self.step(step, &input, &subject, |term| {
                guarded(&input, term, Term::constant(Value::Bool(true).into()))
            });
            return self.keep(&condition);
        }
        self.refuse_within_lists(&rule.column, found);
        // Every spelling of the name is changed, so that none leaks.
        let mut gone = Vec::new();
        for candidate in found {
            let input = self.store(value_of(&self.fields, std::slice::from_ref(candidate)));
            let changed = match &rule.action {
                Action::Change(step) => {
                    self.step(step, &input, &subject, |term| guarded(&input, term, input.clone()))
                }
                _ if candidate.path.is_none() && (operation.is_none() || everywhere) => {
                    gone.push(candidate.slot);
                    continue;
                }
                _ => guarded(&input, paths::missing(), input.clone()),
            };
            let whole = self.fields.slots[candidate.slot].term();
            self.replace(
                candidate.slot,
                candidate.path.iter().fold(changed, |new, path| paths::replaced(whole.clone(), path, new)),
            );
        }
        if matches!(rule.action, Action::Exclude) {
            self.excluded.push(rule.column.value.clone());
        }
        self.fields.remove(&gone);
    }
}

/// Whether `rule` applies to each row.
fn applies(rule: &Rule, operation: &Term, column: &Term) -> Term {
    let operations: Vec<_> = rule.operations.iter().map(|operation| *operation as i64).collect();
    let spares_empty_deletes = rule.allow_empty_deletes;
    by_row(vec![operation.clone(), column.clone()], Type::Bool, move |operands, row, results| {
        let Ok(Value::Int(operation)) = operands[0].get(row) else {
            return results.push(Ok(Value::Bool(true)));
        };
        let empty_delete =
            operation == Operation::Delete as i64 && operands[1].get(row).is_ok_and(Value::is_empty);
        results.push(Ok(Value::Bool(
            operations.contains(&operation) && !(spares_empty_deletes && empty_delete),
        )));
    })
}
