//! Workbooks. XLSX, XLS, XLSB and ODS are read, told apart by their content; XLSX is written.

mod binary;
mod book;
mod cell;
mod held;
mod layout;
mod ods;
mod office;
mod package;
mod read;
mod records;
mod sheet_xml;
mod style;
mod typed;
mod write;

pub use read::open;
pub use write::{create, objection};

/// The size of a sheet in Excel.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;
