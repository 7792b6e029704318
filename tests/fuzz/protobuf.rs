//! Changes to the fields of a protobuf message, after which its lengths are right again.

use prost::encoding::{decode_varint, encode_varint};
use tritonia::Rng;

use super::{INTEGERS, pick};

/// A tag, and the bytes of its value without their length.
type Field = (u64, Vec<u8>);

const VARINT: u64 = 0;
const DELIMITED: u64 = 2;
const FLOAT: u64 = 5;

/// Nothing, unless the bytes read as a message.
fn fields(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let tag = decode_varint(&mut bytes).ok().filter(|&tag| tag >= 8)?;
        let length = match tag & 7 {
            VARINT => 1 + bytes.iter().position(|&byte| byte < 128)?,
            DELIMITED => decode_varint(&mut bytes).ok()? as usize,
            FLOAT => 4,
            _ => return None,
        };
        fields.push((tag, bytes.split_off(..length)?.to_vec()));
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

fn encoded(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, value) in fields {
        encode_varint(*tag, &mut bytes);
        if tag & 7 == DELIMITED {
            encode_varint(value.len() as u64, &mut bytes);
        }
        bytes.extend(value);
    }
    bytes
}

/// How many numbers a field holds, at any depth. Those are the changes that get furthest.
fn weight((tag, value): &Field) -> usize {
    match (tag & 7, fields(value)) {
        (DELIMITED, Some(inner)) => inner.iter().map(weight).sum(),
        (DELIMITED, None) => {
            if value.len().is_multiple_of(8) {
                6
            } else {
                1
            }
        }
        _ => 4,
    }
}

/// Changes, drops or repeats one field, at any depth.
pub fn protobuf(message: &[u8], rng: &mut Rng) -> Vec<u8> {
    let Some(mut all) = fields(message) else {
        // A name, or the elements of a tensor.
        let mut bytes = message.to_vec();
        match bytes.as_chunks_mut() {
            (words @ [_, ..], []) => {
                words[rng.below(words.len())] = pick(&INTEGERS, rng).to_le_bytes()
            }
            _ => super::bytes(&mut bytes, rng),
        }
        return bytes;
    };
    let choices = all.iter().enumerate().flat_map(|(at, field)| vec![at; weight(field)]);
    let at = *pick(&Vec::from_iter(choices), rng);
    let (tag, value) = &mut all[at];
    match (rng.below(20), *tag & 7) {
        (0, _) => drop(all.remove(at)),
        (1, _) => all.extend(vec![all[at].clone(); *pick(&[1, 1, 2, 70], rng)]),
        (_, VARINT) => {
            value.clear();
            encode_varint(*pick(&INTEGERS, rng) as u64, value);
        }
        (_, FLOAT) => {
            *value =
                pick(&[0.0, -1.0, 1e-30, 1e30, f32::NAN, f32::INFINITY], rng).to_le_bytes().into()
        }
        _ => *value = protobuf(value, rng),
    }
    encoded(&all)
}
