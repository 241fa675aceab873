//! Signals, full disks, missing permissions, and files that are not what they seem.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use crate::support::{Folder, Ran, finish, project};
use crate::{FILES, shell};

const SMALL: &str = "id\n1\n";

/// Far more than a pipe holds, even compressed.
fn table() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |id| format!("{id},{:032x}{:032x}\n", random.u128(..), random.u128(..));
    "id,text\n".to_owned() + &(0..8000).map(row).collect::<String>()
}

fn run_shell(folder: &Folder, script: &str) -> Ran {
    finish(&mut shell(folder, script), b"")
}

fn start(mut command: Command) -> Child {
    command.env("COLANDER_BATCH_BYTES", "4096");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn end(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    Ran {
        status: output.status.code(),
        stdout: String::new(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Starts a run, and gives it once it has taken most of a table and waits for more.
fn in_mid_run(command: Command) -> Child {
    let mut child = start(command);
    child.stdin.as_mut().unwrap().write_all(table().as_bytes()).unwrap();
    child
}

fn send(signal: i32, child: &Child) {
    run_shell(&Folder::new(), &format!("kill -{signal} {}", child.id())).succeeded();
}

/// Calls `attempt` with a folder and the name of an old output in it, which must then be as it was.
fn for_each_destination(attempt: impl Fn(&Folder, &str)) {
    for extension in FILES {
        let (folder, output) = (Folder::new(), format!("out.{extension}"));
        folder.write("in.csv", SMALL).run(&format!("convert in.csv {output}")).succeeded();
        folder.write("in.csv", table());
        let old = fs::read(folder.path(&output)).unwrap();
        attempt(&folder, &output);
        assert_eq!(fs::read(folder.path(&output)).unwrap(), old, "{output}");
        assert_eq!(folder.names(), ["in.csv", &output]);
    }
}

#[test]
fn a_signal_leaves_the_old_output_and_nothing_else() {
    const HUP: i32 = 1;
    const INT: i32 = 2;
    const KILL: i32 = 9;
    const TERM: i32 = 15;
    let under_nohup = run_shell(&Folder::new(), "kill -HUP $$").status.is_some();
    for_each_destination(|folder, output| {
        for signal in [INT, TERM, KILL].into_iter().chain((!under_nohup).then_some(HUP)) {
            let report = if signal == KILL { "" } else { "--report new/report.json" };
            let mut child = in_mid_run(folder.command(&format!("convert - {output} --from csv {report}")));
            let _open = child.stdin.take();
            send(signal, &child);
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            for name in folder.names().iter().filter(|name| signal == KILL && name.starts_with(".colander-"))
            {
                fs::remove_file(folder.path(name)).unwrap();
            }
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_hang_up_that_the_caller_ignores_stays_ignored() {
    let folder = Folder::new();
    let child = in_mid_run(shell(&folder, "trap '' HUP; exec $0 convert - out.csv --from csv"));
    send(1, &child);
    end(child).succeeded();
    assert_eq!(folder.read("out.csv"), table());
}

#[test]
fn a_full_disk_leaves_the_old_output_and_nothing_else() {
    for_each_destination(|folder, output| {
        run_shell(folder, &format!("ulimit -f 16; exec $0 convert in.csv {output}"))
            .exited(1)
            .said("too large");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_fails_the_run() {
    let folder = Folder::new();
    folder.write("in.csv", SMALL);
    for format in FILES.iter().filter(|format| !format.contains('.')) {
        folder.run(&format!("convert in.csv /dev/full --to {format}")).exited(1).said("No space");
        run_shell(&folder, &format!("$0 convert in.csv --to {format} >/dev/full")).exited(1).said("No space");
    }
}

#[test]
fn an_error_file_that_cannot_grow_fails_the_run_and_keeps_its_rows() {
    let folder = Folder::new();
    let rejects = "id,etl_record,etl_line,etl_error_message\n".to_owned() + &"old,,1,why\n".repeat(2000);
    folder.write("in.csv", "id\n1\n2,3\n").write("out.csv", "old").write("bad.csv", &rejects);
    run_shell(&folder, "ulimit -f 16; exec $0 convert in.csv out.csv --on-error skip --error-file bad.csv")
        .exited(1)
        .said("bad.csv");
    assert_eq!((folder.read("out.csv"), folder.read("bad.csv")), ("old".to_owned(), rejects));
}

#[test]
fn an_error_file_whose_reader_has_gone_fails_the_run() {
    let folder = Folder::new();
    folder.write("in.csv", "id\n1\n".to_owned() + &"2,3\n".repeat(20_000)).write("out.csv", "old");
    let script =
        "mkfifo bad; head -c 1 bad & exec $0 convert in.csv out.csv --on-error skip --error-file bad";
    run_shell(&folder, script).exited(1).said("cannot write bad");
    assert_eq!(folder.read("out.csv"), "old");
}

#[test]
fn a_folder_or_a_file_that_is_not_writable_is_left_alone() {
    // Permissions do not bind root, and another user may not be able to reach the binary where it was built.
    let programs = Folder::new();
    run_shell(&programs, "chmod 755 . && { ln $0 colander || cp $0 colander; }").succeeded();
    for_each_destination(|folder, output| {
        let is_root = fs::metadata(folder.path("in.csv")).unwrap().uid() == 0;
        for (folder_mode, file_mode) in [(0o555, 0o666), (0o777, 0o444)] {
            fs::set_permissions(folder.path(""), Permissions::from_mode(folder_mode)).unwrap();
            fs::set_permissions(folder.path(output), Permissions::from_mode(file_mode)).unwrap();
            let mut command = Command::new(programs.path("colander"));
            command.args(["convert", "in.csv", output]).current_dir(folder.path(""));
            if is_root {
                command.uid(65534).gid(65534);
            }
            finish(&mut command, b"").exited(1).said(&format!("cannot write {output}"));
        }
    });
}

#[test]
fn a_source_that_shrinks_leaves_the_old_output() {
    for_each_destination(|folder, output| {
        // The run opens both files before it reads on, and the second holds it up.
        run_shell(folder, "mkfifo in2.csv").succeeded();
        let child = start(folder.command(&format!("convert 'in*.csv' {output}")));
        let mut second = File::create(folder.path("in2.csv")).unwrap();
        folder.write("in.csv", SMALL);
        second.write_all(SMALL.as_bytes()).unwrap();
        drop(second);
        end(child).exited(1).said("shrank");
        fs::remove_file(folder.path("in2.csv")).unwrap();
    });
}

#[test]
fn a_source_of_any_format_that_is_cut_in_mid_run_gives_all_rows_or_fails() {
    for extension in FILES {
        let (folder, input) = (Folder::new(), format!("cut.{extension}"));
        folder.write("in.csv", table()).run(&format!("convert in.csv {input}")).succeeded();
        let mut child = start(folder.command(&format!("convert {input} --to csv --threads 1")));
        let (mut rows, mut first) = (child.stdout.take().unwrap(), [0]);
        rows.read_exact(&mut first).unwrap();
        let file = File::options().write(true).open(folder.path(&input)).unwrap();
        file.set_len(file.metadata().unwrap().len() * 3 / 4).unwrap();
        let mut rest = String::new();
        rows.read_to_string(&mut rest).unwrap();
        // A reader may have had the whole file by then.
        let complete = rest == table()[1..];
        end(child).exited(if complete { 0 } else { 1 });
    }
}

#[test]
fn a_file_that_was_cut_off_is_refused() {
    for extension in ["json", "xml", "xlsx", "parquet", "arrow", "csv.gz", "csv.zst"] {
        let (folder, input) = (Folder::new(), format!("cut.{extension}"));
        folder.write("in.csv", table()).run(&format!("convert in.csv {input}")).succeeded();
        let whole = fs::read(folder.path(&input)).unwrap();
        for length in [whole.len() / 2, whole.len() - 3] {
            folder
                .write(&input, &whole[..length])
                .run(&format!("convert {input} out.csv"))
                .exited(1)
                .said(&input);
            assert!(!folder.path("out.csv").exists());
        }
    }
}

#[test]
fn a_bad_last_record_leaves_the_old_output() {
    for_each_destination(|folder, output| {
        for last in ["1,2,3\n".as_bytes(), b"1,\"open\n", b"1,\xFF\n"] {
            folder.write("in.csv", [table().as_bytes(), last].concat());
            end(start(folder.command(&format!("convert in.csv {output}")))).exited(1).said("in.csv:8002");
        }
    });
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    folder.write("in.csv", table());
    for format in FILES.iter().filter(|format| !format.contains('.')) {
        let mut child = start(folder.command(&format!("convert in.csv --to {format}")));
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(end(child).succeeded().stderr, "", "{format}");
    }
}

#[test]
fn no_row_after_the_first_bad_record_reaches_a_pipe() {
    let folder = Folder::new();
    let long = "x".repeat(100_000);
    folder.write("in.csv", format!("id,text\n1,{long}\nbad\n{}", format!("2,{long}\n").repeat(20)));
    for _ in 0..30 {
        let mut command = folder.command("convert in.csv --to csv --threads 8");
        let ran = finish(command.env("COLANDER_BATCH_BYTES", "1"), b"").exited(1);
        assert!(ran.stdout == format!("id,text\n1,{long}\n"), "{} rows came", ran.stdout.lines().count());
    }
}

#[test]
fn a_closed_log_does_not_stop_the_run() {
    let folder = Folder::new();
    let mut child = in_mid_run(folder.command("convert - out.csv --from csv --on-error skip"));
    drop(child.stderr.take());
    child.stdin.as_mut().unwrap().write_all(b"1,2,3\n").unwrap();
    end(child).succeeded();
    assert_eq!(folder.read("out.csv"), table());
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_its_links() {
    for extension in FILES {
        let (folder, real, link) =
            (Folder::new(), format!("data/real.{extension}"), format!("link.{extension}"));
        symlink(&real, folder.path(&link)).unwrap();
        folder.write("in.csv", "id\nold\n").run(&format!("convert in.csv {link}")).succeeded();
        fs::set_permissions(folder.path(&real), Permissions::from_mode(0o640)).unwrap();
        folder.write("in.csv", SMALL).run(&format!("convert in.csv {link}")).succeeded();
        assert!(folder.path(&link).is_symlink());
        assert_eq!(fs::metadata(folder.path(&real)).unwrap().mode() & 0o777, 0o640);
        assert_eq!(folder.run(&format!("convert {real} --to csv")).stdout, SMALL);
    }
}

#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    for extension in FILES {
        let folder = Folder::new();
        folder.write("in.csv", SMALL);
        let pipe = format!("pipe.{extension}");
        let script =
            format!("mkfifo {pipe}; $0 convert in.csv {pipe} & $0 convert {pipe} --to csv && wait $!");
        assert_eq!(run_shell(&folder, &script).succeeded().stdout, SMALL);
        assert!(fs::metadata(folder.path(&pipe)).unwrap().file_type().is_fifo());
    }
}

#[test]
fn a_value_that_does_not_fit_its_type_never_makes_a_pipe_start_again() {
    let folder = Folder::new();
    folder.write("far.parquet", fs::read(project("testdata/cases/files/far.parquet")).unwrap());
    let expected = folder.run("convert far.parquet --to csv").succeeded().stdout;
    for script in [
        "cat far.parquet | $0 convert /dev/stdin out.arrow --from parquet",
        "$0 convert far.parquet /dev/fd/1 --to arrow | cat >out.arrow",
    ] {
        run_shell(&folder, script).succeeded();
        assert_eq!(folder.run("convert out.arrow --to csv").succeeded().stdout, expected);
    }
}

#[test]
fn a_file_that_the_shell_opened_for_appending_keeps_its_start() {
    let folder = Folder::new();
    folder.write("in.csv", SMALL);
    for (path, number) in [("-", 1), ("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3)] {
        folder.write("all.csv", "old\n");
        run_shell(&folder, &format!("$0 convert in.csv {path} --to csv --loglevel none {number}>>all.csv"))
            .succeeded();
        assert_eq!(folder.read("all.csv"), "old\nid\n1\n", "{path}");
        run_shell(&folder, &format!("$0 convert all.csv {path} --to csv {number}>>all.csv")).exited(2);
    }
}

#[test]
fn the_error_file_and_the_report_never_overwrite_another_file_of_the_run() {
    let folder = Folder::new();
    folder.write("in.csv", SMALL).write("out.csv", "old").write("job.yaml", "{}").write("sub/other", "");
    symlink("in.csv", folder.path("link.csv")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("in.csv"), folder.path("hard.csv")).unwrap();
    let taken =
        ["in.csv", "link.csv", "hard.csv", "sub/../in.csv", "new/../in.csv", "here/out.csv", "job.yaml"];
    for flag in ["--error-file", "--report"] {
        for path in taken {
            let arguments = format!("--config job.yaml --input in.csv --output out.csv {flag} {path}");
            folder.run(&arguments).exited(2).said("would overwrite");
        }
        folder.run(&format!("convert in.csv new.csv {flag} here/new.csv")).exited(2).said("would overwrite");
    }
    folder.run("convert in.csv out.csv --report both --error-file ./both").exited(2).said("would overwrite");
    assert_eq!(
        [folder.read("in.csv"), folder.read("out.csv"), folder.read("job.yaml")],
        [SMALL, "old", "{}"]
    );
}
