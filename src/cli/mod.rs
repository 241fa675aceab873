//! The command line.

mod arguments;
mod authoring;
mod logging;
mod progress;
mod run_job;
mod signals;
mod table;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use self::arguments::{Arguments, Command, Flags};
use crate::job::{self, Job};
use crate::settings::JobError;
use crate::{run, secrets, transform};

const DEFAULT_JOB: &str = "config/etl-config.yaml";

/// Runs the command line of this process, prints any error, and gives the exit status.
pub fn main() -> ExitCode {
    logging::start();
    let (status, message) = match dispatch() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => return ExitCode::SUCCESS,
        Err(error) => match (error.downcast_ref::<JobError>(), error.downcast_ref::<clap::Error>()) {
            (Some(problems), _) => (2, problems.render(true)),
            (_, Some(usage)) if !usage.use_stderr() => {
                return usage.print().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
            }
            (_, Some(usage)) => (2, usage.render().ansi().to_string()),
            _ => (1, logging::labelled(log::Level::Error, &format!("{error:#}"))),
        },
    };
    logging::print(&secrets::hide_passwords(message.trim_end()));
    ExitCode::from(status)
}

/// Whether whoever read the output has stopped. A database's broken connection is not that.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let closed = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
    error.chain().any(|cause| {
        cause.downcast_ref().is_some_and(closed) && cause.to_string().starts_with("cannot write")
    })
}

fn print(text: &str) -> Result<()> {
    let mut output = crate::format::output::Output::create("-")?;
    output.write_all(text.as_bytes())?;
    output.commit()
}

fn dispatch() -> Result<()> {
    let Arguments { command, mut flags } = arguments::parse()?;
    match command {
        None => {
            flags.config =
                flags.config.or(std::path::Path::new(DEFAULT_JOB).exists().then(|| DEFAULT_JOB.to_owned()));
            if flags.config.is_none()
                && flags.input.is_none()
                && flags.query.is_none()
                && flags.output.is_none()
                && flags.rules_config.is_none()
            {
                return Ok(Arguments::command().print_help()?);
            }
            run_job::run(&flags)
        }
        Some(Command::Convert { from_path, to_path }) => {
            run_job::run(&Flags { input: Some(from_path), output: to_path.or(flags.output.clone()), ..flags })
        }
        Some(Command::Infer { file }) => {
            authoring::infer(&Flags { input: file.or(flags.input.clone()), ..flags })
        }
        Some(Command::Preview { job, port }) => authoring::preview(job, port, flags),
        Some(Command::Check { job }) => {
            check(&Flags { config: job.or(flags.config.clone()).or(Some(DEFAULT_JOB.to_owned())), ..flags })
        }
        Some(Command::Transforms { name }) => {
            print(&transform::reference(name.as_deref()).map_err(JobError::from)?)
        }
        Some(Command::Schema) => print(&format!("{:#}\n", job::schema())),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "colander", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Some(Command::Man) => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Arguments::command()).render(&mut page)?;
            print(&String::from_utf8_lossy(&page))
        }
    }
}

/// Reads the job that the flags describe, and starts logging at its level.
fn load(flags: &Flags) -> Result<Job> {
    let job = Job::read(flags.config.as_deref(), &flags.overrides())?;
    log::set_max_level(flags.loglevel.or(job.log_level).unwrap_or(log::LevelFilter::Info));
    job.variables.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    Ok(job)
}

fn check(flags: &Flags) -> Result<()> {
    let mut job = load(flags)?;
    // A Remap file is right without an input, which it gets when it is run.
    job.problems.retain(|problem| problem.message != job::NO_INPUT);
    run::check_paths(&job, flags.report.as_deref())?;
    let checked = run::check(&job)?;
    let as_job_error = |error: anyhow::Error| match error.downcast::<JobError>() {
        Ok(problems) => problems,
        Err(other) => crate::settings::Diagnostic::new(format!("{other:#}")).into(),
    };
    run::check_lookups(&job).map_err(as_job_error)?;
    if let (Some(format), false) = (job.destination.format, checked.open_ended) {
        format.check_destination(&job.destination.options, &checked.fields).map_err(as_job_error)?;
    }
    match &checked.source_unread {
        Some(_) if job.source.format.is_none() => log::warn!("there is no input to check the fields against"),
        Some(error) => log::warn!("the fields were not checked against the source: {error:#}"),
        None => {}
    }
    let lines = checked.fields.iter().map(|field| vec![field.name.to_string(), field.ty.to_string()]);
    let more = checked.open_ended.then(|| vec!["(the records' other keys)".to_owned(), "any".to_owned()]);
    print(&table::render(
        &["field".to_owned(), "kind".to_owned()],
        &lines.chain(more).collect::<Vec<_>>(),
        &[],
    ))
}
