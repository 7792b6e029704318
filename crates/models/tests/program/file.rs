//! The model file.

use std::fs;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::{NamedTempFile, TempPath};
use tritonia::formats::load_weights;
use tritonia::nn::{Linear, Module};
use tritonia::{DType, Input, Program, Result, Rng, Tensor, Window, grad};

use crate::cases;
use crate::support::{Own, assert_close, assert_says, samples, saved_and_loaded, traced, values};

const KEY: &str = "tritonia.program";

fn saved() -> Result<TempPath> {
    let path = NamedTempFile::with_suffix("model.safetensors")?.into_temp_path();
    Own::new(0, 0.5)?.traced()?.save(&path).map(|()| path)
}

/// Loads a model file whose document has been edited.
fn edited(change: impl FnOnce(&str) -> String) -> Result<Program> {
    let path = saved()?;
    let bytes = fs::read(&path)?;
    let (_, header) = SafeTensors::read_metadata(&bytes).expect("a header");
    let document = change(&header.metadata().as_ref().expect("metadata")[KEY]);
    let tensors = SafeTensors::deserialize(&bytes).expect("tensors").tensors();
    let metadata = Some([(KEY.into(), document)].into());
    fs::write(&path, safetensors::serialize(tensors, metadata).expect("bytes"))?;
    Program::load(path)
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
    let mut program = edited(|_| include_str!("version_1.json").into())?;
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
        traced(input, |x| (0..times).fold(x.clone(), |x, _| x.max_pool(&window)))
    };
    let y = saved_and_loaded(&halved(60)?)?
        .run(&[Tensor::arange(40, DType::F32).reshape([1, 1, 40])])?;
    assert_eq!(values(&y[0]), [39.0]);
    assert_says(saved_and_loaded(&halved(110)?), &["nests more than 100 deep"]);
    Ok(())
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let newer = edited(|_| r#"{"version": 7, "written_by": "Tritonia 9.1.0", "other": []}"#.into());
    assert_says(newer, &["model.safetensors", "version 7, from Tritonia 9.1.0", "up to version 2"]);
}

#[test]
fn a_cut_file_says_where_it_ends() -> Result<()> {
    let path = saved()?;
    let bytes = fs::read(&path)?;
    for length in (0..bytes.len()).step_by(37).chain([5, bytes.len() - 1]) {
        fs::write(&path, &bytes[..length])?;
        assert_says(Program::load(&path), &["model.safetensors", "cut", &format!(" {length}")]);
    }
    Ok(())
}

#[test]
fn a_wrong_document_names_the_place() {
    for (from, to, phrases) in [
        ("\"tanh\"", "\"swirl\"", ["unknown variant `swirl`", "column"]),
        ("\"tanh\"", "\"not\"", ["node ", "needs bool"]),
        ("{\"name\":\"centre\"", "{\"name\":\"middle\"", ["tensor `middle`", "lacks"]),
        ("{\"free\":\"batch\"}", "{\"free\":\"rows\"}", ["formula 0", "`rows`"]),
        ("\"results\":[", "\"results\":[9999", ["results", "no earlier node 9999"]),
    ] {
        assert_says(edited(|document| document.replace(from, to)), &phrases);
    }
}

#[test]
fn weights_of_half_precision_are_widened() -> Result<()> {
    let file = NamedTempFile::new()?;
    let view = |dtype, shape, bytes| TensorView::new(dtype, shape, bytes).expect("a tensor");
    let tensors = [
        ("weight", view(Dtype::F16, vec![1, 2], &[0x00, 0x3e, 0x00, 0xc0])),
        ("bias", view(Dtype::BF16, vec![1], &[0x20, 0x40])),
        ("steps", view(Dtype::I32, vec![], &[7, 0, 0, 0])),
    ];
    fs::write(&file, safetensors::serialize(tensors, None).expect("bytes"))?;
    let mut layer = Linear::new(2, 1, DType::F64, &mut Rng::new(0))?;
    load_weights(&mut layer, &file)?;
    assert_eq!(values(&layer.flat_parameters()?), [1.5, -2.0, 2.5]);
    Ok(())
}

#[test]
fn transforms_may_follow_each_other_but_not_nest_past_the_limit() -> Result<()> {
    fn nested(depth: usize, x: &Tensor) -> Result<Tensor> {
        if depth == 0 { Ok(x.sin()) } else { grad(x, |x| Ok(nested(depth - 1, x)?.sum())) }
    }
    let chained = |depth, times| {
        Program::trace_with(&(), &[Input::new("x", [2], DType::F64)], |(), x, _| {
            Ok(vec![(0..times).try_fold(x[0].clone(), |x, _| nested(depth, &x))?])
        })
    };
    saved_and_loaded(&chained(16, 30)?)?;
    assert_says(saved_and_loaded(&chained(17, 1)?), &["nest more than 16 deep"]);
    Ok(())
}

#[test]
fn formulas_that_would_multiply_out_without_end_are_refused() {
    for start in ["{\"add\": [0, {\"formula\": 0}]}", "{\"add\": [1, {\"formula\": 0}]}"] {
        let square =
            |n| format!(", {{\"multiply\": [{{\"formula\": {n}}}, {{\"formula\": {n}}}]}}");
        let formulas = String::from(start) + &(1..60).map(square).collect::<String>();
        let old = "{\"multiply\": [3, {\"formula\": 0}]}";
        let loaded = edited(|_| include_str!("version_1.json").replace(old, &formulas));
        assert_says(loaded, &["formula ", "more than", "fewer free axes"]);
    }
}

#[test]
fn weights_load_into_a_struct_by_path() -> Result<()> {
    let path = saved()?;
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
    let path = saved()?;
    let dense = |outputs| Linear::new(3, outputs, DType::F64, &mut Rng::new(9));
    let mut part = Part { first: dense(5)? };
    assert_says(load_weights(&mut part, &path), &["no parameter for the tensor `centre`"]);
    assert_eq!(values(part.first.weight()), values(dense(5)?.weight()));
    assert_says(
        load_weights(&mut Part { first: dense(4)? }, &path),
        &["`first.weight`", "[5, 3]", "[4, 3]"],
    );
    assert_says(load_weights(&mut dense(5)?, &path), &["no tensor for the parameter `weight`"]);
    Ok(())
}
