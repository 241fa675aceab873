//! A run that is cut short leaves the table, or the output file, as it was.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::support::server::{Server, output_of};
use crate::{Servers, Workspace, assert_has, failure, tests};

tests![
    a_signal_in_mid_load,
    a_signal_while_the_server_works,
    a_lost_server_in_mid_load,
    a_lost_server_in_mid_read
];

const OURS: &str =
    "FROM pg_stat_activity WHERE application_name = 'colander' AND datname = current_database()";
const LOADERS: [&str; 4] = [
    // A table without rules is loaded through one COPY, and any other batch by batch.
    "preload: [DROP TABLE t, 'CREATE TABLE t (id int, name text, n int DEFAULT nextval(''progress''))']",
    "mode: copy",
    "mode: upsert, keys: id",
    "mode: sql, command: 'INSERT INTO t VALUES ($1, $2)'",
];

#[derive(Clone, Copy, Debug)]
enum Loss {
    Cut,
    Terminated,
    Stopped,
    Crashed,
}

const LOSSES: [Loss; 4] = [Loss::Cut, Loss::Terminated, Loss::Stopped, Loss::Crashed];

fn wait_until(workspace: &Workspace, condition: &str) {
    for _ in 0..3000 {
        if workspace.sql(&format!("SELECT {condition}")) == "t" {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it never came to {condition}");
}

/// A connection string that leads through a relay of ours, and the way to cut it.
fn relayed(workspace: &Workspace) -> (String, impl FnOnce() + use<>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let db = format!("{} host=127.0.0.1 port={}", workspace.db, listener.local_addr().unwrap().port());
    let socket = workspace.server.folder.path().join(format!(".s.PGSQL.{}", workspace.server.port));
    let (sender, ends) = mpsc::channel();
    std::thread::spawn(move || {
        let (near, far) = (listener.accept().unwrap().0, UnixStream::connect(socket).unwrap());
        sender.send((near.try_clone().unwrap(), far.try_clone().unwrap())).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &near, &mut &far));
            scope.spawn(|| io::copy(&mut &far, &mut &near));
        });
    });
    let cut = move || {
        let (near, far) = ends.recv().unwrap();
        near.shutdown(Shutdown::Both).and(far.shutdown(Shutdown::Both)).unwrap();
    };
    (db, cut)
}

/// Starts a run with `start`, which is given a connection string, and takes the server away from it.
fn lose_server(workspace: &Workspace, loss: Loss, start: impl FnOnce(&str) -> Child) {
    let run = match loss {
        Loss::Cut => {
            let (db, cut) = relayed(workspace);
            let run = start(&db);
            cut();
            run
        }
        _ => start(&workspace.db),
    };
    match loss {
        Loss::Cut => {}
        Loss::Terminated => drop(workspace.sql(&format!("SELECT pg_terminate_backend(pid) {OURS}"))),
        Loss::Stopped => assert!(workspace.server.control("restart", "fast")),
        Loss::Crashed => assert!(workspace.server.control("restart", "immediate")),
    }
    assert_has(&failure(run.wait_with_output()), "the connection to PostgreSQL was lost");
    wait_until(workspace, &format!("NOT EXISTS (SELECT {OURS})"));
}

fn with_old_row(server: &Server) -> Workspace<'_> {
    let workspace = Workspace::new(server);
    workspace.sql("CREATE SEQUENCE progress; CREATE TABLE t (id int PRIMARY KEY, name text, n int DEFAULT nextval('progress'));
         INSERT INTO t VALUES (0, 'old')");
    workspace
}

/// A load that has stored rows and waits for more on its standard input.
fn start_load(workspace: &Workspace, db: &str, loader: &str) -> Child {
    let job = format!(
        "source: {{type: csv, file: '-'}}\n\
         destination: {{type: postgres, target_table: t, loader: {{truncate: true, {loader}}}}}"
    );
    // A sequence shows progress even from outside the transaction.
    workspace.sql("ALTER SEQUENCE progress RESTART");
    let mut command = workspace.command(&job);
    let mut run = command.args(["--db", db]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let rows: String = (1..3000).map(|id| format!("{id},{}\n", "x".repeat(2000))).collect();
    run.stdin.as_mut().unwrap().write_all(format!("id,name\n{rows}").as_bytes()).unwrap();
    wait_until(workspace, "last_value > 100 FROM progress");
    run
}

fn kill(workspace: &Workspace, mut run: Child, signal: &str) {
    let _open_input = run.stdin.take();
    output_of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", run.id())]));
    assert!(!run.wait().unwrap().success());
    wait_until(workspace, &format!("NOT EXISTS (SELECT {OURS})"));
    assert_eq!(workspace.sql("SELECT id, name FROM t"), "0|old", "{signal}");
}

fn a_signal_in_mid_load(servers: &Servers) {
    let workspace = with_old_row(servers.plain());
    for signal in ["INT", "TERM", "KILL"] {
        for loader in LOADERS {
            kill(&workspace, start_load(&workspace, &workspace.db, loader), signal);
        }
    }
}

fn a_signal_while_the_server_works(servers: &Servers) {
    let workspace = with_old_row(servers.plain());
    let mut run = start_load(&workspace, &workspace.db, "postload: SELECT pg_sleep(600)");
    run.stdin = None;
    wait_until(&workspace, &format!("wait_event = 'PgSleep' {OURS}"));
    kill(&workspace, run, "INT");
}

fn a_lost_server_in_mid_load(_: &Servers) {
    let server = Server::start();
    let workspace = with_old_row(&server);
    for loss in LOSSES {
        for loader in LOADERS {
            lose_server(&workspace, loss, |db| start_load(&workspace, db, loader));
            assert_eq!(workspace.sql("SELECT id, name FROM t"), "0|old", "{loss:?}, {loader}");
        }
    }
}

fn a_lost_server_in_mid_read(_: &Servers) {
    let server = Server::start();
    let workspace = Workspace::new(&server);
    workspace.folder.write("out.csv", "old");
    for loss in LOSSES {
        for (last, params) in [("50000", "[]"), ("$1", "[50000]")] {
            let query =
                format!("SELECT md5(i::text), pg_sleep(i / 50000 * 600) FROM generate_series(1, {last}) i");
            let source = format!("source: {{type: postgres, query: '{query}', params: {params}}}");
            lose_server(&workspace, loss, |db| {
                let mut command = workspace.command(&format!("{source}\ndestination: {{file: out.csv}}"));
                let run = command.args(["--db", db]).stderr(Stdio::piped()).spawn().unwrap();
                wait_until(&workspace, &format!("wait_event = 'PgSleep' {OURS}"));
                run
            });
            assert_eq!(workspace.folder.read("out.csv"), "old", "{loss:?}");
            assert_eq!(workspace.folder.names(), ["job.yaml", "out.csv"]);
        }
    }
}
