//! Looks for a class of bytes in text, 16 at a time. Cells are short, so there is no set-up to pay for.

use wide::u8x16;

pub type Lanes = u8x16;

#[inline(always)]
pub fn equal(bytes: Lanes, wanted: u8) -> Lanes {
    bytes.simd_eq(Lanes::splat(wanted))
}

#[inline(always)]
pub fn below(bytes: Lanes, bound: u8) -> Lanes {
    bytes.min(Lanes::splat(bound - 1)).simd_eq(bytes)
}

/// Marks `"` and all below the space, in two instructions: flipping one bit puts the quote next to those.
#[inline(always)]
pub fn quote_or_control(bytes: Lanes) -> Lanes {
    let shifted: wide::i8x16 = bytemuck::cast(bytes ^ Lanes::splat(0x82));
    bytemuck::cast(shifted.simd_lt(wide::i8x16::splat(i8::MIN + 0x21)))
}

/// One bit for each of 64 bytes, set where `class` marks the byte.
#[inline(always)]
pub fn mask(block: &[u8; 64], class: impl Fn(Lanes) -> Lanes) -> u64 {
    let (quarters, _) = block.as_chunks::<16>();
    let bits = |quarter: usize| {
        u64::from(class(Lanes::from_array(quarters[quarter])).to_bitmask()) << (16 * quarter)
    };
    bits(0) | bits(1) | bits(2) | bits(3)
}

/// Whether `class` marks any byte of `text`.
#[inline(always)]
pub fn any(text: &[u8], class: impl Fn(Lanes) -> Lanes) -> bool {
    let marked = |bytes: Lanes| class(bytes).to_bitmask() != 0;
    // Short texts fill the lanes with loads that overlap: seeing a byte twice does no harm.
    if let Some(last) = text.last_chunk::<16>() {
        text.as_chunks::<16>().0.iter().any(|bytes| marked(Lanes::from_array(*bytes)))
            || marked(Lanes::from_array(*last))
    } else if let (Some(head), Some(tail)) = (text.first_chunk::<8>(), text.last_chunk::<8>()) {
        marked(bytemuck::cast([*head, *tail]))
    } else if let (Some(head), Some(tail)) = (text.first_chunk::<4>(), text.last_chunk::<4>()) {
        marked(bytemuck::cast([*head, *tail, *head, *tail]))
    } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
        marked(bytemuck::cast([u32::from_le_bytes([first, text[text.len() / 2], last, last]); 4]))
    } else {
        false
    }
}

/// The position of the first byte that `class` marks.
#[inline(always)]
pub fn find(text: &[u8], class: impl Fn(Lanes) -> Lanes) -> Option<usize> {
    let (blocks, rest) = text.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        let bits = class(Lanes::from_array(*block)).to_bitmask();
        if bits != 0 {
            return Some(index * 16 + bits.trailing_zeros() as usize);
        }
    }
    let bits = class(bytemuck::cast(super::views::load_short(rest).to_le_bytes())).to_bitmask();
    let at = bits.trailing_zeros() as usize;
    (at < rest.len()).then_some(blocks.len() * 16 + at)
}

/// Calls `read` with the first 64 bytes of `text`, filled up with a byte that UTF-8 never has.
#[inline(always)]
pub fn with_block<R>(text: &[u8], read: impl FnOnce(&[u8; 64]) -> R) -> R {
    let mut filled;
    read(match text.first_chunk() {
        Some(block) => block,
        None => {
            filled = [0xFF; 64];
            filled[..text.len()].copy_from_slice(text);
            &filled
        }
    })
}

/// Text of up to 32 bytes, with whatever follows it up to that length. Checking and copying it then
/// takes the same few instructions for every length.
#[derive(Clone, Copy)]
pub struct Short<'a> {
    window: &'a [u8; 32],
    length: usize,
}

impl<'a> Short<'a> {
    #[inline(always)]
    pub fn new(window: &'a [u8; 32], length: usize) -> Option<Self> {
        (length <= window.len()).then_some(Short { window, length })
    }

    /// Its window and its length.
    #[inline(always)]
    pub fn parts(self) -> ([Lanes; 2], usize) {
        (bytemuck::cast(*self.window), self.length)
    }

    /// Whether `class` marks any of its bytes.
    #[inline(always)]
    pub fn has(self, class: impl Fn(Lanes) -> Lanes) -> bool {
        let [low, high] =
            bytemuck::cast::<_, [Lanes; 2]>(*self.window).map(|half| u64::from(class(half).to_bitmask()));
        ((low | high << 16 | 1 << 32).trailing_zeros() as usize) < self.length
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        super::views::append_window(out, self.window, self.length);
    }
}

/// `a == b`, without the call to `memcmp` that costs more than comparing short keys does.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    use super::views::load_short;
    match (a.len(), a.first_chunk::<16>().zip(a.last_chunk::<16>())) {
        (length, _) if length != b.len() => false,
        (_, None) => load_short(a) == load_short(b),
        (..=32, Some((head, tail))) => Some(head) == b.first_chunk() && Some(tail) == b.last_chunk(),
        _ => a == b,
    }
}
