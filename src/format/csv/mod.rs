//! CSV and TSV.

mod decode;
mod detect;
mod late_fields;
mod read;
mod regular;
mod tokenize;
mod write;

pub use read::open;
pub use write::{create, write_plain_row};
