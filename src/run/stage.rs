//! What follows the plan: stages that gather all rows before they release any, and then the load.

use std::sync::Arc;

use anyhow::Result;
use polars::prelude::Column;

use super::aggregate::Aggregation;
use super::dedup::Deduplication;
use super::hold::Hold;
use super::ledger::{Ledger, Notes, Rejection};
use super::load::Load;
use super::origins::Origins;
use super::pump::pump;
use super::sort::Sorting;
use super::{Target, Tuning};
use crate::format::sink::{Deferred, Rows};
use crate::format::turn::Turn;
use crate::job::Job;
use crate::plan::{Plan, Problem, Subject};
use crate::value::{Field, Moment};

pub struct Context<'a> {
    pub job: &'a Job,
    pub target: &'a Target<'a>,
    pub tuning: &'a Tuning,
    pub started: Moment,
    /// A value has not fit the type that the source gave its field.
    pub distrusts_types: bool,
}

/// Rows on their way from one stage to the next.
pub struct Cargo<'a> {
    pub rows: Rows,
    /// What this stage and the later ones read, and how messages name each.
    pub operands: Vec<Column>,
    pub subjects: &'a [Subject],
    pub origins: Origins<'a>,
}

impl Cargo<'_> {
    pub fn reject(&self, row: usize, problems: Vec<Problem>, notes: &mut Notes) {
        notes.rejections.push(Rejection { origin: self.origins.of(row), problems });
    }
}

pub trait Stage: Sync {
    /// Called on all workers at once, for every turn.
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()>;
}

pub trait Gather: Stage {
    /// Pushes the result to `next`. Takes the final fields of what was gathered, and gives the result's.
    fn release(
        self: Box<Self>,
        fields: Arc<[Field]>,
        next: &dyn Stage,
        ledger: &mut Ledger,
    ) -> Result<Arc<[Field]>>;
}

/// What a gathering stage must know about those after it.
#[derive(Clone, Copy)]
pub struct Downstream<'a> {
    /// Whether one of them may reject a row, which then needs its origin.
    pub may_reject: bool,
    /// Set if the rows go straight to a destination that can encode them ahead of time.
    pub deferred: Option<(&'a Load<'a>, &'a dyn Deferred)>,
}

pub fn gatherers<'a>(context: &'a Context, plan: &Plan, load: &'a Load<'a>) -> Vec<Box<dyn Gather + 'a>> {
    let job = context.job;
    let mut stages: Vec<Box<dyn Gather>> = Vec::new();
    let mut downstream =
        Downstream { may_reject: load.may_refuse(), deferred: load.deferred().map(|sink| (load, sink)) };
    if load.is_waiting() {
        stages.push(Box::new(Hold::new(context, downstream, load)));
    }
    if !job.sort.is_empty() {
        stages.push(Box::new(Sorting::new(context, downstream)));
        downstream = Downstream { may_reject: true, deferred: None };
    }
    if let (Some(aggregate), Some((fields, sort_keys))) = (&job.aggregate, &plan.aggregated) {
        stages.push(Box::new(Aggregation::new(context, aggregate, fields.clone(), sort_keys.clone())));
        downstream = Downstream { may_reject: true, deferred: None };
    }
    if let Some(dedup) = &job.dedup {
        stages.push(Box::new(Deduplication::new(context, dedup, downstream)));
    }
    stages.reverse();
    stages
}

/// Calls `push` for each of `items`, on all threads, and settles what it notes in order.
pub fn release_each<T: Send>(
    context: &Context,
    mut items: impl Iterator<Item = T> + Send,
    ledger: &mut Ledger,
    push: impl Fn(T, &Turn, &mut Notes) -> Result<()> + Sync,
) -> Result<()> {
    let work = |item, turn: &Turn| {
        let mut notes = Notes::default();
        push(item, turn, &mut notes).map(|()| (notes.seal(), None))
    };
    pump(context.tuning.threads, || Ok(items.next()), work, |notes| ledger.settle(notes))
}
