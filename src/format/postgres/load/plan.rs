//! Works out, against the database, how the fields get there.

use anyhow::{Context, Result, bail};

use super::convert::Reading;
use super::encode::{Encoder, Slot};
use super::method::{Command, Copy, Method};
use super::table::{Table, key_fields};
use super::upsert::{self, Upsert};
use crate::format::options::{LoadMode, Loader};
use crate::format::postgres::session::Session;
use crate::format::postgres::types::PgType;
use crate::value::{DecimalSeparator, Field, Type};

pub struct Plan {
    pub encoder: Encoder,
    pub method: Method,
}

impl Plan {
    /// Changes nothing, unless `sets_up` lets it make the upsert's temporary tables.
    /// `None` for an upsert that was not set up.
    pub fn new(
        session: &Session,
        loader: &Loader,
        table: Option<&Table>,
        fields: &[Field],
        separator: DecimalSeparator,
        sets_up: bool,
    ) -> Result<Option<Plan>> {
        let slot = |field: usize, ty: PgType| Slot {
            field,
            ty,
            reading: Reading { separator, only_text: fields[field].ty == Type::Text },
        };
        let Some(table) = table.filter(|_| loader.mode != LoadMode::Sql) else {
            return Plan::command(session, loader, fields, slot).map(Some);
        };
        let columns = table.columns(session, fields)?;
        let list = upsert::listed(&columns);
        let slots: Vec<_> =
            columns.iter().enumerate().map(|(field, column)| slot(field, column.ty.clone())).collect();
        let framed = slots.iter().all(Slot::is_binary);
        let method = if loader.mode == LoadMode::Upsert {
            let statements = Upsert::new(table, &columns, &key_fields(fields, &loader.keys)?);
            // Planning an insert checks the rights, and that a unique index covers the keys.
            let defaults = vec!["DEFAULT"; columns.len()].join(", ");
            let insert =
                format!("INSERT INTO {} ({list}) VALUES ({defaults}) {}", table.sql, statements.on_conflict);
            session
                .execute(&format!("EXPLAIN {insert}"))
                .with_context(|| format!("cannot upsert into {}", table.sql))?;
            if !sets_up {
                return Ok(None);
            }
            session.execute(&statements.set_up())?;
            let stage = Copy::prepare(session, upsert::STAGE, upsert::STAGE_NAME, &list, framed)?;
            Method::Upsert { stage, merge: session.prepare(&statements.merge())?, statements }
        } else {
            let may_insert =
                session.query("SELECT has_any_column_privilege($1::oid, 'INSERT')", &[&table.oid])?;
            if !may_insert.iter().all(|row| row.get(0)) {
                bail!("cannot load {}: permission denied", table.sql);
            }
            Method::Copy(Copy::prepare(session, &table.sql, &table.name, &list, framed)?)
        };
        Ok(Some(Plan { encoder: Encoder { slots, framed }, method }))
    }

    fn command(
        session: &Session,
        loader: &Loader,
        fields: &[Field],
        slot: impl Fn(usize, PgType) -> Slot,
    ) -> Result<Plan> {
        let statement = Command::prepare(session, &loader.command, fields.len())?;
        let mut order: Vec<_> = (0..fields.len()).collect();
        order.sort_by_key(|field| &fields[*field].name);
        let slots = order
            .into_iter()
            .zip(statement.params())
            .map(|(field, ty)| Ok(slot(field, PgType::of(session, ty, -1)?)));
        let slots = slots.collect::<Result<Vec<_>>>()?;
        let is_binary = slots.iter().map(Slot::is_binary).collect();
        let method = Method::Command(Command { statement, is_binary, batch_size: loader.batch_size });
        Ok(Plan { encoder: Encoder { slots, framed: true }, method })
    }
}
