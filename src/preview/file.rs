//! The one file that a job from the page can read, and how a job is held to it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::http::Refusal;
use crate::format::Format;
use crate::format::output::Compression;
use crate::job::{Job, Overrides};
use crate::settings::{Diagnostic, JobError, SourceFile};

pub struct Chosen {
    /// What the page and its jobs call it.
    pub name: String,
    path: String,
    /// The format that the command line gave it.
    format: Option<Format>,
    /// Holds an upload.
    _folder: Option<TempDir>,
}

impl Chosen {
    /// The input of a job that the user named on the command line, if it is a file.
    pub fn of_job(job: &Job) -> Option<Self> {
        let (path, format) = (&job.source.options.file, job.source.format);
        let is_file = format != Some(Format::Postgres) && !["", "-"].contains(&path.as_str());
        is_file.then(|| Chosen { name: path.clone(), path: path.clone(), format, _folder: None })
    }

    pub(super) fn receive(name: &str, length: u64, content: &mut dyn Read) -> Result<Self> {
        if Path::new(name).file_name() != Some(name.as_ref()) || name.contains(char::is_control) {
            return Err(Refusal::bad("this is not the name of a file").into());
        }
        let folder = tempfile::tempdir().context("cannot store the file")?;
        let path = folder.path().join(name);
        let stored = std::fs::File::create(&path)
            .and_then(|mut file| std::io::copy(&mut content.take(length), &mut file))
            .context("cannot store the file")?;
        ensure!(stored == length, "only a part of the file arrived");
        let path = path.to_string_lossy().into_owned();
        Ok(Chosen { name: name.to_owned(), path, format: None, _folder: Some(folder) })
    }

    pub(super) fn size(&self) -> Option<u64> {
        std::fs::metadata(&self.path).ok().map(|file| file.len())
    }

    /// The name without folders and extensions.
    pub(super) fn stem(&self) -> String {
        let stem = Path::new(Compression::split(&self.name).0).file_stem().unwrap_or_default();
        stem.to_string_lossy().replace(['*', '?'], "")
    }

    pub(super) fn has_known_format(&self) -> bool {
        self.format.or(Format::of_path(&self.name)).is_some()
    }

    /// `message` with the file's name where it has the path of its copy.
    pub(super) fn named_in(&self, message: &str) -> String {
        message.replace(&self.path, &self.name)
    }

    /// Overrides that make a job read this file, and show it no variable.
    pub(super) fn reading(&self) -> Overrides {
        Overrides {
            input: Some(self.path.clone()),
            from: self.format,
            hide_variables: true,
            ..Overrides::default()
        }
    }

    /// The job of `text`, which reads this file and writes nothing but `output`. `flags` are the user's own.
    pub(super) fn job(
        &self,
        text: &str,
        flags: &Overrides,
        output: &str,
        to: Format,
    ) -> Result<Job, JobError> {
        let overrides = Overrides {
            output: Some(output.to_owned()),
            to: Some(to),
            rules_file: flags.rules_file.clone(),
            table: flags.table.clone(),
            operation_column: flags.operation_column.clone(),
            fips: flags.fips,
            infer_types: flags.infer_types,
            ..self.reading()
        };
        confined(Job::parse(SourceFile { name: "job".to_owned(), text: text.to_owned() }, &overrides)?)
    }
}

/// Refuses a job that reaches past its input and its output in a way that overrides cannot prevent.
pub fn confined(mut job: Job) -> Result<Job, JobError> {
    job.errors.file = None;
    let lookups = job.steps().flat_map(|step| &step.lookup_file).map(|lookup| {
        Diagnostic::at(&lookup.file.span, "the preview reads no file but the chosen one")
            .hint("list the lookup's `values`, or run the job from the command line")
    });
    let database = (job.source.format == Some(Format::Postgres)).then(|| {
        Diagnostic::at(&job.source.span, "the preview reads no database")
            .hint("take `type` and `query` out, to try the job on the chosen file")
    });
    JobError::unless_empty(lookups.chain(database).collect())?;
    Ok(job)
}
