//! libpq's connection strings, and the variables and files that fill in what they leave out.
//!
//! In a malformed string any word may be part of the password, so errors here quote none of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::names;

/// Each keyword, with the variable that stands in for it.
const KEYWORDS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl", ""),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcompression", ""),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslpassword", ""),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// Passing over one of these would drop a protection that the user asked for.
const UNSUPPORTED: [&str; 5] = ["require_auth", "requirepeer", "sslcrl", "sslcrldir", "sslpassword"];

fn keyword(name: &str) -> Option<&'static str> {
    KEYWORDS.iter().map(|(keyword, _)| *keyword).find(|keyword| *keyword == name)
}

fn starts_with_setting(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, _)| keyword(name).is_some())
}

/// The settings of one connection.
#[derive(Default)]
pub struct Conninfo {
    values: BTreeMap<&'static str, String>,
    home: Option<PathBuf>,
}

impl Conninfo {
    /// The string wins over a service file, and that over the variables.
    pub fn resolve(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut info = Conninfo::parse(text.trim()).context("the connection string is malformed")?;
        info.home = variable("HOME").or_else(|| variable("USERPROFILE")).map(PathBuf::from);
        if let Some(service) = info.get("service").map(str::to_owned).or_else(|| variable("PGSERVICE")) {
            let own = variable("PGSERVICEFILE").map(PathBuf::from).or(info.in_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
            info.fill_from_service(&service, own.into_iter().chain(shared))?;
        }
        for (keyword, name) in KEYWORDS.iter().filter(|(_, name)| !name.is_empty()) {
            variable(name).into_iter().for_each(|value| info.fill(keyword, value));
        }
        if let Some(keyword) = UNSUPPORTED.iter().find(|keyword| info.get(keyword).is_some()) {
            bail!("the connection setting `{keyword}` is not supported");
        }
        if info.get("gssencmode") == Some("require") {
            bail!("GSSAPI encryption is not supported; use `sslmode`");
        }
        Ok(info)
    }

    /// An empty setting is an absent one.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(path))
    }

    fn fill(&mut self, keyword: &'static str, value: String) {
        if self.get(keyword).is_none() {
            self.values.insert(keyword, value);
        }
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        let Some(keyword) = keyword(name) else {
            let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let shown = plain && self.get("password").is_none();
            let what =
                if shown { format!("the unknown setting `{name}`") } else { "an unknown setting".into() };
            match names::nearest(KEYWORDS.iter().map(|(keyword, _)| *keyword), name) {
                Some(nearest) => bail!("it has {what}; did you mean `{nearest}`?"),
                None => bail!("it has {what}; the settings are libpq's, such as `host` and `sslmode`"),
            }
        };
        match (keyword, value.as_str()) {
            ("ssl", "true") => self.values.insert("sslmode", "require".to_owned()),
            _ => self.values.insert(keyword, value),
        };
        Ok(())
    }

    fn parse(text: &str) -> Result<Self> {
        let mut info = Conninfo::default();
        let is_ours = |scheme: &str| ["postgres", "postgresql"].contains(&scheme.to_lowercase().as_str());
        match text.split_once("://").filter(|(scheme, _)| !scheme.contains('=')) {
            Some((scheme, rest)) if is_ours(scheme) => info.read_url(rest)?,
            Some(_) => bail!("a URL must begin with `postgres://` or `postgresql://`"),
            None if text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) => {
                info.fill("dbname", text.to_owned())
            }
            None => info.read_pairs(text)?,
        }
        Ok(info)
    }

    fn read_url(&mut self, url: &str) -> Result<()> {
        let decoded = |part: &str| match percent_encoding::percent_decode_str(part).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => bail!("its percent-escapes are not UTF-8; write a percent sign as `%25`"),
        };
        // People leave `@`, `/` and `?` in passwords unescaped. The last `@` before the settings ends one.
        let settings =
            url.match_indices('?').map(|(at, _)| at).find(|at| starts_with_setting(&url[at + 1..]));
        let mut rest = url;
        if let Some(at) = url[..settings.unwrap_or(url.len())].rfind('@') {
            let (user, password) = url[..at].split_once(':').unwrap_or((&url[..at], ""));
            self.fill("user", decoded(user)?);
            self.fill("password", decoded(password)?);
            rest = &url[at + 1..];
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = place.split_once('/').unwrap_or((place, ""));
        let (mut hosts, mut ports) = (Vec::new(), Vec::new());
        for server in servers.split(',') {
            let (host, port) = match server.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
                Some((address, port)) => (address, port.trim_start_matches(':')),
                None => server.split_once(':').unwrap_or((server, "")),
            };
            hosts.push(decoded(host)?);
            ports.push(port);
        }
        self.fill("host", hosts.join(","));
        self.fill("port", if ports.concat().is_empty() { String::new() } else { ports.join(",") });
        self.fill("dbname", decoded(database)?);
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').context("a setting after `?` has no `=`")?;
            self.set(name, decoded(value)?)?;
        }
        Ok(())
    }

    fn read_pairs(&mut self, mut text: &str) -> Result<()> {
        while !text.is_empty() {
            let Some((name, rest)) = text.split_once('=').filter(|(name, _)| !name.trim_end().contains(' '))
            else {
                bail!("it must be a `postgres://` URL or `key=value` pairs, with quotes around spaces");
            };
            // An unset variable leaves `user= password=…`, which must not become the user's name.
            let is_empty = rest.starts_with(char::is_whitespace) && starts_with_setting(rest.trim_start());
            let (value, rest) = if is_empty { (String::new(), rest) } else { read_value(rest.trim_start())? };
            self.set(name.trim_end(), value)?;
            text = rest.trim_start();
        }
        Ok(())
    }

    fn fill_from_service(&mut self, service: &str, files: impl Iterator<Item = PathBuf>) -> Result<()> {
        let heading = format!("[{service}]");
        for file in files {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            let mut lines = text.lines().map(str::trim).zip(1..);
            if !lines.any(|(line, _)| line == heading) {
                continue;
            }
            let section = lines.take_while(|(line, _)| !line.starts_with('['));
            for (line, number) in section.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
                let setting =
                    line.split_once('=').and_then(|(name, value)| Some((keyword(name.trim())?, value)));
                let (keyword, value) =
                    setting.with_context(|| format!("{}:{number}: unknown setting", file.display()))?;
                self.fill(keyword, value.trim().to_owned());
            }
            return Ok(());
        }
        bail!("no service file defines the service `{service}`")
    }

    /// The password that is set, or else the first in the password file for this host, port, database and user.
    pub fn password(&self, wanted: [&str; 4]) -> Option<String> {
        if let Some(password) = self.get("password") {
            return Some(password.to_owned());
        }
        let file = self.get("passfile").map(PathBuf::from).or(self.in_home(".pgpass"))?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
            log::warn!("{} is not used, because others can read it; `chmod 600` it", file.display());
            return None;
        }
        find_password(&std::fs::read_to_string(file).ok()?, wanted)
    }
}

/// Reads a value, bare or in single quotes, and gives what follows it.
fn read_value(text: &str) -> Result<(String, &str)> {
    let quoted = text.starts_with('\'');
    let mut chars = text[usize::from(quoted)..].chars();
    let mut value = String::new();
    loop {
        match chars.next() {
            Some('\\') => value.extend(chars.next()),
            Some('\'') if quoted => break,
            Some(c) if quoted || !c.is_whitespace() => value.push(c),
            None if quoted => bail!("a quote is never closed"),
            _ => break,
        }
    }
    Ok((value, chars.as_str()))
}

fn find_password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut parts = vec![String::new()];
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                ':' => parts.push(String::new()),
                '\\' => parts.last_mut()?.push(chars.next().unwrap_or(c)),
                _ => parts.last_mut()?.push(c),
            }
        }
        let fits = parts.iter().zip(wanted).all(|(part, wanted)| part == "*" || part == wanted);
        parts.into_iter().nth(4).filter(|_| fits)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(text: &str) -> String {
        let variable = |name: &str| (name == "PGPORT").then(|| "7".to_owned());
        match Conninfo::resolve(text, variable) {
            Ok(info) => {
                let set = info.values.iter().filter(|(_, value)| !value.is_empty());
                set.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("|")
            }
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn reads_both_spellings() {
        for (text, expected) in [
            ("", "port=7"),
            ("shop", "dbname=shop|port=7"),
            ("postgres://u:p%40@h:1/d?ssl=true", "dbname=d|host=h|password=p@|port=1|sslmode=require|user=u"),
            ("postgresql://u:a@b/c?d#e@h/d", "dbname=d|host=h|password=a@b/c?d#e|port=7|user=u"),
            ("postgres://[::1]:1,b/?user=a@b", "host=::1,b|port=1,|user=a@b"),
            ("postgres:///d?host=%2Frun", "dbname=d|host=/run|port=7"),
            (r"host = h password='a \'b' port=2", "host=h|password=a 'b|port=2"),
            ("user= password=a://b", "password=a://b|port=7"),
        ] {
            assert_eq!(settings(text), expected, "{text}");
        }
    }

    #[test]
    fn a_malformed_string_is_not_quoted() {
        for text in [
            "password=open sesame",
            "password=open sesame=1",
            "password=open sesame host=h",
            "password='sesame",
            "mysql://u:sesame@h",
            "postgres:/u:sesame@h?a=b",
            "postgres://u:sesame%ff@h",
            "postgres://h?password=a&sesame",
        ] {
            let message = settings(text);
            assert!(message.contains("malformed") && !message.contains("sesame"), "{text}: {message}");
        }
    }

    #[test]
    fn finds_the_first_fitting_password() {
        let file = "# note\nh:1:other:u:no\nshort\n*:1:*:u:a\\:b\\\\\n*:*:*:*:last";
        assert_eq!(find_password(file, ["h", "1", "d", "u"]).as_deref(), Some("a:b\\"));
        assert_eq!(find_password(file, ["h", "2", "d", "u"]).as_deref(), Some("last"));
    }
}
