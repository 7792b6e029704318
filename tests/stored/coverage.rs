//! Every operation, choice and field that a model file can hold is in a fixture.
//!
//! The reader tells what there is: given a name that it does not know, it lists those that it does.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tritonia::Program;

use crate::operations::MODELS;
use crate::support::{Stored, fixture};

const UNKNOWN: &str = "?";

/// Each key and each string: its JSON pointer, and whether it is the key that the pointer ends in.
fn words(value: &Value, pointer: &str, found: &mut Vec<(String, bool)>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                found.push((format!("{pointer}/{key}"), true));
                words(field, &format!("{pointer}/{key}"), found);
            }
        }
        Value::Array(items) => {
            (0..).zip(items).for_each(|(n, item)| words(item, &format!("{pointer}/{n}"), found));
        }
        Value::String(_) => found.push((pointer.into(), false)),
        _ => {}
    }
}

/// Puts an unknown word in this place, and gives the one that was there.
fn replace(document: &mut Value, pointer: &str, is_key: bool) -> String {
    if !is_key {
        let word = std::mem::replace(document.pointer_mut(pointer).unwrap(), UNKNOWN.into());
        return word.as_str().unwrap().into();
    }
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let fields = document.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    let field = fields.remove(key).unwrap();
    fields.insert(UNKNOWN.into(), field);
    key.into()
}

#[test]
fn the_fixtures_use_every_name_that_the_reader_knows() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (mut used, mut seen) = (BTreeMap::<Vec<String>, BTreeSet<String>>::new(), BTreeSet::new());
    for name in MODELS {
        let (stored, mut places) =
            (Stored::read(fixture(&format!("{name}.safetensors"))), Vec::new());
        words(&stored.document, "", &mut places);
        for (pointer, is_key) in places.into_iter().filter(|(at, _)| !at.starts_with("/outputs/")) {
            let mut changed = stored.clone();
            let word = replace(&mut changed.document, &pointer, is_key);
            if !seen.insert((pointer.replace(char::is_numeric, ""), word.clone())) {
                continue;
            }
            changed.write(&file);
            let message =
                Program::load(&file).err().map(|error| error.to_string()).unwrap_or_default();
            if let Some((_, known)) = message.split_once(&format!("`{UNKNOWN}`, expected")) {
                let known = known.split('`').skip(1).step_by(2).map(String::from).collect();
                used.entry(known).or_default().insert(word);
            }
        }
    }
    for list in ["matmul", "tanh", "floor_divide", "frozen", "onnx", "dilation"] {
        assert!(used.keys().any(|known| known.contains(&list.into())), "nothing listed `{list}`");
    }
    // The version is read on its own, before any list of fields could name it.
    used.values_mut().for_each(|names| names.extend(["version".into()]));
    let unused =
        used.iter().flat_map(|(known, used)| known.iter().filter(|name| !used.contains(*name)));
    assert_eq!(
        unused.collect::<Vec<_>>(),
        [""; 0],
        "these need a new format version, with fixtures"
    );
}
