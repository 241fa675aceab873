//! The fast path for patterns such as `^(\d{3})-(\d{4})$`, in which each character has a fixed place.

use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

const LONGEST: usize = 64;

pub struct Stencil {
    /// For each byte, a bit for each place at which it may stand.
    places: [u64; 256],
    length: usize,
    /// Whether the text must end where the stencil does.
    closed: bool,
    /// The whole match, then each group.
    pub groups: Vec<Range<usize>>,
}

impl Stencil {
    /// `hir` must be anchored at the start.
    pub fn new(hir: &Hir, groups: usize) -> Option<Stencil> {
        let mut stencil =
            Stencil { places: [0; 256], length: 0, closed: false, groups: vec![0..0; groups + 1] };
        stencil.add(hir)?;
        stencil.groups[0].end = stencil.length;
        // An empty group may be one that takes no part, which a stencil cannot say.
        stencil.groups.iter().all(|group| !group.is_empty()).then_some(stencil)
    }

    fn add(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Look(Look::Start) if self.length == 0 => {}
            HirKind::Look(Look::End) => self.closed = true,
            HirKind::Literal(literal) => literal.0.iter().try_for_each(|&byte| self.add_place([byte]))?,
            HirKind::Class(Class::Unicode(class)) if class.is_ascii() => {
                self.add_place(class.iter().flat_map(|range| range.start() as u8..=range.end() as u8))?;
            }
            HirKind::Repetition(repeated) if repeated.max == Some(repeated.min) => {
                (0..repeated.min.min(LONGEST as u32 + 1)).try_for_each(|_| self.add(&repeated.sub))?;
            }
            HirKind::Capture(group) => {
                let start = self.length;
                self.add(&group.sub)?;
                *self.groups.get_mut(group.index as usize)? = start..self.length;
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part))?,
            _ => return None,
        }
        Some(())
    }

    fn add_place(&mut self, bytes: impl IntoIterator<Item = u8>) -> Option<()> {
        (self.length < LONGEST && !self.closed).then(|| {
            bytes.into_iter().for_each(|byte| self.places[usize::from(byte)] |= 1 << self.length);
            self.length += 1;
        })
    }

    #[inline]
    pub fn fits(&self, text: &str) -> bool {
        let fit = |all: u64, (place, byte): (usize, &u8)| all & (self.places[usize::from(*byte)] >> place);
        let head = text.as_bytes().get(..self.length).filter(|_| !self.closed || text.len() == self.length);
        head.is_some_and(|head| head.iter().enumerate().fold(1, fit) == 1)
    }
}
