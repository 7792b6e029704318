//! Fuzzes model files and checkpoints.

use std::path::Path;

use serde_json::Value;
use tritonia::{Program, Rng};

use crate::fuzz::{self, pick};
use crate::runs::{RUNS, copy_run};
use crate::support::{Stored, fixture};

/// Changes the values, the shape or the presence of one tensor.
fn damage_tensor(file: &mut Stored, rng: &mut Rng) {
    let names: Vec<_> = file.tensors.keys().cloned().collect();
    let (name, other) = (pick(&names, rng), file.tensors[pick(&names, rng)].clone());
    let (_, shape, bytes) = file.tensors.get_mut(name).unwrap();
    match rng.below(6) {
        0 => drop(file.tensors.remove(name)),
        1 => drop(file.tensors.insert(name.clone(), other)),
        2 => (*shape, *bytes) = (vec![0], Vec::new()),
        _ if bytes.len() < 8 => shape.push(1),
        _ => {
            let floats =
                [f64::NAN, f64::INFINITY, -1.0, 0.0, 3.0, 1e15, f64::MAX].map(f64::to_le_bytes);
            let integers = [-1, 1, 5, i64::MIN, i64::MAX].map(i64::to_le_bytes);
            let slot = rng.below(bytes.len() / 8);
            bytes.as_chunks_mut().0[slot] = *pick(&[&floats[..], &integers].concat(), rng);
        }
    }
}

#[test]
fn a_mutated_graph_is_refused_or_runs() {
    let [whole, imported, products, solvers] =
        crate::operations::MODELS.map(|name| Stored::read(fixture(&format!("{name}.safetensors"))));
    fuzz::cases(600, |rng, folder| {
        let mut file = match rng.below(10) {
            0 => &imported,
            1 => &products,
            2 => &solvers,
            _ => &whole,
        }
        .clone();
        if let Some(graph) = file.document.pointer_mut("/body/graph") {
            one_result(graph, rng);
            file.document["outputs"] = serde_json::json!(["result"]);
        }
        match rng.below(12) {
            0 if !file.tensors.is_empty() => damage_tensor(&mut file, rng),
            1 | 2 => fuzz::json(&mut file.document, rng),
            _ => match file.document.pointer_mut("/body/graph/nodes").and_then(Value::as_array_mut)
            {
                // The last nodes are those that the result is about.
                Some(nodes) => {
                    let from_end = rng.below(3).min(rng.below(6));
                    fuzz::json(nodes.iter_mut().nth_back(from_end).unwrap(), rng);
                }
                None => fuzz::json(&mut file.document, rng),
            },
        }
        file.write(folder.join("model"));
        Program::load(folder.join("model"))
            .and_then(|program| fuzz::exercise(&program, folder))
            .is_ok()
    });
}

/// Keeps one result and the nodes that it needs, so that a change is likely to reach it.
fn one_result(graph: &mut Value, rng: &mut Rng) {
    let node = |value: &Value| value.get(0).unwrap_or(value).as_u64().unwrap() as usize;
    let result = pick(graph["results"].as_array().unwrap(), rng).clone();
    graph["nodes"].as_array_mut().unwrap().truncate(node(&result) + 1);
    let nodes = graph["nodes"].as_array_mut().unwrap();
    let mut needed = std::collections::BTreeSet::from([node(&result)]);
    for (number, own) in nodes.iter_mut().enumerate().rev() {
        if needed.contains(&number) {
            needed.extend(own["of"].as_array().into_iter().flatten().map(node));
        } else if number > 20 {
            *own = serde_json::json!({"op": {"input": "x"}});
        }
    }
    (graph["results"], graph["updates"]) = (serde_json::json!([result]), serde_json::json!([]));
}

fn edit(path: &Path, change: impl FnOnce(&mut Stored)) {
    let mut file = Stored::read(path);
    change(&mut file);
    file.write(path);
}

#[test]
fn mutated_metadata_is_refused_or_predicts() {
    fuzz::cases(40, |rng, folder| {
        let &(version, name, inputs) = pick(&[0, 8, 9, 10, 14, 18].map(|run| RUNS[run]), rng);
        copy_run(version, name, folder);
        edit(&folder.join("stored/model.safetensors"), |file| {
            let mut entries = file.document["metadata"].as_object_mut().unwrap().iter_mut();
            let (_, text) = entries.find(|(key, _)| key.starts_with("tritonia.")).unwrap();
            let mut notes = serde_json::from_str(text.as_str().unwrap()).unwrap();
            fuzz::json(&mut notes, rng);
            *text = notes.to_string().into();
        });
        let expression = if name == "pde" { "--expression flux*end" } else { "" };
        fuzz::command(
            &format!("predict stored/model.safetensors {inputs} -o y.npy {expression}"),
            folder,
        )
    });
}

#[test]
fn a_mutated_checkpoint_is_refused_or_resumed() {
    fuzz::cases(30, |rng, folder| {
        let &(version, name, _) = pick(&RUNS, rng);
        copy_run(version, name, folder);
        edit(&folder.join("run/checkpoint.safetensors"), |file| match rng.below(6) {
            0 => fuzz::json(&mut file.document, rng),
            _ => damage_tensor(file, rng),
        });
        fuzz::command(&format!("train {name}.toml --out run --resume"), folder)
    });
}
