//! The sums, counts and extremes of groups of rows.

use crate::job::Function;
use crate::plan::grouping::Groups;
use crate::plan::ordering::{Keys, Ranking};
use crate::value::number::POWERS;
use crate::value::{Cells, DecimalSeparator, Literal, Number, Value};

/// How many values were not empty, and what is known of them.
pub struct Total {
    count: i64,
    found: Found,
}

enum Found {
    Nothing,
    /// Exact even for floats, so that it does not depend on the order of the additions.
    Sum(Number),
    Best(Box<(Vec<u8>, Literal)>),
}

impl Total {
    /// The total of each group, or `None` if a sum is too large. `refuse` is told of each row that cannot count.
    pub fn of_groups(
        function: Function,
        cells: Cells,
        groups: &Groups,
        separator: DecimalSeparator,
        mut refuse: impl FnMut(usize, &'static str),
    ) -> Option<Vec<Total>> {
        match function {
            Function::Count => {
                let mut counts = vec![0; groups.first_rows.len()];
                let (of_row, counters) = (&*groups.of_row, &mut *counts);
                cells.specialized(
                    #[inline(always)]
                    move |cells| {
                        for (row, group) in of_row[..cells.len()].iter().enumerate() {
                            counters[*group as usize] += i64::from(!cells.is_blank(row));
                        }
                    },
                );
                Some(counts.into_iter().map(|count| Total { count, found: Found::Nothing }).collect())
            }
            Function::Sum | Function::Mean => sums(cells, groups, separator, refuse),
            Function::Min | Function::Max => {
                let mut ranks = Keys::with_capacity(cells.len());
                let ranking = Ranking::new(cells, function == Function::Max, separator);
                for row in 0..cells.len() {
                    ranking.write(row, &mut ranks.bytes).unwrap_or_else(|reason| refuse(row, reason));
                    ranks.end_key();
                }
                let total = |row: usize| match cells.get(row) {
                    value if value.is_blank() => Total { count: 0, found: Found::Nothing },
                    value => {
                        Total { count: 1, found: Found::Best((ranks.get(row).into(), value.into()).into()) }
                    }
                };
                let best = groups.winners(|later, earlier| ranks.get(later) < ranks.get(earlier));
                Some(best.into_iter().map(|row| total(row as usize)).collect())
            }
        }
    }

    /// Takes in the total of later rows. `None` if the sum is too large.
    #[inline]
    pub fn merge(&mut self, later: Total) -> Option<()> {
        self.count += later.count;
        match (&mut self.found, later.found) {
            (Found::Sum(sum), Found::Sum(more)) => *sum = sum.plus(&more)?,
            (Found::Best(best), Found::Best(other)) if best.0 <= other.0 => {}
            (_, Found::Nothing) => {}
            (own, found) => *own = found,
        }
        Some(())
    }

    pub fn value_in<'a>(&'a self, function: Function, scratch: &'a mut String) -> Value<'a> {
        match (function, &self.found) {
            (Function::Count, _) => Value::Int(self.count),
            (_, Found::Nothing) => Value::Null,
            (Function::Mean, Found::Sum(sum)) => {
                Value::Float(Number::from(sum.to_big() / self.count).to_f64())
            }
            (_, Found::Sum(sum)) => sum.value_in(scratch),
            (_, Found::Best(best)) => best.1.value(),
        }
    }
}

/// A sum of small numbers, as plain integers of the largest scale among them.
#[derive(Clone, Copy, Default)]
struct Running {
    units: i128,
    scale: u32,
    count: u32,
}

impl Running {
    /// Changes nothing if the sum would overflow.
    #[inline(always)]
    fn add(&mut self, units: i64, scale: u32) -> Option<()> {
        let power = |exponent: u32| i128::from(POWERS[exponent as usize]);
        if scale == self.scale {
            self.units = self.units.checked_add(units.into())?;
        } else if scale < self.scale {
            self.units = self.units.checked_add(i128::from(units) * power(self.scale - scale))?;
        } else {
            std::hint::cold_path();
            self.units = self.units.checked_mul(power(scale - self.scale))?.checked_add(units.into())?;
            self.scale = scale;
        }
        self.count += 1;
        Some(())
    }

    fn total(self) -> Total {
        let sum = || Found::Sum(Number::from_units(self.units, self.scale));
        Total { count: self.count.into(), found: if self.count > 0 { sum() } else { Found::Nothing } }
    }
}

fn sums(
    cells: Cells,
    groups: &Groups,
    separator: DecimalSeparator,
    mut refuse: impl FnMut(usize, &'static str),
) -> Option<Vec<Total>> {
    let (mut running, mut large) = (vec![Running::default(); groups.first_rows.len()], Vec::new());
    let mut left = Vec::new();
    for (row, (number, group)) in cells.plain_numbers(separator).iter().zip(&groups.of_row).enumerate() {
        if number.and_then(|(units, scale)| running[*group as usize].add(units, scale)).is_none() {
            std::hint::cold_path();
            left.push(row);
        }
    }
    for row in left.into_iter().filter(|row| !cells.get(*row).is_empty()) {
        let (value, group) = (cells.get(row), groups.of_row[row]);
        match value.number(separator).map(Number::exact) {
            Ok(Number::Small { units, scale }) if running[group as usize].add(units, scale).is_some() => {}
            Ok(number) => large.push((group, number)),
            Err(_) if value.is_blank() => {}
            Err(error) => refuse(row, error.reason()),
        }
    }
    let mut totals: Vec<_> = running.into_iter().map(Running::total).collect();
    for (group, number) in large {
        totals[group as usize].merge(Total { count: 1, found: Found::Sum(number) })?;
    }
    Some(totals)
}
