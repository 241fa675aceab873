//! Finds the element that an XML file's records are likely to be.

use std::io::{BufReader, Read};

use indexmap::IndexMap;
use quick_xml::events::Event;

use crate::format::input::Input;
use crate::format::options::SourceOptions;
use crate::format::source::SourceRequest;

const BYTES_SEARCHED: u64 = 1 << 20;

#[derive(Default)]
struct Tag {
    count: usize,
    has_fields: bool,
}

/// Of the elements that have fields: the outermost that repeats, or else the first below the root.
pub fn find(options: &SourceOptions) -> Option<String> {
    let input = Input::matching(&options.file, &SourceRequest::default()).ok()?.into_iter().next()?;
    let text = input.text(|_| options.encoding).ok()?.reader.take(BYTES_SEARCHED);
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(text));
    reader.config_mut().expand_empty_elements = true;
    let (mut tags, mut open, mut buffer) = (IndexMap::<_, Tag>::new(), Vec::<usize>::new(), Vec::new());
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                open.last().into_iter().for_each(|parent| tags[*parent].has_fields = true);
                let name: String = element.local_name().as_ref().into();
                let entry = tags.entry((open.len(), open.last().copied(), name));
                open.push(entry.index());
                let tag = entry.or_default();
                tag.count += 1;
                tag.has_fields |= element.attributes().next().is_some();
            }
            Ok(Event::End(_)) => _ = open.pop(),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    let best = tags
        .into_iter()
        .filter(|(_, tag)| tag.has_fields)
        .min_by_key(|((depth, ..), tag)| (tag.count == 1, *depth == 0, *depth, std::cmp::Reverse(tag.count)));
    best.map(|((.., name), _)| name)
}
