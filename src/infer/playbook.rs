//! Writes what was found as a commented playbook. No value of the data is in it, and names only as YAML scalars.

use super::fields::Leaf;
use super::{Found, Settings};
use crate::format::Format;
use crate::job::Overrides;
use crate::plan::guess::{self, Conversion, Doubt, Spelling, Verdict};
use crate::settings::Choice;
use crate::value::{DecimalSeparator, Kind, Value};
use crate::yaml_text::scalar;

pub fn write(mut settings: Settings, found: &Found, overrides: &Overrides) -> String {
    let (rows, format) = (found.report.written, found.job.source.format);
    let (leaves, unmapped) = found.fields.leaves(rows, found.has_header);
    let stated = found.job.source.options.decimal_separator;
    let shared = guess::shared_separator(leaves.iter().map(|leaf| &leaf.guess));
    let verdicts: Vec<_> = leaves.iter().map(|leaf| leaf.guess.verdict(stated, shared)).collect();
    let separator = if stated == DecimalSeparator::Unstated { to_state(&verdicts, shared) } else { stated };
    if separator != stated {
        settings.set_text("decimalSeparator", separator.name());
    }

    let mut text = match rows {
        0 => "# The source has no records to take types from.\n".to_owned(),
        1 => "# Each inferred conversion fits the source's one record.\n".to_owned(),
        _ => format!("# Each inferred conversion fits all {rows} records of the source.\n"),
    };
    text += &settings.to_yaml();
    if format == Some(Format::Postgres) && !settings.has("db") {
        text += "  # The connection comes from --db or DB_CREDENTIALS.\n";
    }
    if rows == 1 && matches!(format, Some(Format::Json | Format::Yaml)) && !settings.has("recordsPath") {
        for leaf in leaves.iter().filter(|leaf| leaf.lists_objects) {
            text += "  # If this list holds the records, say so here, and infer again from this job:\n";
            text += &format!("  # recordsPath: {}\n", scalar(&leaf.name));
        }
    }
    if found.job.source.options.header_row.is_some_and(|row| row > 0) && names_are_data(&leaves, &verdicts) {
        text += "  # The header looks like a record. If there is no header, set headerRow to 0, and infer again.\n";
    }
    text += &destination(overrides);
    if !leaves.is_empty() {
        text += "\nmappings:\n";
        text.extend(leaves.iter().zip(&verdicts).map(|(leaf, verdict)| mapping(leaf, verdict, separator)));
    }
    if !unmapped.is_empty() {
        let names: Vec<_> = unmapped.into_iter().map(scalar).collect();
        text +=
            &format!("\n# No mapping can single these out, so they pass as they are: {}\n", names.join(", "));
        text += "keepUnmapped: true\n";
    }
    for leaf in leaves.iter().filter(|leaf| leaf.guess.has(Kind::List)) {
        let (list, item) = (scalar(&leaf.name), scalar(&format!("{}_item", leaf.name)));
        text += &format!("\n# For one row for each item of {list}:\n");
        text += &format!("# flattening: {{sourceField: {list}, targetField: {item}}}\n");
    }
    if found.report.rejected > 0 {
        let (bad, all) = (found.report.rejected, found.report.read);
        text +=
            &format!("\n# Malformed records: {bad} of {all}. Without this, the first would end the run.\n");
        text += "errorHandling: {mode: skip}\n";
    }
    text
}

/// Whether each converted field's name would be a value of its type, and there is such a field.
fn names_are_data(leaves: &[Leaf], verdicts: &[Verdict]) -> bool {
    let mut converted = leaves
        .iter()
        .zip(verdicts)
        .filter_map(|(leaf, verdict)| Some((leaf, verdict.as_ref().ok()?)))
        .peekable();
    converted.peek().is_some()
        && converted.all(|(leaf, conversion)| {
            // `n` and `y` are common names.
            !matches!(conversion, Conversion::Boolean(_) if leaf.name.len() == 1)
                && conversion.apply(Value::Text(&leaf.name), &mut String::new()).kind() != Kind::Text
        })
}

/// The `decimalSeparator` that the conversions need.
fn to_state(verdicts: &[Verdict], shared: Option<DecimalSeparator>) -> DecimalSeparator {
    let mut needed = verdicts.iter().flatten().filter_map(separator_of);
    match needed.any(|separator| separator != DecimalSeparator::Unstated) {
        true => shared.unwrap_or(DecimalSeparator::Point),
        false => DecimalSeparator::Unstated,
    }
}

fn separator_of(conversion: &Conversion) -> Option<DecimalSeparator> {
    match conversion {
        Conversion::Integer(separator) | Conversion::Decimal { separator, .. } => Some(*separator),
        _ => None,
    }
}

fn destination(overrides: &Overrides) -> String {
    let format = overrides.to.map(|format| format!("  type: {}\n", format.name()));
    let file = overrides.output.as_ref().map(|path| format!("  file: {}\n", scalar(path)));
    match (format, file) {
        (None, None) => "\n# Without this or --output, rows go to standard output as JSON.\n\
            # destination: {file: out.xlsx}\n"
            .to_owned(),
        (format, file) => {
            format!("\ndestination:\n{}{}", format.unwrap_or_default(), file.unwrap_or_default())
        }
    }
}

fn mapping(leaf: &Leaf, verdict: &Verdict, separator: DecimalSeparator) -> String {
    let name = scalar(&leaf.name);
    let (remark, transform) = match verdict {
        Ok(conversion) => (
            String::new(),
            format!(", transform: {}", transform(conversion, leaf.guess.has_blanks, separator)),
        ),
        Err(Some(doubt)) => (remark(&name, doubt), String::new()),
        Err(None) => Default::default(),
    };
    format!("{remark}  - {{source: {name}, target: {name}{transform}}}\n")
}

fn transform(conversion: &Conversion, has_blanks: bool, separator: DecimalSeparator) -> String {
    let number = |name: &str| match separator_of(conversion) {
        Some(DecimalSeparator::Comma) if separator != DecimalSeparator::Comma => {
            format!(
                r#"[{{replaceAll: {{old: ".", new: ""}}}}, {{replaceAll: {{old: ",", new: "."}}}}, {name}]"#
            )
        }
        _ => name.to_owned(),
    };
    match conversion {
        Conversion::Integer(_) => number(if has_blanks { "toInt" } else { "mustToInt" }),
        Conversion::Decimal { .. } => number("toDecimal"),
        // `toBool` would make false of what is empty.
        Conversion::Boolean(words) if has_blanks => {
            let entry = |word: &&str| format!("\"{word}\": {}, ", Value::Text(word).boolean() == Some(true));
            let entries: String = words.iter().map(entry).collect();
            format!("[trim, {{lookup: {{values: {{{entries}\"\": null}}}}}}]")
        }
        Conversion::Boolean(_) => "mustToBool".to_owned(),
        Conversion::Date(spelling) => with_layout("toDate", *spelling),
        Conversion::Timestamp { spelling, .. } => with_layout("toTimestamp", *spelling),
    }
}

fn with_layout(name: &str, spelling: Spelling) -> String {
    match spelling.layout() {
        Some(layout) => format!("{name}, params: {{inputFormat: {}}}", scalar(layout)),
        None => name.to_owned(),
    }
}

fn remark(name: &str, doubt: &Doubt) -> String {
    let offer = |spelling: Spelling, meaning: &str| {
        let transform = if spelling.has_clock() { "toTimestamp" } else { "toDate" };
        format!("\n  #   transform: {}  # {meaning}", with_layout(transform, spelling))
    };
    let reason = match doubt {
        Doubt::Code => "a number would lose its leading zeros or sign.".to_owned(),
        Doubt::TooLong => "it has too many digits for a number.".to_owned(),
        Doubt::Separator => "its decimal mark is not clear. source.decimalSeparator can name it.".to_owned(),
        Doubt::DayOrMonth(day, month) => format!(
            "it fits two layouts. To convert it, add one of:{}{}",
            offer(*day, "day first"),
            offer(*month, "month first")
        ),
        Doubt::Century(spelling) => {
            format!("its years have two digits. To convert it, add:{}", offer(*spelling, "1969 to 2068"))
        }
        Doubt::Offset(spelling) => {
            format!("a timestamp keeps no offset. To convert it, add:{}", offer(*spelling, "in UTC"))
        }
    };
    format!("  # {name} stays text: {reason}\n")
}
