//! Runs a job from the command line: for real or dry, with its report and its summary.

use std::io::{IsTerminal, Write};

use anyhow::Result;

use super::arguments::{Flags, View};
use super::{logging, progress, signals, table};
use crate::format::Format;
use crate::format::options::DestinationOptions;
use crate::format::output::Output;
use crate::format::sink::{Rows, SinkRequest};
use crate::format::turn::Turn;
use crate::run::{self, Report, Sample, Target};
use crate::settings::{Diagnostic, JobError};
use crate::value::{DecimalSeparator, Field, Kind};

pub fn run(flags: &Flags) -> Result<()> {
    if flags.to == Some(View::Table) && !flags.dry_run {
        return Err(JobError::from(
            Diagnostic::new("--to table is for looking at rows").hint("add --dry-run"),
        )
        .into());
    }
    let mut job = super::load(flags)?;
    let report_path = flags.report.as_ref().map(|path| job.variables.expand(path));
    run::check_paths(&job, report_path.as_deref())?;
    signals::clean_up_on_exit()?;
    // Opened first, so that a report that cannot be written stops the run before it changes anything.
    let report_file = report_path.as_deref().map(Output::create).transpose()?;

    let tuning = flags.tuning();
    let sample = Sample::new(flags.rows.unwrap_or(100));
    let target = if flags.dry_run { Target::Sample(&sample) } else { Target::Destination };
    let watched = progress::is_watched();
    let rows_on_screen =
        job.destination.options.file == "-" && !flags.dry_run && std::io::stdout().is_terminal();
    let work = || run::run(&job, &target, &tuning);
    let (report, result) =
        if watched && !rows_on_screen { progress::shown_during(&tuning, work) } else { work() };

    let reported = report_file.map_or(Ok(()), |mut file| {
        file.write_all(report.to_json().as_bytes())?;
        file.commit()
    });
    result?;
    // The output is committed by now, so the exit status must not say that nothing changed.
    reported.unwrap_or_else(|error| log::error!("{error:#}"));
    if flags.dry_run {
        let (fields, rows, _) = sample.into_parts();
        if flags.to == Some(View::Table) { print_table(&fields, &rows)? } else { print_json(fields, &rows)? }
    }
    if watched {
        logging::print(&progress::summary(&report));
    } else {
        log::info!("{}", balance_line(&report));
    }
    if flags.dry_run {
        log::info!("this was a dry run, so nothing was written");
    }
    Ok(())
}

fn balance_line(report: &Report) -> String {
    let shown =
        report.counts().into_iter().filter(|(name, count)| *count > 0 || ["read", "written"].contains(name));
    shown.map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
}

fn print_json(fields: std::sync::Arc<[Field]>, batches: &[Rows]) -> Result<()> {
    let request = SinkRequest {
        secret: vec![false; fields.len()],
        fields,
        open_ended: false,
        survives_refusals: false,
        decimal_separator: DecimalSeparator::Unstated,
        only_text: Vec::new(),
    };
    let mut sink = Format::Json
        .open_sink(&DestinationOptions { file: "-".to_owned(), ..Default::default() }, &request)?;
    for rows in batches {
        sink.write(rows, &Turn::default().part(false))?;
    }
    sink.finish(&request.fields)?;
    sink.commit()
}

fn print_table(fields: &[Field], batches: &[Rows]) -> Result<()> {
    let (mut lines, mut numeric) = (Vec::new(), vec![true; fields.len()]);
    for rows in batches {
        let columns = rows.cells();
        lines.extend(
            (0..rows.len).map(|row| columns.iter().map(|cells| cells.get(row).text().into_owned()).collect()),
        );
        for (numeric, cells) in numeric.iter_mut().zip(columns) {
            *numeric &= cells.iter().all(|value| {
                value.is_null() || matches!(value.kind(), Kind::Int | Kind::Float | Kind::Number)
            });
        }
    }
    super::print(&table::render(
        &fields.iter().map(|field| field.name.to_string()).collect::<Vec<_>>(),
        &lines,
        &numeric,
    ))
}
