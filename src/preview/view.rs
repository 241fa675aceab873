//! Runs a job on the start of its file, and puts what came of it as the page wants it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value as Json, json};

use super::file::Chosen;
use crate::format::sink::Rows;
use crate::job::{ErrorHandling, ErrorMode, Job};
use crate::run::{self, Rejection, Report, Sample, Target, Tuning};
use crate::settings::{Diagnostic, JobError};
use crate::value::{Field, Kind, Value};
use crate::yaml_text;
use crate::yaml_tree::{Data, Node};

const SAMPLE_CHUNKS: usize = 4;
const CHUNK_BYTES: usize = 256 << 10;
const ROWS_SHOWN: usize = 100;
const COLUMNS_SHOWN: usize = 100;
const CHARACTERS_SHOWN: usize = 300;

pub struct Sampled {
    fields: Arc<[Field]>,
    rows: Vec<Rows>,
    rejections: Vec<Rejection>,
    report: Report,
    cut_short: bool,
    pub failure: Option<anyhow::Error>,
}

impl Sampled {
    pub fn of(mut job: Job, tuning: &Tuning) -> Self {
        // Whatever the job does about bad records, the page shows them all.
        job.errors = ErrorHandling { mode: ErrorMode::Skip, quiet: true, ..ErrorHandling::default() };
        let mut sample = Sample::new(ROWS_SHOWN);
        (sample.most_chunks, sample.keeps_records) = (SAMPLE_CHUNKS, true);
        let tuning = Tuning { batch_bytes: CHUNK_BYTES, ..tuning.clone() };
        let (report, result) = run::run(&job, &Target::Sample(&sample), &tuning);
        let cut_short = sample.cut_short.load(Relaxed);
        let (fields, rows, rejections) = sample.into_parts();
        // A sample has its fields once every row is through. After that, only rejections can fail it.
        let failure = result.err().filter(|_| fields.is_empty());
        Sampled { fields, rows, rejections, report, cut_short, failure }
    }

    /// The rows, and the names of all fields.
    pub fn input(&self) -> Json {
        let mut table = self.table();
        table["open"] = (self.cut_short && self.fields.iter().any(|field| !field.ty.is_settled())).into();
        table
    }

    fn table(&self) -> Json {
        let mut lines = Vec::new();
        for rows in &self.rows {
            let columns = rows.cells();
            let line = |row| columns.iter().take(COLUMNS_SHOWN).map(|cells| cell(cells.get(row))).collect();
            lines.extend((0..rows.len).map::<Json, _>(line));
        }
        let names: Vec<_> = self.fields.iter().map(|field| &*field.name).collect();
        json!({"fields": names, "columns": names.len().min(COLUMNS_SHOWN), "rows": lines, "count": self.report.written})
    }

    pub fn result(&self) -> Json {
        let rejection = |rejection: &Rejection| {
            let reasons: Vec<_> = rejection.problems.iter().map(|problem| &problem.message).collect();
            let cells = rejection.origin.record.as_deref().map_or_default(run::cells_as_read);
            let record: Vec<_> = cells.iter().take(COLUMNS_SHOWN).map(|cell| shortened(cell)).collect();
            json!({"line": rejection.origin.line, "reasons": reasons, "record": record})
        };
        json!({
            "output": self.table(),
            "rejections": self.rejections.iter().map(rejection).collect::<Vec<_>>(),
            "counts": counts(&self.report),
            "sample": self.cut_short,
        })
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(CHARACTERS_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A kind and a text. Numbers go as text too, because JavaScript would round them.
fn cell(value: Value) -> Json {
    let kind = match value.kind() {
        Kind::Missing | Kind::Null => "null",
        Kind::Text => "text",
        Kind::Int | Kind::Float | Kind::Number => "number",
        Kind::Bool => "boolean",
        Kind::Date => "date",
        Kind::Time => "time",
        Kind::Timestamp => "timestamp",
        Kind::List => "list",
        Kind::Object => "object",
    };
    json!([kind, shortened(&value.text())])
}

pub fn counts(report: &Report) -> Json {
    report.counts().into_iter().collect()
}

pub fn problems(error: &anyhow::Error, chosen: &Chosen) -> Json {
    let problem = |problem: &Diagnostic| json!({"line": problem.span.line(), "message": chosen.named_in(&problem.message), "hint": problem.hint});
    match error.downcast_ref() {
        Some(JobError(problems)) => problems.iter().take(ROWS_SHOWN).map(problem).collect(),
        None => json!([problem(&Diagnostic::new(format!("{error:#}")))]),
    }
}

/// A job's YAML for the form. Each scalar is its own YAML text, so that it can be written back unchanged.
pub fn tree(node: &Node) -> Json {
    match &node.data {
        Data::Scalar { .. } => yaml_text::flow(node).into(),
        Data::List(items) => items.iter().map(tree).collect(),
        Data::Map(entries) => {
            entries.iter().map(|(key, value)| (key.text().unwrap_or_default(), tree(value))).collect()
        }
    }
}
