//! XML: each element of one name is a record. Workbooks are XML inside, and share the lower layers.

pub(super) mod elements;
pub(super) mod escapes;
mod read;
mod record;
pub(super) mod tokens;
mod write;

pub use read::open;
pub use write::create;

const RECORD_TAG: &str = "record";
/// The key of text that stands beside child elements, or directly in a record.
const TEXT_KEY: &str = "#text";
