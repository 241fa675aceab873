//! YAML: a list of maps, one map, or several documents in; a list in block style out.

mod pieces;
mod read;
mod records;
mod simple;
#[cfg(test)]
mod tests;
mod write;

pub use read::open;
pub use write::create;
