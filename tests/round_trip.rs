//! Random tables go from JSON Lines through each file format and back, and keep all that the format can hold.

mod support;

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use fastrand::Rng;
use jiter::{Jiter, Peek};
use support::Folder;

const TABLES: u64 = 25;

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "plain", "00501", "1.10", "12e3", "-0", "+49", "NA", "null", "~", "no", "TRUE", ".inf", "12:30",
    "2024-03-04", "=1+1", "@x", "- ", "#", " #", ": ", ",", ";", "|", "\t", "\n", "\r\n", "\r", "\"", "'", "\\",
    "<a>", "&amp;", "]]>", "*a", "&a", "{}", "[1]", "---", "sep=", "_x0020_", "é", "日本", "🙂", "\u{a0}", "\u{85}",
    "\u{2028}", "\u{feff}", "\u{7f}",
];
/// XML cannot hold these.
const CONTROLS: &[&str] = &["\0", "\u{1}", "\u{1b}", "\u{ffff}"];
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "-7", "1.10", "0.1", "-2.50", "1e3", "1.5E-7", "9007199254740993", "-9223372036854775808",
    "89440000000000000011", "0.1234567890123456789", "1e300", "123456789012345678901234567890123456789012",
];

#[derive(Clone, Debug, PartialEq)]
enum Cell {
    Missing,
    Null,
    Text(String),
    Number(String),
    Bool(bool),
    /// Compact JSON.
    Nested(String),
}

type Row = BTreeMap<String, Cell>;

impl Cell {
    fn text(&self) -> String {
        match self {
            Cell::Missing | Cell::Null => String::new(),
            Cell::Text(text) | Cell::Number(text) | Cell::Nested(text) => text.clone(),
            Cell::Bool(flag) => flag.to_string(),
        }
    }

    fn json(&self) -> String {
        match self {
            Cell::Missing | Cell::Null => "null".to_owned(),
            Cell::Text(text) => quoted(text),
            other => other.text(),
        }
    }

    fn is_null(&self) -> bool {
        matches!(self, Cell::Missing | Cell::Null)
    }

    fn is_text_of(&self, other: &Cell) -> bool {
        *self == Cell::Text(other.text())
    }

    /// The same, but for the spelling of a number.
    fn has_value_of(&self, other: &Cell) -> bool {
        match (self, other) {
            (Cell::Number(a), Cell::Number(b)) => {
                a.parse::<BigDecimal>().unwrap() == b.parse::<BigDecimal>().unwrap()
            }
            _ => self == other,
        }
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

struct Generator {
    random: Rng,
    /// XML has neither control characters nor a way to tell a list of one from its item.
    for_xml: bool,
}

impl Generator {
    fn text(&mut self) -> String {
        let part = |_| {
            let parts = if !self.for_xml && self.random.u8(..20) == 0 { CONTROLS } else { TEXTS };
            parts[self.random.usize(..parts.len())]
        };
        [(); 3].map(part)[..self.random.usize(1..=3)].concat()
    }

    fn cell(&mut self, kind: u8, depth: usize) -> Cell {
        let part = |generator: &mut Self| {
            let kind = generator.random.u8(..if depth < 3 { 7 } else { 5 });
            generator.cell(kind, depth + 1).json()
        };
        match kind {
            0 => Cell::Null,
            1 => Cell::Number(self.random.i32(..).to_string()),
            2 => Cell::Number(NUMBERS[self.random.usize(..NUMBERS.len())].to_owned()),
            3 => Cell::Bool(self.random.bool()),
            5 if !self.for_xml => {
                let items: Vec<_> = (0..self.random.usize(..4)).map(|_| part(self)).collect();
                Cell::Nested(format!("[{}]", items.join(",")))
            }
            6 if !self.for_xml => {
                let members: BTreeMap<_, _> =
                    (0..self.random.usize(..4)).map(|_| (self.text(), part(self))).collect();
                let members: Vec<_> =
                    members.iter().map(|(key, value)| format!("{}:{value}", quoted(key))).collect();
                Cell::Nested(format!("{{{}}}", members.join(",")))
            }
            _ => Cell::Text(self.text()),
        }
    }

    /// Every row has an `id`, since tables pass over blank rows.
    fn table(&mut self) -> Vec<Row> {
        let row = |id: usize| Row::from([("id".to_owned(), Cell::Number(id.to_string()))]);
        let mut rows: Vec<_> = (0..self.random.usize(1..12)).map(row).collect();
        for column in 0..self.random.usize(1..6) {
            // Tables trim their names.
            let name = format!(
                "{}{column}",
                self.text().trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
            );
            let (usual, is_mixed) = (self.random.u8(..7), self.random.u8(..3) == 0);
            for row in &mut rows {
                let kind = if is_mixed { self.random.u8(..7) } else { usual };
                let cell = match self.random.u8(..12) {
                    0 => Cell::Missing,
                    1 => Cell::Null,
                    _ => self.cell(kind, 0),
                };
                row.insert(name.clone(), cell);
            }
        }
        rows
    }
}

fn json_line(row: &Row) -> String {
    let members = row.iter().filter(|(_, cell)| **cell != Cell::Missing);
    let members: Vec<_> = members.map(|(name, cell)| format!("{}:{}", quoted(name), cell.json())).collect();
    format!("{{{}}}\n", members.join(","))
}

/// Not with `serde_json`, which would round the numbers.
fn parse_line(line: &str) -> Row {
    let (mut parser, mut row) = (Jiter::new(line.as_bytes()), Row::new());
    let mut key = parser.next_object().unwrap().map(str::to_owned);
    while let Some(name) = key {
        let (peek, start) = (parser.peek().unwrap(), parser.current_index());
        parser.known_skip(peek).unwrap();
        let written = &line[start..parser.current_index()];
        let cell = match peek {
            Peek::Null => Cell::Null,
            Peek::String => Cell::Text(serde_json::from_str(written).unwrap()),
            Peek::True | Peek::False => Cell::Bool(peek == Peek::True),
            Peek::Array | Peek::Object => Cell::Nested(written.to_owned()),
            _ => Cell::Number(written.to_owned()),
        };
        row.insert(name, cell);
        key = parser.next_key().unwrap().map(str::to_owned);
    }
    row
}

/// `is_kept` is shown a cell as it was, as it came back, and all of its column as that was.
fn round_trips(extension: &str, is_kept: impl Fn(&Cell, &Cell, &[&Cell]) -> bool) {
    let folder = Folder::new();
    for seed in 0..TABLES {
        let table = Generator { random: Rng::with_seed(seed), for_xml: extension == "xml" }.table();
        let input: String = table.iter().map(json_line).collect();
        folder.write("in.ndjson", &input);
        for paths in [format!("in.ndjson middle.{extension}"), format!("middle.{extension} out.ndjson")] {
            let ran = folder.run(&format!("convert {paths}"));
            assert_eq!(ran.status, Some(0), "seed {seed}: {}\n{input}", ran.stderr);
        }
        let output = folder.read("out.ndjson");
        let returned: Vec<_> = output.lines().map(parse_line).collect();
        assert_eq!(returned.len(), table.len(), "seed {seed}:\n{input}\n{output}");
        for (before, mut after) in table.iter().zip(returned) {
            for (name, was) in before {
                let column: Vec<_> = table.iter().map(|row| &row[name]).collect();
                let is = after.remove(name).unwrap_or(Cell::Missing);
                // A field that no record has is not known at all.
                let is_unknown = is == Cell::Missing && column.iter().all(|cell| **cell == Cell::Missing);
                let is_null_attribute =
                    extension == "xml" && name.contains('@') && was.is_null() && is.is_null();
                assert!(
                    is_unknown || is_null_attribute || is_kept(was, &is, &column),
                    "seed {seed}, {name:?}: {was:?} became {is:?}"
                );
            }
            assert!(after.is_empty(), "seed {seed}: {after:?} came from nowhere");
        }
    }
}

#[test]
fn json_keeps_everything() {
    for extension in ["json", "ndjson.gz"] {
        round_trips(extension, |was, is, _| was == is);
    }
}

#[test]
fn yaml_keeps_everything() {
    round_trips("yaml", |was, is, _| was == is);
}

#[test]
fn csv_keeps_the_text_form() {
    for extension in ["csv", "tsv.zst"] {
        round_trips(extension, |was, is, _| is.is_text_of(was));
    }
}

#[test]
fn xml_keeps_nulls_and_the_text_form() {
    round_trips("xml", |was, is, _| if was.is_null() { was == is } else { is.is_text_of(was) });
}

#[test]
fn xlsx_keeps_the_kinds_that_a_cell_has() {
    round_trips("xlsx", |was, is, _| match was {
        _ if was.text().is_empty() => *is == Cell::Null || is == was,
        Cell::Number(digits) if digits.len() > 15 || digits.contains(['e', 'E']) => {
            is.has_value_of(was) || is.is_text_of(was)
        }
        Cell::Nested(_) => is.is_text_of(was),
        _ => is.has_value_of(was),
    });
}

#[test]
fn parquet_and_arrow_keep_the_kind_that_a_whole_column_has() {
    for extension in ["parquet", "arrow"] {
        round_trips(extension, |was, is, column| {
            let same_kind =
                |cell: &&Cell| cell.is_null() || std::mem::discriminant(*cell) == std::mem::discriminant(was);
            let is_long = |cell: &&Cell| cell.text().len() > 19 || cell.text() == "1e300";
            match was {
                _ if was.is_null() => *is == Cell::Null,
                _ if matches!(was, Cell::Nested(_)) || !column.iter().all(same_kind) => is.is_text_of(was),
                // Together these may need more than the 38 digits of a decimal.
                Cell::Number(_) if column.iter().any(is_long) => is.has_value_of(was) || is.is_text_of(was),
                _ => is.has_value_of(was),
            }
        });
    }
}
