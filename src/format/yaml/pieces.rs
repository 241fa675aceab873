//! Finds where YAML text can be cut into pieces that parse by themselves: before each document, and before
//! each item of a document that is a list in block style.

/// What the current document is, as far as its lines have told.
#[derive(Clone, Copy)]
enum Root {
    Unseen,
    List { indent: usize },
    Other,
}

pub struct Cuts {
    /// Where each whole piece ends.
    pub ends: Vec<usize>,
    /// Whether the text after the last of them can only be parsed in one go.
    pub entangled: bool,
}

/// Cuts `text`, which begins a piece, until `enough` bytes are in pieces. `None` if more text is needed.
/// `is_inner` says that it begins an item of a list within a map, after which nothing can be cut.
pub fn cut(text: &[u8], at_end: bool, enough: usize, is_inner: bool) -> Option<Cuts> {
    let tangle = first_tangle(text).unwrap_or(usize::MAX);
    let (mut ends, mut root, mut start) = (Vec::new(), Root::Unseen, 0);
    let last_line = (at_end && !text.ends_with(b"\n")).then_some(text.len());
    for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain(last_line) {
        let (indent, content) = indented(&text[start..end]);
        let begins = |mark: &[u8]| marked(content, mark).is_some();
        let (mut begins_piece, mut entangled) = (false, end > tangle);
        match root {
            Root::List { indent: items } if is_inner && !is_void(content) && indent <= items => {
                begins_piece = indent == items && begins(b"-");
                entangled |= !begins_piece;
            }
            _ if indent == 0 && (begins(b"---") || begins(b"...")) => {
                begins_piece = begins(b"---");
                root = if is_void(&content[3..]) { Root::Unseen } else { Root::Other };
                entangled |= matches!(content[3..].trim_ascii_start(), [b'[' | b'{' | b'!', ..]);
            }
            Root::List { indent: items } => begins_piece = indent == items && begins(b"-"),
            Root::Unseen if begins(b"-") => root = Root::List { indent },
            Root::Unseen if !is_void(content) => {
                // A directive belongs to the document after it, and flow style has no lines to cut at.
                entangled |= matches!(content, [b'%' | b'[' | b'{' | b'!', ..]);
                root = Root::Other;
            }
            _ => {}
        }
        if begins_piece && start > 0 && start <= tangle {
            ends.push(start);
        }
        if entangled || ends.last().is_some_and(|last| *last >= enough) {
            return Some(Cuts { ends, entangled });
        }
        start = end;
    }
    if at_end {
        ends.push(text.len());
    }
    // A line that has not ended may be all there is, as in JSON.
    let entangled = !at_end && (tangle < text.len() || (start == 0 && matches!(text, [b'[' | b'{', ..])));
    (entangled || !ends.is_empty()).then_some(Cuts { ends, entangled })
}

/// The first thing that may be an anchor, which later pieces could refer to, or a line end that is a lone CR.
fn first_tangle(text: &[u8]) -> Option<usize> {
    memchr::memchr2_iter(b'&', b'\r', text).find(|&at| match (text[at], text.get(at + 1)) {
        (_, None) => false,
        (b'\r', Some(next)) => *next != b'\n',
        (_, Some(next)) => !next.is_ascii_whitespace() && may_begin_node(&text[..at]),
    })
}

/// Whether a value could begin after `before`: on a new line, after an indicator, or after a tag.
fn may_begin_node(before: &[u8]) -> bool {
    let mut words = before.rsplit(|byte| matches!(byte, b' ' | b'\t')).filter(|word| !word.is_empty());
    match (before.last(), words.next()) {
        (Some(b' ' | b'\t'), Some(word)) if word.contains(&b'!') => true,
        (_, Some([.., last])) => b"\n:-?[{,".contains(last),
        _ => true,
    }
}

#[inline]
pub fn indented(line: &[u8]) -> (usize, &[u8]) {
    let indent = line.iter().take_while(|byte| **byte == b' ').count();
    (indent, &line[indent..])
}

/// What follows `mark`, if `content` begins with that as a word of its own.
#[inline]
pub fn marked<'a>(content: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    content.strip_prefix(mark).filter(|rest| matches!(rest, [] | [b' ' | b'\t' | b'\r' | b'\n', ..]))
}

/// Whether there is nothing but spaces and a comment.
#[inline]
pub fn is_void(content: &[u8]) -> bool {
    matches!(content.trim_ascii_start(), [] | [b'#', ..])
}

/// The first line that begins a list under `key`, and its indent. Only a parser can tell if it is one.
pub fn list_under(text: &[u8], key: &str) -> Option<(usize, usize)> {
    let (mut end, mut after_key) = (0, false);
    let whole = &text[..first_tangle(text).unwrap_or(text.len())];
    whole.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).find_map(|line| {
        end += line.len();
        let (indent, content) = indented(line);
        let found = after_key && marked(content, b"-").is_some();
        if !is_void(content) {
            after_key =
                content.strip_prefix(key.as_bytes()).and_then(|rest| marked(rest, b":")).is_some_and(is_void);
        }
        found.then_some((end - line.len(), indent))
    })
}

/// Where the first document's content begins, past comments, directives and markers.
pub fn content_start(text: &[u8]) -> Option<usize> {
    let mut end = 0;
    text.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).find_map(|line| {
        end += line.len();
        let content = marked(line, b"---").or(marked(line, b"...")).unwrap_or(line).trim_ascii_start();
        (!is_void(content) && !line.starts_with(b"%")).then_some(end - content.len())
    })
}
