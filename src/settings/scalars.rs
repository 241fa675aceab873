//! The plain kinds of setting: text, numbers, flags, choices and lists.

use serde_json::{Value as Json, json};

use super::{Context, Diagnostic, Located, Setting};
use crate::names;
use crate::value::Literal;
use crate::yaml_tree::{Data, Node};

/// Any scalar, as written: `2006` and `02.01` are date layouts as well as numbers.
impl Setting for String {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        match node.text() {
            Some("~") if node.is_null() => Some(String::new()),
            Some(text) => Some(text.to_owned()),
            None => context.report(
                Diagnostic::at(&context.span(node), "expected text here, not a list or a map")
                    .hint("put text that starts with `[` or `{` in quotes"),
            ),
        }
    }

    fn schema() -> Json {
        json!({"type": ["string", "number"]})
    }
}

impl Setting for bool {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        match node.text().map(names::folded).as_deref() {
            Some("true" | "yes" | "on") => Some(true),
            Some("false" | "no" | "off") => Some(false),
            _ => context.refuse(node, "expected `true` or `false` here"),
        }
    }

    fn schema() -> Json {
        json!({"type": "boolean"})
    }
}

impl Setting for i64 {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        node.text()
            .and_then(|text| text.parse().ok())
            .or_else(|| context.refuse(node, "expected a whole number here"))
    }

    fn schema() -> Json {
        json!({"type": "integer"})
    }
}

impl Setting for usize {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let count = node.text().and_then(|text| text.parse::<u32>().ok());
        count
            .map(|count| count as usize)
            .or_else(|| context.refuse(node, "expected a whole number from 0 up here"))
    }

    fn schema() -> Json {
        json!({"type": "integer", "minimum": 0})
    }
}

/// One character. `\t` is a tab even where YAML does not make it one.
impl Setting for char {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        match node.text() {
            Some("\\t") => Some('\t'),
            text => text
                .and_then(|text| text.parse().ok())
                .or_else(|| context.refuse(node, "expected one character here")),
        }
    }

    fn schema() -> Json {
        json!({"type": "string", "minLength": 1, "maxLength": 2})
    }
}

/// Any value, with the kind that YAML gives it.
impl Setting for Literal {
    fn read(node: &Node, _: &mut Context) -> Option<Self> {
        Some(node.value_in(&mut String::new()).into())
    }

    fn schema() -> Json {
        json!({})
    }
}

impl<T: Setting> Setting for Located<T> {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        Some(Located { value: T::read(node, context)?, span: context.span(node) })
    }

    fn schema() -> Json {
        T::schema()
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        let Data::List(items) = &node.data else { return context.refuse(node, "expected a list here") };
        // Collected first, so that a wrong item does not hide the problems of the later ones.
        let items: Vec<_> = items.iter().map(|item| T::read(item, context)).collect();
        items.into_iter().collect()
    }

    fn schema() -> Json {
        json!({"type": "array", "items": T::schema()})
    }
}

/// A list, or its only item by itself.
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        OneOrMany(Vec::new())
    }
}

impl<T: Setting> Setting for OneOrMany<T> {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        match node.data {
            Data::List(_) => Vec::read(node, context).map(OneOrMany),
            _ => T::read(node, context).map(|only| OneOrMany(vec![only])),
        }
    }

    fn schema() -> Json {
        json!({"anyOf": [T::schema(), Vec::<T>::schema()]})
    }
}

/// One of a few names, in any letter case. [`choice!`] implements it.
pub trait Choice: Copy + PartialEq + 'static {
    /// What is being chosen, as in `unknown error mode`.
    const WHAT: &'static str;
    /// The first name of each value is the one that messages use.
    const NAMES: &'static [(&'static str, Self)];

    fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).map(|(_, value)| *value)
    }

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, value)| *value == self).map_or("", |(name, _)| name)
    }

    fn names() -> impl Iterator<Item = &'static str> {
        Self::NAMES.iter().map(|(name, _)| *name)
    }

    fn read_choice(node: &Node, context: &mut Context) -> Option<Self> {
        let name = String::read(node, context)?;
        Self::from_name(&name).or_else(|| {
            let problem = Diagnostic::at(&context.span(node), format!("unknown {} `{name}`", Self::WHAT));
            context
                .report(problem.hint(names::suggestion(Self::names().filter(|name| !name.is_empty()), &name)))
        })
    }
}

/// Makes an enum a [`Choice`] and a [`Setting`]: `choice!(Mode, "error mode", {"halt" => Halt})`.
macro_rules! choice {
    ($type:ty, $what:literal, {$($name:literal => $variant:ident),+ $(,)?}) => {
        impl $crate::settings::Choice for $type {
            const WHAT: &'static str = $what;
            const NAMES: &'static [(&'static str, Self)] = &[$(($name, Self::$variant)),+];
        }

        impl $crate::settings::Setting for $type {
            fn read(node: &$crate::yaml_tree::Node, context: &mut $crate::settings::Context) -> Option<Self> {
                <Self as $crate::settings::Choice>::read_choice(node, context)
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({"enum": [$($name),+]})
            }
        }
    };
}
pub(crate) use choice;
