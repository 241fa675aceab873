//! Expands `$VAR`, `${VAR}` and `%VAR%`, in one pass.

#[derive(Clone, Default)]
pub struct Variables {
    visible: bool,
    /// Kept until the log level is known.
    pub warnings: Vec<String>,
}

impl Variables {
    pub fn new(visible: bool) -> Self {
        Variables { visible, warnings: Vec::new() }
    }

    pub fn are_hidden(&self) -> bool {
        !self.visible
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let valid = self.visible && !name.is_empty() && !name.contains(['=', '\0']);
        valid.then(|| std::env::var_os(name)).flatten().map(|value| value.to_string_lossy().into_owned())
    }

    pub fn expand(&mut self, text: &str) -> String {
        self.expand_warning(text, false, |name| {
            format!("the variable {name} is not set, and counts as empty")
        })
    }

    /// The warning names no variable here, because what looks like one may be part of a password.
    pub fn expand_connection(&mut self, text: &str) -> String {
        self.expand_warning(text, text.contains("://"), |_| {
            "a variable in the connection string is not set, and counts as empty; `$$` is a dollar sign"
                .to_owned()
        })
    }

    fn expand_warning(&mut self, text: &str, is_url: bool, warning: impl Fn(&str) -> String) -> String {
        if !self.visible {
            return text.to_owned();
        }
        let (expanded, unset) = expand(text, is_url, |name| self.get(name));
        self.warnings.extend(unset.into_iter().map(warning));
        expanded
    }
}

/// The expanded text, and the variables in it that are not set. In a URL, what is not a variable that is
/// set, and can be a percent-escape, is one.
pub fn expand(text: &str, is_url: bool, lookup: impl Fn(&str) -> Option<String>) -> (String, Vec<&str>) {
    let (mut expanded, mut unset, mut rest) = (String::new(), Vec::new(), text);
    while let Some(at) = rest.find(['$', '%']) {
        expanded.push_str(&rest[..at]);
        let (sign, after) = rest[at..].split_at(1);
        let reference = match (sign, after.strip_prefix('{')) {
            ("$", Some(braced)) => {
                split_name(braced).and_then(|(name, rest)| Some((name, rest.strip_prefix('}')?)))
            }
            ("$", None) => split_name(after),
            _ => split_name(after).and_then(|(name, rest)| Some((name, rest.strip_prefix('%')?))),
        };
        let is_escape =
            is_url && sign == "%" && after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        rest = match reference.map(|(name, rest)| (name, lookup(name), rest)) {
            Some((_, Some(value), rest)) => {
                expanded.push_str(&value);
                rest
            }
            Some((name, None, rest)) if !is_escape => {
                unset.push(name);
                rest
            }
            _ => {
                expanded.push_str(sign);
                after.strip_prefix('$').filter(|_| sign == "$").unwrap_or(after)
            }
        };
    }
    (expanded + rest, unset)
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then(|| text.split_at(length))
}

#[cfg(test)]
mod tests {
    #[test]
    fn expands_each_spelling_once() {
        let lookup = |name: &str| (name == "A" || name == "DB").then(|| "$B".to_owned());
        for (text, is_url, expanded) in [
            ("$A/${A}x/%A%/$$A/$NOPE.", false, "$B/$Bx/$B/$A/."),
            ("100% of $5 ${", false, "100% of $5 ${"),
            ("x://u:p%40%C3%A9@h/%DB%", true, "x://u:p%40%C3%A9@h/$B"),
        ] {
            assert_eq!(super::expand(text, is_url, lookup).0, expanded);
        }
    }
}
