//! Says in Arrow's types what a Parquet file's columns mean. Polars' own reading of a schema turns maps
//! into lists, enums and UUIDs into bytes, and INT96 into a type that ends in the year 2262.

use anyhow::{Context, Result, ensure};
use polars_arrow::datatypes::{ArrowDataType as Arrow, ExtensionType, Field, TimeUnit};
use polars_parquet::parquet::schema::Repetition;
use polars_parquet::parquet::schema::types::{
    GroupConvertedType, GroupLogicalType, ParquetType, PhysicalType, PrimitiveConvertedType as Converted,
    PrimitiveLogicalType as Logical, PrimitiveType,
};
use polars_parquet::read::schema::{FileMetadata, infer_schema, parquet_to_arrow_schema};

use crate::format::arrow::damage::guarded;
use crate::format::arrow::values::{INT96, INTERVAL, JSON, UUID};
use crate::limits;

pub fn columns(metadata: &FileMetadata) -> Result<Vec<Field>> {
    // Arrow's writers note their own schema, without which a duration is a bare number.
    let mut hints = Vec::new();
    if let Ok(noted) = guarded(|| Ok(infer_schema(metadata)?)) {
        noted.iter_values().for_each(|column| leaves(&column.dtype, &mut hints));
    }
    if hints.len() != metadata.schema().columns().len() {
        hints.clear();
    }
    let mut hints = hints.into_iter();
    metadata.schema().fields().iter().map(|column| field(column, &mut hints, 0)).collect()
}

fn leaves(dtype: &Arrow, found: &mut Vec<Arrow>) {
    match dtype.to_storage() {
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) | Arrow::Map(item, _) => {
            leaves(&item.dtype, found);
        }
        Arrow::Struct(members) => members.iter().for_each(|member| leaves(&member.dtype, found)),
        leaf => found.push(leaf.clone()),
    }
}

type Hints = std::vec::IntoIter<Arrow>;

fn field(node: &ParquetType, hints: &mut Hints, depth: usize) -> Result<Field> {
    let (once, info) = (single(node, hints, depth)?, node.get_field_info());
    Ok(match info.repetition {
        Repetition::Repeated => Field::new(info.name.clone(), Arrow::LargeList(Box::new(once)), false),
        _ => once,
    })
}

/// One occurrence of a node that may be repeated.
fn single(node: &ParquetType, hints: &mut Hints, depth: usize) -> Result<Field> {
    ensure!(depth <= limits::NESTING, "nesting is past the limit of {}", limits::NESTING);
    let dtype = match node {
        ParquetType::PrimitiveType(primitive) => leaf(primitive, hints.next())?,
        ParquetType::GroupType { logical_type, converted_type, fields, .. } => {
            let is_list = *logical_type == Some(GroupLogicalType::List)
                || *converted_type == Some(GroupConvertedType::List);
            let repeats = |item: &ParquetType| item.get_field_info().repetition == Repetition::Repeated;
            match fields.as_slice() {
                [item] if is_list && repeats(item) => {
                    Arrow::LargeList(Box::new(list_item(node, item, hints, depth + 1)?))
                }
                [entry @ ParquetType::GroupType { fields: pair, .. }]
                    if repeats(entry)
                        && pair.len() == 2
                        && (logical_type.is_some() || converted_type.is_some()) =>
                {
                    Arrow::Map(Box::new(single(entry, hints, depth)?), false)
                }
                members => Arrow::Struct(
                    members.iter().map(|member| field(member, hints, depth + 1)).collect::<Result<_>>()?,
                ),
            }
        }
    };
    let info = node.get_field_info();
    Ok(Field::new(info.name.clone(), dtype, info.repetition == Repetition::Optional))
}

/// A list's repeated group wraps the item, except in the older layouts, where it is the item.
fn list_item(list: &ParquetType, repeated: &ParquetType, hints: &mut Hints, depth: usize) -> Result<Field> {
    let is_item = repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(list.name());
    match repeated {
        ParquetType::GroupType { fields, .. } if fields.len() == 1 && !is_item => {
            field(&fields[0], hints, depth)
        }
        _ => single(repeated, hints, depth),
    }
}

fn leaf(primitive: &PrimitiveType, hint: Option<Arrow>) -> Result<Arrow> {
    let extension = |name: &str, inner| {
        Arrow::Extension(Box::new(ExtensionType { name: name.into(), inner, metadata: None }))
    };
    let mut alone = primitive.clone();
    alone.field_info.repetition = Repetition::Optional;
    let inferred = parquet_to_arrow_schema(&[ParquetType::PrimitiveType(alone)]);
    let inferred = inferred.iter_values().next().context("a column has no type")?.dtype.clone();
    Ok(match (primitive.logical_type, primitive.converted_type, primitive.physical_type) {
        (_, _, PhysicalType::Int96) => extension(INT96, Arrow::FixedSizeBinary(12)),
        (Some(Logical::Unknown), _, _) => Arrow::Null,
        (Some(Logical::Uuid), _, _) => extension(UUID, inferred),
        (Some(Logical::Float16), _, _) => Arrow::Float16,
        (Some(Logical::Json), _, _) | (_, Some(Converted::Json), _) => extension(JSON, Arrow::Utf8View),
        (Some(Logical::Enum), _, _) | (_, Some(Converted::Enum), _) => Arrow::Utf8View,
        (_, Some(Converted::Interval), _) => extension(INTERVAL, Arrow::FixedSizeBinary(12)),
        // The older annotations always meant UTC.
        (None, Some(Converted::TimestampMillis), _) => {
            Arrow::Timestamp(TimeUnit::Millisecond, Some("UTC".into()))
        }
        (None, Some(Converted::TimestampMicros), _) => {
            Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        (_, _, physical) => match (inferred, hint) {
            (Arrow::Decimal(digits, scale), _)
                if matches!(physical, PhysicalType::FixedLenByteArray(17..)) =>
            {
                Arrow::Decimal256(digits, scale)
            }
            (Arrow::Int64, Some(hint @ (Arrow::Duration(_) | Arrow::Timestamp(..) | Arrow::Date64)))
            | (Arrow::Int32, Some(hint @ Arrow::Time32(_)))
            | (Arrow::FixedSizeBinary(16), Some(hint @ (Arrow::Int128 | Arrow::UInt128))) => hint,
            (inferred, _) => inferred,
        },
    })
}

/// The column as Polars is to decode it: without the meanings that only we give to its values.
pub fn stored(column: &Field) -> Field {
    column.with_dtype(match &column.dtype {
        Arrow::LargeList(item) => Arrow::LargeList(Box::new(stored(item))),
        Arrow::Map(entry, sorted) => Arrow::Map(Box::new(stored(entry)), *sorted),
        Arrow::Struct(members) => Arrow::Struct(members.iter().map(stored).collect()),
        leaf => leaf.to_storage().clone(),
    })
}
