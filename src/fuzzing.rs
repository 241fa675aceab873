//! What `fuzz/run` feeds with random bytes. A target panics where it finds a fault.

use std::io::Write;

use anyhow::Result;
pub use libfuzzer_sys::fuzz_target;
use tempfile::NamedTempFile;

use crate::expr::Expression;
use crate::expr::testing::Record;
use crate::format::Format;
use crate::format::options::SourceOptions;
use crate::format::source::SourceRequest;
use crate::job::{ErrorMode, Job, Overrides, variables};
use crate::run::{self, Sample, Target, Tuning};
use crate::settings::{JobError, SourceFile, Span};
use crate::value::layout::{self, Layout};
use crate::value::{Cells, Moment, Value};

/// The target of this name.
pub fn target(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "csv" => csv,
        "json" => json,
        "expression" => |bytes| expression(&String::from_utf8_lossy(bytes)),
        "layout" => |bytes| date_layout(&String::from_utf8_lossy(bytes)),
        "remap" => |bytes| remap(&String::from_utf8_lossy(bytes)),
        "job" => |bytes| job(&String::from_utf8_lossy(bytes)),
        "variables" => |bytes| expand(&String::from_utf8_lossy(bytes)),
        _ => return None,
    })
}

/// The one record that expressions and jobs work on.
const RECORD: &str = r#"{"a":"12.50","b":-7,"c":1e308,"id":9223372036854775807,"name":" Zoë ","date":"2024-02-29",
"ok":true,"none":null,"empty":"","tags":["x",1,null],"user":{"id":1},"value":"31/01/2024"}"#;

fn stored(bytes: &[u8]) -> (NamedTempFile, String) {
    let mut file = NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(bytes).expect("a temporary file can be written");
    let path = file.path().to_string_lossy().into_owned();
    (file, path)
}

/// All that a reader makes of a file.
#[derive(Debug, Default, PartialEq)]
struct Content {
    rows: Vec<(u64, Vec<(String, String)>)>,
    malformed: Vec<(u64, String)>,
    ignored: u64,
}

fn read(format: Format, options: &SourceOptions, chunk_bytes: usize) -> Result<Content> {
    let request = SourceRequest { chunk_bytes, keeps_records: true, ..SourceRequest::default() };
    let (mut source, mut content, mut rest) =
        (format.open_source(options, &request)?, Content::default(), None);
    while let Some(chunk) = rest.take().map_or_else(|| source.next_chunk(), |chunk| Ok(Some(chunk)))? {
        let batch = chunk.decode()?;
        for row in 0..batch.rows {
            let values = batch
                .columns
                .iter()
                .filter_map(|(name, column)| Some((name, Cells::of(column.as_ref()?).get(row))));
            let present = values.filter(|(_, value)| *value != Value::Missing);
            let mut fields: Vec<_> =
                present.map(|(name, value)| (name.to_string(), format!("{value:?}"))).collect();
            fields.sort();
            batch.records.as_read(row);
            content.rows.push((batch.records.line(row), fields));
        }
        content.malformed.extend(batch.malformed.into_iter().map(|record| (record.line, record.raw)));
        content.ignored += batch.ignored;
        rest = batch.rest;
    }
    Ok(content)
}

/// Reads `bytes` in one chunk and in small ones, which must come to the same.
fn read_twice(format: Format, options: SourceOptions, bytes: &[u8]) -> Option<Content> {
    let (_file, file) = stored(bytes);
    let options = SourceOptions { file, ..options };
    let [whole, pieces] = [1 << 14, 1 + bytes.len() % 7].map(|size| read(format, &options, size).ok());
    assert_eq!(whole, pieces);
    whole
}

/// The first byte chooses the options.
fn csv(bytes: &[u8]) {
    let [choice, bytes @ ..] = bytes else { return };
    let bits = |shift: u8| usize::from(choice >> shift & 3);
    let options = SourceOptions {
        delimiter: [None, Some(','), Some(' '), Some('§')][bits(0)],
        comment_char: [None, None, Some('#'), Some('§')][bits(2)],
        header_row: [None, Some(0), Some(1), Some(3)][bits(4)],
        skip_footer: [0, 0, 1, 2][bits(6)],
        ..SourceOptions::default()
    };
    read_twice(Format::Csv, options, bytes);
}

/// The first byte chooses the options.
fn json(bytes: &[u8]) {
    let [choice, bytes @ ..] = bytes else { return };
    let format = if choice & 1 == 0 { Format::Json } else { Format::Ndjson };
    let records_path = (choice & 2 != 0).then(|| "data.items".to_owned());
    let content = read_twice(format, SourceOptions { records_path, ..SourceOptions::default() }, bytes);
    if let (0, Ok(serde_json::Value::Array(items))) = (choice & 3, serde_json::from_slice(bytes)) {
        let content = content.expect("valid JSON can be read");
        assert_eq!(content.rows.len() + content.malformed.len(), items.len());
    }
}

fn expression(text: &str) {
    if let Ok(expression) = Expression::parse(text, &Span::default()) {
        let mut record = Record::new(RECORD);
        let value = expression.value(&record.column("a"), &mut record);
        record.evaluate(value);
    }
}

/// A layout, and on the next line text to read with it.
fn date_layout(text: &str) {
    let (written, date) = text.split_once('\n').unwrap_or((text, ""));
    let unaided = layout::read_any(date).ok();
    let Ok(layout) = Layout::new(written) else { return };
    let extremes =
        ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999999-23:59"].map(Moment::parse_iso);
    for moment in [layout.parse(date), unaided].into_iter().chain(extremes).flatten() {
        let mut shown = String::new();
        layout.format(moment, &mut shown);
        layout.parse(&shown);
    }
}

fn remap(transform: &str) {
    let transform = serde_json::Value::from(transform);
    job(&format!("mappings:\n  - {{from: date, type: date, transform: {transform}}}\n"));
}

/// Runs a job or a rule file dry, on an input that it cannot change. Lookups in files are not run.
fn job(text: &str) {
    let (_input, input) = stored(RECORD.as_bytes());
    let rules = text.starts_with("tables").then(|| stored(text.as_bytes()));
    let overrides = Overrides {
        input: Some(input),
        from: Some(Format::Json),
        to: Some(Format::Json),
        rules_file: rules.as_ref().map(|(_, path)| path.clone()),
        on_error: Some(ErrorMode::Skip),
        hide_variables: true,
        ..Overrides::default()
    };
    let text = if rules.is_some() { String::new() } else { text.to_owned() };
    let result = match Job::parse(SourceFile { name: "job.yaml".to_owned(), text }, &overrides) {
        Ok(job) if job.steps().any(|step| step.lookup_file.is_some()) => return,
        Ok(job) => {
            let tuning = Tuning { threads: 1, batch_bytes: 1 << 12, ..Tuning::default() };
            run::run(&job, &Target::Sample(&Sample::new(10)), &tuning).1
        }
        Err(problems) => Err(problems.into()),
    };
    if let Err(error) = result {
        let message = error.downcast_ref().map_or_else(|| format!("{error:#}"), JobError::to_string);
        assert!(!message.is_empty());
    }
}

fn expand(text: &str) {
    for is_url in [false, true] {
        variables::expand(text, is_url, |name| (name.len() % 2 == 0).then(|| "$A%B%".to_owned()));
        let escaped = text.replace('%', "").replace('$', "$$");
        assert_eq!(variables::expand(&escaped, is_url, |_| None), (text.replace('%', ""), Vec::new()));
    }
    assert_eq!(crate::secrets::blank_passwords(text).chars().count(), text.chars().count());
}
