//! The fast path for a stretch of CSV in which nothing is odd: each row has all its fields, all rows end
//! alike, and each quote opens a field, closes one or is doubled. Bits then tell what is within quotes.

use super::tokenize::Dialect;
use crate::value::cpu;
use crate::value::scan::{self, equal};

pub struct RegularRows<'a> {
    dialect: &'a Dialect,
    delimiter: u8,
    width: usize,
    /// How much text it looks at in one go.
    pub reach: usize,
    starts: Vec<u32>,
}

/// Where the fields of some rows start. A row has `stride` entries, and `width` after its first is where
/// one more field would start.
#[derive(Clone, Copy)]
pub struct Starts<'a> {
    pub starts: &'a [u32],
    pub stride: usize,
    pub rows: usize,
}

/// What lies outside quotes.
#[derive(Default)]
struct Found {
    /// Delimiters and line ends.
    marks: usize,
    /// Each CR and each LF.
    line_ends: usize,
    has_return: bool,
    has_stray_quote: bool,
}

impl<'a> RegularRows<'a> {
    /// For a text of `length` bytes. `None` if the dialect has no fast path.
    pub fn new(dialect: &'a Dialect, width: usize, length: usize) -> Option<Self> {
        let &[delimiter] = dialect.delimiter.as_bytes() else { return None };
        let reach = (width << 10).clamp(8 << 10, 256 << 10).min(length);
        (dialect.comment.is_none() && !dialect.padded && width > 0).then(|| RegularRows {
            dialect,
            delimiter,
            width,
            reach,
            starts: vec![0; reach + 65],
        })
    }

    /// The whole rows within reach of `from`, where a row begins. `None` if there is none, or anything odd.
    pub fn read(&mut self, bytes: &[u8], from: usize) -> Option<Starts<'_>> {
        let (stretch, delimiter) = (&bytes[from..bytes.len().min(from + self.reach)], self.delimiter);
        self.starts[0] = from as u32;
        let after_marks = &mut self.starts[1..];
        let found = cpu::boosted(
            #[inline(always)]
            move || find_marks(stretch, from as u32, delimiter, after_marks),
        );
        // The CR and the LF of a line end count as two marks.
        let end_marks = 1 + usize::from(found.has_return);
        let stride = self.width + end_marks - 1;
        let rows = found.marks / stride;
        let (starts, left_over) = self.starts[..=found.marks].split_at(rows * stride + 1);
        let later_ends =
            left_over.iter().filter(|after| matches!(bytes[**after as usize - 1], b'\n' | b'\r')).count();
        if rows == 0 || found.has_stray_quote || found.line_ends - later_ends != rows * end_marks {
            return None;
        }
        let mut start = from;
        for row in starts[1..].chunks_exact(stride) {
            let next = row[stride - 1] as usize;
            let is_ended = bytes[next - 1] == b'\n' && (!found.has_return || bytes[next - 2] == b'\r');
            let may_be_blank = bytes[start] <= b' ' || bytes[start] == delimiter;
            if !is_ended || may_be_blank && self.dialect.is_blank(&bytes[start..next - end_marks]) {
                return None;
            }
            start = next;
        }
        Some(Starts { starts, stride, rows })
    }
}

/// Writes the position after each mark to `starts`, which has 64 places to spare.
#[inline(always)]
fn find_marks(text: &[u8], offset: u32, delimiter: u8, starts: &mut [u32]) -> Found {
    let (mut found, mut returns, mut strays) = (Found::default(), 0, 0);
    // What the block before ended with: within quotes, a closing quote, or something that a quote may follow.
    let (mut was_within, mut was_closing, mut was_special) = (0, 0, 1);
    for start in (0..text.len()).step_by(64) {
        let [delimiters, feeds, carriage_returns, quotes] = scan::with_block(
            &text[start..],
            #[inline(always)]
            |block| {
                [
                    scan::mask(block, |lanes| equal(lanes, delimiter)),
                    scan::mask(block, |lanes| equal(lanes, b'\n')),
                    scan::mask(block, |lanes| equal(lanes, b'\r')),
                    scan::mask(block, |lanes| equal(lanes, b'"')),
                ]
            },
        );
        let within = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ was_within;
        let special = delimiters | feeds | carriage_returns | quotes;
        let (opening, closing) = (quotes & within, quotes & !within);
        strays |= opening & !(special << 1 | was_special) | (closing << 1 | was_closing) & !special;
        (was_within, was_closing, was_special) = ((within as i64 >> 63) as u64, closing >> 63, special >> 63);
        returns |= carriage_returns & !within;
        found.line_ends += ((feeds | carriage_returns) & !within).count_ones() as usize;

        let mut marks = special & !quotes & !within;
        let (count, first) = (marks.count_ones() as usize, offset + start as u32 + 1);
        // Eight at a time, whether there are so many or not: the count follows no pattern.
        for eight in starts[found.marks..][..64].as_chunks_mut::<8>().0 {
            for start in eight {
                *start = first + marks.trailing_zeros();
                marks &= marks.wrapping_sub(1);
            }
            if marks == 0 {
                break;
            }
        }
        found.marks += count;
    }
    Found { has_return: returns != 0, has_stray_quote: strays != 0, ..found }
}

#[cfg(test)]
mod tests {
    use super::super::tokenize::{self, Form};
    use super::*;

    #[test]
    fn agrees_with_the_general_tokenizer() {
        let fields = ["", "a", "é ", "a longer one", "\"\"", "\"a,\"\"b\"\"\"", "\"\r\n\n\""];
        let (mut random, dialect, mut accepted) = (fastrand::Rng::with_seed(1), Dialect::new(','), 0);
        for _ in 0..10_000 {
            let (width, line_end) = (random.usize(1..6), if random.bool() { "\n" } else { "\r\n" });
            let mut text = String::new();
            for _ in 0..random.usize(..12) {
                text +=
                    &(0..width).map(|_| fields[random.usize(..fields.len())]).collect::<Vec<_>>().join(",");
                text += line_end;
            }
            for _ in 0..random.usize(..3) {
                let at = text.floor_char_boundary(random.usize(..=text.len()));
                text.insert(at, ['"', ',', '\n', '\r', ' '][random.usize(..5)]);
            }
            let mut regular = RegularRows::new(&dialect, width, random.usize(..2 * text.len() + 1)).unwrap();
            let Some(Starts { starts, stride, rows }) = regular.read(text.as_bytes(), 0) else { continue };
            accepted += 1;
            let mut next_row = tokenize::rows(text.as_bytes(), 0, &dialect);
            for row in 0..rows {
                let mut expected = Vec::new();
                assert!(next_row(&mut expected).unwrap().form == Form::Record, "{text:?}");
                assert_eq!(starts[row * stride..][..=width], expected, "{text:?}");
            }
            let next = next_row(&mut Vec::new()).map_or(text.len(), |row| row.bytes.start);
            assert_eq!(starts[rows * stride] as usize, next, "{text:?}");
        }
        assert!(accepted > 1500, "{accepted}");
    }
}
