//! Arrow IPC. Its file form (Feather 2) and its stream form are read, and the file form is written.

use std::io::{BufReader, Seek};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use polars_arrow::array::Array;
use polars_arrow::compute::aggregate::estimated_bytes_size;
use polars_arrow::datatypes::{ArrowDataType as Arrow, ArrowSchema, IntervalUnit};
use polars_arrow::io::ipc::IpcSchema;
use polars_arrow::io::ipc::read::{self, FileReader, StreamReader, StreamState};
use polars_arrow::io::ipc::write::{self, EncodedData, FileWriter, WriteOptions};
use polars_arrow::record_batch::RecordBatch;

use super::arrays;
use super::chunks::{self, Group, Layout, Run};
use super::damage::{Ends, cut_off, guarded};
use crate::format::input::Input;
use crate::format::options::DestinationOptions;
use crate::format::output::Output;
use crate::format::sink::{Refusal, Rows, Sink, SinkRequest};
use crate::format::source::{Source, SourceRequest};
use crate::format::turn::{Turn, Turnstile};
use crate::value::Field;

const MAGIC: &[u8] = b"ARROW1";
const MESSAGE_START: [u8; 4] = [0xFF; 4];
const STREAM_END: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub fn open(input: Input, request: &SourceRequest) -> Result<Box<dyn Source>> {
    let mut file = input.file()?;
    let ends = Ends::of(&mut file)?;
    let is_stream = ends.head.starts_with(&MESSAGE_START);
    if ends.head.starts_with(b"FEA1") {
        bail!("{} is in the old format Feather 1; save it again as Feather 2", input.name());
    } else if !is_stream && !ends.head.starts_with(MAGIC) {
        return Err(ends.mislabelled(&input, "an Arrow file"));
    } else if !ends.tail.ends_with(if is_stream { &STREAM_END } else { MAGIC }) {
        return Err(cut_off(input.name()));
    }
    // A clone shares the reader's position, and so tells the progress.
    let (mut position, mut done) = (file.try_clone()?, 0);
    let mut file = BufReader::new(file);
    let unreadable = || format!("cannot read the schema of {}", input.name());
    let (layout, batches): (_, Batches) = if is_stream {
        let mut metadata = guarded(|| Ok(read::read_stream_metadata(&mut file)?)).with_context(unreadable)?;
        let (layout, wanted) = layout(&input, &metadata.schema, &metadata.ipc_schema, request)?;
        metadata.schema.iter_values_mut().for_each(|column| store_as_bytes(&mut column.dtype));
        let batches = StreamReader::new(file, metadata, wanted).map(|state| match state? {
            StreamState::Some(batch) => Ok(batch),
            StreamState::Waiting => Err(cut_off("it")),
        });
        (layout, Box::new(batches))
    } else {
        let mut metadata = guarded(|| Ok(read::read_file_metadata(&mut file)?)).with_context(unreadable)?;
        let (layout, wanted) = layout(&input, &metadata.schema, &metadata.ipc_schema, request)?;
        Arc::make_mut(&mut metadata.schema)
            .iter_values_mut()
            .for_each(|column| store_as_bytes(&mut column.dtype));
        (layout, Box::new(FileReader::new(file, metadata, wanted, None).map(|batch| Ok(batch?))))
    };
    let groups = batches.map(move |batch| {
        let (rows, arrays) = batch.map(|batch| (batch.len(), batch.into_arrays()))?;
        let value_bytes = arrays.iter().map(|array| estimated_bytes_size(array.as_ref()) + 8 * rows).sum();
        let stored_bytes = position.stream_position()?.saturating_sub(done);
        done += stored_bytes;
        let runs = arrays.into_iter().map(|array| vec![Run::new(rows, || Ok(array))]).collect();
        Ok(Group { rows, value_bytes, stored_bytes, runs })
    });
    Ok(chunks::source(layout, request, groups))
}

/// The columns, and which of them Polars is to read: it cannot read none.
fn layout(
    input: &Input,
    schema: &ArrowSchema,
    stored: &IpcSchema,
    request: &SourceRequest,
) -> Result<(Arc<Layout>, Option<Vec<usize>>)> {
    ensure!(schema.len() == stored.fields.len(), "{} has two columns of one name", input.name());
    let layout = Layout::new(input, schema.iter_values().cloned().collect(), request)?;
    let wanted = if layout.wanted.is_empty() { vec![0] } else { layout.wanted.clone() };
    let wanted = (wanted.len() < schema.len()).then_some(wanted);
    Ok((layout, wanted))
}

/// Polars cannot read these types, but it can read their bytes.
fn store_as_bytes(dtype: &mut Arrow) {
    match dtype {
        Arrow::Decimal256(..) => *dtype = Arrow::FixedSizeBinary(32),
        Arrow::Interval(IntervalUnit::MonthDayNano) => *dtype = Arrow::FixedSizeBinary(16),
        Arrow::Interval(IntervalUnit::DayTime) => *dtype = Arrow::FixedSizeBinary(8),
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) | Arrow::Map(item, _) => {
            store_as_bytes(&mut item.dtype);
        }
        Arrow::Struct(members) => members.iter_mut().for_each(|member| store_as_bytes(&mut member.dtype)),
        Arrow::Dictionary(_, values, _) => store_as_bytes(values),
        Arrow::Extension(extension) => store_as_bytes(&mut extension.inner),
        _ => {}
    }
}

/// Uncompressed, so that readers can map the file into memory.
const OPTIONS: WriteOptions = WriteOptions { compression: None };

struct IpcSink {
    schema: Arc<ArrowSchema>,
    writer: Turnstile<Option<FileWriter<Output>>>,
    finished: Turnstile<Option<Output>>,
}

pub fn create(options: &DestinationOptions, request: &SinkRequest) -> Result<Box<dyn Sink>> {
    let schema = arrays::schema(&request.fields);
    let writer =
        FileWriter::try_new(Output::create(&options.file)?, schema.clone(), None, OPTIONS).map_err(plain)?;
    Ok(Box::new(IpcSink { schema, writer: Turnstile::new(Some(writer)), finished: Turnstile::new(None) }))
}

/// Takes a failed write out of Polars' wrapping, so that a closed pipe is still known as one.
fn plain(error: polars::error::PolarsError) -> anyhow::Error {
    match error {
        polars::error::PolarsError::IO { error, .. } => {
            std::io::Error::new(error.kind(), error.to_string()).into()
        }
        other => other.into(),
    }
}

impl Sink for IpcSink {
    fn write(&self, rows: &Rows, turn: &Turn) -> Result<Vec<Refusal>> {
        let columns = rows.columns.iter().zip(self.schema.iter_values());
        let arrays: Vec<Box<dyn Array>> =
            columns.map(|(values, column)| arrays::array(values, column)).collect::<Result<_, _>>()?;
        let mut encoded = EncodedData::default();
        if rows.len > 0 {
            let batch = RecordBatch::try_new(rows.len, self.schema.clone(), arrays)?;
            write::encode_record_batch(&batch, &OPTIONS, &mut encoded);
        }
        if let Some(writer) = self.writer.enter(turn)?.as_mut().filter(|_| rows.len > 0) {
            writer.write_encoded_record_batch(&encoded).map_err(plain)?;
        }
        Ok(Vec::new())
    }

    fn finish(&mut self, _: &Arc<[Field]>) -> Result<u64> {
        if let Some(mut writer) = self.writer.get_mut().take() {
            writer.finish().map_err(plain)?;
            self.finished.get_mut().insert(writer.into_inner()).finish()?;
        }
        Ok(0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.finished.into_inner().context("the Arrow file is not finished")?.commit()
    }
}
