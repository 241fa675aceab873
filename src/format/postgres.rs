use anyhow::{Result, bail};

use super::*;

pub fn open(_: &SourceOptions, _: &SourceRequest) -> Result<Box<dyn Source>> {
    bail!("this format is not built yet")
}

pub fn create(_: &DestinationOptions, _: &SinkRequest) -> Result<Box<dyn Sink>> {
    bail!("this format is not built yet")
}

pub fn check(_: &DestinationOptions, _: &[Field]) -> Result<()> {
    bail!("this format is not built yet")
}
