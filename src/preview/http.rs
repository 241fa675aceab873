//! Who is let in, and what answers look like.

use std::fmt;
use std::fs::File;

use anyhow::{Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value as Json, json};
use tiny_http::{Header, Request, Response, ResponseBox};

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "index.html",
    "icon.svg",
    "style.css",
    "api.js",
    "dom.js",
    "editor.js",
    "form.js",
    "job.js",
    "main.js",
    "results.js"
];

const GUARDS: [(&str, &str); 5] = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
];

/// An error with a status of its own.
#[derive(Debug)]
pub struct Refusal(u16, String);

impl Refusal {
    pub fn bad(reason: &str) -> Self {
        Refusal(400, reason.to_owned())
    }

    pub fn not_found() -> Self {
        Refusal(404, "there is nothing at this address".to_owned())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Refusal {}

/// Keeps out other users of this machine, by the token, and other sites in the user's browser, by name.
pub struct Gate {
    port: u16,
    token: String,
}

impl Gate {
    pub fn new(port: u16) -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        Ok(Gate { port, token: format!("{:032x}", u128::from_le_bytes(bytes)) })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Gives what follows the token in the request's path.
    pub fn admit(&self, request: &Request) -> Result<String, Refusal> {
        let values = |name| {
            request
                .headers()
                .iter()
                .filter(move |header| header.field.equiv(name))
                .map(|header| header.value.as_str())
        };
        let is_own = |host: &str| {
            ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port))
        };
        let from_page = values("Host").count() == 1
            && values("Host").all(is_own)
            && values("Origin").all(|origin| origin.strip_prefix("http://") == values("Host").next());
        let address = request.url().split('?').next().unwrap_or_default();
        match address.strip_prefix('/').and_then(|address| address.split_once('/')) {
            Some((token, path)) if from_page && same_in_even_time(token, &self.token) => {
                Ok(percent_decode_str(path).decode_utf8_lossy().into_owned())
            }
            _ => Err(Refusal(403, "open the whole address that `colander preview` printed".to_owned())),
        }
    }
}

fn same_in_even_time(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().zip(b.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

/// The length that the request states for its body, which is checked before any of it is read.
pub fn length(request: &Request, most: u64) -> Result<u64, Refusal> {
    match request.body_length().map(|length| length as u64) {
        Some(length) if length > most => {
            Err(Refusal(413, format!("this is over the limit of {} MiB", most >> 20)))
        }
        Some(length) => Ok(length),
        None => Err(Refusal(411, "the request must state its length".to_owned())),
    }
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("the headers are ASCII")
}

fn typed(body: impl Into<Vec<u8>>, media_type: &str) -> ResponseBox {
    Response::from_data(body)
        .with_header(header("Content-Type", &format!("{media_type}; charset=utf-8")))
        .boxed()
}

pub fn guarded(response: ResponseBox) -> ResponseBox {
    let response = response.with_chunked_threshold(usize::MAX);
    GUARDS.iter().fold(response, |response, (name, value)| response.with_header(header(name, value)))
}

pub fn json(answer: &Json) -> ResponseBox {
    typed(answer.to_string(), "application/json")
}

pub fn refusal(error: anyhow::Error) -> ResponseBox {
    let status = error.downcast_ref().map_or(422, |Refusal(status, _)| *status);
    json(&json!({"error": format!("{error:#}")})).with_status_code(status)
}

pub fn asset(path: &str) -> Result<ResponseBox> {
    let wanted = if path.is_empty() { "index.html" } else { path };
    let (name, text) = ASSETS.iter().find(|(name, _)| *name == wanted).ok_or_else(Refusal::not_found)?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    Ok(typed(*text, media_type))
}

pub fn attachment(file: File, name: &str) -> ResponseBox {
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    Response::from_file(file)
        .with_header(header("Content-Type", "application/octet-stream"))
        .with_header(header("Content-Disposition", &disposition))
        .boxed()
}
