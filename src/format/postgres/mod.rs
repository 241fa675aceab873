//! PostgreSQL: a query as the source, a table as the destination.

mod array;
mod calendar;
mod connect;
mod copy_text;
mod load;
mod read;
mod session;
mod types;

pub use load::{check, create};
pub use read::open;
