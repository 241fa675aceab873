//! The bounds past which input is refused. `docs/guarantees.md` lists them for users.

pub const RECORD_BYTES: usize = 64 << 20;
pub const FIELDS: usize = 16_384;
pub const NESTING: usize = 128;
pub const JOB_FILE_BYTES: usize = 4 << 20;

/// What YAML aliases may add to a text: this much, plus `ALIAS_FACTOR` times what was read so far.
pub const ALIAS_BYTES: usize = 16 << 20;
pub const ALIAS_FACTOR: usize = 100;

/// A batch is cut short at this many cells, so that sparse records with many keys stay small.
pub const BATCH_CELLS: usize = 1 << 20;
