//! The library's public face.

use std::fmt;

use crate::run::{self, Report, Target, Tuning};
use crate::settings::JobError;
use crate::{job, secrets};

/// A playbook or a Remap file that is ready to run.
pub struct Job(job::Job);

impl Job {
    /// Reads the job file at `path`. Its source and destination must be in the file.
    pub fn load(path: &str) -> Result<Job, Error> {
        let job = job::Job::read(Some(path), &job::Overrides::default())?;
        job.variables.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        JobError::unless_empty(job.problems.clone())?;
        Ok(Job(job))
    }

    /// Runs the job on all cores. If that fails, the destination is as it was.
    pub fn run(&self) -> Result<Report, Error> {
        run::check_paths(&self.0, None)?;
        let (report, result) = run::run(&self.0, &Target::Destination, &Tuning::default());
        match result.map_err(anyhow::Error::downcast::<JobError>) {
            Ok(()) => Ok(report),
            Err(Ok(problems)) => Err(problems.into()),
            Err(Err(error)) => {
                Err(Error::Run(secrets::hide_passwords(&format!("{error:#}")), Box::new(report)))
            }
        }
    }
}

/// Why a job did not run to its end. Each variant holds the message that the command line would print.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The job is wrong.
    Job(String),
    /// The data or the surroundings failed. The report says how far the run came.
    Run(String, Box<Report>),
}

impl From<JobError> for Error {
    fn from(problems: JobError) -> Self {
        Error::Job(secrets::hide_passwords(&problems.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Error::Job(message) | Error::Run(message, _)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}
