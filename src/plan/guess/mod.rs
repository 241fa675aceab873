//! Finds the conversion that fits every value of a field, for `infer` and `--infer-types`.
//! Where a conversion could change what a value means, there is none.

mod dates;
mod numbers;

use self::dates::Dates;
pub use self::dates::Spelling;
use self::numbers::Numbers;
pub use self::numbers::shared_separator;
use crate::value::{DecimalSeparator, Kind, Type, Value};

/// Each pair is a true and a false word, in the letter cases that people and programs write.
const WORDS: [&[&str]; 4] = [
    &["true", "false", "True", "False", "TRUE", "FALSE"],
    &["yes", "no", "Yes", "No", "YES", "NO"],
    &["y", "n", "Y", "N"],
    &["t", "f", "T", "F"],
];

/// What the values of one field have in common.
#[derive(Clone, Default)]
pub struct Guess {
    /// The kinds of the values that are not blank.
    kinds: u16,
    pub has_blanks: bool,
    /// For each family of `WORDS`, the ones that were seen.
    words: [u8; WORDS.len()],
    other_words: bool,
    numbers: Numbers,
    dates: Dates,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conversion {
    Integer(DecimalSeparator),
    Decimal {
        separator: DecimalSeparator,
        scale: u8,
    },
    /// The words that occur.
    Boolean(Vec<&'static str>),
    Date(Spelling),
    Timestamp {
        spelling: Spelling,
        zoned: bool,
        nanos: bool,
    },
}

/// Why text that looks like something else stays text.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// A number would lose its leading zeros or its plus sign.
    Code,
    TooLong,
    Separator,
    /// Either of these would fit.
    DayOrMonth(Spelling, Spelling),
    Century(Spelling),
    /// A timestamp would keep the instant, but not the offset.
    Offset(Spelling),
}

/// `Err(None)` leaves a field as it is, with nothing to say about it.
pub type Verdict = Result<Conversion, Option<Doubt>>;

impl Guess {
    #[inline]
    pub fn observe(&mut self, value: Value) {
        let value = if let Value::Text(text) = value { Value::Text(text.trim()) } else { value };
        if value.is_empty() {
            self.has_blanks = true;
            return;
        }
        self.kinds |= value.kind().bit();
        self.numbers.observe(value);
        self.dates.observe(value);
        if !self.other_words {
            let text = value.ready_text();
            let place = |(family, words): (usize, &&[&str])| {
                words.iter().position(|word| Some(*word) == text).map(|word| (family, word))
            };
            match WORDS.iter().enumerate().find_map(place) {
                Some((family, word)) => self.words[family] |= 1 << word,
                None => self.other_words = true,
            }
        }
    }

    pub fn merge(&mut self, other: &Guess) {
        self.kinds |= other.kinds;
        self.has_blanks |= other.has_blanks;
        self.words.iter_mut().zip(other.words).for_each(|(own, other)| *own |= other);
        self.other_words |= other.other_words;
        self.numbers.merge(&other.numbers);
        self.dates.merge(&other.dates);
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.kinds & kind.bit() != 0
    }

    /// Whether there are values, and all that are not blank are of this kind.
    pub fn is_all(&self, kind: Kind) -> bool {
        self.kinds == kind.bit()
    }

    /// `stated` is the job's decimal separator, and `shared` the one that the other fields agree on.
    pub fn verdict(&self, stated: DecimalSeparator, shared: Option<DecimalSeparator>) -> Verdict {
        if !self.has(Kind::Text) {
            return Err(None);
        }
        self.boolean()
            .ok_or(None)
            .or_else(|_: Option<Doubt>| self.dates.verdict())
            .or_else(|doubt| self.numbers.verdict(stated, shared).map_err(|other| doubt.or(other)))
    }

    /// `F` alone may be a grade and `NO` a country, so words other than `true` and `false` need both sides.
    fn boolean(&self) -> Option<Conversion> {
        const TRUE_WORDS: u8 = 0b010101;
        let mut families = self.words.iter().enumerate().filter(|(_, seen)| **seen != 0);
        let (family, seen) = families.next().filter(|_| families.next().is_none() && !self.other_words)?;
        let words = WORDS[family].iter().enumerate().filter(|(word, _)| seen & 1 << word != 0);
        (family == 0 || (seen & TRUE_WORDS != 0 && seen & !TRUE_WORDS != 0))
            .then(|| Conversion::Boolean(words.map(|(_, word)| *word).collect()))
    }
}

impl Conversion {
    pub fn ty(&self) -> Type {
        match *self {
            Conversion::Integer(_) => Type::Int,
            Conversion::Decimal { scale, .. } => Type::Decimal { scale: Some(scale) },
            Conversion::Boolean(_) => Type::Bool,
            Conversion::Date(_) => Type::Date,
            Conversion::Timestamp { zoned, nanos, .. } => Type::Timestamp { zoned, nanos },
        }
    }

    /// Converts one of the values that the guess was made from. Blank text becomes null.
    #[inline]
    pub fn apply<'a>(&self, value: Value<'a>, scratch: &'a mut String) -> Value<'a> {
        let converted = match self {
            Conversion::Integer(separator) => {
                value.number(*separator).ok().and_then(|number| number.to_i64()).map(Value::Int)
            }
            Conversion::Decimal { separator, .. } => value.number(*separator).ok().map(|number| {
                scratch.clear();
                number.exact().write(scratch);
                Value::Number(scratch)
            }),
            Conversion::Boolean(_) => value.boolean().map(Value::Bool),
            Conversion::Date(spelling) => spelling.read(value).and_then(|day| day.days()).map(Value::Date),
            Conversion::Timestamp { spelling, .. } => {
                spelling.read(value).and_then(|moment| moment.timestamp_in(scratch))
            }
        };
        converted.unwrap_or(if value.is_blank() && !value.is_null() { Value::Null } else { value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(texts: &[&str]) -> Guess {
        let mut whole = Guess::default();
        for text in texts {
            let mut part = Guess::default();
            part.observe(Value::Text(text));
            whole.merge(&part);
        }
        whole
    }

    /// The values after conversion, or the doubt.
    fn outcome(texts: &[&str]) -> String {
        let guess = guess(texts);
        match guess.verdict(DecimalSeparator::Unstated, shared_separator([&guess])) {
            Ok(conversion) => {
                let convert =
                    |text: &&str| conversion.apply(Value::Text(text), &mut String::new()).text().into_owned();
                format!("{}: {}", conversion.ty(), texts.iter().map(convert).collect::<Vec<_>>().join("|"))
            }
            Err(None) => "text".to_owned(),
            Err(Some(doubt)) => format!("{doubt:?}").split('(').next().unwrap().to_owned(),
        }
    }

    #[test]
    fn converts_only_what_keeps_its_meaning() {
        for (texts, expected) in [
            (&["0", " -12 ", "", "9223372036854775807"][..], "integer: 0|-12||9223372036854775807"),
            (&["1,234", "1,234,567"], "integer: 1234|1234567"),
            (&["1.10", "3", ".5", "1e-05"], "decimal: 1.10|3|0.5|0.00001"),
            (&["1.234", "2.500"], "decimal: 1.234|2.500"),
            (&["1.234", "12,5", "1 000,25"], "decimal: 1234|12.5|1000.25"),
            (&["Yes", "no", ""], "boolean: true|false|"),
            (&["TRUE"], "boolean: true"),
            (&["03/04/2024", "13/4/2024"], "date: 2024-04-03|2024-04-13"),
            (&["4 May 2024"], "date: 2024-05-04"),
            (&["12/25/2024 1:05 PM"], "timestamp: 2024-12-25T13:05:00"),
            (&["2024-03-04T05:06:07Z"], "timestamp: 2024-03-04T05:06:07Z"),
            (&["12", "00501"], "Code"),
            (&["+4930123"], "Code"),
            (&["1", "9223372036854775808"], "TooLong"),
            (&["1,234", "12"], "Separator"),
            (&["03/04/2024", "01/01/2024"], "DayOrMonth"),
            (&["31/12/65"], "Century"),
            (&["2024-03-04T05:06:07+02:00"], "Offset"),
        ] {
            assert_eq!(outcome(texts), expected, "{texts:?}");
        }
    }

    #[test]
    fn leaves_codes_and_mixtures_alone() {
        for texts in [
            &["1e3", "2E10"][..],
            &["1e3", "2.5"],
            &["1e-3"],
            &["1.", "2."],
            &["612 345 678"],
            &["12,5", "12.5"],
            &["1", "NA"],
            &["F", "F"],
            &["yes", "f"],
            &["13/01/2024", "01/13/2024"],
            &["2024-02-30"],
            &["2024-03-04T05:06:07Z", "2024-03-04T05:06:07"],
            &["", " "],
        ] {
            assert_eq!(outcome(texts), "text", "{texts:?}");
        }
        assert_eq!(outcome(&["192.168.100.200"]), "text");
        assert_eq!(outcome(&["1.234.567"]), "Separator");
    }
}
