//! Times each transform, operator, reader, writer and shape of job by itself, through the real binary.
//!
//! `cargo bench` runs all of it, and `cargo bench -- WORD` the lines that hold that word.

mod data;
mod jobs;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::Wait4;

const BINARY: &str = env!("CARGO_BIN_EXE_colander");
const ROWS: usize = 400_000;
/// A step is applied this often to each row, so that it outweighs reading the row.
const REPEATS: usize = 8;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: u64,
}

/// The best of three runs. `table.csv` is piped to a job that reads standard input.
fn measure(folder: &Path, job: &str, flags: &[&str]) -> Cost {
    fs::write(folder.join("job.yaml"), job).unwrap();
    let piped = job.contains("file: '-'");
    let run = |_| {
        let _ = fs::remove_file(folder.join("out-bad.csv"));
        let mut command = Command::new(BINARY);
        command.args(["--config", "job.yaml", "--loglevel", "error"]).args(flags).current_dir(folder);
        let clock = Instant::now();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        std::thread::scope(|scope| {
            if piped {
                let mut table = File::open(folder.join("table.csv")).unwrap();
                scope.spawn(move || std::io::copy(&mut table, &mut input).unwrap());
            }
            std::io::copy(&mut output, &mut std::io::sink()).unwrap();
        });
        let ended = child.wait4().unwrap();
        assert!(ended.status.success(), "this job failed:\n{job}");
        Cost { seconds: clock.elapsed().as_secs_f64(), megabytes: ended.rusage.maxrss >> 20 }
    };
    (0..3).map(run).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
}

struct Bench {
    word: String,
    /// Inputs of `ROWS`, and of a quarter of that.
    large: TempDir,
    small: TempDir,
}

impl Bench {
    fn new(word: String) -> Self {
        let [large, small] = [ROWS, ROWS / 4].map(|rows| {
            let folder = tempfile::tempdir().unwrap();
            data::write_all(folder.path(), rows);
            folder
        });
        Bench { word, large, small }
    }

    /// The seconds that one thread takes for the mapping, without writing anything.
    fn mapping_seconds(&self, mapping: &str) -> f64 {
        let mappings: Vec<_> = (0..REPEATS).map(|n| format!("{{target: t{n}, {mapping}}}")).collect();
        let job = format!("source: {{file: table.csv}}\nmappings: [{}]", mappings.join(", "));
        measure(self.large.path(), &job, &["--dry-run", "--rows", "0", "--threads", "1"]).seconds
    }

    fn steps(&self) {
        println!("{:56} ns a value", "on one thread");
        let transforms = jobs::TRANSFORMS.iter().map(|(name, source, params)| {
            (name, format!("source: {source}, transform: {name}, params: {{{params}}}"))
        });
        let expressions = jobs::EXPRESSIONS.iter().map(|expression| {
            (expression, format!("source: id, transform: compute, params: {{expression: \"{expression}\"}}"))
        });
        let reading = self.mapping_seconds("source: id");
        for (name, mapping) in transforms.chain(expressions).filter(|(name, _)| name.contains(&self.word)) {
            let seconds = (self.mapping_seconds(&mapping) - reading).max(0.0);
            println!("{name:56} {:10.0}", seconds * 1e9 / (ROWS * REPEATS) as f64);
        }
    }

    /// A growth of 1 is linear: four times the input takes four times as long.
    fn job(&self, name: &str, input: &str, output: &str, rest: &str) {
        if name.contains(&self.word) {
            let job = format!("source: {{file: '{input}'}}\ndestination: {{file: '{output}'}}\n{rest}");
            let flags: &[_] = if input == "-" { &["--from", "csv", "--to", "csv"] } else { &[] };
            let [large, small] = [&self.large, &self.small].map(|folder| measure(folder.path(), &job, flags));
            let growth = large.seconds / small.seconds / 4.0;
            println!("{name:40} {:8.3} {:8} {growth:8.2}", large.seconds, large.megabytes);
        }
    }

    fn jobs(&self) {
        println!(
            "\n{:40} {:>8} {:>8} {:>8}",
            format!("{ROWS} rows, on all cores"),
            "seconds",
            "MB",
            "growth"
        );
        for format in jobs::FORMATS {
            let file = format!("out.{format}");
            self.job(&format!("write {format}"), "table.csv", &file, "");
            self.job(&format!("read {format}"), &file, "out-read.csv", "");
        }
        for (name, input, rest) in jobs::shapes() {
            self.job(name, input, if input == "-" { "-" } else { "out.csv" }, &rest);
        }
    }
}

fn assert_every_transform_is_timed() {
    let list = String::from_utf8(Command::new(BINARY).arg("transforms").output().unwrap().stdout).unwrap();
    for name in list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        assert!(jobs::TRANSFORMS.iter().any(|(timed, ..)| *timed == name), "add {name} to TRANSFORMS");
    }
}

fn main() {
    assert_every_transform_is_timed();
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let bench = Bench::new(word.unwrap_or_default());
    bench.steps();
    bench.jobs();
}
