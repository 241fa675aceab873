//! The fast path for asking whether a small pattern matches a short text: one look-up a byte, and no set-up.

use regex_automata::Input;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_syntax::hir::Hir;

const MOST_STATES: usize = 64;
/// Past this length the general engine is quicker, as it can skip ahead and stop early.
pub const LONGEST_TEXT: usize = 96;

/// The state that is never left once there was a match. The start is the one after it.
const MATCHED: u8 = 0;

pub struct Table {
    /// The next state, at `byte * MOST_STATES + state`. It has room to spare, which saves a bounds check.
    next: Box<[u8; 256 * MOST_STATES + 256]>,
    /// A bit for each state in which a text that ends there matches.
    accepting: u64,
}

impl Table {
    pub fn new(hir: &Hir) -> Option<Table> {
        const BUDGET: Option<usize> = Some(64 << 10);
        // Such a pattern could match between the bytes of a character.
        if hir.properties().minimum_len() == Some(0) && hir.properties().look_set().contains_word() {
            return None;
        }
        let config = thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(BUDGET);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(hir).ok()?;
        let config = dense::Config::new().start_kind(StartKind::Unanchored).accelerate(false);
        let config = config.dfa_size_limit(BUDGET).determinize_size_limit(BUDGET);
        let dfa = dense::Builder::new().configure(config).build_from_nfa(&nfa).ok()?;

        let mut table = Table { next: Box::new([MATCHED; _]), accepting: 1 << MATCHED };
        let mut states =
            indexmap::IndexSet::from([None, Some(dfa.start_state_forward(&Input::new("")).ok()?)]);
        let mut index = 1;
        while let Some(&Some(state)) = states.get_index(index) {
            table.accepting |= u64::from(dfa.is_match_state(dfa.next_eoi_state(state))) << index;
            for byte in 0..=u8::MAX {
                let next = Some(dfa.next_state(state, byte)).filter(|next| !dfa.is_match_state(*next));
                let next = Some(states.insert_full(next).0).filter(|next| *next < MOST_STATES)?;
                table.next[usize::from(byte) * MOST_STATES + index] = next as u8;
            }
            index += 1;
        }
        Some(table)
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> bool {
        let step = |state: u8, byte: u8| self.next[usize::from(byte) * MOST_STATES + usize::from(state)];
        self.accepting >> text.bytes().fold(MATCHED + 1, step) & 1 == 1
    }
}
