//! What a cell's number format says about the meaning of its number.

use std::collections::HashMap;

/// The format of the cell that marks a row of empty values as a record. It shows text as it is.
pub const RECORD_MARK: &str = "\"\"@";

#[derive(Clone, Debug, PartialEq)]
pub enum Style {
    Plain,
    /// A date, a time of day, or both.
    Moment {
        has_date: bool,
        has_time: bool,
        is_1904: bool,
    },
    /// Hours that run on past 24, as in `[h]:mm`.
    Duration,
    /// A code such as `00000` or `000-00-0000`. Each `None` is the place of a digit.
    Code(Vec<Option<char>>),
    /// See [`RECORD_MARK`].
    RecordMark,
}

/// A workbook's cell formats, in the order in which cells count them.
#[derive(Default)]
pub struct Formats {
    /// The number format of each.
    pub ids: Vec<u32>,
    /// The number formats that the workbook defines.
    pub codes: HashMap<u32, String>,
}

impl Formats {
    pub fn styles(&self, is_1904: bool) -> Styles {
        let mut styles = Styles { distinct: Vec::new(), positions: Vec::with_capacity(self.ids.len()) };
        let mut known = HashMap::new();
        for id in &self.ids {
            styles.positions.push(*known.entry(id).or_insert_with(|| {
                let code = self.codes.get(id).map_or_else(|| built_in(*id), String::as_str);
                styles.distinct.push(Style::of(code, is_1904));
                styles.distinct.len() as u32 - 1
            }));
        }
        styles
    }
}

#[derive(Default)]
pub struct Styles {
    distinct: Vec<Style>,
    positions: Vec<u32>,
}

impl Styles {
    #[inline(always)]
    pub fn get(&self, format: usize) -> &Style {
        self.positions.get(format).map_or(&Style::Plain, |at| &self.distinct[*at as usize])
    }
}

/// A code with the meaning of a format that workbooks use without defining it.
pub fn built_in(id: u32) -> &'static str {
    match id {
        14..=17 | 27..=31 | 36 | 50..=54 | 57 | 58 | 71..=74 | 81 => "d",
        18..=21 | 32..=35 | 45 | 47 | 55 | 56 | 75 | 76 | 78 | 80 => "h",
        22 | 77 => "d h",
        46 | 79 => "[h]",
        _ => "",
    }
}

impl Style {
    fn of(code: &str, is_1904: bool) -> Style {
        // Excel takes no longer code.
        let Section { signs, shown, elapsed } = Section::first(code.chars().take(255));
        let signs = signs.replace("general", "").replace("e+", "#").replace("e-", "#");
        let has_time = signs.contains(['h', 's']);
        let has_date =
            signs.contains(['d', 'y', 'e']) || signs.contains("aaa") || (signs.contains('m') && !has_time);
        let digits = shown.iter().filter(|place| place.is_none()).count();
        if code == RECORD_MARK {
            Style::RecordMark
        } else if elapsed {
            Style::Duration
        } else if (has_date || has_time) && !signs.contains(['#', '?']) && !signs.starts_with('0') {
            Style::Moment { has_date, has_time, is_1904 }
        } else if digits > 1
            && shown.last() == Some(&None)
            && signs.chars().all(|sign| "0-() ".contains(sign))
        {
            Style::Code(shown)
        } else {
            Style::Plain
        }
    }
}

/// The part of a format code that applies to positive numbers.
#[derive(Default)]
struct Section {
    /// What is not quoted, escaped or in brackets, in lower case.
    signs: String,
    /// What a cell shows, with `None` for each `0`.
    shown: Vec<Option<char>>,
    elapsed: bool,
}

impl Section {
    fn first(mut code: impl Iterator<Item = char>) -> Self {
        let mut section = Section::default();
        while let Some(sign) = code.next() {
            match sign {
                ';' => break,
                '"' => section.shown.extend(code.by_ref().take_while(|c| *c != '"').map(Some)),
                '\\' => section.shown.extend(code.next().map(Some)),
                // These only add space.
                '_' | '*' => drop(code.next()),
                '[' => {
                    let inner = code.by_ref().take_while(|c| *c != ']').collect::<String>().to_lowercase();
                    section.elapsed |= !inner.is_empty() && inner.chars().all(|c| "hms".contains(c));
                    // A condition or a currency makes it more than a code; a colour does not.
                    if inner.starts_with(['<', '>', '=', '$']) {
                        section.signs.push('[');
                    }
                }
                _ => {
                    section.signs.push(sign.to_ascii_lowercase());
                    section.shown.push(Some(sign).filter(|sign| *sign != '0'));
                }
            }
        }
        section
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_what_a_format_means() {
        let moment = |has_date, has_time| Style::Moment { has_date, has_time, is_1904: false };
        for (codes, style) in [
            (
                &[
                    "General",
                    "0",
                    "0.00E+00",
                    "#,##0 \"days\"",
                    "[Red]0.0",
                    "0%",
                    "00\\ \\h",
                    "@",
                    "0.00 USD",
                ][..],
                Style::Plain,
            ),
            (
                &["DD.MM.YYYY", "mmm", "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "yyyy\"h\";@"],
                moment(true, false),
            ),
            (&["h:mm AM/PM", "mm:ss.000", "[$-409]h:mm:ss;@"], moment(false, true)),
            (&["yyyy-mm-dd hh:mm"], moment(true, true)),
            (&["[h]:mm", "[SS]"], Style::Duration),
            (&["00\\-0", "00-0", "[Blue]00\"-\"0;0"], Style::Code(vec![None, None, Some('-'), None])),
        ] {
            codes.iter().for_each(|code| assert_eq!(Style::of(code, false), style, "{code}"));
        }
    }
}
