//! Keeps one file of a run from overwriting another.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::format::{input, output};
use crate::job::Job;
use crate::settings::{Diagnostic, JobError};

/// What a path leads to, however it is spelled or linked.
#[derive(PartialEq)]
enum Identity {
    File { device: u64, inode: u64 },
    Unborn(PathBuf),
}

/// `None` for pipes and devices, which several may share.
fn identity(path: &str, dash: &str) -> Option<Identity> {
    match std::fs::metadata(if path == "-" { dash } else { path }) {
        Ok(file) => file.is_file().then(|| Identity::File { device: file.dev(), inode: file.ino() }),
        Err(_) if path == "-" || path.is_empty() => None,
        Err(_) => {
            let mut place = PathBuf::new();
            for part in std::path::absolute(output::resolve(Path::new(path))).ok()?.components() {
                match part {
                    Component::ParentDir => _ = place.pop(),
                    part => place.push(part),
                }
                place = place.canonicalize().unwrap_or(place);
            }
            Some(if place.is_file() { identity(place.to_str()?, dash)? } else { Identity::Unborn(place) })
        }
    }
}

/// Refuses an error file or a report that is another of the run's files, and an output that is the job.
pub fn check_paths(job: &Job, report: Option<&str>) -> Result<(), JobError> {
    let matched = |pattern: &str| input::paths(pattern).unwrap_or_default();
    let lookups = job
        .steps()
        .flat_map(|step| &step.lookup_file)
        .map(|lookup| job.variables.clone().expand(&lookup.file));
    let (pattern, output) = (&job.source.options.file, &job.destination.options.file);
    let inputs = matched(pattern);
    let old_output = identity(output, "/dev/stdout");
    // Each run would read the rows of the one before it again.
    if inputs.len() > 1 && old_output.is_some() && inputs.iter().any(|path| identity(path, "") == old_output)
    {
        return Err(Diagnostic::new(format!(
            "the output, {output}, is one of the files that {pattern} matches"
        ))
        .hint("put it in another folder, or narrow the pattern")
        .into());
    }
    let read = [
        ("the input", inputs),
        ("a lookup's file", lookups.flat_map(|file| matched(&file)).collect()),
        ("the job's own file", job.files.clone()),
    ];
    let mut taken: Vec<_> = read
        .iter()
        .flat_map(|(role, paths)| paths.iter().map(|path| (*role, identity(path, "/dev/stdin"))))
        .collect();
    let written = [
        ("the output", Some(output.as_str())),
        ("the error file", job.errors.file.as_deref()),
        ("the report", report),
    ];
    for (role, path) in written.into_iter().filter_map(|(role, path)| Some((role, path?))) {
        let own = identity(path, "/dev/stdout");
        // A file may replace itself, or a table that it was looked up in: both are read in full by then.
        let may_replace = |other: &str| {
            role == "the output" && !output::is_inherited(path) && other != "the job's own file"
        };
        if let Some((other, _)) =
            taken.iter().find(|(other, file)| own.is_some() && *file == own && !may_replace(other))
        {
            return Err(Diagnostic::new(format!("{role} would overwrite {other}, {path}"))
                .hint("give it another path")
                .into());
        }
        taken.push((role, own));
    }
    Ok(())
}
