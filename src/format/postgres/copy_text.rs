//! The escapes of COPY's text format, in which tabs part the values and line feeds end the rows.

use crate::value::scan::{self, Lanes};

pub const NULL: &str = "\\N";

#[inline(always)]
fn is_special(bytes: Lanes) -> Lanes {
    scan::equal(bytes, b'\\')
        | scan::equal(bytes, b'\t')
        | scan::equal(bytes, b'\n')
        | scan::equal(bytes, b'\r')
}

/// Escapes what `out` holds from `start` on.
#[inline]
pub fn escape_tail(out: &mut Vec<u8>, start: usize) {
    if !scan::any(&out[start..], is_special) {
        return;
    }
    for byte in out.split_off(start) {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
}

/// The text of a value that the server wrote, or `None` for null.
#[inline(always)]
pub fn unescape<'a>(written: &'a str, scratch: &'a mut String) -> Option<&'a str> {
    if !scan::any(written.as_bytes(), |bytes| scan::equal(bytes, b'\\')) {
        return Some(written);
    }
    (written != NULL).then(|| unescape_into(written, scratch))
}

fn unescape_into<'a>(mut written: &str, out: &'a mut String) -> &'a str {
    out.clear();
    while let Some((plain, escaped)) = written.split_once('\\') {
        out.push_str(plain);
        let mut chars = escaped.chars();
        out.extend(chars.next().map(|letter| match letter {
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other => other,
        }));
        written = chars.as_str();
    }
    out.push_str(written);
    out
}
