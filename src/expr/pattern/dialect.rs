//! Reads Go's pattern syntax, by rewriting the places in which `regex-syntax` differs from it.
//!
//! Go's `\d`, `\w`, `\s` and `\b` are ASCII. It has `\Q…\E`, and takes a brace that is no count, and
//! `[`, `&&`, `~~` or a loose `-` inside a class, as plain characters.

use std::ops::Range;

use regex_syntax::Error;
use regex_syntax::hir::Hir;

use crate::expr::Mistake;

pub fn parse(pattern: &str) -> Result<Hir, Mistake> {
    let mut rewriter = Rewriter { pattern, at: 0, out: String::new(), origins: Vec::new() };
    rewriter.all();
    regex_syntax::Parser::new().parse(&rewriter.out).map_err(|error| {
        let (reason, span) = match &error {
            Error::Parse(error) => (error.kind().to_string(), Some(error.span())),
            Error::Translate(error) => (error.kind().to_string(), Some(error.span())),
            other => (other.to_string(), None),
        };
        let place = span.and_then(|span| {
            let origins =
                rewriter.origins.get(span.start.offset..span.end.offset.max(span.start.offset + 1))?;
            Some(origins.first()?.start..origins.last()?.end)
        });
        Mistake::new(place.unwrap_or(0..pattern.len()), format!("this pattern is not valid: {reason}"))
    })
}

struct Rewriter<'a> {
    pattern: &'a str,
    at: usize,
    out: String,
    /// For each byte of `out`, the bytes of `pattern` that it stands for.
    origins: Vec<Range<usize>>,
}

impl<'a> Rewriter<'a> {
    fn rest(&self) -> &'a str {
        &self.pattern[self.at..]
    }

    /// Writes `with` in place of the next `length` bytes.
    fn replace(&mut self, length: usize, with: &str) {
        self.out.push_str(with);
        self.origins.resize(self.out.len(), self.at..self.at + length);
        self.at += length;
    }

    fn copy(&mut self, length: usize) {
        self.replace(length, &self.rest()[..length]);
    }

    /// Writes the next character so that it means itself.
    fn plain(&mut self) {
        let length = self.rest().chars().next().map_or(0, char::len_utf8);
        self.replace(length, &regex_syntax::escape(&self.rest()[..length]));
    }

    fn all(&mut self) {
        while let Some(next) = self.rest().chars().next() {
            match self.rest().as_bytes() {
                [b'\\', b'b', ..] => self.replace(2, r"(?-u:\b)"),
                [b'\\', b'B', ..] => self.replace(2, r"(?-u:\B)"),
                [b'\\', b'Q', ..] => self.quoted(),
                [b'\\', ..] => _ = self.escape(),
                [b'[', ..] => self.class(),
                [b'{', ..] if !starts_with_count(self.rest()) => self.plain(),
                _ => self.copy(next.len_utf8()),
            }
        }
    }

    fn quoted(&mut self) {
        self.at += 2;
        while !self.rest().is_empty() && !self.rest().starts_with(r"\E") {
            self.plain();
        }
        self.at += self.rest().len().min(2);
    }

    /// Rewrites a backslash and what belongs to it. Gives whether that stands for one character.
    fn escape(&mut self) -> bool {
        let rest = self.rest();
        let Some(code) = rest[1..].chars().next() else {
            self.copy(1);
            return true;
        };
        let set = match code.to_ascii_lowercase() {
            'd' => "0-9",
            'w' => "0-9A-Za-z_",
            's' => r"\t\n\f\r ",
            _ => "",
        };
        let octal = rest[1..].bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        let after = |chars: usize| rest.char_indices().nth(chars).map_or(rest.len(), |(at, _)| at);
        match code {
            _ if !set.is_empty() => {
                self.replace(2, &format!("[{}{set}]", if code.is_uppercase() { "^" } else { "" }))
            }
            'p' | 'P' if rest[2..].starts_with("{^") => {
                self.replace(4, if code == 'p' { r"\P{" } else { r"\p{" });
                self.copy(self.rest().find('}').map_or(0, |at| at + 1));
            }
            'p' | 'P' | 'x' if rest[2..].starts_with('{') => {
                self.copy(rest.find('}').map_or(rest.len(), |at| at + 1))
            }
            'p' | 'P' => self.copy(after(3)),
            'x' => self.copy(after(4)),
            '<' | '>' => self.replace(2, &rest[1..2]),
            _ if code == '0' || octal > 1 => {
                let number =
                    rest[1..=octal].bytes().fold(0, |number, digit| number * 8 + u32::from(digit - b'0'));
                self.replace(1 + octal, &format!(r"\x{{{number:x}}}"));
            }
            _ => self.copy(after(2)),
        }
        set.is_empty() && !matches!(code, 'p' | 'P')
    }

    fn class(&mut self) {
        self.copy(if self.rest().starts_with("[^") { 2 } else { 1 });
        let start = self.at;
        while !self.rest().is_empty() {
            if self.rest().starts_with(']') && self.at > start {
                return self.copy(1);
            }
            if let Some(length) = named_class_length(self.rest()) {
                self.copy(length);
            } else if self.class_member() && self.rest().starts_with('-') && !self.rest().starts_with("-]") {
                self.copy(1);
                self.class_member();
            }
        }
    }

    /// Gives whether the member is one character, and so can begin a range.
    fn class_member(&mut self) -> bool {
        if self.rest().starts_with('\\') {
            return self.escape();
        }
        self.plain();
        true
    }
}

/// Whether `text` begins with `{2}`, `{2,}` or `{2,3}`.
fn starts_with_count(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = text[1..].trim_start_matches(is_digit);
    text[1..].starts_with(is_digit) && rest.trim_prefix(',').trim_start_matches(is_digit).starts_with('}')
}

/// The length of `[:alpha:]` or the like at the start of `text`.
fn named_class_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("[:")?.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
    rest.strip_prefix(":]").map(|rest| text.len() - rest.len())
}
