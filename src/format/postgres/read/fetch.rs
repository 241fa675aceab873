//! Runs a query and gives its rows in COPY's text format, whichever way they had to be asked for.

use std::pin::pin;

use anyhow::Result;
use futures_util::{Stream, StreamExt};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Error, SimpleQueryMessage};

use super::relay::Relay;
use crate::format::postgres::copy_text;
use crate::format::postgres::session::{Param, Session};

/// The server holds this many rows of a cursor at a time.
const ROWS_A_FETCH: usize = 10_000;

/// A single statement that the server has accepted.
pub struct Query {
    pub text: String,
    pub params: Vec<String>,
    pub param_types: Vec<Type>,
}

impl Query {
    pub fn fetch(&self, session: &Session, relay: &mut Relay) -> Result<()> {
        if !self.params.is_empty() {
            return self.fetch_by_cursor(session, relay);
        }
        // The line feed ends a comment.
        let bare = self.text.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        match session.tentatively(session.client.prepare(&format!("COPY ({bare}\n) TO STDOUT")))? {
            Ok(copy) => drain(session, session.client.copy_out(&copy), |row| relay.push(&row)),
            // COPY does not take SHOW, EXPLAIN, or a comment behind the semicolon.
            Err(_) => fetch_plainly(session, &self.text, relay).map(drop),
        }
    }

    /// COPY takes no parameters, and the driver gives the rows of other statements that do only in binary.
    fn fetch_by_cursor(&self, session: &Session, relay: &mut Relay) -> Result<()> {
        session.execute("SET LOCAL cursor_tuple_fraction = 1")?;
        let params: Vec<_> =
            self.params.iter().map(|text| Param { bytes: Some(text.as_bytes()), is_binary: false }).collect();
        let params = params.iter().map(|param| param as &(dyn ToSql + Sync));
        let typed: Vec<_> = params.zip(self.param_types.iter().cloned()).collect();
        let declare = format!("DECLARE colander NO SCROLL CURSOR FOR {}", self.text);
        session.run(session.client.execute_typed(&declare, &typed))?;
        while fetch_plainly(session, &format!("FETCH {ROWS_A_FETCH} FROM colander"), relay)? == ROWS_A_FETCH {
        }
        Ok(())
    }
}

/// Gives the number of rows.
fn fetch_plainly(session: &Session, statement: &str, relay: &mut Relay) -> Result<usize> {
    let (mut line, mut rows) = (Vec::new(), 0);
    drain(session, session.client.simple_query_raw(statement), |message| {
        let SimpleQueryMessage::Row(row) = message else { return Ok(()) };
        line.clear();
        for column in 0..row.len() {
            let start = line.len();
            match row.try_get(column)? {
                Some(text) => {
                    line.extend_from_slice(text.as_bytes());
                    copy_text::escape_tail(&mut line, start);
                }
                None => line.extend_from_slice(copy_text::NULL.as_bytes()),
            }
            line.push(if column + 1 < row.len() { b'\t' } else { b'\n' });
        }
        rows += 1;
        relay.push(&line)
    })?;
    Ok(rows)
}

fn drain<T, S: Stream<Item = Result<T, Error>>>(
    session: &Session,
    request: impl Future<Output = Result<S, Error>>,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut stream = pin!(session.run(request)?);
    session.block_on(async {
        while let Some(item) = stream.next().await {
            take(item.map_err(|error| session.failure(&error))?)?;
        }
        Ok(())
    })
}
