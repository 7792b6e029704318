//! The derive macro, parameters by path, freezing, the flat vector and gradients.

use std::collections::BTreeMap;

use tritonia::nn::{self, *};
use tritonia::{DType, Result, Rng, Tensor};

use crate::{assert_close, assert_says, values};

#[derive(Clone, Module)]
#[expect(clippy::large_enum_variant, reason = "the derive must take plain fields")]
enum Choice {
    Nothing,
    Pair(Param, Param),
}

#[derive(Clone, Module)]
struct Everything<T> {
    r#in: T,
    list: Vec<Option<Box<Param>>>,
    array: [Choice; 2],
    map: BTreeMap<String, Param>,
    width: usize,
    #[module(skip)]
    skipped: Param,
}

fn number(value: f64) -> Tensor {
    Tensor::vector(&[value])
}

fn everything() -> Everything<Param> {
    Everything {
        r#in: Param::new(Tensor::matrix(&[[1.0, 2.0]])),
        list: vec![None, Some(Box::new(Param::new(number(3.0))))],
        array: [
            Choice::Nothing,
            Choice::Pair(Param::buffer(number(-1.0)), Param::new(number(4.0))),
        ],
        map: [("index".into(), Param::constant(Tensor::vector(&[7i64])))].into(),
        width: 1,
        skipped: Param::new(number(-2.0)),
    }
}

#[test]
fn parameters_are_known_by_path() -> Result<()> {
    let (mut module, mut paths) = (everything(), Vec::new());
    module.visit(&mut |path, _| paths.push(path.to_owned()));
    assert_eq!(paths, ["in", "list.1", "array.1.0", "array.1.1", "map.index"]);
    module.set_parameter("list.1", &Tensor::vector(&[9f32]))?;
    assert_eq!(module.parameter("list.1")?.to_vec::<f64>()?, [9.0]);
    assert_says(module.set_parameter("in", &number(0.0)), &["`in`", "[1, 2]", "[1]"]);
    assert_says(module.parameter("list.0"), &["`list.0`", "list.1"]);
    module.set_dtype(DType::F32)?;
    assert_eq!(module.parameter("array.1.0")?.dtype(), DType::F32);
    assert_eq!(module.parameter("map.index")?.dtype(), DType::I64);
    assert_eq!(module.skipped.value().dtype(), DType::F64);
    Ok(())
}

#[test]
fn the_flat_vector_holds_what_is_trainable() -> Result<()> {
    let mut module = everything();
    assert_eq!(values(&module.flat_parameters()?), [1.0, 2.0, 3.0, 4.0]);
    module.freeze("list")?;
    module.set_flat_parameters(&Tensor::vector(&[5.0, 6.0, 7.0]))?;
    assert_says(module.set_flat_parameters(&number(1.0)), &["[3]", "[1]"]);
    module.unfreeze("")?;
    assert_eq!(values(&module.flat_parameters()?), [5.0, 6.0, 3.0, 7.0]);
    assert_eq!(module.parameter("in")?.shape(), [1, 2]);
    assert_says(module.freeze("lis"), &["`lis`"]);
    Ok(())
}

#[test]
fn clones_and_frozen_parameters_keep_their_gradients_apart() -> Result<()> {
    let mut params = vec![Param::new(number(3.0)); 3];
    params.freeze("1")?;
    let teacher = params.clone();
    let (_, gradients) = nn::gradients(&params, &mut Context::inference(), |p, _| {
        Ok((p[0].value() * p[1].value() + p[2].value() * 5 + teacher[0].value()).sum())
    })?;
    let by_path: Vec<_> =
        gradients.iter().map(|(path, gradient)| (path, values(gradient)[0])).collect();
    assert_eq!(by_path, [("0", 3.0), ("2", 5.0)]);
    assert!(gradients.get("1").is_none());
    Ok(())
}

#[test]
fn gradients_add_across_batches() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (layer, x) = (Linear::new(3, 2, DType::F64, rng)?, rng.normal([6, 3], DType::F64));
    let on = |x: &Tensor| -> Result<Gradients> {
        let loss = |layer: &Linear, cx: &mut Context| Ok(layer.forward(x, cx)?.square().mean());
        Ok(nn::gradients(&layer, &mut Context::inference(), loss)?.1)
    };
    let mut sum = on(&x.slice(0, ..3))?;
    sum += on(&x.slice(0, 3..))?;
    assert_close("mean", &(sum * 0.5).flat()?, &on(&x)?.flat()?, 1e-14);
    Ok(())
}
