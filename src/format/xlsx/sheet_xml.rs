//! An XLSX sheet. One thread inflates it and cuts it between rows; any thread reads their cells.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::COLUMNS;
use super::book::{Piece, Pieces, damaged};
use super::cell::{Cell, Content};
use super::style::Styles;
use crate::format::xml::elements::Elements;
use crate::format::xml::escapes::unescaped;
use crate::format::xml::tokens::{self, Tag, Token, Tokens};
use crate::value::SharedText;

/// What the cells of all sheets refer to.
pub struct Shared {
    pub styles: Styles,
    pub strings: SharedText,
    /// Where each string begins, and where the last one ends.
    pub bounds: Vec<u32>,
}

pub struct XmlPieces {
    rows: Elements,
    shared: Arc<Shared>,
    last_number: u32,
}

impl XmlPieces {
    pub fn new(rows: Elements, shared: Arc<Shared>) -> Self {
        XmlPieces { rows, shared, last_number: 0 }
    }

    /// A row that states no number follows the one before.
    fn number_of(&mut self, row: &str) -> Result<u32> {
        let Some(Token::Start(tag)) = Tokens::new(row).next()? else { bail!("a row has no tag") };
        let last = self.last_number;
        let number = tag.attribute("r")?.map_or(last.checked_add(1), |number| number.parse().ok());
        self.last_number = number
            .filter(|number| *number > last)
            .with_context(|| format!("the row after row {last} is out of order"))?;
        Ok(self.last_number)
    }
}

impl Pieces for XmlPieces {
    fn next(&mut self, bytes: usize) -> Result<Option<Arc<dyn Piece>>> {
        let Some((block, spans)) = self.rows.next(bytes).map_err(damaged)? else { return Ok(None) };
        let numbers =
            spans.iter().map(|span| self.number_of(&block.text[span.start as usize..span.end as usize]));
        let numbers = numbers.collect::<Result<_>>().map_err(damaged)?;
        Ok(Some(Arc::new(XmlPiece { xml: block.text, spans, numbers, shared: self.shared.clone() })))
    }
}

struct XmlPiece {
    xml: SharedText,
    spans: Vec<Range<u32>>,
    numbers: Vec<u32>,
    shared: Arc<Shared>,
}

impl Piece for XmlPiece {
    fn numbers(&self) -> &[u32] {
        &self.numbers
    }

    fn read<'a>(&'a self, row: usize, cells: &mut Vec<Cell<'a>>) -> Result<()> {
        let Range { start, end } = self.spans[row];
        read_row(&self.xml[start as usize..end as usize], &self.shared, cells).map_err(damaged)
    }

    fn text(&self) -> &SharedText {
        if self.shared.strings.is_empty() { &self.xml } else { &self.shared.strings }
    }
}

fn read_row<'a>(xml: &'a str, shared: &'a Shared, cells: &mut Vec<Cell<'a>>) -> Result<()> {
    cells.clear();
    let (mut tokens, mut next_column, mut in_order) = (Tokens::new(xml), 0, true);
    while let Some(token) = tokens.next()? {
        if let Token::Start(tag) = token
            && tag.local_name() == "c"
        {
            let cell = read_cell(&mut tokens, &tag, next_column, shared)?;
            ensure!(
                cell.column < COLUMNS && cells.len() < COLUMNS as usize,
                "a cell lies beyond the last column"
            );
            in_order &= cell.column >= next_column;
            next_column = cell.column + 1;
            cells.push(cell);
        }
    }
    if !in_order {
        cells.retain(|cell| !matches!(cell.content, Content::Empty));
        cells.sort_by_key(|cell| cell.column);
        ensure!(cells.is_sorted_by(|a, b| a.column < b.column), "a cell is there twice");
    }
    Ok(())
}

#[inline(always)]
fn read_cell<'a>(
    tokens: &mut Tokens<'a>,
    tag: &Tag<'a>,
    mut column: u32,
    shared: &'a Shared,
) -> Result<Cell<'a>> {
    let (mut format, mut kind) = (0, "");
    tag.for_each_attribute(|name, value| {
        match name {
            "r" => column = column_of(value).unwrap_or(column),
            "s" => format = value.parse().unwrap_or(0),
            "t" => kind = value,
            _ => {}
        }
        Ok(())
    })?;
    let (mut stored, mut inline, mut has_formula) = (None, None, false);
    let mut depth = usize::from(!tag.empty);
    while depth > 0 {
        match tokens.next()?.context("a cell is never closed")? {
            Token::Start(child) => match child.local_name() {
                "v" => stored = Some(tokens.text_of(&child)?),
                "is" => inline = Some(rich_text(tokens, &child)?),
                other => {
                    (has_formula, depth) = (has_formula || other == "f", depth + usize::from(!child.empty))
                }
            },
            Token::End(_) => depth -= 1,
            Token::Text(_) | Token::CData(_) => {}
        }
    }
    let style = shared.styles.get(format);
    let content = match (inline, stored) {
        (Some(text), _) => Content::Text(text),
        (None, Some(text)) if matches!(kind, "str" | "inlineStr") => Content::Text(unescaped(text)),
        (None, Some(stored)) if !stored.is_empty() => match kind {
            "s" => Content::Text(shared.string(&stored).context("a cell's text is missing")?.into()),
            "b" => Content::Bool(!matches!(stored.trim(), "0" | "false" | "FALSE")),
            "d" => Content::Iso(stored),
            "e" => Content::Text(stored),
            _ => Content::number(stored, style),
        },
        _ if has_formula && kind != "str" => Content::Uncalculated,
        _ => Content::Empty,
    };
    Ok(Cell { column, style, content })
}

/// The column of a name such as `AB12`, from 0.
#[inline(always)]
fn column_of(cell: &str) -> Option<u32> {
    let letters = cell.bytes().take_while(u8::is_ascii_alphabetic).take(4);
    letters.fold(0, |column, letter| column * 26 + u32::from(letter & 0x1f)).checked_sub(1)
}

impl Shared {
    #[inline(always)]
    fn string(&self, index: &str) -> Option<&str> {
        let index: usize = index.trim_ascii().parse().ok()?;
        let &[start, end] = self.bounds.get(index..)?.first_chunk()?;
        Some(&self.strings[start as usize..end as usize])
    }
}

/// The text of a shared or inline string, which may come in runs of several fonts.
#[inline(always)]
pub fn rich_text<'a>(tokens: &mut Tokens<'a>, tag: &Tag<'a>) -> Result<Cow<'a, str>> {
    let (mut text, mut depth, mut is_phonetic) = (Cow::Borrowed(""), usize::from(!tag.empty), false);
    while depth > 0 {
        match tokens.next()?.context("a text is never closed")? {
            Token::Start(child) if child.local_name() == "t" && !(is_phonetic && depth > 1) => {
                tokens::append(&mut text, unescaped(tokens.text_of(&child)?));
            }
            Token::Start(child) => {
                // A reading aid for Japanese is not part of the text.
                is_phonetic = if depth == 1 { child.local_name() == "rPh" } else { is_phonetic };
                depth += usize::from(!child.empty);
            }
            Token::End(_) => depth -= 1,
            Token::Text(_) | Token::CData(_) => {}
        }
    }
    Ok(text)
}
