#![deny(unsafe_code)]

mod cli;
mod expr;
mod format;
mod job;
mod limits;
mod names;
mod plan;
mod run;
mod secrets;
mod settings;
mod transform;
mod value;
mod yaml_tree;

#[doc(hidden)]
pub use cli::main as command_line;
