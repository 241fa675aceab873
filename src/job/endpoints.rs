//! A job's source and destination: what the file says, and what the flags and extensions make of it.

use super::Overrides;
use super::variables::Variables;
use crate::format::Format;
use crate::format::options::{DestinationOptions, LoadMode, SourceOptions};
use crate::settings::{Block, Choice, Diagnostic, Located, OneOrMany, Section, Span, choice};

#[derive(Clone, Default)]
pub struct Source {
    /// `None` only in a job with problems.
    pub format: Option<Format>,
    pub options: SourceOptions,
    pub null_values: Vec<String>,
    pub fill_down: Vec<Located<String>>,
    pub span: Span,
}

impl Block for Source {
    fn read(section: &mut Section) -> Option<Self> {
        Some(Source {
            format: section
                .get("type", "The format. The default is the one that the file's extension names."),
            options: SourceOptions::read(section),
            null_values: section
                .get_or_default::<OneOrMany<_>>("nullValues", "Texts that mean null, such as `NA`.")
                .0,
            fill_down: section
                .get_or_default::<OneOrMany<_>>("fillDown", "Fields whose empty cells take the value above.")
                .0,
            span: section.span().clone(),
        })
    }
}

#[derive(Clone, Default)]
pub struct Destination {
    /// `None` only in a job with problems.
    pub format: Option<Format>,
    pub options: DestinationOptions,
    pub alphabetical: bool,
    pub nest: bool,
    span: Span,
}

#[derive(Clone, Copy, PartialEq)]
enum ColumnOrder {
    Written,
    Alphabetical,
}

choice!(ColumnOrder, "column order", {"written" => Written, "alphabetical" => Alphabetical});

impl Block for Destination {
    fn read(section: &mut Section) -> Option<Self> {
        Some(Destination {
            format: section
                .get("type", "The format. The default is the one that the file's extension names."),
            options: DestinationOptions::read(section),
            alphabetical: section.get("columnOrder", "The fields' order: as `written`, or `alphabetical`.")
                == Some(ColumnOrder::Alphabetical),
            nest: section.get_or_default("nest", "Turn dotted names such as `user.id` into objects."),
            span: section.span().clone(),
        })
    }
}

/// One side of a job, as far as both are settled alike.
struct Side<'a> {
    path_flag: (&'static str, Option<&'a str>),
    format_flag: Option<Format>,
    typed: Option<Format>,
    /// It has a query or a table.
    uses_sql: bool,
    file: &'a mut String,
    db: &'a mut Option<String>,
}

impl Side<'_> {
    /// Applies the flags and expands the variables. Gives the format, if anything names it.
    fn settle(self, overrides: &Overrides, variables: &mut Variables) -> Option<Format> {
        let typed = self.typed.or((self.uses_sql && self.file.is_empty()).then_some(Format::Postgres));
        let (flag, path) = self.path_flag;
        if self.format_flag.or(typed) == Some(Format::Postgres) {
            variables
                .warnings
                .extend(path.map(|_| format!("{flag} is ignored, as that side of the job is postgres")));
            let connection =
                self.db.take().or(overrides.db.clone()).or_else(|| variables.get("DB_CREDENTIALS"));
            *self.db = connection.map(|text| variables.expand_connection(&text));
            self.file.clear();
            return Some(Format::Postgres);
        }
        *self.file = variables.expand(path.unwrap_or(self.file));
        let extension = Format::of_path(self.file);
        let typed =
            if (typed, extension) == (Some(Format::Csv), Some(Format::Tsv)) { extension } else { typed };
        self.format_flag
            .or(extension.filter(|_| path.is_some()))
            .or(typed.filter(|t| *t != Format::Postgres))
            .or(extension)
    }
}

fn unknown_format(span: &Span, file: &str, flag: &str) -> Diagnostic {
    let name = if file == "-" { "standard input" } else { file };
    let mut formats: Vec<_> = Format::NAMES.iter().map(|(_, format)| format.name()).collect();
    formats.dedup();
    Diagnostic::at(span, format!("nothing says which format {name} has"))
        .hint(format!("name it with {flag} or `type`: {}", formats.join(", ")))
}

impl Source {
    pub(super) fn resolve(
        &mut self,
        overrides: &Overrides,
        variables: &mut Variables,
    ) -> Result<(), Diagnostic> {
        let options = &mut self.options;
        options.query = overrides.query.clone().or(options.query.take());
        options.params = options.params.iter().map(|param| variables.expand(param)).collect();
        let side = Side {
            path_flag: ("--input", overrides.input.as_deref()),
            format_flag: overrides.from,
            typed: self.format.take(),
            uses_sql: options.query.is_some(),
            file: &mut options.file,
            db: &mut options.db,
        };
        self.format = match side.settle(overrides, variables) {
            Some(Format::Postgres) if options.query.is_none() => {
                return Err(Diagnostic::at(&self.span, "a postgres source needs a `query`"));
            }
            Some(format) if format == Format::Postgres || !options.file.is_empty() => Some(format),
            None if !options.file.is_empty() => {
                return Err(unknown_format(&self.span, &options.file, "--from"));
            }
            _ => {
                return Err(Diagnostic::at(&self.span, super::NO_INPUT)
                    .hint("give --input, or `file` under `source`"));
            }
        };
        Ok(())
    }
}

impl Destination {
    pub(super) fn resolve(
        &mut self,
        overrides: &Overrides,
        variables: &mut Variables,
    ) -> Result<(), Diagnostic> {
        let options = &mut self.options;
        options.target_table = options.target_table.as_ref().map(|table| variables.expand(table));
        let uses_sql = options.target_table.is_some() || options.loader.mode == LoadMode::Sql;
        let unnamed = options.file.is_empty() && overrides.output.is_none();
        let side = Side {
            path_flag: ("--output", overrides.output.as_deref()),
            format_flag: overrides.to,
            typed: self.format.take(),
            uses_sql,
            file: &mut options.file,
            db: &mut options.db,
        };
        let format = side.settle(overrides, variables);
        if unnamed && format != Some(Format::Postgres) {
            options.file = "-".to_owned();
        }
        self.format = match format {
            Some(Format::Postgres) if uses_sql => format,
            Some(Format::Postgres) => {
                return Err(Diagnostic::at(&self.span, "a postgres destination needs a `target_table`"));
            }
            _ if options.file.is_empty() => {
                return Err(Diagnostic::at(&self.span, "the output's path is empty"));
            }
            None if options.file == "-" => Some(Format::Json),
            None => return Err(unknown_format(&self.span, &options.file, "--to")),
            _ => format,
        };
        let objection = self.format.and_then(|format| format.objection(options));
        objection.map_or(Ok(()), |reason| Err(Diagnostic::at(&self.span, reason)))
    }
}
