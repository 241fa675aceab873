//! The subcommands that write a job: `infer` and `preview`.

use anyhow::Result;

use super::arguments::Flags;
use super::{load, logging, print, progress, signals};
use crate::format::Format;
use crate::infer::{self, Settings};
use crate::job::variables::Variables;
use crate::job::{self, Job};
use crate::preview::{Chosen, Preview, Session};

/// The text of the job that `--config` names, or none.
fn job_text(flags: &Flags) -> Result<String> {
    let file = flags.config.as_ref().map(|path| job::read_file(&Variables::new(true).expand(path)));
    Ok(file.transpose()?.unwrap_or_default().text)
}

pub fn infer(flags: &Flags) -> Result<()> {
    load(flags)?;
    let mut settings = Settings::of_job(&job_text(flags)?);
    flags.input.iter().for_each(|path| settings.set_text("file", path));
    flags.query.iter().for_each(|query| settings.set_text("query", query));
    signals::clean_up_on_exit()?;
    let tuning = flags.tuning();
    let work = || infer::infer(settings, &flags.overrides(), &tuning);
    print(&if progress::is_watched() { progress::shown_during(&tuning, work) } else { work() }?)
}

pub fn preview(start: Option<String>, port: Option<u16>, mut flags: Flags) -> Result<()> {
    match start {
        Some(path) if flags.input.is_none() && Format::of_path(&path) != Some(Format::Yaml) => {
            flags.input = Some(path)
        }
        job => flags.config = job.or(flags.config),
    }
    // What is wrong with the job is for the page to show.
    let job = Job::read(flags.config.as_deref(), &flags.overrides())
        .or_else(|_| Job::read(None, &flags.overrides()))?;
    let chosen = Chosen::of_job(&job);
    let session =
        Session::new(job_text(&flags)?, chosen, flags.overrides(), flags.tuning(), logging::take_kept);
    signals::clean_up_on_exit()?;
    let preview = Preview::open(port.unwrap_or(0), session)?;
    log::info!("open this address in a browser; Ctrl-C ends the preview");
    print(&(preview.url() + "\n"))?;
    logging::keep_warnings();
    preview.serve()
}
