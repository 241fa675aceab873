//! The load's connection while rows are sent: what only one worker can use at a time.

use std::ops::Range;

use anyhow::{Context, Result};
use tokio_postgres::error::DbError;

use super::complaint::{Secrets, blames_a_row};
use super::isolate::{Isolator, Refused};
use super::method::{Block, Copy, Method, OpenCopy};
use crate::format::postgres::session::{Session, statement_error};

pub struct Link {
    pub session: Session,
    isolator: Isolator,
    /// One COPY for all batches. It never waits for an answer, but nor can it tell which row was refused.
    open_copy: Option<OpenCopy>,
    /// What ends the last savepoint. It goes out with the next request, which saves a round trip.
    owed: String,
    /// The rows sent that the server has not counted as stored.
    unconfirmed: u64,
}

impl Link {
    /// With `one_copy` all rows go through a single statement. Else each batch has its own, behind a savepoint.
    pub fn new(session: Session, one_copy: Option<&Copy>) -> Result<Self> {
        let open_copy = one_copy.map(|copy| session.block_on(copy.open(&session))).transpose()?;
        Ok(Link { session, isolator: Isolator::default(), open_copy, owed: String::new(), unconfirmed: 0 })
    }

    /// Sends the rows that the server takes, and gives the others.
    pub fn store(
        &mut self,
        method: &Method,
        block: &Block,
        stops_at_first: bool,
        secrets: &Secrets,
    ) -> Result<Vec<(usize, DbError)>> {
        let Link { session, isolator, open_copy, owed, unconfirmed } = self;
        if let Some(copy) = open_copy {
            *unconfirmed += block.ends.len() as u64;
            return session.run(copy.feed(block.bytes.clone())).map(|()| Vec::new());
        }
        let attempt = |rows: Range<usize>| -> Result<Option<Refused<DbError>>> {
            let begin = std::mem::replace(owed, "RELEASE colander;".to_owned()) + "SAVEPOINT colander";
            let begin = session.client.batch_execute(&begin);
            let (begun, sent) =
                session.block_on(futures_util::future::join(begin, method.send(session, block, rows)));
            begun.map_err(|error| session.failure(&error))?;
            match sent? {
                Ok(kept_out) => {
                    *unconfirmed += kept_out;
                    Ok(None)
                }
                Err(fault) => {
                    owed.insert_str(0, "ROLLBACK TO colander;");
                    match statement_error(&fault.error).filter(|error| blames_a_row(error)) {
                        Some(reason) => Ok(Some((reason.clone(), fault.row))),
                        None => Err(secrets.failure(session, &fault.error)),
                    }
                }
            }
        };
        let refused = isolator.store(block.ends.len(), stops_at_first, attempt)?;
        if let Method::Upsert { statements, .. } = method {
            owed.push_str(&statements.tidy());
        }
        Ok(refused)
    }

    /// Waits until every row is in its table. Gives how many were replaced by later ones.
    pub fn finish(&mut self, method: &Method, secrets: &Secrets) -> Result<u64> {
        let session = &self.session;
        let failed = |error| secrets.failure(session, &error);
        match self.open_copy.take() {
            Some(copy) => {
                let stored = session.block_on(copy.finish()).map_err(failed)?;
                self.unconfirmed = self.unconfirmed.saturating_sub(stored);
                if let Method::Upsert { merge, .. } = method {
                    session.block_on(session.client.execute(merge, &[])).map_err(failed)?;
                }
            }
            None => session.execute(&self.owed)?,
        }
        if self.unconfirmed > 0 {
            log::warn!("the table's triggers skipped or diverted {} of the rows written", self.unconfirmed);
        }
        let Method::Upsert { statements, .. } = method else { return Ok(0) };
        let counted = session.query(&statements.count_duplicates(), &[])?;
        Ok(counted.first().context("the duplicates were not counted")?.get::<_, i64>(0) as u64)
    }
}
