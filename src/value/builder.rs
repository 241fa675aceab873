//! Collects values of any kinds into a column.

use polars::prelude::*;
use polars_arrow::array::{BooleanArray, PrimitiveArray};
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;

use super::views::ViewWriter;
use super::{Cells, Kind, Quick, SharedText, Value, scan};

/// Values of one kind, with or without nulls, become Polars' own column for it (a date is its day
/// count, as `Int32`). Anything else becomes a struct of a kind byte, a text and a 64-bit word.
/// [`Cells`] reads all of these alike, so no result depends on which one a batch happened to get.
#[derive(Default)]
pub struct Builder {
    kinds: Vec<u8>,
    seen: u16,
    views: ViewWriter,
}

const WORD_KINDS: u16 = Kind::Int.bit() | Kind::Float.bit() | Kind::Bool.bit() | Kind::Date.bit();

impl Builder {
    pub fn new(rows: usize) -> Self {
        Self::over(rows, Buffer::default())
    }

    /// A builder that points to text within `text` instead of copying it.
    pub fn sharing(rows: usize, text: &SharedText) -> Self {
        Self::over(rows, text.buffer().clone())
    }

    /// A builder that points to text taken from `cells`, where it can.
    pub fn following(rows: usize, cells: &Cells) -> Self {
        Self::over(rows, cells.largest_buffer())
    }

    fn over(rows: usize, shared: Buffer<u8>) -> Self {
        Builder { kinds: Vec::with_capacity(rows), seen: 0, views: ViewWriter::new(rows, shared) }
    }

    /// A column that holds `value` in each of its rows.
    pub fn repeat(value: Value, rows: usize) -> Column {
        let shared = SharedText::from(value.ready_text().unwrap_or_default().to_owned() + "                ");
        let value = match value.ready_text() {
            Some(text) if text.len() > 12 => Value::from_text(value.kind(), &shared[..text.len()]),
            _ => value,
        };
        let mut builder = Builder::sharing(rows, &shared);
        builder.pad(rows, value);
        builder.finish()
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        let kind = value.kind();
        match value {
            Value::Missing | Value::Null => self.views.push_word(0),
            Value::Int(int) => self.views.push_word(int as u64),
            Value::Float(float) => self.views.push_word(float.to_bits()),
            Value::Bool(flag) => self.views.push_word(flag.into()),
            Value::Date(days) => self.views.push_word(days as u64),
            Value::Text(text)
            | Value::Number(text)
            | Value::Time(text)
            | Value::Timestamp(text)
            | Value::List(text)
            | Value::Object(text) => self.views.push_text(text),
        }
        self.kinds.push(kind as u8);
        self.seen |= kind.bit();
    }

    /// Pushes up to 64 parts of the `text` that it shares, faster than one by one. Every `stride` entries, `bounds`
    /// has where a part starts, and then its end plus `gap`. Gives a bit for each part, the last one's lowest:
    /// set if it needs [`Builder::set_text`], as one does whose first byte `is_odd`.
    #[inline(always)]
    pub fn extend_parts(
        &mut self,
        text: &str,
        bounds: &[u32],
        stride: usize,
        gap: u32,
        is_odd: impl Fn(u8) -> bool,
    ) -> u64 {
        let odd = self.views.extend_parts(text, bounds, stride, gap, is_odd);
        self.mark_new_views(Kind::Text);
        odd
    }

    /// Pushes a value of one `kind` for each of `rows`, faster than one by one.
    #[inline(always)]
    pub fn extend_quickly<T>(
        &mut self,
        kind: Kind,
        rows: impl ExactSizeIterator<Item = T>,
        value: impl FnMut(T) -> Quick,
    ) {
        self.views.extend_quickly(rows, value);
        self.mark_new_views(kind);
    }

    #[inline(always)]
    fn mark_new_views(&mut self, kind: Kind) {
        self.kinds.resize(self.views.len(), kind as u8);
        self.seen |= kind.bit();
    }

    /// Takes the last value off, and puts it in the place of `row`.
    pub fn move_last(&mut self, row: usize) {
        self.views.move_last(row);
        self.kinds.swap_remove(row);
    }

    /// Pushes the last value again.
    #[inline(always)]
    pub fn repeat_last(&mut self, times: usize) {
        self.views.repeat_last(times);
        // So few are quicker one by one than through `memset`.
        let kind = self.kinds[self.len() - 1];
        (0..times).for_each(|_| self.kinds.push(kind));
    }

    /// Replaces a text that was pushed.
    #[inline(always)]
    pub fn set_text(&mut self, row: usize, text: &str) {
        self.views.set_text(row, text);
    }

    /// Pushes `filler` until there are `rows` values.
    #[inline(always)]
    pub fn pad(&mut self, rows: usize, filler: Value) {
        if self.len() < rows {
            self.fill_up(rows, filler);
        }
    }

    fn fill_up(&mut self, rows: usize, filler: Value) {
        if filler.is_null() {
            return self.extend_quickly(filler.kind(), self.len()..rows, |_| Quick::Word(0));
        }
        while self.len() < rows {
            self.push(filler);
        }
    }

    /// Takes back the values past the first `rows`, as when a record turns out to be malformed.
    pub fn truncate(&mut self, rows: usize) {
        self.kinds.truncate(rows);
        self.views.truncate(rows);
    }

    pub fn finish(self) -> Column {
        const TEXT: u16 = Kind::Text.bit();
        const INT: u16 = Kind::Int.bit();
        const FLOAT: u16 = Kind::Float.bit();
        const BOOL: u16 = Kind::Bool.bit();
        const DATE: u16 = Kind::Date.bit();
        let name = PlSmallStr::EMPTY;
        let validity = || (self.seen & Kind::Null.bit() != 0).then(|| all_but(&self.kinds, Kind::Null as u8));
        match self.seen & !Kind::Null.bit() {
            0 | TEXT => {
                let validity = validity();
                StringChunked::with_chunk(name, self.views.finish(validity, false)).into_column()
            }
            INT => self.numbers::<Int64Type>(|word| word as i64, validity()),
            FLOAT => self.numbers::<Float64Type>(f64::from_bits, validity()),
            DATE => self.numbers::<Int32Type>(|word| word as i32, validity()),
            BOOL => {
                let flags = all_but(&self.views.words().map(|word| word as u8).collect::<Vec<_>>(), 0);
                BooleanChunked::with_chunk(name, BooleanArray::from_data_default(flags, validity()))
                    .into_column()
            }
            _ => self.finish_mixed(),
        }
    }

    fn numbers<T: PolarsNumericType>(
        &self,
        read: impl Fn(u64) -> T::Native,
        validity: Option<Bitmap>,
    ) -> Column
    where
        ChunkedArray<T>: IntoColumn,
    {
        let array = PrimitiveArray::from_vec(self.views.words().map(read).collect()).with_validity(validity);
        ChunkedArray::<T>::with_chunk(PlSmallStr::EMPTY, array).into_column()
    }

    /// The struct form, whatever the kinds. Columns that Polars is to stack must all have one form.
    pub fn finish_mixed(self) -> Column {
        let rows = self.len();
        let has_words = self.seen & WORD_KINDS != 0;
        let words =
            if has_words { self.views.words().map(|w| w as i64).collect() } else { Buffer::zeroed(rows) };
        let fields = [
            UInt8Chunked::from_vec("kind".into(), self.kinds).into_series(),
            StringChunked::with_chunk("text".into(), self.views.finish(None, has_words)).into_series(),
            Int64Chunked::with_chunk("word".into(), PrimitiveArray::new(ArrowDataType::Int64, words, None))
                .into_series(),
        ];
        StructChunked::from_series(PlSmallStr::EMPTY, rows, fields.iter())
            .expect("the parts have one length and distinct names")
            .into_column()
    }
}

/// A bit for each of `bytes`, set unless it is `unset`.
fn all_but(bytes: &[u8], unset: u8) -> Bitmap {
    let bits = |bytes| !scan::with_block(bytes, |block| scan::mask(block, |lanes| scan::equal(lanes, unset)));
    Bitmap::from_u8_vec(bytes.chunks(64).flat_map(|bytes| bits(bytes).to_le_bytes()).collect(), bytes.len())
}

impl<'a> FromIterator<Value<'a>> for Builder {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let values = values.into_iter();
        let mut builder = Builder::new(values.size_hint().0);
        values.for_each(|value| builder.push(value));
        builder
    }
}
