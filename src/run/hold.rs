//! Holds all rows back until the destination can be told their fields and types.

use std::sync::Arc;

use anyhow::Result;

use super::ledger::{Ledger, Notes};
use super::load::Load;
use super::spool::{Parcel, Spool};
use super::stage::{Cargo, Context, Downstream, Gather, Stage, release_each};
use crate::format::turn::{Turn, Turnstile};
use crate::value::survey::Survey;
use crate::value::{Cells, Field};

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
}

impl<'a> Hold<'a> {
    pub fn new(context: &'a Context, downstream: Downstream<'a>, load: &'a Load<'a>) -> Self {
        Hold { context, downstream, load, spool: Spool::default(), held: Turnstile::default() }
    }
}

impl Stage for Hold<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, _: &mut Notes) -> Result<()> {
        let parcel = Parcel::pack(&self.spool, &cargo, 0, self.downstream.may_reject)?;
        let survey = |column| {
            let mut survey = Survey::default();
            Cells::of(column).for_each(|_, value| survey.observe(value));
            survey
        };
        let unsettled = cargo
            .rows
            .fields
            .iter()
            .zip(&cargo.rows.columns)
            .filter(|(field, _)| self.load.must_survey(field));
        let surveys: Vec<_> = unsettled.map(|(field, column)| (field.name.clone(), survey(column))).collect();
        let held = &mut *self.held.enter(turn)?;
        surveys.into_iter().for_each(|(name, survey)| held.surveys.entry(name).or_default().merge(&survey));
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
        let Hold { context, load, spool, held, .. } = *self;
        let held = held.into_inner();
        let settle = |field: &Field| match load.must_survey(field) {
            true => Field::new(
                field.name.clone(),
                held.surveys.get(&field.name).cloned().unwrap_or_default().settle(&field.ty),
            ),
            false => field.clone(),
        };
        let fields = fields.iter().map(settle).collect();
        load.open(&fields, false)?;
        release_each(context, held.parcels.len(), ledger, |number, turn, notes| {
            let (parcel, first) = &held.parcels[number];
            next.push(parcel.unpack(&spool, &fields, *first, |_| true)?, turn, notes)
        })?;
        Ok(fields)
    }
}
