//! The rule files of pg_flo.

use super::mapping::Rule;
use crate::settings::{Block, Section};

/// Each table's name and rules, in the file's order.
pub struct RuleFile(pub Vec<(String, Vec<Rule>)>);

impl Block for RuleFile {
    fn read(section: &mut Section) -> Option<Self> {
        section.refuse("rule files are not built yet")
    }
}
