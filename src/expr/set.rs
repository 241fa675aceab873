//! A list of constants that is quick to search, however long.

use super::compare::Comparand;
use crate::value::{DecimalSeparator, Literal, Number, TextMap, Value};

pub struct ValueSet {
    /// Members that text equals only by being identical.
    texts: TextMap<Box<str>, ()>,
    /// The members that are numbers, in order.
    numbers: Vec<Number>,
    /// Those, and the texts that spell numbers, in order.
    numbers_and_spellings: Vec<Number>,
    /// Members that are neither such text nor numbers.
    others: Vec<Comparand>,
    all: Vec<Comparand>,
    separator: DecimalSeparator,
}

impl ValueSet {
    pub fn new(members: impl IntoIterator<Item = Literal>, separator: DecimalSeparator) -> Self {
        let all: Vec<_> = members.into_iter().map(|member| Comparand::new(member, separator)).collect();
        let sorted_numbers = |with_texts: bool| {
            let members = all.iter().filter(|member| with_texts || !member.is_plain_text());
            let mut numbers: Vec<_> =
                members.filter_map(Comparand::number).cloned().map(Number::exact).collect();
            numbers.sort_by(Number::compare);
            numbers
        };
        ValueSet {
            texts: all
                .iter()
                .filter(|m| m.is_plain_text())
                .map(|member| (member.value().text().into(), ()))
                .collect(),
            numbers: sorted_numbers(false),
            numbers_and_spellings: sorted_numbers(true),
            others: all.iter().filter(|m| !m.is_plain_text() && m.number().is_none()).cloned().collect(),
            all,
            separator,
        }
    }

    /// Whether `value == member` for any member.
    #[inline(always)]
    pub fn contains(&self, value: Value) -> bool {
        let among = |numbers: &[Number]| {
            let found = |number: Number| numbers.binary_search_by(|member| member.compare(&number)).is_ok();
            !numbers.is_empty() && value.number(self.separator).is_ok_and(found)
        };
        let equals_any =
            |members: &[Comparand]| members.iter().any(|member| member.relate(value, false).is_equal());
        match value {
            Value::Text(text) => {
                self.texts.get(text).is_some() || among(&self.numbers) || equals_any(&self.others)
            }
            Value::Int(_) | Value::Float(_) | Value::Number(_) => {
                among(&self.numbers_and_spellings) || equals_any(&self.others)
            }
            Value::Null | Value::Missing => equals_any(&self.others),
            _ => equals_any(&self.all),
        }
    }
}
