//! Counts every row, and decides in input order what a bad record means for the run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::error_file::{self, ErrorFile};
use super::origins::Origin;
use super::{Report, Target};
use crate::format::source::Place;
use crate::job::{ErrorHandling, ErrorMode, Job};
use crate::plan::Problem;
use crate::value::Field;

/// How many bad records are listed.
const LISTED: u64 = 20;

/// A rejected row.
#[derive(Clone)]
pub struct Rejection {
    pub origin: Origin,
    pub problems: Vec<Problem>,
}

impl Rejection {
    /// All that is wrong with the row.
    pub fn reasons(&self) -> String {
        reasons_of(std::slice::from_ref(self)).into_owned()
    }

    fn message(&self) -> String {
        format!("{}: {}", self.origin, self.reasons())
    }
}

fn reasons_of(rejections: &[Rejection]) -> Cow<'_, str> {
    let messages =
        rejections.iter().flat_map(|rejection| &rejection.problems).map(|problem| problem.message.as_str());
    messages.map(Cow::from).reduce(|all, next| all + "; " + next).unwrap_or_default()
}

/// What one batch adds to the ledger.
#[derive(Default)]
pub struct Notes {
    pub counts: Report,
    pub rejections: Vec<Rejection>,
    /// For each rule that gave up on values: how many, and where the first was.
    pub given_up: Vec<(String, u64, Arc<Place>, u64)>,
}

impl Notes {
    /// Puts the rejections in input order, and writes their rows of the error file. Workers do this, so
    /// that little is left for the one thread that settles.
    pub fn seal(mut self) -> Self {
        self.rejections.sort_by_key(|rejection| rejection.origin.order);
        // A record goes there once, even if several of the rows made from it are bad.
        for same in self.rejections.chunk_by_mut(|a, b| a.origin.order == b.origin.order) {
            let mut records = same.iter_mut().filter_map(|rejection| rejection.origin.record.take());
            if let Some(mut record) = records.next() {
                records.for_each(drop);
                error_file::complete_row(&mut record, same[0].origin.line, &reasons_of(same));
                same[0].origin.record = Some(record);
            }
        }
        self
    }
}

pub struct Ledger<'a> {
    errors: &'a ErrorHandling,
    target: &'a Target<'a>,
    report: Report,
    error_file: Option<ErrorFile>,
    listed: Vec<String>,
    given_up: BTreeMap<String, (u64, Arc<Place>, u64)>,
}

impl<'a> Ledger<'a> {
    pub fn new(job: &'a Job, target: &'a Target<'a>) -> Self {
        let (report, given_up) = (Report::default(), BTreeMap::new());
        Ledger { errors: &job.errors, target, report, error_file: None, listed: Vec::new(), given_up }
    }

    pub fn keeps_records(&self) -> bool {
        match self.target {
            Target::Destination => self.errors.file.is_some(),
            Target::Sample(sample) => sample.keeps_records,
            Target::Visitor(_) => false,
        }
    }

    pub fn open_error_file(&mut self, header: Option<&[Field]>) -> Result<()> {
        let path = self.errors.file.as_ref().filter(|_| self.keeps_records());
        self.error_file = path.map(|path| ErrorFile::check(path, header.unwrap_or_default())).transpose()?;
        Ok(())
    }

    pub fn settle(&mut self, notes: Notes) -> Result<()> {
        self.report.add(&notes.counts);
        for (rule, count, place, line) in notes.given_up {
            let noted = self.given_up.entry(rule).or_insert((0, place.clone(), line));
            noted.0 += count;
            noted.2 = if noted.1 == place { noted.2.min(line) } else { noted.2 };
        }
        notes.rejections.into_iter().try_for_each(|rejection| self.reject(rejection))
    }

    fn reject(&mut self, rejection: Rejection) -> Result<()> {
        self.report.rejected += 1;
        for problem in &rejection.problems {
            match self.report.failures.get_mut(&problem.rule) {
                Some(count) => *count += 1,
                None => _ = self.report.failures.insert(problem.rule.clone(), 1),
            }
        }
        if let (Some(file), Some(row)) = (&mut self.error_file, &rejection.origin.record) {
            file.add(row)?;
        }
        if let Target::Sample(sample) = self.target {
            sample.reject(&rejection);
        }
        match self.errors.mode {
            ErrorMode::Halt => bail!("{}", rejection.message()),
            _ if self.errors.quiet || self.report.rejected > LISTED => {}
            ErrorMode::Skip => log::warn!("skipped {}", rejection.message()),
            ErrorMode::Collect => self.listed.push(rejection.message()),
        }
        match self.errors.most {
            Some(most) if self.report.rejected > most as u64 => {
                bail!("more records are bad than the {most} that maxErrors allows{}", self.list())
            }
            _ => Ok(()),
        }
    }

    fn list(&self) -> String {
        let unlisted = self.report.rejected - self.listed.len() as u64;
        let more = (unlisted > 0 && !self.listed.is_empty()).then(|| format!("and {unlisted} more"));
        self.listed.iter().chain(&more).flat_map(|line| ["\n  ", line]).collect()
    }

    /// Fails if the bad records, now that all are known, make the run fail.
    pub fn check_rejections(&self) -> Result<()> {
        for (rule, (count, place, line)) in &self.given_up {
            log::warn!("{rule} gave up on {}, first at {}", counted(*count, "value"), place.at(*line));
        }
        let bad = counted(self.report.rejected, "bad record");
        match self.errors.mode {
            _ if self.report.rejected == 0 => {}
            ErrorMode::Collect => bail!("found {bad}{}", self.list()),
            _ if self.report.written == 0 => bail!("no row is left to write after skipping {bad}"),
            _ => match self.errors.file.as_ref().filter(|_| self.keeps_records()) {
                Some(file) => log::warn!("skipped {bad}; see {file}"),
                None => log::warn!("skipped {bad}"),
            },
        }
        Ok(())
    }

    /// Counts rows that the destination took and then replaced by later ones.
    pub fn note_replaced(&mut self, rows: u64) {
        self.report.written = self.report.written.saturating_sub(rows);
        self.report.duplicates += rows;
    }

    /// The last check before the output is committed.
    pub fn close(&mut self) -> Result<()> {
        ensure!(
            self.report.is_balanced(),
            "internal error: the rows do not add up: {:?}",
            self.report.counts()
        );
        self.keep_rejects()
    }

    pub fn keep_rejects(&mut self) -> Result<()> {
        self.error_file.take().map_or(Ok(()), ErrorFile::append)
    }

    pub fn into_report(self, ok: bool, elapsed: Duration) -> Report {
        let written = if ok || !matches!(self.target, Target::Destination) { self.report.written } else { 0 };
        Report { ok, written, seconds: elapsed.as_secs_f64(), ..self.report }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_nothing_accounts_for_fails_the_run() {
        let job = Job::default();
        let mut ledger = Ledger::new(&job, &Target::Destination);
        ledger
            .settle(Notes { counts: Report { read: 2, written: 1, ..Report::default() }, ..Notes::default() })
            .unwrap();
        assert!(ledger.close().unwrap_err().to_string().contains("do not add up"));
    }
}
