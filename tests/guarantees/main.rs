//! Attempts to break what `docs/guarantees.md` promises.

mod faults;
mod limits;
mod properties;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use support::Folder;

/// Every kind of file that colander writes.
const FILES: [&str; 10] =
    ["csv", "tsv", "json", "jsonl", "yaml", "xml", "xlsx", "parquet", "arrow", "csv.gz"];

/// Runs `script` in the folder, with the binary as `$0`.
fn shell(folder: &Folder, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_colander")]).current_dir(folder.path(""));
    command
}
