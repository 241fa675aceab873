//! Runs each case of `testdata/cases/*.toml` through the binary. `testdata/cases/README.md` has the format.

mod support;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use jiter::{Jiter, Peek};
use libtest_mimic::{Arguments, Trial};
use serde::Deserialize;
use support::server::{self, Server};
use support::{Folder, Ran, finish, project};

type Texts = BTreeMap<String, String>;

#[derive(Deserialize)]
struct CaseFile {
    case: Vec<Case>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    run: Runs,
    files: Texts,
    hex: Texts,
    copy: Vec<String>,
    env: Texts,
    stdin: String,
    exit: i32,
    out: Texts,
    json: Texts,
    has: BTreeMap<String, Vec<String>>,
    lacks: BTreeMap<String, Vec<String>>,
    absent: Vec<String>,
    report: BTreeMap<String, serde_json::Value>,
    sql: Option<String>,
    query: Option<String>,
    rows: String,
}

#[derive(Deserialize, Default)]
#[serde(untagged)]
enum Runs {
    #[default]
    None,
    One(String),
    Several(Vec<String>),
}

fn main() -> ExitCode {
    let server: Arc<LazyLock<Server>> = Arc::new(LazyLock::new(Server::start));
    let has_server = server::programs().is_some();
    let mut trials = Vec::new();
    for path in glob::glob(project("testdata/cases/*.toml").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let file: CaseFile = toml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        for case in file.case {
            let name = format!("{}: {}", path.file_stem().unwrap().display(), case.name);
            let is_ignored = case.sql.is_some() && !has_server;
            let server = server.clone();
            let test = move || {
                case.check(&server);
                Ok(())
            };
            trials.push(Trial::test(name, test).with_ignored_flag(is_ignored));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Case {
    fn prepare(&self) -> Folder {
        let folder = Folder::new();
        self.files.iter().for_each(|(name, text)| _ = folder.write(name, text));
        for (name, digits) in &self.hex {
            let byte = |at: usize| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
            folder.write(name, (0..digits.len()).step_by(2).map(byte).collect::<Vec<_>>());
        }
        for name in &self.copy {
            folder.write(name, std::fs::read(project("testdata/cases/files").join(name)).unwrap());
        }
        folder
    }

    fn run(&self, folder: &Folder, db: Option<&str>) -> Ran {
        let runs = match &self.run {
            Runs::None => &[][..],
            Runs::One(arguments) => std::slice::from_ref(arguments),
            Runs::Several(runs) => runs,
        };
        let run = |arguments: &String| {
            let mut command = folder.command(arguments);
            finish(command.envs(db.map(|db| ("DB_CREDENTIALS", db))).envs(&self.env), self.stdin.as_bytes())
        };
        let (last, earlier) = runs.split_last().expect("a case runs something");
        earlier.iter().for_each(|arguments| _ = run(arguments).succeeded());
        run(last).exited(self.exit)
    }

    fn check(&self, server: &LazyLock<Server>) {
        let folder = self.prepare();
        let db = self.sql.as_ref().map(|sql| {
            let db = server.new_database();
            server.sql(&db, &format!("CREATE SCHEMA cases; {sql}"));
            db
        });
        let ran = self.run(&folder, db.as_deref());
        if let Some(query) = &self.query {
            assert_eq!(server.sql(&db.expect("a case with `query` has `sql`"), query), self.rows.trim());
        }
        let read = |name: &str| match name {
            "-" => ran.stdout.clone(),
            "stderr" => ran.stderr.clone(),
            _ => folder.read(name),
        };
        for (name, text) in &self.out {
            assert_eq!(&read(name), text, "{name}");
        }
        for (name, text) in &self.json {
            assert_eq!(tokens(&read(name)), tokens(text), "{name}");
        }
        for (texts, wanted) in [(&self.has, true), (&self.lacks, false)] {
            for (name, text) in
                texts.iter().flat_map(|(name, texts)| texts.iter().map(move |text| (name, text)))
            {
                let found = read(name).to_lowercase().contains(&text.to_lowercase());
                assert_eq!(found, wanted, "whether {name} has {text:?}: {}", read(name));
            }
        }
        for name in &self.absent {
            assert!(!folder.path(name).exists(), "{name} exists");
        }
        for (key, value) in &self.report {
            let report: serde_json::Value = serde_json::from_str(&read("report.json")).unwrap();
            assert_eq!(&report[key], value, "the report's {key}");
        }
    }
}

/// JSON in a form in which the order of keys counts, and spacing and the spelling of numbers do not.
fn tokens(json: &str) -> String {
    fn read(parser: &mut Jiter, peek: Peek) -> String {
        let mut parts = Vec::new();
        match peek {
            Peek::String => format!("{:?}", parser.known_str().unwrap()),
            Peek::Null => parser.known_null().map(|()| "null".to_owned()).unwrap(),
            Peek::True | Peek::False => parser.known_bool(peek).unwrap().to_string(),
            Peek::Array => {
                let mut item = parser.known_array().unwrap();
                while let Some(peek) = item {
                    parts.push(read(parser, peek));
                    item = parser.array_step().unwrap();
                }
                format!("[{}]", parts.join(", "))
            }
            Peek::Object => {
                let mut key = parser.known_object().unwrap().map(str::to_owned);
                while let Some(name) = key {
                    let peek = parser.peek().unwrap();
                    parts.push(format!("{name:?}: {}", read(parser, peek)));
                    key = parser.next_key().unwrap().map(str::to_owned);
                }
                format!("{{{}}}", parts.join(", "))
            }
            _ => {
                let digits = std::str::from_utf8(parser.known_number_bytes(peek).unwrap()).unwrap();
                digits.parse::<bigdecimal::BigDecimal>().unwrap().normalized().to_plain_string()
            }
        }
    }
    let mut parser = Jiter::new(json.as_bytes());
    let peek = parser.peek().unwrap();
    let tokens = read(&mut parser, peek);
    parser.finish().unwrap();
    tokens
}
