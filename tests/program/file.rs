//! The model file.

use std::fs;
use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use tritonia::formats::load_weights;
use tritonia::nn::{Linear, Module};
use tritonia::{DType, Input, Program, Result, Rng, Tensor, Window};

use crate::cases;
use crate::support::{Own, assert_close, assert_fails, samples, saved_and_loaded, values};

const KEY: &str = "tritonia.program";

fn saved(folder: &Path) -> Result<PathBuf> {
    let path = folder.join("model.safetensors");
    Own::new(0, 0.5)?.traced()?.save(&path).map(|()| path)
}

/// Writes the tensors of a model file again, with its document edited.
fn edit(path: &Path, change: impl FnOnce(&str) -> String) -> Result<()> {
    let bytes = fs::read(path)?;
    let (_, header) = SafeTensors::read_metadata(&bytes).expect("a header");
    let document = change(&header.metadata().as_ref().expect("metadata")[KEY]);
    let tensors = SafeTensors::deserialize(&bytes).expect("tensors").tensors();
    Ok(fs::write(
        path,
        safetensors::serialize(tensors, Some([(KEY.into(), document)].into())).expect("bytes"),
    )?)
}

#[test]
fn every_operation_survives_at_every_size() -> Result<()> {
    for case in cases::all() {
        let program = saved_and_loaded(&case.program()?)?;
        let x = &case.samples()[2];
        assert_close(&program.run(x)?, &case.expected(x)?, 1e-5, &case.name);
    }
    Ok(())
}

#[test]
fn a_loaded_model_saves_to_the_same_bytes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [first, second] = ["first", "second"].map(|name| folder.path().join(name));
    let mut program = Own::new(0, 0.5)?.traced()?.name_outputs(["energy"])?;
    program.metadata_mut().insert("unit".into(), "\"eV\"/Å".into());
    saved_and_loaded(&program)?.save(&first)?;
    let loaded = Program::load(&first)?;
    loaded.save(&second)?;
    assert_eq!((loaded.inputs(), loaded.outputs()), (program.inputs(), program.outputs()));
    assert_eq!(loaded.metadata(), program.metadata());
    assert_eq!(fs::read(first)?, fs::read(second)?);
    Ok(())
}

#[test]
fn a_document_of_version_one_keeps_its_meaning() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path())?;
    edit(&path, |_| include_str!("version_1.json").into())?;
    let mut program = Program::load(path)?;
    program.set_parameter("centre", &Tensor::vector(&[1.0, 2.0, 3.0]))?;
    let y = program.run(&[Tensor::matrix(&[[2.0, 2.0, 2.0], [3.0, 3.0, 3.0]])])?;
    assert_eq!(values(&y[0]), [2.0, 0.0, -2.0, 4.0, 2.0, 0.0]);
    Ok(())
}

#[test]
fn deeply_nested_lengths_load_or_are_refused_when_saving() -> Result<()> {
    let halved = |times: usize| {
        let input = Input::new("x", [1, 1, 9], DType::F32).free(2, "cells");
        let window = Window::new(3).stride(2).padding(1);
        Program::trace_with(&(), &[input], |(), x, _| {
            Ok(vec![(0..times).fold(x[0].clone(), |x, _| x.max_pool(&window))])
        })
    };
    let y = saved_and_loaded(&halved(60)?)?
        .run(&[Tensor::arange(40, DType::F32).reshape([1, 1, 40])])?;
    assert_eq!(values(&y[0]), [39.0]);
    assert_fails(saved_and_loaded(&halved(110)?), &["nests more than 100 deep"]);
    Ok(())
}

#[test]
fn a_newer_version_is_refused_by_name() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path())?;
    edit(&path, |_| r#"{"version": 7, "written_by": "Tritonia 9.1.0", "other": []}"#.into())?;
    assert_fails(
        Program::load(path),
        &["model.safetensors", "version 7, from Tritonia 9.1.0", "up to version 1"],
    );
    Ok(())
}

#[test]
fn a_cut_file_says_where_it_ends() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path())?;
    let bytes = fs::read(&path)?;
    for length in (0..bytes.len()).step_by(37).chain([5, bytes.len() - 1]) {
        fs::write(&path, &bytes[..length])?;
        assert_fails(Program::load(&path), &["model.safetensors", "cut", &format!(" {length}")]);
    }
    Ok(())
}

#[test]
fn a_wrong_document_names_the_place() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (from, to, phrases) in [
        ("\"tanh\"", "\"swirl\"", ["unknown variant `swirl`", "column"]),
        ("\"tanh\"", "\"not\"", ["node ", "needs bool"]),
        ("{\"name\":\"centre\"", "{\"name\":\"middle\"", ["tensor `middle`", "lacks"]),
        ("{\"free\":\"batch\"}", "{\"free\":\"rows\"}", ["formula 0", "`rows`"]),
        ("\"results\":[", "\"results\":[9999", ["results", "no earlier node 9999"]),
    ] {
        let path = saved(folder.path())?;
        edit(&path, |document| document.replace(from, to))?;
        assert_fails(Program::load(path), &phrases);
    }
    Ok(())
}

#[test]
fn a_changed_digit_never_panics() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, rng) = (folder.path().join("model"), &mut Rng::new(2));
    let mut refused = 0;
    for case in cases::all().iter().step_by(2) {
        case.program()?.save(&path)?;
        let (bytes, x) = (fs::read(&path)?, &case.samples()[0]);
        let digits: Vec<_> = (8..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
        for _ in 0..10 {
            let mut changed = bytes.clone();
            changed[digits[rng.below(digits.len())]] = b'0' + rng.below(10) as u8;
            fs::write(&path, changed)?;
            refused +=
                usize::from(Program::load(&path).and_then(|program| program.run(x)).is_err());
        }
    }
    assert!(refused > 100, "only {refused} were refused");
    Ok(())
}

#[test]
fn weights_load_into_a_struct_by_path() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path())?;
    let mut model = Own::new(1, 0.5)?;
    load_weights(&mut model, &path)?;
    let [found, expected] =
        [model.traced()?, Program::load(&path)?].map(|program| program.run(&[samples(3)]));
    assert_close(&found?, &expected?, 0.0, "the output");
    Ok(())
}

#[test]
fn weights_that_do_not_fit_change_nothing() -> Result<()> {
    #[derive(Module)]
    struct Part {
        first: Linear,
    }
    let folder = tempfile::tempdir()?;
    let path = saved(folder.path())?;
    let dense = |outputs| Linear::new(3, outputs, DType::F64, &mut Rng::new(9));
    let mut part = Part { first: dense(5)? };
    assert_fails(load_weights(&mut part, &path), &["no parameter for the tensor `centre`"]);
    assert_eq!(values(part.first.weight()), values(dense(5)?.weight()));
    assert_fails(
        load_weights(&mut Part { first: dense(4)? }, &path),
        &["`first.weight`", "[5, 3]", "[4, 3]"],
    );
    assert_fails(load_weights(&mut dense(5)?, &path), &["no tensor for the parameter `weight`"]);
    Ok(())
}
