//! Reads the values of a column that a [`Builder`](super::Builder) made.

use polars::prelude::Column;
use polars_arrow::array::{Array, BooleanArray, PrimitiveArray, StructArray, Utf8ViewArray};
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;

use super::scan::{Lanes, Short};
use super::views::{Inline, ViewReader};
use super::{DecimalSeparator, Kind, Number, Value};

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
            Data::Mixed { kinds, texts, .. }
                if kinds[row] == Kind::Text as u8 || kinds[row] == Kind::Number as u8 =>
            {
                Some((texts.short(row)?, kinds[row] == Kind::Text as u8))
            }
            _ => None,
        }
    }

    /// The units and the scale of a row that spells a short and plain number.
    #[inline(always)]
    pub fn small_number(&self, row: usize, separator: DecimalSeparator) -> Option<(i64, u32)> {
        let (text, separator) = match self.get(row) {
            Value::Text(text) => (text, separator),
            Value::Number(text) => (text, DecimalSeparator::Point),
            Value::Int(int) => return Some((int, 0)),
            _ => return None,
        };
        Number::parse_small(text, separator)
    }

    /// The column, if it is all very short text with no byte that `class` marks. Writers then need not look at it.
    #[inline(always)]
    pub fn inline_without(&self, class: impl Fn(Lanes) -> Lanes) -> Option<Inline<'a>> {
        match (&self.data, self.validity) {
            (Data::Text(texts), None) => texts.inline_without(class),
            _ => None,
        }
    }

    /// The value as a number that only an equal value of this column has, if it fits into one.
    #[inline(always)]
    pub fn compact(&self, row: usize) -> Option<u128> {
        match &self.data {
            _ if self.validity.is_some_and(|bits| !bits.get_bit(row)) => None,
            Data::Text(texts) => Some(texts.bits(row)).filter(|bits| *bits as u32 <= 12),
            Data::Int(ints) => Some(ints[row] as u128),
            Data::Date(days) => Some(days[row] as u128),
            _ => None,
        }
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

    pub fn longest_text(&self) -> usize {
        match &self.data {
            Data::Text(texts) | Data::Mixed { texts, .. } => texts.longest(),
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
