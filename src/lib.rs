//! Runs colander jobs from Rust: [load](Job::load) a job, [run](Job::run) it, and get its [`Report`].
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! std::fs::write("people.csv", "name,age\nAda,36\nBo,7\n")?;
//! std::fs::write("job.yaml", "
//! source: {file: people.csv}
//! destination: {file: adults.ndjson}
//! filter: age >= 18
//! ")?;
//!
//! let report = colander::Job::load("job.yaml")?.run()?;
//!
//! assert_eq!((report.read, report.filtered, report.written), (2, 1, 1));
//! assert_eq!(std::fs::read_to_string("adults.ndjson")?, "{\"name\":\"Ada\",\"age\":\"36\"}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Warnings go to the [`log`] crate. The library installs no signal handler.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod api;
mod cli;
mod expr;
mod format;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod infer;
mod job;
mod limits;
mod names;
mod plan;
mod preview;
mod run;
mod secrets;
mod settings;
mod transform;
mod value;
mod yaml_text;
mod yaml_tree;

pub use api::{Error, Job};
#[doc(hidden)]
pub use cli::main as command_line;
pub use run::Report;
