//! The two steps that make several rows of one: unpivoting and flattening.

use std::sync::Arc;

use polars::prelude::*;
use polars_arrow::array::ListArray;
use polars_arrow::offset::Offsets;

use super::{Problem, Subject};
use crate::limits;
use crate::value::{Builder, Cells, Value, json};

/// New rows, whose other columns are still to be taken from their parents.
pub struct Expansion {
    /// For each new row, its parent's position.
    pub parents: IdxCa,
    pub columns: Vec<Column>,
    /// Parents that have no new row, though nothing is wrong with them.
    pub dropped: usize,
    pub failed: Vec<(usize, Problem)>,
}

pub struct Unpivot {
    /// Each field's name and column.
    pub fields: Vec<(Arc<str>, PlSmallStr)>,
    pub names: PlSmallStr,
    pub values: PlSmallStr,
}

impl Unpivot {
    pub fn expand(&self, frame: &DataFrame) -> PolarsResult<Expansion> {
        let wanted: foldhash::HashMap<_, _> =
            frame.columns().iter().map(|column| (column.name(), column)).collect();
        let mut columns: Vec<_> = self
            .fields
            .iter()
            .map(|(name, column)| wanted[column].clone().with_name((**name).into()))
            .collect();
        let (rows, cells): (_, Vec<_>) = (frame.height(), columns.iter().map(Cells::of).collect());
        // Polars stacks field upon field. This order puts each record's rows together, without the keys it lacks.
        let count = rows * cells.len();
        let (mut parents, mut order, mut dropped) = (vec![0; count], vec![0; count], 0);
        for field in 0..cells.len().min(count) {
            let places = parents[field..].chunks_mut(cells.len()).zip(order[field..].chunks_mut(cells.len()));
            for (row, (parent, stacked)) in (0..).zip(places) {
                (parent[0], stacked[0]) = (row, (field * rows) as IdxSize + row);
            }
        }
        if cells.is_empty() || cells.iter().any(Cells::has_missing) {
            let is_present = |(row, stacked): &(IdxSize, IdxSize)| {
                !matches!(cells[*stacked as usize / rows].get(*row as usize), Value::Missing)
            };
            (parents, order) = parents.into_iter().zip(order).filter(is_present).unzip();
            dropped = rows - parents.chunk_by(PartialEq::eq).count();
        }
        let parents = IdxCa::from_vec(PlSmallStr::EMPTY, parents);
        if order.is_empty() {
            let columns =
                [&self.names, &self.values].map(|name| Builder::default().finish().with_name(name.clone()));
            return Ok(Expansion { parents, columns: columns.into(), dropped, failed: Vec::new() });
        }
        if columns.iter().any(|column| column.dtype() != columns[0].dtype()) {
            let mixed = |column: &Column| {
                Cells::of(column).iter().collect::<Builder>().finish_mixed().with_name(column.name().clone())
            };
            columns = columns.iter().map(mixed).collect();
        }
        let on = columns.iter().map(|column| column.name().clone()).collect();
        // Not the final names, which a field might have too.
        let arguments = UnpivotArgsIR {
            on,
            index: Vec::new(),
            variable_name: "\0name".into(),
            value_name: "\0value".into(),
        };
        let stacked = DataFrame::new(rows, columns)?.unpivot2(arguments)?;
        let order = IdxCa::from_vec(PlSmallStr::EMPTY, order);
        let named = |(column, name): (&Column, &PlSmallStr)| {
            Ok(column.rechunk().take(&order)?.with_name(name.clone()))
        };
        let columns = stacked
            .columns()
            .iter()
            .zip([&self.names, &self.values])
            .map(named)
            .collect::<PolarsResult<_>>()?;
        Ok(Expansion { parents, columns, dropped, failed: Vec::new() })
    }
}

pub struct Flatten {
    pub list: PlSmallStr,
    pub condition: Option<PlSmallStr>,
    pub items: PlSmallStr,
    pub subject: Subject,
    pub drop_empty: bool,
    pub error_on_non_list: bool,
}

impl Flatten {
    /// `repeated` are the columns that each item's row gets from its parent.
    pub fn expand(&self, frame: &DataFrame, repeated: &[Column]) -> PolarsResult<Expansion> {
        let parent_bytes =
            |row| repeated.iter().map(|column| Cells::of(column).get(row).text().len()).sum::<usize>();
        let lists = Cells::of(frame.column(&self.list)?);
        let condition = self.condition.as_ref().map(|name| frame.column(name).map(Cells::of)).transpose()?;
        let mut items = Builder::following(2 * lists.len(), &lists);
        let (mut offsets, mut dropped, mut failed) =
            (Offsets::<i64>::with_capacity(lists.len()), 0, Vec::new());
        for (row, list) in lists.iter().enumerate() {
            let (start, mut reason) = (items.len(), None);
            match list {
                _ if condition.is_some_and(|condition| condition.get(row) != Value::Bool(true)) => {
                    items.push(Value::Missing)
                }
                Value::List(list) => json::for_each_item(
                    list,
                    #[inline(always)]
                    |item| items.push(item),
                ),
                _ if self.error_on_non_list => reason = Some("is not a list".to_owned()),
                Value::Null | Value::Missing => {}
                lone => items.push(lone),
            }
            let count = items.len() - start;
            if count > limits::FLATTENED_BYTES / limits::RECORD_BYTES
                && count * parent_bytes(row) > limits::FLATTENED_BYTES
            {
                reason = Some(format!(
                    "would multiply its record past the limit of {} GiB",
                    limits::FLATTENED_BYTES >> 30
                ));
                items.truncate(start);
            }
            match reason {
                Some(reason) => failed.push((row, self.subject.problem("flattening", &reason, list))),
                None if count == 0 && self.drop_empty => dropped += 1,
                None if count == 0 => items.push(Value::Null),
                None => {}
            }
            offsets.try_push(items.len() - start)?;
        }
        let items = items.finish().take_materialized_series();
        let values = items.chunks()[0].clone();
        let lists = ListArray::<i64>::new(
            ListArray::<i64>::default_datatype(values.dtype().clone()),
            offsets.into(),
            values,
            None,
        );
        let positions = IdxCa::from_vec("parent".into(), (0..frame.height() as IdxSize).collect());
        let nested = DataFrame::new(
            frame.height(),
            vec![
                positions.into_column(),
                Series::from_arrow(self.items.clone(), lists.boxed())?.into_column(),
            ],
        )?;
        let exploded = nested
            .explode([self.items.clone()], ExplodeOptions { empty_as_null: false, keep_nulls: false })?;
        let parents = exploded.column("parent")?.idx()?.rechunk().into_owned();
        Ok(Expansion { parents, columns: vec![exploded.column(&self.items)?.rechunk()], dropped, failed })
    }
}
