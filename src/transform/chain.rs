//! Reads the ways in which a mapping can name its transforms.

use serde_json::{Value as Json, json};

use super::{Step, Transform, all};
use crate::settings::{Context, Diagnostic, Section, Setting, Span, object_schema};
use crate::yaml_tree::{Data, Node};

/// The transforms that can be written `name:pattern`.
const WITH_SHORTHAND: [&str; 2] = ["regexExtract", "validateRegex"];

/// Reads a mapping's `transform` and `params` keys. `None` only after a problem was noted.
pub fn read_chain(mapping: &mut Section) -> Option<Vec<Step>> {
    let transform = mapping.node::<Chain>("transform", "A transform, or a list of them that apply in order.");
    let params = mapping.node::<Params>("params", "The params of the transform.");
    let params =
        params.filter(|node| !node.is_null() && !matches!(&node.data, Data::Map(map) if map.is_empty()));
    let context = &mut *mapping.context;
    let Chain(mut calls) = transform.map_or(Some(Chain(Vec::new())), |node| Chain::read(node, context))?;
    if let Some(params) = params.filter(|_| calls.iter().all(Option::is_some)) {
        let alone = calls.len() == 1;
        let open = |call: &&mut Call| call.params.is_none() && (alone || call.wants_params());
        match &mut calls.iter_mut().flatten().filter(open).collect::<Vec<_>>()[..] {
            [only] => only.params = Some(params.clone()),
            _ => {
                let problem = Diagnostic::at(
                    &context.span(params),
                    "it is not clear which transform these params are for",
                );
                return context.report(problem.hint("in a list, write them as `{name: {param: value}}`"));
            }
        }
    }
    let steps: Vec<_> = calls.into_iter().map(|call| call?.step(context)).collect();
    steps.into_iter().collect()
}

/// One transform as a job names it.
struct Call {
    transform: &'static Transform,
    span: Span,
    /// What follows the colon in `name:pattern`.
    pattern: Option<Node>,
    params: Option<Node>,
}

impl Call {
    fn read(node: &Node, context: &mut Context) -> Option<Call> {
        let (name, params) = match &node.data {
            Data::Scalar { .. } => (node, None),
            Data::Map(entries) if entries.len() == 1 => (&entries[0].0, Some(entries[0].1.clone())),
            _ => return context.refuse(node, "expected `name`, `name:pattern` or `{name: {params}}` here"),
        };
        let (text, whole) = (name.text().unwrap_or_default(), context.span(name));
        let (written, pattern) = text.split_once(':').map_or((text, None), |(name, rest)| (name, Some(rest)));
        let span = whole.within(text, 0..written.len());
        let transform =
            Transform::find(written, &span).map_or_else(|problem| context.report(problem), Some)?;
        if pattern.is_some() && !WITH_SHORTHAND.contains(&transform.name) {
            let problem = Diagnostic::at(&whole, format!("`{}` takes nothing after a colon", transform.name));
            return context.report(problem.hint("give its params under `params`"));
        }
        let pattern = pattern.map(|pattern| {
            let quoted = matches!(name.data, Data::Scalar { plain: false, .. });
            let start = name.chars.start + usize::from(quoted) + written.chars().count() + 1;
            Node { data: scalar(pattern), line: name.line, chars: start.min(name.chars.end)..name.chars.end }
        });
        Some(Call { transform, span, pattern, params })
    }

    fn wants_params(&self) -> bool {
        self.pattern.is_none() && !self.transform.params().is_empty()
    }

    fn step(self, context: &mut Context) -> Option<Step> {
        let mut params = self.params.filter(|params| !params.is_null());
        if let Some(pattern) = self.pattern {
            let params =
                params.get_or_insert_with(|| Node { data: Data::Map(Vec::new()), ..pattern.clone() });
            // It comes last, so that a `pattern` among the params wins, as in etl-tool.
            if let Data::Map(entries) = &mut params.data {
                entries.push((Node { data: scalar("pattern"), ..pattern.clone() }, pattern));
            }
        }
        let step = Section::with(params.as_ref(), self.span, context, self.transform.read)?;
        Some(step.named(self.transform.name))
    }
}

fn scalar(text: &str) -> Data {
    Data::Scalar { text: text.to_owned(), plain: false }
}

/// The `transform` key. A wrong call is `None`, so that the params of the others are still checked.
struct Chain(Vec<Option<Call>>);

impl Setting for Chain {
    fn read(node: &Node, context: &mut Context) -> Option<Self> {
        Some(Chain(match &node.data {
            Data::List(items) => items.iter().map(|item| Call::read(item, context)).collect(),
            _ if node.is_null() || node.text() == Some("") => Vec::new(),
            _ => vec![Call::read(node, context)],
        }))
    }

    fn schema() -> Json {
        let with_params = |transform: &Transform| {
            let mut schema = object_schema(&transform.params());
            schema["description"] = transform.description.into();
            (transform.name.to_owned(), schema)
        };
        let call = json!({"anyOf": [
            {"enum": all().map(|transform| transform.name).collect::<Vec<_>>()},
            {"type": "string", "pattern": format!("^({}):", WITH_SHORTHAND.join("|"))},
            {
                "type": "object",
                "properties": all().map(with_params).collect::<serde_json::Map<_, _>>(),
                "additionalProperties": false,
                "minProperties": 1,
                "maxProperties": 1,
            },
        ]});
        json!({"anyOf": [call, {"type": "array", "items": call}]})
    }
}

/// The `params` key, which only the transform beside it can read.
struct Params;

impl Setting for Params {
    fn read(_: &Node, _: &mut Context) -> Option<Self> {
        Some(Params)
    }

    fn schema() -> Json {
        let takers =
            all().map(|transform| (transform.name, transform.params())).filter(|(_, keys)| !keys.is_empty());
        let titled = |(name, keys): (&str, Vec<_>)| {
            let mut schema = object_schema(&keys);
            schema["title"] = name.into();
            schema
        };
        json!({"anyOf": takers.map(titled).chain([object_schema(&[])]).collect::<Vec<_>>()})
    }
}
