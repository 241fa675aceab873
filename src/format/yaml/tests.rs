//! However a text is cut, and whichever way its records are read, the result is the parser's own.

use anyhow::Result;

use super::open;
use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::SourceRequest;
use crate::value::{Cells, Value, json};

/// Each record's line, and its fields in name order. One that is malformed has no fields.
fn read(path: &str, chunk_bytes: usize, records_path: Option<String>) -> Result<Vec<(u64, Vec<String>)>> {
    let request = SourceRequest { chunk_bytes, ..SourceRequest::default() };
    let input = Input { path: path.to_owned(), progress: request.progress.clone() };
    let mut source = open(input, &SourceOptions { records_path, ..SourceOptions::default() }, &request)?;
    let mut records = Vec::new();
    while let Some(chunk) = source.next_chunk()? {
        let batch = chunk.decode()?;
        for row in 0..batch.rows {
            let mut fields = Vec::new();
            for (name, column) in &batch.columns {
                let value = Cells::of(column.as_ref().unwrap()).get(row);
                if value != Value::Missing {
                    fields.push(format!("{name}="));
                    json::write_value(value, fields.last_mut().unwrap());
                }
            }
            fields.sort();
            records.push((batch.records.line(row), fields));
        }
        records.extend(batch.malformed.iter().map(|record| (record.line, Vec::new())));
    }
    records.sort();
    Ok(records)
}

fn random_text(random: &mut fastrand::Rng) -> String {
    const KEYS: [&str; 9] = ["a", "b c", "\"q\"", "é", "1", "x:y", "'s'", "_", "k "];
    const VALUES: [&str; 32] = [
        "1.10",
        "x",
        "",
        "~",
        "-5",
        "a b  ",
        "a:b",
        "a#b",
        "a # c",
        "\"q\"",
        "\"a\\n\\\"\\u00e9\\/\"",
        "\"a\" # c",
        "'s'",
        "'it''s'",
        "[]",
        "{}",
        "[1, x]",
        "é",
        "R &D",
        "a\tb",
        "x\t",
        "!!str 1",
        "true",
        "a,b]",
        "|\n$  - x\n$  # y",
        "|+\n$  x\n",
        "\n$- 1\n$- 2",
        "\n$  m: 1",
        "a\n$  b",
        "\"a\n$  - b\"",
        "\"\"",
        "\u{a0}",
    ];
    const RARE: [&str; 9] =
        ["&n 1", "*n", "a: b", "\"open", "- x", "x:", "!!str &n 2", "[&n 3]", "\n$  &n\n$  z: 1"];
    let (mut text, margin) = (String::new(), ["", "", "  "][random.usize(..3)]);
    for document in 0..random.usize(1..3) {
        text += if document > 0 || random.bool() { "---\n" } else { "" };
        let is_list = random.u8(..4) > 0;
        for _ in 0..if is_list { random.usize(1..5) } else { 1 } {
            let indent = format!("{margin}{}", if is_list { "  " } else { "" });
            let first = random.usize(..KEYS.len());
            for field in 0..random.usize(1..4) {
                text += ["# note\n", "\n"].get(random.usize(..20)).unwrap_or(&"");
                let value = if random.u8(..30) == 0 { random.choice(RARE) } else { random.choice(VALUES) };
                let start = if is_list && field == 0 { format!("{margin}- ") } else { indent.clone() };
                let key = KEYS[(first + field) % KEYS.len()];
                text += &format!("{start}{key}: {}\n", value.unwrap().replace('$', &indent));
            }
            text += &if is_list && random.u8(..10) == 0 { format!("{margin}- 7\n") } else { String::new() };
        }
    }
    text.replace('\n', ["\n", "\n", "\n", "\r\n", "\r"][random.usize(..5)])
}

/// Reads `text` in pieces, and again after what looks like an anchor, which keeps it from being cut. Says if it was valid.
fn compare(text: &str, records_path: Option<&str>) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read_after = |first_line: &str, chunk_bytes| {
        std::fs::write(&file, format!("{first_line}\n{text}")).unwrap();
        read(file.path().to_str().unwrap(), chunk_bytes, records_path.map(str::to_owned)).ok()
    };
    let whole = read_after("#: &a", 4096);
    for chunk_bytes in [1, 30, 4096] {
        assert_eq!(read_after("#", chunk_bytes), whole, "{chunk_bytes} bytes a chunk:\n{text}");
    }
    whole.is_some()
}

#[test]
fn pieces_read_as_the_whole_does() {
    let mut random = fastrand::Rng::with_seed(4);
    let valid = (0..400).filter(|_| compare(&random_text(&mut random), None)).count();
    assert!(valid > 250, "only {valid} of the texts were valid");
}

#[test]
fn a_list_within_a_map_reads_as_the_whole_does() {
    const BEFORE: [&str; 4] = ["", "n: 1\n", "old:\n  items:\n  - z: 1\n", "note: |\n  items:\n  - z: 1\n"];
    const AFTER: [&str; 4] = ["", "more:\n- z: 2\n", "---\nitems:\n- z: 3\n", "# end"];
    let mut random = fastrand::Rng::with_seed(5);
    let mut text = || {
        let (before, after) = (random.choice(BEFORE).unwrap(), random.choice(AFTER).unwrap());
        format!("{before}items:\n{}{after}", random_text(&mut random).trim_start_matches("---"))
    };
    let valid = (0..200).filter(|_| compare(&text(), Some("items"))).count();
    assert!(valid > 120, "only {valid} of the texts were valid");
}
