//! What the end-to-end cases are too small or too few to reach: many pages and row groups, and damage.

use std::sync::Arc;

use anyhow::Result;
use polars_parquet::parquet::read::read_metadata;

use crate::format::Format;
use crate::format::options::{DestinationOptions, SourceOptions};
use crate::format::sink::{Misfit, Rows, SinkRequest};
use crate::format::source::SourceRequest;
use crate::format::turn::Turn;
use crate::value::{Builder, Cells, Field, Literal, Type, Value};

const FORMATS: [Format; 2] = [Format::Parquet, Format::Arrow];

/// Writes one column, in batches of `batch_rows`.
fn write(format: Format, ty: Type, values: &[Value], batch_rows: usize) -> Result<tempfile::TempPath> {
    let path = tempfile::NamedTempFile::new()?.into_temp_path();
    let fields: Arc<[Field]> = Arc::new([Field::new("v", ty)]);
    let options = DestinationOptions { file: path.display().to_string(), ..DestinationOptions::default() };
    let request = SinkRequest {
        fields: fields.clone(),
        open_ended: false,
        survives_refusals: false,
        secret: vec![false],
        decimal_separator: Default::default(),
        only_text: Vec::new(),
    };
    let mut sink = format.open_sink(&options, &request)?;
    for (number, batch) in (0..).zip(values.chunks(batch_rows)) {
        let columns = vec![batch.iter().copied().collect::<Builder>().finish()];
        let rows = Rows { fields: fields.clone(), columns, len: batch.len() };
        sink.write(&rows, &Turn { number, ..Turn::default() })?;
    }
    sink.finish(&fields)?;
    sink.commit().map(|()| path)
}

/// The values of a file's columns, batch after batch.
fn read(format: Format, path: &std::path::Path, chunk_bytes: usize) -> Result<Vec<Literal>> {
    let options = SourceOptions { file: path.display().to_string(), ..SourceOptions::default() };
    let mut source =
        format.open_source(&options, &SourceRequest { chunk_bytes, ..SourceRequest::default() })?;
    let (mut values, mut next) = (Vec::new(), source.next_chunk()?);
    while let Some(chunk) = next {
        let batch = chunk.decode()?;
        let columns = batch.columns.iter().flat_map(|(_, column)| column);
        values.extend(columns.flat_map(|column| Cells::of(column).iter().map(Literal::from)));
        next = if batch.rest.is_some() { batch.rest } else { source.next_chunk()? };
    }
    Ok(values)
}

fn assert_kept(format: Format, ty: Type, values: &[Value], batch_rows: usize, chunk_bytes: usize) {
    let read = read(format, &write(format, ty, values, batch_rows).unwrap(), chunk_bytes).unwrap();
    assert!(
        read.iter().map(Literal::value).eq(values.iter().copied()),
        "{format:?}, {batch_rows} rows a batch"
    );
}

#[test]
fn text_is_kept_as_dictionaries_fill_and_row_groups_end() {
    let text = |row: usize| match row {
        100_000..110_000 => format!("distinct {row}"),
        _ => format!("repeated {}", row % 7 + row / 1000),
    };
    let texts: Vec<_> = (0..280_000).map(text).collect();
    let values: Vec<_> =
        texts.iter().map(|text| if text.ends_with('3') { Value::Null } else { Value::Text(text) }).collect();
    assert_kept(Format::Parquet, Type::Text, &values, 7000, 1 << 20);
}

#[test]
fn chunks_of_any_size_cross_pages() {
    let lists: Vec<_> = (0..300).map(|row| format!("[{{\"n\":{row}}},null,{{\"n\":null}}]")).collect();
    let values: Vec<_> =
        lists.iter().flat_map(|list| [Value::List(list), Value::Null, Value::List("[]")]).collect();
    let ty = Type::List(Arc::new(Type::Object(Arc::new([Field::new("n", Type::Int)]))));
    for (format, chunk_bytes) in FORMATS.into_iter().flat_map(|format| [(format, 1), (format, 5000)]) {
        assert_kept(format, ty.clone(), &values, 70, chunk_bytes);
    }
}

#[test]
fn long_values_end_a_batch_early() {
    let long = "x".repeat(1 << 20);
    for format in FORMATS {
        assert_kept(format, Type::Text, &[Value::Text(&long); 11], 11, 1 << 30);
    }
}

#[test]
fn whole_numbers_may_lie_any_distance_apart() {
    let values = [i64::MIN, i64::MAX, 0, -1, i64::MAX - 1, i64::MIN + 1].map(Value::Int);
    assert_kept(Format::Parquet, Type::Int, &values, 6, 1 << 20);
}

#[test]
fn statistics_order_negative_decimals_across_pages() {
    let values = ["2.5", "-1.5", "0.5"].map(Value::Number);
    let path = write(Format::Parquet, Type::Decimal { scale: Some(1) }, &values, 1).unwrap();
    let footer = read_metadata(&mut std::fs::File::open(path).unwrap()).unwrap();
    let statistics =
        footer.row_groups[0].parquet_columns()[0].statistics(&footer.footer_buf).unwrap().unwrap();
    let bounds = statistics.serialize();
    assert_eq!(bounds.min_value.unwrap(), (-15i128).to_be_bytes());
    assert_eq!(bounds.max_value.unwrap(), 25i128.to_be_bytes());
}

#[test]
fn a_value_that_would_change_does_not_fit() {
    for (ty, value) in [
        (Type::Int, Value::Number("1.5")),
        (Type::Int, Value::Text("007")),
        (Type::Float, Value::Int(i64::MAX)),
        (Type::Decimal { scale: Some(1) }, Value::Number("1.25")),
        (Type::Decimal { scale: Some(1) }, Value::Number("1e37")),
        (Type::Date, Value::Text("infinity")),
        (Type::Timestamp { zoned: true, nanos: false }, Value::Timestamp("2024-03-04T05:06:07")),
        (Type::Timestamp { zoned: false, nanos: false }, Value::Timestamp("2024-03-04T05:06:07.0000001")),
        (Type::Timestamp { zoned: false, nanos: true }, Value::Timestamp("9999-03-04T05:06:07")),
        (Type::Object(Arc::new([Field::new("a", Type::Int)])), Value::Object(r#"{"b":1}"#)),
    ] {
        let error = write(Format::Parquet, ty, &[value], 1).err();
        assert!(error.is_some_and(|error| error.is::<Misfit>()), "{value:?}");
    }
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let mut random = fastrand::Rng::with_seed(7);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for (format, name) in [(Format::Parquet, "types.parquet"), (Format::Arrow, "types.arrow")] {
        let whole =
            std::fs::read(format!("{}/testdata/cases/files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        std::fs::write(&path, &whole).unwrap();
        read(format, &path, 1 << 20).unwrap();
        let mut errors = 0;
        for _ in 0..300 {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            std::fs::write(&path, damaged).unwrap();
            if let Err(error) = read(format, &path, 1 << 20) {
                assert!(error.to_string().contains(path.to_str().unwrap()), "{error:#}");
                errors += 1;
            }
        }
        assert!(errors > 30, "only {errors} errors in {name}");
    }
}
