//! The least and greatest values of a column in a row group, by which readers skip what they need not read.

use polars_arrow::array::{Array, BooleanArray, PrimitiveArray};
use polars_arrow::types::NativeType;

/// Longer text is not worth its place in the footer.
const LONGEST_BOUND: usize = 256;

/// Both bounds of a column are of one variant.
#[derive(Clone, PartialEq, PartialOrd)]
enum Bound {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Decimal(i128),
    Float(f64),
    Text(Vec<u8>),
}

#[derive(Default)]
pub struct Statistics {
    nulls: usize,
    bounds: Option<(Bound, Bound)>,
    /// Some value, such as NaN, lies outside `bounds`.
    unbounded: bool,
}

impl Statistics {
    pub fn of_array(array: &dyn Array) -> Self {
        let floats = array.as_any().downcast_ref::<PrimitiveArray<f64>>();
        let flags = array.as_any().downcast_ref::<BooleanArray>();
        let bounds = (bounds(array, Bound::Int64))
            .or_else(|| bounds(array, Bound::Int32))
            .or_else(|| bounds(array, Bound::Float))
            .or_else(|| bounds(array, Bound::Decimal))
            .or_else(|| extremes(flags?.iter().flatten(), Bound::Bool));
        let unbounded =
            floats.is_some_and(|floats| floats.values().iter().fold(false, |nan, f| nan | f.is_nan()));
        Statistics { nulls: array.null_count(), bounds, unbounded }
    }

    /// The distance between the bounds of whole numbers.
    pub fn spread(&self) -> Option<u64> {
        match self.bounds {
            Some((Bound::Int32(least), Bound::Int32(most))) => Some(most.abs_diff(least).into()),
            Some((Bound::Int64(least), Bound::Int64(most))) => Some(most.abs_diff(least)),
            _ => None,
        }
    }

    pub fn merge(&mut self, other: Statistics) {
        self.nulls += other.nulls;
        self.unbounded |= other.unbounded;
        let all = self.bounds.take().into_iter().chain(other.bounds).flat_map(<[Bound; 2]>::from);
        self.bounds = extremes(all, |bound| bound);
    }

    pub fn into_footer(self) -> polars_parquet_format::Statistics {
        // The format wants a zero to be the negative one below, and the positive one above.
        let bytes = |bound: Bound, zero: f64| match bound {
            Bound::Bool(flag) => vec![flag.into()],
            Bound::Int32(int) => int.to_le_bytes().into(),
            Bound::Int64(int) => int.to_le_bytes().into(),
            Bound::Decimal(units) => units.to_be_bytes().into(),
            Bound::Float(float) => (if float == 0.0 { zero } else { float }).to_le_bytes().into(),
            Bound::Text(text) => text,
        };
        let (min_value, max_value) = (self.bounds.filter(|_| !self.unbounded))
            .map(|(least, most)| (bytes(least, -0.0), bytes(most, 0.0)))
            .filter(|(least, most)| least.len().max(most.len()) <= LONGEST_BOUND)
            .unzip();
        polars_parquet_format::Statistics::new(
            None,
            None,
            self.nulls as i64,
            None,
            max_value,
            min_value,
            None,
            None,
        )
    }
}

/// The least and the greatest of some texts, each after its first eight bytes as a number. Those settle
/// nearly every comparison.
pub struct TextBounds<'a> {
    least: (u64, &'a str),
    most: (u64, &'a str),
}

impl Default for TextBounds<'_> {
    /// They cross until there is a text.
    fn default() -> Self {
        TextBounds { least: (u64::MAX, ""), most: (0, "") }
    }
}

impl<'a> TextBounds<'a> {
    #[inline(always)]
    pub fn add(&mut self, text: &'a str) {
        let start = match text.as_bytes().first_chunk() {
            Some(start) => u64::from_be_bytes(*start),
            None => text.bytes().zip((0..8).rev()).map(|(byte, at)| u64::from(byte) << (8 * at)).sum(),
        };
        if start <= self.least.0 || start >= self.most.0 {
            (self.least, self.most) = (self.least.min((start, text)), self.most.max((start, text)));
        }
    }

    pub fn into_statistics(self, nulls: usize) -> Statistics {
        let bound = |(_, text): (u64, &str)| Bound::Text(text.bytes().take(LONGEST_BOUND + 1).collect());
        let bounds = (self.least <= self.most).then(|| (bound(self.least), bound(self.most)));
        Statistics { nulls, bounds, unbounded: false }
    }
}

fn bounds<T: NativeType + PartialOrd>(array: &dyn Array, bound: fn(T) -> Bound) -> Option<(Bound, Bound)> {
    let array = array.as_any().downcast_ref::<PrimitiveArray<T>>()?;
    match array.validity() {
        None => extremes(array.values().iter().copied(), bound),
        Some(_) => extremes(array.non_null_values_iter(), bound),
    }
}

fn extremes<T: PartialOrd + Clone>(
    mut values: impl Iterator<Item = T>,
    bound: impl Fn(T) -> Bound,
) -> Option<(Bound, Bound)> {
    let mut least = values.next()?;
    let mut most = least.clone();
    for value in values {
        if value < least {
            least = value;
        } else if value > most {
            most = value;
        }
    }
    Some((bound(least), bound(most)))
}
