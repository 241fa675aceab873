//! Works out a CSV file's delimiter, padding and header from its first rows.

use anyhow::Result;

use super::tokenize::{self, Dialect, Form};
use crate::format::blocks::{BlockReader, count_lines};
use crate::format::options::SourceOptions;
use crate::format::table::{self, ROWS_SEARCHED, SampleRow, Table};
use crate::limits;

pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// With rows so long that this much holds only a few, those few are the sample.
const SAMPLE_BYTES: usize = 1 << 20;

pub struct Layout {
    pub dialect: Dialect,
    pub table: Table,
    pub sample: Vec<SampleRow>,
    /// The bytes of a `sep=` line, and of all up to the first record.
    pub directive_bytes: usize,
    pub heading_bytes: usize,
}

/// The first rows as one dialect reads them.
struct Reading {
    dialect: Dialect,
    rows: Vec<SampleRow>,
    /// Where each of `rows` lies in the text.
    spans: Vec<std::ops::Range<usize>>,
    /// Which of `rows` is the header, if there are any.
    header: Option<usize>,
}

pub fn layout(
    reader: &mut BlockReader,
    options: &SourceOptions,
    named: &[String],
    tabs: bool,
) -> Result<Layout> {
    let usual = if tabs { '\t' } else { ',' };
    let mut directive = None;
    let found = reader.search(1 << 13, |bytes, whole| {
        // Bytes that are not text keep their place here. They are reported when their block is read.
        let text: String =
            bytes.utf8_chunks().flat_map(|part| [part.valid(), &"???"[..part.invalid().len()]]).collect();
        directive = separator_directive(&text);
        let candidates = match options.delimiter.or(directive.map(|(delimiter, _)| delimiter)) {
            Some(delimiter) => vec![delimiter],
            None => [usual]
                .into_iter()
                .chain(DELIMITERS.into_iter().filter(|c| *c != usual && text.contains(*c)))
                .collect(),
        };
        let read = |delimiter| {
            let dialect =
                Dialect { comment: options.comment_char.map(String::from), ..Dialect::new(delimiter) };
            Reading::of(&text, whole, directive.map_or(0, |(_, length)| length), dialect, options, named)
        };
        let mut readings: Vec<_> = candidates.into_iter().map(read).collect();
        // Of equals, `max_by_key` gives the last.
        let best = (0..readings.len()).rev().max_by_key(|at| readings[*at].fit(&readings, named, usual))?;
        let best = readings.swap_remove(best);
        let enough = if bytes.len() >= SAMPLE_BYTES { 1 } else { ROWS_SEARCHED };
        (whole || best.rows.len() >= enough)
            .then(|| best.with_padding(&text, whole, directive, options, named))
    })?;
    let Reading { dialect, mut rows, spans, .. } = found.expect("the whole file is always enough");
    if options.header_row == Some(0) {
        cut_to_commonest_width(&mut rows);
    }
    let table = table::find(&reader.place, &rows, options, named)?;
    let directive_bytes = directive.map_or(0, |(_, length)| length);
    let header = rows.iter().position(|row| row.number == table.header_row);
    let heading_bytes =
        header.map_or(directive_bytes, |index| after_line_end(reader.pending(), spans[index].end));
    Ok(Layout { dialect, table, sample: rows, directive_bytes, heading_bytes })
}

/// Without a header, it is the odd row that is malformed. Of widths that are as common, the greatest counts.
fn cut_to_commonest_width(rows: &mut [SampleRow]) {
    let widths = || rows.iter().map(|row| row.cells.len());
    let commonest = widths().max_by_key(|width| (widths().filter(|other| other == width).count(), *width));
    rows.iter_mut().for_each(|row| row.cells.truncate(commonest.unwrap_or(0)));
}

fn after_line_end(bytes: &[u8], end: usize) -> usize {
    (end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 }).min(bytes.len())
}

/// The delimiter that a first line of `sep=;` names, and the length of that line.
fn separator_directive(text: &str) -> Option<(char, usize)> {
    let line = &text[..text.find(['\r', '\n'])?];
    let (word, rest) = line.trim_matches('"').split_at_checked(4)?;
    let delimiter = rest.chars().next().filter(|first| *first != '"' && rest.chars().all(|c| c == *first))?;
    word.eq_ignore_ascii_case("sep=").then(|| (delimiter, after_line_end(text.as_bytes(), line.len())))
}

impl Reading {
    fn of(
        text: &str,
        whole: bool,
        skip: usize,
        dialect: Dialect,
        options: &SourceOptions,
        named: &[String],
    ) -> Reading {
        let body = &text[skip..];
        let body = &body[..dialect.whole_rows(body.as_bytes(), whole, 0)];
        let (mut rows, mut spans, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut line, mut after_blank) = (1 + u64::from(skip > 0), false);
        let mut next_row = tokenize::rows(body.as_bytes(), 0, &dialect);
        while let Some(row) = next_row(&mut starts).filter(|_| rows.len() < ROWS_SEARCHED) {
            let number = line;
            line += 1 + count_lines(&body.as_bytes()[row.bytes.clone()]);
            if row.form == Form::Blank {
                after_blank = true;
            } else if row.form != Form::Comment && number >= options.header_row.unwrap_or(0) as u64 {
                let cells = dialect
                    .values(body, &starts[..starts.len().min(4 * limits::FIELDS)])
                    .map(Into::into)
                    .collect();
                rows.push(SampleRow { number, after_blank: std::mem::take(&mut after_blank), cells });
                spans.push(skip + row.bytes.start..skip + row.bytes.end);
            }
            starts.clear();
        }
        drop(next_row);
        let header = match options.header_row {
            _ if rows.is_empty() => None,
            Some(_) => Some(0),
            None => Some(table::header_index(&rows, named, options.skip_footer)),
        };
        Reading { dialect, rows, spans, header }
    }

    /// Whether the row on line `number` is one of the records here, and most of the others are well-formed too.
    fn has_record(&self, number: u64) -> bool {
        let Some(index) = self.header else { return false };
        let (width, below) = (self.rows[index].cells.len(), &self.rows[index + 1..]);
        let alike = || below.iter().filter(|row| row.cells.len() == width);
        width > 1 && alike().any(|row| row.number == number) && alike().count() * 2 >= below.len()
    }

    /// How well the delimiter fits, as a key to rank `all` readings by.
    fn fit(
        &self,
        all: &[Reading],
        named: &[String],
        usual: char,
    ) -> (usize, Option<(usize, bool, usize, usize)>) {
        let Some(index) = self.header else { return (0, None) };
        let (header, below) = (&self.rows[index], &self.rows[index + 1..]);
        let width = header.cells.len();
        let alike = below.iter().filter(|row| row.cells.len() == width).count();
        // A list whose values hold a `|` now and then is not a table under a title.
        // Nor is one under a name such as `tags`, which no title would be.
        let is_name = |cell: &String| cell.chars().all(|c| c.is_lowercase() || c == '_');
        let under_name = self.dialect.delimiter == "|"
            && index == 1
            && !header.after_blank
            && matches!(&self.rows[0].cells[..], [only] if is_name(only));
        let doubtful = index > 0
            && !self.dialect.delimiter.starts_with(usual)
            && (under_name || alike * 5 < below.len() * 4);
        // Decimal commas or lists split each record too, but not the header, which would pass for a title.
        let skips_header = all.iter().any(|other| other.has_record(header.number));
        let splits = width > 1 && !doubtful && !skips_header;
        let fifths_alike = (alike * 5 + 1) / (below.len() + 1);
        // A title with a comma may fit the records by chance, but hardly the header below it too.
        let next_alike = below.first().is_none_or(|row| row.cells.len() == width);
        // A name is far likelier to hold a comma than a semicolon or a tab.
        let rarity = "|,;\t".find(&self.dialect.delimiter).unwrap_or(0);
        (table::named_count(header, named), splits.then_some((fifths_alike, next_alike, width, rarity)))
    }

    /// Reads the rows again with padding, if every delimiter in the header is followed by a space.
    fn with_padding(
        self,
        text: &str,
        whole: bool,
        directive: Option<(char, usize)>,
        options: &SourceOptions,
        named: &[String],
    ) -> Reading {
        let Some(index) = self.header.filter(|_| options.header_row != Some(0)) else {
            return self;
        };
        let padded = Dialect { padded: true, ..self.dialect.clone() };
        let (header, mut starts) = (text[self.spans[index].clone()].trim_end().as_bytes(), Vec::new());
        tokenize::rows(header, 0, &padded)(&mut starts);
        let later_fields = starts.get(1..starts.len().saturating_sub(1)).unwrap_or_default();
        let spaced = |start: &u32| header.get(*start as usize) == Some(&b' ');
        let named_fields = later_fields.strip_suffix(&[header.len() as u32]).unwrap_or(later_fields);
        if named_fields.is_empty() || !named_fields.iter().all(spaced) || padded.delimiter == " " {
            return self;
        }
        Reading::of(text, whole, directive.map_or(0, |(_, length)| length), padded, options, named)
    }
}
