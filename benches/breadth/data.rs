//! The inputs. They are harder than those of `run.py`: more accents, quotes, line breaks and distinct values.

use std::path::Path;

use fastrand::Rng;

const NAMES: &[&str] =
    &["Zoë", "Ada", "Łukasz", "José María", "Дмитрий", "O'Neill", "明子", "Ångström", "Li", "Castellanos"];
const WORDS: &[&str] =
    &["leave", "at the door,", "\"fragile\"", "café", "ring twice\n", "gift", "naïve", "a & b", "parcel"];
const MONTHS: &[&str] = &["Jan", "Mar", "Jun", "Oct", "Dec"];

type Make = fn(&mut Rng, usize) -> String;

const COLUMNS: &[(&str, Make)] = &[
    ("id", |_, row| (1_000_000 + row).to_string()),
    ("key", |rng, row| format!("C{:08}", rng.usize(..=row))),
    ("name", |rng, _| format!("{} {}", pick(rng, NAMES), pick(rng, NAMES))),
    ("email", |rng, _| format!("User.{}@Example.org", rng.u32(..))),
    ("country", |rng, _| pick(rng, &["de", "fr", "us", "jp"]).to_owned()),
    ("flag", |rng, _| pick(rng, &["yes", "no", "true", "0"]).to_owned()),
    ("count", |rng, _| rng.u32(1..100).to_string()),
    ("amount", |rng, _| format!("{}.{:02}", rng.u32(..5000), rng.u32(..100))),
    ("price", |rng, _| format!("${},{:03}.50", rng.u32(1..100), rng.u32(..1000))),
    ("day", |rng, _| format!("{:02}/{:02}/{}", rng.u32(1..29), rng.u32(1..13), rng.u32(1990..2030))),
    ("spelled", |rng, _| format!("{} {} {}", rng.u32(1..29), pick(rng, MONTHS), rng.u32(1990..2030))),
    ("time", |rng, _| format!("2024-06-{:02}T{}:15:00", rng.u32(1..29), rng.u32(10..24))),
    ("epoch", |rng, _| rng.u32(1_000_000_000..1_700_000_000).to_string()),
    ("tags", |rng, _| (0..rng.usize(1..5)).map(|tag| format!("t{tag}")).collect::<Vec<_>>().join("|")),
    ("note", |rng, _| (0..rng.usize(..6)).map(|_| pick(rng, WORDS)).collect::<Vec<_>>().join(" ")),
];

fn pick(rng: &mut Rng, options: &[&'static str]) -> &'static str {
    options[rng.usize(..options.len())]
}

fn write(path: &Path, header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) {
    let mut file = csv::Writer::from_path(path).unwrap();
    [header].into_iter().chain(rows).for_each(|row| file.write_record(row).unwrap());
    file.flush().unwrap();
}

fn write_table(path: &Path, rows: usize, rng: &mut Rng) {
    let header = COLUMNS.iter().map(|(name, _)| name.to_string()).collect();
    write(path, header, (0..rows).map(|row| COLUMNS.iter().map(|(_, make)| make(rng, row)).collect()));
}

/// Writes a table of `rows`, and inputs of other shapes that are about as large.
pub fn write_all(folder: &Path, rows: usize) {
    let rng = &mut Rng::with_seed(1);
    write_table(&folder.join("table.csv"), rows, rng);

    std::fs::create_dir(folder.join("parts")).unwrap();
    for part in 0..rows / 400 {
        write_table(&folder.join(format!("parts/{part:05}.csv")), 400, rng);
    }

    let header = (0..1000).map(|column| format!("c{column}")).collect();
    let wide = (0..rows / 40).map(|_| (0..1000).map(|_| rng.u32(..1_000_000).to_string()).collect());
    write(&folder.join("wide.csv"), header, wide);

    let long = (0..rows / 6000).map(|row| {
        vec![row.to_string(), (0..130_000).map(|_| pick(rng, WORDS)).collect::<Vec<_>>().join(" ")]
    });
    write(&folder.join("long.csv"), vec!["id".to_owned(), "note".to_owned()], long);
}
