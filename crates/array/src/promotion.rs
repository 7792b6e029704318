//! NumPy's type promotion, and arrays from numbers and nested lists.
//!
//! A host's plain number is weak: it has a kind but no precision, and so leaves float32 as it is.

use tritonia_core::internal::{bytes, current, from_bytes, is_tracing, lengths};
use tritonia_core::{DType, Dim, Result, Tensor, bail, ensure};

use crate::argument::Argument;

/// Each can stand for the values of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Bool,
    Integer,
    Float,
}

impl Kind {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            DType::I64 => Self::Integer,
            _ => Self::Float,
        }
    }

    fn default_type(self) -> DType {
        match self {
            Self::Bool => DType::Bool,
            Self::Integer => DType::I64,
            Self::Float => DType::F64,
        }
    }
}

fn promoted(a: DType, b: DType) -> DType {
    match (a, b) {
        (DType::Bool, other) | (other, DType::Bool) => other,
        _ if a == b => a,
        _ => DType::F64,
    }
}

/// The type in which to combine `arguments`, which is of the kind `least` or above.
pub(crate) fn common_type<'a>(
    arguments: impl IntoIterator<Item = &'a Argument>,
    least: Kind,
) -> Result<DType> {
    let (mut strong, mut weak) = (DType::Bool, least);
    for argument in arguments {
        match argument {
            Argument::Flag(_) => {}
            Argument::Integer(_) => weak = weak.max(Kind::Integer),
            Argument::Float(_) => weak = Kind::Float,
            Argument::Array(array) => strong = promoted(strong, array.dtype()),
            Argument::List(items) if items.is_empty() => strong = DType::F64,
            Argument::List(items) => strong = promoted(strong, common_type(items, Kind::Bool)?),
            other => bail!(Argument: "expected an array or a number, not {other}"),
        }
    }
    Ok(if Kind::of(strong) >= weak { strong } else { weak.default_type() })
}

/// A plain number becomes an input of the recording if `as_input`, and otherwise a constant.
pub(crate) fn to_tensor(argument: &Argument, dtype: DType, as_input: bool) -> Result<Tensor> {
    let constant = |value| Tensor::full([0usize; 0], value, dtype);
    Ok(match argument {
        Argument::Array(array) => array.cast(dtype),
        Argument::Float(number) if !as_input => constant(*number),
        Argument::Flag(flag) if !as_input => constant((*flag).into()),
        Argument::Integer(number) if !as_input => match number.known().map(i32::try_from) {
            Some(Ok(small)) => constant(small.into()),
            _ => Tensor::from_dim(number, dtype),
        },
        Argument::List(items) if is_tracing() && !can_be_packed(argument, dtype) => {
            let parts: Result<Vec<_>> =
                items.iter().map(|item| to_tensor(item, dtype, as_input)).collect();
            stacked(&parts?)?
        }
        _ => {
            let mut packed = Vec::new();
            let shape = pack(argument, dtype, &mut packed)?;
            from_bytes(dtype, &shape, &packed)?
        }
    })
}

/// Whether all its elements can be read while recording.
fn can_be_packed(argument: &Argument, dtype: DType) -> bool {
    match argument {
        Argument::Integer(number) => number.known().is_some(),
        Argument::Array(array) => !array.is_traced() && array.dtype() == dtype,
        Argument::List(items) => items.iter().all(|item| can_be_packed(item, dtype)),
        _ => true,
    }
}

fn stacked(parts: &[Tensor]) -> Result<Tensor> {
    let shape = |part| lengths(part).collect::<Vec<_>>();
    parts.windows(2).try_for_each(|pair| ensure_even(&shape(&pair[0]), &shape(&pair[1])))?;
    Ok(Tensor::stack(parts, 0))
}

fn ensure_even(a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a == b, Shape: "the items of a list must have one shape, not {a:?} and {b:?}");
    Ok(())
}

/// Appends the bytes of the elements, and gives their shape.
fn pack(argument: &Argument, dtype: DType, packed: &mut Vec<u8>) -> Result<Vec<usize>> {
    let (float, integer) = match argument {
        Argument::Flag(flag) => (f64::from(*flag), i64::from(*flag)),
        Argument::Integer(number) => (current(number) as f64, current(number)),
        Argument::Float(number) => {
            let fits = dtype != DType::I64 || number.abs() < i64::MAX as f64;
            ensure!(fits, "{number:?} does not fit in an integer of 64 bits");
            (*number, *number as i64)
        }
        Argument::Array(array) => {
            packed.extend(bytes(&array.cast(dtype))?);
            return Ok(lengths(array).collect());
        }
        Argument::List(items) => {
            let mut shapes = items.iter().map(|item| pack(item, dtype, packed));
            let first = shapes.next().transpose()?.unwrap_or_default();
            shapes.try_for_each(|shape| ensure_even(&first, &shape?))?;
            return Ok([&[items.len()], &first[..]].concat());
        }
        other => bail!(Argument: "expected an array or a number, not {other}"),
    };
    match dtype {
        DType::Bool => packed.push((float != 0.0).into()),
        DType::I64 => packed.extend(integer.to_ne_bytes()),
        DType::F32 => packed.extend((float as f32).to_ne_bytes()),
        _ => packed.extend(float.to_ne_bytes()),
    }
    Ok(Vec::new())
}

/// The shape that all of `shapes` broadcast to.
pub(crate) fn joint_shape(shapes: impl IntoIterator<Item = Vec<Dim>>) -> Vec<Dim> {
    // Nothing uses these masks, so they cost only their recording.
    let masks = shapes.into_iter().map(|shape| Tensor::zeros(shape, DType::Bool));
    masks.reduce(|a, b| a | b).map(|joint| joint.dims()).unwrap_or_default()
}
