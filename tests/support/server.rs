//! A throwaway PostgreSQL server in a temporary folder.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The folder of the server's programs: on the `PATH`, or where Debian keeps them.
pub fn programs() -> Option<PathBuf> {
    let on_path = std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders = on_path.into_iter().chain(versions.map(|version| version.path().join("bin")));
    folders.find(|folder| ["initdb", "pg_ctl", "psql"].iter().all(|program| folder.join(program).exists()))
}

/// Keeps a command away from the developer's own databases and password files.
pub fn isolate(command: &mut Command, home: &Path) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("PG")) {
        command.env_remove(name);
    }
    command.env_remove("DB_CREDENTIALS").env("HOME", home).env("PGHOST", home);
}

/// Runs a command that must succeed, and gives what it printed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Trusts the user `postgres` on its socket. Stopped and removed when dropped.
pub struct Server {
    pub folder: TempDir,
    pub port: u16,
    /// The server refuses to run as root.
    stand_in: Option<u32>,
}

impl Server {
    /// A server that listens on its socket alone.
    pub fn start() -> Server {
        Server::start_with("", |_| {})
    }

    /// `prepare` may put files in the data folder, which `settings` can name.
    pub fn start_with(settings: &str, prepare: impl FnOnce(&Path)) -> Server {
        let folder = tempfile::Builder::new().prefix("pg").tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let stand_in = is_root.then(|| output_of(Command::new("id").args(["-u", "nobody"])).parse().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Server { folder, port, stand_in };
        let (home, data) = (server.folder.path(), server.data());
        chown(home, stand_in, None).unwrap();
        let flags = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"];
        output_of(server.program("initdb").args(flags).arg(&data));
        prepare(&data);
        let place = format!("port = {port}\nunix_socket_directories = '{}'", home.display());
        let settings = format!("{place}\nlisten_addresses = ''\nfsync = off\n{settings}\n");
        fs::write(data.join("postgresql.auto.conf"), settings).unwrap();
        for file in fs::read_dir(&data).unwrap() {
            chown(file.unwrap().path(), stand_in, None).unwrap();
        }
        output_of(server.program("pg_ctl").args(["start", "--log=log", "-D"]).arg(&data));
        server
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(programs().expect("PostgreSQL is installed").join(name));
        isolate(command.current_dir(&self.folder), self.folder.path());
        if let Some(user) = self.stand_in {
            command.uid(user);
        }
        command
    }

    /// Creates a database, and gives its connection string.
    pub fn new_database(&self) -> String {
        let name = format!("test_{}", fastrand::u64(..));
        self.sql(&self.connection("postgres"), &format!("CREATE DATABASE {name}"));
        self.connection(&name)
    }

    pub fn connection(&self, database: &str) -> String {
        format!("host={} port={} user=postgres dbname={database}", self.folder.path().display(), self.port)
    }

    /// Runs statements. Gives their rows, with `|` between values and `∅` for null.
    pub fn sql(&self, connection: &str, statements: &str) -> String {
        let flags = ["-qXAt", "-Pnull=∅", "-vON_ERROR_STOP=1", "-d", connection, "-c", statements];
        output_of(self.program("psql").env("PGCLIENTENCODING", "UTF8").args(flags))
    }

    /// Runs `pg_ctl stop` or `pg_ctl restart`, in the mode `fast` or `immediate`.
    pub fn control(&self, action: &str, mode: &str) -> bool {
        let mut command = self.program("pg_ctl");
        command.args([action, "--log=log", "--mode", mode, "-D"]).arg(self.data());
        command.output().is_ok_and(|output| output.status.success())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.control("stop", "immediate");
    }
}
