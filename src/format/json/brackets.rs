//! Finds where JSON values end by their brackets alone, so that other threads can parse them.

use std::ops::ControlFlow;

use crate::value::scan::{self, Lanes, equal};

/// Calls `visit` with the position of each closing bracket outside text that leaves no bracket of
/// `bytes` open, and whether it closes one from before `bytes`. Stops after one that does.
#[inline(always)]
pub fn for_each_close(bytes: &[u8], mut visit: impl FnMut(usize, bool) -> ControlFlow<()>) {
    let (mut depth, mut in_text, mut escaped_next) = (0usize, 0u64, false);
    for start in (0..bytes.len()).step_by(64) {
        let (quotes, mut backslashes, brackets) = scan::with_block(&bytes[start..], |block| {
            // Square and curly brackets differ in one bit.
            let curly = |lanes: Lanes| lanes | Lanes::splat(0x20);
            (
                scan::mask(block, |lanes| equal(lanes, b'"')),
                scan::mask(block, |lanes| equal(lanes, b'\\')),
                scan::mask(block, |lanes| equal(curly(lanes), b'{') | equal(curly(lanes), b'}')),
            )
        });
        let mut escaped = u64::from(std::mem::take(&mut escaped_next));
        backslashes &= !escaped;
        while backslashes != 0 {
            let backslash = backslashes.isolate_lowest_one();
            escaped |= backslash << 1;
            escaped_next = backslash >> 63 != 0;
            backslashes &= !(backslash | backslash << 1);
        }
        // Each bit becomes the parity of the quotes up to it.
        let text =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes & !escaped, |bits, shift| bits ^ bits << shift) ^ in_text;
        in_text = (text as i64 >> 63) as u64;
        let mut brackets = brackets & !text;
        while brackets != 0 {
            let at = start + brackets.trailing_zeros() as usize;
            brackets &= brackets - 1;
            if bytes[at] | 0x20 == b'{' {
                depth += 1;
            } else if depth > 1 {
                depth -= 1;
            } else if visit(at, depth == 0).is_break() || std::mem::take(&mut depth) == 0 {
                return;
            }
        }
    }
}

/// The length of the whole lists and objects at the start of `bytes`, and whether a bracket that
/// closes something around them stands right there.
pub fn whole_values(bytes: &[u8]) -> (usize, bool) {
    let mut found = (0, false);
    for_each_close(bytes, |at, outer| {
        found = if outer { (at, true) } else { (at + 1, false) };
        ControlFlow::Continue(())
    });
    found
}

/// The length of the list or object with which `bytes` begins.
pub fn first_value(bytes: &[u8]) -> Option<usize> {
    let mut length = None;
    for_each_close(bytes, |at, _| {
        length = Some(at + 1);
        ControlFlow::Break(())
    });
    length
}
