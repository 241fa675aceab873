//! Remap's mapping files.

use super::mapping::Mapping;
use crate::expr::{Mistake, Need};
use crate::names;
use crate::settings::{Block, Diagnostic, Located, OneOrMany, Section, choice};
use crate::transform::dates::{self, DateReader};
use crate::transform::{Step, null_for, text, validate};
use crate::value::layout::Layout;
use crate::value::{NotANumber, Number, Type, Value};

/// One item of a Remap file's `mappings`.
pub struct RemapMapping(pub Mapping);

#[derive(Clone, Copy, PartialEq)]
enum FieldType {
    String,
    Int,
    Float,
    Date,
}

choice!(FieldType, "type", {"string" => String, "int" => Int, "float" => Float, "date" => Date});

impl Block for RemapMapping {
    fn read(section: &mut Section) -> Option<Self> {
        let source: Option<Located<String>> = section.require("from", "The input field.");
        let to = section
            .node::<String>("to", "Its name in the output, or `~` to drop it. Default: the same name.");
        let required: bool =
            section.get_or_default("required", "Fails a record in which it is missing or blank.");
        let ty: Option<FieldType> = section.get("type", "What its values must be.");
        let format: Option<Located<Layout>> =
            section.get("input_date_format", "The format of a `date` field. Default: `2006-01-02`.");
        let OneOrMany::<Located<String>>(calls) = section.get_or_default(
            "transform",
            "`upper()`, `lower()`, `trim()` or `date_format(…)`, or a list of them.",
        );

        let is_date = ty == Some(FieldType::Date);
        if let Some(format) = format.as_ref().filter(|_| !is_date) {
            let problem = Diagnostic::at(&format.span, "`input_date_format` needs `type: date`");
            section.report::<()>(problem.hint("set the type, or write `transform: date_format(from, to)`"));
        }
        let mut layout =
            format.map(|format| format.value).or_else(|| is_date.then(|| Layout::known("2006-01-02")));
        let mut steps = Vec::from_iter(required.then(|| validate::required().named("required")));
        steps.extend(ty.map(|ty| check_type(ty, layout.clone()).named("type")));
        for call in calls.iter().filter(|call| !call.is_empty()) {
            steps.extend(transform(call, &mut layout).map_or_else(|problem| section.report(problem), Some));
        }
        let target = match to {
            None => source.clone(),
            Some(node) if node.is_null() || matches!(node.text(), Some("" | "~")) => None,
            Some(node) => Some(crate::settings::Setting::read(node, section.context)?),
        };
        let need = if required { Need::Required } else { Need::Expected };
        Some(RemapMapping(Mapping { source: source?, target, need, sees_targets: false, steps }))
    }
}

const NOT_A_DATE: &str = "is not a valid date";

fn check_type(ty: FieldType, layout: Option<Layout>) -> Step {
    match ty {
        FieldType::String => Step::new(|input, _| {
            input.map(Type::Text, |value, out| {
                Ok(if value.is_null() { value } else { Value::Text(value.text_in(out)) })
            })
        }),
        FieldType::Int => to_number("is not a valid int", |number| {
            let whole = if number.scale() == 0 { number.clone() } else { number.rounded(0) };
            whole.compare(&number).is_eq().then_some(whole)
        }),
        FieldType::Float => to_number("is not a valid float", Some),
        FieldType::Date => Step::new(move |input, _| {
            let reader = DateReader::new(layout.clone());
            input.check(move |value| {
                if value.is_blank() || reader.read(value).is_ok() { Ok(()) } else { Err(NOT_A_DATE.into()) }
            })
        }),
    }
}

/// Makes exact numbers of any length, of those that `accept` takes.
fn to_number(
    reason: &'static str,
    accept: impl Fn(Number) -> Option<Number> + Copy + Send + Sync + 'static,
) -> Step {
    Step::new(move |input, scope| {
        let separator = scope.decimal_separator();
        input.map(Type::Any, move |value, out| match value.number(separator) {
            Ok(number) => accept(number.exact()).map(|number| number.value_in(out)).ok_or(reason.into()),
            Err(_) if value.is_blank() => Ok(null_for(value)),
            Err(NotANumber::Other) => Err(reason.into()),
            Err(NotANumber::Separator) => {
                Err(format!("{reason} unless source.decimalSeparator says how to read it").into())
            }
        })
    })
}

/// `layout` is the one that the field's dates are in, before the call and after it.
fn transform(written: &Located<String>, layout: &mut Option<Layout>) -> Result<Step, Diagnostic> {
    const NAMES: [&str; 4] = ["upper", "lower", "trim", "date_format"];
    let (name, arguments) =
        parse_call(written).map_err(|mistake| mistake.diagnostic(written, &written.span))?;
    let Some(known) = NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name)) else {
        let problem = Diagnostic::at(&written.span, format!("unknown transform `{name}`"));
        return Err(problem.hint(names::suggestion(NAMES, name)));
    };
    let read_layout = |argument: &str| {
        let start = written.rfind(argument).unwrap_or(0);
        dates::layout(argument, &written.span.within(written, start..start + argument.len()))
    };
    let step = match (known, &arguments[..]) {
        ("upper", []) => text::upper(),
        ("lower", []) => text::lower(),
        ("trim", []) => text::trim(),
        ("date_format", [from @ .., to]) if from.len() <= 1 => {
            let (from, to) = (from.first().map(|from| read_layout(from)).transpose()?, read_layout(to)?);
            let current = layout.replace(to.clone());
            date_format(DateReader::new(from.or(current)), to)
        }
        ("date_format", _) => {
            return Err(Diagnostic::at(&written.span, "`date_format` takes one format or two").hint(
                "write `date_format(to)` or `date_format(from, to)`, and quote a format that holds a comma",
            ));
        }
        _ => return Err(Diagnostic::at(&written.span, format!("`{known}` takes no arguments"))),
    };
    Ok(step.named(known))
}

fn date_format(reader: DateReader, output: Layout) -> Step {
    Step::new(move |input, _| {
        reader.rewrite(input, Type::Text, &output, |value, _| {
            if value.is_blank() { Ok(value) } else { Err(NOT_A_DATE.into()) }
        })
    })
}

/// Reads `name(first, "second")` into the name and the arguments.
pub fn parse_call(text: &str) -> Result<(&str, Vec<&str>), Mistake> {
    let Some((name, rest)) = text.trim_end().split_once('(') else { return Ok((text.trim(), Vec::new())) };
    let Some(inside) = rest.strip_suffix(')') else {
        return Err(Mistake::new(name.len()..name.len() + 1, "this `(` is not closed at the end")
            .hint("in a `[…]` list, put a transform that holds a comma in quotes"));
    };
    let end = name.len() + 1 + inside.len();
    let (mut arguments, mut rest) = (Vec::new(), inside.trim_start());
    while !rest.is_empty() {
        let wrong = |message| Mistake::new(end - rest.len()..end, message);
        let (argument, after) = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                rest[1..].split_once(quote).ok_or_else(|| wrong("this quote is never closed"))?
            }
            _ => {
                let (argument, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                (argument.trim_end(), after)
            }
        };
        arguments.push(argument);
        rest = match after.trim_start() {
            "" => "",
            more => more
                .strip_prefix(',')
                .ok_or_else(|| wrong("expected a comma after the closing quote"))?
                .trim_start(),
        };
    }
    Ok((name.trim(), arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_calls() {
        assert_eq!(parse_call(" upper( ) ").unwrap(), ("upper", vec![]));
        assert_eq!(parse_call(r#"f(2 Jan , "Jan 2, (06)" )"#).unwrap(), ("f", vec!["2 Jan", "Jan 2, (06)"]));
        for (text, part) in [("f(a", "("), ("f(a, 'é)", "'é"), ("f('a' b)", "'a' b")] {
            assert_eq!(&text[parse_call(text).unwrap_err().place], part);
        }
    }
}
