//! Passwords, TLS and the other ways to say where the server is.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::server::{Server, output_of};
use crate::{Servers, Workspace, assert_has, failure, tests};

tests![
    each_ssl_mode,
    homemade_certificates,
    a_client_certificate,
    passwords_come_from_every_source,
    a_wrong_password_is_not_shown,
    the_next_host_is_tried_after_a_timeout,
];

const PASSWORD: &str = "p@ss:w/rd";
const IS_ENCRYPTED: &str =
    "source: {type: postgres, query: 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'}
destination: {type: csv, file: '-'}";
const RULES: &str = "local all postgres trust
hostssl all by_certificate 127.0.0.1/32 cert
hostssl all only_tls 127.0.0.1/32 trust
hostnossl all never_tls 127.0.0.1/32 trust
host all app 127.0.0.1/32 scram-sha-256";

fn openssl(folder: &Path, arguments: &str) {
    output_of(Command::new("openssl").current_dir(folder).args(arguments.split(' ')));
}

/// Makes `name.key`, and `name.crt` signed by itself or else by `root`.
fn certificate(folder: &Path, name: &str, subject: &str, signing: Option<&str>) {
    let request = format!(
        "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -subj /CN={subject}"
    );
    match signing {
        None => openssl(folder, &format!("{request} -x509 -out {name}.crt")),
        Some(flags) => {
            openssl(folder, &format!("{request} -out {name}.csr"));
            openssl(
                folder,
                &format!("x509 -req -in {name}.csr -CA root.crt -CAkey root.key -out {name}.crt {flags}"),
            );
        }
    }
}

fn start_secure(settings: &str, make_certificate: impl FnOnce(&Path)) -> Server {
    let settings = format!("listen_addresses = '127.0.0.1'\nssl = on\nssl_ca_file = 'root.crt'\n{settings}");
    let server = Server::start_with(&settings, |data| {
        fs::write(data.join("pg_hba.conf"), RULES).unwrap();
        certificate(data, "root", "root", None);
        certificate(data, "stranger", "root", None);
        make_certificate(data);
    });
    let roles = "CREATE USER by_certificate; CREATE USER only_tls; CREATE USER never_tls";
    server.sql(&server.connection("postgres"), &format!("{roles}; CREATE USER app PASSWORD '{PASSWORD}'"));
    server
}

fn secure(servers: &Servers) -> Workspace<'_> {
    Workspace::new(servers.secure.get_or_init(|| {
        start_secure("", |data| {
            fs::write(data.join("names"), "subjectAltName = DNS:db.test").unwrap();
            certificate(data, "server", "other.test", Some("-set_serial 1 -extfile names"));
            certificate(data, "client", "by_certificate", Some("-set_serial 2"));
        })
    }))
}

/// Connects on the loopback address. `~` in the settings is the folder of the certificates.
fn assert_outcomes(workspace: &Workspace, outcomes: &[(&str, Result<bool, &str>)]) {
    let (port, data) = (workspace.server.port, workspace.server.data());
    for (settings, expected) in outcomes {
        let settings = settings.replace('~', data.to_str().unwrap());
        let db = format!("hostaddr=127.0.0.1 port={port} host=db.test dbname=postgres user=app {settings}");
        let mut command = workspace.command(IS_ENCRYPTED);
        command.env("PGPASSWORD", PASSWORD).args(["--db", &db]);
        match expected {
            Ok(encrypted) => assert_eq!(output_of(&mut command), format!("ssl\n{encrypted}"), "{settings}"),
            Err(reason) => assert_has(&failure(command.output()), reason),
        }
    }
}

fn each_ssl_mode(servers: &Servers) {
    assert_outcomes(
        &secure(servers),
        &[
            ("", Ok(true)),
            ("sslmode=disable", Ok(false)),
            ("sslmode=disable user=only_tls", Err("pg_hba.conf")),
            ("sslmode=allow", Ok(false)),
            ("sslmode=allow user=only_tls", Ok(true)),
            ("sslmode=prefer user=never_tls", Ok(false)),
            ("sslmode=require channel_binding=require", Ok(true)),
            ("sslmode=require user=never_tls", Err("pg_hba.conf")),
            ("sslmode=require sslrootcert=~/stranger.crt", Err("certificate")),
            ("sslmode=verify-ca", Err("sslrootcert")),
            ("sslmode=verify-ca sslrootcert=~/root.crt host=wrong.test", Ok(true)),
            ("sslmode=verify-ca sslrootcert=~/stranger.crt", Err("certificate")),
            ("sslmode=verify-full sslrootcert=~/root.crt", Ok(true)),
            ("sslmode=verify-full sslrootcert=~/root.crt host=other.test", Err("not valid for name")),
            ("sslmode=verify-full sslrootcert=~/absent.crt", Err("absent.crt")),
            ("sslmode=verify-full", Err("certificate")),
            ("sslrootcert=system", Err("certificate")),
        ],
    );
}

fn homemade_certificates(_: &Servers) {
    let self_signed = start_secure("", |data| certificate(data, "server", "db.test", None));
    let without_extensions = start_secure("ssl_max_protocol_version = 'TLSv1.2'", |data| {
        certificate(data, "server", "db.test", Some("-set_serial 1"));
    });
    for (server, root) in [(self_signed, "server"), (without_extensions, "root")] {
        assert_outcomes(
            &Workspace::new(&server),
            &[
                ("sslmode=require", Ok(true)),
                (&format!("sslmode=verify-full sslrootcert=~/{root}.crt"), Ok(true)),
                (
                    &format!("sslmode=verify-full sslrootcert=~/{root}.crt host=wrong.test"),
                    Err("certificate"),
                ),
                ("sslmode=verify-ca sslrootcert=~/stranger.crt", Err("certificate")),
            ],
        );
    }
}

fn a_client_certificate(servers: &Servers) {
    assert_outcomes(
        &secure(servers),
        &[
            ("user=by_certificate sslcert=~/client.crt sslkey=~/client.key", Ok(true)),
            ("user=by_certificate", Err("certificate")),
        ],
    );
}

fn passwords_come_from_every_source(servers: &Servers) {
    let workspace = secure(servers);
    let port = workspace.server.port.to_string();
    let command = |db: &str| {
        let mut command = workspace.command(IS_ENCRYPTED);
        command.env_remove("DB_CREDENTIALS").args(["--db", db].iter().filter(|_| !db.is_empty()));
        command.envs([
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &port),
            ("PGUSER", "app"),
            ("PGDATABASE", "postgres"),
        ]);
        command
    };
    let connects = |command: &mut Command| assert_eq!(output_of(command), "ssl\ntrue");
    assert_has(&failure(command("").output()), "password");
    connects(command("").env("PGPASSWORD", PASSWORD));
    connects(&mut command(&format!("postgres://app:p%40ss%3Aw%2Frd@127.0.0.1:{port}/postgres")));
    connects(&mut command(&format!("postgres://app:{PASSWORD}@127.0.0.1:{port}/postgres")));
    connects(command(&format!("password='{PASSWORD}'")).env("PGPASSWORD", "overridden"));
    workspace
        .folder
        .write(".pg_service.conf", format!("[other]\npassword=no\n[shop]\npassword={PASSWORD}\n"));
    connects(&mut command("service=shop"));

    workspace.folder.write(".pgpass", format!("127.0.0.1:{port}:*:app:{}\n", PASSWORD.replace(':', "\\:")));
    let set_mode = |mode| fs::set_permissions(workspace.folder.path(".pgpass"), Permissions::from_mode(mode));
    set_mode(0o600).unwrap();
    connects(&mut command(""));
    set_mode(0o644).unwrap();
    assert_has(&failure(command("").output()), "chmod 600");
}

fn a_wrong_password_is_not_shown(servers: &Servers) {
    let workspace = secure(servers);
    let port = workspace.server.port;
    for db in [
        format!("postgres://app:hunter2@127.0.0.1:{port}/postgres"),
        format!("postgres://app:a/hunter2?@x@127.0.0.1:{port}/postgres"),
        format!("host=127.0.0.1 port={port} user= password=hunter2"),
        format!("host=127.0.0.1 port={port} user=app password=my hunter2"),
    ] {
        let messages =
            failure(workspace.command(IS_ENCRYPTED).args(["--loglevel", "debug", "--db", &db]).output());
        assert!(!messages.contains("hunter2"), "{messages}");
    }
}

fn the_next_host_is_tried_after_a_timeout(servers: &Servers) {
    let workspace = Workspace::new(servers.plain());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap().port();
    let command = |hosts: &str| {
        let mut command = workspace.command(IS_ENCRYPTED);
        command.args(["--db", &format!("{} connect_timeout=2 {hosts}", workspace.db)]);
        command
    };
    assert_has(&failure(command(&format!("host=127.0.0.1 port={silent}")).output()), "connect_timeout");
    let Server { folder, port, .. } = workspace.server;
    let both = format!("host=127.0.0.1,{} port={silent},{port}", folder.path().display());
    assert_eq!(output_of(&mut command(&both)), "ssl\nfalse");
}
