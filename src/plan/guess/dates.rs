//! Whether a field's values are dates, and in which layout.

use std::sync::LazyLock;

use super::{Conversion, Doubt, Verdict};
use crate::value::layout::Layout;
use crate::value::{Moment, Value};

/// These come in pairs: day first, then month first.
#[rustfmt::skip]
const TWO_WAY: [&str; 12] = [
    "02/01/2006", "01/02/2006", "02.01.2006", "01.02.2006", "02-01-2006", "01-02-2006",
    "02/01/06", "01/02/06", "02.01.06", "01.02.06", "02-01-06", "01-02-06",
];
#[rustfmt::skip]
const ONE_WAY: [&str; 10] = [
    "2006-01-02", "2006/01/02", "2 Jan 2006", "2 January 2006", "02-Jan-2006", "02-Jan-06",
    "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 02 Jan 2006",
];
const CLOCKS: [&str; 5] = ["", " 15:04", " 15:04:05", " 3:04 PM", " 3:04:05 PM"];

/// The seconds that 64 bits of nanoseconds span, on either side of 1970.
const NANOSECOND_SPAN: u64 = 9_180_000_000;

struct Known {
    text: String,
    layout: Layout,
    two_way: bool,
}

static LAYOUTS: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let dates = || TWO_WAY.map(|date| (date, true)).into_iter().chain(ONE_WAY.map(|date| (date, false)));
    let texts =
        CLOCKS.iter().flat_map(|clock| dates().map(move |(date, two)| (format!("{date}{clock}"), two)));
    texts
        .chain([("Mon, 02 Jan 2006 15:04:05 MST".to_owned(), false)])
        .filter_map(|(text, two_way)| Some(Known { layout: Layout::new(&text).ok()?, text, two_way }))
        .collect()
});

/// A way to write dates: ISO 8601, or one of the layouts above.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spelling(Option<usize>);

impl Spelling {
    /// The `inputFormat` that it needs.
    pub fn layout(self) -> Option<&'static str> {
        self.0.map(|index| LAYOUTS[index].text.as_str())
    }

    pub fn has_clock(self) -> bool {
        self.layout().is_none_or(|layout| layout.contains(':'))
    }

    #[inline]
    pub(super) fn read(self, value: Value) -> Option<Moment> {
        match (value, self.0) {
            (Value::Text(text), Some(index)) => LAYOUTS[index].layout.parse(text),
            _ => value.moment(),
        }
    }
}

#[derive(Clone)]
pub struct Dates {
    /// The spellings that have fit so far: ISO in the lowest bit, and then `LAYOUTS`.
    fitting: u128,
    clock: bool,
    zoned: bool,
    unzoned: bool,
    offset: bool,
    nanos: bool,
    distant: bool,
}

impl Default for Dates {
    fn default() -> Self {
        let fitting = (1 << (LAYOUTS.len() + 1)) - 1;
        Dates {
            fitting,
            clock: false,
            zoned: false,
            unzoned: false,
            offset: false,
            nanos: false,
            distant: false,
        }
    }
}

fn spellings(mut bits: u128) -> impl Iterator<Item = (u128, Spelling)> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some((1 << place, Spelling((place as usize).checked_sub(1))))
    })
}

impl Dates {
    #[inline]
    pub fn observe(&mut self, value: Value) {
        for (bit, spelling) in spellings(self.fitting) {
            let Some(moment) = spelling.read(value) else {
                self.fitting &= !bit;
                continue;
            };
            self.clock |= value.ready_text().is_some_and(|text| text.contains(':'));
            self.zoned |= moment.offset.is_some();
            self.unzoned |= moment.offset.is_none();
            self.offset |= moment.offset.is_some_and(|offset| offset != 0);
            self.nanos |= moment.nanos % 1000 != 0;
            self.distant |= moment.seconds.unsigned_abs() > NANOSECOND_SPAN;
        }
    }

    pub fn merge(&mut self, other: &Dates) {
        self.fitting &= other.fitting;
        self.clock |= other.clock;
        self.zoned |= other.zoned;
        self.unzoned |= other.unzoned;
        self.offset |= other.offset;
        self.nanos |= other.nanos;
        self.distant |= other.distant;
    }

    pub fn verdict(&self) -> Verdict {
        let mut fitting = spellings(self.fitting).map(|(_, spelling)| spelling);
        let spelling = fitting.next().ok_or(None)?;
        let two_way = spelling.0.is_some_and(|index| LAYOUTS[index].two_way);
        match fitting.next() {
            Some(other) if two_way => Err(Some(Doubt::DayOrMonth(spelling, other))),
            _ if spelling.layout().is_some_and(|layout| !layout.contains("2006")) => {
                Err(Some(Doubt::Century(spelling)))
            }
            _ if (self.zoned && self.unzoned) || (self.nanos && self.distant) => Err(None),
            _ if self.offset => Err(Some(Doubt::Offset(spelling))),
            _ if self.clock => Ok(Conversion::Timestamp { spelling, zoned: self.zoned, nanos: self.nanos }),
            _ => Ok(Conversion::Date(spelling)),
        }
    }
}
