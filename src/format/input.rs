//! Opens a source's files: globs, standard input, compression and encodings.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;

use super::output::Compression;
use super::source::{Place, Progress, SourceRequest};

#[derive(Clone)]
pub struct Input {
    /// `-` is standard input.
    pub path: String,
    pub progress: Arc<Progress>,
}

/// A file's text as UTF-8, not yet checked.
pub struct Decoded {
    pub reader: Box<dyn Read + Send>,
    /// The encoding that it was converted from, if any. Bytes foreign to it became U+FFFD.
    pub converted: Option<&'static Encoding>,
}

/// The files that `pattern` stands for, in name order: itself if it exists, else what it matches as a glob.
pub fn paths(pattern: &str) -> Result<Vec<String>> {
    if pattern == "-" || Path::new(pattern).exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![pattern.to_owned()]);
    }
    // As in a shell, `*` passes over hidden files, and so over another run's unfinished output.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut paths = Vec::new();
    for path in glob::glob_with(pattern, options).with_context(|| format!("cannot read {pattern}"))? {
        let path = path?;
        if !path.is_dir() {
            paths.push(path.to_string_lossy().into_owned());
        }
    }
    if paths.is_empty() {
        bail!("no file matches {pattern}");
    }
    paths.sort();
    Ok(paths)
}

impl Input {
    pub fn matching(pattern: &str, request: &SourceRequest) -> Result<Vec<Input>> {
        let paths = paths(pattern)?;
        let size = |path: &String| std::fs::metadata(path).map_or(0, |file| file.len());
        request.progress.total.store(paths.iter().map(size).sum(), Relaxed);
        Ok(paths.into_iter().map(|path| Input { path, progress: request.progress.clone() }).collect())
    }

    pub fn name(&self) -> &str {
        if self.path == "-" { "standard input" } else { &self.path }
    }

    pub fn place(&self) -> Arc<Place> {
        Arc::new(Place { file: self.name().to_owned(), sheet: None })
    }

    fn open(&self) -> Result<File> {
        File::open(&self.path).with_context(|| format!("cannot read {}", self.path))
    }

    /// The content, decompressed, and its first bytes.
    fn bytes(&self) -> Result<(Vec<u8>, Box<dyn Read + Send>)> {
        let (inner, expected): (Box<dyn Read + Send>, _) = if self.path == "-" {
            (Box::new(io::stdin()), 0)
        } else {
            let file = self.open()?;
            let size = file.metadata().ok().filter(|file| file.is_file()).map_or(0, |file| file.len());
            (Box::new(file), size)
        };
        let stored = Counted { inner, expected, read: 0, progress: self.progress.clone() };
        let mut reader: Box<dyn Read + Send> = match Compression::split(&self.path).1 {
            None => Box::new(stored),
            Some(Compression::Gzip) => {
                Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 17, stored)))
            }
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(stored)?),
        };
        let mut start = Vec::new();
        reader
            .by_ref()
            .take(256)
            .read_to_end(&mut start)
            .with_context(|| format!("cannot read {}", self.name()))?;
        if start.is_empty() {
            bail!("{} is empty", self.name());
        }
        Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
    }

    /// The content as text. A byte-order mark wins over `encoding`, which is shown the first bytes.
    pub fn text(&self, encoding: impl FnOnce(&[u8]) -> Option<&'static Encoding>) -> Result<Decoded> {
        let (start, mut reader) = self.bytes()?;
        if let Some(found) = binary_format(&start) {
            bail!("{} is not text but {found}; give it the right extension, or use --from", self.name());
        }
        let mark = Encoding::for_bom(&start);
        io::copy(&mut reader.by_ref().take(mark.map_or(0, |(_, length)| length as u64)), &mut io::sink())?;
        let converted =
            mark.map(|(marked, _)| marked).or_else(|| encoding(&start)).filter(|e| *e != encoding_rs::UTF_8);
        if converted.is_some() {
            reader =
                Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(converted).build(reader));
        }
        Ok(Decoded { reader, converted })
    }

    /// The content as a file to seek in. A pipe or a compressed file is first copied to a nameless one.
    pub fn file(&self) -> Result<File> {
        let stored = std::fs::metadata(&self.path).is_ok_and(|file| file.is_file() && file.len() > 0);
        if stored && self.path != "-" && Compression::split(&self.path).1.is_none() {
            return self.open();
        }
        let mut copy = tempfile::tempfile().context("cannot create a temporary file")?;
        io::copy(&mut self.bytes()?.1, &mut copy).with_context(|| format!("cannot read {}", self.name()))?;
        copy.rewind()?;
        Ok(copy)
    }
}

/// What a file that begins with `start` is, if it is one of the binary formats that get mislabelled.
pub fn binary_format(start: &[u8]) -> Option<&'static str> {
    let signatures: [(&[u8], _); 7] = [
        (b"PK\x03\x04", "a workbook or another zip archive"),
        (b"\xD0\xCF\x11\xE0", "an old or password-protected Excel workbook"),
        (b"PAR1\x15", "a Parquet file"),
        (b"ARROW1\0", "an Arrow file"),
        (b"\x1F\x8B", "compressed with gzip (.gz)"),
        (b"\x28\xB5\x2F\xFD", "compressed with zstd (.zst)"),
        (b"%PDF-", "a PDF document"),
    ];
    signatures.iter().find(|(signature, _)| start.starts_with(signature)).map(|(_, name)| *name)
}

/// Reports progress, and notices a file that ends before the size it had when it was opened.
struct Counted {
    inner: Box<dyn Read + Send>,
    expected: u64,
    read: u64,
    progress: Arc<Progress>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.read < self.expected {
            return Err(io::Error::other("the file shrank while it was being read"));
        }
        self.read += count as u64;
        self.progress.done.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
