//! The flags and subcommands. This one list feeds the help, the man page and the completions.

use std::ffi::OsString;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::format::Format;
use crate::job::{ErrorMode, LogLevel, Overrides};
use crate::run::Tuning;
use crate::settings::Choice;

const HELP: &str = "\
Examples:
  colander convert orders.xlsx orders.csv     convert a file
  colander infer orders.csv > job.yaml        write a job that fits a file
  colander --config job.yaml --dry-run        show what a job would write

{all-args}";

#[derive(Parser)]
#[command(name = "colander", version, about, help_template = HELP, disable_help_subcommand = true, args_override_self = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Convert a file, without a job
    Convert {
        #[arg(value_name = "IN")]
        from_path: String,
        #[arg(value_name = "OUT")]
        to_path: Option<String>,
    },
    /// Print a job that fits a file or a query
    Infer { file: Option<String> },
    /// Try a job, or make one, on a local web page
    Preview {
        /// A job (.yaml), or a data file, to start with
        job: Option<String>,
        /// The port to listen on [default: any free one]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
    },
    /// Check a job without running it, and list its output's fields
    Check { job: Option<String> },
    /// List the transforms, or describe one
    Transforms { name: Option<String> },
    /// Print the JSON Schema of job files, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Args, Clone)]
pub struct Flags {
    /// The job [default: config/etl-config.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<String>,
    /// Read this file or glob; - is standard input
    #[arg(long, global = true, value_name = "PATH")]
    pub input: Option<String>,
    /// Write this file; - is standard output
    #[arg(long, global = true, value_name = "PATH")]
    pub output: Option<String>,
    /// csv tsv json ndjson yaml xlsx xml parquet arrow
    #[arg(long, global = true, value_name = "FORMAT", value_parser = choice::<Format>(), ignore_case = true, hide_possible_values = true)]
    pub from: Option<Format>,
    /// The same; also table, with --dry-run
    #[arg(long, global = true, value_name = "FORMAT", value_parser = view(), ignore_case = true, hide_possible_values = true)]
    pub to: Option<View>,
    /// PostgreSQL connection, or else $DB_CREDENTIALS
    #[arg(long, global = true, value_name = "STRING")]
    pub db: Option<String>,
    /// Read this query's rows from PostgreSQL
    #[arg(long, global = true, value_name = "SQL")]
    pub query: Option<String>,
    /// Apply a pg_flo rule file
    #[arg(long, global = true, value_name = "FILE")]
    pub rules_config: Option<String>,
    /// The rule file's table to use
    #[arg(long, global = true, value_name = "NAME")]
    pub table: Option<String>,
    /// The field that says INSERT, UPDATE or DELETE
    #[arg(long, global = true, value_name = "NAME")]
    pub operation_column: Option<String>,
    /// Give fields the type that all their values fit
    #[arg(long, global = true)]
    pub infer_types: bool,
    /// Write nothing, and print the first rows
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// How many rows a dry run prints [default: 100]
    #[arg(long, global = true, value_name = "N")]
    pub rows: Option<usize>,
    /// halt, skip or collect
    #[arg(long, global = true, value_name = "MODE", value_parser = choice::<ErrorMode>(), ignore_case = true, hide_possible_values = true)]
    pub on_error: Option<ErrorMode>,
    /// Append bad records to this CSV file
    #[arg(long, global = true, value_name = "PATH")]
    pub error_file: Option<String>,
    /// Write the run's counts as JSON
    #[arg(long, global = true, value_name = "FILE")]
    pub report: Option<String>,
    /// none, error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", value_parser = choice::<LogLevel>(), ignore_case = true, hide_possible_values = true)]
    pub loglevel: Option<LogLevel>,
    /// Refuse MD5
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    pub fips: Option<bool>,
    /// How many threads work [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

/// What `--to` can name.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Format(Format),
    Table,
}

fn choice<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::names()).try_map(|name| T::from_name(&name).ok_or("unknown name"))
}

fn view() -> impl TypedValueParser<Value = View> {
    let names = Format::names().chain(["table"]).map(PossibleValue::new);
    PossibleValuesParser::new(names).map(|name| Format::from_name(&name).map_or(View::Table, View::Format))
}

impl Flags {
    pub fn tuning(&self) -> Tuning {
        let usual = Tuning::default();
        Tuning { threads: self.threads.map_or(usual.threads, usize::from), ..usual }
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            input: self.input.clone(),
            output: self.output.clone(),
            from: self.from,
            to: self.to.and_then(|view| if let View::Format(format) = view { Some(format) } else { None }),
            db: self.db.clone(),
            query: self.query.clone(),
            rules_file: self.rules_config.clone(),
            table: self.table.clone(),
            operation_column: self.operation_column.clone(),
            on_error: self.on_error,
            error_file: self.error_file.clone(),
            fips: self.fips,
            infer_types: self.infer_types,
            hide_variables: false,
        }
    }
}

pub fn parse() -> Result<Arguments, clap::Error> {
    Arguments::try_parse_from(from_go_style(std::env::args_os()))
}

/// Rewrites what Go's flag package takes: `-name` for `--name`, and `-switch=true` or `=false`.
fn from_go_style(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let command = Arguments::command();
    let (mut rewritten, mut is_value, mut ended) = (Vec::new(), false, false);
    for argument in arguments {
        ended |= argument == "--";
        let flag = argument
            .to_str()
            .filter(|_| !std::mem::take(&mut is_value) && !ended)
            .and_then(|text| text.strip_prefix('-'));
        let Some(flag) = flag.map(|flag| flag.trim_prefix('-')).filter(|flag| flag.len() > 1) else {
            rewritten.push(argument);
            continue;
        };
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let known = command.get_arguments().find(|known| known.get_long() == Some(name));
        let is_switch = known.is_some_and(|known| !known.get_action().takes_values());
        is_value = value.is_none() && !is_switch && known.is_some_and(|known| !known.is_require_equals_set());
        match value.filter(|_| is_switch).map(str::to_ascii_lowercase).as_deref() {
            Some("false" | "f" | "0") => {}
            Some("true" | "t" | "1") => rewritten.push(format!("--{name}").into()),
            _ => rewritten.push(format!("--{flag}").into()),
        }
    }
    rewritten
}
