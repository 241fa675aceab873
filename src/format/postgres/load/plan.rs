//! Works out, against the database, how the fields get there.

use anyhow::{Context, Result, bail};

use super::convert::Reading;
use super::encode::{Encoder, Slot};
use super::method::{Command, Copy, Method};
use super::table::{Column, Table, key_fields};
use super::upsert::{self, Upsert};
use crate::format::options::{LoadMode, Loader};
use crate::format::postgres::session::Session;
use crate::format::postgres::types::PgType;
use crate::format::sink::SinkRequest;
use crate::value::Field;

/// Where fields go, as far as that can be found and checked without changing anything.
pub enum Route<'a> {
    Table { table: &'a Table, columns: Vec<Column>, upsert: Option<Upsert> },
    Command(tokio_postgres::Statement),
}

pub struct Plan {
    pub encoder: Encoder,
    pub method: Method,
}

impl Plan {
    /// The COPY to keep open for all rows, where no row can be refused, or where one may refer to a later
    /// one: foreign keys are checked as a statement ends.
    pub fn one_copy(&self, session: &Session, table: &Table) -> Result<Option<&Copy>> {
        let is_settled = |slot: &Slot| slot.is_binary() && !matches!(slot.ty, PgType::Json | PgType::Jsonb);
        let (Method::Copy(copy) | Method::Upsert { stage: copy, .. }) = &self.method else { return Ok(None) };
        let takes_all = self.encoder.slots.iter().all(is_settled) && table.has_no_rules(session)?;
        Ok((takes_all || table.refers_to_itself(session)?).then_some(copy))
    }
}

impl<'a> Route<'a> {
    pub fn find(
        session: &Session,
        loader: &Loader,
        table: Option<&'a Table>,
        fields: &[Field],
    ) -> Result<Self> {
        let Some(table) = table.filter(|_| loader.mode != LoadMode::Sql) else {
            return Command::prepare(session, &loader.command, fields.len()).map(Route::Command);
        };
        let columns = table.columns(session, fields)?;
        let may_insert =
            session.query("SELECT has_any_column_privilege($1::oid, 'INSERT')", &[&table.oid])?;
        if !may_insert.iter().all(|row| row.get(0)) {
            bail!("cannot load {}: permission denied", table.sql);
        }
        if loader.mode == LoadMode::Copy {
            return Ok(Route::Table { table, columns, upsert: None });
        }
        let upsert = Upsert::new(table, &columns, &key_fields(fields, &loader.keys)?);
        session
            .execute(&upsert.check(columns.len()))
            .with_context(|| format!("cannot upsert into {}", table.sql))?;
        Ok(Route::Table { table, columns, upsert: Some(upsert) })
    }

    pub fn into_plan(self, session: &Session, loader: &Loader, request: &SinkRequest) -> Result<Plan> {
        let fields = &request.fields;
        let slot = |field: usize, ty: PgType| {
            let text_is_json = request.only_text[field];
            Slot { field, ty, reading: Reading { separator: request.decimal_separator, text_is_json } }
        };
        match self {
            Route::Table { table, columns, upsert } => {
                let list = upsert::listed(&columns);
                let slots: Vec<_> =
                    columns.into_iter().enumerate().map(|(field, column)| slot(field, column.ty)).collect();
                let framed = slots.iter().all(Slot::is_binary);
                let method = match upsert {
                    None => Method::Copy(Copy::prepare(session, &table.sql, &table.name, &list, framed)?),
                    Some(statements) => {
                        session.execute(&statements.set_up())?;
                        let stage = Copy::prepare(session, upsert::STAGE, upsert::STAGE_NAME, &list, framed)?;
                        Method::Upsert { stage, merge: session.prepare(&statements.merge())?, statements }
                    }
                };
                Ok(Plan { encoder: Encoder { slots, framed }, method })
            }
            Route::Command(statement) => {
                let mut order: Vec<_> = (0..fields.len()).collect();
                order.sort_by_key(|field| &fields[*field].name);
                let placeholders = order.into_iter().zip(statement.params());
                let slots = placeholders.map(|(field, ty)| Ok(slot(field, PgType::of(session, ty, -1)?)));
                let slots = slots.collect::<Result<Vec<_>>>()?;
                let is_binary = slots.iter().map(Slot::is_binary).collect();
                let method = Method::Command(Command { statement, is_binary, batch_size: loader.batch_size });
                Ok(Plan { encoder: Encoder { slots, framed: true }, method })
            }
        }
    }
}
