//! The zip archive around a workbook: its parts, checked as they inflate, and the links between them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::book::{PROTECTED, damaged};
use crate::format::blocks::BlockReader;
use crate::format::input::{Decoded, Input};
use crate::format::source::{Place, Progress};
use crate::format::xml::elements::Elements;
use crate::format::xml::tokens::{Tag, Token, Tokens};
use crate::limits;

pub struct Package {
    input: Input,
    file: SharedFile,
    archive: ZipArchive<SharedFile>,
    /// Each part's place in the archive, by its [`plain_name`].
    parts: HashMap<String, usize>,
}

/// A link from one part to another.
pub struct Link {
    pub id: String,
    /// The last word of its type, such as `worksheet`.
    pub kind: String,
    pub part: String,
}

/// Letter case and the kind of slash do not matter in a part's name.
fn plain_name(name: &str) -> String {
    let mut steps = Vec::new();
    for step in name.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            step => steps.push(step),
        }
    }
    steps.join("/").to_lowercase()
}

impl Package {
    pub fn open(file: File, input: Input) -> Result<Self> {
        let file = SharedFile::from(file);
        let archive = ZipArchive::new(file.clone()).map_err(damaged)?;
        let parts = archive
            .file_names_raw()
            .map(|name| plain_name(&String::from_utf8_lossy(name)))
            .zip(0..)
            .collect();
        Ok(Package { input, file, archive, parts })
    }

    pub fn file(&self) -> SharedFile {
        self.file.clone()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&plain_name(name))
    }

    /// A part's content. Unlike the archive's own reader it borrows nothing, so a source can keep it.
    pub fn part(&self, name: &str) -> Result<impl Read + Send + use<>> {
        let index = self.parts.get(&plain_name(name)).ok_or_else(|| damaged(format!("{name} is missing")))?;
        let mut archive = self.archive.clone();
        let entry = archive.by_index_raw(*index).map_err(damaged)?;
        ensure!(!entry.encrypted(), PROTECTED);
        let most = entry
            .compressed_size()
            .saturating_mul(limits::INFLATE_FACTOR)
            .saturating_add(limits::INFLATE_BYTES);
        if entry.size() > most {
            let (size, factor) = (entry.size() >> 20, limits::INFLATE_FACTOR);
            bail!(
                "its part {name} inflates to {size} MiB, which is over the limit of {factor} times its packed size"
            );
        }
        let position = entry.data_start().ok_or_else(|| damaged(format!("{name} has no content")))?;
        let stored = SharedFile { position, progress: Some(self.input.progress.clone()), ..self.file() };
        let stored = BufReader::with_capacity(1 << 15, stored.take(entry.compressed_size()));
        let content: Box<dyn Read + Send> = match entry.compression() {
            CompressionMethod::Stored => Box::new(stored),
            CompressionMethod::Deflated => Box::new(DeflateDecoder::new(stored)),
            _ => bail!("it is packed in a way that Excel does not use; save it again"),
        };
        Ok(Checked { content: CrcReader::new(content), left: entry.size(), checksum: entry.crc32() })
    }

    /// A part that is XML, as UTF-8.
    pub fn text(&self, name: &str) -> Result<impl Read + Send + use<>> {
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.part(name)?))
    }

    /// The children of `parent` with one name, in a part of any size.
    pub fn elements(&self, name: &str, wanted: &str, parent: &'static str) -> Result<Elements> {
        let mut blocks =
            BlockReader::new(&self.input, Decoded { reader: Box::new(self.text(name)?), converted: None });
        blocks.place = Arc::new(Place { file: name.to_owned(), sheet: None });
        Ok(Elements::new(blocks, wanted, Some(parent)))
    }

    /// The whole of a part that describes the workbook, and so is small.
    pub fn whole_text(&self, name: &str) -> Result<String> {
        let (mut bytes, most) = (Vec::new(), limits::RECORD_BYTES);
        self.text(name)?.take(most as u64 + 1).read_to_end(&mut bytes).map_err(damaged)?;
        ensure!(bytes.len() <= most, "its part {name} is over the limit of {} MiB", most >> 20);
        Ok(String::from_utf8_lossy_owned(bytes))
    }

    /// Visits each start tag of a small part, with the local name of its parent.
    pub fn for_each_tag(&self, name: &str, mut visit: impl FnMut(&str, &Tag) -> Result<()>) -> Result<()> {
        let xml = self.whole_text(name)?;
        let (mut tokens, mut open) = (Tokens::new(&xml), Vec::new());
        let mut walk = || {
            while let Some(token) = tokens.next()? {
                match token {
                    Token::Start(tag) => {
                        visit(open.last().copied().unwrap_or_default(), &tag)?;
                        open.extend((!tag.empty).then(|| tag.local_name()));
                    }
                    Token::End(_) => drop(open.pop()),
                    Token::Text(_) | Token::CData(_) => {}
                }
            }
            ensure!(open.is_empty(), "it ends early");
            Ok(())
        };
        walk().with_context(|| name.to_owned()).map_err(damaged)
    }

    pub fn links(&self, from: &str) -> Result<Vec<Link>> {
        let (folder, file) = from.rsplit_once('/').unwrap_or(("", from));
        let (list, mut links) = (plain_name(&format!("{folder}/_rels/{file}.rels")), Vec::new());
        if !self.has(&list) {
            return Ok(links);
        }
        self.for_each_tag(&list, |_, tag| {
            if let [Some(id), Some(kind), Some(target)] =
                [tag.attribute("Id")?, tag.attribute("Type")?, tag.attribute("Target")?]
            {
                let part =
                    plain_name(&format!("{}/{target}", if target.starts_with('/') { "" } else { folder }));
                links.push(Link {
                    id: id.into(),
                    kind: kind.rsplit('/').next().unwrap_or_default().into(),
                    part,
                });
            }
            Ok(())
        })?;
        Ok(links)
    }

    /// The part that lists the sheets.
    pub fn main_part(&self) -> Result<Option<String>> {
        let linked =
            self.links("")?.into_iter().filter(|link| link.kind == "officeDocument").map(|link| link.part);
        Ok(linked.chain(["xl/workbook.xml".to_owned()]).find(|part| self.has(part)))
    }
}

/// Holds a part to the size and the checksum that the archive gives for it.
struct Checked<R> {
    content: CrcReader<R>,
    left: u64,
    checksum: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        let at_end = count == 0 && !buffer.is_empty();
        self.left = (self.left.checked_sub(count as u64))
            .filter(|left| !at_end || (*left == 0 && self.content.crc().sum() == self.checksum))
            .ok_or_else(|| io::Error::other("its size or checksum is not what the archive says"))?;
        Ok(count)
    }
}

/// One of several readers of a file, each at its own position.
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<Mutex<File>>,
    position: u64,
    progress: Option<Arc<Progress>>,
}

impl SharedFile {
    fn at_position<T>(&mut self, act: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let result = act(&mut file)?;
        self.position = file.stream_position()?;
        Ok(result)
    }
}

impl From<File> for SharedFile {
    fn from(file: File) -> Self {
        SharedFile { file: Arc::new(Mutex::new(file)), position: 0, progress: None }
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.at_position(|file| file.read(buffer))?;
        self.progress.iter().for_each(|progress| _ = progress.done.fetch_add(count as u64, Relaxed));
        Ok(count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.at_position(|file| file.seek(to))
    }
}
