use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};

use crate::{build, convert};

const ORDERS: &str = r#"[{"id": 1, "price": 1.10, "paid": true, "day": "2024-03-01", "note": "=1+1"},
    {"id": 12345678901234567, "price": null, "paid": false, "day": "1899-01-01", "note": "a much longer note than that"}]"#;
const DATES: &str = "keepUnmapped: true\nmappings: [{source: day, target: day, transform: toDate}]";

#[test]
fn another_reader_sees_typed_cells() {
    let written = convert(ORDERS.as_bytes(), "json", "xlsx", DATES, 1 << 20).output;
    let cells = Xlsx::new(Cursor::new(&written)).unwrap().worksheet_range("Sheet1").unwrap();
    let (rows, text): (Vec<_>, _) = (cells.rows().collect(), |text: &str| Data::String(text.to_owned()));
    std::assert_matches!(&rows[1][0], Data::DateTime(day) if day.as_f64() == 45352.0);
    assert_eq!(rows[1][1..], [Data::Float(1.0), Data::Float(1.1), Data::Bool(true), text("=1+1")]);
    assert_eq!(rows[2][..3], [text("1899-01-01"), text("12345678901234567"), Data::Empty]);
    let sheet = build::part(&written, "xl/worksheets/sheet1.xml");
    assert!(sheet.contains(r#"state="frozen""#) && sheet.contains(r#"<autoFilter ref="A1:E3"/>"#));
    assert!(sheet.contains("customWidth") && !sheet.contains("<f>"));
    assert!(build::part(&written, "xl/styles.xml").contains("<b/>"));
}

#[test]
fn the_same_rows_give_the_same_bytes() {
    let [whole, by_row] =
        [1 << 20, 1].map(|bytes| convert(ORDERS.as_bytes(), "json", "xlsx", DATES, bytes).output);
    assert!(whole == by_row);
    assert!(build::part(&whole, "docProps/core.xml").contains("2000-01-01"));
}

#[test]
fn text_too_long_for_a_cell_is_a_record_error() {
    let (fits, too_long) = ("é".repeat(32_767), "🙂".repeat(16_384));
    let rows = format!("a\n{too_long}\n{fits}\n");
    convert(rows.as_bytes(), "csv", "xlsx", "", 1 << 20).assert_refused(&["in.csv:2", "32,767"]);
    let written = convert(rows.as_bytes(), "csv", "xlsx", "errorHandling: {mode: skip}", 1 << 20).output;
    assert!(crate::read(&written, "").text() == format!("a\n{fits}\n"));
}

#[test]
fn more_rows_than_a_sheet_has_fail_the_run() {
    let rows = format!("a\n{}", "1\n".repeat(1 << 20));
    convert(rows.as_bytes(), "csv", "xlsx", "", 4 << 20).assert_refused(&["1,048,576"]);
}
