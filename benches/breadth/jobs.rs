//! What is timed.

/// A transform, the column that it reads, and its params.
pub const TRANSFORMS: &[(&str, &str, &str)] = &[
    ("toInt", "id", ""),
    ("mustToInt", "count", ""),
    ("toFloat", "amount", ""),
    ("mustToFloat", "amount", ""),
    ("toBool", "flag", ""),
    ("mustToBool", "flag", ""),
    ("toDecimal", "amount", "scale: 1, round: true"),
    ("parseAmount", "price", ""),
    ("toString", "name", ""),
    ("trim", "note", ""),
    ("toUpperCase", "name", ""),
    ("toLowerCase", "name", ""),
    ("replaceAll", "email", "old: '.', new: '-'"),
    ("substring", "name", "start: 2, length: 5"),
    ("split", "tags", "separator: '|'"),
    ("regexExtract", "email", r"pattern: '\.(\d+)@'"),
    ("regexReplace", "name", r"pattern: '\s+', replace: _"),
    ("dateConvert", "spelled", "inputFormat: 2 Jan 2006"),
    ("mustDateConvert", "day", "inputFormat: 02/01/2006, outputFormat: '%Y-%m-%d'"),
    ("multiDateConvert", "spelled", "formats: [02/01/2006, 2 Jan 2006], outputFormat: 2006-01-02"),
    ("toDate", "day", "inputFormat: 02/01/2006"),
    ("toTimestamp", "time", "timezone: Europe/Berlin"),
    ("epochToDate", "epoch", ""),
    ("mustEpochToDate", "epoch", ""),
    ("calculateAge", "epoch", ""),
    ("coalesce", "note", "fields: [note, name]"),
    ("default", "note", "value: none"),
    (
        "branch",
        "amount",
        "branches: [{condition: amount > 4000, value: a}, {condition: count > 9, value: b}]",
    ),
    ("compute", "amount", "expression: amount * count"),
    ("lookup", "country", "values: {de: Germany, fr: France}, onMissing: keep"),
    ("mask", "name", ""),
    ("hash", "email", "fields: [email, key]"),
    ("validateRequired", "name", ""),
    ("validateRegex", "email", r"pattern: '^\S+@\S+\.\S+$'"),
    ("validateNumericRange", "amount", "min: 0, max: 5000"),
    ("validateAllowedValues", "country", "values: [de, fr, us, jp]"),
];

pub const EXPRESSIONS: &[&str] = &[
    "amount > 10",
    "amount <= count",
    "country == 'de'",
    "name < email",
    "time >= '2024-06-15'",
    "country IN ('de', 'fr')",
    "name =~ 'an+o'",
    "count > 9 && amount < 99 || !flag",
    "flag ? name : email",
    "note ?? name",
    "amount + count",
    "amount - count",
    "amount / count",
    "amount % count",
    "count ** 2",
    "-amount",
    "id & count | ~count ^ 1",
    "id << 2 >> 1",
    "name + '-' + key",
    "concat(name, key)",
    "contains(note, 'door')",
    "startsWith(email, 'User') || endsWith(email, 'org')",
    "upper(name)",
    "lower(email)",
    "trim(note)",
    "len(name)",
    "isEmpty(note)",
    "abs(amount)",
    "round(amount, 1)",
];

/// Each is written from the table, and then read back.
pub const FORMATS: &[&str] =
    &["csv", "csv.gz", "csv.zst", "json", "ndjson", "yaml", "xml", "xlsx", "parquet", "arrow"];

/// A name, the input, and the rest of a job that writes CSV.
pub fn shapes() -> Vec<(&'static str, &'static str, String)> {
    let mappings = (0..200).map(|n| format!("{{source: c{n}, target: t{n}, transform: mustToInt}}"));
    let rejecting = "mappings: [{source: count, target: count, transform: validateNumericRange, \
                     params: {max: 50}}]\nkeepUnmapped: true\nerrorHandling: {mode: skip, errorFile: out-bad.csv}";
    let flattening = "mappings: [{source: id, target: id}, {source: name, target: name}, {source: tags, \
                      target: tags, transform: split, params: {separator: '|'}}]\n\
                      flattening: {sourceField: tags, targetField: tag}";
    let total = "aggregate: {by: [key], fields: [{source: amount, target: total, function: sum}]}";
    vec![
        ("pipes", "-", String::new()),
        ("a file for each 400 rows", "parts/*.csv", String::new()),
        ("1,000 columns", "wide.csv", String::new()),
        ("200 mappings", "wide.csv", format!("mappings: [{}]", mappings.collect::<Vec<_>>().join(", "))),
        ("megabyte cells", "long.csv", String::new()),
        ("half the rows rejected", "table.csv", rejecting.to_owned()),
        ("flatten", "table.csv", flattening.to_owned()),
        ("unpivot", "wide.csv", "unpivot: {keep: [c0], nameField: name, valueField: value}".to_owned()),
        ("dedup first", "table.csv", "dedup: {keys: [key]}".to_owned()),
        ("dedup max", "table.csv", "dedup: {keys: [key], strategy: max, strategyField: time}".to_owned()),
        ("aggregate, many groups", "table.csv", total.to_owned()),
        ("sort", "table.csv", "sort: [name, amount]".to_owned()),
    ]
}
