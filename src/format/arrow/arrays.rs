//! Converts values to the Arrow arrays of their fields' types. A value that would change does not fit.

use std::sync::Arc;

use polars::prelude::Column;
use polars_arrow::array::{Array, BooleanArray, ListArray, PrimitiveArray, StructArray, Utf8Array};
use polars_arrow::bitmap::{Bitmap, MutableBitmap};
use polars_arrow::datatypes::{ArrowDataType as Arrow, ArrowSchema, Field as ArrowField, TimeUnit};
use polars_arrow::offset::Offsets;
use polars_arrow::types::NativeType;

use crate::format::sink::Misfit;
use crate::value::moment::read_clock;
use crate::value::survey::{DECIMAL_DIGITS, survives_float};
use crate::value::{Builder, Cells, DecimalSeparator, Field, Number, Type, Value, json};

pub fn schema(fields: &[Field]) -> Arc<ArrowSchema> {
    let column = |field: &Field| arrow_field(&field.name, arrow_type(&field.ty).unwrap_or(Arrow::LargeUtf8));
    Arc::new(fields.iter().map(column).collect())
}

fn arrow_field(name: &str, dtype: Arrow) -> ArrowField {
    ArrowField::new(name.into(), dtype, true)
}

/// `None` if the type, or one within it, is not known well enough for a column.
fn arrow_type(ty: &Type) -> Option<Arrow> {
    Some(match ty {
        Type::Any => return None,
        Type::Object(members) if members.is_empty() => return None,
        Type::Text => Arrow::LargeUtf8,
        Type::Int => Arrow::Int64,
        Type::Float => Arrow::Float64,
        Type::Decimal { scale } => Arrow::Decimal(DECIMAL_DIGITS as usize, (*scale)?.into()),
        Type::Bool => Arrow::Boolean,
        Type::Date => Arrow::Date32,
        Type::Time => Arrow::Time64(TimeUnit::Nanosecond),
        Type::Timestamp { zoned, nanos } => {
            let unit = if *nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
            Arrow::Timestamp(unit, zoned.then(|| "UTC".into()))
        }
        Type::List(item) => Arrow::LargeList(Box::new(arrow_field("element", arrow_type(item)?))),
        Type::Object(members) => {
            let member = |member: &Field| Some(arrow_field(&member.name, arrow_type(&member.ty)?));
            Arrow::Struct(members.iter().map(member).collect::<Option<_>>()?)
        }
    })
}

/// `column` is one of those that [`schema`] gave.
pub fn array(values: &Column, column: &ArrowField) -> Result<Box<dyn Array>, Misfit> {
    let ready = match column.dtype {
        Arrow::Int64 => as_it_is::<i64>(values, &column.dtype),
        Arrow::Float64 => as_it_is::<f64>(values, &column.dtype),
        Arrow::Date32 => as_it_is::<i32>(values, &column.dtype),
        _ => None,
    };
    (ready.or_else(|| convert(Cells::of(values), &column.dtype)))
        .ok_or_else(|| Misfit { field: column.name.as_str().into() })
}

/// Whether every value fits a column of this type.
pub fn fits(values: &Column, ty: &Type) -> bool {
    arrow_type(ty).is_none_or(|dtype| convert(Cells::of(values), &dtype).is_some())
}

/// A batch of nothing but integers, floats or dates is an Arrow array already.
fn as_it_is<T: NativeType>(values: &Column, dtype: &Arrow) -> Option<Box<dyn Array>> {
    let [array] = values.as_materialized_series().chunks().as_slice() else { return None };
    Some(array.as_any().downcast_ref::<PrimitiveArray<T>>()?.clone().to(dtype.clone()).boxed())
}

/// Within lists and objects, which are JSON, text also stands for dates, times and floats such as NaN.
fn convert(cells: Cells, dtype: &Arrow) -> Option<Box<dyn Array>> {
    match dtype {
        Arrow::Int64 => primitives(cells, dtype, |value| number(value)?.to_i64()),
        Arrow::Float64 => primitives(cells, dtype, |value| match value {
            Value::Float(float) => Some(float),
            Value::Text(word @ ("NaN" | "Infinity" | "-Infinity")) => word.parse().ok(),
            Value::Number("-0") => Some(-0.0),
            other => number(other).filter(survives_float).map(|number| number.to_f64()),
        }),
        Arrow::Decimal(digits, scale) => primitives(cells, dtype, |value| {
            number(value)?
                .to_units(*scale as u32)
                .filter(|units| units.unsigned_abs() < 10u128.pow(*digits as u32))
        }),
        Arrow::Date32 => primitives(cells, dtype, |value| match value {
            Value::Date(days) => Some(days),
            Value::Text(text) if text.len() == "2024-03-04".len() => value.moment()?.days(),
            _ => None,
        }),
        Arrow::Time64(_) => {
            primitives(cells, dtype, |value| match read_clock(value.ready_text()?.as_bytes())? {
                (second, nanos, []) => Some(i64::from(second) * 1_000_000_000 + i64::from(nanos)),
                _ => None,
            })
        }
        Arrow::Timestamp(unit, zone) => {
            let step = if *unit == TimeUnit::Nanosecond { 1 } else { 1000 };
            primitives(cells, dtype, |value| {
                let moment = value.moment().filter(|moment| moment.offset.is_some() == zone.is_some())?;
                let (seconds, nanos) = moment.instant();
                let count = i128::from(seconds) * i128::from(1_000_000_000 / step) + i128::from(nanos / step);
                i64::try_from(count).ok().filter(|_| nanos % step == 0)
            })
        }
        Arrow::Boolean => {
            let mut flags = MutableBitmap::with_capacity(cells.len());
            let validity = each(cells, |value| {
                flags.push(value == Value::Bool(true));
                value.is_null() || matches!(value, Value::Bool(_))
            })?;
            Some(BooleanArray::new(Arrow::Boolean, flags.freeze(), validity).boxed())
        }
        Arrow::LargeList(item) => {
            let (mut items, mut ends) = (Builder::new(cells.len()), vec![0]);
            let mut too_deep = false;
            let validity = each(cells, |value| {
                if let Value::List(list) = value {
                    json::for_each_item(list, |value| {
                        too_deep |= matches!(value, Value::List(_)) && item.dtype == Arrow::LargeUtf8;
                        items.push(value);
                    });
                }
                ends.push(items.len() as i64);
                !too_deep && (value.is_null() || matches!(value, Value::List(_)))
            })?;
            let items = convert(Cells::of(&items.finish()), &item.dtype)?;
            Some(ListArray::new(dtype.clone(), Offsets::try_from(ends).ok()?.into(), items, validity).boxed())
        }
        Arrow::Struct(fields) => structs(cells, dtype, fields),
        _ => {
            let (mut bytes, mut ends) = (Vec::new(), vec![0]);
            let validity = each(cells, |value| {
                value.write_text(&mut bytes);
                ends.push(bytes.len() as i64);
                true
            })?;
            let offsets = Offsets::try_from(ends).ok()?.into();
            Some(Utf8Array::new(Arrow::LargeUtf8, offsets, bytes.into(), validity).boxed())
        }
    }
}

#[inline(always)]
fn number(value: Value) -> Option<Number> {
    if matches!(value, Value::Text(_)) { None } else { value.number(DecimalSeparator::Point).ok() }
}

/// Shows `take` every value. If it says of each that it fits, gives the validity of their array.
#[inline(always)]
fn each(cells: Cells, mut take: impl FnMut(Value) -> bool) -> Option<Option<Bitmap>> {
    let mut validity: Option<MutableBitmap> = None;
    for row in 0..cells.len() {
        let value = cells.get(row);
        if !take(value) {
            return None;
        }
        if value.is_null() {
            validity.get_or_insert_with(|| MutableBitmap::from_len_set(cells.len())).set(row, false);
        }
    }
    Some(validity.map(MutableBitmap::freeze))
}

#[inline(always)]
fn primitives<T: NativeType>(
    cells: Cells,
    dtype: &Arrow,
    read: impl Fn(Value) -> Option<T>,
) -> Option<Box<dyn Array>> {
    let mut values = Vec::with_capacity(cells.len());
    let validity = each(
        cells,
        #[inline(always)]
        |value| {
            let native = if value.is_null() { Some(T::default()) } else { read(value) };
            native.map(|native| values.push(native)).is_some()
        },
    )?;
    Some(PrimitiveArray::new(dtype.clone(), values.into(), validity).boxed())
}

fn structs(cells: Cells, dtype: &Arrow, fields: &[ArrowField]) -> Option<Box<dyn Array>> {
    let mut members: Vec<_> = fields.iter().map(|_| Builder::new(cells.len())).collect();
    let mut row = 0;
    let validity = each(cells, |value| {
        let (mut fits, mut next) = (value.is_null() || matches!(value, Value::Object(_)), 0);
        if let Value::Object(object) = value {
            json::for_each_member(object, |key, value| {
                // Members mostly come in the order of the fields.
                let is_free = |at: &usize| fields[*at].name == key && members[*at].len() == row;
                match (next..fields.len()).chain(0..next).find(is_free) {
                    Some(at) => (next, ()) = (at + 1, members[at].push(value)),
                    None => fits = false,
                }
            });
        }
        row += 1;
        members.iter_mut().for_each(|member| member.pad(row, Value::Null));
        fits
    })?;
    let array = |(member, field): (Builder, &ArrowField)| convert(Cells::of(&member.finish()), &field.dtype);
    let arrays = members.into_iter().zip(fields).map(array).collect::<Option<_>>()?;
    Some(StructArray::new(dtype.clone(), cells.len(), arrays, validity).boxed())
}
