#![deny(unsafe_code)]

mod expr;
mod format;
mod job;
mod limits;
mod names;
mod secrets;
mod settings;
mod transform;
mod value;
mod yaml_tree;
