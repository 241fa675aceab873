//! The three ways to get encoded rows into the database.

use std::collections::HashSet;
use std::ops::Range;
use std::pin::{Pin, pin};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use tokio_postgres::types::Type;
use tokio_postgres::{CopyInSink, Error, Statement};

use super::encode::{BINARY_CLOSING, BINARY_OPENING, framed_values};
use super::upsert::Upsert;
use crate::format::postgres::session::{Param, Session};

const DEFAULT_BATCH_SIZE: usize = 1000;
/// The server reads a message whole before it starts on it.
const MESSAGE_BYTES: usize = 64 << 10;

/// Encoded rows, of which any run can be sent.
pub struct Block {
    pub bytes: Bytes,
    pub ends: Vec<usize>,
}

impl Block {
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        let end = |rows: usize| rows.checked_sub(1).map_or(0, |last| self.ends[last]);
        end(rows.start)..end(rows.end)
    }
}

pub enum Method {
    Copy(Copy),
    Upsert { stage: Copy, merge: Statement, statements: Upsert },
    Command(Command),
}

/// Why rows were not taken.
pub struct Fault {
    pub error: Error,
    /// The row at fault, counted from the first that was sent, if the server's answer tells.
    pub row: Option<usize>,
}

impl Method {
    /// Gives how many of the rows a trigger kept out of the table.
    pub async fn send(
        &self,
        session: &Session,
        block: &Block,
        rows: Range<usize>,
    ) -> Result<Result<u64, Fault>> {
        Ok(match self {
            Method::Copy(copy) => copy
                .send(session, block, rows.clone())
                .await?
                .map(|stored| (rows.len() as u64).saturating_sub(stored)),
            Method::Upsert { stage, merge, .. } => match stage.send(session, block, rows).await? {
                Ok(_) => session
                    .client
                    .execute(merge, &[])
                    .await
                    .map(|_| 0)
                    .map_err(|error| Fault { error, row: None }),
                fault => fault,
            },
            Method::Command(command) => command.send(session, block, rows).await.map(|()| 0),
        })
    }
}

pub struct Copy {
    statement: Statement,
    table_name: String,
    is_binary: bool,
}

/// A COPY that is waiting for rows.
pub struct OpenCopy {
    sink: Pin<Box<CopyInSink<Bytes>>>,
    is_binary: bool,
}

impl Copy {
    pub fn prepare(
        session: &Session,
        table: &str,
        table_name: &str,
        columns: &str,
        is_binary: bool,
    ) -> Result<Copy> {
        let format = if is_binary { "binary" } else { "text" };
        let statement = session.prepare(&format!("COPY {table} ({columns}) FROM STDIN (FORMAT {format})"))?;
        Ok(Copy { statement, table_name: table_name.to_owned(), is_binary })
    }

    /// A failure here is no row's fault.
    pub async fn open(&self, session: &Session) -> Result<OpenCopy> {
        let opening = async {
            let mut sink = Box::pin(session.client.copy_in(&self.statement).await?);
            if self.is_binary {
                sink.feed(Bytes::from_static(BINARY_OPENING)).await?;
            }
            Ok(OpenCopy { sink, is_binary: self.is_binary })
        };
        opening.await.map_err(|error| session.failure(&error))
    }

    async fn send(&self, session: &Session, block: &Block, rows: Range<usize>) -> Result<Result<u64, Fault>> {
        let mut copy = self.open(session).await?;
        let sent = async {
            copy.feed(block.bytes.slice(block.span(rows))).await?;
            copy.finish().await
        };
        Ok(sent.await.map_err(|error| Fault { row: self.row_at_fault(&error), error }))
    }

    /// The context reads `COPY orders, line 3`, in the server's language.
    fn row_at_fault(&self, error: &Error) -> Option<usize> {
        let mut lines = error.as_db_error()?.where_()?.lines();
        let (_, rest) =
            lines.find_map(|line| line.split_once(&self.table_name).filter(|_| line.contains("COPY")))?;
        rest.split(|c: char| !c.is_ascii_digit())
            .find(|digits| !digits.is_empty())?
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
    }
}

impl OpenCopy {
    pub async fn feed(&mut self, mut rows: Bytes) -> Result<(), Error> {
        while !rows.is_empty() {
            self.sink.feed(rows.split_to(rows.len().min(MESSAGE_BYTES))).await?;
        }
        Ok(())
    }

    /// Gives the number of rows stored.
    pub async fn finish(mut self) -> Result<u64, Error> {
        if self.is_binary {
            self.feed(Bytes::from_static(BINARY_CLOSING)).await?;
        }
        self.sink.as_mut().finish().await
    }
}

/// The user's statement, run once for each row.
pub struct Command {
    pub statement: Statement,
    /// For each placeholder, whether its values are in binary.
    pub is_binary: Vec<bool>,
    pub batch_size: Option<usize>,
}

impl Command {
    pub fn prepare(session: &Session, text: &str, fields: usize) -> Result<Statement> {
        // The server cannot infer the type of a placeholder that the command skips.
        let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        let used: HashSet<_> = text.split('$').skip(1).filter_map(number).collect();
        let last = used.iter().copied().max().unwrap_or(0).min(fields);
        let last_skipped = (1..last).rfind(|number| !used.contains(number)).unwrap_or(0);
        let ty = |number: usize| if used.contains(&number) { Type::UNKNOWN } else { Type::TEXT };
        let types: Vec<_> = (1..=last_skipped).map(ty).collect();
        let statement =
            session.run(session.client.prepare_typed(text, &types)).context("`command` failed")?;
        if statement.params().len() > fields {
            bail!("`command` uses ${}, but the rows have only {fields} fields", statement.params().len());
        }
        Ok(statement)
    }

    async fn send(&self, session: &Session, block: &Block, rows: Range<usize>) -> Result<(), Fault> {
        let execute = |row: usize| {
            let values = framed_values(&block.bytes[block.span(row..row + 1)]).zip(&self.is_binary);
            let params: Vec<_> = values.map(|(bytes, &is_binary)| Param { bytes, is_binary }).collect();
            session.client.execute_raw(&self.statement, params)
        };
        // A request is sent when it is first polled, which is in the order of the rows.
        let in_flight = self.batch_size.unwrap_or(DEFAULT_BATCH_SIZE);
        let mut answers = pin!(stream::iter(rows).map(execute).buffered(in_flight).enumerate());
        while let Some((row, answer)) = answers.next().await {
            answer.map_err(|error| Fault { error, row: Some(row) })?;
        }
        Ok(())
    }
}
