//! An OpenDocument spreadsheet. `calamine` would spell out its repeated cells, to gigabytes from a
//! few lines, and tells neither the active sheet nor the zeros that a cell shows.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use quick_xml::events::{BytesStart, Event};

use super::book::{Book, PROTECTED, Pieces, Tabs, damaged};
use super::cell::Content;
use super::held::{HeldSheet, SheetBuilder, Stored, Used};
use super::package::Package;
use super::style::{Formats, Style};
use crate::format::xml::tokens::{self, Token, Tokens};
use crate::limits;
use crate::value::moment::SECONDS_A_DAY;

/// Cells state their kind, so three built-in formats serve them all: plain, a time and a duration.
const FORMAT_IDS: [u32; 3] = [0, 21, 46];

pub struct OpenDocument {
    tabs: Tabs,
    sheets: Vec<Arc<HeldSheet>>,
}

impl Book for OpenDocument {
    fn tabs(&self) -> &Tabs {
        &self.tabs
    }

    fn pieces(&self, sheet: usize) -> Result<Box<dyn Pieces>> {
        Ok(self.sheets[sheet].clone().pieces())
    }
}

impl OpenDocument {
    pub fn read(package: &Package) -> Result<Self> {
        let styles = Arc::new(Formats { ids: FORMAT_IDS.to_vec(), ..Formats::default() }.styles(false));
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(package.text("content.xml")?));
        reader.config_mut().expand_empty_elements = true;
        let mut xml = Xml { reader, spaces: 0 };
        let (mut names, mut sheets, mut used) = (Vec::new(), Vec::new(), Used::default());
        let (mut buffer, mut is_spreadsheet) = (Vec::new(), false);
        loop {
            match xml.next(&mut buffer)? {
                Event::Start(tag) if tag.name().0 == "office:spreadsheet" => is_spreadsheet = true,
                Event::Start(tag) if tag.name().0 == "table:table" && is_spreadsheet => {
                    let sheet = xml.read_sheet(SheetBuilder::after(used))?;
                    used = sheet.used;
                    names.push(attribute(&tag, "table:name")?.unwrap_or_default());
                    sheets.push(sheet.finish(styles.clone()));
                }
                Event::Start(tag) if tag.name().0 == "table:dde-links" => is_spreadsheet = false,
                Event::Eof => break,
                _ => {}
            }
        }
        let active = active_name(package)?.and_then(|active| names.iter().position(|name| *name == active));
        Ok(OpenDocument { tabs: Tabs { names, active: active.unwrap_or(0) }, sheets })
    }

    /// Whether the package is an OpenDocument file. Fails if that is encrypted.
    pub fn is_in(package: &Package) -> Result<bool> {
        const MANIFEST: &str = "META-INF/manifest.xml";
        ensure!(
            !(package.has(MANIFEST) && package.whole_text(MANIFEST)?.contains(":encryption-data")),
            PROTECTED
        );
        Ok(package.has("content.xml"))
    }
}

fn active_name(package: &Package) -> Result<Option<String>> {
    let settings =
        if package.has("settings.xml") { package.whole_text("settings.xml")? } else { String::new() };
    let mut tokens = Tokens::new(&settings);
    while let Some(token) = tokens.next()? {
        if let Token::Start(tag) = token
            && tag.attribute("name")?.is_some_and(|name| name == "ActiveTable")
        {
            return Ok(Some(tokens.text_of(&tag)?.into_owned()));
        }
    }
    Ok(None)
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    let found = tag.try_get_attribute(name).map_err(damaged)?;
    found.map(|found| Ok(tokens::attribute_text(&found.value)?.into_owned())).transpose()
}

fn count(tag: &BytesStart, name: &str) -> Result<u32> {
    attribute(tag, name)?.map_or(Ok(1), |count| count.parse().map_err(damaged))
}

struct Xml<R> {
    reader: quick_xml::Reader<R>,
    /// How many spaces the file has given as a count.
    spaces: u64,
}

impl<R: BufRead> Xml<R> {
    fn next<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        buffer.clear();
        self.reader.read_event_into(buffer).map_err(damaged)
    }

    fn read_sheet(&mut self, mut sheet: SheetBuilder) -> Result<SheetBuilder> {
        let (mut buffer, mut inner) = (Vec::new(), Vec::new());
        let (mut row, mut repeats, mut column) = (0u32, 1, 0u32);
        // The row's runs of equal cells.
        let mut runs: Vec<(std::ops::Range<u32>, u16, Stored)> = Vec::new();
        loop {
            match self.next(&mut buffer)? {
                Event::Start(tag) if tag.name().0 == "table:table-row" => {
                    (repeats, column) = (count(&tag, "table:number-rows-repeated")?, 0);
                    runs.clear();
                }
                Event::Start(tag)
                    if matches!(tag.name().0, "table:table-cell" | "table:covered-table-cell") =>
                {
                    let columns =
                        column..column.saturating_add(count(&tag, "table:number-columns-repeated")?);
                    column = columns.end;
                    let (content, format) = content(&tag, self.read_shown(&mut inner)?)?;
                    if !matches!(content, Content::Empty) && !columns.is_empty() {
                        sheet.check_room(runs.len())?;
                        runs.push((columns, format, sheet.store(&content)?));
                    }
                }
                Event::End(tag) if tag.name().0 == "table:table-row" => {
                    let width: usize = runs.iter().map(|run| run.0.len()).sum();
                    sheet.check_room(width.saturating_mul(repeats as usize))?;
                    for below in (1..=repeats).take_while(|_| width > 0) {
                        for (columns, format, stored) in &runs {
                            let push =
                                |column| sheet.push(row.saturating_add(below), column, *format, *stored);
                            columns.clone().try_for_each(push)?;
                        }
                    }
                    row = row.saturating_add(repeats);
                }
                Event::End(tag) if tag.name().0 == "table:table" => return Ok(sheet),
                Event::Eof => return Err(damaged("a sheet is never closed")),
                _ => {}
            }
        }
    }

    /// Reads to the end of a cell, and gives its paragraphs, without comments and drawings.
    fn read_shown(&mut self, buffer: &mut Vec<u8>) -> Result<String> {
        let (mut shown, mut depth, mut paragraphs, mut in_paragraph) = (String::new(), 1, 0, false);
        while depth > 0 {
            let event = self.next(buffer)?;
            let is_shown = in_paragraph && depth > 1;
            match &event {
                Event::Start(tag) if depth == 1 => {
                    in_paragraph = matches!(tag.name().0, "text:p" | "text:h");
                    paragraphs += usize::from(in_paragraph);
                    shown.extend((in_paragraph && paragraphs > 1).then_some('\n'));
                }
                Event::Start(tag) if is_shown => match tag.name().0 {
                    "text:s" => {
                        let (spaces, most) = (count(tag, "text:c")?, limits::INFLATE_BYTES);
                        self.spaces += u64::from(spaces);
                        ensure!(
                            self.spaces <= most,
                            "its runs of spaces are over the limit of {} MiB",
                            most >> 20
                        );
                        shown.extend(std::iter::repeat_n(' ', spaces as usize));
                    }
                    "text:tab" => shown.push('\t'),
                    "text:line-break" => shown.push('\n'),
                    _ => {}
                },
                Event::Text(text) if is_shown => shown.push_str(&text.xml10_content()),
                Event::CData(text) if is_shown => shown.push_str(&text.xml10_content()),
                Event::GeneralRef(name) if is_shown => {
                    shown.push_str(&tokens::text(&format!("&{};", &**name))?)
                }
                Event::Eof => return Err(damaged("a cell is never closed")),
                _ => {}
            }
            depth = depth + usize::from(matches!(event, Event::Start(_)))
                - usize::from(matches!(event, Event::End(_)));
            if shown.len() > limits::RECORD_BYTES {
                bail!("a cell is over the limit of {} MiB", limits::RECORD_BYTES >> 20);
            }
        }
        Ok(shown)
    }
}

/// A cell's content, and its place in [`FORMAT_IDS`].
fn content(cell: &BytesStart, shown: String) -> Result<(Content<'static>, u16)> {
    let stored = |name| attribute(cell, name).map(Option::unwrap_or_default);
    let content = match stored("office:value-type")?.as_str() {
        _ if stored("calcext:value-type")? == "error" => Content::Text(shown.into()),
        // LibreOffice saves the booleans of an Excel file as these formulas.
        "float" if matches!(&*stored("table:formula")?, "of:=TRUE()" | "of:=FALSE()") => {
            Content::Bool(stored("office:value")? != "0")
        }
        "float" | "percentage" | "currency" => match stored("office:value")? {
            number if is_padded(&shown, &number) => Content::Text(shown.into()),
            number => Content::number(number.into(), &Style::Plain),
        },
        "boolean" => Content::Bool(stored("office:boolean-value")?.eq_ignore_ascii_case("true")),
        "date" => Content::Iso(stored("office:date-value")?.into()),
        "time" => match days_of(&stored("office:time-value")?) {
            Some(days) => return Ok((Content::Number(days), if (0.0..1.0).contains(&days) { 1 } else { 2 })),
            None => Content::Text(shown.into()),
        },
        "" if shown.is_empty() => Content::Empty,
        _ => Content::Text(
            attribute(cell, "office:string-value")?.filter(|text| !text.is_empty()).unwrap_or(shown).into(),
        ),
    };
    Ok((content, 0))
}

/// Whether a cell shows its number with zeros in front, as `00501` or `012-345`.
fn is_padded(shown: &str, number: &str) -> bool {
    let digits = shown.replace(['-', ' '], "");
    shown.starts_with('0')
        && digits.len() > number.len()
        && digits.trim_start_matches('0') == number.trim_start_matches('0')
}

/// The length of a duration such as `PT37H30M00S`.
fn days_of(duration: &str) -> Option<f64> {
    let (sign, duration) = duration.strip_prefix('-').map_or((1.0, duration), |rest| (-1.0, rest));
    let (days, clock) = duration.strip_prefix('P')?.split_once('T')?;
    let (mut rest, mut seconds) = (&*[days, clock].concat(), 0.0);
    for (unit, length) in [('D', SECONDS_A_DAY as f64), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((amount, after)) = rest.split_once(unit) {
            (rest, seconds) = (after, seconds + amount.parse::<f64>().ok()? * length);
        }
    }
    Some(sign * seconds / SECONDS_A_DAY as f64).filter(|days| days.is_finite() && rest.is_empty())
}
