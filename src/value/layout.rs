//! Date layouts.

use super::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotADate {
    /// Day and month could be either way round.
    Ambiguous,
    Other,
}

/// Reads a date or a timestamp in any of the spellings that need no `inputFormat`.
pub fn read_any(text: &str) -> Result<Moment, NotADate> {
    Moment::parse_iso(text.trim()).ok_or(NotADate::Other)
}
