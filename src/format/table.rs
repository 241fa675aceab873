//! Finds the table in the first rows of a CSV file or a sheet: its header, and the titles above it.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::options::SourceOptions;
use super::source::Place;
use super::titles::first_untitled;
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
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Whether a cell is a number, a date or a time, which few headers have.
    pub fn has_figure(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic))
    }

    /// The cells up to the last one that is not empty.
    pub fn width(&self) -> usize {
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
