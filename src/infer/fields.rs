//! The fields of a source, with those inside its objects, and what their values have in common.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::format::sink::Rows;
use crate::names;
use crate::plan::guess::Guess;
use crate::value::{Kind, Value, json};

/// An object with more keys than this is a table of data, and not a group of fields.
const MOST_MEMBERS: usize = 200;
const MOST_DEPTH: usize = 8;
/// Bounds the memory for all the objects of one field.
const MOST_INSIDE: usize = 2000;

#[derive(Default)]
pub struct Fields(IndexMap<Box<str>, Seen, foldhash::fast::RandomState>);

#[derive(Default)]
struct Seen {
    guess: Guess,
    /// The rows that had it.
    count: u64,
    members: Fields,
    /// It has too many members, which are no longer followed.
    whole: bool,
    lists_objects: bool,
}

/// A field, or a path into one, that gets a mapping.
pub struct Leaf {
    pub name: String,
    pub guess: Guess,
    /// Some of its values are lists of objects.
    pub lists_objects: bool,
}

impl Seen {
    /// Gives how many members are new.
    fn observe(&mut self, value: Value, depth: usize) -> usize {
        self.guess.observe(value);
        self.count += 1;
        let mut added = 0;
        match value {
            Value::List(list) => self.lists_objects |= list.starts_with("[{"),
            Value::Object(object) if !self.whole => {
                json::for_each_member(object, |key, value| {
                    let members = &mut self.members.0;
                    let index = members.get_index_of(key).unwrap_or_else(|| {
                        added += 1;
                        members.insert_full(key.into(), Seen::default()).0
                    });
                    if index < MOST_MEMBERS && depth < MOST_DEPTH {
                        added += members[index].observe(value, depth + 1);
                    }
                });
                self.limit(depth);
            }
            _ => {}
        }
        added
    }

    fn limit(&mut self, depth: usize) {
        self.whole |= depth == MOST_DEPTH || self.members.0.len() > MOST_MEMBERS;
        if self.whole {
            self.members = Fields::default();
        }
    }

    fn inside(&self) -> usize {
        self.members.0.values().map(|member| 1 + member.inside()).sum()
    }

    fn merge(&mut self, other: Seen, depth: usize) {
        self.guess.merge(&other.guess);
        self.count += other.count;
        self.lists_objects |= other.lists_objects;
        self.whole |= other.whole;
        for (key, member) in other.members.0 {
            self.members.0.entry(key).or_default().merge(member, depth + 1);
        }
        self.whole |= depth == 0 && self.inside() > MOST_INSIDE;
        self.limit(depth.min(MOST_DEPTH - 1));
    }

    fn add_leaves(&self, name: String, opens: bool, rows: u64, leaves: &mut Vec<Leaf>) {
        let members = &self.members;
        if opens
            && self.guess.is_all(Kind::Object)
            && !members.0.is_empty()
            && !members.tangled().contains(&true)
        {
            for (key, member) in &members.0 {
                member.add_leaves(format!("{name}.{key}"), true, rows, leaves);
            }
        } else {
            let mut guess = self.guess.clone();
            guess.has_blanks |= self.count < rows;
            leaves.push(Leaf { name, guess, lists_objects: self.lists_objects });
        }
    }
}

impl Fields {
    pub fn named<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Fields(names.map(|name| (name.into(), Seen::default())).collect())
    }

    pub fn of(rows: &Rows) -> Self {
        let mut fields = Fields::named(rows.fields.iter().map(|field| &*field.name));
        for (seen, cells) in fields.0.values_mut().zip(rows.cells()) {
            let mut inside = 0;
            cells.for_each(|_, value| {
                inside += seen.observe(value, 0);
                seen.whole |= inside > MOST_INSIDE * 50;
            });
        }
        fields
    }

    /// Adds the fields of later rows.
    pub fn merge(&mut self, later: Fields) {
        later.0.into_iter().for_each(|(name, seen)| self.0.entry(name).or_default().merge(seen, 0));
    }

    /// For each field, whether a mapping might take its name for another's: `id` beside `ID`, `a.b` beside `a`.
    fn tangled(&self) -> Vec<bool> {
        let folded: Vec<_> = self.0.keys().map(|name| names::folded(name)).collect();
        let mut tangled: Vec<_> = folded.iter().map(String::is_empty).collect();
        let mut first = HashMap::new();
        for (index, name) in folded.iter().enumerate() {
            if let Some(twin) = first.insert(name.as_str(), index) {
                (tangled[index], tangled[twin]) = (true, true);
            }
        }
        for (index, name) in folded.iter().enumerate() {
            for outer in name.match_indices('.').filter_map(|(at, _)| first.get(&name[..at])) {
                if self.0[*outer].guess.has(Kind::Object) {
                    (tangled[index], tangled[*outer]) = (true, true);
                }
            }
        }
        tangled
    }

    /// What gets a mapping, and the names of the fields that cannot have one. A header tells all names apart.
    pub fn leaves(&self, rows: u64, has_header: bool) -> (Vec<Leaf>, Vec<&str>) {
        let tangled = self.tangled();
        let is_left = |name: &str, tangled: bool| name.is_empty() || (tangled && !has_header);
        let fields = || self.0.iter().zip(tangled.iter().copied());
        let left: Vec<_> = fields()
            .filter(|((name, _), tangled)| is_left(name, *tangled))
            .map(|((name, _), _)| &**name)
            .collect();
        let mut leaves = Vec::new();
        for ((name, seen), tangled) in fields().filter(|((name, _), tangled)| !is_left(name, *tangled)) {
            // `keepUnmapped` would add what is left of an opened object.
            seen.add_leaves(name.to_string(), !tangled && left.is_empty(), rows, &mut leaves);
        }
        (leaves, left)
    }
}
