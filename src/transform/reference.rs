//! The reference of transforms, for the terminal and for `docs/transforms.md`.

use super::{FAMILIES, Transform};
use crate::settings::{Diagnostic, Span};

/// What `colander transforms` prints: the list, or all about the transform called `name`.
pub fn reference(name: Option<&str>) -> Result<String, Diagnostic> {
    let lines = match name {
        Some(name) => details(Transform::find(name, &Span::default())?),
        None => list(),
    };
    Ok(lines.join("\n") + "\n")
}

fn list() -> Vec<String> {
    let mut lines = Vec::new();
    for (family, transforms) in FAMILIES {
        lines.push(family.to_string());
        for transform in *transforms {
            let summary = transform.description.split_inclusive(". ").next().unwrap_or_default();
            lines.push(format!("  {:<22} {}", transform.name, summary.trim_end()));
        }
        lines.push(String::new());
    }
    lines.push("`colander transforms NAME` shows the params and examples of one.".to_owned());
    lines
}

fn details(transform: &Transform) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", transform.name, transform.description)];
    let params = transform.params();
    if !params.is_empty() {
        lines.push("\nParams".to_owned());
    }
    for param in params {
        lines.push(format!(
            "  {:<13} {}{}",
            param.name,
            if param.required { "Required. " } else { "" },
            param.help
        ));
    }
    lines.push("\nExamples".to_owned());
    lines.extend(examples(transform).into_iter().map(|line| format!("  {line}")));
    lines
}

/// Each way of writing the transform, with its inputs and results under it.
fn examples(transform: &Transform) -> Vec<String> {
    let mut lines = Vec::new();
    for group in transform.examples.chunk_by(|a, b| a.0 == b.0) {
        lines.push(match group[0].0 {
            "" => format!("transform: {}", transform.name),
            params => format!("transform: {}, params: {{{params}}}", transform.name),
        });
        lines.extend(group.iter().map(|(_, input, result)| format!("  {input} → {result}")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The page is written by hand down to this line.
    const MARK: &str = "<!-- The rest is generated from src/transform. -->\n";

    fn markdown() -> String {
        let mut lines = Vec::new();
        for (family, transforms) in FAMILIES {
            lines.push(format!("\n## {family}"));
            for transform in *transforms {
                lines.push(format!("\n### {}\n\n{}\n", transform.name, transform.description));
                let params = transform.params();
                let required = |required| if required { " (required)" } else { "" };
                lines.extend(
                    params
                        .iter()
                        .map(|key| format!("- `{}`{}: {}", key.name, required(key.required), key.help)),
                );
                lines.extend((!params.is_empty()).then(String::new));
                lines.push(format!("```text\n{}\n```", examples(transform).join("\n")));
            }
        }
        lines.join("\n") + "\n"
    }

    #[test]
    fn the_page_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/transforms.md");
        let page = std::fs::read_to_string(path).unwrap();
        let current = [page.split_once(MARK).unwrap().0, MARK, &markdown()].concat();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, current).unwrap();
        }
        assert!(page == current, "docs/transforms.md is stale: run `UPDATE_DOCS=1 cargo test --lib`");
    }

    #[test]
    fn explains_one_transform_or_suggests_another() {
        assert!(reference(None).unwrap().contains("parseAmount"));
        assert!(reference(Some("SUBSTRING")).unwrap().contains("length"));
        assert_eq!(reference(Some("substrng")).unwrap_err().hint.unwrap(), "did you mean `substring`?");
    }
}
