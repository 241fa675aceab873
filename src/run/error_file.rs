//! The CSV file of bad records. They wait in a nameless file, and are appended in one go at the end.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::format::output::{self, Compression};
use crate::format::write_plain_row;
use crate::settings::{Diagnostic, JobError};
use crate::value::Field;

pub struct ErrorFile {
    path: String,
    header: Vec<u8>,
    waiting: Option<BufWriter<File>>,
}

/// The start of a record's row: one cell for each of the source's columns, and its raw text.
pub fn begin_row<'a>(cells: impl Iterator<Item = &'a str>, raw: &'a str) -> String {
    let mut row = Vec::with_capacity(384);
    // The last cell keeps an empty record from being quoted as a blank row, and is taken off again.
    write_plain_row(cells.chain([raw, "-"]), &mut row);
    row.truncate(row.len() - "-\n".len());
    String::from_utf8(row).expect("CSV of text is text")
}

pub fn complete_row(row: &mut String, line: u64, reasons: &str) {
    let mut end = Vec::with_capacity(reasons.len() + 32);
    write_plain_row([itoa::Buffer::new().format(line), reasons], &mut end);
    row.push_str(str::from_utf8(&end).expect("CSV of text is text"));
}

/// The record in a complete row: its cells or, if it fit no columns, its raw text.
pub fn cells_as_read(row: &str) -> Vec<String> {
    let mut quoted = false;
    let cells = row.split(|character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    });
    let unquoted = |cell: &str| cell.strip_circumfix('"', '"').unwrap_or(cell).replace("\"\"", "\"");
    let mut cells: Vec<_> = cells.map(unquoted).collect();
    cells.truncate(cells.len().saturating_sub(2));
    cells.pop().filter(|raw| !raw.is_empty()).map_or(cells, |raw| vec![raw])
}

impl ErrorFile {
    /// Refuses a file that exists with another header.
    pub fn check(path: &str, fields: &[Field]) -> Result<Self> {
        let refuse =
            |message: String, hint: &str| Err(JobError::from(Diagnostic::new(message).hint(hint)).into());
        if path == "-" || Compression::split(path).1.is_some() {
            return refuse(
                format!("the error file cannot be {path}"),
                "it is a plain CSV file that is appended to",
            );
        }
        let mut header = Vec::new();
        let names =
            fields.iter().map(|field| &*field.name).chain(["etl_record", "etl_line", "etl_error_message"]);
        write_plain_row(names, &mut header);
        let mut start = Vec::new();
        if fs::metadata(path).is_ok_and(|file| file.is_file() || file.is_dir()) {
            let file = OpenOptions::new().read(true).append(true).open(path);
            file.and_then(|file| file.take(header.len() as u64 + 3).read_to_end(&mut start))
                .with_context(|| format!("cannot write {path}"))?;
        }
        let after =
            start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).strip_prefix(header.trim_ascii_end());
        if !start.is_empty() && !matches!(after, Some([] | [b'\r' | b'\n', ..])) {
            return refuse(
                format!("the error file {path} has another header than this job would write"),
                "move it away, or name another",
            );
        }
        Ok(ErrorFile { path: path.to_owned(), header, waiting: None })
    }

    pub fn add(&mut self, row: &str) -> Result<()> {
        let waiting = match &mut self.waiting {
            Some(waiting) => waiting,
            none => none.insert(BufWriter::with_capacity(
                1 << 17,
                tempfile::tempfile().context("cannot create a temporary file")?,
            )),
        };
        waiting.write_all(row.as_bytes()).context("cannot write a temporary file")
    }

    pub fn append(self) -> Result<()> {
        let Some(waiting) = self.waiting else { return Ok(()) };
        let mut rows = waiting.into_inner().context("cannot write a temporary file")?;
        rows.rewind()?;
        append(Path::new(&self.path), &self.header, rows)
            .with_context(|| format!("cannot write {}", self.path))
    }
}

fn append(path: &Path, header: &[u8], mut rows: File) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        // A pipe may block for ever, so signals must get through. Were it opened for reading too, it would never break.
        return io::copy(&mut header.chain(rows), &mut OpenOptions::new().write(true).open(path)?).map(drop);
    }
    let _uninterrupted = output::hold_off_signals();
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    // It holds whole records, secrets included.
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    // Another run may be appending too. Not every file system can lock, and most runs are alone.
    let _ = file.lock();
    let length = file.metadata()?.len();
    let mut last = *b"\n";
    if length > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    let lead: &[u8] = if length == 0 {
        header
    } else if last == *b"\n" {
        b""
    } else {
        b"\n"
    };
    let appended = file.write_all(lead).and_then(|()| io::copy(&mut rows, &mut file));
    appended.map(drop).inspect_err(|_| _ = file.set_len(length))
}
