//! A table as a destination. Workers encode their rows at the same time, and send them in turn.

mod complaint;
mod convert;
mod encode;
mod isolate;
mod link;
mod method;
mod plan;
mod script;
mod table;
mod upsert;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use self::complaint::Secrets;
use self::link::Link;
use self::method::Block;
use self::plan::{Plan, Route};
use self::table::{Table, TableName};
use super::session::Session;
use crate::format::options::{DestinationOptions, LoadMode};
use crate::format::sink::{Encoded, Refusal, Rows, Sink, SinkRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::value::Field;

const FAILED: &str = "the load failed";

/// The table's name, unless the load has no use for one.
fn table_name(options: &DestinationOptions) -> Result<Option<TableName>> {
    let loader = &options.loader;
    if loader.mode == LoadMode::Sql && !loader.create_table && !loader.truncate {
        return Ok(None);
    }
    TableName::parse(
        options.target_table.as_deref().context("a PostgreSQL destination needs `target_table`")?,
    )
    .map(Some)
}

fn missing_table(options: &DestinationOptions) -> anyhow::Error {
    let name = options.target_table.as_deref().unwrap_or_default();
    if options.loader.create_table {
        anyhow!("cannot create the table `{name}`: its schema does not exist")
    } else {
        anyhow!("the table `{name}` does not exist; `loader.createTable: true` would create it")
    }
}

pub fn check(options: &DestinationOptions, fields: &[Field]) -> Result<()> {
    let (loader, name) = (&options.loader, table_name(options)?);
    let session = Session::begin(options.db.as_deref(), "READ ONLY")?;
    let check = || {
        let table = name.as_ref().map(|name| name.find(&session)).transpose()?.flatten();
        match (&name, &table) {
            (Some(_), None) if !loader.create_table => Err(missing_table(options)),
            _ if fields.is_empty() => Ok(()),
            (Some(name), None) => name.definition(fields, &loader.keys).map(drop),
            _ => Route::find(&session, loader, table.as_ref(), fields).map(drop),
        }
    };
    match check() {
        Err(problem) if !loader.preload.is_empty() => {
            log::warn!("unless `preload`, which was not run, sees to it: {problem:#}");
            Ok(())
        }
        outcome => outcome,
    }
}

pub fn create(options: &DestinationOptions, request: &SinkRequest) -> Result<Box<dyn Sink>> {
    let (loader, fields, secrets) = (&options.loader, &request.fields, Secrets::of(request));
    let name = table_name(options)?;
    let session = Session::begin(options.db.as_deref(), "READ WRITE")?;
    // `preload` may need the table; it may also drop it, or make its schema.
    let create = || match &name {
        Some(name) if loader.create_table => name.create(&session, fields, &loader.keys),
        _ => Ok(()),
    };
    create()?;
    script::run(&session, "preload", &loader.preload, &Secrets::none())?;
    create()?;
    let table = name.as_ref().map(|name| name.find(&session)).transpose()?.flatten();
    // A source without a header and without rows has no fields, and so nothing to make a table of.
    if name.is_some() && table.is_none() && !(loader.create_table && fields.is_empty()) {
        return Err(missing_table(options));
    }
    let plan = match fields.is_empty() {
        true => None,
        false => Some(
            Route::find(&session, loader, table.as_ref(), fields)?.into_plan(&session, loader, request)?,
        ),
    };
    if let Some(Table { sql, .. }) = table.as_ref().filter(|_| loader.truncate) {
        session.execute(&format!("TRUNCATE {sql}")).with_context(|| format!("cannot empty {sql}"))?;
    }

    let table = table.filter(|_| loader.mode != LoadMode::Sql);
    let (hastened, one_copy) = match (&plan, &table) {
        _ if request.survives_refusals => (table::hasten_constraints(&session, table.as_ref())?, None),
        (Some(plan), Some(table)) => (None, plan.one_copy(&session, table)?),
        _ => (None, None),
    };
    let link = Link::new(session, one_copy)?;
    Ok(Box::new(Load {
        plan,
        secrets,
        stops_at_first: !request.survives_refusals,
        postload: loader.postload.clone(),
        hastened,
        link: Turnstile::new(link),
    }))
}

struct Load {
    /// `None` if there are no fields.
    plan: Option<Plan>,
    secrets: Secrets,
    stops_at_first: bool,
    postload: Vec<String>,
    /// The deferred constraints that are checked at once while rows are sent.
    hastened: Option<String>,
    link: Turnstile<Link>,
}

impl Sink for Load {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let Some(Plan { encoder, method }) = self.plan.as_ref().filter(|_| rows.len > 0) else {
            self.link.enter(turn)?;
            let refusal =
                |row| Refusal { row, field: None, reason: "the record has no fields to load".to_owned() };
            return Ok((0..rows.len).map(refusal).collect());
        };
        let Encoded { bytes, ends, mut refusals } = encoder.encode(rows);
        let block = Block { bytes: bytes.into(), ends };
        let refused = (self.link.enter(turn)?)
            .store(method, &block, self.stops_at_first, &self.secrets)
            .context(FAILED)?;
        if !refused.is_empty() {
            let is_sent = |row: &usize| refusals.binary_search_by_key(row, |refusal| refusal.row).is_err();
            let sent: Vec<_> = (0..rows.len).filter(is_sent).collect();
            refusals.extend(refused.into_iter().map(|(index, error)| {
                let reason = self.secrets.reason(&error, Some((rows, sent[index])));
                Refusal {
                    row: sent[index],
                    field: None,
                    reason: format!("PostgreSQL refused the row: {reason}"),
                }
            }));
            refusals.sort_by_key(|refusal| refusal.row);
        }
        Ok(refusals)
    }

    fn finish(&mut self, _: &Arc<[Field]>) -> Result<u64> {
        let link = self.link.get_mut();
        let duplicates = self.plan.as_ref().map_or(Ok(0), |plan| link.finish(&plan.method, &self.secrets));
        let (duplicates, session) = (duplicates.context(FAILED)?, &link.session);
        if let Some(names) = &self.hastened {
            session.execute(&format!("SET CONSTRAINTS {names} DEFERRED"))?;
        }
        script::run(session, "postload", &self.postload, &self.secrets)?;
        let checked = session.block_on(session.client.batch_execute("SET CONSTRAINTS ALL IMMEDIATE"));
        checked.map_err(|error| self.secrets.failure(session, &error)).context(FAILED)?;
        Ok(duplicates)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.link.into_inner().session.commit()
    }
}
