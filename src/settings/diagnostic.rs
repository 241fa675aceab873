//! Problems with a job, as data, and their one renderer.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

#[derive(Debug, Default)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// A part of a job file. The default is no place at all, for what came from a flag.
#[derive(Clone, Default)]
pub struct Span {
    file: Option<Arc<SourceFile>>,
    chars: Range<usize>,
}

impl Span {
    pub(super) fn new(file: &Arc<SourceFile>, chars: Range<usize>) -> Self {
        Span { file: Some(file.clone()), chars }
    }

    /// The bytes that the span covers in `text`.
    fn bytes(&self, text: &str) -> Range<usize> {
        let byte = |text: &str, chars| {
            let mut rest = text.chars();
            // This skips many characters at a time, as `char_indices` does not.
            rest.nth(chars).map_or(text.len(), |found| text.len() - rest.as_str().len() - found.len_utf8())
        };
        let start = byte(text, self.chars.start);
        start..start + byte(&text[start..], self.chars.len())
    }

    /// Narrows the span of a scalar whose text is `value` to the bytes `part` of that text.
    /// Quotes, escapes and folded lines are passed over by matching the characters in order.
    pub fn within(&self, value: &str, part: Range<usize>) -> Span {
        let Some(file) = &self.file else { return Span::default() };
        let written = &file.text[self.bytes(&file.text)];
        let mut places =
            written.chars().zip(self.chars.start..).skip(usize::from(written.starts_with(['"', '\''])));
        let (mut start, mut end) = (None, self.chars.start);
        for (at, wanted) in value.char_indices().take_while(|(at, _)| *at < part.end.max(part.start + 1)) {
            let alike = |found: char| found == wanted || (found.is_whitespace() && wanted.is_whitespace());
            let Some((_, place)) = places.find(|(found, _)| alike(*found)) else { return self.clone() };
            if at >= part.start {
                start.get_or_insert(place);
            }
            end = place + 1;
        }
        Span { file: self.file.clone(), chars: start.unwrap_or(end)..end }
    }

    /// The line, from 1.
    pub fn line(&self) -> Option<usize> {
        let text = &self.file.as_ref()?.text;
        Some(1 + text[..self.bytes(text).start].matches('\n').count())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chars.fmt(f)
    }
}

/// A setting and where it was written.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Located<T> {
    /// A value that no job file holds.
    pub fn nowhere(value: T) -> Self {
        Located { value, span: Span::default() }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub span: Span,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self::at(&Span::default(), message)
    }

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Diagnostic { message: message.into(), span: span.clone(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(file) = &self.span.file {
            let text = crate::secrets::blank_passwords(&file.text);
            let mut bytes = self.span.bytes(&text);
            // A block of many lines is marked by its first.
            bytes.end = text[bytes.clone()].find(['\r', '\n']).map_or(bytes.end, |at| bytes.start + at);
            group = group.element(
                Snippet::source(text).path(&file.name).annotation(AnnotationKind::Primary.span(bytes)),
            );
        }
        renderer.render(&[group.elements(self.hint.iter().map(|hint| Level::HELP.message(hint)))])
    }
}

/// The job or the command line is wrong, in one way or several.
#[derive(Debug)]
pub struct JobError(pub Vec<Diagnostic>);

impl JobError {
    /// Fails if there is any problem.
    pub fn unless_empty(mut problems: Vec<Diagnostic>) -> Result<(), JobError> {
        let place = |problem: &Diagnostic| {
            (problem.span.file.as_ref().map(|f| f.name.clone()), problem.span.chars.start)
        };
        problems.sort_by_cached_key(place);
        problems.dedup_by(|a, b| a.message == b.message && a.span.chars == b.span.chars);
        if problems.is_empty() { Ok(()) } else { Err(JobError(problems)) }
    }

    pub fn render(&self, coloured: bool) -> String {
        const MOST: usize = 100;
        let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
        let mut parts: Vec<_> = self.0.iter().take(MOST).map(|problem| problem.render(&renderer)).collect();
        if self.0.len() > MOST {
            parts.push(format!("and {} more problems", self.0.len() - MOST));
        }
        parts.join("\n\n")
    }
}

impl From<Diagnostic> for JobError {
    fn from(problem: Diagnostic) -> Self {
        JobError(vec![problem])
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for JobError {}
