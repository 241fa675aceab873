//! JSON and JSON Lines.

mod brackets;
mod decode;
mod read;
mod write;

pub use read::open;
pub use write::create;
