//! Remap's mapping files.

use super::mapping::Mapping;
use crate::settings::{Block, Section};

/// One item of a Remap file's `mappings`.
pub struct RemapMapping(pub Mapping);

impl Block for RemapMapping {
    fn read(section: &mut Section) -> Option<Self> {
        section.refuse("Remap files are not built yet")
    }
}
