//! Tells the titles above a table from its header, by the shape of the first rows.

use super::table::SampleRow;

/// The first row that is not a title: a lone cell above wider rows, or narrower rows set off by a blank one.
pub fn first_untitled(sample: &[SampleRow], footer_rows: usize) -> usize {
    let widest = sample.iter().map(SampleRow::filled).max().unwrap_or(0);
    let mut start = 0;
    loop {
        let rows = &sample[start..];
        let gap = rows.iter().skip(1).position(|row| row.after_blank).map_or(rows.len(), |at| at + 1);
        let lone = rows.iter().take_while(|row| row.filled() == 1).count();
        let above = rows[..gap].iter().map(SampleRow::width).max().unwrap_or(0);
        let ends_table = |at| is_footer(&rows[..at], &rows[at..], footer_rows);
        let has_lone = lone > 0 && lone < rows.len();
        let indexed = has_lone && has_index_header(rows, lone);
        if indexed && (2..=3).contains(&lone) && rows[..lone - 1].iter().all(|row| row.cells.len() == 1) {
            return start + lone - 1;
        } else if has_lone && !indexed && is_wider_table(rows, lone) && !ends_table(lone) {
            start += lone;
        } else if gap < rows.len()
            && above < widest
            && rows[gap..].iter().take(3).any(|row| row.filled() > above)
            && !ends_table(gap)
            && !is_noted_record(&rows[0], &rows[gap..])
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
    const LONGEST_HEADING: usize = 20;
    let has_header = (above[0].filled() > 1 || above.len() > LONGEST_TITLE) && !above[0].has_figure();
    // The values in a heading are of all sorts, and those in a column of one.
    let has_records =
        above.len() > LONGEST_HEADING || (above.len() > 3 && above[1..].iter().all(SampleRow::has_figure));
    let outweighs = above.len() > below.len() && (has_records || below.len() == 1 || below[0].has_figure());
    (above.len() > 1 && below.len() <= footer_rows) || (has_header && outweighs)
}

/// Whether the first of `rows` is a record under `header` with a note beside it, and not a wider header.
fn is_noted_record(header: &SampleRow, rows: &[SampleRow]) -> bool {
    let fitting = rows.iter().filter(|row| row.width() <= header.width()).count();
    header.filled() > 1 && !header.has_figure() && rows[0].has_figure() && fitting * 2 >= rows.len()
}

/// Whether the last of `lone` single cells is a header such as `,name`, which pandas writes above an index.
fn has_index_header(rows: &[SampleRow], lone: usize) -> bool {
    rows[lone - 1].width() == 2 && rows[lone].width() == 2 && !rows[lone].after_blank
}

/// Whether the rows after `lone` single cells are a table of their own, and not stray separators in a list.
fn is_wider_table(rows: &[SampleRow], lone: usize) -> bool {
    let (header, below) = (&rows[lone], &rows[lone + 1..]);
    let numeric =
        |cell: &String| cell.trim().bytes().all(|byte| byte.is_ascii_digit()) && !cell.trim().is_empty();
    let wide = below.iter().filter(|row| row.cells.len() > 1).count();
    // A spreadsheet pads a title with separators, but also each value of a list that has one note beside it.
    let is_list = lone > 2 && below.iter().filter(|row| row.filled() > 1).count() * 2 <= below.len();
    let set_off = rows[1..=lone].iter().any(|row| row.after_blank) || (rows[0].cells.len() > 1 && !is_list);
    header.cells.len() > 1
        && !header.cells.iter().all(numeric)
        && (set_off || (!is_list && wide > 0 && wide * 2 >= below.len() && lone <= 2 * wide + 1))
}
