//! Parquet. Polars decodes and encodes the pages; which pages, and the file around them, are decided here.

mod pages;
mod read;
mod schema;
mod statistics;
mod write;

pub use read::open;
pub use write::create;

const MAGIC: &[u8] = b"PAR1";
