//! Runs the user's `preload` and `postload`, and keeps them from ending the transaction.

use anyhow::{Result, anyhow};
use tokio_postgres::error::SqlState;

use super::complaint::Secrets;
use crate::format::postgres::session::{Session, statement_error};

/// COMMIT must first read a held cursor to its end. This one fails then, and the commit with it.
const GUARD: &str = "DECLARE colander_guard CURSOR WITH HOLD FOR SELECT current_setting('colander_guard')";

pub fn run(session: &Session, setting: &str, statements: &[String], secrets: &Secrets) -> Result<()> {
    for (statement, number) in statements.iter().zip(1..) {
        session.execute(GUARD)?;
        // After a ROLLBACK there is no cursor to close.
        let guarded = async {
            session.client.batch_execute(statement).await?;
            session.client.batch_execute("CLOSE colander_guard").await
        };
        session.block_on(guarded).map_err(|error| {
            let of_guard = [SqlState::UNDEFINED_OBJECT, SqlState::UNDEFINED_CURSOR];
            let reason = match statement_error(&error) {
                Some(error)
                    if of_guard.contains(error.code()) && error.message().contains("colander_guard") =>
                {
                    anyhow!("it must not end the load's transaction")
                }
                _ => secrets.failure(session, &error),
            };
            reason.context(format!("statement {number} of `{setting}` failed"))
        })?;
    }
    Ok(())
}
