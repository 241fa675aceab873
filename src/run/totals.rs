//! The sums, counts and extremes of groups of rows.

use crate::job::Function;
use crate::plan::ordering::{Keys, Ranking};
use crate::value::number::POWERS;
use crate::value::{Cells, DecimalSeparator, Literal, Number, PlainNumbers, Value};

/// A row's place in the input: its turn, and a count that rises within that.
pub type Position = (u64, usize);

/// How many values were not empty, and what is known of them. A sum is exact even of floats, so that it
/// does not depend on the order of the additions.
#[derive(Default)]
pub struct Total {
    count: i64,
    /// The sum of the small numbers, as a plain integer of the largest scale among them.
    units: i128,
    scale: u32,
    more: Option<Box<More>>,
}

enum More {
    /// The sum of the other numbers.
    Sum(Number),
    Best {
        rank: Vec<u8>,
        position: Position,
        value: Literal,
    },
}

/// A column, read as its function needs it.
pub enum Summands<'a> {
    Count(Cells<'a>),
    /// The plain numbers, and the rows of the others.
    Sum(PlainNumbers, Vec<(usize, Number)>),
    Best(Cells<'a>, Keys),
}

impl<'a> Summands<'a> {
    /// `refuse` is told of each row that cannot count.
    pub fn read(
        function: Function,
        cells: Cells<'a>,
        separator: DecimalSeparator,
        mut refuse: impl FnMut(usize, &'static str),
    ) -> Self {
        match function {
            Function::Count => Summands::Count(cells),
            Function::Sum | Function::Mean => {
                let (numbers, mut others) = (cells.plain_numbers(separator), Vec::new());
                for row in numbers.rows_without().filter(|row| !cells.is_blank(*row)) {
                    match cells.get(row).number(separator) {
                        Ok(number) => others.push((row, number.exact())),
                        Err(error) => refuse(row, error.reason()),
                    }
                }
                Summands::Sum(numbers, others)
            }
            Function::Min | Function::Max => {
                let ranking = Ranking::new(cells, function == Function::Max, separator);
                let mut ranks = Keys::with_capacity(cells.len());
                for row in 0..cells.len() {
                    ranking.write(row, &mut ranks.bytes).unwrap_or_else(|reason| refuse(row, reason));
                    ranks.end_key();
                }
                Summands::Best(cells, ranks)
            }
        }
    }

    /// Adds each row to the total of its group. The first row is at `start`. `None` if a sum is too large.
    pub fn add_to(self, totals: &mut [Total], of_row: &[u32], start: Position) -> Option<()> {
        match self {
            Summands::Count(cells) => cells.specialized(
                #[inline(always)]
                move |cells| {
                    for (row, group) in of_row[..cells.len()].iter().enumerate() {
                        totals[*group as usize].count += i64::from(!cells.is_blank(row));
                    }
                },
            ),
            Summands::Sum(numbers, others) => {
                add_plain(&numbers, totals, of_row)?;
                for (row, number) in others {
                    let total = &mut totals[of_row[row] as usize];
                    total.count += 1;
                    total.add(number)?;
                }
            }
            Summands::Best(cells, ranks) => {
                for row in (0..cells.len()).filter(|row| !cells.is_blank(*row)) {
                    let position = (start.0, start.1 + row);
                    totals[of_row[row] as usize].contest(ranks.get(row), position, || cells.get(row).into());
                }
            }
        }
        Some(())
    }
}

#[inline(never)]
fn add_plain(numbers: &PlainNumbers, totals: &mut [Total], of_row: &[u32]) -> Option<()> {
    for (number, group) in numbers.iter().zip(of_row) {
        let Some((units, scale)) = number else { continue };
        let total = &mut totals[*group as usize];
        total.count += 1;
        match total.units.checked_add(units.into()) {
            Some(sum) if scale == total.scale => total.units = sum,
            _ => total.add_units(units.into(), scale)?,
        }
    }
    Some(())
}

impl Total {
    fn add(&mut self, number: Number) -> Option<()> {
        if let Number::Small { units, scale } = number {
            return self.add_units(units.into(), scale);
        }
        self.add_large(number)
    }

    #[inline(never)]
    fn add_units(&mut self, units: i128, scale: u32) -> Option<()> {
        let common = scale.max(self.scale);
        let aligned = |units: i128, scale: u32| match i64::try_from(units) {
            Ok(units) => Some(i128::from(units) * i128::from(POWERS[(common - scale) as usize])),
            Err(_) => units.checked_mul(POWERS[(common - scale) as usize].into()),
        };
        match aligned(self.units, self.scale).zip(aligned(units, scale)).and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => (self.units, self.scale) = (sum, common),
            None => self.add_large(Number::from_units(units, scale))?,
        }
        Some(())
    }

    fn add_large(&mut self, number: Number) -> Option<()> {
        match self.more.as_deref_mut() {
            Some(More::Sum(sum)) => *sum = sum.plus(&number)?,
            _ => self.more = Some(More::Sum(number).into()),
        }
        Some(())
    }

    /// Of two values with one rank, the earlier wins.
    #[inline]
    fn contest(&mut self, other: &[u8], at: Position, other_value: impl FnOnce() -> Literal) {
        match self.more.as_deref_mut() {
            Some(More::Best { rank, position, .. }) if (&**rank, *position) <= (other, at) => {}
            Some(More::Best { rank, position, value }) => {
                other.clone_into(rank);
                (*position, *value) = (at, other_value());
            }
            _ => {
                self.more = Some(More::Best { rank: other.into(), position: at, value: other_value() }.into())
            }
        }
    }

    /// Takes in the total of other rows. `None` if the sum is too large.
    pub fn merge(&mut self, other: Total) -> Option<()> {
        self.count += other.count;
        match other.more.map(|more| *more) {
            Some(More::Best { rank, position, value }) => self.contest(&rank, position, || value),
            Some(More::Sum(sum)) => self.add_large(sum)?,
            None => {}
        }
        self.add_units(other.units, other.scale)
    }

    /// `None` if the sum is too large.
    pub fn value_in<'a>(&'a self, function: Function, scratch: &'a mut String) -> Option<Value<'a>> {
        let small = Number::from_units(self.units, self.scale);
        let sum = match self.more.as_deref() {
            _ if function == Function::Count => return Some(Value::Int(self.count)),
            Some(More::Best { value, .. }) => return Some(value.value()),
            Some(More::Sum(large)) => large.plus(&small)?,
            None if self.count == 0 => return Some(Value::Null),
            None => small,
        };
        Some(match function {
            Function::Mean => Value::Float(Number::from(sum.to_big() / self.count).to_f64()),
            _ => sum.value_in(scratch),
        })
    }
}
