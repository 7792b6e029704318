//! Changes to bytes, text and JSON that keep enough of their structure to get past the first check.

use std::ops::Range;

use serde_json::Value;
use tritonia::Rng;

pub const INTEGERS: [i64; 20] = [
    0,
    0,
    1,
    1,
    2,
    2,
    3,
    4,
    7,
    -1,
    -1,
    -2,
    65,
    1000,
    1 << 20,
    (1 << 31) - 1,
    1 << 32,
    1 << 62,
    i64::MAX,
    i64::MIN,
];
const REALS: &str = "0.0 -0.0 0.5 1e-30 1e-320 1e30 1e39 1.7e308 -1.7e308 1e999 nan inf -inf 18446744073709551615 \
    99999999999999999999999";
const PIECES: [&str; 22] = [
    "\n", "\r", " ", ",", ";", "\t", "\"", "'", "\\", "-", ".", "#", "=", ":", "(", "[", "]", "{",
    "é", "\u{2028}", "\0", "\"\"",
];

pub fn pick<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[rng.below(items.len())]
}

fn number(rng: &mut Rng) -> String {
    match rng.below(3) {
        0 => pick(&Vec::from_iter(REALS.split(' ')), rng).to_string(),
        _ => pick(&INTEGERS, rng).to_string(),
    }
}

fn repeats(rng: &mut Rng) -> usize {
    *pick(&[2, 2, 3, 70, 3000], rng)
}

/// Cuts, drops or overwrites some bytes, or sets a field of a binary header to an extreme.
pub fn bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.below(bytes.len() + 1);
    let end = (at + 1 + rng.below(8)).min(bytes.len());
    match rng.below(5) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => bytes[at..end].fill(*pick(&[0, 1, 0x7f, 0xff], rng)),
        3 => bytes[at..end].fill(rng.bits() as u8),
        _ => drop(bytes.splice(at..at, pick(&PIECES, rng).bytes())),
    }
}

/// The longest runs of bytes of which `belongs` holds.
fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut start = 0;
    let runs = text.chunk_by(|&a, &b| belongs(a) == belongs(b)).map(|run| {
        start += run.len();
        start - run.len()..start
    });
    runs.filter(|run| belongs(text[run.start])).collect()
}

/// One to three changes to the numbers, words, lines and brackets of a text.
pub fn text(original: impl AsRef<[u8]>, rng: &mut Rng) -> Vec<u8> {
    let mut text = original.as_ref().to_vec();
    for _ in 0..=rng.below(3).min(rng.below(3)) {
        let words = runs(&text, |byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte));
        let lines = runs(&text, |byte| byte != b'\n');
        let is_number = |word: &&Range<usize>| {
            text[word.end - 1].is_ascii_digit() && !text[word.start].is_ascii_alphabetic()
        };
        let numbers: Vec<_> = words.iter().filter(is_number).cloned().collect();
        let counts: Vec<_> =
            numbers.iter().filter(|&word| !text[word.clone()].contains(&b'.')).cloned().collect();
        if counts.is_empty() {
            bytes(&mut text, rng);
            continue;
        }
        let (word, line) = (pick(&words, rng).clone(), pick(&lines, rng).clone());
        let (place, new) = match rng.below(13) {
            0..=3 => (pick(&counts, rng).clone(), number(rng).into()),
            4 | 5 => (pick(&numbers, rng).clone(), number(rng).into()),
            6 => (word, text[pick(&words, rng).clone()].to_vec()),
            7 => (pick(&[word, line], rng).clone(), Vec::new()),
            8 => (line.start..line.start, [&text[line], b"\n"].concat().repeat(repeats(rng))),
            9 => {
                let with_separator = word.start.saturating_sub(1 + rng.below(2))..word.end;
                (word.end..word.end, text[with_separator].repeat(repeats(rng)))
            }
            10 => {
                let ([open, close], depth) =
                    (pick(&[["(", ")"], ["[", "]"], ["{a=", "}"], ["-", ""]], rng), repeats(rng));
                let [open, close] = [open, close].map(|bracket| bracket.repeat(depth).into_bytes());
                (word.clone(), [&open, &text[word], &close].concat())
            }
            11 => (line, text[pick(&lines, rng).clone()].to_vec()),
            _ => {
                bytes(&mut text, rng);
                continue;
            }
        };
        text.splice(place, new);
        // Repeating what has been repeated would exhaust the memory here, not in the reader.
        if text.len() > original.as_ref().len() + 5000 {
            break;
        }
    }
    text
}

fn pointers(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            (0..).zip(items).for_each(|(n, item)| pointers(item, format!("{pointer}/{n}"), found))
        }
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| pointers(field, format!("{pointer}/{key}"), found)),
        _ => {}
    }
    found.push(pointer);
}

/// One or two changes to the values of a document, most of which keep their type.
pub fn json(document: &mut Value, rng: &mut Rng) {
    for _ in 0..=rng.below(2) {
        let mut all = Vec::new();
        pointers(document, String::new(), &mut all);
        let other = document.pointer(pick(&all, rng).as_str()).cloned().unwrap_or_default();
        let Some(value) = document.pointer_mut(pick(&all, rng).as_str()) else { continue };
        match (&mut *value, rng.below(12)) {
            (_, 0) => *value = other,
            (_, 1) if rng.below(3) == 0 => {
                (0..200).for_each(|_| *value = Value::Array(vec![value.take()]))
            }
            (Value::Number(old), 2..=5) if old.is_u64() => {
                *value =
                    old.as_u64().unwrap().saturating_add_signed(*pick(&[-2, -1, 1, 2], rng)).into();
            }
            (Value::Number(old), _) if old.is_f64() => {
                *value = number(rng).parse::<f64>().unwrap().into()
            }
            (Value::Number(_), _) => *value = (*pick(&INTEGERS, rng)).into(),
            (Value::Bool(flag), _) => *flag = !*flag,
            (Value::String(old), _) => *old = String::from_utf8_lossy(&text(&*old, rng)).into(),
            (Value::Array(items), choice) if !items.is_empty() => {
                let (at, second) = (rng.below(items.len()), rng.below(items.len()));
                match choice % 3 {
                    0 => drop(items.remove(at)),
                    1 => items.swap(at, second),
                    _ => items.extend(vec![items[at].clone(); repeats(rng).min(200) - 1]),
                }
            }
            (Value::Object(fields), 2 | 3) if !fields.is_empty() => {
                let key = fields.keys().nth(rng.below(fields.len())).unwrap().clone();
                fields.remove(&key);
            }
            (Value::Object(fields), _) if !fields.is_empty() => {
                let nth = rng.below(fields.len());
                json(fields.values_mut().nth(nth).unwrap(), rng);
            }
            _ => *value = (*pick(&INTEGERS, rng)).into(),
        }
    }
}
