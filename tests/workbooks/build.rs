//! Small workbooks, by library or by hand.

use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::Workbook;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// Sheets by name, each as lines of cells between commas.
pub fn sheets(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, lines) in sheets {
        let sheet = book.add_worksheet().set_name(*name).unwrap();
        for (row, line) in (0..).zip(lines.lines()) {
            for (column, cell) in (0..).zip(line.split(',')) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number).unwrap(),
                    Err(_) => sheet.write(row, column, cell).unwrap(),
                };
            }
        }
    }
    book.save_to_buffer().unwrap()
}

pub fn archive(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn part(workbook: &[u8], name: &str) -> String {
    let mut text = String::new();
    ZipArchive::new(Cursor::new(workbook)).unwrap().by_name(name).unwrap().read_to_string(&mut text).unwrap();
    text
}

/// An XLSX workbook with the least that it needs around one sheet's XML.
pub fn by_hand(sheet: &str, strings: &str) -> Vec<u8> {
    archive(&[
        ("xl/workbook.xml", br#"<workbook><sheets><sheet name="S" r:id="1"/></sheets></workbook>"#),
        ("xl/_rels/workbook.xml.rels", br#"<Relationship Id="1" Type="worksheet" Target="/xl/S.xml"/>"#),
        ("xl\\s.xml", sheet.as_bytes()),
        ("xl/SharedStrings.xml", format!("<sst>{strings}</sst>").as_bytes()),
    ])
}

pub fn rows(rows: &str) -> Vec<u8> {
    by_hand(&format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"), "<si><t>a</t></si>")
}

pub fn open_document(rows: &str) -> Vec<u8> {
    let content = format!("<office:spreadsheet><table:table>{rows}</table:table></office:spreadsheet>");
    archive(&[("content.xml", content.as_bytes())])
}

/// An XLSB workbook whose second sheet is active, and holds a code and a date below a header.
pub fn binary() -> Vec<u8> {
    let record = |kind: u16, parts: &[&[u8]]| {
        let kind = if kind < 0x80 { vec![kind as u8] } else { vec![kind as u8 | 0x80, (kind >> 7) as u8] };
        [kind, vec![parts.concat().len() as u8], parts.concat()].concat()
    };
    let long = u32::to_le_bytes;
    let text = |text: &str| -> Vec<u8> {
        long(text.len() as u32).into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect()
    };
    let tab = |id, name| record(156, &[&[0; 8], &text(id), &text(name)]);
    let workbook = [
        record(158, &[&[0; 24], &long(1), &[0]]),
        tab("1", "Other"),
        tab("2", "Data"),
        record(144, &[]),
        record(132, &[]),
    ];
    let format = |id| record(47, &[&[0, 0, id, 0], &[0; 12]]);
    let styles = [
        [record(615, &[&long(1)]), record(44, &[&[164, 0], &text("00000")])].concat(),
        [record(617, &[&long(3)]), format(0), format(164), format(14), record(618, &[])].concat(),
    ];
    let sheet = |rows: &[Vec<u8>]| {
        [record(148, &[&[0; 16]]), record(145, &[]), rows.concat(), record(146, &[])].concat()
    };
    let row = |number| record(0, &[&long(number), &[0; 13]]);
    let label = |column, name| record(6, &[&long(column), &long(0), &text(name)]);
    let number =
        |column, format, number: f64| record(5, &[&long(column), &long(format), &number.to_le_bytes()]);
    let data = [row(0), label(0, "zip"), label(1, "day"), row(1), number(0, 1, 501.0), number(1, 2, 45352.0)];
    let link =
        |id, kind, target| format!(r#"<Relationship Id="{id}" Type="http://x/{kind}" Target="{target}"/>"#);
    let links = link(1, "worksheet", "worksheets/1.bin") + &link(2, "worksheet", "worksheets/2.bin");
    archive(&[
        ("_rels/.rels", link(1, "officeDocument", "xl/workbook.bin").as_bytes()),
        ("xl/workbook.bin", &workbook.concat()),
        ("xl/_rels/workbook.bin.rels", format!("<Relationships>{links}</Relationships>").as_bytes()),
        ("xl/styles.bin", &styles.concat()),
        ("xl/worksheets/1.bin", &sheet(&[])),
        ("xl/worksheets/2.bin", &sheet(&data)),
    ])
}
