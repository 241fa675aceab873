//! An output that appears whole or not at all: written beside its place, then renamed into it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// A path without its `.gz` or `.zst`, and the compression that this ending names.
    pub fn split(path: &str) -> (&str, Option<Compression>) {
        match path.rsplit_once('.') {
            Some((stem, ending)) if ending.eq_ignore_ascii_case("gz") => (stem, Some(Compression::Gzip)),
            Some((stem, ending)) if ending.eq_ignore_ascii_case("zst") => (stem, Some(Compression::Zstd)),
            _ => (path, None),
        }
    }

    /// Compresses one piece by itself. Both formats read pieces laid end to end as one stream, which
    /// lets each thread compress its own.
    pub fn pack(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Compression::Gzip => {
                let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                packer.write_all(bytes)?;
                packer.finish()
            }
            Compression::Zstd => {
                let mut packer = zstd::bulk::Compressor::new(1)?;
                packer.include_checksum(true)?;
                packer.compress(bytes)
            }
        }
    }
}

/// Files and folders of outputs that are not committed, in the order in which they were made.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(path: &Path) {
    // A folder that holds something else by now stays.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
}

/// Removes every unfinished output. No other can be made or committed while the result is held.
pub fn abandon_all() -> impl Sized {
    let mut paths = unfinished();
    paths.drain(..).rev().for_each(|path| remove(&path));
    scratches().drain(..).for_each(|path| _ = fs::remove_dir_all(path));
    paths
}

static SCRATCHES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn scratches() -> MutexGuard<'static, Vec<PathBuf>> {
    SCRATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary folder for its owner alone, which [`abandon_all`] removes too.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let (mut known, private) = (scratches(), std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = tempfile::Builder::new().prefix("colander-").permissions(private).tempdir();
        let folder = folder.context("cannot create a temporary folder")?;
        known.push(folder.path().to_owned());
        Ok(Scratch(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        scratches().retain(|path| path != self.0.path());
    }
}

/// While the result is held, [`abandon_all`] waits, and so does the exit that a signal asks for.
pub fn hold_off_signals() -> impl Sized {
    unfinished()
}

/// Where a write to `path` lands: behind any symbolic links, even ones that point to no file yet.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { break };
        path = path.parent().unwrap_or(Path::new("")).join(target);
    }
    path
}

/// Whether `path` names something that the caller has open, perhaps to append to it. It is never replaced.
pub fn is_inherited(path: &str) -> bool {
    ["-", "/dev/stdout", "/dev/stderr"].contains(&path)
        || path.starts_with("/dev/fd/")
        || path.starts_with("/proc/self/fd/")
}

/// Whether `path` may be a pipe or a device, which cannot be read or written a second time.
pub fn is_stream(path: &str) -> bool {
    is_inherited(path) || fs::metadata(path).is_ok_and(|file| !file.is_file())
}

pub struct Output {
    name: String,
    stream: Box<dyn Write + Send>,
    compression: Option<Compression>,
    /// Bytes that wait to be compressed, or to be written in one go.
    waiting: Vec<u8>,
    started: bool,
    draft: Option<Draft>,
}

/// The temporary file, and the folders that were made for it.
struct Draft {
    made: Vec<PathBuf>,
    file: PathBuf,
    destination: PathBuf,
}

impl Output {
    /// `-` is standard output. That, a pipe and a device are written to directly.
    pub fn create(path: &str) -> Result<Output> {
        let name = if path == "-" { "standard output" } else { path }.to_owned();
        let (stream, draft) = Self::open(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Output {
            name,
            stream,
            compression: Compression::split(path).1,
            waiting: Vec::new(),
            started: false,
            draft,
        })
    }

    fn open(path: &str) -> Result<(Box<dyn Write + Send>, Option<Draft>)> {
        let old = fs::metadata(path).ok();
        if path == "-" || path == "/dev/stdout" {
            return Ok((Box::new(io::stdout()), None));
        } else if path.ends_with('/') || old.as_ref().is_some_and(fs::Metadata::is_dir) {
            bail!("it is a folder");
        } else if is_inherited(path) {
            return Ok((Box::new(OpenOptions::new().append(true).open(path)?), None));
        } else if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok((Box::new(OpenOptions::new().write(true).open(path)?), None));
        } else if old.is_some() {
            // Renaming would replace even a file that its owner has made read-only.
            OpenOptions::new().write(true).open(path)?;
        }
        let mut draft =
            Draft { made: Vec::new(), file: PathBuf::new(), destination: resolve(Path::new(path)) };
        let file = draft.begin(old)?;
        Ok((Box::new(file), Some(draft)))
    }

    /// Begins again with a new temporary file. Whoever has the old one open can still read it.
    pub fn restart(&mut self, path: &str) -> Result<()> {
        self.draft = None;
        *self = Output::create(path)?;
        Ok(())
    }

    pub fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// The temporary file, where what was written can be read back as it is.
    pub fn plain_draft(&self) -> Option<&Path> {
        self.draft.as_ref().filter(|_| self.compression.is_none()).map(|draft| draft.file.as_path())
    }

    /// Writes bytes that are compressed already, if the output is.
    pub fn write_packed(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_waiting()?;
        self.started = true;
        let written = self.stream.write_all(bytes);
        written.map_err(|error| self.named(error))
    }

    fn write_waiting(&mut self) -> io::Result<()> {
        match (std::mem::take(&mut self.waiting), self.compression) {
            (waiting, _) if waiting.is_empty() => Ok(()),
            (waiting, Some(compression)) => self.write_packed(&compression.pack(&waiting)?),
            (waiting, None) => self.write_packed(&waiting),
        }
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }

    /// Writes out all that is waiting. After this, only a rename is left to fail.
    pub fn finish(&mut self) -> Result<()> {
        self.write_waiting()?;
        if let (Some(compression), false) = (self.compression, self.started) {
            self.write_packed(&compression.pack(&[])?)?;
        }
        let flushed = self.stream.flush();
        Ok(flushed.map_err(|error| self.named(error))?)
    }

    pub fn commit(mut self) -> Result<()> {
        self.finish()?;
        let Some(mut draft) = self.draft.take() else { return Ok(()) };
        drop(self.stream);
        let mut paths = unfinished();
        let renamed = fs::rename(&draft.file, &draft.destination);
        if renamed.is_ok() {
            let made = std::mem::take(&mut draft.made);
            paths.retain(|path| !made.contains(path));
        }
        drop(paths);
        renamed.with_context(|| format!("cannot write {}", self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE: usize = 1 << 18;
        if self.compression.is_none() && bytes.len() >= PIECE / 8 {
            self.write_packed(bytes)?;
        } else {
            self.waiting.extend_from_slice(bytes);
            if self.waiting.len() >= PIECE {
                self.write_waiting()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft {
    fn begin(&mut self, old: Option<fs::Metadata>) -> io::Result<File> {
        let mut paths = unfinished();
        let folder = self.destination.parent().unwrap_or(Path::new("")).to_owned();
        let absent = folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists());
        self.made = absent.map(Path::to_owned).collect();
        self.made.reverse();
        paths.extend(self.made.iter().cloned());
        fs::create_dir_all(&folder)?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        if old.is_some() {
            // Nobody may open it in the moment before it has the old file's permissions.
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        self.file =
            folder.join(format!(".colander-{:016x}.tmp", getrandom::u64().map_err(io::Error::other)?));
        let file = options.open(&self.file)?;
        self.made.push(self.file.clone());
        paths.push(self.file.clone());
        if let Some(old) = old {
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away; others may still keep its group.
                let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(&file, None, Some(old.gid())));
            }
            file.set_permissions(old.permissions())?;
        }
        Ok(file)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut paths = unfinished();
        self.made.iter().rev().for_each(|path| remove(path));
        paths.retain(|path| !self.made.contains(path));
    }
}
