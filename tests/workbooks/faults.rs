use std::io::Cursor;

use crate::{build, convert, read};

#[test]
fn a_cut_off_workbook_is_refused() {
    let whole = build::sheets(&[("S", "a\n1")]);
    read(&whole[..whole.len() / 2], "").assert_refused(&["in.xlsx", "cut off"]);
    let old = include_bytes!("../../testdata/cases/files/saved.xls");
    read(&old[..old.len() / 2], "").assert_refused(&["in.xlsx", "cut off"]);
    read(&build::by_hand("<worksheet><sheetData><row><c><v>1</v></c></row>", ""), "")
        .assert_refused(&["cut off"]);
}

#[test]
fn cells_that_cannot_be_placed_are_refused() {
    for (rows, cause) in [
        (r#"<row r="2"><c><v>1</v></c></row><row r="1"><c><v>1</v></c></row>"#, "out of order"),
        (r#"<row><c r="A1"><v>1</v></c><c r="A1"><v>2</v></c></row>"#, "twice"),
        (r#"<row><c r="ZZZZZ1"><v>1</v></c></row>"#, "last column"),
        (r#"<row><c t="s"><v>5</v></c></row>"#, "text is missing"),
    ] {
        read(&build::rows(rows), "").assert_refused(&["sheet \"S\"", "damaged", cause]);
    }
}

#[test]
fn a_password_is_named_as_the_cause() {
    let mut encrypted = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    encrypted.create_stream("EncryptedPackage").unwrap();
    read(encrypted.into_inner().get_ref(), "").assert_refused(&["password"]);
    let manifest = ("META-INF/manifest.xml", &b"<manifest:encryption-data/>"[..]);
    read(&build::archive(&[manifest]), "").assert_refused(&["password"]);
}

#[test]
fn another_archive_is_not_a_workbook() {
    read(&build::archive(&[("a.csv", b"a\n1\n")]), "").assert_refused(&["not a workbook"]);
}

#[test]
fn a_part_is_held_to_the_size_that_it_states() {
    let stating = |size: u32| {
        let mut book = build::rows("<row><c><v>1</v></c></row>");
        // In the directory, the size lies 22 bytes before the name.
        let at = book.windows(8).rposition(|name| name == b"xl\\s.xml").unwrap() - 22;
        book[at..at + 4].copy_from_slice(&size.to_le_bytes());
        book
    };
    read(&stating(1 << 30), "").assert_refused(&["inflates", "limit"]);
    read(&stating(20), "").assert_refused(&["damaged", "size"]);
}

#[test]
fn repeats_past_the_limit_are_refused() {
    let rows = r#"<table:table-row table:number-rows-repeated="1000000">
        <table:table-cell table:number-columns-repeated="16000"><text:p>a</text:p></table:table-cell></table:table-row>"#;
    read(&build::open_document(rows), "").assert_refused(&["more cells than the limit"]);
}

#[test]
fn a_changed_byte_gives_an_error_or_the_same_rows() {
    let book = build::sheets(&[("S", "id,name\n1,Ada\n2,Bo")]);
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..40 {
        let mut changed = book.clone();
        changed[random.usize(..book.len())] ^= random.u8(1..);
        let run = convert(&changed, "xlsx", "csv", "", 1 << 20);
        assert!(!run.succeeded || run.text() == "id,name\n1,Ada\n2,Bo\n");
    }
}
