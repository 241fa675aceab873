//! The two notations of a layout, read into one list of elements.

use super::Element::{self, *};
use super::Unit::*;
use super::{BadLayout, Pad};

/// Longer spellings stand before those that they begin with.
const GO_ELEMENTS: [(&str, Element); 23] = [
    ("January", MonthName { long: true }),
    ("Jan", MonthName { long: false }),
    ("Monday", WeekdayName { long: true }),
    ("Mon", WeekdayName { long: false }),
    ("MST", ZoneName),
    ("PM", Meridiem { upper: true }),
    ("pm", Meridiem { upper: false }),
    ("2006", Number(Year, Pad::Zero)),
    ("002", Number(DayOfYear, Pad::Zero)),
    ("__2", Number(DayOfYear, Pad::Space)),
    ("_2", Number(Day, Pad::Space)),
    ("01", Number(Month, Pad::Zero)),
    ("02", Number(Day, Pad::Zero)),
    ("03", Number(Hour12, Pad::Zero)),
    ("04", Number(Minute, Pad::Zero)),
    ("05", Number(Second, Pad::Zero)),
    ("06", Number(ShortYear, Pad::Zero)),
    ("15", Number(Hour, Pad::Zero)),
    ("1", Number(Month, Pad::None)),
    ("2", Number(Day, Pad::None)),
    ("3", Number(Hour12, Pad::None)),
    ("4", Number(Minute, Pad::None)),
    ("5", Number(Second, Pad::None)),
];

pub fn go(mut text: &str) -> Vec<Element> {
    let mut elements = Vec::new();
    while let Some(first) = text.chars().next() {
        let (length, element) = go_element(first, text).unwrap_or((first.len_utf8(), Literal(first)));
        elements.push(element);
        text = &text[length..];
    }
    elements
}

/// The element at the start of `text`, and its length.
fn go_element(first: char, text: &str) -> Option<(usize, Element)> {
    let rest = &text[first.len_utf8()..];
    match first {
        '_' if rest.starts_with("2006") => None,
        '-' | 'Z' => {
            let forms = [("070000", 3), ("07:00:00", 3), ("0700", 2), ("07:00", 2), ("07", 1)];
            let (form, parts) = forms.into_iter().find(|(form, _)| rest.starts_with(form))?;
            Some((1 + form.len(), Offset { zulu: first == 'Z', colons: form.contains(':'), parts }))
        }
        '.' | ',' => {
            let digit = rest.chars().next().filter(|digit| matches!(digit, '0' | '9'))?;
            let after = rest.trim_start_matches(digit);
            let digits = rest.len() - after.len();
            let fraction = Fraction { mark: Some(first), digits: digits.min(9), trimmed: digit == '9' };
            (!after.starts_with(|c: char| c.is_ascii_digit())).then_some((1 + digits, fraction))
        }
        _ => {
            let (spelling, element) = GO_ELEMENTS.iter().find(|(spelling, _)| text.starts_with(spelling))?;
            // `Month` and `Janet` are words.
            let word =
                matches!(*spelling, "Jan" | "Mon") && text[3..].starts_with(|c: char| c.is_ascii_lowercase());
            (!word).then_some((spelling.len(), *element))
        }
    }
}

pub fn strftime(text: &str) -> Result<Vec<Element>, BadLayout> {
    let mut elements = Vec::new();
    let mut chars = text.char_indices();
    while let Some((start, first)) = chars.next() {
        if first != '%' {
            elements.push(Literal(first));
            continue;
        }
        let is_flag = |c: char| c.is_ascii_digit() || "-_.:".contains(c);
        let (at, code) =
            chars.find(|(_, c)| !is_flag(*c)).ok_or(BadLayout::UnknownCode(start..text.len()))?;
        let flags = &text[start + 1..at];
        match shorthand(code).filter(|_| flags.is_empty()) {
            Some(longhand) => elements.extend(strftime(longhand)?),
            None => elements.push(
                strftime_element(flags, code).ok_or(BadLayout::UnknownCode(start..at + code.len_utf8()))?,
            ),
        }
    }
    Ok(elements)
}

fn shorthand(code: char) -> Option<&'static str> {
    Some(match code {
        'F' => "%Y-%m-%d",
        'D' | 'x' => "%m/%d/%y",
        'T' | 'X' => "%H:%M:%S",
        'R' => "%H:%M",
        'r' => "%I:%M:%S %p",
        'c' => "%a %b %e %H:%M:%S %Y",
        '+' => "%Y-%m-%dT%H:%M:%S%.f%:z",
        'n' => "\n",
        't' => "\t",
        _ => return None,
    })
}

fn strftime_element(flags: &str, code: char) -> Option<Element> {
    Some(match (flags, code) {
        ("", '%') => Literal('%'),
        ("", 'b' | 'h' | 'B') => MonthName { long: code == 'B' },
        ("", 'a' | 'A') => WeekdayName { long: code == 'A' },
        ("", 'p' | 'P') => Meridiem { upper: code == 'p' },
        ("" | ":", 'z') => Offset { zulu: false, colons: flags == ":", parts: 2 },
        ("", 'Z') => ZoneName,
        ("", 's') => EpochSeconds,
        ("", 'f') => Fraction { mark: None, digits: 6, trimmed: false },
        (".", 'f') => Fraction { mark: Some('.'), digits: 9, trimmed: true },
        (_, 'f') => {
            let digits = flags.trim_prefix('.').parse().ok().filter(|n| (1..=9).contains(n))?;
            Fraction { mark: flags.starts_with('.').then_some('.'), digits, trimmed: false }
        }
        _ => {
            let unit = match code {
                'Y' => Year,
                'y' => ShortYear,
                'm' => Month,
                'd' | 'e' => Day,
                'j' => DayOfYear,
                'H' | 'k' => Hour,
                'I' | 'l' => Hour12,
                'M' => Minute,
                'S' => Second,
                'G' => IsoYear,
                'V' => IsoWeek,
                'U' => SundayWeek,
                'W' => MondayWeek,
                'u' => IsoWeekday,
                'w' => Weekday,
                _ => return None,
            };
            let pad = match (flags, code) {
                ("_", _) | ("", 'e' | 'k' | 'l') => Pad::Space,
                ("" | "0", _) => Pad::Zero,
                ("-", _) => Pad::None,
                _ => return None,
            };
            Number(unit, pad)
        }
    })
}
