//! What the server says about rows: whether a row is to blame, and the message without its secrets.

use anyhow::anyhow;
use tokio_postgres::error::{DbError, Error, SqlState};

use crate::format::postgres::session::{Session, statement_error};
use crate::format::sink::{Rows, SinkRequest};
use crate::names;
use crate::value::{Cells, HIDDEN, Value, json};

/// Whether other rows might pass where these failed. Faults of the connection, the transaction, the
/// statement, rights and resources are nobody's.
pub fn blames_a_row(error: &DbError) -> bool {
    const GENERAL: [&str; 16] =
        ["08", "0A", "25", "26", "28", "2D", "3B", "3D", "3F", "40", "42", "53", "55", "57", "58", "XX"];
    // Some types report bad text as a syntax error. One in a statement comes with its position.
    let is_bad_text = *error.code() == SqlState::SYNTAX_ERROR && error.position().is_none();
    is_bad_text || !GENERAL.iter().any(|class| error.code().code().starts_with(class))
}

/// The fields whose values no message may show.
pub struct Secrets(Vec<(usize, String)>);

impl Secrets {
    /// For statements that run before any row is sent.
    pub fn none() -> Self {
        Secrets(Vec::new())
    }

    pub fn of(request: &SinkRequest) -> Self {
        let fields = request.fields.iter().zip(&request.secret).enumerate();
        let secret = fields.filter(|(_, (_, is_secret))| **is_secret);
        Secrets(secret.map(|(index, (field, _))| (index, names::folded(&field.name))).collect())
    }

    /// An error that cannot be traced to one row.
    pub fn failure(&self, session: &Session, error: &Error) -> anyhow::Error {
        statement_error(error)
            .map_or_else(|| session.failure(error), |error| anyhow!(self.reason(error, None)))
    }

    /// The server's reason. `row` is the one that it is about, if that is known.
    pub fn reason(&self, error: &DbError, row: Option<(&Rows, usize)>) -> String {
        let message = self.message(error, row);
        match error.detail().filter(|detail| self.may_show(error, detail)) {
            Some(detail) => format!("{message}: {}", detail.trim_end_matches('.')),
            None => message,
        }
    }

    fn message(&self, error: &DbError, row: Option<(&Rows, usize)>) -> String {
        let (mut message, code) = (error.message().to_owned(), error.code().code());
        // The server's own messages about constraints name only tables and columns.
        let is_raised = error.routine() == Some("exec_stmt_raise");
        if self.0.is_empty() || (!is_raised && (code.starts_with("23") || !blames_a_row(error))) {
            return message;
        }
        let Some((rows, row)) = row else { return format!("{HIDDEN} (error {code}; it may quote a secret)") };
        for (field, _) in &self.0 {
            hide(Cells::of(&rows.columns[*field]).get(row), &mut message);
        }
        // A type may quote any part of a value, and in a spelling of its own.
        match message.find(['"', '«', '»', '„', '“']) {
            Some(quote) if !is_raised => format!("{}{HIDDEN}", &message[..quote]),
            _ => message,
        }
    }

    /// A detail reads `Key (id)=(1) already exists`, or lists a whole row with columns that we never sent.
    fn may_show(&self, error: &DbError, detail: &str) -> bool {
        let of_keys =
            [SqlState::UNIQUE_VIOLATION, SqlState::FOREIGN_KEY_VIOLATION, SqlState::EXCLUSION_VIOLATION];
        match detail.split_once(")=(").filter(|_| of_keys.contains(error.code())) {
            Some((columns, _)) => {
                let columns = names::folded(columns);
                !names::is_secret(&columns) && !self.0.iter().any(|(_, name)| columns.contains(name))
            }
            None => {
                self.0.is_empty() && !["23", "44"].iter().any(|class| error.code().code().starts_with(class))
            }
        }
    }
}

fn hide(value: Value, message: &mut String) {
    match value {
        Value::List(list) => json::for_each_item(list, |item| hide(item, message)),
        Value::Object(object) => json::for_each_member(object, |_, member| hide(member, message)),
        _ if value.is_blank() => {}
        _ => *message = message.replace(value.text().trim(), HIDDEN),
    }
}
