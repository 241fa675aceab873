use anyhow::{Result, bail};

use super::*;

pub fn open(_: Input, _: &SourceOptions, _: &SourceRequest, _: bool) -> Result<Box<dyn Source>> {
    bail!("this format is not built yet")
}

pub fn create(_: &DestinationOptions, _: &SinkRequest, _: bool) -> Result<Box<dyn Sink>> {
    bail!("this format is not built yet")
}
