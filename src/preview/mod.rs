//! A local web page on which to write a job and watch what it does.

mod edit;
mod file;
mod http;
mod session;
mod view;

use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use serde_json::Value as Json;
use tiny_http::{Method, Request, ResponseBox, Server};

pub use self::file::Chosen;
use self::http::{Gate, Refusal};
pub use self::session::Session;
use crate::format::output::Scratch;
use crate::limits;

pub struct Preview {
    server: Server,
    gate: Gate,
    /// Every file that the page causes is in here.
    _folder: Scratch,
    session: Mutex<Session>,
}

impl Preview {
    /// Listens on loopback. The system chooses the port if it is 0.
    pub fn open(port: u16, session: Session) -> Result<Self> {
        let server = Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| anyhow!("cannot listen on port {port}: {error}"))?;
        let port = server.server_addr().to_ip().context("the server has no port")?.port();
        let folder = Scratch::new()?;
        tempfile::env::override_temp_dir(folder.path())
            .map_err(|_| anyhow!("a preview is running already"))?;
        Ok(Preview { server, gate: Gate::new(port)?, _folder: folder, session: session.into() })
    }

    pub fn url(&self) -> String {
        self.gate.url()
    }

    /// Answers requests until the process is ended.
    pub fn serve(&self) -> Result<()> {
        std::thread::scope(|scope| {
            loop {
                let mut request = self.server.recv().context("cannot take a request")?;
                std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, move || {
                    let response = self.answer(&mut request).unwrap_or_else(http::refusal);
                    // A browser may have gone by now.
                    let _ = request.respond(http::guarded(response));
                })?;
            }
        })
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, request: &mut Request) -> Result<ResponseBox> {
        let path = self.gate.admit(request)?;
        let (route, argument) = path.split_once('/').unwrap_or((&path, ""));
        let answer = match (request.method(), route) {
            (Method::Get, "session") => self.session().describe(),
            (Method::Get, "download") => {
                let (file, name) = self.session().download(argument)?;
                return Ok(http::attachment(file, &name));
            }
            (Method::Get, _) => return http::asset(&path),
            (Method::Post, "upload") => {
                let chosen = Chosen::receive(
                    argument,
                    http::length(request, limits::UPLOAD_BYTES)?,
                    request.as_reader(),
                )?;
                self.session().choose(chosen)
            }
            (Method::Post, "infer" | "preview" | "export") => {
                let body = json_body(request)?;
                let text = body["job"].as_str().ok_or(Refusal::bad("the request has no job"))?;
                match route {
                    "infer" => self.session().infer(text)?,
                    "preview" => self.session().preview(&edit::apply_all(text, &body["edits"])?)?,
                    _ => self.session().export(text, argument)?,
                }
            }
            _ => return Err(Refusal::not_found().into()),
        };
        Ok(http::json(&answer))
    }
}

fn json_body(request: &mut Request) -> Result<Json> {
    let (length, mut body) = (http::length(request, limits::JOB_FILE_BYTES as u64)?, Vec::new());
    request.as_reader().take(length).read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body).map_err(|_| Refusal::bad("the request is not JSON"))?)
}
