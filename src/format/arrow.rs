use anyhow::{Result, bail};

use super::*;

pub fn open_parquet(_: Input, _: &SourceRequest) -> Result<Box<dyn Source>> {
    bail!("this format is not built yet")
}

pub fn open_ipc(_: Input, _: &SourceRequest) -> Result<Box<dyn Source>> {
    bail!("this format is not built yet")
}

pub fn create_parquet(_: &DestinationOptions, _: &SinkRequest) -> Result<Box<dyn Sink>> {
    bail!("this format is not built yet")
}

pub fn create_ipc(_: &DestinationOptions, _: &SinkRequest) -> Result<Box<dyn Sink>> {
    bail!("this format is not built yet")
}
