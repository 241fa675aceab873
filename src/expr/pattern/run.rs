//! The fast path for patterns that are one class of characters, such as `\D`, `\s+` or `(\d+)`.

use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

pub struct Run {
    /// Whether each byte belongs to a character of the class.
    members: [bool; 256],
    repeated: bool,
}

impl Run {
    /// Any group of such a pattern is the whole match.
    pub fn new(hir: &Hir) -> Option<Run> {
        let (class, repeated) = match hir.kind() {
            HirKind::Capture(group) => return Run::new(&group.sub),
            HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub }) => (sub.kind(), true),
            once => (once, false),
        };
        let HirKind::Class(Class::Unicode(class)) = class else { return None };
        // Bytes can decide only if the class has all characters past ASCII, or none.
        let all_others = class.iter().any(|range| range.start() <= '\u{80}' && range.end() == char::MAX);
        let has = |byte: usize| {
            class.iter().any(|range| (range.start()..=range.end()).contains(&char::from(byte as u8)))
        };
        (all_others || class.is_ascii()).then(|| Run { members: std::array::from_fn(has), repeated })
    }

    #[inline]
    pub fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let next = |from: usize, member: bool| {
            let bytes = &text.as_bytes()[from..];
            bytes.iter().position(|byte| self.members[usize::from(*byte)] == member).map(|at| from + at)
        };
        let start = next(from, true)?;
        Some(
            start..if self.repeated {
                next(start, false).unwrap_or(text.len())
            } else {
                text.ceil_char_boundary(start + 1)
            },
        )
    }
}
