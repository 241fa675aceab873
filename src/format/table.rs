//! Finds the table in the first rows of a CSV file or a sheet: its header, and the titles above it.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::options::SourceOptions;
use super::source::Place;
use crate::{limits, names};

/// How far down a header is looked for.
pub const ROWS_SEARCHED: usize = 50;

/// One of the first rows that is not blank.
pub struct SampleRow {
    /// Its line or row in the file, from 1.
    pub number: u64,
    /// Whether a blank row lies between it and the row before.
    pub after_blank: bool,
    pub cells: Vec<String>,
}

impl SampleRow {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Whether a cell is a number, a date or a time, which few headers have.
    fn has_figure(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic))
    }

    /// The cells up to the last one that is not empty.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

pub struct Table {
    pub names: Vec<String>,
    /// The header's row number, or 0 if there is none. The records are the rows below it.
    pub header_row: u64,
}

/// Finds the header in `sample`: the first [`ROWS_SEARCHED`] rows that are not blank, or the first from
/// `headerRow` on, if that is given. `named` are the fields that the job needs.
pub fn find(place: &Place, sample: &[SampleRow], options: &SourceOptions, named: &[String]) -> Result<Table> {
    let header = match (options.header_row, sample) {
        (None | Some(0), []) => bail!("{place} is empty"),
        (Some(0), _) => {
            let width = sample.iter().map(SampleRow::width).max().unwrap_or(0).max(sample[0].cells.len());
            return table(place, 0, (1..=width).map(|column| format!("column_{column}")).collect());
        }
        (Some(number), _) => match sample.iter().find(|row| row.number == number as u64) {
            Some(row) => row,
            None => bail!("{}: headerRow names this row, but it is empty", place.at(number as u64)),
        },
        (None, _) => &sample[header_index(sample, named, options.skip_footer)],
    };
    table(place, header.number, unique_names(&header.cells[..header.width()]))
}

fn table(place: &Place, header_row: u64, names: Vec<String>) -> Result<Table> {
    if names.len() > limits::FIELDS {
        bail!("{place} has {} fields, which is over the limit of {}", names.len(), limits::FIELDS);
    }
    Ok(Table { names, header_row })
}

/// Tells the user about the rows above a header that was found, and not given.
pub fn log_titles(place: &Place, table: &Table, sample: &[SampleRow], options: &SourceOptions) {
    let titles = sample.iter().filter(|row| row.number < table.header_row).count();
    if titles > 0 && options.header_row.is_none() {
        let at = place.at(table.header_row);
        log::info!(
            "{at}: this row is the header; passed over {titles} above it (set headerRow to choose another)"
        );
    }
}

/// How many of the `named` fields a row holds.
pub fn named_count(row: &SampleRow, named: &[String]) -> usize {
    let cells: HashSet<_> = row.cells.iter().map(|cell| names::folded(cell.trim())).collect();
    named.iter().filter(|name| cells.contains(&names::folded(name))).count()
}

/// The position of the header in a sample that is not empty.
pub fn header_index(sample: &[SampleRow], named: &[String], footer_rows: usize) -> usize {
    let untitled = first_untitled(sample, footer_rows);
    if named_count(&sample[untitled], named) == named.len() {
        return untitled;
    }
    // The row with most of the job's fields is the header even if it lacks some: the job is then told which.
    let counts: Vec<_> = sample.iter().map(|row| named_count(row, named)).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    // A title may be the name of the job's only field, and a value may be the name of one that is absent.
    let clear = most > counts[untitled] && (most == named.len() || most > 1);
    if clear { counts.iter().position(|count| *count == most).unwrap_or(untitled) } else { untitled }
}

/// The first row that is not a title: a lone cell above wider rows, or narrower rows set off by a blank one.
fn first_untitled(sample: &[SampleRow], footer_rows: usize) -> usize {
    let widest = sample.iter().map(SampleRow::filled).max().unwrap_or(0);
    let mut start = 0;
    loop {
        let rows = &sample[start..];
        let gap = rows.iter().skip(1).position(|row| row.after_blank).map_or(rows.len(), |at| at + 1);
        let lone = rows.iter().take_while(|row| row.filled() == 1).count();
        let above = rows[..gap].iter().map(SampleRow::width).max().unwrap_or(0);
        let ends_table = |at| is_footer(&rows[..at], &rows[at..], footer_rows);
        if lone > 0 && lone < rows.len() && is_wider_table(rows, lone) && !ends_table(lone) {
            start += lone;
        } else if gap < rows.len()
            && above < widest
            && rows[gap..].iter().take(3).any(|row| row.filled() > above)
            && !ends_table(gap)
        {
            start += gap;
        } else {
            return start;
        }
    }
}

/// Whether `below` are a few lines under a table, and not a table under a heading of several lines.
fn is_footer(above: &[SampleRow], below: &[SampleRow], footer_rows: usize) -> bool {
    const LONGEST_TITLE: usize = 5;
    let has_header = (above[0].filled() > 1 || above.len() > LONGEST_TITLE) && !above[0].has_figure();
    let is_no_table = above.len() > below.len() && (below.len() == 1 || below[0].has_figure());
    (above.len() > 1 && below.len() <= footer_rows) || (has_header && is_no_table)
}

/// Whether the rows after `lone` single cells are a table of their own, and not stray separators in a list.
fn is_wider_table(rows: &[SampleRow], lone: usize) -> bool {
    let (header, below) = (&rows[lone], &rows[lone + 1..]);
    let numeric =
        |cell: &String| cell.trim().bytes().all(|byte| byte.is_ascii_digit()) && !cell.trim().is_empty();
    let wide = below.iter().filter(|row| row.cells.len() > 1).count();
    // pandas writes `,name` above an index and one column.
    let above = &rows[lone - 1];
    if above.width() == 2 && header.width() == 2 && !header.after_blank {
        return false;
    }
    let set_off = rows[1..=lone].iter().any(|row| row.after_blank) || rows[0].cells.len() > 1;
    header.cells.len() > 1
        && !header.cells.iter().all(numeric)
        && (set_off || (wide > 0 && wide * 2 >= below.len() && lone <= 2 * wide + 1))
}

/// Trimmed; a repeat gets the next unused suffix, and an empty name its position.
pub fn unique_names(cells: &[impl AsRef<str>]) -> Vec<String> {
    let written: HashSet<_> = cells.iter().map(|cell| cell.as_ref().trim()).collect();
    let mut given = HashSet::new();
    let mut suffixes: HashMap<String, usize> = HashMap::new();
    let mut name = |(index, cell): (usize, &str)| {
        let base = if cell.is_empty() { format!("column_{}", index + 1) } else { cell.to_owned() };
        let mut name = base.clone();
        while given.contains(&name) || (name != cell && written.contains(name.as_str())) {
            let suffix = suffixes.entry(base.clone()).and_modify(|suffix| *suffix += 1).or_insert(2);
            name = format!("{base}_{suffix}");
        }
        given.insert(name.clone());
        name
    };
    cells.iter().map(|cell| cell.as_ref().trim()).enumerate().map(&mut name).collect()
}
