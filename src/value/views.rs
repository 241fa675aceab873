//! Arrow string views, made and read without checking UTF-8 twice, and the short copies that go with them.
//! Both are here so that all unchecked access to memory is in one module.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::ops::{Deref, Range};
use std::sync::LazyLock;

use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::datatypes::ArrowDataType;
use polars_arrow::trusted_len::TrustedLen;
use polars_buffer::Buffer;

use super::scan::{Lanes, Short, ends};

const _: () = assert!(cfg!(target_endian = "little"), "views are laid out as little-endian numbers");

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

/// A value in the form that is quickest to collect.
#[derive(Clone, Copy)]
pub enum Quick {
    /// An integer, a day, a boolean or the bits of a float.
    Word(u64),
    /// Text of this length, which is at most 12, as a little-endian number.
    Tiny(u128, usize),
    /// Text of this length.
    Ascii([Lanes; 2], usize),
}

/// Collects views. Each is either text or, for a value that is not text, an empty view.
#[derive(Default)]
pub(super) struct ViewWriter {
    /// As numbers, which go from registers to memory directly. A `View` is put together on the stack, which stalls.
    views: Vec<u128>,
    /// Buffer 0: text that lies there is pointed to.
    shared: Buffer<u8>,
    copies: Copies,
}

/// The buffers from 1 on, with copies of all other text.
#[derive(Default)]
struct Copies {
    filled: Vec<Buffer<u8>>,
    current: Vec<u8>,
}

/// The view of text that lies at `offset` in `buffer`, and begins with or is within `window`.
#[inline(always)]
fn view_at(window: &[u8; 12], buffer: usize, offset: usize, length: usize) -> u128 {
    let (prefix, rest): (u32, u64) = (ends(window).0, ends(window).1);
    let [prefix_bits, rest_bits, place_bits, _] = VIEW_BITS[length.min(13)];
    let rest = rest & rest_bits | ((offset as u64) << 32 | buffer as u64) & place_bits;
    u128::from(rest) << 64 | u128::from(u64::from(prefix & prefix_bits as u32) << 32 | length as u64)
}

/// A part that this cannot vouch for is left empty, and counts as odd.
#[inline(never)]
fn view_parts<const BRANCH: bool>(
    views: &mut Vec<u128>,
    text: &str,
    bounds: &[u32],
    stride: usize,
    gap: u32,
    is_odd: impl Fn(u8) -> bool,
) -> u64 {
    let (bytes, mut odd) = (text.as_bytes(), 0);
    let (last_end, count) = (bytes.len().saturating_sub(12), bounds.len().saturating_sub(1).div_ceil(stride));
    // Bytes that go on with a character are the lowest, as signed numbers.
    let begins_character = |byte: u8| byte as i8 >= -0x40;
    extend(
        views,
        0..count,
        #[inline(always)]
        |part| {
            // SAFETY: `count` is such that `part * stride` is less than `bounds.len() - 1`.
            let [start, next]: [u32; 2] =
                unsafe { bounds.as_ptr().add(part * stride).cast::<[u32; 2]>().read() };
            let (start, end) = (start as usize, next.wrapping_sub(gap) as usize);
            if start <= end && end < last_end {
                // SAFETY: `start` is at most `end`, and 12 bytes follow that.
                let (window, after) =
                    unsafe { (&*bytes.as_ptr().add(start).cast::<[u8; 12]>(), *bytes.get_unchecked(end)) };
                let prefix: u32 = ends(window).0;
                if begins_character(prefix as u8) && begins_character(after) {
                    odd = odd << 1 | u64::from(is_odd(prefix as u8));
                    let length = end - start;
                    if BRANCH && length > 12 {
                        return (start as u128) << 96 | u128::from(u64::from(prefix) << 32 | length as u64);
                    }
                    return view_at(window, 0, if BRANCH { 0 } else { start }, length);
                }
            }
            std::hint::cold_path();
            odd = odd << 1 | 1;
            0
        },
    );
    odd
}

impl Copies {
    #[inline(always)]
    fn view(&mut self, shared: &[u8], text: &str) -> u128 {
        let (bytes, length) = (text.as_bytes(), text.len());
        let offset = (bytes.as_ptr() as usize).wrapping_sub(shared.as_ptr() as usize);
        // Shared text with bytes to spare behind it becomes either form of view without a branch.
        match shared.get(offset..).filter(|rest| rest.len() >= length).and_then(<[u8]>::first_chunk::<12>) {
            Some(window) => view_at(window, 0, offset, length),
            None if length <= 12 => load_short(bytes) << 32 | length as u128,
            None => self.copy(bytes),
        }
    }

    #[inline(always)]
    fn copy(&mut self, bytes: &[u8]) -> u128 {
        let offset = self.make_room(bytes.len());
        append(&mut self.current, bytes);
        self.view_of(bytes, offset, bytes.len())
    }

    /// Bytes that are not ASCII lose their high bit.
    #[inline(always)]
    fn ascii(&mut self, window: [Lanes; 2], length: usize) -> u128 {
        let window: [u8; 32] = bytemuck::cast(window.map(|half| half & Lanes::splat(0x7f)));
        let (length, offset) = (length.min(window.len()), self.make_room(window.len()));
        append_window(&mut self.current, &window, select_unpredictable(length <= 12, 0, length));
        self.view_of(&window, offset, length)
    }

    /// Gives where in the current buffer `length` more bytes will lie.
    #[inline(always)]
    fn make_room(&mut self, length: usize) -> usize {
        if self.current.capacity() - self.current.len() < length {
            self.begin_buffer(length);
        }
        self.current.len()
    }

    #[inline(always)]
    fn view_of(&self, copied: &[u8], offset: usize, length: usize) -> u128 {
        let window = copied.first_chunk().expect("shorter text is not copied");
        view_at(window, self.filled.len() + 1, offset, length)
    }

    /// A full buffer is set aside, since growing it would copy it.
    #[cold]
    fn begin_buffer(&mut self, least: usize) {
        assert!(u32::try_from(least).is_ok(), "a view's length has 32 bits");
        let next = Vec::with_capacity((self.current.capacity() * 4).clamp(1 << 10, 1 << 18).max(least));
        let full = std::mem::replace(&mut self.current, next);
        self.filled.extend((!full.is_empty()).then(|| Buffer::from_vec(full)));
    }
}

impl ViewWriter {
    pub fn new(rows: usize, shared: Buffer<u8>) -> Self {
        let shared = if u32::try_from(shared.len()).is_ok() { shared } else { Buffer::default() };
        ViewWriter { views: Vec::with_capacity(rows), shared, copies: Copies::default() }
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &str) {
        self.views.push(self.copies.view(&self.shared, text));
    }

    /// See [`Builder::extend_parts`](super::Builder::extend_parts).
    #[inline(always)]
    pub fn extend_parts(
        &mut self,
        text: &str,
        bounds: &[u32],
        stride: usize,
        gap: u32,
        is_odd: impl Fn(u8) -> bool,
    ) -> u64 {
        assert!(std::ptr::eq(text.as_bytes(), &*self.shared), "the text is not the shared one");
        // A branch on the length is quicker than working out both forms of view, where it can be foreseen.
        let recent =
            self.views.last_chunk::<8>().map(|views| views.iter().filter(|view| **view as u32 > 12).count());
        match recent {
            Some(0 | 8) => view_parts::<true>(&mut self.views, text, bounds, stride, gap, is_odd),
            _ => view_parts::<false>(&mut self.views, text, bounds, stride, gap, is_odd),
        }
    }

    #[inline(always)]
    pub fn extend_quickly<T>(
        &mut self,
        rows: impl ExactSizeIterator<Item = T>,
        mut value: impl FnMut(T) -> Quick,
    ) {
        const ASCII: u128 = u128::MAX / 0xff * 0x7f;
        extend(
            &mut self.views,
            rows,
            #[inline(always)]
            |row| match value(row) {
                Quick::Word(word) => u128::from(word) << 64,
                Quick::Tiny(text, length) => {
                    (text & ASCII) << 32 & TEXT_BYTES[length.min(12)] | length.min(12) as u128
                }
                Quick::Ascii(window, length) => self.copies.ascii(window, length),
            },
        );
    }

    /// Takes the last view off, and puts it in the place of `row`.
    pub fn move_last(&mut self, row: usize) {
        self.views.swap_remove(row);
    }

    #[inline(always)]
    pub fn set_text(&mut self, row: usize, text: &str) {
        self.views[row] = self.copies.view(&self.shared, text);
    }

    #[inline(always)]
    pub fn repeat_last(&mut self, times: usize) {
        let last = self.views[self.views.len() - 1];
        (0..times).for_each(|_| self.views.push(last));
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// Keeps a number in the bytes that an empty view leaves unused. Only [`ViewWriter::words`] sees it.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64) {
        self.views.push(u128::from(word) << 64);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.views.truncate(rows);
    }

    /// What stands here for a text has no meaning.
    pub fn words(&self) -> impl TrustedLen<Item = u64> {
        self.views.iter().map(|view| (view >> 64) as u64)
    }

    /// `has_words` must be true if a word other than 0 was pushed, as Arrow wants unused bytes zero.
    pub fn finish(mut self, validity: Option<Bitmap>, has_words: bool) -> Utf8ViewArray {
        if has_words {
            self.views.iter_mut().filter(|view| **view as u32 == 0).for_each(|view| *view = 0);
        }
        let buffers: Vec<_> = [self.shared]
            .into_iter()
            .chain(self.copies.filled)
            .chain([Buffer::from_vec(self.copies.current)])
            .collect();
        assert!(validity.as_ref().is_none_or(|bits| bits.len() == self.views.len()));
        let views = Buffer::from_vec(self.views).try_transmute::<View>().expect("a view is 128 bits");
        // SAFETY: each view is empty or was made from a `&str`: inline, or pointing to those very bytes
        // in the buffer that it names.
        unsafe {
            Utf8ViewArray::new_unchecked_unknown_md(
                ArrowDataType::Utf8View,
                views,
                Buffer::from_vec(buffers),
                validity,
                None,
            )
        }
    }
}

/// `Vec::extend` with a `map`, which is not always inlined.
#[inline(always)]
fn extend<T, U>(out: &mut Vec<U>, items: impl ExactSizeIterator<Item = T>, mut map: impl FnMut(T) -> U) {
    let (count, mut written) = (items.len(), 0);
    out.reserve(count);
    for (slot, item) in out.spare_capacity_mut()[..count].iter_mut().zip(items) {
        slot.write(map(item));
        written += 1;
    }
    // SAFETY: so many places after the end have just been written.
    unsafe { out.set_len(out.len() + written) }
}

/// For each length of inline text, the bits of a view that hold it.
const TEXT_BYTES: [u128; 16] = {
    let mut masks = [0; 16];
    let mut length = 0;
    while length <= 12 {
        masks[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    masks
};

/// For each length up to 13, the bits that a view takes of the text's first 4 bytes, of its next 8, and of its place.
const VIEW_BITS: [[u64; 4]; 14] = {
    let mut masks = [[u64::MAX, 0, u64::MAX, 0]; 14];
    let mut length = 0;
    while length <= 12 {
        masks[length] = [(TEXT_BYTES[length] >> 32) as u64, (TEXT_BYTES[length] >> 64) as u64, 0, 0];
        length += 1;
    }
    masks
};

/// Up to 16 bytes as a little-endian number, from loads that overlap instead of a call to `memcpy`.
#[inline(always)]
pub(super) fn load_short(bytes: &[u8]) -> u128 {
    let count = bytes.len();
    if count >= 8 {
        let (head, tail) = ends::<u64>(bytes);
        u128::from(head) | u128::from(tail.unbounded_shr(128 - 8 * count as u32)) << 64
    } else if count >= 4 {
        let (head, tail) = ends::<u32>(bytes);
        u128::from(u64::from(head) | u64::from(tail) << (8 * (count - 4)))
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
        static EMPTY: LazyLock<[Buffer<u8>; 1]> = LazyLock::new(Default::default);
        let buffers: &[_] = array.data_buffers();
        ViewReader { views: array.views(), buffers: if buffers.is_empty() { &*EMPTY } else { buffers } }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.views.len()
    }

    /// The bytes that a row's text lies in, where it starts there, and its length. Whether it is inline
    /// follows no pattern in a column of names, so that is not branched on.
    #[inline(always)]
    fn locate(&self, row: usize) -> (&'a [u8], usize, usize) {
        let view = &self.views[row];
        let inline = view.length <= 12;
        // SAFETY: there is a buffer 0, and a `Utf8ViewArray` has the buffer that a longer text names.
        let buffer =
            unsafe { self.buffers.get_unchecked(select_unpredictable(inline, 0, view.buffer_idx as usize)) };
        (
            select_unpredictable(inline, bytemuck::cast_slice(self.views), buffer.as_slice()),
            select_unpredictable(inline, row * size_of::<View>() + 4, view.offset as usize),
            view.length as usize,
        )
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a str {
        let (bytes, start, length) = self.locate(row);
        // SAFETY: a `Utf8ViewArray` promises that its views, null ones too, are in bounds and UTF-8.
        unsafe { std::str::from_utf8_unchecked(bytes.get_unchecked(start..start + length)) }
    }

    #[inline(always)]
    pub fn short(&self, row: usize) -> Option<Short<'a>> {
        let (bytes, start, length) = self.locate(row);
        Short::new(bytes.get(start..start + 32)?.try_into().ok()?, length)
    }

    pub fn quarters(&self) -> &'a [[u32; 4]] {
        bytemuck::cast_slice(self.views)
    }

    #[inline(always)]
    pub fn bits(&self, row: usize) -> u128 {
        self.views[row].as_u128()
    }

    #[inline(always)]
    pub fn inline_without(&self, rows: Range<usize>, class: impl Fn(Lanes) -> Lanes) -> Option<Inline<'a>> {
        let views = &self.views[rows];
        // A look at a few spares most other columns the pass over all.
        if views.iter().take(4).any(|view| view.length > 12) {
            return None;
        }
        let (mut marks, mut longest) = (Lanes::splat(0), wide::u32x4::splat(0));
        for view in views {
            let text: Lanes = bytemuck::cast(TEXT_BYTES[view.length as usize % 16]);
            marks |= class(bytemuck::cast(*view)) & text;
            longest = longest.max(bytemuck::cast(*view));
        }
        (marks.to_bitmask() == 0 && longest.to_array()[0] <= 12).then_some(Inline(views))
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.views.iter().map(|view| view.length as usize)
    }

    /// The buffer that most of the long texts are likely to lie in.
    pub fn largest_buffer(&self) -> Buffer<u8> {
        self.buffers.iter().max_by_key(|buffer| buffer.len()).cloned().unwrap_or_default()
    }
}

/// Texts that all lie within their views, as codes, dates and amounts do.
#[derive(Clone, Copy)]
pub struct Inline<'a>(&'a [View]);

impl Inline<'_> {
    /// Appends to each line its text, and then `byte`.
    #[inline(always)]
    pub fn append_to_each(self, lines: &mut [Vec<u8>], byte: u8) {
        for (view, line) in self.0.iter().zip(lines) {
            let [_, _, _, _, text @ ..] = bytemuck::cast_ref::<_, [u8; 16]>(view);
            // SAFETY: `inline_without` has seen every length.
            unsafe { std::hint::assert_unchecked(view.length <= 12) };
            append_window_with(line, text, view.length as usize, byte);
        }
    }
}

/// [`append_window`], and then `byte`.
#[inline(always)]
pub(super) fn append_window_with<const N: usize>(
    out: &mut Vec<u8>,
    window: &[u8; N],
    length: usize,
    byte: u8,
) {
    out.reserve(N + 1);
    let (start, length) = (out.len(), length.min(N));
    // SAFETY: there is room for `N + 1` bytes after `start`, and no more than were written there are added.
    unsafe {
        let end = out.as_mut_ptr().add(start);
        end.cast::<[u8; N]>().write(*window);
        end.add(length).write(byte);
        out.set_len(start + length + 1);
    }
}

/// Appends the first `length` bytes of `window` by copying all of it, which takes no branch on `length`.
#[inline(always)]
pub(super) fn append_window<const N: usize>(out: &mut Vec<u8>, window: &[u8; N], length: usize) {
    let start = out.len();
    out.reserve(N);
    // SAFETY: there is room for `N` bytes after `start`, and no more than were written there are added.
    unsafe {
        out.as_mut_ptr().add(start).cast::<[u8; N]>().write(*window);
        out.set_len(start + length.min(N));
    }
}

/// `extend_from_slice`, without the call to `memcpy` that costs more than a short copy does.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [std::mem::MaybeUninit<u8>]) {
        let tail = from.len() - N;
        to[..N].write_copy_of_slice(&from[..N]);
        to[tail..][..N].write_copy_of_slice(&from[tail..][..N]);
    }
    out.reserve(bytes.len());
    let spare = &mut out.spare_capacity_mut()[..bytes.len()];
    let length = bytes.len();
    if length >= 16 {
        if length <= 32 {
            both_ends::<16>(bytes, spare);
        } else if length <= 64 {
            both_ends::<32>(bytes, spare);
        } else {
            spare.write_copy_of_slice(bytes);
        }
    } else if length >= 8 {
        both_ends::<8>(bytes, spare);
    } else if length >= 4 {
        both_ends::<4>(bytes, spare);
    } else if length >= 2 {
        both_ends::<2>(bytes, spare);
    } else if length == 1 {
        both_ends::<1>(bytes, spare);
    }
    // SAFETY: every branch wrote all of `spare`, which is the next `bytes.len()` bytes of the capacity.
    unsafe { out.set_len(out.len() + bytes.len()) }
}

/// Appends the first `length` of `bytes`.
#[inline(always)]
pub(super) fn push_ascii<const N: usize>(out: &mut String, bytes: [u8; N], length: usize) {
    // SAFETY: with their high bits cleared the bytes are ASCII, which is UTF-8.
    append_window(unsafe { out.as_mut_vec() }, &bytes.map(|byte| byte & 0x7f), length);
}

#[inline(always)]
pub(super) fn push_text(out: &mut String, text: &str) {
    // SAFETY: UTF-8 followed by UTF-8 is UTF-8.
    append(unsafe { out.as_mut_vec() }, text.as_bytes());
}
