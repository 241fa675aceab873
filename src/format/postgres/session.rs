//! One connection with one transaction, for threads that block. Dropping it rolls back.

use std::error::Error as _;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::BytesMut;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::error::{DbError, Severity};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Error, Row, Statement};

use super::connect::connect;
use crate::value::HIDDEN;

/// Fixes how values are spelled. The time zone stays the database's own, since it decides what
/// `current_date` and `created_at::date` mean; instants cross the wire with their offset.
const SPELLING: &str = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; \
                        SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex";

pub struct Session {
    pub client: Client,
    runtime: Runtime,
    driver: JoinHandle<()>,
    /// Why the connection ended. The request that meets the end is told only that it is closed.
    farewell: Arc<OnceLock<String>>,
}

impl Session {
    /// `access` is `READ ONLY` or `READ WRITE`.
    pub fn begin(db: Option<&str>, access: &str) -> Result<Session> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, mut connection) = match runtime.block_on(connect(db.unwrap_or_default())) {
            Ok(connected) => connected,
            Err(error) => {
                // A name lookup that timed out would otherwise be waited for.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let farewell = Arc::new(OnceLock::new());
        let reason = farewell.clone();
        // Notices are dropped: a trigger's may quote any value.
        let driver = runtime.spawn(async move {
            while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
                if let Err(error) = message {
                    reason.get_or_init(|| describe(&error));
                    break;
                }
            }
        });
        let session = Session { client, runtime, driver, farewell };
        session.execute(&format!("BEGIN {access}; {SPELLING}"))?;
        // Where the server can, it ends a long statement and frees its locks as soon as we are gone.
        session
            .tentatively(session.client.batch_execute("SET LOCAL client_connection_check_interval = 1000"))?
            .ok();
        Ok(session)
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn run<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        self.block_on(request).map_err(|error| self.failure(&error))
    }

    pub fn execute(&self, statements: &str) -> Result<()> {
        self.run(self.client.batch_execute(statements))
    }

    pub fn prepare(&self, statement: &str) -> Result<Statement> {
        self.run(self.client.prepare(statement))
    }

    pub fn query(&self, query: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.run(self.client.query(query, params))
    }

    /// Makes a request whose failure leaves the transaction usable.
    pub fn tentatively<T>(
        &self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<Result<T, Error>> {
        self.execute("SAVEPOINT colander")?;
        let outcome = self.block_on(request);
        match &outcome {
            Ok(_) => self.execute("RELEASE colander")?,
            Err(error) if statement_error(error).is_none() => return Err(self.failure(error)),
            Err(_) => self.execute("ROLLBACK TO colander; RELEASE colander")?,
        }
        Ok(outcome)
    }

    pub fn failure(&self, error: &Error) -> anyhow::Error {
        if statement_error(error).is_some() || !(error.is_closed() || error.as_db_error().is_some()) {
            return anyhow!(describe(error));
        }
        let farewell = self.farewell.get().filter(|_| error.is_closed());
        anyhow!("the connection to PostgreSQL was lost: {}", farewell.cloned().unwrap_or(describe(error)))
    }

    pub fn commit(self) -> Result<()> {
        match self.block_on(self.client.batch_execute("COMMIT")) {
            Ok(()) => {}
            Err(error) if statement_error(&error).is_some() => return Err(self.failure(&error)),
            Err(error) => return Err(self.failure(&error).context("the commit was not confirmed")),
        }
        // Saying goodbye keeps a complaint out of the server's log.
        let Session { client, runtime, driver, .. } = self;
        drop(client);
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(1), driver).await.ok() });
        Ok(())
    }
}

/// The server's complaint, if it ended only the statement and not the connection.
pub fn statement_error(error: &Error) -> Option<&DbError> {
    error.as_db_error().filter(|error| error.parsed_severity() == Some(Severity::Error))
}

/// An error's message and hint. The server's detail is left out, as it quotes rows.
pub fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => match error.hint() {
            Some(hint) => format!("{} ({hint})", error.message()),
            None => error.message().to_owned(),
        },
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A statement's parameter that is encoded already, whatever its type.
pub struct Param<'a> {
    pub bytes: Option<&'a [u8]>,
    pub is_binary: bool,
}

/// The driver logs parameters.
impl std::fmt::Debug for Param<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl ToSql for Param<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.bytes.unwrap_or_default());
        Ok(if self.bytes.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if self.is_binary { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}
