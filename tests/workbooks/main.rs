//! Workbooks that the tests build, run through the binary.

mod build;
mod faults;
mod reading;
mod writing;

use std::fs;
use std::process::Command;

use serde_json::Value;

struct Run {
    succeeded: bool,
    output: Vec<u8>,
    log: String,
    report: Value,
}

impl Run {
    #[track_caller]
    fn text(&self) -> &str {
        assert!(self.succeeded, "{}", self.log);
        str::from_utf8(&self.output).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        assert!(!self.succeeded && self.output.is_empty(), "{}", self.log);
        assert!(words.iter().all(|word| self.log.contains(word)), "{words:?} in {}", self.log);
    }
}

fn convert(input: &[u8], from: &str, to: &str, job: &str, batch_bytes: usize) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let (from, to, path) = (format!("in.{from}"), format!("out.{to}"), |name: &str| folder.path().join(name));
    fs::write(path(&from), input).unwrap();
    fs::write(path("job.yaml"), format!("fipsMode: false\n{job}")).unwrap();
    let ended = Command::new(env!("CARGO_BIN_EXE_colander"))
        .args(["--config", "job.yaml", "--input", &from, "--output", &to, "--report", "report.json"])
        .env("COLANDER_BATCH_BYTES", batch_bytes.to_string())
        .current_dir(folder.path())
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&ended.stderr).into_owned();
    assert!(matches!(ended.status.code(), Some(0 | 1)) && !log.contains("panic"), "{log}");
    let read = |name| fs::read(path(name)).unwrap_or_default();
    let report = serde_json::from_slice(&read("report.json")).unwrap_or_default();
    Run { succeeded: ended.status.success(), output: read(&to), log, report }
}

/// Reads a workbook into CSV, and checks that the size of a batch makes no difference.
#[track_caller]
fn read(workbook: &[u8], job: &str) -> Run {
    let [whole, by_row] = [1 << 20, 1].map(|bytes| convert(workbook, "xlsx", "csv", job, bytes));
    assert_eq!((whole.succeeded, &whole.output), (by_row.succeeded, &by_row.output), "{}", by_row.log);
    assert!(!whole.succeeded || whole.report["ignored"] == by_row.report["ignored"]);
    whole
}
