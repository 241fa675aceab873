//! The functions that an expression can call.

use std::ops::{Range, RangeInclusive};

use super::operators::is_among;
use super::parse::{Shape, Tree};
use super::piece::{Piece, combine, common_type};
use super::{Mistake, Scope, arithmetic};
use crate::names;
use crate::value::kernel::Kernel;
use crate::value::{Number, Type, Value, json, text};

type Lower = fn(Vec<Piece>, &mut dyn Scope) -> Piece;

pub struct Function {
    /// A call, as a hint shows it.
    usage: &'static str,
    arguments: RangeInclusive<usize>,
    pub lower: Lower,
}

const fn function(usage: &'static str, arguments: RangeInclusive<usize>, lower: Lower) -> Function {
    Function { usage, arguments, lower }
}

static FUNCTIONS: [Function; 13] = [
    function("contains(text, part)", 2..=2, contains),
    function("startsWith(text, part)", 2..=2, |sides, _| {
        test_texts(sides, |text, part| text.starts_with(part))
    }),
    function("endsWith(text, part)", 2..=2, |sides, _| test_texts(sides, |text, part| text.ends_with(part))),
    function("lower(text)", 1..=1, |only, _| change_text(only, text::lower)),
    function("upper(text)", 1..=1, |only, _| change_text(only, text::upper)),
    function("trim(text)", 1..=1, |only, _| change_text(only, |value, _| text::trimmed(value))),
    function("len(value)", 1..=1, len),
    function("isEmpty(value)", 1..=1, is_empty),
    function("concat(value, …)", 1..=usize::MAX, concat),
    function("abs(number)", 1..=1, abs),
    function("round(number, places)", 1..=2, round),
    function("now()", 0..=0, now),
    function("env('NAME')", 1..=1, env),
];

impl Function {
    fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }

    /// The function called `name`, which stands at `place`, if it takes these arguments.
    pub fn find(name: &str, arguments: &[Tree], place: Range<usize>) -> Result<&'static Function, Mistake> {
        let Some(function) = FUNCTIONS.iter().find(|function| function.name().eq_ignore_ascii_case(name))
        else {
            let hint = names::suggestion(FUNCTIONS.iter().map(Function::name), name);
            return Err(Mistake::new(place, format!("unknown function `{name}`")).hint(hint));
        };
        let problem = match arguments {
            _ if arguments.len() < *function.arguments.start() => "needs more arguments",
            _ if arguments.len() > *function.arguments.end() => "has too many arguments",
            [only] if function.name() == "env" && !matches!(only.shape, Shape::Constant(_)) => {
                "needs a name in quotes"
            }
            _ => return Ok(function),
        };
        Err(Mistake::new(place, format!("`{name}` {problem}")).hint(format!("write `{}`", function.usage)))
    }
}

/// Tests two text forms. With a null on either side the answer is false.
#[inline(always)]
fn test_forms(text: Value, part: Value, test: impl Fn(&str, &str) -> bool) -> bool {
    !text.is_null() && !part.is_null() && test(&text.text(), &part.text())
}

fn test_texts(sides: Vec<Piece>, test: impl Fn(&str, &str) -> bool + Kernel) -> Piece {
    combine(sides, Type::Bool, move |sides, _| {
        Ok(Value::Bool(test_forms(sides.get(0)?, sides.get(1)?, &test)))
    })
}

fn contains(sides: Vec<Piece>, scope: &mut dyn Scope) -> Piece {
    let separator = scope.decimal_separator();
    combine(sides, Type::Bool, move |sides, _| {
        Ok(Value::Bool(match (sides.get(0)?, sides.get(1)?) {
            (list @ Value::List(_), item) => is_among(item, list, separator),
            (text, part) => test_forms(text, part, |text, part| text::find(text, part).is_some()),
        }))
    })
}

fn change_text(
    only: Vec<Piece>,
    change: impl for<'a> Fn(Value<'a>, &'a mut String) -> Value<'a> + Kernel,
) -> Piece {
    let (ty, textual) = (common_type([only[0].ty()]), only[0].textual);
    Piece { textual, ..combine(only, ty, move |only, out| Ok(change(only.get(0)?, out))) }
}

fn len(only: Vec<Piece>, _: &mut dyn Scope) -> Piece {
    combine(only, Type::Int, |only, form| {
        let mut count = 0;
        match only.get(0)? {
            Value::Null | Value::Missing => return Ok(Value::Null),
            Value::List(items) => json::for_each_item(items, |_| count += 1),
            Value::Object(members) => json::for_each_member(members, |_, _| count += 1),
            other => count = text::length(other.text_in(form)) as i64,
        }
        Ok(Value::Int(count))
    })
}

fn is_empty(only: Vec<Piece>, _: &mut dyn Scope) -> Piece {
    combine(only, Type::Bool, |only, _| {
        let value = only.get(0)?;
        Ok(Value::Bool(value.is_empty() || matches!(value, Value::List("[]") | Value::Object("{}"))))
    })
}

fn concat(parts: Vec<Piece>, _: &mut dyn Scope) -> Piece {
    Piece { textual: true, ..combine(parts, Type::Text, arithmetic::join) }
}

fn abs(only: Vec<Piece>, scope: &mut dyn Scope) -> Piece {
    let (ty, separator) = (arithmetic::like(&only[0]), scope.decimal_separator());
    combine(only, ty, move |only, out| {
        let Some(number) = only.number(0, separator)? else { return Ok(Value::Null) };
        Ok(if number.compare(&0.into()).is_lt() { number.negated() } else { number }.value_in(out))
    })
}

fn round(mut arguments: Vec<Piece>, scope: &mut dyn Scope) -> Piece {
    let (ty, separator) = (arithmetic::like(&arguments[0]), scope.decimal_separator());
    arguments.resize(2, Piece::constant(Value::Int(0).into()));
    combine(arguments, ty, move |arguments, out| {
        let (Some(number), Some(places)) = (arguments.number(0, separator)?, arguments.number(1, separator)?)
        else {
            return Ok(Value::Null);
        };
        let places = places.to_i64().filter(|places| (-38..=38).contains(places));
        let places = places.ok_or_else(|| arguments.blame(1, "is not a count of places from -38 to 38"))?;
        // A float is rounded by the digits that it shows, so 2.675 gives 2.68.
        let result = match number {
            Number::Float(_) => {
                rounded(number.exact(), places).and_then(|exact| Number::from_float(exact.to_f64()))
            }
            exact => rounded(exact, places),
        };
        result.map(|result| result.value_in(out)).ok_or_else(|| arguments.blame(0, "is too large to round"))
    })
}

/// Half away from zero, and never padded. Negative `places` round to tens, hundreds and so on.
fn rounded(number: Number, places: i64) -> Option<Number> {
    let count = places.unsigned_abs() as u32;
    if places >= 0 {
        return Some(if number.scale() > count { number.rounded(count) } else { number });
    }
    number.times(&Number::from_units(1, count))?.rounded(0).times(&Number::from_units(10i128.pow(count), 0))
}

fn now(_: Vec<Piece>, scope: &mut dyn Scope) -> Piece {
    let started = scope.started();
    // Microseconds are the finest that PostgreSQL takes.
    let started = crate::value::Moment { nanos: started.nanos / 1000 * 1000, offset: Some(0), ..started };
    Piece::constant(started.timestamp_in(&mut String::new()).unwrap_or(Value::Null).into())
}

fn env(name: Vec<Piece>, scope: &mut dyn Scope) -> Piece {
    let name = name[0].as_constant().unwrap_or(Value::Null).text();
    let mut piece = Piece::constant(scope.variable(&name).as_deref().map_or(Value::Null, Value::Text).into());
    // Like a field, a variable may hold a number, and may hold a secret.
    (piece.textual, piece.label.secret) = (false, names::is_secret(&name));
    piece
}
