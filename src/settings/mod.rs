//! Reads the settings of a job file, collecting every problem with its position.
//!
//! A [`Block`] asks its [`Section`] for each key, with a line of help. The same code, run on no file,
//! describes the block, and that gives the JSON Schema and the reference pages.

mod diagnostic;
mod scalars;

use std::sync::Arc;

pub use diagnostic::{Diagnostic, JobError, Located, SourceFile, Span};
pub(crate) use scalars::choice;
pub use scalars::{Choice, OneOrMany};
use serde_json::{Value as Json, json};

use crate::names;
use crate::yaml_tree::{self, Data, Node};

/// The file being read, and what is wrong with it so far.
pub struct Context {
    file: Arc<SourceFile>,
    pub problems: Vec<Diagnostic>,
}

impl Context {
    /// Parses `file`. An empty one is an empty map.
    pub fn open(file: SourceFile) -> Result<(Context, Node), JobError> {
        let context = Context { file: Arc::new(file), problems: Vec::new() };
        match yaml_tree::parse_document(&context.file.text) {
            Ok(root) => {
                Ok((context, root.unwrap_or(Node { data: Data::Map(Vec::new()), line: 1, chars: 0..0 })))
            }
            Err(error) => {
                let span = Span::new(&context.file, error.char..error.char + 1);
                Err(Diagnostic::at(&span, format!("this is not valid YAML: {}", error.message)).into())
            }
        }
    }

    pub fn span(&self, node: &Node) -> Span {
        Span::new(&self.file, node.chars.clone())
    }

    /// Notes a problem with `node`. Gives `None`, so that a reader can return it.
    pub fn refuse<T>(&mut self, node: &Node, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::at(&self.span(node), message))
    }

    /// Notes a problem. Gives `None`, so that a reader can return it.
    pub fn report<T>(&mut self, problem: Diagnostic) -> Option<T> {
        self.problems.push(problem);
        None
    }
}

/// Something that a job file can hold.
pub trait Setting: Sized {
    /// `None` only after a problem was noted.
    fn read(node: &Node, context: &mut Context) -> Option<Self>;
    fn schema() -> Json;
}

/// A setting that is a map of known keys.
pub trait Block: Sized {
    /// Must ask for every key before it gives up on one, or the later ones count as unknown.
    fn read(section: &mut Section) -> Option<Self>;
}

impl<T: Block> Setting for T {
    fn read(node: &Node, context: &mut Context) -> Option<T> {
        Section::with(Some(node), context.span(node), context, <T as Block>::read)
    }

    fn schema() -> Json {
        object_schema(&describe(<T as Block>::read))
    }
}

/// A key that a section takes.
pub struct Key {
    pub name: &'static str,
    pub help: &'static str,
    pub required: bool,
    pub schema: fn() -> Json,
}

/// The keys that `read` asks for.
pub fn describe<T>(read: impl FnOnce(&mut Section) -> T) -> Vec<Key> {
    let mut context = Context { file: Arc::default(), problems: Vec::new() };
    let mut section =
        Section { entries: &[], span: Span::default(), context: &mut context, keys: Vec::new() };
    read(&mut section);
    section.keys
}

pub fn object_schema(keys: &[Key]) -> Json {
    let property = |key: &Key| {
        let mut schema = (key.schema)();
        schema["description"] = key.help.into();
        (key.name.to_owned(), schema)
    };
    json!({
        "type": "object",
        "properties": keys.iter().map(property).collect::<serde_json::Map<_, _>>(),
        "required": keys.iter().filter(|key| key.required).map(|key| key.name).collect::<Vec<_>>(),
        "additionalProperties": false,
    })
}

/// A map in a job file, while it is read.
pub struct Section<'a> {
    entries: &'a [(Node, Node)],
    span: Span,
    pub context: &'a mut Context,
    keys: Vec<Key>,
}

impl<'a> Section<'a> {
    /// Reads `node` with `read`, then reports the keys that were not asked for. An absent node is an
    /// empty map. Problems with the section as a whole are shown at `span`.
    pub fn with<T>(
        node: Option<&Node>,
        span: Span,
        context: &mut Context,
        read: impl FnOnce(&mut Section) -> Option<T>,
    ) -> Option<T> {
        let entries = match node.filter(|node| !node.is_null()) {
            None => &[][..],
            Some(Node { data: Data::Map(entries), .. }) => entries,
            Some(other) => return context.refuse(other, "expected a map of `key: value` settings here"),
        };
        let mut section = Section { entries, span, context, keys: Vec::new() };
        let value = read(&mut section);
        let known: Vec<_> = section.keys.iter().map(|key| key.name).collect();
        for (key, _) in entries {
            let name = key.text().unwrap_or_default();
            if !known.contains(&name) {
                let hint = names::suggestion(known.iter().copied(), name);
                context
                    .problems
                    .push(Diagnostic::at(&context.span(key), format!("unknown key `{name}`")).hint(hint));
            }
        }
        value
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The node under `name` as it is, even a null. `T` gives its schema.
    pub fn node<T: Setting>(&mut self, name: &'static str, help: &'static str) -> Option<&'a Node> {
        self.keys.push(Key { name, help, required: false, schema: T::schema });
        self.entries.iter().find(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
    }

    /// The setting under `name`, unless it is absent, null or wrong.
    pub fn get<T: Setting>(&mut self, name: &'static str, help: &'static str) -> Option<T> {
        let node = self.node::<T>(name, help).filter(|node| !node.is_null())?;
        T::read(node, self.context)
    }

    pub fn get_or_default<T: Setting + Default>(&mut self, name: &'static str, help: &'static str) -> T {
        self.get(name, help).unwrap_or_default()
    }

    /// The setting under `name`, whose absence is a problem.
    pub fn require<T: Setting>(&mut self, name: &'static str, help: &'static str) -> Option<T> {
        let node = self.node::<T>(name, help);
        self.keys.last_mut()?.required = true;
        match node {
            Some(node) => T::read(node, self.context),
            None => self.report(
                Diagnostic::at(&self.span, format!("`{name}` is missing")).hint(format!("{name}: {help}")),
            ),
        }
    }

    /// Whether the section has a value under `name`, right or wrong.
    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|(key, value)| key.text() == Some(name) && !value.is_null())
    }

    /// Notes a problem. Gives `None`, so that a reader can return it.
    pub fn report<T>(&mut self, problem: Diagnostic) -> Option<T> {
        self.context.report(problem)
    }

    /// Notes a problem with the section as a whole.
    pub fn refuse<T>(&mut self, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::at(&self.span, message))
    }
}
