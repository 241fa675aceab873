//! How two values compare, in expressions, rule files and lists of allowed values alike.

use std::cmp::Ordering;

use crate::value::kernel::{Kernel, Outcome, Term, as_kernel};
use crate::value::moment::read_clock;
use crate::value::{DecimalSeparator, Kind, Literal, NotANumber, Number, Quick, Type, Value, scan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Ordered(Ordering),
    BothNull,
    /// One side is null, or is empty text that met another kind.
    Empty,
    /// One side cannot be read as what the other is.
    Unlike(Misfit),
}

/// Why two values have no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Which is at fault: 0 for the left, 1 for the right.
    pub side: usize,
    pub reason: &'static str,
}

impl Relation {
    fn unlike(side: usize, reason: &'static str) -> Relation {
        Relation::Unlike(Misfit { side, reason })
    }

    fn reversed(self) -> Relation {
        match self {
            Relation::Ordered(order) => Relation::Ordered(order.reverse()),
            Relation::Unlike(misfit) => Relation::unlike(1 - misfit.side, misfit.reason),
            other => other,
        }
    }

    #[inline(always)]
    pub fn is_equal(self) -> bool {
        matches!(self, Relation::Ordered(Ordering::Equal) | Relation::BothNull)
    }
}

impl Comparison {
    /// The comparison that holds when the sides change places.
    pub fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::AtMost => Comparison::AtLeast,
            Comparison::Greater => Comparison::Less,
            Comparison::AtLeast => Comparison::AtMost,
            symmetric => symmetric,
        }
    }

    #[inline(always)]
    pub fn needs_order(self) -> bool {
        !matches!(self, Comparison::Equal | Comparison::Unequal)
    }

    #[inline(always)]
    pub fn holds(self, relation: Relation) -> Result<bool, Misfit> {
        // A bit each for less, equal and greater, which spares a branch that the data would decide.
        let accepted: u8 = match self {
            Comparison::Less => 0b001,
            Comparison::Equal => 0b010,
            Comparison::AtMost => 0b011,
            Comparison::Greater => 0b100,
            Comparison::Unequal => 0b101,
            Comparison::AtLeast => 0b110,
        };
        match relation {
            Relation::Ordered(order) => Ok(accepted >> (order as i8 + 1) & 1 == 1),
            Relation::Unlike(misfit) if self.needs_order() => Err(misfit),
            Relation::BothNull => Ok(self == Comparison::Equal),
            _ => Ok(self == Comparison::Unequal),
        }
    }
}

/// Without `needs_order`, two texts that differ may be given any order.
#[inline]
pub fn relate(left: Value, right: Value, needs_order: bool, separator: DecimalSeparator) -> Relation {
    match (left, right) {
        (Value::Text(a), Value::Text(b)) if !needs_order => identity(a, b),
        (Value::Text(a), Value::Text(b)) => order_texts(a, b, Number::parse(b, separator), separator),
        _ if left.is_null() && right.is_null() => Relation::BothNull,
        _ if left.is_blank() || right.is_blank() => Relation::Empty,
        _ if authority(left) > authority(right) => read_as(right, left, separator).reversed(),
        _ => read_as(left, right, separator),
    }
}

#[inline(always)]
fn identity(a: &str, b: &str) -> Relation {
    Relation::Ordered(if a == b { Ordering::Equal } else { Ordering::Less })
}

/// Of two values, the one with less authority is read as the kind of the other.
fn authority(value: Value) -> u8 {
    match value {
        Value::Date(_) | Value::Timestamp(_) => 4,
        Value::Int(_) | Value::Float(_) | Value::Number(_) => 3,
        Value::Bool(_) | Value::Time(_) => 2,
        Value::List(_) | Value::Object(_) => 0,
        _ => 1,
    }
}

fn read_as(value: Value, model: Value, separator: DecimalSeparator) -> Relation {
    fn clock(text: &str) -> Option<(u32, u32)> {
        read_clock(text.trim().as_bytes())
            .and_then(|(second, nanos, rest)| rest.is_empty().then_some((second, nanos)))
    }
    let or_unlike =
        |order: Option<Ordering>, reason| order.map_or(Relation::unlike(0, reason), Relation::Ordered);
    match (value, model) {
        (_, Value::Date(_) | Value::Timestamp(_)) => match model.moment() {
            Some(moment) => relate_to_instant(value, moment.instant(), separator),
            None => Relation::unlike(1, "is not a date"),
        },
        (_, Value::Int(_) | Value::Float(_) | Value::Number(_)) => {
            match (value.number(separator), model.number(separator), value, model) {
                (Ok(a), Ok(b), ..) => Relation::Ordered(a.compare(&b)),
                (.., Value::Float(a), Value::Float(b)) if !a.is_nan() && !b.is_nan() => {
                    Relation::Ordered(a.total_cmp(&b))
                }
                (_, Ok(_), Value::Float(a), _) if a.is_infinite() => Relation::Ordered(a.total_cmp(&0.0)),
                (Ok(_), _, _, Value::Float(b)) if b.is_infinite() => Relation::Ordered(0f64.total_cmp(&b)),
                (Err(wrong), ..) => Relation::unlike(0, wrong.reason()),
                (_, Err(wrong), ..) => Relation::unlike(1, wrong.reason()),
            }
        }
        (_, Value::Bool(flag)) => {
            or_unlike(value.boolean().map(|own| own.cmp(&flag)), "is neither true nor false")
        }
        (_, Value::Time(time)) => or_unlike(
            value.ready_text().and_then(clock).zip(clock(time)).map(|(a, b)| a.cmp(&b)),
            "is not a time",
        ),
        _ => or_unlike((value == model).then_some(Ordering::Equal), "cannot be put in order"),
    }
}

#[inline]
fn order_texts(
    a: &str,
    b: &str,
    b_number: Result<Number, NotANumber>,
    separator: DecimalSeparator,
) -> Relation {
    if !matches!(b_number, Err(NotANumber::Other)) {
        match (Number::parse(a, separator), b_number) {
            (Ok(a), Ok(b)) => return Relation::Ordered(a.compare(&b)),
            (Err(NotANumber::Other), _) => {}
            // Ordered as text, `9,5` would come after `12,5`.
            (a, _) => return Relation::unlike(usize::from(a.is_ok()), NotANumber::Separator.reason()),
        }
    } else if let Some(b) = Value::Text(b).moment()
        && let Some(a) = Value::Text(a).moment()
    {
        return Relation::Ordered(a.instant().cmp(&b.instant()));
    }
    Relation::Ordered(a.cmp(b))
}

#[inline]
fn relate_to_instant(value: Value, instant: (i64, u32), separator: DecimalSeparator) -> Relation {
    if let Some(moment) = value.moment() {
        return Relation::Ordered(moment.instant().cmp(&instant));
    }
    match value.number(separator) {
        Ok(number) if number.to_i64().is_some_and(|whole| (10_000_000..100_000_000).contains(&whole)) => {
            Relation::unlike(0, "could be a date or epoch seconds; read it with toDate or epochToDate first")
        }
        Ok(seconds) => Relation::Ordered(seconds.compare(&match instant {
            (whole, 0) => whole.into(),
            (whole, nanos) => Number::from_units(i128::from(whole) * 1_000_000_000 + i128::from(nanos), 9),
        })),
        Err(_) if value.is_blank() => Relation::Empty,
        Err(_) => Relation::unlike(0, "is not an ISO date; read it with toDate first"),
    }
}

/// A constant of a job, read once in the ways that comparisons need.
#[derive(Clone)]
pub struct Comparand {
    literal: Literal,
    reading: Reading,
    /// The nearest float, if it is a number.
    float: f64,
    separator: DecimalSeparator,
}

#[derive(Clone)]
enum Reading {
    Number(Number),
    /// A date, a timestamp or ISO text.
    Instant((i64, u32)),
    Text(Result<Number, NotANumber>),
    Other,
}

impl Comparand {
    pub fn new(literal: Literal, separator: DecimalSeparator) -> Self {
        let value = literal.value();
        // A job writes its numbers with a point, whatever the source does.
        let number = value.number(DecimalSeparator::Unstated).or_else(|_| value.number(separator));
        let reading = match (value.moment(), value) {
            (Some(moment), _) => Reading::Instant(moment.instant()),
            (_, Value::Text(_)) => Reading::Text(number),
            _ => number.map_or(Reading::Other, Reading::Number),
        };
        let float = if let Reading::Number(number) = &reading { number.to_f64() } else { f64::NAN };
        Comparand { literal, reading, float, separator }
    }

    pub fn value(&self) -> Value<'_> {
        self.literal.value()
    }

    /// The number that it is, or that it spells as text.
    pub fn number(&self) -> Option<&Number> {
        match &self.reading {
            Reading::Number(number) | Reading::Text(Ok(number)) => Some(number),
            _ => None,
        }
    }

    /// Whether it is text that equals only the very same text.
    pub fn is_plain_text(&self) -> bool {
        matches!(self.reading, Reading::Text(_))
    }

    /// Compares each value of `left` with this constant. `judge` must agree with `comparison` on ordered values.
    pub fn test(
        self,
        left: Term,
        comparison: Comparison,
        judge: impl Fn(Value, Relation) -> Outcome<'static> + Kernel,
    ) -> Term {
        let (needs_order, float, separator) = (comparison.needs_order(), self.float, self.separator);
        let (constant, result) = (self.clone(), (Type::Bool, Kind::Bool));
        let kernel = as_kernel(move |value, _| judge(value, self.relate(value, needs_order)));
        let accepted = [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .map(|order| u64::from(comparison.holds(Relation::Ordered(order)) == Ok(true)));
        let answer = move |order: Ordering| Some(Quick::Word(accepted[(order as i8 + 1) as usize]));
        match (constant.reading, constant.literal) {
            (Reading::Text(_), Literal::Textual(_, own)) if !needs_order => {
                let own: std::sync::Arc<[u8]> = own.as_bytes().into();
                left.map_quickly(
                    result,
                    #[inline(always)]
                    move |cells, row| {
                        let Value::Text(text) = cells.get(row) else { return None };
                        answer(if scan::same(text.as_bytes(), &own) {
                            Ordering::Equal
                        } else {
                            Ordering::Less
                        })
                    },
                    kernel,
                )
            }
            (Reading::Number(_), _) if left.ty == Type::Float => left.map_quickly(
                result,
                #[inline(always)]
                move |cells, row| match cells.get(row) {
                    Value::Float(own) if own.is_finite() => answer((own > float).cmp(&(own < float))),
                    _ => None,
                },
                kernel,
            ),
            (Reading::Number(Number::Small { units, scale }), _) => {
                let own = (units, scale);
                let quick = move |units, scale| {
                    answer(
                        Number::Small { units, scale }.compare(&Number::Small { units: own.0, scale: own.1 }),
                    )
                };
                left.map_numbers(result, separator, quick, kernel)
            }
            _ => left.map(Type::Bool, kernel),
        }
    }

    /// How `value`, on the left, relates to this constant.
    #[inline(always)]
    pub fn relate(&self, value: Value, needs_order: bool) -> Relation {
        match (&self.reading, value, &self.literal) {
            (Reading::Text(_), Value::Text(text), Literal::Textual(_, own)) if !needs_order => {
                identity(text, own)
            }
            (Reading::Text(number), Value::Text(text), Literal::Textual(_, own)) => {
                order_texts(text, own, number.clone(), self.separator)
            }
            (Reading::Instant(instant), ..) => relate_to_instant(value, *instant, self.separator),
            (Reading::Number(own) | Reading::Text(Ok(own)), ..)
                if let Ok(number) = value.number(self.separator) =>
            {
                Relation::Ordered(number.compare(own))
            }
            _ => relate(value, self.value(), needs_order, self.separator),
        }
    }
}
