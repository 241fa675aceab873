//! Holds all rows back until the destination can be told their fields and types.

use std::sync::Arc;

use anyhow::Result;
use polars::prelude::Column;

use super::ledger::{Ledger, Notes};
use super::load::Load;
use super::parcel::Parcel;
use super::spool::Spool;
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::fits_typed_column;
use crate::format::turn::{Turn, Turnstile};
use crate::plan::guess::{self, Conversion, Guess};
use crate::value::survey::Survey;
use crate::value::{Builder, Cells, Field, Type, Value};

pub struct Hold<'a> {
    context: &'a Context<'a>,
    downstream: Downstream<'a>,
    load: &'a Load<'a>,
    spool: Spool,
    held: Turnstile<Held>,
}

#[derive(Default)]
struct Held {
    /// Each with the position of its first row.
    parcels: Vec<(Parcel, usize)>,
    rows: usize,
    surveys: foldhash::HashMap<Arc<str>, Survey>,
    guesses: foldhash::HashMap<Arc<str>, Guess>,
}

impl<'a> Hold<'a> {
    pub fn new(context: &'a Context, downstream: Downstream<'a>, load: &'a Load<'a>) -> Self {
        Hold { context, downstream, load, spool: Spool::default(), held: Turnstile::default() }
    }
}

impl Stage for Hold<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, _: &mut Notes) -> Result<()> {
        let parcel = Parcel::pack(&self.spool, &cargo, 0, self.downstream.may_reject)?;
        let survey = |field: &Field, column| {
            let mut survey = Survey::default();
            Cells::of(column).for_each(|_, value| survey.observe(value));
            // A survey does not look at every part of a nested value.
            if matches!(field.ty, Type::List(_) | Type::Object(_)) && !fits_typed_column(column, &field.ty) {
                survey.observe(Value::Text(""));
            }
            survey
        };
        let guess = |column| {
            let mut guess = Guess::default();
            Cells::of(column).for_each(|_, value| guess.observe(value));
            guess
        };
        let columns = || cargo.rows.fields.iter().zip(&cargo.rows.columns);
        let untyped = columns().filter(|(field, _)| self.load.must_guess(field));
        let guesses: Vec<_> = untyped.map(|(field, column)| (field.name.clone(), guess(column))).collect();
        let unsettled = columns().filter(|(field, _)| self.load.must_survey(field));
        let surveys: Vec<_> =
            unsettled.map(|(field, column)| (field.name.clone(), survey(field, column))).collect();
        let held = &mut *self.held.enter(turn)?;
        surveys.into_iter().for_each(|(name, survey)| held.surveys.entry(name).or_default().merge(&survey));
        guesses.into_iter().for_each(|(name, guess)| held.guesses.entry(name).or_default().merge(&guess));
        held.parcels.push((parcel, held.rows));
        held.rows += cargo.rows.len;
        Ok(())
    }
}

impl Gather for Hold<'_> {
    fn release(
        self: Box<Self>,
        fields: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>> {
        let Hold { context, load, held, .. } = *self;
        let held = held.into_inner();
        let settle = |field: &Field| match load.must_survey(field) {
            true => Field::new(
                field.name.clone(),
                held.surveys.get(&field.name).cloned().unwrap_or_default().settle(&field.ty),
            ),
            false => field.clone(),
        };
        let (stated, shared) =
            (context.job.source.options.decimal_separator, guess::shared_separator(held.guesses.values()));
        let conversion = |field: &Field| held.guesses.get(&field.name)?.verdict(stated, shared).ok();
        let conversions: Vec<_> = fields.iter().map(conversion).collect();
        let typed = |(field, conversion): (&Field, &Option<Conversion>)| match conversion {
            Some(conversion) => Field::new(field.name.clone(), conversion.ty()),
            None => settle(field),
        };
        let (planned, fields) = (&fields, fields.iter().zip(&conversions).map(typed).collect());
        load.open(&fields, planned, false)?;
        release_each(context, held.parcels.into_iter(), ledger, |(parcel, first), turn, notes| {
            let mut cargo = parcel.unpack(&fields, first, |_| true)?;
            for (column, conversion) in cargo.rows.columns.iter_mut().zip(&conversions) {
                conversion.iter().for_each(|conversion| *column = converted(column, conversion));
            }
            next.push(cargo, turn, notes)
        })?;
        Ok(fields)
    }
}

fn converted(column: &Column, conversion: &Conversion) -> Column {
    let (cells, mut scratch) = (Cells::of(column), String::new());
    let mut values = Builder::new(cells.len());
    cells.for_each(|_, value| values.push(conversion.apply(value, &mut scratch)));
    values.finish()
}
