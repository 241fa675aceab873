//! Reads the values of a column that a [`Builder`](super::Builder) made.

use std::ops::Range;

use polars::prelude::Column;
use polars_arrow::array::{Array, BooleanArray, PrimitiveArray, StructArray, Utf8ViewArray};
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;

use super::scan::{Lanes, Short};
use super::views::{Inline, ViewReader};
use super::{DecimalSeparator, Kind, PlainNumbers, Value, cpu, plain_number};

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    data: Data<'a>,
    /// Set only if there is a null.
    validity: Option<&'a Bitmap>,
    rows: usize,
}

#[derive(Clone, Copy)]
enum Data<'a> {
    Text(ViewReader<'a>),
    Int(&'a [i64]),
    Float(&'a [f64]),
    Bool(&'a Bitmap),
    Date(&'a [i32]),
    Mixed { kinds: &'a [u8], texts: ViewReader<'a>, words: &'a [i64] },
}

#[inline(always)]
fn is_text_or_number(kind: u8) -> bool {
    (kind == Kind::Text as u8) | (kind == Kind::Number as u8)
}

fn cast<T: 'static>(array: &dyn Array) -> Option<&T> {
    array.as_any().downcast_ref()
}

impl<'a> Cells<'a> {
    /// The column must be in one chunk, as a builder, `filter` and `take` leave it.
    pub fn of(column: &'a Column) -> Self {
        match column.as_materialized_series().chunks().as_slice() {
            [array] => Self::of_array(array.as_ref()),
            _ => unreachable!("a batch's columns are in one chunk"),
        }
    }

    pub(super) fn of_array(array: &'a dyn Array) -> Self {
        let data = Self::data(array).expect("a batch's columns come from a builder");
        Cells { data, validity: array.validity().filter(|bits| bits.unset_bits() > 0), rows: array.len() }
    }

    fn data(array: &'a dyn Array) -> Option<Data<'a>> {
        if let Some(mixed) = cast::<StructArray>(array) {
            let [kinds, texts, words] = mixed.values() else { return None };
            return Some(Data::Mixed {
                kinds: cast::<PrimitiveArray<u8>>(kinds.as_ref())?.values(),
                texts: ViewReader::new(cast(texts.as_ref())?),
                words: cast::<PrimitiveArray<i64>>(words.as_ref())?.values(),
            });
        }
        (cast::<Utf8ViewArray>(array).map(|texts| Data::Text(ViewReader::new(texts))))
            .or_else(|| cast::<PrimitiveArray<i64>>(array).map(|ints| Data::Int(ints.values())))
            .or_else(|| cast::<PrimitiveArray<f64>>(array).map(|floats| Data::Float(floats.values())))
            .or_else(|| cast::<PrimitiveArray<i32>>(array).map(|days| Data::Date(days.values())))
            .or_else(|| cast::<BooleanArray>(array).map(|flags| Data::Bool(flags.values())))
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'a> {
        // All of a CSV file is text without nulls, and is spared the jump below.
        if let (Data::Text(texts), None) = (&self.data, self.validity) {
            return Value::Text(texts.get(row));
        }
        if self.validity.is_some_and(|bits| !bits.get_bit(row)) {
            return Value::Null;
        }
        match &self.data {
            Data::Text(texts) => Value::Text(texts.get(row)),
            Data::Int(ints) => Value::Int(ints[row]),
            Data::Float(floats) => Value::Float(floats[row]),
            Data::Bool(flags) => Value::Bool(flags.get_bit(row)),
            Data::Date(days) => Value::Date(days[row]),
            Data::Mixed { kinds, texts, words } => match Kind::from_byte(kinds[row]) {
                Kind::Missing => Value::Missing,
                Kind::Null => Value::Null,
                Kind::Int => Value::Int(words[row]),
                Kind::Float => Value::Float(f64::from_bits(words[row] as u64)),
                Kind::Bool => Value::Bool(words[row] != 0),
                Kind::Date => Value::Date(words[row] as i32),
                textual => Value::from_text(textual, texts.get(row)),
            },
        }
    }

    /// The row's text form, if that is at hand and short, and whether the value is text. Writers try this first.
    #[inline(always)]
    pub fn short(&self, row: usize) -> Option<(Short<'a>, bool)> {
        match &self.data {
            Data::Text(texts) if self.validity.is_none_or(|bits| bits.get_bit(row)) => {
                Some((texts.short(row)?, true))
            }
            Data::Mixed { kinds, texts, .. } if is_text_or_number(kinds[row]) => {
                Some((texts.short(row)?, kinds[row] == Kind::Text as u8))
            }
            _ => None,
        }
    }

    /// The rows that are integers, or that spell short and plain numbers.
    pub fn plain_numbers(&self, separator: DecimalSeparator) -> PlainNumbers {
        let read = |texts: ViewReader<'a>, separator: DecimalSeparator| {
            PlainNumbers::of_views(texts.quarters(), separator.byte(), |row| texts.get(row))
        };
        let mut numbers = match self.data {
            Data::Text(texts) => read(texts, separator),
            Data::Int(ints) => PlainNumbers::of_ints(ints),
            Data::Mixed { kinds, texts, .. } => {
                let mut numbers = read(texts, DecimalSeparator::Point);
                let is_read = |kind: u8| {
                    kind == Kind::Number as u8
                        || (kind == Kind::Text as u8 && separator != DecimalSeparator::Comma)
                };
                for row in (0..self.rows).filter(|row| !is_read(kinds[*row])) {
                    let number = match self.get(row) {
                        Value::Text(text) => plain_number::read(text.as_bytes(), separator.byte()),
                        Value::Int(int) => Some((int, 0)),
                        _ => None,
                    };
                    numbers.set(row, number);
                }
                numbers
            }
            _ => PlainNumbers::none(self.rows),
        };
        if let Some(present) = self.validity {
            (!present).true_idx_iter().for_each(|row| numbers.set(row, None));
        }
        numbers
    }

    /// [`Value::is_blank`] of a row. The first byte, which a view holds, mostly tells.
    #[inline(always)]
    pub fn is_blank(&self, row: usize) -> bool {
        match (&self.data, self.validity) {
            (Data::Text(texts), None) if ((texts.bits(row) >> 32) as u8).is_ascii_graphic() => false,
            (Data::Text(texts), None) if texts.bits(row) == 0 => true,
            _ => self.get(row).is_blank(),
        }
    }

    /// The column, if it is all `true` and `false`.
    pub fn flags(&self) -> Option<&'a Bitmap> {
        if let (Data::Bool(flags), None) = (self.data, self.validity) { Some(flags) } else { None }
    }

    /// These `rows`, if they are all very short text, or exact numbers, with no byte that `class` marks.
    #[inline(always)]
    pub(super) fn inline_without(
        &self,
        rows: Range<usize>,
        class: impl Fn(Lanes) -> Lanes,
    ) -> Option<Inline<'a>> {
        match (&self.data, self.validity) {
            (Data::Text(texts), None) => texts.inline_without(rows, class),
            (Data::Mixed { kinds, texts, .. }, None)
                if kinds[rows.clone()].iter().fold(true, |all, kind| all & is_text_or_number(*kind)) =>
            {
                texts.inline_without(rows, class)
            }
            _ => None,
        }
    }

    /// A number that only an equal text has, if the row is text or an exact number of at most 12 bytes.
    /// Its low 32 bits are the length.
    #[inline(always)]
    pub fn inline_text(&self, row: usize) -> Option<u128> {
        match &self.data {
            _ if self.validity.is_some_and(|bits| !bits.get_bit(row)) => None,
            Data::Text(texts) => Some(texts.bits(row)),
            Data::Mixed { kinds, texts, .. } if is_text_or_number(kinds[row]) => Some(texts.bits(row)),
            _ => None,
        }
        .filter(|bits| *bits as u32 <= 12)
    }

    /// How many copies of the row follow it, as unpivoting and flattening make them. No text is read.
    #[inline(always)]
    pub fn repeats(&self, row: usize) -> usize {
        let later = row + 1..self.rows;
        match (&self.data, self.validity) {
            (Data::Text(texts), None) => {
                later.take_while(|next| texts.bits(*next) == texts.bits(row)).count()
            }
            (Data::Mixed { kinds, texts, words }, None) => {
                let value = |row: usize| (kinds[row], words[row], texts.bits(row));
                later.take_while(|next| value(*next) == value(row)).count()
            }
            _ => 0,
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        (0..self.rows).map(
            #[inline(always)]
            move |row| self.get(row),
        )
    }

    /// Calls `visit` with each row and value. Text without nulls, which is all of a CSV file, gets a
    /// loop of its own, in which the compiler drops what `visit` does for other kinds.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, Value<'a>)) {
        match (&self.data, self.validity) {
            (Data::Text(texts), None) => {
                (0..self.rows).for_each(|row| visit(row, Value::Text(texts.get(row))))
            }
            _ => (0..self.rows).for_each(|row| visit(row, self.get(row))),
        }
    }

    /// Calls `work`, a loop over these cells that is marked `#[inline(always)]`. The commonest forms of
    /// column each get a copy of it, from which the compiler drops what is there for the others.
    #[inline(always)]
    pub fn specialized<R>(&self, work: impl FnOnce(Cells<'a>) -> R) -> R {
        let plain = |data, rows| Cells { data, validity: None, rows };
        match (self.data, self.validity) {
            (Data::Text(texts), None) => cpu::boosted(
                #[inline(always)]
                move || work(plain(Data::Text(texts), texts.len())),
            ),
            (Data::Int(ints), None) => cpu::boosted(
                #[inline(always)]
                move || work(plain(Data::Int(ints), ints.len())),
            ),
            (Data::Float(floats), None) => cpu::boosted(
                #[inline(always)]
                move || work(plain(Data::Float(floats), floats.len())),
            ),
            _ => cpu::boosted(
                #[inline(always)]
                move || work(*self),
            ),
        }
    }

    pub fn longest_text(&self) -> usize {
        match &self.data {
            Data::Text(texts) | Data::Mixed { texts, .. } => texts.lengths().max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn text_bytes(&self) -> usize {
        match &self.data {
            Data::Text(texts) | Data::Mixed { texts, .. } => texts.lengths().sum(),
            _ => 0,
        }
    }

    pub fn has_missing(&self) -> bool {
        matches!(self.data, Data::Mixed { kinds, .. } if kinds.contains(&(Kind::Missing as u8)))
    }

    /// The rows that are not null, in a column of one kind.
    pub fn rows_not_null(&self) -> Vec<usize> {
        self.validity.map_or_else(|| (0..self.rows).collect(), |bits| bits.true_idx_iter().collect())
    }

    pub(super) fn largest_buffer(&self) -> Buffer<u8> {
        match &self.data {
            Data::Text(texts) | Data::Mixed { texts, .. } => texts.largest_buffer(),
            _ => Buffer::default(),
        }
    }
}
