//! Sources and destinations: one module a format, with its reader and its writer.

mod arrow;
mod blocks;
mod concat;
mod csv;
pub mod input;
mod json;
mod keyed;
pub mod options;
pub mod output;
mod postgres;
pub mod sink;
pub mod source;
mod table;
mod text_sink;
mod titles;
pub mod turn;
mod xlsx;
mod xml;
mod yaml;

use std::path::Path;

use anyhow::Result;

pub use self::arrow::fits as fits_typed_column;
pub use self::csv::write_plain_row;
use self::input::Input;
use self::options::{DestinationOptions, SourceOptions};
use self::output::Compression;
use self::sink::{Needs, Sink, SinkRequest};
use self::source::{Source, SourceRequest};
use crate::settings::{Choice, choice};
use crate::value::Field;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    Json,
    Ndjson,
    Yaml,
    Xlsx,
    Xml,
    Parquet,
    Arrow,
    Postgres,
}

// These are the file extensions too.
choice!(Format, "format", {
    "csv" => Csv, "tsv" => Tsv, "json" => Json, "ndjson" => Ndjson, "jsonl" => Ndjson,
    "yaml" => Yaml, "yml" => Yaml, "xlsx" => Xlsx, "xlsm" => Xlsx, "xls" => Xlsx, "xlsb" => Xlsx, "ods" => Xlsx,
    "xml" => Xml, "parquet" => Parquet, "arrow" => Arrow, "feather" => Arrow, "ipc" => Arrow,
    "postgres" => Postgres, "postgresql" => Postgres,
});

impl Format {
    /// The format that a path's extension names, behind any `.gz` or `.zst`.
    pub fn of_path(path: &str) -> Option<Format> {
        let extension = Path::new(Compression::split(path).0).extension()?.to_str()?;
        Format::from_name(extension).filter(|format| *format != Format::Postgres)
    }

    /// Opens one file as one or, for several sheets, more tables.
    fn open_file(
        self,
        input: Input,
        options: &SourceOptions,
        request: &SourceRequest,
    ) -> Result<Box<dyn Source>> {
        match self {
            Format::Csv | Format::Tsv => csv::open(input, options, request, self == Format::Tsv),
            Format::Json | Format::Ndjson => json::open(input, options, request, self == Format::Ndjson),
            Format::Yaml => yaml::open(input, options, request),
            Format::Xlsx => xlsx::open(input, options, request),
            Format::Xml => xml::open(input, options, request),
            Format::Parquet => arrow::open_parquet(input, request),
            Format::Arrow => arrow::open_ipc(input, request),
            Format::Postgres => unreachable!("a database is not a file"),
        }
    }

    pub fn open_source(self, options: &SourceOptions, request: &SourceRequest) -> Result<Box<dyn Source>> {
        if self == Format::Postgres {
            return postgres::open(options, request);
        }
        let inputs = Input::matching(&options.file, request)?;
        let (options, request) = (options.clone(), request.clone());
        concat::of(inputs, move |input| self.open_file(input.clone(), &options, &request))
    }

    /// What the destination must know before it takes a row.
    pub fn needs(self, options: &DestinationOptions) -> Needs {
        match self {
            Format::Csv | Format::Tsv | Format::Json | Format::Ndjson | Format::Yaml | Format::Xml => {
                Needs::Nothing
            }
            Format::Postgres if options.loader.create_table => Needs::Types,
            Format::Xlsx | Format::Postgres => Needs::Fields,
            Format::Parquet | Format::Arrow => Needs::Types,
        }
    }

    /// Whether a value may be a list or an object as well as a number or text.
    pub fn nests(self) -> bool {
        !matches!(self, Format::Csv | Format::Tsv | Format::Xlsx | Format::Xml)
    }

    /// Whether the destination may refuse a row that the job let through.
    pub fn may_refuse(self) -> bool {
        matches!(self, Format::Xlsx | Format::Xml | Format::Postgres)
    }

    pub fn open_sink(self, options: &DestinationOptions, request: &SinkRequest) -> Result<Box<dyn Sink>> {
        match self {
            Format::Csv | Format::Tsv => csv::create(options, request, self == Format::Tsv),
            Format::Json | Format::Ndjson => json::create(options, request, self == Format::Ndjson),
            Format::Yaml => yaml::create(options, request),
            Format::Xlsx => xlsx::create(options, request),
            Format::Xml => xml::create(options, request),
            Format::Parquet => arrow::create_parquet(options, request),
            Format::Arrow => arrow::create_ipc(options, request),
            Format::Postgres => postgres::create(options, request),
        }
    }

    /// Says why the format cannot be written with these options, whatever the rows.
    pub fn objection(self, options: &DestinationOptions) -> Option<String> {
        if self == Format::Xlsx { xlsx::objection(options) } else { None }
    }

    /// Checks, without changing anything, that the destination would take rows with these fields.
    pub fn check_destination(self, options: &DestinationOptions, fields: &[Field]) -> Result<()> {
        if self == Format::Postgres { postgres::check(options, fields) } else { Ok(()) }
    }
}
