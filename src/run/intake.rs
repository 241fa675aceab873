//! The first pass: decodes the source's chunks, lines their columns up, and runs the plan on them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use polars::prelude::Column;

use super::Target;
use super::ledger::{Ledger, Notes, Rejection};
use super::origins::{Origin, Origins, Read};
use super::pump::pump;
use super::stage::{Cargo, Context, Stage};
use crate::expr::Need;
use crate::format::source::{Batch, Chunk, Malformed, Place, Source};
use crate::format::turn::{Turn, Turnstile};
use crate::job::ErrorMode;
use crate::plan::{Input, Piece, Plan, Problem, Sightings, Tally};
use crate::settings::{Diagnostic, JobError};
use crate::value::{Builder, Cells, Field, Literal, Type, Value};
use crate::{limits, names};

pub struct Intake<'a> {
    context: &'a Context<'a>,
    header: Option<Vec<Field>>,
    first: Known,
    /// Without a header: the keys in order of first appearance, which only input order can tell.
    known: Turnstile<Known>,
    /// For each `fillDown` field, its last value, and where that was.
    above: Turnstile<(Option<Arc<Place>>, Vec<Literal>)>,
    sightings: Sightings,
}

/// The source's fields so far, and the plan for them.
#[derive(Clone)]
struct Known {
    names: Arc<IndexSet<Arc<str>, foldhash::fast::RandomState>>,
    plan: Arc<Plan>,
}

impl<'a> Intake<'a> {
    pub fn new(context: &'a Context, header: Option<&[Field]>) -> Result<Self> {
        let fields = header.unwrap_or_default();
        let plan = Plan::new(context.job, fields, header.is_none(), context.started)?;
        plan.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        let first = Known {
            names: Arc::new(fields.iter().map(|field| field.name.clone()).collect()),
            plan: plan.into(),
        };
        let (header, known) = (header.map(<[Field]>::to_vec), Turnstile::new(first.clone()));
        Ok(Intake {
            context,
            header,
            first,
            known,
            above: Turnstile::default(),
            sightings: Sightings::default(),
        })
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.first.plan
    }

    pub fn read(&self, mut source: Box<dyn Source>, stage: &dyn Stage, ledger: &mut Ledger) -> Result<()> {
        let keeps_records = ledger.keeps_records();
        let mut chunks_left =
            if let Target::Sample(sample) = self.context.target { sample.most_chunks } else { usize::MAX };
        let next = || {
            let chunk = source.next_chunk()?;
            if let (Target::Sample(sample), Some(_), 0) = (self.context.target, &chunk, chunks_left) {
                sample.cut_short.store(true, Relaxed);
                return Ok(None);
            }
            chunks_left = chunks_left.saturating_sub(1);
            Ok(chunk)
        };
        let work = |chunk: Box<dyn Chunk>, turn: &Turn| {
            let mut batch = chunk.decode()?;
            let rest = batch.rest.take();
            Ok((self.process(&batch, keeps_records, stage, &turn.part(rest.is_none()))?.seal(), rest))
        };
        pump(self.context.tuning.threads, next, work, |notes| ledger.settle(notes))
    }

    fn process(&self, batch: &Batch, keeps_records: bool, stage: &dyn Stage, turn: &Turn) -> Result<Notes> {
        let Known { names, plan } =
            if self.header.is_some() { self.first.clone() } else { self.learn_keys(batch, turn)? };
        let mut positions = vec![None; names.len()];
        for (position, (name, _)) in batch.columns.iter().enumerate() {
            names.get_index_of(name).into_iter().for_each(|field| positions[field] = Some(position));
        }
        let inputs = self.inputs(batch, &plan, &names, &positions, turn)?;
        let read = Read {
            batch,
            keeps_records,
            header: self.header.as_deref().map(|fields| (fields, positions)),
            rejected: None.into(),
        };
        let mut notes = Notes::default();
        (notes.counts.read, notes.counts.ignored) =
            ((batch.rows + batch.malformed.len()) as u64, batch.ignored);
        self.context.tuning.records.fetch_add(notes.counts.read, Relaxed);
        for (index, malformed) in batch.malformed.iter().enumerate() {
            let problem = Problem { rule: "malformed record".to_owned(), message: malformed.reason.clone() };
            notes
                .rejections
                .push(Rejection { origin: read.malformed(malformed, index), problems: vec![problem] });
        }
        let mut emit = |mut piece: Piece, last: bool, tally: &mut Tally| {
            let bad = tally
                .rejected
                .drain(..)
                .map(|(record, problems)| Rejection { origin: read.origin(record), problems });
            notes.rejections.extend(bad);
            let halts = self.context.job.errors.mode == ErrorMode::Halt && !notes.rejections.is_empty();
            if halts {
                cut_at_first_rejection(&mut piece, &notes);
            }
            let origins = Origins::Read(&read, piece.records);
            let cargo =
                Cargo { rows: piece.rows, operands: piece.operands, subjects: &plan.subjects, origins };
            // A batch that ends the run keeps its turn, or the next might reach a pipe before the run stops.
            stage.push(cargo, &turn.part(last && !halts), &mut notes)
        };
        let tally = plan.execute(batch.rows, inputs, &self.sightings, &mut emit)?;
        (notes.counts.filtered, notes.counts.expanded) = (tally.filtered, tally.expanded);
        let located = |(rule, count, record)| (rule, count, batch.place.clone(), batch.records.line(record));
        notes.given_up = tally.given_up.into_iter().map(located).collect();
        Ok(notes)
    }

    fn learn_keys(&self, batch: &Batch, turn: &Turn) -> Result<Known> {
        let mut known = self.known.enter(turn)?;
        if batch.columns.iter().any(|(name, _)| !known.names.contains(name)) {
            let mut names = (*known.names).clone();
            names.extend(batch.columns.iter().map(|(name, _)| name.clone()));
            ensure!(
                names.len() <= limits::FIELDS,
                "{} has more fields than the limit of {}",
                batch.place,
                limits::FIELDS
            );
            let fields: Vec<_> = names.iter().map(|name| Field::new(name.clone(), Type::Any)).collect();
            let plan = Plan::new(self.context.job, &fields, true, self.context.started)?;
            *known = Known { names: names.into(), plan: plan.into() };
        }
        Ok(known.clone())
    }

    /// The columns that `plan` starts from. `positions` says where the batch has each of `names`.
    fn inputs(
        &self,
        batch: &Batch,
        plan: &Plan,
        names: &IndexSet<Arc<str>, foldhash::fast::RandomState>,
        positions: &[Option<usize>],
        turn: &Turn,
    ) -> Result<Vec<Column>> {
        let absent = std::cell::LazyCell::new(|| {
            Builder::repeat(if self.header.is_some() { Value::Null } else { Value::Missing }, batch.rows)
        });
        let null_values = &self.context.job.source.null_values;
        let column = |input: Input| match input {
            Input::Field(field) => {
                match positions[field].and_then(|position| batch.columns[position].1.as_ref()) {
                    Some(column) if null_values.is_empty() => column.clone(),
                    Some(column) => with_nulls(column, null_values),
                    None => absent.clone(),
                }
            }
            Input::File => Builder::repeat(Value::Text(&batch.place.file), batch.rows),
            Input::Sheet => {
                Builder::repeat(batch.place.sheet.as_deref().map_or(Value::Null, Value::Text), batch.rows)
            }
            Input::Line => (0..batch.rows)
                .map(|row| Value::Int(batch.records.line(row) as i64))
                .collect::<Builder>()
                .finish(),
        };
        let mut columns: Vec<_> = plan.inputs.iter().map(|(input, _)| column(*input)).collect();
        let fill_down = &self.context.job.source.fill_down;
        if !fill_down.is_empty() {
            let mut above = self.above.enter(turn)?;
            if above.0.as_ref() != Some(&batch.place) {
                *above = (Some(batch.place.clone()), vec![Value::Missing.into(); fill_down.len()]);
            }
            for (name, last) in fill_down.iter().zip(&mut above.1) {
                let field = names::position(names.iter().map(|name| &**name), name).map(Input::Field);
                let filled =
                    plan.inputs.iter().zip(&mut columns).find(|((input, _), _)| Some(*input) == field);
                filled
                    .into_iter()
                    .for_each(|(_, column)| *column = filled_down(column, &batch.malformed, last));
            }
        }
        Ok(columns)
    }

    /// Reports the fields that no record had, and gives the final fields of the plan's rows.
    pub fn finish(&mut self) -> Result<Arc<[Field]>> {
        let Known { names, plan } = self.known.get_mut();
        let cut_short =
            matches!(self.context.target, Target::Sample(sample) if sample.cut_short.load(Relaxed));
        let (mut problems, mut warned) = (Vec::new(), IndexSet::new());
        for (name, need) in plan.sought.iter().filter(|(name, _)| self.sightings.get(name) == Some(false)) {
            let message = format!("no record has the field `{}`", name.value);
            let hint = names::suggestion(names.iter().map(|name| &**name), name);
            match need {
                _ if cut_short => log::warn!("no record of the sample has the field `{}`", name.value),
                Need::Required => problems.push(Diagnostic::at(&name.span, message).hint(hint)),
                _ if warned.insert(&name.value) => log::warn!("{message}; {hint}"),
                _ => {}
            }
        }
        JobError::unless_empty(problems)?;
        Ok(plan.fields.clone())
    }
}

/// Rows after a bad record need not go on when it ends the run. Those before it may yet be refused first.
fn cut_at_first_rejection(piece: &mut Piece, notes: &Notes) {
    let Some(first) = notes.rejections.iter().map(|rejection| rejection.origin.order).min() else { return };
    let before =
        |record: &Value| matches!(*record, Value::Int(record) if Origin::order_of(record as usize) < first);
    let rows = Cells::of(&piece.records).iter().take_while(before).count();
    piece.rows = piece.rows.slice(0..rows);
    piece.operands.iter_mut().chain([&mut piece.records]).for_each(|column| *column = column.slice(0, rows));
}

fn with_nulls(column: &Column, null_values: &[String]) -> Column {
    let cells = Cells::of(column);
    let mut values = Builder::following(cells.len(), &cells);
    cells.for_each(|_, value| {
        let is_null = matches!(value, Value::Text(text) | Value::Number(text) if null_values.iter().any(|null| null == text))
            || (matches!(value, Value::Int(_) | Value::Float(_)) && null_values.iter().any(|null| *null == value.text()));
        values.push(if is_null { Value::Null } else { value });
    });
    values.finish()
}

/// `column` with each empty cell filled from above. `last` is the value above its first, and becomes its last.
/// A malformed record may have begun a new group, so nothing is filled across one.
fn filled_down(column: &Column, malformed: &[Malformed], last: &mut Literal) -> Column {
    let cells = Cells::of(column);
    let (mut values, mut above) = (Builder::following(cells.len(), &cells), last.value());
    let follows_malformed = |row: usize| malformed.binary_search_by_key(&row, |record| record.after).is_ok();
    for (row, value) in cells.iter().enumerate() {
        if !value.is_blank() {
            above = value;
        } else if follows_malformed(row) {
            above = Value::Missing;
        }
        values.push(if above == Value::Missing { value } else { above });
    }
    *last = if follows_malformed(cells.len()) { Value::Missing } else { above }.into();
    values.finish()
}
