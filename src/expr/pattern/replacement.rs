//! What takes the place of a pattern's matches.

use super::{Matcher, Pattern};
use crate::expr::Mistake;
use crate::limits;
use crate::value::TextOut;

/// Texts, each followed by a group of the match or by nothing.
#[derive(Clone)]
pub struct Replacement(Vec<(String, Option<usize>)>);

impl Replacement {
    /// Reads `$1`, `$name`, `${name}` and `$$`. A group that `pattern` lacks is a mistake, as it would erase text.
    pub fn new(template: &str, pattern: &Pattern) -> Result<Replacement, Mistake> {
        let (mut parts, mut text, mut rest) = (Vec::new(), String::new(), template);
        while let Some((before, after)) = rest.split_once('$') {
            text.push_str(before);
            let Some((name, following)) = reference(after) else {
                text.push('$');
                rest = after.trim_prefix('$');
                continue;
            };
            let group =
                name.parse().ok().filter(|index| *index <= pattern.groups()).or(pattern.group_named(name));
            if group.is_none() {
                let place = template.len() - after.len() - 1..template.len() - following.len();
                return Err(Mistake::new(place, format!("the pattern has no group `{name}`"))
                    .hint("write `${1}x` for group 1 and then `x`, and `$$` for a dollar sign"));
            }
            parts.push((std::mem::take(&mut text), group));
            rest = following;
        }
        parts.push((text + rest, None));
        Ok(Replacement(parts))
    }

    /// `text` with every match replaced, or `None` if that is longer than a record may be.
    #[inline]
    pub fn apply<'a>(&self, matcher: &mut Matcher, text: &'a str, out: &'a mut String) -> Option<&'a str> {
        let (mut from, mut copied) = (0, None);
        while let Some(found) = matcher.find(text, from) {
            from = if found.is_empty() {
                text.ceil_char_boundary(found.end + 1).max(found.end + 1)
            } else {
                found.end
            };
            // An empty match right behind another match does not count.
            if found.is_empty() && copied == Some(found.end) {
                continue;
            }
            out.put(&text[copied.unwrap_or(0)..found.start]);
            for (literal, group) in &self.0 {
                out.put(literal);
                if let Some(group) = group.and_then(|group| matcher.group(group)) {
                    out.put(&text[group]);
                }
                if out.len() > limits::RECORD_BYTES {
                    return None;
                }
            }
            copied = Some(found.end);
        }
        let Some(copied) = copied else { return Some(text) };
        out.put(&text[copied..]);
        Some(out)
    }
}

/// The group that the text after a `$` names, and what follows.
fn reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let inside = braced.unwrap_or(text);
    let rest = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let name = &inside[..inside.len() - rest.len()];
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
