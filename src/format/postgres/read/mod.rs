//! A query as a source. A thread of its own drains the socket, so that the server does not wait for the workers.

mod decode;
mod fetch;
mod relay;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result, bail};

use self::decode::{Layout, RowText};
use self::fetch::Query;
use self::relay::{Parcel, Relay};
use super::session::Session;
use super::types::PgType;
use crate::format::options::SourceOptions;
use crate::format::source::{Chunk, Place, Source, SourceRequest};
use crate::format::table::unique_names;
use crate::value::Field;

/// The chunks that may wait for a worker.
const QUEUE: usize = 4;

struct QuerySource {
    layout: Arc<Layout>,
    /// Dropped to start the query, which a mere look at the header does not need.
    hold: Option<Sender<()>>,
    /// `None` marks the end, so that a thread that died is not taken for one.
    parcels: Option<Receiver<Result<Option<Parcel>>>>,
    rows_read: u64,
}

pub fn open(options: &SourceOptions, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let text = options.query.clone().context("a PostgreSQL source needs `query`")?;
    let session = Session::begin(options.db.as_deref(), "READ ONLY")?;
    let statement = session.prepare(&text).context("the query failed")?;
    if statement.columns().is_empty() {
        bail!("the query returns no columns");
    }
    let (needed, given) = (statement.params().len(), options.params.len());
    if needed != given {
        bail!("the query has {needed} placeholders, but `params` has {given} values");
    }
    let columns = statement.columns();
    let types = columns.iter().map(|column| PgType::of(&session, column.type_(), column.type_modifier()));
    let types = types.collect::<Result<Vec<_>>>()?;
    let names = unique_names(&columns.iter().map(|column| column.name()).collect::<Vec<_>>());
    let layout = Layout {
        place: Arc::new(Place { file: "query".to_owned(), sheet: None }),
        wanted: names.iter().map(|name| request.keeps_records || request.wants(name)).collect(),
        fields: names.into_iter().zip(&types).map(|(name, ty)| Field::new(name, ty.field_type())).collect(),
        types,
    };

    let query = Query { text, params: options.params.clone(), param_types: statement.params().to_vec() };
    let (hold, held) = mpsc::channel();
    let (sender, parcels) = mpsc::sync_channel(QUEUE);
    let mut relay = Relay::new(sender, request.chunk_bytes);
    std::thread::Builder::new().name("postgres".to_owned()).spawn(move || {
        if held.recv_timeout(relay::PATIENCE) == Ok(()) {
            return;
        }
        let fetched = query.fetch(&session, &mut relay).and_then(|()| session.commit());
        relay.finish(fetched.context("the query failed"));
    })?;
    Ok(Box::new(QuerySource {
        layout: Arc::new(layout),
        hold: Some(hold),
        parcels: Some(parcels),
        rows_read: 0,
    }))
}

impl Source for QuerySource {
    fn header(&self) -> Option<&[Field]> {
        Some(&self.layout.fields)
    }

    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        self.hold = None;
        let Some(parcels) = &self.parcels else { return Ok(None) };
        let Some(parcel) = parcels.recv().context("the query ended without a result")?? else {
            self.parcels = None;
            return Ok(None);
        };
        let first_row = self.rows_read + 1;
        self.rows_read += parcel.rows as u64;
        Ok(Some(Box::new(RowText { layout: self.layout.clone(), parcel, first_row })))
    }
}

impl Drop for QuerySource {
    fn drop(&mut self) {
        // A message instead of a hang-up tells the thread that no row will be asked for.
        self.hold.take().map(|hold| hold.send(()));
    }
}
