//! Tests that need a PostgreSQL server and more than a case file can describe.
//! Without a server installed they are reported as ignored.

mod connections;
mod faults;
mod loading;
#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, ExitCode, Output};
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Trial};

use crate::support::Folder;
use crate::support::server::{self, Server};

type Test = (&'static str, fn(&Servers));

macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[crate::Test] = &[$((stringify!($test), $test)),*];
    };
}
use tests;

/// Started on first use, and shared by the tests that leave them running.
#[derive(Default)]
struct Servers {
    plain: OnceLock<Server>,
    secure: OnceLock<Server>,
}

impl Servers {
    fn plain(&self) -> &Server {
        self.plain.get_or_init(Server::start)
    }
}

/// A folder to run jobs in, and a database of its own.
struct Workspace<'a> {
    server: &'a Server,
    db: String,
    folder: Folder,
}

impl<'a> Workspace<'a> {
    fn new(server: &'a Server) -> Self {
        Workspace { server, db: server.new_database(), folder: Folder::new() }
    }

    fn sql(&self, statements: &str) -> String {
        self.server.sql(&self.db, statements)
    }

    fn command(&self, job: &str) -> Command {
        let mut command = self.folder.write("job.yaml", job).command("--config job.yaml");
        command.env("DB_CREDENTIALS", &self.db);
        command
    }

    /// Runs a job that must succeed, and gives its report.
    fn run(&self, job: &str) -> serde_json::Value {
        server::output_of(self.command(job).args(["--report", "report.json"]));
        serde_json::from_str(&self.folder.read("report.json")).unwrap()
    }
}

/// The messages of a run that must have failed with status 1.
#[track_caller]
fn failure(output: std::io::Result<Output>) -> String {
    let output = output.unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{messages}");
    messages
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

fn main() -> ExitCode {
    let servers = Arc::new(Servers::default());
    let trial = |&(name, test): &Test| {
        let servers = servers.clone();
        let run = move || {
            test(&servers);
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(server::programs().is_none())
    };
    let trials = [connections::TESTS, faults::TESTS, loading::TESTS].concat().iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
