//! Looks for a class of bytes in text, 16 at a time. Cells are short, so there is no set-up to pay for.

use std::hash::{BuildHasher, Hasher};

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

#[inline(always)]
pub fn above(bytes: Lanes, bound: u8) -> Lanes {
    bytes.max(Lanes::splat(bound + 1)).simd_eq(bytes)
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
    // In two halves, each of which becomes one instruction where the processor has wider lanes.
    let half = |[low, high]: [Lanes; 2]| u64::from(class(low).to_bitmask() | class(high).to_bitmask() << 16);
    let [low, high]: [[Lanes; 2]; 2] = bytemuck::cast(*block);
    half(low) | half(high) << 32
}

/// The first and the last bytes of `text`, which must be enough for one `T`. They may overlap.
#[inline(always)]
pub fn ends<T: bytemuck::Pod>(text: &[u8]) -> (T, T) {
    let size = size_of::<T>();
    (bytemuck::pod_read_unaligned(&text[..size]), bytemuck::pod_read_unaligned(&text[text.len() - size..]))
}

/// Whether `class` marks any byte of `text`.
#[inline(always)]
pub fn any(text: &[u8], class: impl Fn(Lanes) -> Lanes) -> bool {
    let marked = |bytes: Lanes| class(bytes).to_bitmask() != 0;
    // Short texts fill the lanes with loads that overlap: seeing a byte twice does no harm.
    if text.len() >= 16 {
        text.as_chunks::<16>().0.iter().any(|bytes| marked(Lanes::from_array(*bytes))) || marked(ends(text).1)
    } else if text.len() >= 8 {
        marked(bytemuck::cast::<[u64; 2], _>(ends(text).into()))
    } else if text.len() >= 4 {
        marked(bytemuck::cast::<[[u32; 2]; 2], _>([ends(text).into(); 2]))
    } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
        marked(bytemuck::cast([u32::from_le_bytes([first, text[text.len() / 2], last, last]); 4]))
    } else {
        false
    }
}

/// The position of the first byte that `class` marks.
#[inline(always)]
pub fn find(text: &[u8], class: impl Fn(Lanes) -> Lanes) -> Option<usize> {
    let mut start = 0;
    while let Some(block) = text[start..].first_chunk() {
        let bits = class(Lanes::from_array(*block)).to_bitmask();
        if bits != 0 {
            return Some(start + bits.trailing_zeros() as usize);
        }
        start += 16;
    }
    let bits = class(bytemuck::cast(super::views::load_short(&text[start..]))).to_bitmask();
    Some(start + bits.trailing_zeros() as usize).filter(|at| *at < text.len())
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

    /// Appends the text, and then `byte`.
    #[inline(always)]
    pub fn append_with(self, byte: u8, out: &mut Vec<u8>) {
        super::views::append_window_with(out, self.window, self.length, byte);
    }
}

/// `a == b`, without the call to `memcmp` that costs more than comparing short keys does.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        0 => true,
        length @ 1..4 => (a[0], a[length / 2], a[length - 1]) == (b[0], b[length / 2], b[length - 1]),
        4..8 => ends::<u32>(a) == ends(b),
        8..=16 => ends::<u64>(a) == ends(b),
        17..=32 => ends::<u128>(a) == ends(b),
        _ => a == b,
    }
}

#[inline(always)]
pub fn hash(seed: &impl BuildHasher, key: &[u8]) -> u64 {
    let mut hasher = seed.build_hasher();
    hasher.write(key);
    hasher.finish()
}
