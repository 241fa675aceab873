//! Arrow string views, made and read without checking UTF-8 twice. The crate's `unsafe` is all here.
#![allow(unsafe_code)]

use std::ops::Deref;

use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::datatypes::ArrowDataType;
use polars_arrow::trusted_len::TrustedLen;
use polars_buffer::Buffer;

/// Checked text that columns can point into instead of copying it.
#[derive(Clone, Default)]
pub struct SharedText(Buffer<u8>);

impl SharedText {
    /// Fails with the text before the first byte that is not UTF-8.
    pub fn new(bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        match simdutf8::compat::from_utf8(&bytes) {
            Ok(_) => Ok(SharedText(Buffer::from_vec(bytes))),
            Err(error) => Err(bytes[..error.valid_up_to()].to_vec()),
        }
    }

    pub(super) fn buffer(&self) -> &Buffer<u8> {
        &self.0
    }
}

impl From<String> for SharedText {
    fn from(text: String) -> Self {
        SharedText(Buffer::from_vec(text.into_bytes()))
    }
}

impl Deref for SharedText {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        // SAFETY: both constructors take only UTF-8, and the buffer is never changed.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
    }
}

/// Collects views. Each is either text or, for a value that is not text, an empty view.
#[derive(Default)]
pub(super) struct ViewWriter {
    views: Vec<View>,
    /// Buffer 0: text that lies there is pointed to.
    shared: Buffer<u8>,
    /// Buffers from 1 on: copies of all other text.
    filled: Vec<Buffer<u8>>,
    copies: Vec<u8>,
}

impl ViewWriter {
    pub fn new(rows: usize, shared: Buffer<u8>) -> Self {
        let shared = if u32::try_from(shared.len()).is_ok() { shared } else { Buffer::default() };
        ViewWriter { views: Vec::with_capacity(rows), shared, ..Self::default() }
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &str) {
        let bytes = text.as_bytes();
        let offset = (bytes.as_ptr() as usize).wrapping_sub(self.shared.as_ptr() as usize);
        // Shared text with bytes to spare behind it is made into either form of view without a branch.
        let spare = self.shared.get(offset..).filter(|rest| rest.len() >= bytes.len());
        let view = match spare.and_then(|rest| rest.first_chunk::<16>()) {
            Some(window) => {
                let window = u128::from_le_bytes(*window);
                let inline = window & LOW_BYTES[bytes.len().min(12)];
                let pointer = u128::from(window as u32) | (offset as u128) << 64;
                let rest = std::hint::select_unpredictable(bytes.len() <= 12, inline, pointer);
                rest << 32 | bytes.len() as u128
            }
            None if bytes.len() <= 12 => load_short(bytes) << 32 | bytes.len() as u128,
            None => self.copy(bytes),
        };
        self.views.push(View::from(view));
    }

    /// The view comes back as a number, which stays in registers.
    #[inline]
    fn copy(&mut self, bytes: &[u8]) -> u128 {
        if self.copies.len() > 1 << 30 {
            self.filled.push(Buffer::from_vec(std::mem::take(&mut self.copies)));
        }
        let view = View::new_from_bytes(bytes, self.filled.len() as u32 + 1, self.copies.len() as u32);
        append(&mut self.copies, bytes);
        view.as_u128()
    }

    /// Keeps a number in the bytes that an empty view leaves unused. Only [`ViewWriter::words`] sees it.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64) {
        self.views.push(View::from(u128::from(word) << 64));
    }

    pub fn truncate(&mut self, rows: usize) {
        self.views.truncate(rows);
    }

    pub fn words(&self) -> impl TrustedLen<Item = u64> {
        self.views.iter().map(|view| if view.length == 0 { (view.as_u128() >> 64) as u64 } else { 0 })
    }

    /// `has_words` must be true if a word other than 0 was pushed, as Arrow wants unused bytes zero.
    pub fn finish(mut self, validity: Option<Bitmap>, has_words: bool) -> Utf8ViewArray {
        if has_words {
            self.views.iter_mut().filter(|view| view.length == 0).for_each(|view| *view = View::default());
        }
        let buffers: Vec<_> =
            [self.shared].into_iter().chain(self.filled).chain([Buffer::from_vec(self.copies)]).collect();
        assert!(validity.as_ref().is_none_or(|bits| bits.len() == self.views.len()));
        // SAFETY: each view is empty or was made from a `&str`: inline, or pointing to those very bytes
        // in the buffer that it names.
        unsafe {
            Utf8ViewArray::new_unchecked_unknown_md(
                ArrowDataType::Utf8View,
                Buffer::from_vec(self.views),
                Buffer::from_vec(buffers),
                validity,
                None,
            )
        }
    }
}

const LOW_BYTES: [u128; 13] = {
    let mut masks = [0; 13];
    let mut count = 0;
    while count < 13 {
        masks[count] = (1 << (8 * count)) - 1;
        count += 1;
    }
    masks
};

/// Up to 16 bytes as a little-endian number, from loads that overlap instead of a call to `memcpy`.
#[inline(always)]
pub(super) fn load_short(bytes: &[u8]) -> u128 {
    let count = bytes.len();
    if let (Some(head), Some(tail)) = (bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
        u128::from(u64::from_le_bytes(*head)) | u128::from(u64::from_le_bytes(*tail)) << (8 * (count - 8))
    } else if let (Some(head), Some(tail)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        u128::from(
            u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (count - 4)),
        )
    } else if count > 0 {
        let placed = |at: usize| u32::from(bytes[at]) << (8 * at);
        u128::from(placed(0) | placed(count / 2) | placed(count - 1))
    } else {
        0
    }
}

/// Reads the views of a string array.
#[derive(Clone, Copy)]
pub(super) struct ViewReader<'a> {
    views: &'a [View],
    buffers: &'a [Buffer<u8>],
}

impl<'a> ViewReader<'a> {
    pub fn new(array: &'a Utf8ViewArray) -> Self {
        ViewReader { views: array.views(), buffers: array.data_buffers() }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a str {
        // SAFETY: a `Utf8ViewArray` promises that its views, null ones too, are in bounds and UTF-8.
        unsafe { std::str::from_utf8_unchecked(self.views[row].get_slice_unchecked(self.buffers)) }
    }

    /// The buffer that most of the long texts are likely to lie in.
    pub fn largest_buffer(&self) -> Buffer<u8> {
        self.buffers.iter().max_by_key(|buffer| buffer.len()).cloned().unwrap_or_default()
    }
}

/// `extend_from_slice`, without the call to `memcpy` that costs more than a short copy does.
#[inline(always)]
pub(super) fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [std::mem::MaybeUninit<u8>]) {
        let tail = from.len() - N;
        to[..N].write_copy_of_slice(&from[..N]);
        to[tail..][..N].write_copy_of_slice(&from[tail..][..N]);
    }
    out.reserve(bytes.len());
    let spare = &mut out.spare_capacity_mut()[..bytes.len()];
    match bytes.len() {
        0 => {}
        1 => both_ends::<1>(bytes, spare),
        2..4 => both_ends::<2>(bytes, spare),
        4..8 => both_ends::<4>(bytes, spare),
        8..16 => both_ends::<8>(bytes, spare),
        16..=32 => both_ends::<16>(bytes, spare),
        _ => _ = spare.write_copy_of_slice(bytes),
    }
    // SAFETY: every arm wrote all of `spare`, which is the next `bytes.len()` bytes of the capacity.
    unsafe { out.set_len(out.len() + bytes.len()) }
}

#[inline(always)]
pub(super) fn push_ascii<const N: usize>(out: &mut String, bytes: [u8; N]) {
    // SAFETY: with their high bits cleared the bytes are ASCII, which is UTF-8.
    unsafe { out.as_mut_vec() }.extend_from_slice(&bytes.map(|byte| byte & 0x7f));
}
