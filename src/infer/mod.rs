//! Reads a whole source, and writes a playbook that fits it.

mod fields;
mod playbook;
mod record_tag;

use std::io::Read;

use anyhow::{Context, Result, anyhow};

use self::fields::Fields;
use crate::format::output::Scratch;
use crate::format::sink::Rows;
use crate::format::turn::{Turn, Turnstile};
use crate::format::{Format, input};
use crate::job::{ErrorMode, Job, Overrides};
use crate::run::{self, Report, Target, Tuning};
use crate::settings::{Choice, JobError, SourceFile};
use crate::yaml_text;
use crate::yaml_tree::{self, Data};

/// What a job's `source` says, or what was found out about it.
#[derive(Default)]
pub struct Settings(Vec<Setting>);

struct Setting {
    key: String,
    yaml: String,
    remark: &'static str,
}

impl Settings {
    /// The `source` of a job's text. What cannot be read there is for `check` to report.
    pub fn of_job(text: &str) -> Self {
        let mut settings = Settings::default();
        let root = yaml_tree::parse_document(text).ok().flatten();
        if let Some(Data::Map(entries)) = root.as_ref().and_then(|root| Some(&root.get("source")?.data)) {
            for (key, value) in entries {
                settings.set(key.text().unwrap_or_default(), yaml_text::flow(value), "");
            }
        }
        settings
    }

    pub fn set_text(&mut self, key: &str, text: &str) {
        self.set(key, yaml_text::scalar(text), "");
    }

    fn set(&mut self, key: &str, yaml: String, remark: &'static str) {
        let setting = Setting { key: key.to_owned(), yaml, remark };
        match self.0.iter_mut().find(|known| known.key == key) {
            Some(known) => *known = setting,
            None => self.0.push(setting),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|setting| setting.key == key)
    }

    pub fn to_yaml(&self) -> String {
        let line = |Setting { key, yaml, remark }: &Setting| {
            let mark = if remark.is_empty() { "" } else { "  # " };
            format!("  {}: {yaml}{mark}{remark}\n", yaml_text::scalar(key))
        };
        self.0.iter().map(line).fold("source:\n".to_owned(), |text, line| text + &line)
    }

    /// The job of these settings and nothing else, which reads on past malformed records.
    pub fn job(&self, overrides: &Overrides) -> Result<Job, JobError> {
        let file = SourceFile { name: "job".to_owned(), text: self.to_yaml() };
        let mut job = Job::parse(file, overrides)?;
        JobError::unless_empty(std::mem::take(&mut job.problems))?;
        job.errors.mode = ErrorMode::Skip;
        Ok(job)
    }
}

/// All that reading the source showed.
struct Found {
    job: Job,
    has_header: bool,
    fields: Fields,
    report: Report,
}

/// Writes a playbook with these `settings`, for the source that they and the `overrides` name.
pub fn infer(mut settings: Settings, overrides: &Overrides, tuning: &Tuning) -> Result<String> {
    let mut reading = Overrides {
        input: overrides.input.clone(),
        from: overrides.from,
        db: overrides.db.clone(),
        query: overrides.query.clone(),
        hide_variables: overrides.hide_variables,
        ..Overrides::default()
    };
    let source = settings.job(&reading)?.source;
    let copy = copy_of_pipe(&source.options.file)?;
    if let Some((_, path)) = &copy {
        (reading.input, reading.from) = (Some(path.replace('$', "$$")), source.format);
    }
    if let Some(format) = source.format {
        settings.0.retain(|setting| setting.key != "type");
        settings.0.insert(0, Setting { key: "type".to_owned(), yaml: format.name().to_owned(), remark: "" });
    }
    loop {
        let error = match read(&mut settings, &reading, tuning) {
            Ok(found) => return Ok(playbook::write(settings, &found, overrides)),
            Err(error) => error,
        };
        let complaint = format!("{error:#}");
        if !try_another_way(&settings.job(&reading)?, &complaint, &mut settings) {
            return Err(copy.map_or(error, |(_, path)| anyhow!(complaint.replace(&path, "the input"))));
        }
    }
}

fn read(settings: &mut Settings, reading: &Overrides, tuning: &Tuning) -> Result<Found> {
    let (job, mut header) = (settings.job(reading)?, None);
    // A query is sent only once, and its rows bring their header along.
    let is_query = job.source.format == Some(Format::Postgres);
    if !is_query {
        let source = run::open_source(&job, &Tuning::default(), false)?;
        header = source.header().map(|header| Fields::named(header.iter().map(|field| &*field.name)));
        // Each of several files has a dialect and a header of its own.
        let is_one_file = input::paths(&job.source.options.file)?.len() == 1;
        for (key, yaml) in source.findings() {
            if is_one_file && !settings.has(key) {
                settings.set(key, yaml, "");
            }
        }
    }
    let (job, has_header) = (settings.job(reading)?, is_query || header.is_some());
    let fields = Turnstile::new(header.unwrap_or_default());
    let visit = |rows: &Rows, turn: &Turn| {
        let own = Fields::of(rows);
        fields.enter(turn)?.merge(own);
        Ok(())
    };
    let (report, result) = run::run(&job, &Target::Visitor(&visit), tuning);
    result?;
    Ok(Found { job, has_header, fields: fields.into_inner(), report })
}

/// Adds the setting that a reader's `complaint` asks for, if there is a likely value for it.
fn try_another_way(job: &Job, complaint: &str, settings: &mut Settings) -> bool {
    let asks_for = |key: &str| complaint.contains(&format!("source.{key}")) && !settings.has(key);
    if asks_for("encoding") {
        let mut start = [1; 2];
        let _ =
            std::fs::File::open(&job.source.options.file).and_then(|mut file| file.read_exact(&mut start));
        let encoding = match start {
            [0, _] => "utf-16be",
            _ if complaint.contains("UTF-16") => "utf-16le",
            _ => "windows-1252",
        };
        log::warn!("the input is not UTF-8, so the job guesses {encoding}; check its accented letters");
        settings.set(
            "encoding",
            encoding.to_owned(),
            "A guess, as the file is not UTF-8. Check the accents.",
        );
    } else if asks_for("xmlRecordTag")
        && let Some(tag) = record_tag::find(&job.source.options)
    {
        settings.set_text("xmlRecordTag", &tag);
    } else {
        return false;
    }
    true
}

/// The source is opened more than once, which a pipe cannot be.
fn copy_of_pipe(path: &str) -> Result<Option<(Scratch, String)>> {
    let mut pipe: Box<dyn Read> = match std::fs::metadata(path) {
        _ if path == "-" => Box::new(std::io::stdin()),
        Ok(file) if !file.is_file() && !file.is_dir() => {
            Box::new(std::fs::File::open(path).with_context(|| format!("cannot read {path}"))?)
        }
        _ => return Ok(None),
    };
    let folder = Scratch::new()?;
    let copy = folder.path().join(std::path::Path::new(path).file_name().unwrap_or("input".as_ref()));
    std::fs::File::create(&copy)
        .and_then(|mut file| std::io::copy(&mut pipe, &mut file))
        .context("cannot copy the input to a temporary file")?;
    Ok(Some((folder, copy.to_string_lossy().into_owned())))
}
