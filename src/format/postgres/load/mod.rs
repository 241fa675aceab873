//! A table as a destination. Workers encode their rows at the same time, and send them in turn.

mod complaint;
mod convert;
mod encode;
mod isolate;
mod method;
mod plan;
mod script;
mod table;
mod upsert;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use tokio_postgres::Error;
use tokio_postgres::error::DbError;

use self::complaint::{Secrets, blames_a_row};
use self::isolate::{Isolator, Refused};
use self::method::{Block, Method, OpenCopy};
use self::plan::{Plan, Route};
use self::table::{Table, TableName};
use super::session::{Session, statement_error};
use crate::format::options::{DestinationOptions, LoadMode};
use crate::format::sink::{Encoded, Refusal, Rows, Sink, SinkRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::value::Field;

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

    let mut link = Link { session, isolator: Isolator::default(), open_copy: None, kept_out: 0 };
    let mut hastened = None;
    if request.survives_refusals {
        hastened = link.hasten_constraints(table.as_ref().filter(|_| loader.mode != LoadMode::Sql))?;
    } else if let (Some(copy), Some(table)) = (plan.as_ref().and_then(|plan| plan.method.copy()), &table)
        && table.refers_to_itself(&link.session)?
    {
        link.open_copy = Some(link.session.block_on(copy.open(&link.session))?);
    }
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

/// What only one worker can use at a time.
struct Link {
    session: Session,
    isolator: Isolator,
    /// One COPY for all batches, where a row may refer to a later one: keys are checked as a statement ends.
    open_copy: Option<OpenCopy>,
    kept_out: u64,
}

impl Link {
    /// A constraint that waits for the commit could not be traced to a row.
    fn hasten_constraints(&self, table: Option<&Table>) -> Result<Option<String>> {
        let Some(names) = table::deferred_constraints(&self.session, table)? else { return Ok(None) };
        // This fails if `preload` broke one and counts on the load to mend it.
        let hasten = format!("SET CONSTRAINTS {names} IMMEDIATE");
        Ok(self.session.tentatively(self.session.client.batch_execute(&hasten))?.is_ok().then_some(names))
    }

    /// Sends the rows that the server takes, and gives the others.
    fn store(
        &mut self,
        method: &Method,
        block: &Block,
        stops_at_first: bool,
        secrets: &Secrets,
    ) -> Result<Vec<(usize, DbError)>> {
        let Link { session, isolator, open_copy, kept_out } = self;
        if let Some(copy) = open_copy {
            return session.run(copy.feed(block.bytes.clone())).map(|()| Vec::new());
        }
        // Each attempt also ends the savepoint of the one before, which saves a round trip.
        let mut ending = "";
        let attempt = |rows: Range<usize>| -> Result<Option<Refused<DbError>>> {
            let begin = format!("{ending} SAVEPOINT colander");
            let both = futures_util::future::join(
                session.client.batch_execute(&begin),
                method.send(session, block, rows),
            );
            let (begun, sent) = session.block_on(both);
            begun.map_err(|error| session.failure(&error))?;
            match sent? {
                Ok(count) => {
                    (ending, *kept_out) = ("RELEASE colander;", *kept_out + count);
                    Ok(None)
                }
                Err(fault) => {
                    ending = "ROLLBACK TO colander; RELEASE colander;";
                    let reason = statement_error(&fault.error).filter(|error| blames_a_row(error));
                    Ok(Some((
                        reason.cloned().ok_or_else(|| failure(session, &fault.error, secrets))?,
                        fault.row,
                    )))
                }
            }
        };
        let refused = isolator.store(block.ends.len(), stops_at_first, attempt)?;
        match method {
            Method::Upsert { statements, .. } => {
                session.execute(&format!("{ending} {}", statements.tidy()))?
            }
            _ => session.execute(ending)?,
        }
        Ok(refused)
    }
}

/// An error that cannot be traced to one row.
fn failure(session: &Session, error: &Error, secrets: &Secrets) -> anyhow::Error {
    statement_error(error)
        .map_or_else(|| session.failure(error), |error| anyhow!(secrets.reason(error, None)))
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
            .context("the load failed")?;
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
        let Link { session, open_copy, kept_out, .. } = self.link.get_mut();
        let failed = |error| failure(session, &error, &self.secrets).context("the load failed");
        if let Some(copy) = open_copy.take() {
            session.block_on(copy.finish()).map_err(failed)?;
            if let Some(Plan { method: Method::Upsert { merge, .. }, .. }) = &self.plan {
                session.block_on(session.client.execute(merge, &[])).map_err(failed)?;
            }
        }
        if *kept_out > 0 {
            log::warn!("the table's triggers skipped or diverted {kept_out} of the rows written");
        }
        let mut duplicates = 0;
        if let Some(Plan { method: Method::Upsert { statements, .. }, .. }) = &self.plan {
            let [count] = &session.query(&statements.count_duplicates(), &[])?[..] else {
                bail!("no count came back")
            };
            duplicates = count.get::<_, i64>(0) as u64;
        }
        if let Some(names) = &self.hastened {
            session.execute(&format!("SET CONSTRAINTS {names} DEFERRED"))?;
        }
        script::run(session, "postload", &self.postload, &self.secrets)?;
        session.block_on(session.client.batch_execute("SET CONSTRAINTS ALL IMMEDIATE")).map_err(failed)?;
        Ok(duplicates)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.link.into_inner().session.commit()
    }
}
