//! Playbooks, Remap files and rule files, and the flags that override them, lowered to one [`Job`].

mod endpoints;
mod mapping;
mod playbook;
mod remap;
mod rules;
mod stages;
pub mod variables;

use std::io::Read;
use std::path::Path;

pub use endpoints::{Destination, Source};
pub use mapping::{Action, Mapping, Operation, Rule};
pub use playbook::{ErrorHandling, ErrorMode, LogLevel, schema};
pub use stages::{Aggregate, Dedup, Flattening, Function, SortKey, Strategy, Unpivot};

use self::variables::Variables;
use crate::expr::Expression;
use crate::format::Format;
use crate::format::output::Compression;
use crate::settings::{Context, Diagnostic, JobError, Located, Setting, SourceFile};
use crate::transform::Step;
use crate::{limits, names};

pub const NO_INPUT: &str = "there is no input";

/// What to read, what to do with it, and where to put it.
#[derive(Clone, Default)]
pub struct Job {
    pub(crate) source: Source,
    pub(crate) destination: Destination,
    pub(crate) rules: Vec<Rule>,
    pub(crate) operation_column: Option<Located<String>>,
    pub(crate) unpivot: Option<Unpivot>,
    pub(crate) filter: Option<Expression>,
    pub(crate) mappings: Vec<Mapping>,
    /// Always so without mappings.
    pub(crate) keep_unmapped: bool,
    pub(crate) flattening: Option<Flattening>,
    pub(crate) dedup: Option<Dedup>,
    pub(crate) aggregate: Option<Aggregate>,
    pub(crate) sort: Vec<SortKey>,
    pub(crate) errors: ErrorHandling,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) fips: bool,
    pub(crate) infer_types: bool,
    pub(crate) variables: Variables,
    /// The job file and the rule file.
    pub(crate) files: Vec<String>,
    /// What is wrong with the files. Planning adds what is wrong with their fields, and reports it all.
    pub(crate) problems: Vec<Diagnostic>,
    /// So much could not be read that planning would only report the consequences.
    pub(crate) incomplete: bool,
}

/// What the command line says, over and above the job file.
#[derive(Clone, Default)]
pub struct Overrides {
    pub input: Option<String>,
    pub output: Option<String>,
    pub from: Option<Format>,
    pub to: Option<Format>,
    pub db: Option<String>,
    pub query: Option<String>,
    pub rules_file: Option<String>,
    pub table: Option<String>,
    pub operation_column: Option<String>,
    pub on_error: Option<ErrorMode>,
    pub error_file: Option<String>,
    pub fips: Option<bool>,
    pub infer_types: bool,
    /// Variables are neither expanded nor readable, for a job that is not the user's own.
    pub hide_variables: bool,
}

impl Job {
    /// Reads the job file at `path`, or makes a plain conversion without one.
    pub(crate) fn read(path: Option<&str>, overrides: &Overrides) -> Result<Job, JobError> {
        let mut variables = Variables::new(!overrides.hide_variables);
        let file = path.map(|path| read_file(&variables.expand(path))).transpose();
        let mut job = Job::parse(file?.unwrap_or_default(), overrides)?;
        job.variables.warnings.append(&mut variables.warnings);
        Ok(job)
    }

    pub(crate) fn parse(file: SourceFile, overrides: &Overrides) -> Result<Job, JobError> {
        let name = file.name.clone();
        let mut job = playbook::read(file)?;
        job.files.extend(Some(name).filter(|name| !name.is_empty()));
        job.variables = Variables::new(!overrides.hide_variables);
        job.infer_types = overrides.infer_types;
        job.fips = overrides.fips.unwrap_or(job.fips);
        job.errors.mode = overrides.on_error.unwrap_or(job.errors.mode);
        let error_file = overrides.error_file.as_ref().or(job.errors.file.as_ref());
        job.errors.file = error_file.map(|path| job.variables.expand(path)).filter(|path| !path.is_empty());
        job.problems.extend(job.source.resolve(overrides, &mut job.variables).err());
        job.problems.extend(job.destination.resolve(overrides, &mut job.variables).err());
        if let Err(JobError(problems)) = job.add_rules(overrides) {
            job.problems.extend(problems);
        }
        let forbidden = job.steps().filter_map(|step| step.outside_fips.as_ref()).filter(|_| job.fips);
        let refuse = |algorithm: &Located<&str>| {
            let problem = Diagnostic::at(&algorithm.span, format!("FIPS mode forbids {}", algorithm.value));
            problem.hint("use sha256 or sha512")
        };
        let refused: Vec<_> = forbidden.map(refuse).collect();
        job.problems.extend(refused);
        Ok(job)
    }

    /// The transforms of all mappings.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.mappings.iter().flat_map(|mapping| &mapping.steps)
    }

    fn add_rules(&mut self, overrides: &Overrides) -> Result<(), JobError> {
        let Some(path) = &overrides.rules_file else {
            let unused = overrides.table.is_some() || overrides.operation_column.is_some();
            let problem = || Diagnostic::new("--table and --operation-column need --rules-config").into();
            return if unused { Err(problem()) } else { Ok(()) };
        };
        let path = self.variables.expand(path);
        let (mut context, root) = Context::open(read_file(&path)?)?;
        let tables = rules::RuleFile::read(&root, &mut context).map_or_default(|file| file.0);
        JobError::unless_empty(context.problems)?;
        let table = self.choose_table(&tables, overrides.table.as_deref()).ok_or_else(|| {
            let known = || tables.iter().map(|(name, _)| name.as_str());
            match &overrides.table {
                Some(name) => Diagnostic::new(format!("{path} has no table `{name}`"))
                    .hint(names::suggestion(known(), name)),
                None => {
                    Diagnostic::new(format!("no table in {path} is named like the input or the target table"))
                        .hint(format!("choose one with --table: {}", names::listed(known())))
                }
            }
        })?;
        self.rules = tables[table].1.clone();
        self.operation_column = overrides.operation_column.clone().map(Located::nowhere);
        self.files.push(path);
        Ok(())
    }

    fn choose_table(&self, tables: &[(String, Vec<Rule>)], flag: Option<&str>) -> Option<usize> {
        let without_schema =
            |name: &'_ str| name.rsplit('.').next().unwrap_or(name).trim_matches('"').to_owned();
        let bare: Vec<_> = tables.iter().map(|(name, _)| without_schema(name)).collect();
        let named = |wanted: &str| {
            let unique = |at: &usize| bare.iter().filter(|name| **name == bare[*at]).count() == 1;
            names::position(tables.iter().map(|(name, _)| name.as_str()), wanted).or_else(|| {
                names::position(bare.iter().map(String::as_str), &without_schema(wanted)).filter(unique)
            })
        };
        if flag.is_some() || tables.len() == 1 {
            return flag.map_or(Some(0), named);
        }
        let file = Path::new(Compression::split(&self.source.options.file).0)
            .file_stem()
            .and_then(|stem| stem.to_str());
        file.and_then(named).or_else(|| named(self.destination.options.target_table.as_ref()?))
    }
}

pub(crate) fn read_file(path: &str) -> Result<SourceFile, JobError> {
    let fail = |reason: String| JobError::from(Diagnostic::new(format!("cannot read {path}: {reason}")));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(limits::JOB_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| fail(error.to_string()))? > limits::JOB_FILE_BYTES {
        return Err(fail(format!(
            "it is over the limit of {} MiB for a job file",
            limits::JOB_FILE_BYTES >> 20
        )));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(fail("it is not UTF-8 text; save it as that".to_owned())),
        (text, ..) if text.trim().is_empty() => Err(fail("it is empty".to_owned())),
        (text, ..) => Ok(SourceFile { name: path.to_owned(), text: text.into_owned() }),
    }
}
