//! What the page is working on, and what it can ask for.

use std::fs::File;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::file::{Chosen, confined};
use super::http::Refusal;
use super::view::{self, Sampled};
use crate::format::Format;
use crate::infer::{self, Settings};
use crate::job::{ErrorMode, Overrides};
use crate::run::{self, Target, Tuning};
use crate::settings::Choice;
use crate::{limits, yaml_text, yaml_tree};

pub struct Session {
    /// The job as the page last had it, for when the page is loaded again.
    job: String,
    chosen: Option<Chosen>,
    flags: Overrides,
    tuning: Tuning,
    /// Gives the warnings that were logged since it was last called.
    take_warnings: fn() -> Vec<String>,
    /// The first rows of the input, and the `source` settings with which they were read.
    input: Option<(String, Json)>,
    /// The latest full result, in a folder of its own, and the name to save it under.
    result: Option<(TempDir, String)>,
}

const RESULT: &str = "result";

impl Session {
    pub fn new(
        job: String,
        chosen: Option<Chosen>,
        flags: Overrides,
        tuning: Tuning,
        take_warnings: fn() -> Vec<String>,
    ) -> Self {
        Session { job, chosen, flags, tuning, take_warnings, input: None, result: None }
    }

    pub(super) fn describe(&self) -> Json {
        let file = self.chosen.as_ref().map(|file| json!({"name": file.name, "size": file.size()}));
        json!({"file": file, "job": self.job, "uploadLimit": limits::UPLOAD_BYTES})
    }

    pub(super) fn choose(&mut self, chosen: Chosen) -> Json {
        (self.chosen, self.input) = (Some(chosen), None);
        self.describe()
    }

    fn chosen(&self) -> Result<&Chosen> {
        self.chosen.as_ref().context("choose a file first")
    }

    /// A new job, with the `source` settings of the job in `text`.
    pub(super) fn infer(&self, text: &str) -> Result<Json> {
        let (chosen, mut settings) = (self.chosen()?, Settings::of_job(text));
        if !chosen.has_known_format() && !settings.has("type") {
            settings.set_text("type", "csv");
        }
        settings.set_text("file", &chosen.name.replace('$', "$$"));
        let reading = chosen.reading();
        confined(settings.job(&reading)?)?;
        let bare = settings.to_yaml();
        Ok(match infer::infer(settings, &reading, &self.tuning) {
            Ok(job) => json!({"job": job, "warnings": self.warnings(chosen)}),
            Err(error) => json!({"job": bare, "failure": chosen.named_in(&format!("{error:#}"))}),
        })
    }

    /// What the job in `text` makes of the start of the file.
    pub(super) fn preview(&mut self, text: &str) -> Result<Json> {
        text.clone_into(&mut self.job);
        let root = yaml_tree::parse_document(text).ok();
        let tree = root.as_ref().map(|root| root.as_ref().map_or(json!({}), view::tree));
        let source =
            root.iter().flatten().filter_map(|root| root.get("source")).map(yaml_text::flow).collect();
        if root.is_some() && self.input.as_ref().is_none_or(|(known, _)| *known != source) {
            let job = Settings::of_job(text).job(&self.chosen()?.reading()).and_then(confined);
            self.input = job.ok().map(|job| (source, Sampled::of(job, &self.tuning).input()));
        }
        let (chosen, input) = (self.chosen()?, self.input.as_ref().map(|(_, input)| input));
        let mut answer = json!({"job": text, "tree": tree, "input": input, "result": null, "problems": []});
        (self.take_warnings)();
        let failure = match chosen.job(text, &self.flags, "-", Format::Json) {
            Ok(job) => {
                let halts = job.errors.mode != ErrorMode::Skip;
                let sampled = Sampled::of(job, &self.tuning);
                if sampled.failure.is_none() {
                    answer["result"] = sampled.result();
                    answer["result"]["halts"] = halts.into();
                }
                sampled.failure
            }
            Err(problems) => Some(problems.into()),
        };
        answer["problems"] = failure.map_or(json!([]), |error| view::problems(&error, chosen));
        answer["warnings"] = self.warnings(chosen);
        Ok(answer)
    }

    /// Skipped rows are left out here, because the page counts and lists them.
    fn warnings(&self, chosen: &Chosen) -> Json {
        let warnings = (self.take_warnings)().into_iter().filter(|warning| !warning.starts_with("skipped "));
        warnings.map(|warning| chosen.named_in(&warning)).collect()
    }

    /// Runs the job in `text` on the whole file, and keeps the result for a download.
    pub(super) fn export(&mut self, text: &str, format: &str) -> Result<Json> {
        let format = Format::from_name(format).filter(|format| *format != Format::Postgres);
        let format = format.ok_or(Refusal::bad("this is not a file format"))?;
        self.result = None;
        let (chosen, folder) = (self.chosen()?, tempfile::tempdir().context("cannot store the result")?);
        let (path, name) = (folder.path().join(RESULT), format!("{}.{}", chosen.stem(), format.name()));
        let job = chosen.job(text, &self.flags, &path.to_string_lossy(), format)?;
        (self.take_warnings)();
        let (report, result) = run::run(&job, &Target::Destination, &self.tuning);
        result.map_err(|error| anyhow!(chosen.named_in(&format!("{error:#}"))))?;
        let answer =
            json!({"name": name, "counts": view::counts(&report), "warnings": self.warnings(chosen)});
        self.result = Some((folder, name));
        Ok(answer)
    }

    pub(super) fn download(&self, name: &str) -> Result<(File, String)> {
        let (folder, name) =
            self.result.as_ref().filter(|(_, own)| own == name).ok_or_else(Refusal::not_found)?;
        Ok((File::open(folder.path().join(RESULT))?, name.clone()))
    }
}
