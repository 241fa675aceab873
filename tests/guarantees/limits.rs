//! Each limit, from both sides, with the memory capped so that a run that overreaches is killed.

use crate::shell;
use crate::support::{Folder, Ran, finish};

const MIB: usize = 1 << 20;

fn capped(folder: &Folder, arguments: &str) -> Ran {
    finish(&mut shell(folder, &format!("ulimit -d 700000; exec $0 --threads 2 {arguments}")), b"")
}

fn convert(name: &str, content: impl AsRef<[u8]>) -> Ran {
    capped(Folder::new().write(name, content), &format!("convert {name} /dev/null --to jsonl"))
}

fn run_job(job: &str, name: &str, content: &str, flags: &str) -> Ran {
    capped(
        Folder::new().write("job.yaml", job).write(name, content),
        &format!("--config job.yaml --input {name} {flags}"),
    )
}

fn numbered(count: usize, item: impl Fn(usize) -> String, separator: &str) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn a_record_without_end_is_refused() {
    for (format, start) in [
        ("csv", r#"a,b\n1,""#),
        ("csv", ""),
        ("json", r#"[{"a":""#),
        ("jsonl", r#"{"a":1}\n{"a":""#),
        ("yaml", "- a: "),
        ("xml", "<records><record><a>"),
    ] {
        let script = format!(
            "ulimit -d 700000; {{ printf -- '{start}'; tr '\\0' x </dev/zero; }} | $0 convert - --from {format}"
        );
        finish(&mut shell(&Folder::new(), &script), b"").exited(1).said("64 MiB");
    }
}

#[test]
fn a_record_just_under_the_limit_is_read() {
    convert("in.csv", format!("a,b\n{}1,{}\n", "1,2\n".repeat(3000), "x".repeat(64 * MIB - 2)))
        .succeeded()
        .said("3001 written");
}

#[test]
fn fields_are_limited() {
    for (count, status, message) in [(16_384, 0, "1 written"), (16_385, 1, "16384")] {
        let header = numbered(count, |n| format!("f{n}"), ",");
        for (name, content) in [
            ("in.csv", format!("{header}\n{header}\n")),
            ("in.json", format!("[{{{}}}]", numbered(count, |n| format!("\"f{n}\":1"), ","))),
            ("in.yaml", format!("- {}\n", numbered(count, |n| format!("f{n}: 1"), "\n  "))),
            ("in.xml", format!("<record>{}</record>", numbered(count, |n| format!("<f{n}/>"), ""))),
        ] {
            convert(name, content).exited(status).said(message);
        }
    }
    convert("in.jsonl", numbered(17_000, |n| format!("{{\"f{n}\":1}}\n"), "")).exited(1).said("16384");
    let job = format!("mappings:\n{}", numbered(16_385, |n| format!("- {{source: a, target: f{n}}}\n"), ""));
    run_job(&job, "in.csv", "a\n1\n", "").exited(2).said("16384");
}

#[test]
fn narrow_records_after_a_wide_one_take_little_memory() {
    let wide = format!("{{{}}}\n", numbered(4000, |n| format!("\"f{n}\":1"), ","));
    let job = "unpivot: {keep: [], nameField: name, valueField: value}";
    run_job(job, "in.jsonl", &(wide + &"{\"f1\":2}\n".repeat(8000)), "--output /dev/null --to csv")
        .succeeded()
        .said("12000 written");
}

#[test]
fn nesting_is_limited() {
    for (depth, status, message) in [(127, 0, "1 written"), (129, 1, "128"), (200_000, 1, "128")] {
        let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        for (name, content) in [
            ("in.json", format!("[{{\"a\":{}}}]", nested("[", "]"))),
            ("in.jsonl", format!("{{\"a\":{}}}\n", nested("{\"a\":", "}"))),
            ("in.yaml", format!("a: {}\n", nested("[", "]"))),
            ("in.xml", format!("<record>{}</record>", nested("<a>", "</a>"))),
        ] {
            convert(name, content).exited(status).said(message);
        }
        for expression in [nested("(", ")"), nested("abs(", ")"), nested("- ", "")] {
            let job = format!(
                "mappings: [{{source: a, target: a, transform: compute, params: {{expression: '{expression}'}}}}]"
            );
            run_job(&job, "in.csv", "a\n1\n", "").exited(2 * status).said(message);
        }
    }
}

#[test]
fn a_job_file_is_limited() {
    let job = |bytes: usize| format!("{{}} #{}", "x".repeat(bytes - 4));
    run_job(&job(4 * MIB), "in.csv", "a\n1\n", "").succeeded();
    run_job(&job(4 * MIB + 1), "in.csv", "a\n1\n", "").exited(2).said("4 MiB");
    capped(&Folder::new(), "--config /dev/zero").exited(2).said("4 MiB");
    capped(&Folder::new(), "--input in.csv --rules-config /dev/zero").exited(2).said("4 MiB");
}

#[test]
fn a_pattern_is_limited() {
    for pattern in ["a".repeat(300_000), "((a{1000}){1000}){1000}".to_owned()] {
        let job = format!("mappings: [{{source: a, target: a, transform: 'validateRegex:{pattern}'}}]");
        run_job(&job, "in.csv", "a\n1\n", "").exited(2).said("pattern");
    }
}

#[test]
fn yaml_aliases_are_limited() {
    let level = |n: usize| format!("l{0}: &l{0} [{1}]\n", n + 1, vec![format!("*l{n}"); 10].join(", "));
    let laughs = "l0: &l0 lol\n".to_owned() + &numbered(12, level, "");
    convert("in.yaml", &laughs).exited(1).said("alias");
    run_job(&laughs, "in.csv", "a\n1\n", "").exited(2).said("alias");
}

const FLATTEN: &str = "flattening: {sourceField: items, targetField: item}\n";

#[test]
fn flattening_one_large_record_is_limited() {
    let record = format!("{{\"text\":\"{}\",\"items\":[{}0]}}", "x".repeat(MIB), "0,".repeat(2000));
    run_job(FLATTEN, "in.json", &record, "").exited(1).said("1 GiB");
}

#[test]
fn a_record_is_kept_for_the_error_file_once_however_many_rows_it_makes() {
    let record = format!("{{\"items\":[{}]}}", numbered(15_000, |_| "\"31/01/2024\"".to_owned(), ","));
    run_job(FLATTEN, "in.json", &record, "--output out.xlsx --error-file bad.csv")
        .succeeded()
        .said("15000 written");
    run_job(&format!("{FLATTEN}sort: item"), "in.json", &record, "--on-error collect --error-file bad.csv")
        .exited(1)
        .said("15000 bad records");
}
