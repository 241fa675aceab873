//! The untouched output of `infer` must pass `check`, run without a record error, and change no value.

mod support;

use support::{Folder, finish, project};

const EXTENSIONS: [&str; 13] = [
    "csv", "tsv", "json", "ndjson", "jsonl", "yaml", "xml", "xlsx", "xls", "xlsb", "ods", "parquet", "arrow",
];

/// Infers a job for `input`, checks it, and runs it. Gives the job and its rows as JSON Lines.
#[track_caller]
fn infer_and_run(folder: &Folder, input: &str) -> (String, String) {
    let job = folder.run(&format!("infer {}", shlex::try_quote(input).unwrap())).succeeded().stdout;
    folder.write("job.yaml", &job);
    folder.run("check job.yaml").succeeded();
    let rows = folder.run("--config job.yaml --to ndjson --on-error halt").succeeded();
    assert!(!rows.stderr.contains("gave up"), "{input}: {}", rows.stderr);
    (job, rows.stdout)
}

#[test]
fn fits_every_valid_data_file() {
    let mut tried = 0;
    for path in glob::glob(project("testdata/**/*").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let (folder, input) = (Folder::new(), path.to_str().unwrap());
        let is_data = path.extension().is_some_and(|ending| EXTENSIONS.iter().any(|known| ending == *known));
        if !is_data {
            continue;
        }
        let plain = folder.run(&format!("convert {} --to ndjson", shlex::try_quote(input).unwrap()));
        if plain.status == Some(0) {
            assert_eq!(
                infer_and_run(&folder, input).1.lines().count(),
                plain.stdout.lines().count(),
                "{input}"
            );
            tried += 1;
        }
    }
    assert!(tried >= 10, "only {tried} files were valid");
}

/// Columns are drawn from one or two families of look-alikes, so that most of them are near misses.
#[test]
fn the_job_and_the_flag_agree_on_random_tables() {
    let families: [&[&str]; 12] = [
        &["0", "-7", "1200", " 3 "],
        &["1.10", "0.5", "1,234.50", "2.5e-3"],
        &["12,5", "1.234,00", "1 000,5"],
        &["1,234", "12"],
        &["1.234", "7"],
        &["00501", "+49", "1e3", "89440000000000000011"],
        &["yes", "No", " YES"],
        &["true", "false"],
        &["03/04/2024", "13/04/2024", "1/2/2024"],
        &["2024-03-04", "2024-03-04 05:06:07.5"],
        &["4 Mar 2024 5:06 PM", "14 May 2024 11:06 am"],
        &["", " "],
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..40 {
        let columns: Vec<Vec<_>> = (0..4)
            .map(|_| {
                let second = *random.choice(&[families[0], families[11], &[], &[]]).unwrap();
                [*random.choice(&families).unwrap(), second].concat()
            })
            .collect();
        let mut table = "row;a;b;c;d\n".to_owned();
        for row in 0..5 {
            let cells: Vec<_> = columns.iter().map(|values| *random.choice(values).unwrap()).collect();
            table += &format!("{row};{}\n", cells.join(";"));
        }
        let folder = Folder::new();
        folder.write("in.csv", &table);
        let (job, rows) = infer_and_run(&folder, "in.csv");
        let mut command = folder.command("convert in.csv --to ndjson --infer-types");
        let flagged = finish(command.env("COLANDER_BATCH_BYTES", "1"), b"").succeeded();
        assert_eq!(rows, flagged.stdout, "{table}\n{job}");
    }
}

#[test]
fn any_name_survives() {
    #[rustfmt::skip]
    let names = [
        "null", "no", "1.10", "a: b", "#x", "a,b", "{", "it's \"so\"", "- x", "*a", "$HOME", "a", "a.b", "id", "ID",
        "line\nbreak: 1", "sep\u{2028}arator", "next\u{85}line", "é ü", "_line",
    ];
    let folder = Folder::new();
    let mut writer = csv::Writer::from_path(folder.path("in.csv")).unwrap();
    writer.write_record(names).unwrap();
    writer.write_record((0..names.len()).map(|column| format!("0{column}"))).unwrap();
    drop(writer);
    folder.run("convert in.csv in.json").succeeded();
    let plain = folder.run("convert in.csv --to ndjson").succeeded().stdout;
    assert_eq!(infer_and_run(&folder, "in.csv").1, plain);
    let parsed = |rows: &str| serde_json::from_str::<serde_json::Value>(rows).unwrap();
    assert_eq!(parsed(&infer_and_run(&folder, "in.json").1), parsed(&plain));
}

#[test]
fn the_last_value_counts_and_threads_do_not() {
    let folder = Folder::new();
    let line = |row| format!("{{\"n\":\"{row}\",\"zip\":\"{row}\",\"o\":{{\"k{}\":1}}}}\n", row / 100);
    folder.write("in.ndjson", (0..2000).map(line).collect::<String>() + "{\"zip\":\"00501\"}\n");
    let infer = |threads| {
        let mut command = folder.command(&format!("infer in.ndjson --threads {threads}"));
        finish(command.env("COLANDER_BATCH_BYTES", "500"), b"").succeeded().stdout
    };
    let job = infer(1);
    assert!(
        job.contains("{source: n, target: n, transform: toInt}") && job.contains("target: zip}"),
        "{job}"
    );
    assert_eq!(infer(4), job);
}
