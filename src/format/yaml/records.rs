//! Finds the records in a stream of YAML events, holding one at a time.

use std::collections::VecDeque;

use saphyr_parser::{Event, Input, Parser, Span};

use crate::yaml_tree::{Composer, Data, Node, YamlError};

/// How many keys a message lists.
const KEYS_SHOWN: usize = 10;

pub struct RecordFinder<'a, I: Input> {
    composer: Composer<'a, I>,
    /// `recordsPath`, or nothing.
    path: String,
    /// For each map that was entered, how much of the path leads to it.
    entered: Vec<usize>,
    in_list: bool,
    ready: VecDeque<Node>,
    pub path_found: bool,
    /// The first keys that were passed over, as paths.
    pub other_paths: Vec<String>,
}

impl<'a, I: Input> RecordFinder<'a, I> {
    pub fn new(parser: Parser<'a, I>, path: &str) -> Self {
        RecordFinder {
            composer: Composer::new(parser),
            path: path.to_owned(),
            entered: Vec::new(),
            in_list: false,
            ready: VecDeque::new(),
            path_found: false,
            other_paths: Vec::new(),
        }
    }

    /// Roughly the bytes of all that was read so far.
    pub fn weight(&self) -> usize {
        self.composer.weight()
    }

    /// The next thing that stands where a record should. It need not be a map.
    pub fn next(&mut self) -> Result<Option<Node>, YamlError> {
        loop {
            if let Some(record) = self.ready.pop_front() {
                return Ok(Some(record));
            }
            match self.composer.next_event()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::StreamStart | Event::DocumentStart(_), _) => {}
                (Event::DocumentEnd, _) => self.composer.forget_anchors(),
                (Event::SequenceEnd, _) => self.in_list = false,
                (Event::MappingEnd, _) => _ = self.entered.pop(),
                (event, span) if self.in_list => {
                    // An alias is a record where it stands, not where its anchor does.
                    return Ok(Some(Node { line: span.start.line(), ..self.composer.node(event, span)? }));
                }
                (event, span) => match self.entered.last().copied() {
                    None => self.enter(event, span, 0)?,
                    Some(done) => {
                        let key = self.composer.node(event, span)?;
                        let (event, span) = self.composer.next_event()?;
                        match self.follow(&key, done) {
                            Some(done) => self.enter(event, span, done)?,
                            None => self.composer.skip(event, span)?,
                        }
                    }
                },
            }
        }
    }

    /// How much of the path is done after `key`, if that is its next step.
    fn follow(&mut self, key: &Node, done: usize) -> Option<usize> {
        let key = key.text()?;
        match self.path[done..].strip_prefix(key) {
            Some("") => return Some(self.path.len()),
            Some(rest) if rest.starts_with('.') => return Some(done + key.len() + 1),
            _ => {}
        }
        let path = format!("{}{key}", &self.path[..done]);
        if self.other_paths.len() < KEYS_SHOWN && !self.other_paths.contains(&path) {
            self.other_paths.push(path);
        }
        None
    }

    /// Goes into the value that `done` bytes of the path lead to. One with an anchor must be built whole.
    fn enter(&mut self, event: Event<'a>, span: Span, done: usize) -> Result<(), YamlError> {
        let arrived = done == self.path.len();
        match event {
            Event::SequenceStart(0, _) if arrived => (self.in_list, self.path_found) = (true, true),
            Event::MappingStart(0, _) if !arrived => self.entered.push(done),
            Event::SequenceStart(0, _) => self.composer.skip(event, span)?,
            _ => {
                let node = self.composer.node(event, span)?;
                self.descend(node, done);
            }
        }
        Ok(())
    }

    fn descend(&mut self, node: Node, done: usize) {
        let arrived = done == self.path.len();
        self.path_found |= arrived;
        match node.data {
            Data::List(items) if arrived => self.ready.extend(items),
            Data::Map(entries) if !arrived => {
                for (key, value) in entries {
                    if let Some(done) = self.follow(&key, done) {
                        self.descend(value, done);
                    }
                }
            }
            _ if arrived && !node.is_null() => self.ready.push_back(node),
            _ => {}
        }
    }
}
