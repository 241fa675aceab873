//! Applies the form's edits to a job's text, and leaves the rest of the text as it was written.
//!
//! An edit is first made in the tree. Then the smallest part of the text is rewritten with which it reads
//! as that tree, so an unusual layout can cost its comments, but never a setting.

use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::Value as Json;

use crate::yaml_text::flow;
use crate::yaml_tree::{Data, Node, parse_document};

/// Where a new key of a job goes: the order in which they take effect.
const ORDER: [&str; 10] = [
    "logging",
    "source",
    "destination",
    "unpivot",
    "filter",
    "mappings",
    "keepUnmapped",
    "flattening",
    "dedup",
    "aggregate",
];

/// Each edit has a `path` of keys and positions, and the `yaml` to put there, or none to remove what is there.
/// With `insert`, a list gets a new item at that position.
pub fn apply_all(text: &str, edits: &Json) -> Result<String> {
    edits.as_array().into_iter().flatten().try_fold(text.to_owned(), |text, edit| {
        apply(&text, edit).context("the form cannot make this change; make it in the YAML")
    })
}

fn apply(text: &str, edit: &Json) -> Option<String> {
    let (path, insert) = (edit["path"].as_array()?, edit["insert"] == true);
    let value = match edit["yaml"].as_str() {
        Some(yaml) => Some(parse_document(yaml).ok()??),
        None => None,
    };
    let old = parse_document(text).ok()?.unwrap_or_else(|| node(Data::Map(Vec::new())));
    let mut new = old.clone();
    change(&mut new, path.get(..8).is_none().then_some(path)?, value, insert)?;
    let (wanted, page) = (flow(&new), Page(text.chars().collect()));
    let attempts = (0..path.len()).rev().filter_map(|depth| {
        let (before, after) = (descend(&old, &path[..depth])?, descend(&new, &path[..depth])?);
        page.rewritten(before, after, &path[depth], depth == 0)
    });
    let reads_right =
        |text: &String| parse_document(text).ok().flatten().is_some_and(|read| flow(&read) == wanted);
    let anew = || children(&new).into_iter().map(|(key, value)| entry(key, value, true) + "\n").collect();
    Some([text.to_owned()].into_iter().chain(attempts).find(reads_right).unwrap_or_else(anew))
}

fn node(data: Data) -> Node {
    Node { data, line: 0, chars: 0..0 }
}

type Child<'a> = (Option<&'a Node>, &'a Node);

fn children(parent: &Node) -> Vec<Child<'_>> {
    match &parent.data {
        Data::Scalar { .. } => Vec::new(),
        Data::List(items) => items.iter().map(|item| (None, item)).collect(),
        Data::Map(entries) => entries.iter().map(|(key, value)| (Some(key), value)).collect(),
    }
}

fn position(parent: &Node, step: &Json) -> Option<usize> {
    match &parent.data {
        Data::Map(entries) => entries.iter().position(|(key, _)| key.text() == step.as_str()),
        _ => step.as_u64().map(|index| index as usize),
    }
}

fn descend<'a>(root: &'a Node, path: &[Json]) -> Option<&'a Node> {
    path.iter().try_fold(root, |parent, step| Some(children(parent).get(position(parent, step)?)?.1))
}

/// Makes the edit in the tree, and adds the maps and lists on its path that are not there.
fn change(parent: &mut Node, path: &[Json], value: Option<Node>, insert: bool) -> Option<()> {
    let (step, rest) = path.split_first()?;
    if parent.is_null() {
        parent.data = if step.is_string() { Data::Map(Vec::new()) } else { Data::List(Vec::new()) };
    }
    let (found, removes) = (position(parent, step), value.is_none() && rest.is_empty());
    let null = node(Data::Scalar { text: String::new(), plain: true });
    let child = match (&mut parent.data, found) {
        (Data::Map(_), None) if value.is_none() => return Some(()),
        (Data::Map(entries), None) => {
            let rank = |key: Option<&str>| ORDER.iter().position(|known| Some(*known) == key);
            let is_later =
                |(key, _): &(Node, Node)| rank(step.as_str()).is_some_and(|own| rank(key.text()) > Some(own));
            let at = entries.iter().position(is_later).unwrap_or(entries.len());
            entries.insert(at, (node(Data::Scalar { text: step.as_str()?.to_owned(), plain: false }), null));
            &mut entries[at].1
        }
        (Data::Map(entries), Some(at)) if removes => {
            entries.remove(at);
            return Some(());
        }
        (Data::Map(entries), Some(at)) => &mut entries[at].1,
        (Data::List(items), Some(at)) if removes => {
            return (at < items.len()).then(|| drop(items.remove(at)));
        }
        (Data::List(items), Some(at)) => {
            if insert && rest.is_empty() && at <= items.len() {
                items.insert(at, null);
            }
            items.get_mut(at)?
        }
        _ => return None,
    };
    if rest.is_empty() { value.map(|value| *child = value) } else { change(child, rest, value, insert) }
}

/// A key with its value, or an item without its dash. A job's own lists get a line for each item.
fn entry(key: Option<&Node>, value: &Node, is_top: bool) -> String {
    match (key, &value.data) {
        (Some(key), Data::List(items)) if is_top && !items.is_empty() => {
            items.iter().fold(flow(key) + ":", |text, item| text + "\n  - " + &flow(item))
        }
        (Some(key), _) => format!("{}: {}", flow(key), flow(value)),
        (None, _) => flow(value),
    }
}

/// A job's text, by characters, as nodes count them.
struct Page(Vec<char>);

impl Page {
    /// The text with the child of `before` at `step` added, removed or replaced, as `after` has it.
    fn rewritten(&self, before: &Node, after: &Node, step: &Json, is_top: bool) -> Option<String> {
        let (old, new) = (children(before), children(after));
        let is_flow = self.is_flow(before);
        let (range, text) = if new.len() == old.len() {
            let at = position(before, step)?;
            let (key, value) = *new.get(at)?;
            (self.extent(*old.get(at)?), entry(key, value, is_top && !is_flow))
        } else if is_flow {
            return None;
        } else if new.len() < old.len() {
            let Range { start, end } = self.extent(*old.get(position(before, step)?)?);
            let above = self.line_start(start);
            let set_off = is_top && self.0[..above].ends_with(&['\n', '\n']);
            (above - usize::from(set_off)..self.next_line(end), String::new())
        } else {
            let at = position(after, step)?;
            let (key, value) = *new.get(at)?;
            let first = self.extent(*old.first()?).start;
            // A list's items stand behind the same dash. A map's first key may have one too, which the others lack.
            let margin =
                self.0[self.line_start(first)..first].iter().map(|c| if key.is_some() { ' ' } else { *c });
            let line = margin.collect::<String>() + &entry(key, value, is_top) + "\n";
            let place = match at.checked_sub(1) {
                Some(above) => self.next_line(self.extent(*old.get(above)?).end),
                None => self.line_start(first),
            };
            let unended = place > 0 && self.0[place - 1] != '\n';
            (place..place, "\n".repeat(usize::from(unended) + usize::from(is_top && at > 0)) + &line)
        };
        let (head, tail) = (self.0.get(..range.start)?, self.0.get(range.end..)?);
        Some(head.iter().copied().chain(text.chars()).chain(tail.iter().copied()).collect())
    }

    fn is_flow(&self, node: &Node) -> bool {
        let opens_itself = children(node)
            .first()
            .is_none_or(|(key, value)| key.unwrap_or(value).chars.start > node.chars.start);
        node.text().is_none() && opens_itself && matches!(self.0.get(node.chars.start), Some('[' | '{'))
    }

    fn extent(&self, (key, value): Child) -> Range<usize> {
        let start = key.unwrap_or(value).chars.start.min(self.0.len());
        let end = match key {
            Some(key) if value.text() == Some("") && value.is_null() => key.chars.end + 1,
            _ => self.end(value),
        };
        start..end.clamp(start, self.0.len())
    }

    /// A node's own range leaves out a closing bracket, and a block scalar's has the line breaks after it.
    fn end(&self, node: &Node) -> usize {
        let mut end =
            children(node).last().map_or(node.chars.end, |last| self.extent(*last).end).min(self.0.len());
        if self.is_flow(node) {
            while let Some(found) = self.0.get(end) {
                end = if *found == '#' { self.next_line(end) } else { end + 1 };
                if matches!(found, ']' | '}') {
                    break;
                }
            }
        }
        self.0[..end].iter().rposition(|c| !c.is_whitespace()).map_or(0, |last| last + 1)
    }

    fn line_start(&self, at: usize) -> usize {
        self.0[..at].iter().rposition(|c| *c == '\n').map_or(0, |end| end + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        self.0[at..].iter().position(|c| *c == '\n').map_or(self.0.len(), |length| at + length + 1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const JOB: &str = "\
# Café
source: {file: a.csv}  # here

mappings:
  - {source: a, target: é, transform: [trim, {default: {value: 1.10}}]}  # first
  # second
  - source: b
    target: b
";

    #[test]
    fn changes_nothing_but_what_was_edited() {
        for (edit, from, to) in [
            (json!({"path": ["mappings", 0, "target"], "yaml": "\"x: y\""}), "target: é", "target: \"x: y\""),
            (json!({"path": ["mappings", 0, "optional"], "yaml": "true"}), "}}]}", "}}], optional: true}"),
            (
                json!({"path": ["mappings", 0, "transform"]}),
                ", transform: [trim, {default: {value: 1.10}}]",
                "",
            ),
            (
                json!({"path": ["mappings", 1, "transform"], "yaml": "toInt"}),
                "target: b\n",
                "target: b\n    transform: toInt\n",
            ),
            (json!({"path": ["mappings", 1]}), "  - source: b\n    target: b\n", ""),
            (
                json!({"path": ["mappings", 1], "yaml": "{k: 1}", "insert": true}),
                "first\n",
                "first\n  - {k: 1}\n",
            ),
            (json!({"path": ["filter"], "yaml": "a > 1"}), "here\n", "here\n\nfilter: \"a > 1\"\n"),
            (
                json!({"path": ["dedup", "keys"], "yaml": "[b]"}),
                "target: b\n",
                "target: b\n\ndedup: {keys: [b]}\n",
            ),
            (json!({"path": ["dedup", "keys"]}), "", ""),
        ] {
            assert_eq!(apply(JOB, &edit).unwrap(), JOB.replacen(from, to, 1), "{edit}");
        }
    }

    #[test]
    fn keeps_every_setting_in_any_layout() {
        let wanted = "{filter: a, mappings: [{source: a, target: a}, {source: a, target: b}]}";
        let edits =
            json!([{"path": ["mappings", 1, "target"], "yaml": "b"}, {"path": ["filter"], "yaml": "a"}]);
        for text in [
            r#"{"mappings": [{"source": "a", "target": "a"}, {"source": "a", "target": "c"}]}"#,
            "mappings:\n- &first {source: a, target: a}\n- *first",
            "filter: >\n  b &&\n  c\n\nmappings:\n- &first {source: a, target: a}\n- <<: *first\n",
            "filter:\r\nmappings: [\r\n  {source: a, target: a},  # ]\r\n  {source: a},\r\n]\r\n",
        ] {
            let edited = apply_all(text, &edits).unwrap();
            assert_eq!(flow(&parse_document(&edited).unwrap().unwrap()), wanted, "{edited}");
        }
    }

    #[test]
    fn refuses_an_edit_that_leads_nowhere() {
        for path in [json!([]), json!(["mappings", 7]), json!(["source", "file", "x"]), json!([0])] {
            assert_eq!(apply(JOB, &json!({"path": path, "yaml": "1"})), None, "{path}");
        }
    }
}
