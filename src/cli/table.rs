//! Rows as an aligned table of text.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const WIDEST_CELL: usize = 48;
const GAP: &str = "  ";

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

/// `numeric` says which columns align to the right. On a terminal, those that do not fit go on below.
pub fn render(header: &[String], rows: &[Vec<String>], numeric: &[bool]) -> String {
    let room =
        terminal_size::terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into());
    render_within(room, header, rows, numeric)
}

fn render_within(room: usize, header: &[String], rows: &[Vec<String>], numeric: &[bool]) -> String {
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
    let (mut blocks, mut first) = (Vec::new(), 0);
    while first < widths.len() {
        let ends = widths[first..].iter().scan(0, |used, width| {
            *used += width + GAP.len();
            Some(*used - GAP.len())
        });
        let count = ends.take_while(|end| *end <= room).count().max(1);
        let line = |cells: &Vec<String>| {
            let cells: Vec<_> = cells.iter().enumerate().skip(first).take(count).map(padded).collect();
            cells.join(GAP).trim_end().to_owned() + "\n"
        };
        blocks.push(lines.iter().map(line).collect::<String>());
        first += count;
    }
    blocks.join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_that_do_not_fit_go_on_below() {
        let [header, row] =
            [["id", "name", "n"], ["1", "Ada", "20"]].map(|row| row.map(String::from).to_vec());
        let table = super::render_within(8, &header, &[row], &[false, false, true]);
        assert_eq!(table, "id  name\n──  ────\n1   Ada\n\n n\n──\n20\n");
    }
}
