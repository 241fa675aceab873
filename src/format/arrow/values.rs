//! Reads Arrow arrays of every type as values.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use polars_arrow::array::*;
use polars_arrow::datatypes::{ArrowDataType as Arrow, IntegerType, IntervalUnit, TimeUnit};
use polars_arrow::types::{NativeType, i256};
use polars_utils::float16::pf16;

use super::forms::*;
use crate::limits;
use crate::value::moment::SECONDS_A_DAY;
use crate::value::survey::DECIMAL_DIGITS;
use crate::value::{Field, Kind, Type, Value, json};

/// Names of extension types. Parquet's own kinds of value are passed on as such too.
pub const UUID: &str = "arrow.uuid";
pub const JSON: &str = "arrow.json";
pub const BOOL8: &str = "arrow.bool8";
pub const INT96: &str = "parquet.int96";
pub const INTERVAL: &str = "parquet.interval";

/// The type of the values that [`reader`] gives. `depth` counts the lists and objects around them.
pub fn type_of(dtype: &Arrow, depth: usize) -> Result<Type> {
    ensure!(depth <= limits::NESTING, "nesting is past the limit of {}", limits::NESTING);
    Ok(match dtype {
        Arrow::Boolean => Type::Bool,
        Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::Int64 => Type::Int,
        Arrow::UInt8 | Arrow::UInt16 | Arrow::UInt32 => Type::Int,
        Arrow::UInt64 => Type::Decimal { scale: Some(0) },
        Arrow::Int128 | Arrow::UInt128 => Type::Decimal { scale: None },
        Arrow::Float16 | Arrow::Float32 | Arrow::Float64 => Type::Float,
        Arrow::Decimal(digits, scale)
        | Arrow::Decimal32(digits, scale)
        | Arrow::Decimal64(digits, scale)
        | Arrow::Decimal256(digits, scale) => {
            ensure!(*scale <= u8::MAX.into(), "a decimal has {scale} places");
            Type::Decimal { scale: (*digits.max(scale) <= DECIMAL_DIGITS as usize).then_some(*scale as u8) }
        }
        Arrow::Date32 | Arrow::Date64 => Type::Date,
        Arrow::Time32(_) | Arrow::Time64(_) => Type::Time,
        Arrow::Timestamp(unit, zone) => Type::Timestamp {
            zoned: zone.as_ref().is_some_and(|zone| !zone.is_empty()),
            nanos: *unit == TimeUnit::Nanosecond,
        },
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) => {
            Type::List(Arc::new(type_of(&item.dtype, depth + 1)?))
        }
        Arrow::Struct(members) => {
            let typed =
                members.iter().map(|m| Ok(Field::new(m.name.as_str(), type_of(&m.dtype, depth + 1)?)));
            Type::Object(typed.collect::<Result<_>>()?)
        }
        Arrow::Map(entry, _) => type_of(&entry.dtype, depth).map(|_| Type::Any)?,
        Arrow::Dictionary(_, values, _) => type_of(values, depth)?,
        Arrow::Extension(extension) => match extension.name.as_str() {
            JSON => Type::Any,
            BOOL8 => Type::Bool,
            INT96 => Type::Timestamp { zoned: false, nanos: true },
            _ => type_of(&extension.inner, depth)?,
        },
        // A member that is always null counts as text, or else its whole list or object would become text.
        Arrow::Null if depth > 0 => Type::Text,
        Arrow::Null | Arrow::Union(_) => Type::Any,
        _ => Type::Text,
    })
}

pub trait ReadValue {
    /// The value in a row, formatted into `scratch` if it has to be.
    fn get<'s>(&'s self, row: usize, scratch: &'s mut String) -> Value<'s>;
}

pub type Reader<'a> = Box<dyn ReadValue + 'a>;

struct Rule<'a, A, D, F> {
    array: &'a A,
    data: D,
    read: F,
}

impl<A: Array, D, F> ReadValue for Rule<'_, A, D, F>
where
    F: for<'s> Fn(&'s A, &'s D, usize, &'s mut String) -> Value<'s>,
{
    fn get<'s>(&'s self, row: usize, scratch: &'s mut String) -> Value<'s> {
        if self.array.validity().is_some_and(|bits| !bits.get_bit(row)) {
            return Value::Null;
        }
        scratch.clear();
        (self.read)(self.array, &self.data, row, scratch)
    }
}

fn cast<A: 'static>(array: &dyn Array) -> Result<&A> {
    array.as_any().downcast_ref().context("its values are not of the type that the file declares")
}

/// A reader that leaves all but nulls to `read`, which is also given `data`.
fn rule<'a, A: Array, D: 'a>(
    array: &'a dyn Array,
    data: D,
    read: impl for<'s> Fn(&'s A, &'s D, usize, &'s mut String) -> Value<'s> + 'a,
) -> Result<Reader<'a>> {
    Ok(Box::new(Rule { array: cast::<A>(array)?, data, read }))
}

fn primitive<'a, T: NativeType>(
    array: &'a dyn Array,
    read: impl Fn(T, &mut String) -> Value<'_> + 'a,
) -> Result<Reader<'a>> {
    rule(array, (), move |array: &PrimitiveArray<T>, _, row, out| read(array.value(row), out))
}

fn fixed<'a, const N: usize>(
    array: &'a dyn Array,
    read: impl Fn([u8; N], &mut String) -> Value<'_> + 'a,
) -> Result<Reader<'a>> {
    ensure!(cast::<FixedSizeBinaryArray>(array)?.size() == N, "its values are not {N} bytes long");
    rule(array, (), move |array: &FixedSizeBinaryArray, _, row, out| {
        read(array.value(row).as_chunks().0[0], out)
    })
}

/// Reads `array` as `dtype`, which may say more than the array's own type does.
pub fn reader<'a>(array: &'a dyn Array, dtype: &'a Arrow) -> Result<Reader<'a>> {
    match dtype {
        Arrow::Null => rule(array, (), |_: &NullArray, _, _, _| Value::Null),
        Arrow::Boolean => rule(array, (), |a: &BooleanArray, _, row, _| Value::Bool(a.value(row))),
        Arrow::Int8 => primitive(array, whole::<i8>),
        Arrow::Int16 => primitive(array, whole::<i16>),
        Arrow::Int32 => primitive(array, whole::<i32>),
        Arrow::Int64 => primitive(array, whole::<i64>),
        Arrow::Int128 => primitive(array, whole::<i128>),
        Arrow::UInt8 => primitive(array, whole::<u8>),
        Arrow::UInt16 => primitive(array, whole::<u16>),
        Arrow::UInt32 => primitive(array, whole::<u32>),
        Arrow::UInt64 => primitive(array, whole::<u64>),
        Arrow::UInt128 => primitive(array, whole::<u128>),
        Arrow::Float16 => primitive(array, |half: pf16, out| Value::Float(shortest_half(half, out))),
        Arrow::Float32 => primitive(array, |single: f32, _| {
            Value::Float(fast_float2::parse(zmij::Buffer::new().format(single)).unwrap_or(single.into()))
        }),
        Arrow::Float64 => primitive(array, |float: f64, _| Value::Float(float)),
        Arrow::Decimal32(_, scale) => primitive(array, |units: i32, out| decimal(units, *scale, out)),
        Arrow::Decimal64(_, scale) => primitive(array, |units: i64, out| decimal(units, *scale, out)),
        Arrow::Decimal(_, scale) => primitive(array, |units: i128, out| decimal(units, *scale, out)),
        Arrow::Decimal256(_, scale) if array.as_any().is::<FixedSizeBinaryArray>() => {
            fixed(array, |bytes: [u8; 32], out| decimal(i256::from_le_bytes(bytes).0, *scale, out))
        }
        Arrow::Decimal256(_, scale) => primitive(array, |units: i256, out| decimal(units.0, *scale, out)),
        Arrow::Date32 => primitive(array, |days: i32, out| date(days.into(), out)),
        Arrow::Date64 => primitive(array, |millis: i64, out| match millis % (SECONDS_A_DAY * 1000) {
            0 => date(millis / (SECONDS_A_DAY * 1000), out),
            _ => timestamp(nanos(millis, TimeUnit::Millisecond), false, out),
        }),
        Arrow::Time32(unit) => primitive(array, |count: i32, out| time(nanos(count.into(), *unit), out)),
        Arrow::Time64(unit) => primitive(array, |count: i64, out| time(nanos(count, *unit), out)),
        Arrow::Timestamp(unit, zone) => {
            let zoned = zone.as_ref().is_some_and(|zone| !zone.is_empty());
            primitive(array, move |count: i64, out| timestamp(nanos(count, *unit), zoned, out))
        }
        Arrow::Duration(unit) => primitive(array, |count: i64, out| interval(0, 0, nanos(count, *unit), out)),
        Arrow::Interval(IntervalUnit::YearMonth) => {
            primitive(array, |months: i32, out| interval(months, 0, 0, out))
        }
        Arrow::Interval(IntervalUnit::DayTime) => fixed(array, |bytes: [u8; 8], out| {
            let [days, millis] = bytemuck::cast(bytes);
            interval(0, days, nanos(i32::into(millis), TimeUnit::Millisecond), out)
        }),
        Arrow::Interval(_) => fixed(array, |bytes: [u8; 16], out| {
            let [[months, days], clock]: [[i32; 2]; 2] = bytemuck::cast(bytes);
            interval(months, days, bytemuck::cast::<_, i64>(clock).into(), out)
        }),
        Arrow::Utf8 => rule(array, (), |a: &Utf8Array<i32>, _, row, _| Value::Text(a.value(row))),
        Arrow::LargeUtf8 => rule(array, (), |a: &Utf8Array<i64>, _, row, _| Value::Text(a.value(row))),
        Arrow::Utf8View => rule(array, (), |a: &Utf8ViewArray, _, row, _| Value::Text(a.value(row))),
        Arrow::Binary => rule(array, (), |a: &BinaryArray<i32>, _, row, out| binary(a.value(row), out)),
        Arrow::LargeBinary => rule(array, (), |a: &BinaryArray<i64>, _, row, out| binary(a.value(row), out)),
        Arrow::BinaryView => rule(array, (), |a: &BinaryViewArray, _, row, out| binary(a.value(row), out)),
        Arrow::FixedSizeBinary(_) => {
            rule(array, (), |a: &FixedSizeBinaryArray, _, row, out| binary(a.value(row), out))
        }
        Arrow::Extension(extension) => match extension.name.as_str() {
            UUID => fixed(array, uuid),
            INT96 => fixed(array, int96),
            INTERVAL => fixed(array, |bytes: [u8; 12], out| {
                let [months, days, millis] = bytemuck::cast::<_, [[u8; 4]; 3]>(bytes).map(i32::from_le_bytes);
                interval(months, days, nanos((millis as u32).into(), TimeUnit::Millisecond), out)
            }),
            BOOL8 => primitive(array, |flag: i8, _| Value::Bool(flag != 0)),
            JSON => Ok(Box::new(Json(reader(array, &extension.inner)?))),
            _ => reader(array, &extension.inner),
        },
        Arrow::Dictionary(keys, values, _) => match keys {
            IntegerType::Int8 => dictionary::<i8>(array, values),
            IntegerType::Int16 => dictionary::<i16>(array, values),
            IntegerType::Int32 => dictionary::<i32>(array, values),
            IntegerType::UInt8 => dictionary::<u8>(array, values),
            IntegerType::UInt16 => dictionary::<u16>(array, values),
            IntegerType::UInt32 => dictionary::<u32>(array, values),
            IntegerType::UInt64 => dictionary::<u64>(array, values),
            _ => dictionary::<i64>(array, values),
        },
        _ => nested_reader(array, dtype),
    }
}

fn dictionary<'a, K: DictionaryKey>(array: &'a dyn Array, values: &'a Arrow) -> Result<Reader<'a>> {
    let values = reader(cast::<DictionaryArray<K>>(array)?.values().as_ref(), values)?;
    rule(array, values, |a: &DictionaryArray<K>, values, row, out| values.get(a.key_value(row), out))
}

fn nested_reader<'a>(array: &'a dyn Array, dtype: &'a Arrow) -> Result<Reader<'a>> {
    let span = |(start, end)| start..end;
    match dtype {
        Arrow::List(item) => {
            let items = reader(cast::<ListArray<i32>>(array)?.values().as_ref(), &item.dtype)?;
            rule(array, items, move |a: &ListArray<i32>, items, row, out| {
                list(items, span(a.offsets().start_end(row)), out)
            })
        }
        Arrow::LargeList(item) => {
            let items = reader(cast::<ListArray<i64>>(array)?.values().as_ref(), &item.dtype)?;
            rule(array, items, move |a: &ListArray<i64>, items, row, out| {
                list(items, span(a.offsets().start_end(row)), out)
            })
        }
        Arrow::FixedSizeList(item, size) => {
            let items = reader(cast::<FixedSizeListArray>(array)?.values().as_ref(), &item.dtype)?;
            rule(array, items, move |_: &FixedSizeListArray, items, row, out| {
                list(items, row * size..(row + 1) * size, out)
            })
        }
        Arrow::Struct(fields) => rule(
            array,
            members(cast::<StructArray>(array)?.values(), fields)?,
            move |_: &StructArray, members, row, out| {
                let mut scratch = String::new();
                out.push('{');
                for (field, member) in fields.iter().zip(members) {
                    json::write_member(&field.name, member.get(row, &mut scratch), out);
                }
                out.push('}');
                Value::Object(out)
            },
        ),
        Arrow::Map(entry, _) => {
            let Arrow::Struct(pair) = &entry.dtype else { bail!("a map's entries are not pairs") };
            let pair =
                members(cast::<StructArray>(cast::<MapArray>(array)?.field().as_ref())?.values(), pair)?;
            rule(array, pair, move |a: &MapArray, pair, row, out| {
                let (mut key, mut value) = (String::new(), String::new());
                out.push('{');
                for at in span(a.offsets().start_end(row)) {
                    json::write_member(&pair[0].get(at, &mut key).text(), pair[1].get(at, &mut value), out);
                }
                out.push('}');
                Value::Object(out)
            })
        }
        Arrow::Union(union) => {
            let variants = members(cast::<UnionArray>(array)?.fields(), &union.fields)?;
            rule(array, variants, |a: &UnionArray, variants, row, out| {
                let (variant, at) = a.index(row);
                variants[variant].get(at, out)
            })
        }
        other => bail!("values of the type {other:?} cannot be read"),
    }
}

fn members<'a>(
    arrays: &'a [Box<dyn Array>],
    fields: &'a [polars_arrow::datatypes::Field],
) -> Result<Vec<Reader<'a>>> {
    arrays.iter().zip(fields).map(|(array, field)| reader(array.as_ref(), &field.dtype)).collect()
}

fn list<'s>(items: &Reader, range: Range<usize>, out: &'s mut String) -> Value<'s> {
    let mut scratch = String::new();
    out.push('[');
    range.for_each(|at| json::write_item(items.get(at, &mut scratch), out));
    out.push(']');
    Value::List(out)
}

/// Text that is declared to be JSON. What is not stays text.
struct Json<'a>(Reader<'a>);

impl ReadValue for Json<'_> {
    fn get<'s>(&'s self, row: usize, scratch: &'s mut String) -> Value<'s> {
        let mut inner = String::new();
        let Value::Text(text) = self.0.get(row, &mut inner) else { return Value::Null };
        let parsed = json::parse(text, |value| {
            value.text().as_ref().clone_into(scratch);
            value.kind()
        });
        match parsed {
            Ok(Kind::Null) => Value::Null,
            Ok(Kind::Bool) => Value::Bool(scratch == "true"),
            Ok(kind) => Value::from_text(kind, scratch),
            Err(_) => {
                text.clone_into(scratch);
                Value::Text(scratch)
            }
        }
    }
}
