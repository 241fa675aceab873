//! The groups of an aggregation: those that one thread has met lately, and all of them.

use anyhow::{Context, Result};
use foldhash::fast::RandomState;
use polars_utils::idx_map::bytes_idx_map::{BytesIndexMap, Entry};

use super::totals::{Position, Summands, Total};
use crate::plan::ordering;
use crate::value::grouping::Grouper;
use crate::value::{Cells, Literal, Value, scan};

pub const TOO_LARGE: &str = "a sum is too large";
/// A thread hands its groups in when they take about this much memory.
const OWN_BYTES: usize = 4 << 20;

/// What is known of each group.
pub struct Table {
    pub first_rows: Vec<Position>,
    /// Column by column, the values that the groups' first rows had, and the totals.
    pub by: Vec<Vec<Literal>>,
    pub totals: Vec<Vec<Total>>,
}

impl Table {
    fn new(by: usize, totals: usize) -> Self {
        Table {
            first_rows: Vec::new(),
            by: vec![Vec::new(); by],
            totals: (0..totals).map(|_| Vec::new()).collect(),
        }
    }
}

/// One thread's groups. A thread's turns rise, so the first row that it sees of a group is its earliest.
pub struct OwnGroups {
    grouper: Grouper,
    table: Table,
    pub rows: usize,
}

impl OwnGroups {
    pub fn new(by: usize, totals: usize) -> Self {
        OwnGroups { grouper: Grouper::new(by), table: Table::new(by, totals), rows: 0 }
    }

    pub fn add(&mut self, turn: u64, rows: usize, by: &[Cells], summands: Vec<Summands>) -> Result<()> {
        let (groups, table) = (self.grouper.group(rows, by), &mut self.table);
        table.first_rows.extend(groups.new.iter().map(|row| (turn, self.rows + row)));
        for (values, cells) in table.by.iter_mut().zip(by) {
            let new = groups.new.iter().map(|row| cells.get(*row));
            values.extend(new.map(|value| if value.is_null() { Value::Null } else { value }.into()));
        }
        for (totals, summands) in table.totals.iter_mut().zip(summands) {
            totals.resize_with(table.first_rows.len(), Total::default);
            summands.add_to(totals, &groups.of_row, (turn, self.rows)).context(TOO_LARGE)?;
        }
        self.rows += rows;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        let group_bytes =
            self.table.by.len() * size_of::<Literal>() + self.table.totals.len() * size_of::<Total>();
        self.grouper.bytes() + self.table.first_rows.len() * group_bytes > OWN_BYTES
    }

    /// Gives the groups, and goes on without them.
    pub fn take(&mut self) -> Table {
        let (by, totals) = (self.table.by.len(), self.table.totals.len());
        self.grouper = Grouper::new(by);
        std::mem::replace(&mut self.table, Table::new(by, totals))
    }
}

/// All groups, by the text forms of their values. Nothing in it depends on the order of the merges.
pub struct AllGroups {
    hasher: RandomState,
    numbers: BytesIndexMap<()>,
    pub table: Table,
}

impl AllGroups {
    pub fn new(by: usize, totals: usize) -> Self {
        AllGroups {
            hasher: RandomState::default(),
            numbers: BytesIndexMap::new(),
            table: Table::new(by, totals),
        }
    }

    pub fn merge(&mut self, mut other: Table) -> Result<()> {
        let (table, mut key) = (&mut self.table, Vec::new());
        for (theirs, &first_row) in other.first_rows.iter().enumerate() {
            key.clear();
            other.by.iter().for_each(|values| ordering::write_key_part(values[theirs].value(), &mut key));
            let by =
                other.by.iter_mut().map(|values| std::mem::replace(&mut values[theirs], Value::Null.into()));
            let totals = other.totals.iter_mut().map(|totals| std::mem::take(&mut totals[theirs]));
            match self.numbers.entry(scan::hash(&self.hasher, &key), &key) {
                Entry::Vacant(new) => {
                    new.insert(());
                    table.first_rows.push(first_row);
                    table.by.iter_mut().zip(by).for_each(|(values, value)| values.push(value));
                    table.totals.iter_mut().zip(totals).for_each(|(totals, total)| totals.push(total));
                }
                Entry::Occupied(known) => {
                    let ours = known.index() as usize;
                    if first_row < table.first_rows[ours] {
                        table.first_rows[ours] = first_row;
                        table.by.iter_mut().zip(by).for_each(|(values, value)| values[ours] = value);
                    }
                    for (totals, total) in table.totals.iter_mut().zip(totals) {
                        totals[ours].merge(total).context(TOO_LARGE)?;
                    }
                }
            }
        }
        Ok(())
    }
}
