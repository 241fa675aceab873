//! Writes rows in COPY's formats.

use super::convert::{Datum, MICROS_A_DAY, Reading, Reason, convert};
use crate::format::postgres::types::{Length, PgType};
use crate::format::postgres::{calendar, copy_text};
use crate::format::sink::{Encoded, Refusal, Rows};
use crate::value::{TextOut, Value, json, moment};

pub const BINARY_OPENING: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const BINARY_CLOSING: &[u8] = b"\xff\xff";

/// A field on its way to a column or a placeholder.
pub struct Slot {
    pub field: usize,
    pub ty: PgType,
    pub reading: Reading,
}

impl Slot {
    /// Whether we know the type's binary form, which the server reads faster.
    pub fn is_binary(&self) -> bool {
        !matches!(
            self.ty,
            PgType::Money
                | PgType::TimeWithZone { .. }
                | PgType::Interval { .. }
                | PgType::Array { .. }
                | PgType::Text(Some(Length::Bytes(_)))
                | PgType::Other
        )
    }
}

pub struct Encoder {
    pub slots: Vec<Slot>,
    /// Whether a row is a count and then each value behind its length, as in binary COPY. Else it is a line.
    pub framed: bool,
}

impl Encoder {
    pub fn encode(&self, rows: &Rows) -> Encoded {
        let cells = rows.cells();
        let slots: Vec<_> =
            self.slots.iter().map(|slot| (slot, cells[slot.field], slot.is_binary())).collect();
        let (mut encoded, mut scratch) = (Encoded::for_rows(rows), String::new());
        'rows: for row in 0..rows.len {
            if self.framed {
                encoded.bytes.extend_from_slice(&(slots.len() as u16).to_be_bytes());
            }
            for (index, (slot, cells, is_binary)) in slots.iter().enumerate() {
                let out = &mut encoded.bytes;
                let written =
                    convert(cells.get(row), &slot.ty, slot.reading, &mut scratch).and_then(|datum| {
                        if self.framed {
                            return write_framed(datum, slot, *is_binary, out);
                        }
                        write_escaped(datum, slot, out)?;
                        out.push(if index + 1 < slots.len() { b'\t' } else { b'\n' });
                        Ok(())
                    });
                if let Err(reason) = written {
                    encoded.refuse(Refusal { row, field: Some(slot.field), reason: reason.into_owned() });
                    continue 'rows;
                }
            }
            encoded.end_row();
        }
        encoded
    }
}

/// The values of a framed row.
pub fn framed_values(row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut rest = row.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        rest = &after[length.unwrap_or(0)..];
        Some(length.map(|length| &after[..length]))
    })
}

#[inline(always)]
fn write_framed(datum: Datum, slot: &Slot, is_binary: bool, out: &mut Vec<u8>) -> Result<(), Reason> {
    let start = out.len();
    out.extend_from_slice(&(-1i32).to_be_bytes());
    match (datum, &slot.ty) {
        (Datum::Null, _) => return Ok(()),
        (datum, ty) if !is_binary => write_plain(datum, ty, slot.reading, out)?,
        (Datum::Text(text), PgType::Jsonb) => {
            const VERSION: u8 = 1;
            out.push(VERSION);
            out.put(text);
        }
        (Datum::Text(text) | Datum::List(text), _) => out.put(text),
        (Datum::Int(int), PgType::Int { bytes: 2 }) => out.extend_from_slice(&(int as i16).to_be_bytes()),
        (Datum::Int(int), PgType::Int { bytes: 4 }) => out.extend_from_slice(&(int as i32).to_be_bytes()),
        (Datum::Int(int) | Datum::Time(int) | Datum::Timestamp(int), _) => {
            out.extend_from_slice(&int.to_be_bytes())
        }
        (Datum::Float(float), PgType::Float4) => out.extend_from_slice(&(float as f32).to_be_bytes()),
        (Datum::Float(float), _) => out.extend_from_slice(&float.to_be_bytes()),
        (Datum::Numeric(digits), _) => write_numeric(digits, out),
        (Datum::Bool(flag), _) => out.push(flag.into()),
        (Datum::Date(days), _) => out.extend_from_slice(&days.to_be_bytes()),
        (Datum::Uuid(bits), _) => out.extend_from_slice(&bits.to_be_bytes()),
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// The count of base-10,000 digits, the weight of the first, the sign, the decimal places, and the digits.
fn write_numeric(text: &str, out: &mut Vec<u8>) {
    let (sign, unsigned) = match text {
        "NaN" => (0xc000, ""),
        "Infinity" => (0xd000, ""),
        "-Infinity" => (0xf000, ""),
        _ => text.strip_prefix('-').map_or((0, text), |unsigned| (0x4000, unsigned)),
    };
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let value = |digits: &[u8]| digits.iter().fold(0, |value, digit| value * 10 + u16::from(digit - b'0'));
    let head = [(before + after) as u16, (before as u16).wrapping_sub(1), sign, fraction.len() as u16];
    let whole = whole.as_bytes().rchunks(4).rev().map(value);
    let fraction =
        fraction.as_bytes().chunks(4).map(|digits| value(digits) * 10u16.pow(4 - digits.len() as u32));
    head.into_iter().chain(whole).chain(fraction).for_each(|word| out.extend_from_slice(&word.to_be_bytes()));
}

#[inline]
fn write_escaped(datum: Datum, slot: &Slot, out: &mut Vec<u8>) -> Result<(), Reason> {
    if matches!(datum, Datum::Null) {
        out.put(copy_text::NULL);
        return Ok(());
    }
    let start = out.len();
    write_plain(datum, &slot.ty, slot.reading, out)?;
    copy_text::escape_tail(out, start);
    Ok(())
}

/// The text that the server reads as `datum`, whatever its settings.
fn write_plain(datum: Datum, ty: &PgType, reading: Reading, out: &mut Vec<u8>) -> Result<(), Reason> {
    let clock = |micros: i64, out: &mut Vec<u8>| {
        moment::write_time((micros / 1_000_000) as u32, (micros % 1_000_000) as u32 * 1000, out);
    };
    match datum {
        Datum::Null => out.put("NULL"),
        Datum::Text(text) | Datum::Numeric(text) => out.put(text),
        Datum::Int(int) => Value::Int(int).write_text(out),
        Datum::Float(float) => Value::Float(float).write_text(out),
        Datum::Bool(flag) => out.push(if flag { b't' } else { b'f' }),
        Datum::Date(i32::MAX) | Datum::Timestamp(i64::MAX) => out.put("infinity"),
        Datum::Date(i32::MIN) | Datum::Timestamp(i64::MIN) => out.put("-infinity"),
        Datum::Date(days) => calendar::write(days.into(), out, |_| {}),
        Datum::Time(micros) => clock(micros, out),
        Datum::Timestamp(micros) => calendar::write(micros.div_euclid(MICROS_A_DAY), out, |out| {
            out.push(b' ');
            clock(micros.rem_euclid(MICROS_A_DAY), out);
            out.put("+00");
        }),
        Datum::Uuid(bits) => out.put(&format!("{bits:032x}")),
        Datum::List(list) => {
            if let PgType::Array { item, delimiter } = ty {
                write_array(list, item, *delimiter, reading, out)?;
            }
        }
    }
    Ok(())
}

fn write_array(
    list: &str,
    ty: &PgType,
    delimiter: u8,
    reading: Reading,
    out: &mut Vec<u8>,
) -> Result<(), Reason> {
    let (mut scratch, mut outcome) = (String::new(), Ok(()));
    let lists_are_items = matches!(ty, PgType::Json | PgType::Jsonb | PgType::Array { .. });
    let mut write_item = |item: Value, out: &mut Vec<u8>| match item {
        Value::List(inner) if !lists_are_items => write_array(inner, ty, delimiter, reading, out),
        _ => match convert(item, ty, reading, &mut scratch) {
            Ok(Datum::Null) => write_plain(Datum::Null, ty, reading, out),
            Ok(datum) => write_quoted(out, |out| write_plain(datum, ty, reading, out)),
            Err(reason) => Err(format!("has an item that {reason}").into()),
        },
    };
    out.push(b'{');
    let start = out.len();
    json::for_each_item(list, |item| {
        if outcome.is_ok() {
            out.extend((out.len() > start).then_some(delimiter));
            outcome = write_item(item, out);
        }
    });
    out.push(b'}');
    outcome
}

fn write_quoted(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Reason>,
) -> Result<(), Reason> {
    out.push(b'"');
    let start = out.len();
    write(out)?;
    if memchr::memchr2(b'"', b'\\', &out[start..]).is_some() {
        for byte in out.split_off(start) {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            out.push(byte);
        }
    }
    out.push(b'"');
    Ok(())
}
