//! An XLSX workbook: its list of sheets, its styles and its shared strings.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};

use super::book::{Book, Pieces, Tabs, damaged};
use super::package::{Link, Package};
use super::sheet_xml::{self, Shared, XmlPieces};
use super::style::Formats;
use crate::format::xml::escapes::unescaped;
use crate::format::xml::tokens::{Token, Tokens};
use crate::limits;

pub struct OfficeBook {
    package: Package,
    tabs: Tabs,
    links: Vec<Link>,
    /// Each sheet's place in `links`.
    sheet_links: Vec<Option<usize>>,
    is_1904: bool,
    shared: OnceLock<Arc<Shared>>,
}

impl OfficeBook {
    pub fn open(package: Package, main: &str) -> Result<Self> {
        let links = package.links(main)?;
        let by_id: HashMap<_, _> = links.iter().map(|link| link.id.as_str()).zip(0..).collect();
        let (mut names, mut sheet_links, mut views, mut is_1904) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        let mut first_shown = None;
        package.for_each_tag(main, |parent, tag| {
            match (parent, tag.local_name()) {
                ("workbook", "workbookPr") => {
                    is_1904 = matches!(tag.attribute("date1904")?.as_deref(), Some("1" | "true"))
                }
                ("bookViews", "workbookView") => {
                    views.push(tag.attribute("activeTab")?.and_then(|tab| tab.parse().ok()))
                }
                ("sheets", "sheet") => {
                    if tag.attribute("state")?.is_none_or(|state| state == "visible") {
                        first_shown.get_or_insert(names.len());
                    }
                    names.push(unescaped(tag.attribute("name")?.unwrap_or_default()).into_owned());
                    sheet_links.push(tag.attribute("id")?.and_then(|id| by_id.get(&*id).copied()));
                }
                _ => {}
            }
            Ok(())
        })?;
        let active = views.first().copied().flatten().max(first_shown).unwrap_or(0);
        Ok(OfficeBook {
            package,
            tabs: Tabs { names, active },
            links,
            sheet_links,
            is_1904,
            shared: OnceLock::new(),
        })
    }

    /// A part of which a workbook has at most one. Some programs leave out its link, or the part.
    fn only_part(&self, kind: &str) -> Option<String> {
        let linked = self.links.iter().filter(|link| link.kind == kind).map(|link| link.part.clone());
        linked.chain([format!("xl/{kind}.xml")]).find(|part| self.package.has(part))
    }

    fn read_formats(&self, part: &str) -> Result<Formats> {
        let mut formats = Formats::default();
        self.package.for_each_tag(part, |parent, tag| {
            let id = || tag.attribute("numFmtId").map(|id| id.and_then(|id| id.parse().ok()).unwrap_or(0));
            match (parent, tag.local_name()) {
                ("cellXfs", "xf") => formats.ids.push(id()?),
                ("numFmts", "numFmt") => {
                    formats
                        .codes
                        .insert(id()?, tag.attribute("formatCode")?.unwrap_or_default().into_owned());
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(formats)
    }

    fn read_shared(&self) -> Result<Shared> {
        let formats = self.only_part("styles").map(|part| self.read_formats(&part)).transpose()?;
        let (mut strings, mut bounds) = (String::new(), vec![0]);
        if let Some(part) = self.only_part("sharedStrings") {
            let mut items = self.package.elements(&part, "si", "sst")?;
            while let Some((block, spans)) = items.next(1 << 18).map_err(damaged)? {
                for span in spans {
                    let mut tokens = Tokens::new(&block.text[span.start as usize..span.end as usize]);
                    if let Some(Token::Start(item)) = tokens.next().map_err(damaged)? {
                        strings.push_str(&sheet_xml::rich_text(&mut tokens, &item).map_err(damaged)?);
                    }
                    bounds.push(strings.len() as u32);
                }
                let most = limits::WORKBOOK_TEXT_BYTES;
                let size = strings.len() + size_of_val(bounds.as_slice());
                ensure!(size <= most, "its shared strings are over the limit of {} MiB", most >> 20);
            }
        }
        Ok(Shared {
            styles: formats.unwrap_or_default().styles(self.is_1904),
            strings: strings.into(),
            bounds,
        })
    }
}

impl Book for OfficeBook {
    fn tabs(&self) -> &Tabs {
        &self.tabs
    }

    fn pieces(&self, sheet: usize) -> Result<Box<dyn Pieces>> {
        let link = self.sheet_links[sheet].ok_or_else(|| damaged("the sheet is listed, but missing"))?;
        let rows = self.package.elements(&self.links[link].part, "row", "sheetData")?;
        let shared = match self.shared.get() {
            Some(shared) => shared,
            None => self.read_shared().map(|shared| self.shared.get_or_init(|| Arc::new(shared)))?,
        };
        Ok(Box::new(XmlPieces::new(rows, shared.clone())))
    }
}
