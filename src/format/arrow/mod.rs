//! Parquet and Arrow IPC. Both hold typed columns, which pass through Arrow arrays on their way in and out.

mod arrays;
mod chunks;
mod damage;
mod forms;
mod ipc;
mod parquet;
#[cfg(test)]
mod tests;
mod values;

pub use arrays::fits;
pub use ipc::{create as create_ipc, open as open_ipc};
pub use parquet::{create as create_parquet, open as open_parquet};
