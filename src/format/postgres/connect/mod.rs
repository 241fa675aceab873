//! Reaches a server the way `psql` would.

mod conninfo;
mod tls;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::conninfo::Conninfo;
use self::tls::Tls;
use super::session::describe;

pub type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

const DEFAULT_TIMEOUT_SECONDS: u64 = 15;
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

struct Server {
    /// A name, an address, or the folder of a socket.
    host: String,
    address: Option<std::net::IpAddr>,
    port: u16,
}

impl Server {
    fn over_tcp(&self) -> bool {
        self.address.is_some() || !self.host.starts_with('/')
    }
}

/// Connects to the first of the string's hosts that lets us in.
pub async fn connect(text: &str) -> Result<(Client, Connection)> {
    let info = Conninfo::resolve(text, |name| std::env::var(name).ok().filter(|value| !value.is_empty()))?;
    let servers = servers(&info)?;
    let tls = Tls::new(&info, servers.iter().any(Server::over_tcp))?;
    let seconds = match info.get("connect_timeout") {
        Some(text) => text.parse().ok().context("`connect_timeout` must be a number of seconds")?,
        None => DEFAULT_TIMEOUT_SECONDS,
    };
    let patience = if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds) };
    let mut failures = Vec::new();
    for server in &servers {
        let attempts = if server.over_tcp() { tls.attempts } else { &[SslMode::Disable] };
        let connecting = try_modes(config(&info, server)?, attempts, &tls.connector);
        let reason = match tokio::time::timeout(patience, connecting).await {
            Ok(Ok(connected)) => return Ok(connected),
            Ok(Err(reason)) => reason,
            Err(_) => format!("no answer within {seconds} seconds (`connect_timeout`)"),
        };
        failures.push(format!("{}, port {}: {reason}", server.host, server.port));
    }
    bail!("cannot connect to PostgreSQL at {}", crate::secrets::hide_passwords(&failures.join("; nor at ")))
}

async fn try_modes(
    mut config: Config,
    modes: &[SslMode],
    connector: &MakeRustlsConnect,
) -> Result<(Client, Connection), String> {
    let mut reasons = Vec::new();
    for mode in modes {
        let error = match config.ssl_mode(*mode).connect(connector.clone()).await {
            Ok(connected) => return Ok(connected),
            Err(error) => error,
        };
        reasons.push(describe(&error));
        // Only a failed handshake or a rule in pg_hba.conf can turn out otherwise in the next mode.
        let by_rule = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        if !by_rule && !error.to_string().contains("TLS") {
            break;
        }
    }
    reasons.dedup();
    Err(reasons.join("; then: "))
}

fn servers(info: &Conninfo) -> Result<Vec<Server>> {
    let list = |keyword| info.get(keyword).unwrap_or_default().split(',').map(str::trim).collect::<Vec<_>>();
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len());
    if ports.len() != 1 && ports.len() != count {
        bail!("the connection names {count} hosts, but {} ports", ports.len());
    }
    let server = |index: usize| {
        let port = match ports[index % ports.len()] {
            "" => 5432,
            port => port.parse().ok().context("the connection's port is not a number up to 65535")?,
        };
        let address = addresses.get(index).copied().filter(|address| !address.is_empty());
        let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
        let host = (hosts.get(index).copied().filter(|host| !host.is_empty()))
            .or(address)
            .or_else(|| SOCKET_FOLDERS.into_iter().find(has_socket))
            .unwrap_or("localhost");
        let address = address.map(str::parse).transpose().context("`hostaddr` is not an IP address")?;
        Ok(Server { host: host.to_owned(), address, port })
    };
    let mut servers = (0..count).map(server).collect::<Result<Vec<_>>>()?;
    if info.get("load_balance_hosts") == Some("random") {
        servers.rotate_left(getrandom::u32().unwrap_or(0) as usize % count);
    }
    Ok(servers)
}

fn config(info: &Conninfo, server: &Server) -> Result<Config> {
    let role = info.get("target_session_attrs").map(|role| match role {
        "primary" => "read-write",
        "standby" => "read-only",
        "prefer-standby" => "any",
        other => other,
    });
    let name = info.get("application_name").or(info.get("fallback_application_name"));
    // Keep-alives start early, so that a dead network ends the run in minutes rather than hours.
    let adapted = [
        ("application_name", name.or(Some("colander"))),
        ("keepalives_idle", info.get("keepalives_idle").or(Some("60"))),
        ("keepalives_interval", info.get("keepalives_interval").or(Some("10"))),
        ("keepalives_retries", info.get("keepalives_count")),
        ("target_session_attrs", role),
    ];
    let unchanged = ["channel_binding", "keepalives", "options", "sslnegotiation", "tcp_user_timeout"];
    let pairs = adapted.into_iter().chain(unchanged.map(|keyword| (keyword, info.get(keyword))));
    let quoted = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
    let text: String =
        pairs.filter_map(|(key, value)| Some(format!("{key}='{}' ", quoted(value?)))).collect();
    let mut config: Config = text.parse().map_err(|error| anyhow!(describe(&error)))?;

    let user = match info.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().ok().context("the connection names no user")?,
    };
    let database = info.get("dbname").unwrap_or(&user);
    let listed_as = if SOCKET_FOLDERS.contains(&server.host.as_str()) { "localhost" } else { &server.host };
    if let Some(password) = info.password([listed_as, &server.port.to_string(), database, &user]) {
        config.password(password);
    }
    config.host(&server.host).port(server.port).dbname(database).user(&user);
    if let Some(address) = server.address {
        config.hostaddr(address);
    }
    Ok(config)
}
