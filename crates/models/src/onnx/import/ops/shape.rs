//! Operators that read shapes, make tensors, or give elements another arrangement.

use tritonia_core::internal::current;
use tritonia_core::{DType, Dim, Error, Result, Tensor, bail, ensure};

use crate::limits::check_shape;
use crate::onnx::import::interpreter::Rule::{One, Special};
use crate::onnx::import::interpreter::lengths::fix;
use crate::onnx::import::interpreter::{
    Attribute, Call, Interpreter, OnnxNode, OperatorTable, Value, distinct_axes, from_start,
};
use crate::onnx::import::tensor::dtype;

pub(super) const OPERATORS: OperatorTable = &[
    ("Concat", One(concat)),
    ("Constant", Special(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("DepthToSpace", One(depth_to_space)),
    ("Expand", One(expand)),
    ("EyeLike", One(eye_like)),
    ("Flatten", One(flatten)),
    ("Identity", Special(|n, _| Ok(vec![n.value(0)?.clone()]))),
    ("Range", One(range)),
    ("Reshape", One(reshape)),
    ("Shape", Special(shape)),
    ("Size", Special(|n, _| Ok(vec![Value::from_lengths(vec![Dim::product(&dims(n)?)], vec![])?]))),
    ("SpaceToDepth", One(space_to_depth)),
    ("Squeeze", One(squeeze)),
    ("Tile", One(tile)),
    ("Transpose", One(transpose)),
    ("Trilu", One(triangle)),
    ("Unsqueeze", One(unsqueeze)),
];

fn constant(n: &Call, _: &mut Interpreter) -> Result<Vec<Value>> {
    let tensor = match n.attributes.first().map(|(_, value)| value) {
        Some(Attribute::Tensor(tensor)) => tensor.clone(),
        Some(&Attribute::Int(value)) => Tensor::new(&[value], [])?,
        Some(&Attribute::Float(value)) => Tensor::new(&[value], [])?,
        Some(Attribute::Ints(values)) => Tensor::vector(values),
        Some(Attribute::Floats(values)) => Tensor::vector(values),
        _ => return n.refuse("a constant that holds no numbers"),
    };
    Ok(vec![Value::constant(tensor)])
}

/// Those of the first input, without recording it if it is a constant.
fn dims(n: &Call) -> Result<Vec<Dim>> {
    Ok(match n.value(0)? {
        Value::Tensor(tensor) => tensor.dims(),
        Value::Constant(tensor) => tensor.shape().into_iter().map(Dim::from).collect(),
        Value::Lengths(_, shape) => shape.iter().map(Dim::from).collect(),
    })
}

fn shape(n: &Call, _: &mut Interpreter) -> Result<Vec<Value>> {
    let dims = dims(n)?;
    let rank = dims.len() as i64;
    let position = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (position(n.int_or("start", 0)?), position(n.int_or("end", rank)?));
    let part = dims.get(start..end).unwrap_or_default();
    Ok(vec![Value::from_lengths(part.to_vec(), vec![part.len()])?])
}

fn constant_of_shape(n: &Call) -> Result<Tensor> {
    let Some(value) = n.tensor("value")? else {
        return Ok(Tensor::zeros(n.shape(0)?, DType::F32));
    };
    let literal = Value::Constant(match value.dtype() {
        DType::I64 => Tensor::new(&value.to_vec::<i64>()?, [])?,
        dtype => Tensor::scalar(value.item()?, dtype),
    });
    Ok(literal.tensor().broadcast_to(n.shape(0)?))
}

fn range(n: &Call) -> Result<Tensor> {
    let (start, delta) = (n.input(0)?, n.input(2)?);
    let step: f64 = n.single(2)?;
    ensure!(step != 0.0, "the step must not be 0");
    let count = if start.dtype().is_float() {
        // Rounded as the graph's own type would, so that 0.3 / 0.1 does not gain a step.
        let round = |x: f64| if start.dtype() == DType::F32 { f64::from(x as f32) } else { x };
        let steps = round(round(n.single::<f64>(1)? - n.single::<f64>(0)?) / step);
        Dim::from(steps.ceil() as i64)
    } else {
        let ([first], [limit]) = (&*n.lengths(0)?, &*n.lengths(1)?) else {
            bail!("the start and the limit must be one number each");
        };
        (first - limit) / n.single::<i64>(2)? * -1
    };
    Ok(Tensor::arange(count.max(0), start.dtype()) * delta + start)
}

/// How far right of the diagonal each place of the last two axes lies.
fn diagonals(x: &Tensor) -> Tensor {
    Tensor::arange(x.dim(-1), DType::I64) - Tensor::arange(x.dim(-2), DType::I64).unsqueeze(1)
}

fn eye_like(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let dtype = n.int("dtype")?.map_or(Ok(x.dtype()), |&code| dtype(code))?;
    Ok(diagonals(&x).equal(n.int_or("k", 0)?).cast(dtype))
}

fn triangle(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let (own, k) =
        (diagonals(&x), n.optional(1).unwrap_or_else(|| Tensor::from_dim(0, DType::I64)));
    let kept = if n.int_or("upper", 1)? != 0 { own.greater_equal(k) } else { own.less_equal(k) };
    Ok(kept.select(x, 0))
}

fn concat(n: &Call) -> Result<Tensor> {
    let parts = n.all_inputs()?;
    Ok(Tensor::concat(
        &parts,
        from_start(*n.required("axis", OnnxNode::int)?, parts[0].rank())? as isize,
    ))
}

fn reshape(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let (own, copies) = (x.dims(), !n.flag("allowzero")?);
    let mut shape = n.list("shape", 1)?.ok_or_else(|| Error::new("the shape is missing"))?;
    check_shape(&shape)?;
    for (axis, length) in shape.iter_mut().enumerate().filter(|(_, n)| current(n) <= 0) {
        match own.get(axis) {
            Some(own) if copies && length.is(0) => *length = own.clone(),
            _ if current(length) < 0 => *length = fix(length).into(),
            _ => {}
        }
    }
    Ok(x.reshape(shape))
}

fn flatten(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let axis = match n.int_or("axis", 1)? {
        axis if axis == x.rank() as i64 => x.rank(),
        axis => from_start(axis, x.rank())?,
    };
    let dims = x.dims();
    Ok(x.reshape([Dim::product(&dims[..axis]), Dim::product(&dims[axis..])]))
}

fn squeeze(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let single = || (0..x.rank()).filter(|&axis| x.dim(axis as isize).get() == 1).collect();
    let mut axes = n.axes(1, x.rank())?.filter(|axes| !axes.is_empty()).unwrap_or_else(single);
    axes.sort_unstable();
    Ok(axes.iter().rfold(x, |x, &axis| x.squeeze(axis as isize)))
}

fn unsqueeze(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let axes = n.list("axes", 1)?.ok_or_else(|| Error::new("the axes are missing"))?;
    let mut axes = distinct_axes(&axes.iter().map(fix).collect::<Vec<_>>(), x.rank() + axes.len())?;
    axes.sort_unstable();
    Ok(axes.iter().fold(x, |x, &axis| x.unsqueeze(axis as isize)))
}

fn transpose(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    let order = n.ints("perm")?.map_or_else(|| (0..x.rank() as i64).rev().collect(), <[_]>::to_vec);
    Ok(x.permute(order.into_iter().map(|axis| axis as isize)))
}

fn expand(n: &Call) -> Result<Tensor> {
    let x = n.input(0)?;
    // Broadcasting goes both ways. The compiler drops the mask, which is constant.
    Ok(Tensor::ones(n.shape(1)?, DType::Bool).select(&x, &x))
}

fn tile(n: &Call) -> Result<Tensor> {
    let (x, repeats) = (n.input(0)?, n.lengths(1)?);
    ensure!(repeats.len() == x.rank(), "{repeats:?} repeats do not fit the shape {:?}", x.dims());
    let repeated = |x: Tensor, (axis, count): (usize, &Dim)| {
        let (mut copies, mut joined) = (x.dims(), x.dims());
        copies.insert(axis, count.clone());
        joined[axis] = &joined[axis] * count;
        x.unsqueeze(axis as isize).broadcast_to(copies).reshape(joined)
    };
    Ok(repeats.iter().enumerate().filter(|(_, count)| !count.is(1)).fold(x, repeated))
}

/// The image, its four lengths, the side of a block, and whether channels vary fastest in depth.
fn blocks(n: &Call) -> Result<(Tensor, [Dim; 4], Dim, bool)> {
    let (x, side) = (n.input(0)?, *n.required("blocksize", OnnxNode::int)?);
    ensure!(side > 0, "the block size must be positive, not {side}");
    let Ok(dims) = x.dims().try_into() else { bail!("needs four axes, not {:?}", x.dims()) };
    match n.text_or("mode", "DCR")? {
        mode @ ("DCR" | "CRD") => Ok((x, dims, side.into(), mode == "DCR")),
        other => n.refuse(format!("the mode `{other}`")),
    }
}

fn depth_to_space(n: &Call) -> Result<Tensor> {
    let (x, [batch, depth, height, width], side, channels_last) = blocks(n)?;
    let channels = depth / (&side * &side);
    let spread = match channels_last {
        true => x
            .reshape([&batch, &side, &side, &channels, &height, &width])
            .permute([0, 3, 4, 1, 5, 2]),
        false => x
            .reshape([&batch, &channels, &side, &side, &height, &width])
            .permute([0, 1, 4, 2, 5, 3]),
    };
    Ok(spread.reshape([batch, channels, height * &side, width * &side]))
}

fn space_to_depth(n: &Call) -> Result<Tensor> {
    let (x, [batch, channels, height, width], side, channels_last) = blocks(n)?;
    let (height, width) = (height / &side, width / &side);
    let order = if channels_last { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let stacked = x.reshape([&batch, &channels, &height, &side, &width, &side]).permute(order);
    Ok(stacked.reshape([batch, channels * &side * &side, height, width]))
}
