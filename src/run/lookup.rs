//! Reads the files that `lookup` transforms name, with a small job of their own.

use anyhow::{Context, Result};

use super::{Sample, Target, Tuning};
use crate::expr::Need;
use crate::job::{Job, Mapping, Overrides};
use crate::plan::Secrets;
use crate::settings::{Diagnostic, JobError, Located};
use crate::transform::{LookupFile, LookupTable};
use crate::value::HIDDEN;

pub fn fill_tables(job: &Job, tuning: &Tuning) -> Result<()> {
    for mapping in &job.mappings {
        for lookup in mapping
            .steps
            .iter()
            .flat_map(|step| &step.lookup_file)
            .filter(|lookup| lookup.table.get().is_none())
        {
            let secrets = Secrets::of(job, &[]);
            let secret = secrets.contains(&mapping.source) || secrets.contains(&lookup.key);
            let table = read_table(job, lookup, secret, tuning.threads)?;
            lookup.table.get_or_init(|| table);
        }
    }
    Ok(())
}

fn read_table(job: &Job, lookup: &LookupFile, secret: bool, threads: usize) -> Result<LookupTable> {
    let overrides = Overrides {
        input: Some(lookup.file.value.clone()),
        hide_variables: job.variables.are_hidden(),
        ..Overrides::default()
    };
    let mut reading = Job::read(None, &overrides)?;
    reading.variables.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    for problem in &mut reading.problems {
        *problem = Diagnostic::at(&lookup.file.span, problem.message.clone())
            .hint("a lookup's file needs a known extension");
    }
    let mapping = |source: &Located<String>, target: &str| {
        let target = Some(Located::nowhere(target.to_owned()));
        Mapping {
            source: source.clone(),
            target,
            need: Need::Required,
            sees_targets: false,
            steps: Vec::new(),
        }
    };
    (reading.mappings, reading.keep_unmapped) =
        (vec![mapping(&lookup.key, "key"), mapping(&lookup.value, "value")], false);
    let sample = Sample::new(usize::MAX);
    let (_, result) =
        super::run(&reading, &Target::Sample(&sample), &Tuning { threads, ..Tuning::default() });
    result.context("cannot read a lookup's table")?;
    let mut table = LookupTable::default();
    for rows in sample.into_parts().1 {
        let cells = rows.cells();
        for (key, value) in cells[0].iter().zip(cells[1].iter()).filter(|(key, _)| !key.is_empty()) {
            match table.get(&key.text()) {
                None => table.insert((&*key.text()).into(), value.into()),
                Some(earlier) if earlier.value() == value => {}
                Some(_) => {
                    let key = if secret { HIDDEN.to_owned() } else { key.shown() };
                    let message = format!("{} has two different values for the key {key}", lookup.file.value);
                    return Err(JobError::from(Diagnostic::at(&lookup.file.span, message)).into());
                }
            }
        }
    }
    Ok(table)
}
