//! A scope of one record, for the tests of expressions and transforms.

use polars::prelude::{Column, DataFrame};

use super::{Need, Scope};
use crate::settings::Located;
use crate::value::kernel::{Compiled, ROW, Term};
use crate::value::{Builder, Cells, DecimalSeparator, Moment, Type, Value, json};

pub struct Record(Vec<Column>);

impl Record {
    /// `object` is JSON.
    pub fn new(object: &str) -> Record {
        let mut columns = vec![Builder::repeat(Value::Int(0), 1).with_name(ROW.into())];
        json::for_each_member(object, |name, value| {
            columns.push(Builder::repeat(value, 1).with_name(name.into()))
        });
        Record(columns)
    }

    pub fn column(&self, name: &str) -> Term {
        if self.0.iter().any(|column| column.name() == name) {
            Term::column(name, Type::Any)
        } else {
            Term::constant(Value::Missing.into())
        }
    }

    /// The result as JSON, or `error: ` and the reason.
    pub fn evaluate(&self, term: Term) -> String {
        let frame = DataFrame::new(1, self.0.clone()).unwrap();
        let (values, failures) = Compiled::new(term).unwrap().evaluate(&frame).unwrap();
        let mut result = String::new();
        match failures.as_ref().map(|reasons| Cells::of(reasons).get(0)).filter(|reason| !reason.is_empty()) {
            Some(reason) => result = format!("error: {}", reason.text()),
            None => json::write_value(Cells::of(&values).get(0), &mut result),
        }
        result
    }
}

impl Scope for Record {
    fn field(&mut self, name: &Located<String>, _: Need) -> Term {
        self.column(name)
    }

    fn is_secret(&self, name: &str) -> bool {
        crate::names::is_secret(name)
    }

    fn decimal_separator(&self) -> DecimalSeparator {
        DecimalSeparator::Unstated
    }

    fn started(&self) -> Moment {
        Moment::parse_iso("2024-03-04T05:06:07Z").unwrap()
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "LIMIT").then(|| "7".to_owned())
    }
}
