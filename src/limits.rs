//! The bounds past which input is refused. `docs/guarantees.md` lists them for users.

pub const RECORD_BYTES: usize = 64 << 20;
pub const FIELDS: usize = 16_384;
pub const NESTING: usize = 128;
pub const JOB_FILE_BYTES: usize = 4 << 20;

/// A regular expression, as written and as compiled.
pub const PATTERN_BYTES: usize = 256 << 10;
pub const COMPILED_PATTERN_BYTES: usize = 10 << 20;

/// What YAML aliases may add to a text: this much, plus `ALIAS_FACTOR` times what was read so far.
pub const ALIAS_BYTES: usize = 16 << 20;
pub const ALIAS_FACTOR: usize = 100;

/// A batch is cut short at this many cells, so that sparse records with many keys stay small.
pub const BATCH_CELLS: usize = 1 << 20;

/// What a part of a workbook may inflate to: this much, plus `INFLATE_FACTOR` times its packed size.
pub const INFLATE_BYTES: u64 = 32 << 20;
pub const INFLATE_FACTOR: u64 = 250;
/// The text of a workbook that is kept in memory: its shared strings, or all of it if it is not `.xlsx`.
pub const WORKBOOK_TEXT_BYTES: usize = 1 << 30;
/// The filled cells of an `.ods` workbook or an `.xlsb` sheet, which are kept in memory.
pub const HELD_CELLS: usize = 10_000_000;
/// The cells of an `.xls` workbook, counting the empty ones between each sheet's first and last.
pub const XLS_CELLS: usize = 4_000_000;

/// What flattening may make of one record: its other fields, times its items.
pub const FLATTENED_BYTES: usize = 1 << 30;

/// A file that is given to the preview page.
pub const UPLOAD_BYTES: u64 = 1 << 30;
