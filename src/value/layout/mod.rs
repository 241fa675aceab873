//! Date layouts, in Go's notation or strftime's, compiled once to read and write many values.

mod fixed;
mod read;
mod syntax;
mod write;

use std::ops::Range;
use std::sync::LazyLock;

use super::scan::Short;
use super::{Moment, Quick, TextOut};
use fixed::Fixed;
pub use fixed::Reading;

pub const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
    IsoYear,
    IsoWeek,
    /// Week 1 begins on the year's first Sunday.
    SundayWeek,
    MondayWeek,
    /// Monday is 1.
    IsoWeekday,
    /// Sunday is 0.
    Weekday,
}

impl Unit {
    const COUNT: usize = Unit::Weekday as usize + 1;

    fn width(self) -> usize {
        match self {
            Unit::Year | Unit::IsoYear => 4,
            Unit::DayOfYear => 3,
            Unit::IsoWeekday | Unit::Weekday => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pad {
    Zero,
    Space,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Element {
    Literal(char),
    Number(Unit, Pad),
    MonthName {
        long: bool,
    },
    WeekdayName {
        long: bool,
    },
    Meridiem {
        upper: bool,
    },
    /// A `trimmed` fraction loses its trailing zeros, and its mark too if nothing is left.
    Fraction {
        mark: Option<char>,
        digits: usize,
        trimmed: bool,
    },
    /// `parts` counts hours, minutes and seconds. With `zulu`, UTC is written `Z`.
    Offset {
        zulu: bool,
        colons: bool,
        parts: usize,
    },
    ZoneName,
    EpochSeconds,
}

#[derive(Clone, Debug)]
pub struct Layout {
    elements: Vec<Element>,
    fixed: Option<Fixed>,
}

/// Why text is not a layout.
#[derive(Debug, PartialEq, Eq)]
pub enum BadLayout {
    /// Nothing in it stands for a part of a date or time.
    NoElement,
    /// These bytes are no strftime code.
    UnknownCode(Range<usize>),
}

impl Layout {
    /// Text that holds `%` is strftime. Any other is a Go layout.
    pub fn new(text: &str) -> Result<Layout, BadLayout> {
        let elements = if text.contains('%') { syntax::strftime(text)? } else { syntax::go(text) };
        if elements.iter().all(|element| matches!(element, Element::Literal(_))) {
            return Err(BadLayout::NoElement);
        }
        Ok(Layout { fixed: Fixed::new(&elements), elements })
    }

    /// A layout that the program itself spells.
    pub fn known(text: &'static str) -> Layout {
        Layout::new(text).expect("the layout is valid")
    }

    /// Reads `text`, with spaces around it. A layout without a year gives the year 0, as in Go.
    #[inline(always)]
    pub fn parse(&self, text: &str) -> Option<Moment> {
        self.fixed
            .as_ref()
            .and_then(|fixed| fixed.parse(text.as_bytes()))
            .or_else(|| read::read(&self.elements, super::text::trim(text)))
    }

    /// Reads only text that has every digit of a numeric layout in its place.
    #[inline(always)]
    pub fn parse_fixed(&self, text: Short) -> Option<Reading> {
        let (window, length) = text.parts();
        self.fixed.as_ref()?.read(window, length)
    }

    /// Appends what the moment's own calendar and clock show.
    #[inline(always)]
    pub fn format(&self, moment: Moment, out: &mut String) {
        match self.fixed.as_ref().map(|fixed| fixed.format(moment.into())) {
            Some((window, length)) => out.put_some(window, length),
            None => write::write(&self.elements, moment, out),
        }
    }

    /// The same text, if the layout is numeric and has each digit in a fixed place. Only then is `read` called.
    #[inline(always)]
    pub fn format_fixed(&self, read: impl FnOnce() -> Option<Reading>) -> Option<Quick> {
        let (window, length) = self.fixed.as_ref()?.format(read()?);
        Some(match length {
            ..=12 => Quick::Tiny(bytemuck::cast::<_, [u128; 2]>(window)[0], length),
            _ => Quick::Ascii(bytemuck::cast(window), length),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotADate {
    /// Day and month could be either way round.
    Ambiguous,
    Other,
}

/// Reads a date or a timestamp in any of the spellings that need no `inputFormat`.
#[inline]
pub fn read_any(text: &str) -> Result<Moment, NotADate> {
    Moment::parse_iso(text).map_or_else(|| read_unusual(text.trim()), Ok)
}

fn read_unusual(text: &str) -> Result<Moment, NotADate> {
    static LAYOUTS: LazyLock<[Layout; 9]> = LazyLock::new(|| {
        [
            "01/02/2006",
            "01-02-06",
            "Mon, 02 Jan 2006 15:04:05 MST",
            "2 Jan 2006",
            "02 Jan 06 15:04 MST",
            "2006/01/02",
            "2006-01-02",
            "2006-01-02 15:04:05",
            "20060102",
        ]
        .map(Layout::known)
    });
    let first_fit = |among: Range<usize>| LAYOUTS[among].iter().find_map(|layout| layout.parse(text));
    // The leading digits and what ends them tell which layouts are worth trying.
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let found = match (digits, text.as_bytes().get(digits)) {
        (0, _) => first_fit(2..3),
        (1 | 2, Some(b' ')) => first_fit(3..5),
        (1 | 2, _) => {
            use chrono::Datelike;
            let moment = first_fit(0..2).ok_or(NotADate::Other)?;
            let date = write::date_of(moment);
            return if date.day() > 12 || date.day() == date.month() {
                Ok(moment)
            } else {
                Err(NotADate::Ambiguous)
            };
        }
        (4, _) => Moment::parse_iso(text).or_else(|| first_fit(5..8)),
        _ => first_fit(8..9),
    };
    found.ok_or(NotADate::Other)
}

/// Whether text begins with a day, a month's name and a year, as `05-Jan-24` and `Friday, January 5th 2024` do.
pub fn names_a_day(text: &str) -> bool {
    let among = |names: &[&str], word: &str| {
        let begins =
            |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        word.len() >= 3 && names.iter().any(begins)
    };
    let is_day = |word: &str| {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        digits.len() <= 2 && digits.parse().is_ok_and(|day: u8| (1..=31).contains(&day))
    };
    let words = text.split([' ', ',', '-', '/', '.']).filter(|word| !word.is_empty());
    let mut words = words.skip_while(|word| among(&WEEKDAYS, word));
    let Some(first) = words.next().filter(|first| is_day(first) || among(&MONTHS, first)) else {
        return false;
    };
    words.next().is_some_and(|second| if is_day(first) { among(&MONTHS, second) } else { is_day(second) })
        && words.next().is_some_and(|year| year.len() > 1 && year.bytes().take(2).all(|b| b.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(layout: &str, moment: Moment) -> String {
        let mut text = String::new();
        Layout::new(layout).unwrap().format(moment, &mut text);
        text
    }

    fn iso(moment: Moment) -> String {
        formatted("2006-01-02T15:04:05.999999999Z07:00", moment)
    }

    #[test]
    fn writes_every_element() {
        let moment = Moment::parse_iso("2024-03-04T17:06:07.25+05:30").unwrap();
        for (layout, text) in [
            ("Monday Mon January Jan 1 01 2 _2 02 __2 002", "Monday Mon March Mar 3 03 4  4 04  64 064"),
            ("06 _2006 15 3 03 4 04 5 05 PM pm", "24 _2024 17 5 05 6 06 7 07 PM pm"),
            (
                "05.000 05,999 Z07 Z0700 -07:00:00 -070000 MST",
                "07.250 07,25 +05 +0530 +05:30:00 +053000 +0530",
            ),
            ("Month of Janet: 2006", "Month of Janet: 2024"),
            ("%F %T%.3f %:z %%", "2024-03-04 17:06:07.250 +05:30 %"),
            ("%a %e %b %-m/%-d %I%P %f %j", "Mon  4 Mar 3/4 05pm 250000 064"),
            ("%G-W%V-%u %U %W %w %s", "2024-W10-1 09 10 1 1709552167"),
        ] {
            assert_eq!(formatted(layout, moment), text);
        }
    }

    #[test]
    fn reads_what_people_write() {
        for (layout, text, expected) in [
            ("02/01/2006", " 4/3/2024 ", Some("2024-03-04T00:00:00Z")),
            ("02-Jan-06", "04-MAR-69", Some("1969-03-04T00:00:00Z")),
            ("January 2, 2006 3:04 PM", "march  4, 2024 12:05 am", Some("2024-03-04T00:05:00Z")),
            ("2006-01-02 15:04:05", "2024-03-04 05:06:07.5", Some("2024-03-04T05:06:07.5Z")),
            ("15:04:05.02.01.2006", "05:06:07.04.03.2024", Some("2024-03-04T05:06:07Z")),
            ("2006-01-02 15:04 MST", "2024-03-04 05:06 PST", Some("2024-03-04T05:06:00-08:00")),
            ("2006-01-02 -0700 MST", "2024-03-04 +0530 IST", Some("2024-03-04T00:00:00+05:30")),
            ("%G-W%V-%u", "2020-W53-5", Some("2021-01-01T00:00:00Z")),
            ("%Y %U %a", "2024 09 Mon", Some("2024-03-04T00:00:00Z")),
            ("%s", "-1", Some("1969-12-31T23:59:59Z")),
            ("2006-01-02 15:04 MST", "2024-03-04 05:06 IST", None),
            ("20060102", "2024034", None),
            ("02/01/2006", "04/03/24", None),
            ("02/01/2006", "29/02/2023", None),
            ("02/01/2006", "01/01/0000", None),
            ("2006-002", "2023-366", None),
            ("15:04", "24:00", None),
        ] {
            let read = Layout::new(layout).unwrap().parse(text).map(iso);
            assert_eq!(read.as_deref(), expected, "{text} as {layout}");
        }
    }

    #[test]
    fn never_guesses_between_day_and_month() {
        assert_eq!(read_any("03/04/2024"), Err(NotADate::Ambiguous));
        assert_eq!(read_any("3-4-24"), Err(NotADate::Ambiguous));
        assert_eq!(read_any("04/04/2024").map(iso).as_deref(), Ok("2024-04-04T00:00:00Z"));
        assert_eq!(read_any("12/25/2024").map(iso).as_deref(), Ok("2024-12-25T00:00:00Z"));
    }

    #[test]
    fn knows_a_date_by_its_month() {
        for date in ["05-Jan-24", "Jan 5, 2024", "Fri, 05 Jan 2024 10:00:00 GMT", "SEPT. 1st 2024"] {
            assert!(names_a_day(date), "{date}");
        }
        for other in ["MAR-001", "May 5", "Marlow 5 2024", "5 May Street", "Mon"] {
            assert!(!names_a_day(other), "{other}");
        }
    }

    #[test]
    fn refuses_what_is_no_layout() {
        assert_eq!(Layout::new("YYYY-MM-DD").unwrap_err(), BadLayout::NoElement);
        assert_eq!(Layout::new("%Y-%é").unwrap_err(), BadLayout::UnknownCode(3..6));
    }

    #[test]
    fn the_fixed_path_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for text in ["02/01/2006", "20060102150405", "06-01-02 15:04", "2006-01", "%d.%m.%Y %H:%M:%S"] {
            let layout = Layout::new(text).unwrap();
            assert!(layout.fixed.is_some(), "{text}");
            for _ in 0..2000 {
                let moment =
                    Moment { seconds: random.i64(-62e9 as i64..253e9 as i64), nanos: 0, offset: None };
                let mut general = String::new();
                write::write(&layout.elements, moment, &mut general);
                assert_eq!(formatted(text, moment), general);
                let at = random.usize(..general.len());
                general.replace_range(at..=at, &random.char('/'..=':').to_string());
                assert_eq!(layout.parse(&general), read::read(&layout.elements, &general), "{general}");
            }
        }
    }
}
