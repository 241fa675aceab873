//! Hashes of one field or several.

use sha2::Digest;

use super::{Step, Transform};
use crate::expr::Need;
use crate::settings::{Located, OneOrMany, Section, choice};
use crate::value::kernel::{Operand, Outcome, Term, by_row};
use crate::value::{TextOut, Type, Value};

pub const HASH: Transform = Transform {
    name: "hash",
    description: "Gives a hash of fields, in lower-case hex. What is hashed is their text forms with `||` between \
        them, in the byte order of the fields' names. Null counts as `<NIL>`, and a missing field as `<MISSING>`.",
    examples: &[
        ("algorithm: md5, fields: [id]", r#"{"id": 1}"#, r#""c4ca4238a0b923820dcc509a6f75849b""#),
        ("", r#""abc""#, r#""ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad""#),
    ],
    read,
};

#[derive(Clone, Copy, PartialEq)]
enum Algorithm {
    Sha256,
    Sha512,
    Md5,
}

choice!(Algorithm, "hash algorithm", {"sha256" => Sha256, "sha512" => Sha512, "md5" => Md5});

fn read(params: &mut Section) -> Option<Step> {
    let chosen = params.get("algorithm", "`sha256` (default), `sha512`, or `md5`, which FIPS mode refuses.");
    let OneOrMany::<Located<String>>(mut fields) =
        params.get_or_default("fields", "The fields to hash. Default: the input.");
    let Located { value: algorithm, span } = chosen.unwrap_or(Located::nowhere(Algorithm::Sha256));
    fields.sort_by(|a, b| a.value.cmp(&b.value));
    let reads = fields.clone();
    let step = Step::new(move |input, scope| {
        let terms: Vec<_> = fields.iter().map(|field| scope.field(field, Need::Required)).collect();
        let terms = if terms.is_empty() { vec![input] } else { terms };
        match algorithm {
            Algorithm::Sha256 => hash::<sha2::Sha256>(terms),
            Algorithm::Sha512 => hash::<sha2::Sha512>(terms),
            Algorithm::Md5 => hash::<md5::Md5>(terms),
        }
    });
    let outside_fips = (algorithm == Algorithm::Md5).then_some(Located { value: "md5", span });
    Some(Step { input_optional: !reads.is_empty(), reads, hides: true, outside_fips, ..step })
}

fn hash<D: Digest + 'static>(terms: Vec<Term>) -> Term {
    let (mut message, mut hex) = (Vec::new(), String::new());
    by_row(terms, Type::Text, move |fields, row, results| {
        results.push(hash_row::<D>(fields, row, &mut message, &mut hex))
    })
}

#[inline(always)]
fn hash_row<'a, D: Digest>(
    fields: &[Operand<'a>],
    row: usize,
    message: &mut Vec<u8>,
    hex: &'a mut String,
) -> Outcome<'a> {
    message.clear();
    for field in fields {
        match field.get(row)? {
            Value::Missing => message.put("<MISSING>"),
            Value::Null => message.put("<NIL>"),
            value => value.write_text(message),
        }
        message.put_ascii(*b"||");
    }
    hex.clear();
    let digest = D::digest(&message[..message.len() - 2]);
    digest.as_chunks().0.iter().for_each(|bytes| hex.put_ascii(hex_digits(*bytes)));
    Ok(Value::Text(hex))
}

/// Arithmetic instead of a table lets the compiler do 16 bytes at once.
#[inline(always)]
fn hex_digits(bytes: [u8; 16]) -> [u8; 32] {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    bytemuck::cast(bytes.map(|byte| [digit(byte >> 4), digit(byte & 15)]))
}
