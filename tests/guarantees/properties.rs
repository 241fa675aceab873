//! Seeded random inputs, checked against another run, another library or a naive version.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::FILES;
use crate::support::{Folder, finish};

/// Texts that a careless tool changes.
#[rustfmt::skip]
const AWKWARD: [&str; 28] = [
    "00501", "1.10", "NA", "null", "89440000000000000011", "1e3", "true", "no", "12:30", "2024-03-04", "=1+1", "",
    "a,b", "a;b", "a\tb", "say \"hi\"", "\"", "two\nlines", "cr\rlf\r\nend", " padded ", "Zoë 😀", "<&>", "#x", "\\n",
    "_x000D_", "[1]", "- x", "a text that is longer than one block of sixty-four bytes, with a \" near its end",
];

fn pick<T: Clone>(random: &mut Rng, among: &[T]) -> T {
    among[random.usize(..among.len())].clone()
}

fn random_table(random: &mut Rng, width: usize) -> Vec<Vec<String>> {
    let mut row = |id: usize| {
        let cells =
            (1..width).map(|_| pick(random, &AWKWARD).to_owned() + pick(random, &["", "", "\"", ","]));
        [id.to_string()].into_iter().chain(cells).collect()
    };
    [(0..width).map(|column| format!("f{column}")).collect()]
        .into_iter()
        .chain((0..60).map(&mut row))
        .collect()
}

fn as_csv(table: &[Vec<String>], style: &csv::WriterBuilder) -> Vec<u8> {
    let mut writer = style.from_writer(Vec::new());
    table.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

fn from_csv(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

/// The lines of JSON that a job makes of `records`.
fn apply(job: &Value, records: &[Value], batch_bytes: usize) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("job.yaml", job.to_string()).write("in.json", json!(records).to_string());
    let mut command = folder.command("--config job.yaml --input in.json --to jsonl --threads 3");
    let ran = finish(command.env("COLANDER_BATCH_BYTES", batch_bytes.to_string()), b"").succeeded();
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn csv_is_read_as_the_csv_crate_wrote_it() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let table = random_table(&mut random, 2 + seed as usize % 5);
        let mut style = csv::WriterBuilder::new();
        let line_ends = [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')];
        style.delimiter(pick(&mut random, b",;\t|")).terminator(pick(&mut random, &line_ends));
        style.quote_style(pick(&mut random, &[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]));
        let mut command = Folder::new().command("convert - --from csv --to csv");
        command.current_dir("/").env("COLANDER_BATCH_BYTES", pick(&mut random, &["1", "100", "1000000"]));
        assert_eq!(
            from_csv(&finish(&mut command, &as_csv(&table, &style)).succeeded().stdout),
            table,
            "seed {seed}"
        );
    }
}

#[test]
fn text_survives_every_pair_of_formats() {
    let table = random_table(&mut Rng::with_seed(1), 5);
    let folder = Folder::new();
    folder.write("in.csv", as_csv(&table, &csv::WriterBuilder::new()));
    for first in FILES {
        folder.run(&format!("convert in.csv first.{first}")).succeeded();
        for second in FILES {
            folder.run(&format!("convert first.{first} second.{second}")).succeeded();
            let read = from_csv(&folder.run(&format!("convert second.{second} --to csv")).succeeded().stdout);
            assert_eq!(read.len(), table.len(), "{first} to {second}");
            read.iter().zip(&table).for_each(|(read, row)| assert_eq!(read, row, "{first} to {second}"));
        }
    }
}

/// Records of which some are malformed and some fail later, and which may hold a fatal flaw near their end.
fn dirty_input(random: &mut Rng, format: &str) -> Vec<u8> {
    let mut records = Vec::new();
    for id in 0..40 {
        let (key, amount) =
            (pick(random, &["a", "b", "c", ""]), pick(random, &["1", "2.5", "-3", "7", "8", "x", ""]));
        let (tags, late) = (pick(random, &["p|q", "p", "", "31/01/2024|r"]), id / 15);
        records.push(match (format, random.u8(..12)) {
            ("csv", 0) => pick(random, &["1,2", "", "\"a\"b,c,d,e"]).to_owned(),
            ("csv", _) => format!("{id},{key},\"{amount}\",{tags}"),
            (_, 0) => pick(random, &["7", "{\"id\":1,\"id\":2}"]).to_owned(),
            _ => json!({"id": id, "key": key, "amount": amount, "tags": tags, format!("late{late}"): [id]})
                .to_string(),
        });
    }
    let flaw = pick(random, &["", "", "", "", "\"open", "\u{1}"]);
    records[35].insert_str(0, flaw);
    let line_end = pick(random, &["\n", "\r\n"]);
    let text = match format {
        "csv" => format!("id,key,amount,tags{line_end}{}", records.join(line_end)),
        "json" => format!("[{}]", records.join(&format!(",{}", pick(random, &["", line_end])))),
        _ => records.join(line_end),
    };
    text.bytes().map(|byte| if byte == 1 { 0xFF } else { byte }).collect()
}

#[test]
fn batch_size_and_thread_count_change_nothing() {
    const MAPPINGS: &str = "keepUnmapped: true\nmappings:
  - {source: amount, target: amount, transform: toDecimal}
  - {source: key, target: key}
  - {source: key, target: number, transform: toInt}
  - {source: tags, target: tags, transform: split, params: {separator: '|'}}\n";
    const FLATTEN: &str = "flattening: {sourceField: tags, targetField: tag}\n";
    let jobs = [
        "source: {fillDown: key}\nfilter: amount > 1".to_owned(),
        MAPPINGS.to_owned(),
        format!("{MAPPINGS}{FLATTEN}dedup: {{keys: [key], strategy: max, strategyField: tag}}"),
        format!("{MAPPINGS}{FLATTEN}dedup: {{keys: [key, tag], strategy: last}}\nsort: [tag, amount]"),
        "aggregate: {by: [key], fields: [{source: amount, target: sum, function: sum}]}".to_owned(),
        "unpivot: {keep: [id], nameField: name, valueField: value}\nfilter: value != 'x'".to_owned(),
    ];
    for seed in 0..72 {
        let mut random = Rng::with_seed(seed);
        let (format, job) =
            (["csv", "json", "jsonl"][seed as usize % 3], &jobs[seed as usize / 3 % jobs.len()]);
        let input = dirty_input(&mut random, format);
        let output = format!("out.{}", pick(&mut random, &["csv", "json", "yaml", "xml"]));
        let mode = pick(&mut random, &["halt", "skip", "skip", "skip", "collect"]);
        let outcome = |batch_bytes: usize, threads: usize| {
            let folder = Folder::new();
            folder.write("job.yaml", job).write("in", &input);
            let mut command = folder.command(&format!(
                "--config job.yaml --input in --from {format} --output {output} --on-error {mode} \
                 --error-file bad.csv --report report.json --threads {threads}"
            ));
            let ran = finish(command.env("COLANDER_BATCH_BYTES", batch_bytes.to_string()), b"");
            let report: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
            let count = |name: &str| report[name].as_i64().unwrap();
            let left = count("read") + count("expanded") - count("filtered") - count("rejected");
            assert!(
                ran.status == Some(1) || left - count("duplicates") - count("merged") == count("written")
            );
            let file = |name: &str| std::fs::read_to_string(folder.path(name)).ok();
            (ran.status, ran.stderr, file(&output), file("bad.csv"))
        };
        let whole = outcome(1 << 20, 1);
        assert_eq!(outcome(1, 4), whole, "seed {seed}");
        assert_eq!(outcome(random.usize(30..300), 2), whole, "seed {seed}");
    }
}

#[test]
fn flattening_agrees_with_a_naive_version() {
    let lists =
        [json!([]), json!(null), json!("lone"), json!([1, "a", null]), json!([[1], {"k": 2}]), json!([""])];
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let (drop_empty, conditional) = (seed & 1 == 1, seed & 2 == 2);
        let record =
            |id| json!({"id": id, "list": pick(&mut random, &lists), "kind": pick(&mut random, &["x", "y"])});
        let records: Vec<_> = (0..50).map(record).collect();
        let mut expected = Vec::new();
        for record in &records {
            let items = match &record["list"] {
                _ if conditional && record["kind"] != "x" => {
                    expected.push(record.clone());
                    continue;
                }
                Value::Array(items) if !items.is_empty() => items.clone(),
                Value::Array(_) | Value::Null => vec![Value::Null; usize::from(!drop_empty)],
                lone => vec![lone.clone()],
            };
            expected.extend(
                items.iter().map(|item| json!({"id": record["id"], "kind": record["kind"], "item": item})),
            );
        }
        let mut settings = json!({"sourceField": "list", "targetField": "item", "dropEmpty": drop_empty});
        if conditional {
            (settings["conditionField"], settings["conditionValue"]) = ("kind".into(), "x".into());
        }
        assert_eq!(
            apply(&json!({"flattening": settings}), &records, random.usize(1..500)),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_long_table_is_unpivoted_and_looked_up_row_for_row() {
    let (mut random, folder) = (Rng::with_seed(1), Folder::new());
    let stores: String = (0..250).map(|store| format!("s{store},the district of {}\n", store % 40)).collect();
    let (mut input, mut expected) = ("store,a,b,c\n".to_owned(), "store,name,value\n".to_owned());
    for row in 0..5000 {
        let store = random.usize(..300);
        input += &format!("s{store},a{row},b{row},c{row}\n");
        let found = if store < 250 { format!("the district of {}", store % 40) } else { format!("s{store}") };
        expected.extend(["a", "b", "c"].map(|name| format!("{found},{name},{name}{row}\n")));
    }
    let job = "unpivot: {keep: [store], nameField: name, valueField: value}
mappings:
  - {source: store, target: store, transform: {lookup: {file: stores.csv, key: k, value: v, onMissing: keep}}}
  - {source: name, target: name}
  - {source: value, target: value}";
    folder.write("job.yaml", job).write("in.csv", input).write("stores.csv", format!("k,v\n{stores}"));
    folder.run("--config job.yaml --input in.csv --output out.parquet").succeeded();
    assert!(folder.run("convert out.parquet --to csv").succeeded().stdout == expected);
}

#[test]
fn deduplication_agrees_with_a_naive_version() {
    let keys = [json!(null), json!(""), json!(1), json!("1"), json!("11"), json!("a")];
    let ranks = [json!(null), json!(""), json!(2), json!("10"), json!(-1.5), json!("2.0")];
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for seed in 0..16 {
        let mut random = Rng::with_seed(seed);
        let (strategy, merge_empty) = (["first", "last", "min", "max"][seed as usize % 4], seed & 4 == 4);
        let record = |id| {
            let [a, b, rank] = [&keys, &keys, &ranks].map(|among| pick(&mut random, among));
            json!({"id": id, "a": a, "b": b, "rank": rank})
        };
        let records: Vec<_> = (0..120).map(record).collect();
        let key = |at: usize| [text(&records[at]["a"]), text(&records[at]["b"])];
        let cost = |at: usize| match (strategy, text(&records[at]["rank"]).parse::<f64>()) {
            ("first", _) => (0.0, at),
            ("last", _) => (-(at as f64), at),
            (_, Err(_)) => (f64::INFINITY, at),
            (_, Ok(rank)) => (if strategy == "min" { rank } else { -rank }, at),
        };
        let wins = |at: &usize| {
            let keyless = !merge_empty && key(*at).iter().all(|key| key.is_empty() || key == "null");
            keyless || (0..records.len()).all(|other| key(other) != key(*at) || cost(other) >= cost(*at))
        };
        let expected: Vec<_> = (0..records.len()).filter(wins).map(|at| records[at].clone()).collect();
        let mut settings = json!({"keys": ["a", "b"], "strategy": strategy, "mergeEmptyKeys": merge_empty});
        if strategy.starts_with('m') {
            settings["strategyField"] = "rank".into();
        }
        assert_eq!(
            apply(&json!({"dedup": settings}), &records, random.usize(1..2000)),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn no_secret_reaches_a_log() {
    // Each job fails on the field `F`, whose value no number, date or XML can hold.
    let failures = [
        "mappings: [{source: F, target: out, transform: mustToInt}]",
        "mappings: [{source: F, target: copy}, {source: copy, target: out, transform: [trim, toDate]}]",
        "mappings: [{source: id, target: out, transform: [{coalesce: {fields: [F]}}, mustToInt]}]",
        "mappings: [{source: id, target: out, transform: [{compute: {expression: 'concat(F, 1) * 2'}}]}]",
        "mappings: [{source: F, target: out, transform: [{compute: {expression: 'inputValue * 2'}}]}]",
        "mappings: [{source: F, target: out, transform: [{lookup: {values: {a: b}}}]}]",
        "mappings: [{source: id, target: out, transform: [{compute: {expression: \"env('API_TOKEN')\"}}, mustToInt]}]",
        "mappings: [{source: id, target: out, transform: [{lookup: {file: keys.csv, key: id, value: pwd}}]}]\nsort: out",
        "filter: F > 1",
        "filter: (F ?? 1) - 1 > 0",
        "filter: env('API_TOKEN') > id * 1",
        "flattening: {sourceField: F, targetField: item, errorOnNonList: true}",
        "flattening: {sourceField: F, targetField: item}\nsort: item",
        "dedup: {keys: [id], strategy: max, strategyField: F}",
        "aggregate: {by: [id], fields: [{source: F, target: total, function: sum}]}",
        "unpivot: {keep: [id], nameField: name, valueField: value}\nfilter: value > 1",
        "unpivot: {keep: [id], nameField: name, valueField: value}\ndestination: {type: xml}",
        "destination: {type: xml}",
    ];
    const SECRET: &str = "31/01/2024 hunter2\u{1}";
    let rules =
        "tables: {t: [{type: transform, column: ssn, parameters: {type: mask}, operations: [DELETE]}]}";
    for (index, job) in failures.iter().enumerate() {
        for (field, flags) in [("Api_Key", ""), ("ssn", "--rules-config rules.yaml")] {
            let job = job
                .replace(" F", &format!(" {field}"))
                .replace("[F", &format!("[{field}"))
                .replace("(F", &format!("({field}"));
            let folder = Folder::new();
            folder.write("job.yaml", &job).write("rules.yaml", rules);
            folder.write("keys.csv", format!("id,pwd\n1,{SECRET}\n"));
            folder.write("in.csv", format!("id,{field}\n1,{SECRET}\n"));
            folder.write("in.json", json!({"id": 1, field: SECRET}).to_string());
            for input in ["in.csv", "in.json"] {
                let mode = ["halt", "skip", "collect"][index % 3];
                let mut command = folder.command(&format!(
                    "--config job.yaml --input {input} --loglevel debug --on-error {mode} {flags}"
                ));
                let log = finish(command.env("API_TOKEN", SECRET), b"").exited(1).stderr;
                assert!(!log.contains("hunter2"), "{job}\n{log}");
            }
        }
    }
}
