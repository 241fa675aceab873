//! The `source` and `destination` settings. Each format reads the ones that concern it.

use encoding_rs::Encoding;
use serde_json::json;

use crate::settings::{Block, Context, Diagnostic, Located, OneOrMany, Section, Setting, choice};
use crate::value::DecimalSeparator;
use crate::yaml_tree::Node;

#[derive(Clone, Default)]
pub struct SourceOptions {
    /// A path, a glob, or `-`.
    pub file: String,
    pub encoding: Option<&'static Encoding>,
    pub decimal_separator: DecimalSeparator,
    pub delimiter: Option<char>,
    pub comment_char: Option<char>,
    /// From 1; 0 means that there is no header.
    pub header_row: Option<usize>,
    pub skip_footer: usize,
    pub sheet_name: Option<String>,
    pub sheet_index: Option<usize>,
    pub range: Option<CellRange>,
    pub records_path: Option<String>,
    pub xml_record_tag: Option<String>,
    pub query: Option<String>,
    pub params: Vec<String>,
    pub db: Option<String>,
}

impl SourceOptions {
    pub fn read(section: &mut Section) -> Self {
        SourceOptions {
            file: section
                .get_or_default("file", "A path, a glob such as `in/*.csv`, or `-` for standard input."),
            encoding: section
                .get("encoding", "The text encoding, such as `windows-1252`. The default is UTF-8."),
            decimal_separator: section
                .get_or_default("decimalSeparator", "The decimal mark of numbers in text."),
            delimiter: delimiter(section, "CSV: the field separator. The default is the one in the header."),
            comment_char: optional_char(
                section,
                "commentChar",
                "CSV: lines that start with this are passed over.",
            ),
            header_row: section.get("headerRow", "CSV and sheets: the header's row, from 1; 0 for none."),
            skip_footer: section
                .get_or_default("skipFooter", "CSV and sheets: how many last rows to leave out."),
            sheet_name: text(
                section,
                "sheetName",
                "The sheet to read, or `*` for all. The default is the active one.",
            ),
            sheet_index: section.get("sheetIndex", "The sheet to read, from 0, if there is no `sheetName`."),
            range: section.get("range", "The part of the sheet to read, such as `B3:F90`."),
            records_path: text(
                section,
                "recordsPath",
                "JSON and YAML: where the records are, such as `data.items`.",
            ),
            xml_record_tag: text(
                section,
                "xmlRecordTag",
                "XML: the element of a record. The default is `record`.",
            ),
            query: text(section, "query", "PostgreSQL: the query to read."),
            params: section
                .get_or_default::<OneOrMany<_>>("params", "PostgreSQL: values for `$1`, `$2`… in `query`.")
                .0,
            db: text(section, "db", "PostgreSQL: a connection string for this side alone."),
        }
    }
}

#[derive(Clone, Default)]
pub struct DestinationOptions {
    /// A path, or `-`.
    pub file: String,
    pub delimiter: Option<char>,
    pub excel: bool,
    pub pretty: Option<bool>,
    pub sheet_name: Option<String>,
    pub overwrite: bool,
    pub xml_root_tag: Option<String>,
    pub xml_record_tag: Option<String>,
    pub target_table: Option<String>,
    pub loader: Loader,
    pub db: Option<String>,
}

impl DestinationOptions {
    pub fn read(section: &mut Section) -> Self {
        DestinationOptions {
            file: section.get_or_default("file", "A path, or `-` for standard output."),
            delimiter: delimiter(section, "CSV: the field separator. The default is a comma."),
            excel: section
                .get_or_default("excel", "CSV: add a byte-order mark and CRLF, and defuse formulas."),
            pretty: section.get("pretty", "JSON: `false` writes one compact record a line."),
            sheet_name: text(section, "sheetName", "XLSX: the sheet's name. The default is `Sheet1`."),
            overwrite: section
                .get_or_default("overwrite", "XLSX: replace a workbook even if it has other sheets."),
            xml_root_tag: text(section, "xmlRootTag", "XML: the outer element. The default is `records`."),
            xml_record_tag: text(
                section,
                "xmlRecordTag",
                "XML: the element of a record. The default is `record`.",
            ),
            target_table: text(section, "target_table", "PostgreSQL: the table, which may name its schema."),
            loader: section.get_or_default("loader", "PostgreSQL: how rows are loaded."),
            db: text(section, "db", "PostgreSQL: a connection string for this side alone."),
        }
    }
}

/// Text, where empty means unset.
fn text(section: &mut Section, name: &'static str, help: &'static str) -> Option<String> {
    section.get::<String>(name, help).filter(|text| !text.is_empty())
}

/// One character, where empty means unset.
fn optional_char(section: &mut Section, name: &'static str, help: &'static str) -> Option<char> {
    let node = section.node::<char>(name, help).filter(|node| !node.is_null() && node.text() != Some(""))?;
    match char::read(node, section.context)? {
        '"' | '\r' | '\n' => {
            section.context.refuse(node, format!("`{name}` cannot be a quote or a line end"))
        }
        character => Some(character),
    }
}

fn delimiter(section: &mut Section, help: &'static str) -> Option<char> {
    optional_char(section, "delimiter", help)
}

choice!(DecimalSeparator, "decimal separator", {"." => Point, "," => Comma});

impl Setting for &'static Encoding {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let label = String::read(node, context)?;
        let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        known(&label).or_else(|| known(&label.replace(['-', '_'], ""))).or_else(|| {
            let problem = Diagnostic::at(&context.span(node), format!("unknown encoding `{label}`"));
            context
                .report(problem.hint("common ones are `utf-8`, `windows-1252`, `utf-16le` and `shift_jis`"))
        })
    }

    fn schema() -> serde_json::Value {
        json!({"type": "string"})
    }
}

/// Rows and columns of a sheet, from 0, with both ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct CellRange {
    pub rows: std::ops::RangeInclusive<u32>,
    pub columns: std::ops::RangeInclusive<u32>,
}

impl CellRange {
    /// Reads `B3:F90`. A row number may be left out, as in `B3:F` and `B:F`.
    fn parse(text: &str) -> Option<Self> {
        let corner = |cell: &str| {
            let cell = cell.trim().replace('$', "").to_ascii_uppercase();
            let (letters, digits) =
                cell.split_at(cell.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(cell.len()));
            let row =
                if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
            let column =
                || letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1) - 1;
            (1..=3).contains(&letters.len()).then(|| (row, column()))
        };
        let (first, last) = text.split_once(':')?;
        let ((top, left), (bottom, right)) = (corner(first)?, corner(last)?);
        let range = CellRange { rows: top.unwrap_or(0)..=bottom.unwrap_or(u32::MAX), columns: left..=right };
        (!range.rows.is_empty() && !range.columns.is_empty()).then_some(range)
    }
}

impl Setting for CellRange {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let range = node.text().and_then(CellRange::parse);
        range.or_else(|| {
            context.refuse(node, "expected a range from top left to bottom right here, such as `B3:F90`")
        })
    }

    fn schema() -> serde_json::Value {
        json!({"type": "string"})
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LoadMode {
    #[default]
    Copy,
    Upsert,
    Sql,
}

choice!(LoadMode, "loader mode", {"copy" => Copy, "" => Copy, "upsert" => Upsert, "sql" => Sql});

#[derive(Clone, Default)]
pub struct Loader {
    pub mode: LoadMode,
    pub keys: Vec<Located<String>>,
    pub command: String,
    pub batch_size: Option<usize>,
    pub preload: Vec<String>,
    pub postload: Vec<String>,
    pub create_table: bool,
    pub truncate: bool,
}

impl Block for Loader {
    fn read(section: &mut Section) -> Option<Self> {
        let loader = Loader {
            mode: section.get_or_default("mode", "`copy` (the default), `upsert` or `sql`."),
            keys: section
                .get_or_default::<OneOrMany<_>>("keys", "`upsert`: the columns that identify a row.")
                .0,
            command: section
                .get_or_default("command", "`sql`: run for each row; `$1`… are its fields, alphabetically."),
            batch_size: section
                .get("batch_size", "`sql`: the rows sent in one round trip.")
                .filter(|size| *size > 0),
            preload: section.get_or_default::<OneOrMany<_>>("preload", "SQL to run before the load.").0,
            postload: section.get_or_default::<OneOrMany<_>>("postload", "SQL to run after the load.").0,
            create_table: section.get_or_default("createTable", "Create the table if it does not exist."),
            truncate: section.get_or_default("truncate", "Empty the table first."),
        };
        match loader.mode {
            LoadMode::Upsert if loader.keys.is_empty() => section.refuse("the mode `upsert` needs `keys`"),
            LoadMode::Sql if loader.command.trim().is_empty() => {
                section.refuse("the mode `sql` needs a `command`")
            }
            LoadMode::Copy | LoadMode::Sql if !loader.keys.is_empty() => {
                section.refuse("`keys` needs `mode: upsert`")
            }
            LoadMode::Copy | LoadMode::Upsert if !loader.command.is_empty() => {
                section.refuse("`command` needs `mode: sql`")
            }
            _ => Some(loader),
        }
    }
}
