//! Runs a job: moves batches through threads, counts every row, and commits all or nothing.

mod aggregate;
mod contest;
mod dedup;
mod error_file;
mod groups;
mod guard;
mod hold;
mod intake;
mod ledger;
mod load;
mod lookup;
mod origins;
mod parcel;
mod pump;
mod report;
mod sort;
mod spool;
mod stage;
mod totals;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use anyhow::Result;
pub use error_file::cells_as_read;
pub use guard::check_paths;
pub use ledger::Rejection;
pub use load::{Sample, Target};
pub use report::Report;

use self::intake::Intake;
use self::ledger::Ledger;
use self::load::Load;
use self::stage::{Context, Gather};
use crate::format::sink::Misfit;
use crate::format::source::{Progress, Source, SourceRequest, Wanted};
use crate::job::Job;
use crate::plan::shape::Shape;
use crate::plan::{self, Plan};
use crate::settings::JobError;
use crate::value::{Field, Moment};

/// How a run goes about its work. None of this changes the rows that it writes.
#[derive(Clone)]
pub struct Tuning {
    pub threads: usize,
    pub batch_bytes: usize,
    pub progress: Arc<Progress>,
    /// The records read so far.
    pub records: Arc<AtomicU64>,
}

impl Default for Tuning {
    fn default() -> Self {
        let batch_bytes = std::env::var("COLANDER_BATCH_BYTES").ok().and_then(|bytes| bytes.parse().ok());
        Tuning {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            batch_bytes: batch_bytes.unwrap_or(1 << 19).clamp(1, 16 << 20),
            progress: Arc::default(),
            records: Arc::default(),
        }
    }
}

/// Runs `job`. The report says how far it came, also if it failed.
pub fn run(job: &Job, target: &Target, tuning: &Tuning) -> (Report, Result<()>) {
    let clock = Instant::now();
    let mut context = Context { job, target, tuning, started: now(), distrusts_types: false };
    loop {
        let mut ledger = Ledger::new(job, target);
        let result = attempt(&context, &mut ledger);
        if let (Err(error), false) = (&result, context.distrusts_types)
            && error.is::<Misfit>()
            && !crate::format::output::is_stream(&job.source.options.file)
        {
            log::debug!("{error}; starting again, to choose the types from the values");
            context.distrusts_types = true;
            continue;
        }
        // The records that made a run fail are the ones that its user needs most.
        let kept = if result.is_err() { ledger.keep_rejects() } else { Ok(()) };
        kept.unwrap_or_else(|error| log::error!("{error:#}"));
        return (ledger.into_report(result.is_ok(), clock.elapsed()), result);
    }
}

fn now() -> Moment {
    let now = chrono::Utc::now();
    Moment {
        seconds: now.timestamp(),
        nanos: now.timestamp_subsec_micros() % 1_000_000 * 1000,
        offset: Some(0),
    }
}

fn attempt(context: &Context, ledger: &mut Ledger) -> Result<()> {
    let job = context.job;
    if !job.problems.is_empty() {
        return check(job).map(drop);
    }
    lookup::fill_tables(job, context.tuning)?;
    let source = open_source(job, context.tuning, ledger.keeps_records())
        .map_err(|error| job_error_first(job, error))?;
    let mut intake = Intake::new(context, source.header())?;
    ledger.open_error_file(source.header())?;
    let mut load = Load::new(context, intake.plan())?;
    let mut gatherers = stage::gatherers(context, intake.plan(), &load);
    intake.read(source, gatherers.first().map_or(&load, |first| first.as_ref()), ledger)?;
    let mut fields = intake.finish()?;
    while !gatherers.is_empty() {
        let gatherer: Box<dyn Gather> = gatherers.remove(0);
        fields = gatherer.release(fields, gatherers.first().map_or(&load, |next| next.as_ref()), ledger)?;
    }
    drop(gatherers);
    load.announce(&fields)?;
    ledger.check_rejections()?;
    ledger.note_replaced(load.finish(&fields)?);
    ledger.close()?;
    load.commit()
}

/// A job that is wrong whatever its source holds says so, even if the source cannot be opened.
fn job_error_first(job: &Job, error: anyhow::Error) -> anyhow::Error {
    Plan::new(job, &[], true, now()).err().map_or(error, Into::into)
}

pub fn open_source(job: &Job, tuning: &Tuning, keeps_records: bool) -> Result<Box<dyn Source>> {
    let request = SourceRequest {
        chunk_bytes: tuning.batch_bytes,
        wanted: plan::fields_read(job).map(|names| Arc::new(Wanted::new(names.iter().map(String::as_str)))),
        named: plan::fields_named(job).into(),
        keeps_records,
        progress: tuning.progress.clone(),
    };
    let format = job.source.format.ok_or_else(|| JobError(job.problems.clone()))?;
    format.open_source(&job.source.options, &request)
}

/// What [`check`] found out about a job that is right.
pub struct Checked {
    pub fields: Arc<[Field]>,
    /// Whether records may bring more fields.
    pub open_ended: bool,
    /// Why the fields could not be checked against the source.
    pub source_unread: Option<anyhow::Error>,
}

/// Checks a job without running it. Of the source it reads only the start.
pub fn check(job: &Job) -> Result<Checked> {
    let tuning = Tuning::default();
    let piped = job.source.options.file == "-";
    let source =
        if piped { Err(anyhow::anyhow!("it is standard input")) } else { open_source(job, &tuning, false) };
    let header = source.as_ref().ok().and_then(|source| source.header());
    let plan = Plan::new(job, header.unwrap_or_default(), header.is_none(), now())?;
    plan.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let fields = Shape::new(plan.output_fields(), &job.destination).map_err(JobError::from)?.fields;
    Ok(Checked { fields, open_ended: plan.open_ended, source_unread: source.err() })
}

/// Checks the files that a job's lookups read.
pub fn check_lookups(job: &Job) -> Result<()> {
    lookup::fill_tables(job, &Tuning::default())
}
