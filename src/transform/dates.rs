//! Transforms of dates and timestamps.

use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono::{DateTime, MappedLocalTime, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::step::Strictness::{self, Must, Permissive};
use super::{Step, Transform, null_for};
use crate::names;
use crate::settings::{Context, Diagnostic, OneOrMany, Section, Setting, Span};
use crate::value::kernel::{Kernel, Outcome, Term};
use crate::value::layout::{self, BadLayout, Layout, NotADate, Reading};
use crate::value::moment::{DATE_LENGTH, DAYS, SECONDS_A_DAY, date_text, write_date};
use crate::value::{Cells, DecimalSeparator, Kind, Moment, Number, Quick, Type, Value};
use crate::yaml_tree::Node;

const AMBIGUOUS: &str = "could have its day or its month first; set inputFormat to say which";
const OUT_OF_RANGE: &str = "is not in the years 1 to 9999";

/// Reads the layout `text`, which stands at `span`.
pub fn layout(text: &str, span: &Span) -> Result<Layout, Diagnostic> {
    Layout::new(text).map_err(|wrong| match wrong {
        BadLayout::NoElement => Diagnostic::at(span, format!("`{text}` is not a date format"))
            .hint("write how 2 January 2006 at 15:04:05 would look, as in `02/01/2006`, or use `%d/%m/%Y`"),
        BadLayout::UnknownCode(place) => {
            Diagnostic::at(&span.within(text, place.clone()), format!("unknown date code `{}`", &text[place]))
                .hint("the usual ones are %Y %m %d %H %M %S, and `%%` is a percent sign")
        }
    })
}

impl Setting for Layout {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        layout(&String::read(node, context)?, &context.span(node))
            .map_or_else(|problem| context.report(problem), Some)
    }

    fn schema() -> serde_json::Value {
        String::schema()
    }
}

/// Reads values as dates: by the first of its layouts that fits or, if it has none, in the usual spellings.
#[derive(Clone)]
pub struct DateReader(Arc<[Layout]>);

impl DateReader {
    pub fn new(layouts: impl IntoIterator<Item = Layout>) -> Self {
        DateReader(layouts.into_iter().collect())
    }

    fn from_params(params: &mut Section) -> Self {
        DateReader::new(optional_layout(
            params,
            "inputFormat",
            "The format of the input. Default: the usual spellings.",
        ))
    }

    #[inline(always)]
    pub fn read(&self, value: Value) -> Result<Moment, NotADate> {
        match (value, &*self.0) {
            (Value::Text(text), [only]) => only.parse(text).ok_or(NotADate::Other),
            (Value::Text(text), _) => self.read_text(text),
            (Value::Date(_) | Value::Timestamp(_), _) => value.moment().ok_or(NotADate::Other),
            (Value::Int(int), _) => self.read_text(itoa::Buffer::new().format(int)),
            (other, _) => self.read_text(&other.text()),
        }
    }

    fn read_text(&self, text: &str) -> Result<Moment, NotADate> {
        if self.0.is_empty() {
            return layout::read_any(text);
        }
        self.0.iter().find_map(|layout| layout.parse(text)).ok_or(NotADate::Other)
    }

    /// Rewrites the dates of `input` as text. `otherwise` deals with the values that are none.
    pub fn rewrite(
        &self,
        input: Term,
        ty: Type,
        output: &Layout,
        otherwise: impl Fn(Value, NotADate) -> Outcome + Kernel,
    ) -> Term {
        let (reader, output) = (self.clone(), output.clone());
        let (quick_reader, quick_output) = (self.clone(), output.clone());
        input.map_quickly(
            (ty, Kind::Text),
            #[inline(always)]
            move |cells, row| {
                quick_output.format_fixed(
                    #[inline(always)]
                    || quick_reader.read_quickly(cells, row),
                )
            },
            move |value, out| match reader.read(value) {
                Ok(moment) => {
                    output.format(moment, out);
                    Ok(Value::Text(out))
                }
                Err(wrong) => otherwise(value, wrong),
            },
        )
    }

    /// What [`DateReader::read`] gives for the commonest values.
    #[inline(always)]
    fn read_quickly(&self, cells: &Cells, row: usize) -> Option<Reading> {
        match self.0.first() {
            Some(layout) => layout.parse_fixed(cells.short(row).filter(|(_, is_text)| *is_text)?.0),
            None => match cells.get(row) {
                Value::Text(text) => Moment::parse_iso(text).map(Reading::from),
                _ => None,
            },
        }
    }

    fn reason(&self, wrong: NotADate) -> &'static str {
        match wrong {
            NotADate::Ambiguous => AMBIGUOUS,
            NotADate::Other if self.0.is_empty() => {
                "is not a date in one of the usual spellings; inputFormat can name another"
            }
            NotADate::Other => "is not a date that fits inputFormat",
        }
    }
}

/// Empty text means the default, as in etl-tool.
fn optional_layout(params: &mut Section, name: &'static str, help: &'static str) -> Option<Layout> {
    let node = params.node::<Layout>(name, help).filter(|node| !node.is_null() && node.text() != Some(""))?;
    Layout::read(node, params.context)
}

pub const DATE_CONVERT: Transform = Transform {
    name: "dateConvert",
    description: "Rewrites a date as text in another format. The offset that was read is kept, and none means \
        UTC. What is no date passes unchanged.",
    examples: &[
        ("inputFormat: 02/01/2006, outputFormat: '%Y-%m-%d'", r#""4/3/2024""#, r#""2024-03-04""#),
        ("", r#""Mon, 04 Mar 2024 05:06:07 -0700""#, r#""2024-03-04T05:06:07-07:00""#),
        ("", r#""soon""#, r#""soon""#),
        ("", r#""03/04/2024""#, "error: could have its day or its month first; set inputFormat to say which"),
    ],
    read: |params| Some(convert(DateReader::from_params(params), params, Permissive)),
};

pub const MUST_DATE_CONVERT: Transform = Transform {
    name: "mustDateConvert",
    description: "Rewrites a date as text in another format, or else is a record error. Null and empty are errors too.",
    examples: &[
        ("inputFormat: 02.01.2006, outputFormat: 2 Jan 2006", r#""29.02.2024""#, r#""29 Feb 2024""#),
        (
            "inputFormat: 02.01.2006, outputFormat: 2 Jan 2006",
            r#""29.02.2023""#,
            "error: is not a date that fits inputFormat",
        ),
    ],
    read: |params| Some(convert(DateReader::from_params(params), params, Must)),
};

pub const MULTI_DATE_CONVERT: Transform = Transform {
    name: "multiDateConvert",
    description: "Rewrites a date that may be in one of several formats. What fits none passes unchanged.",
    examples: &[(
        "formats: [02.01.2006, 'Jan 2, 2006'], outputFormat: 2006-01-02",
        r#""Mar 4, 2024""#,
        r#""2024-03-04""#,
    )],
    read: |params| {
        let formats: Option<OneOrMany<Layout>> = params.require("formats", "The formats to try, in order.");
        let (none, formats) = (formats.is_none(), formats.unwrap_or_default().0);
        if formats.is_empty() && !none {
            params.refuse::<()>("`formats` is empty");
        }
        Some(convert(DateReader::new(formats), params, Permissive))
    },
};

fn convert(reader: DateReader, params: &mut Section, strictness: Strictness) -> Step {
    let output = optional_layout(params, "outputFormat", "The format of the result. Default: RFC 3339.");
    let output = output.unwrap_or_else(|| Layout::known(layout::RFC_3339));
    Step::new(move |input, _| {
        let (ty, reason) = (text_or_unchanged(&input, strictness), reader.reason(NotADate::Other));
        reader.rewrite(input, ty, &output, move |value, wrong| match wrong {
            NotADate::Ambiguous => Err(AMBIGUOUS.into()),
            NotADate::Other => strictness.fail(value, reason, value),
        })
    })
}

fn text_or_unchanged(input: &Term, strictness: Strictness) -> Type {
    if strictness == Must { Type::Text } else { Type::Text.union(&input.ty) }
}

pub const TO_DATE: Transform = Transform {
    name: "toDate",
    description: "Makes a date value, which typed destinations store as a date. A time of day is dropped. Empty \
        gives null, and what is no date is a record error.",
    examples: &[("inputFormat: 02.01.2006", r#""31.12.2024""#, r#""2024-12-31""#), ("", r#""""#, "null")],
    read: |params| {
        let reader = DateReader::from_params(params);
        Some(Step::new(move |input, _| {
            let (reader, quick_reader) = (reader.clone(), reader.clone());
            input.map_quickly(
                (Type::Date, Kind::Date),
                #[inline(always)]
                move |cells: &Cells, row| {
                    Some(Quick::Word(quick_reader.read_quickly(cells, row)?.days? as u64))
                },
                move |value, _| match reader.read(value) {
                    Ok(moment) => moment.days().map(Value::Date).ok_or(OUT_OF_RANGE.into()),
                    Err(_) if value.is_blank() => Ok(null_for(value)),
                    Err(wrong) => Err(reader.reason(wrong).into()),
                },
            )
        }))
    },
};

pub const TO_TIMESTAMP: Transform = Transform {
    name: "toTimestamp",
    description: "Makes a timestamp value, in UTC if its zone is known. Empty gives null, and what is no date is \
        a record error.",
    examples: &[
        ("", r#""2024-06-01T12:00:00+02:00""#, r#""2024-06-01T10:00:00Z""#),
        ("", r#""2024-06-01 12:00:00""#, r#""2024-06-01T12:00:00""#),
        ("timezone: Europe/Berlin", r#""2024-01-01 12:00:00""#, r#""2024-01-01T11:00:00Z""#),
        (
            "timezone: Europe/Berlin",
            r#""2024-10-27 02:30:00""#,
            "error: happened twice in that time zone, as the clocks went back",
        ),
    ],
    read: |params| {
        let reader = DateReader::from_params(params);
        let help = "The IANA zone of times that name none. A time that its clocks skipped or repeated is a record error.";
        let zone: Option<Tz> = params.get("timezone", help);
        Some(Step::new(move |input, _| {
            // Only the values of text tell whether they have zones, and how fine their fractions are.
            let ty = match input.ty {
                Type::Timestamp { zoned, nanos } => Type::Timestamp { zoned: zoned || zone.is_some(), nanos },
                Type::Date => Type::Timestamp { zoned: zone.is_some(), nanos: false },
                _ => Type::Any,
            };
            let reader = reader.clone();
            input.map(ty, move |value, out| match reader.read(value) {
                Ok(moment) => placed(moment, zone)?.timestamp_in(out).ok_or(OUT_OF_RANGE.into()),
                Err(_) if value.is_blank() => Ok(null_for(value)),
                Err(wrong) => Err(reader.reason(wrong).into()),
            })
        }))
    },
};

/// The moment with the offset that `zone` had then, unless it has its own.
#[inline]
fn placed(moment: Moment, zone: Option<Tz>) -> Result<Moment, &'static str> {
    let (Some(zone), None) = (zone, moment.offset) else { return Ok(moment) };
    let local = DateTime::from_timestamp(moment.seconds, 0).ok_or(OUT_OF_RANGE)?.naive_utc();
    match zone.offset_from_local_datetime(&local) {
        MappedLocalTime::Single(offset) => {
            Ok(Moment { offset: Some(offset.fix().local_minus_utc()), ..moment })
        }
        MappedLocalTime::Ambiguous(..) => Err("happened twice in that time zone, as the clocks went back"),
        MappedLocalTime::None => Err("never happened in that time zone, as the clocks went forward"),
    }
}

impl Setting for Tz {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let name = String::read(node, context)?;
        TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(&name)).or_else(|| {
            let hint = match names::nearest(TZ_VARIANTS.iter().map(|zone| zone.name()), &name) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "write an IANA name, such as `Europe/Berlin` or `UTC`".to_owned(),
            };
            context
                .report(Diagnostic::at(&context.span(node), format!("unknown time zone `{name}`")).hint(hint))
        })
    }

    fn schema() -> serde_json::Value {
        serde_json::json!({"type": "string"})
    }
}

pub const EPOCH_TO_DATE: Transform = Transform {
    name: "epochToDate",
    description: "Turns seconds since 1970 into the text of their date in UTC. Anything else passes unchanged.",
    examples: &[("", "1700000000", r#""2023-11-14""#), ("", r#""soon""#, r#""soon""#)],
    read: |_| Some(epoch_to_date(Permissive)),
};

pub const MUST_EPOCH_TO_DATE: Transform = Transform {
    name: "mustEpochToDate",
    description: "Turns seconds since 1970 into the text of their date in UTC, or else is a record error.",
    examples: &[
        ("", "-0.5", r#""1969-12-31""#),
        ("", "1700000000000", "error: is not epoch seconds of the years 1 to 9999"),
    ],
    read: |_| Some(epoch_to_date(Must)),
};

fn epoch_to_date(strictness: Strictness) -> Step {
    Step::new(move |input, scope| {
        let (ty, separator) = (text_or_unchanged(&input, strictness), scope.decimal_separator());
        let quick = |seconds: i64, scale| {
            let day =
                Some(seconds.div_euclid(SECONDS_A_DAY)).filter(|day| scale == 0 && DAYS.contains(day))?;
            Some(Quick::Tiny(date_text(day as i32), DATE_LENGTH))
        };
        input.map_numbers((ty, Kind::Text), separator, quick, move |value, out| {
            match epoch_day(value, separator).filter(|day| DAYS.contains(day)) {
                Some(day) => {
                    write_date(day as i32, out);
                    Ok(Value::Text(out))
                }
                None => strictness.fail(value, "is not epoch seconds of the years 1 to 9999", value),
            }
        })
    })
}

/// The day, counted from 1970, on which the value falls as epoch seconds.
#[inline(always)]
fn epoch_day(value: Value, separator: DecimalSeparator) -> Option<i64> {
    let seconds = match value.number(separator).ok()? {
        Number::Small { units, scale: 0 } => units,
        Number::Small { units, scale } => units.div_euclid(10i64.pow(scale)),
        other => other.to_f64().floor() as i64,
    };
    Some(seconds.div_euclid(SECONDS_A_DAY))
}

/// Where `19000101` to `20991231` fall if they are taken for epoch seconds.
const EIGHT_DIGIT_DAYS: RangeInclusive<i64> = 19_000_101 / SECONDS_A_DAY..=20_991_231 / SECONDS_A_DAY;

fn is_compact_date(value: Value) -> bool {
    value.moment().is_none() && layout::read_any(&value.text()).is_ok()
}

pub const CALCULATE_AGE: Transform = Transform {
    name: "calculateAge",
    description: "Counts the days from epoch seconds or a date to the start of the run. Days are those of UTC. The \
        future gives 0, what can be read in two ways is a record error, and anything else gives null. The examples ran on 2024-03-04.",
    examples: &[
        ("", r#""2024-02-28""#, "5"),
        ("", "1709510399", "1"),
        ("", r#""2999-01-01""#, "0"),
        ("", "20240228", "error: could be a date or epoch seconds; use toDate or epochToDate first"),
    ],
    read: |_| {
        Some(Step::new(|input, scope| {
            let day_of = |moment: Moment| moment.instant().0.div_euclid(SECONDS_A_DAY);
            let (today, separator, reader) =
                (day_of(scope.started()), scope.decimal_separator(), DateReader::new(None));
            input.convert(Type::Int, move |value| {
                let day = match value.moment().map(day_of).or_else(|| epoch_day(value, separator)) {
                    Some(day) if EIGHT_DIGIT_DAYS.contains(&day) && is_compact_date(value) => {
                        return Err(
                            "could be a date or epoch seconds; use toDate or epochToDate first".into()
                        );
                    }
                    Some(day) => Ok(day),
                    None => reader.read(value).map(day_of),
                };
                match day {
                    Ok(day) => Ok(Value::Int((today - day).max(0))),
                    Err(NotADate::Ambiguous) => {
                        Err("could have its day or its month first; use toDate with an inputFormat first"
                            .into())
                    }
                    Err(NotADate::Other) => Permissive.fail(value, "is not a date", null_for(value)),
                }
            })
        }))
    },
};
