//! Rows as an aligned table of text.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const WIDEST_CELL: usize = 48;

/// A cell on one line, with control characters spelled out, and cut if it is long.
fn fitted(text: &str) -> String {
    let (mut cell, mut width) = (String::new(), 0);
    for character in text.chars() {
        width += character.width().unwrap_or(2);
        if width > WIDEST_CELL {
            return cell + "…";
        }
        if character.is_control() { cell.extend(character.escape_debug()) } else { cell.push(character) }
    }
    cell
}

/// `numeric` says which columns align to the right.
pub fn render(header: &[String], rows: &[Vec<String>], numeric: &[bool]) -> String {
    let mut lines: Vec<Vec<_>> = [header]
        .into_iter()
        .chain(rows.iter().map(Vec::as_slice))
        .map(|row| row.iter().map(|cell| fitted(cell)).collect())
        .collect();
    let widths: Vec<_> = (0..header.len())
        .map(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0))
        .collect();
    lines.insert(1, widths.iter().map(|width| "─".repeat(*width)).collect());
    let padded = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
        if numeric.get(column) == Some(&true) { padding + cell } else { cell.clone() + &padding }
    };
    let line = |cells: &Vec<String>| {
        cells.iter().enumerate().map(padded).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
