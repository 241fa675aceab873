//! The last stage: shapes the rows and hands them to the destination, or to whoever runs the job instead.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context as _, Result};

use super::ledger::{Notes, Rejection};
use super::parcel::widened;
use super::stage::{Cargo, Context, Stage};
use crate::format::Format;
use crate::format::output::is_stream;
use crate::format::sink::{Deferred, Needs, Rows, Sink, SinkRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::job::{ErrorMode, Mapping};
use crate::plan::shape::Shape;
use crate::plan::{Plan, Problem};
use crate::settings::JobError;
use crate::value::{Cells, Field, Type};

/// Where a run's rows go.
pub enum Target<'a> {
    Destination,
    /// Nothing is written, not even the error file.
    Sample(&'a Sample),
    /// As that, but every batch of rows is shown to a function: on all threads, each with its turn.
    Visitor(&'a (dyn Fn(&Rows, &Turn) -> Result<()> + Sync)),
}

/// The first rows of a run, and its first rejections.
pub struct Sample {
    most_rows: usize,
    /// The run reads only this many chunks, and sets `cut_short` if there were more.
    pub most_chunks: usize,
    pub cut_short: AtomicBool,
    /// Whether rejections bring their records as they were read.
    pub keeps_records: bool,
    rows: Mutex<(Vec<Rows>, Arc<[Field]>)>,
    rejections: Mutex<Vec<Rejection>>,
}

impl Sample {
    pub fn new(most_rows: usize) -> Self {
        Sample {
            most_rows,
            most_chunks: usize::MAX,
            cut_short: false.into(),
            keeps_records: false,
            rows: Mutex::default(),
            rejections: Mutex::default(),
        }
    }

    pub(super) fn reject(&self, rejection: &Rejection) {
        let mut rejections = self.rejections.lock().unwrap_or_else(PoisonError::into_inner);
        if rejections.len() < self.most_rows {
            rejections.push(rejection.clone());
        }
    }

    /// The output's fields, the rows with just these fields, and the rejections.
    pub fn into_parts(self) -> (Arc<[Field]>, Vec<Rows>, Vec<Rejection>) {
        let (rows, fields) = self.rows.into_inner().unwrap_or_else(PoisonError::into_inner);
        let rows = rows.into_iter().map(|rows| widened(rows, &fields)).collect();
        (fields, rows, self.rejections.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

type KnownShape = (Arc<[Field]>, Arc<Shape>);

pub struct Load<'a> {
    context: &'a Context<'a>,
    plan: Arc<Plan>,
    format: Format,
    needs: Needs,
    sink: OnceLock<Box<dyn Sink>>,
    /// For the fields that the rows have had lately.
    shape: Mutex<Option<KnownShape>>,
    sampled: Turnstile<usize>,
}

impl<'a> Load<'a> {
    /// Opens the destination at once if it can, so that what is wrong with it is found before any row is read.
    pub fn new(context: &'a Context, plan: &Arc<Plan>) -> Result<Self> {
        let destination = &context.job.destination;
        let format = destination.format.context("the job has no destination")?;
        let needs = if let Target::Destination = context.target {
            format.needs(&destination.options)
        } else {
            Needs::Nothing
        };
        let load = Load {
            context,
            plan: plan.clone(),
            format,
            needs,
            sink: OnceLock::new(),
            shape: Mutex::default(),
            sampled: Turnstile::default(),
        };
        if !load.is_waiting() {
            load.open(plan.output_fields(), plan.output_fields(), plan.open_ended)?;
        }
        Ok(load)
    }

    /// Whether the destination cannot be opened before all rows have been seen.
    pub fn is_waiting(&self) -> bool {
        self.context.job.infer_types
            || (self.needs >= Needs::Fields && self.plan.open_ended)
            || self.plan.output_fields().iter().any(|field| self.must_survey(field))
    }

    pub fn must_survey(&self, field: &Field) -> bool {
        // A pipe cannot be read or written again if a typed source's `NaN` or distant date does not fit.
        let (source, destination) = (&self.context.job.source, &self.context.job.destination);
        let one_try = matches!(source.format, Some(Format::Postgres | Format::Parquet | Format::Arrow))
            && (is_stream(&source.options.file) || is_stream(&destination.options.file));
        self.needs == Needs::Types && (!field.ty.is_settled() || self.context.distrusts_types || one_try)
    }

    /// Whether `--infer-types` may convert the field. What a transform made is as the job wants it.
    pub fn must_guess(&self, field: &Field) -> bool {
        let job = self.context.job;
        let made = |mapping: &Mapping| {
            !mapping.steps.is_empty()
                && mapping.target.as_ref().is_some_and(|target| *target.value == *field.name)
        };
        job.infer_types && matches!(field.ty, Type::Text | Type::Any) && !job.mappings.iter().any(made)
    }

    pub fn may_refuse(&self) -> bool {
        matches!(self.context.target, Target::Destination) && self.format.may_refuse()
    }

    pub fn deferred(&self) -> Option<&dyn Deferred> {
        self.sink.get().filter(|_| !self.may_refuse())?.deferred()
    }

    /// `planned` are the same fields, with the types that they had before the values were surveyed.
    pub fn open(&self, fields: &Arc<[Field]>, planned: &Arc<[Field]>, open_ended: bool) -> Result<()> {
        let (Target::Destination, job) = (self.context.target, self.context.job) else { return Ok(()) };
        let (planned, nests) = (self.shape(planned)?, job.source.format.is_some_and(Format::nests));
        let fields = self.shape(fields)?.fields.clone();
        let request = SinkRequest {
            secret: fields.iter().map(|field| self.plan.secrets.contains(&field.name)).collect(),
            fields,
            open_ended,
            survives_refusals: job.errors.mode != ErrorMode::Halt,
            decimal_separator: job.source.options.decimal_separator,
            only_text: planned.fields.iter().map(|field| !nests || field.ty == Type::Text).collect(),
        };
        let sink = self.format.open_sink(&job.destination.options, &request)?;
        self.sink.get_or_init(|| sink);
        Ok(())
    }

    fn shape(&self, fields: &Arc<[Field]>) -> Result<Arc<Shape>> {
        let mut known = self.shape.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some((same, shape)) if Arc::ptr_eq(same, fields) => Ok(shape.clone()),
            _ => {
                let shape = Shape::new(fields, &self.context.job.destination).map_err(JobError::from)?;
                Ok(known.insert((fields.clone(), shape.into())).1.clone())
            }
        }
    }

    pub fn shaped(&self, rows: Rows) -> Result<Rows> {
        Ok(self.shape(&rows.fields)?.apply(rows))
    }

    /// Gives how many rows the destination replaced by later ones.
    pub fn finish(&mut self, fields: &Arc<[Field]>) -> Result<u64> {
        let fields = self.shape(fields)?.fields.clone();
        self.sink.get_mut().map_or(Ok(0), |sink| sink.finish(&fields))
    }

    /// Tells a sample its fields, which it needs even if the run goes on to fail.
    pub fn announce(&self, fields: &Arc<[Field]>) -> Result<()> {
        if let Target::Sample(sample) = self.context.target {
            sample.rows.lock().unwrap_or_else(PoisonError::into_inner).1 = self.shape(fields)?.fields.clone();
        }
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        self.sink.into_inner().map_or(Ok(()), Sink::commit)
    }
}

impl Stage for Load<'_> {
    fn push(&self, cargo: Cargo, turn: &Turn, notes: &mut Notes) -> Result<()> {
        let rows = self.shaped(cargo.rows.clone())?;
        notes.counts.written += rows.len as u64;
        match self.context.target {
            Target::Visitor(visit) => visit(&rows, turn)?,
            Target::Sample(sample) => {
                let mut sampled = self.sampled.enter(turn)?;
                let taken = rows.len.min(sample.most_rows - *sampled);
                *sampled += taken;
                sample
                    .rows
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
                    .extend((taken > 0).then(|| rows.slice(0..taken)));
            }
            Target::Destination => {
                for refusal in self.sink.get().context("the destination is not open")?.write(&rows, turn)? {
                    let problem = match refusal.field {
                        Some(field) => {
                            let value = Cells::of(&rows.columns[field]).get(refusal.row);
                            self.plan.secrets.subject(&rows.fields[field].name).problem(
                                "destination",
                                &refusal.reason,
                                value,
                            )
                        }
                        None => Problem { rule: "destination".to_owned(), message: refusal.reason },
                    };
                    notes.counts.written -= 1;
                    cargo.reject(refusal.row, vec![problem], notes);
                }
            }
        }
        Ok(())
    }
}
