//! The variables that are picked from one file, as one array.

use std::ops::Range;
use std::sync::Arc;

use tritonia_core::{DType, Result, Tensor, ensure, internal};

use super::{Variable, VariableFile};
use crate::files;
use crate::formats::ReadOptions;

/// One variable as it is, or several as the channels on axis 1.
pub struct Stack {
    /// The file that holds them.
    pub file: VariableFile,
    /// At least one.
    pub variables: Vec<Arc<Variable>>,
    /// The name of each channel with its unit, as in `u [m/s]`. None for a variable as it is.
    pub channels: Vec<String>,
    /// That of the whole array.
    pub shape: Vec<usize>,
    pub(super) dtype: DType,
    /// Whether the file is one sample, so that the first axis is not the variables' own.
    is_one_sample: bool,
}

impl Stack {
    /// Picks what `options` names.
    pub fn new(file: VariableFile, options: &ReadOptions) -> Result<Self> {
        let path = file.path.clone();
        files::at(&path, || Self::of(file, options))
    }

    fn of(file: VariableFile, options: &ReadOptions) -> Result<Self> {
        let variables = match (&options.array, &options.arrays[..]) {
            (Some(name), []) => vec![file.variable(name)?],
            (None, []) => vec![file.only_variable()?],
            (_, names) => names.iter().map(|name| file.variable(name)).collect::<Result<_>>()?,
        };
        let is_one_sample = options.is_one_sample;
        let shape_of = |own: &Arc<Variable>| match own.shape() {
            shape if !is_one_sample || own.starts_with_time() && shape.first() == Some(&1) => shape,
            shape => [vec![1], shape].concat(),
        };
        let shapes: Vec<_> = variables.iter().map(shape_of).collect();
        let (mut shape, mut channels) = (shapes[0].clone(), Vec::new());
        let mut dtype = variables[0].dtype();
        if !options.arrays.is_empty() {
            let lowest = (0..shapes.len()).min_by_key(|&at| shapes[at].len()).unwrap_or(0);
            let (plain, plain_shape) = (&variables[lowest], &shapes[lowest]);
            ensure!(
                !plain_shape.is_empty(),
                "`{}` is a single number, which is no channel",
                plain.name
            );
            for (own, own_shape) in variables.iter().zip(&shapes) {
                let levels = levels((own, own_shape), (plain, plain_shape))?;
                channels.extend((0..levels.unwrap_or(1)).map(|at| own.label(levels.map(|_| at))));
                if own.dtype() != dtype {
                    dtype = DType::F64;
                }
            }
            shape = [&[plain_shape[0], channels.len()], &plain_shape[1..]].concat();
        }
        let dtype = options.dtype.unwrap_or(dtype);
        Ok(Self { file, variables, channels, shape, dtype, is_one_sample })
    }

    /// The length of the first axis, or 1 without any.
    pub(super) fn len(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// Writes these positions of the first axis to `out`, which has just their size.
    pub(super) fn read_into(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (width, mut offset) = (out.len() / rows.len().max(1), 0);
        for variable in self.variables.iter().filter(|_| width > 0) {
            let own = if self.is_one_sample { variable.rows() } else { rows.clone() };
            let size = variable.shape().iter().skip(1).product::<usize>() * self.dtype.size();
            // One sample has all of a variable in one place.
            let stride = if self.is_one_sample { size } else { width };
            for piece in variable.pieces(own.clone()) {
                let values =
                    files::at(&self.file.path, || variable.piece(piece.clone(), self.dtype))?;
                let bytes = internal::bytes(&values)?;
                for (row, bytes) in
                    piece.clone().zip(bytes.chunks((bytes.len() / piece.len()).max(1)))
                {
                    out[offset + (row - own.start) * stride..][..bytes.len()]
                        .copy_from_slice(bytes);
                }
            }
            offset += if self.is_one_sample { size * own.len() } else { size };
        }
        Ok(())
    }

    /// All its values. One sample has no axis for the samples.
    pub fn values(&self) -> Result<Tensor> {
        let shape = &self.shape[usize::from(self.is_one_sample)..];
        let bytes = shape.iter().product::<usize>() * self.dtype.size();
        files::at(&self.file.path, || files::check_size(bytes as f64))?;
        internal::filled(self.dtype, shape, |out| self.read_into(0..self.len(), out))
    }

    /// The variable with the fewest axes, which are those of the stack but for the channels.
    pub fn plainest(&self) -> &Variable {
        self.variables.iter().min_by_key(|own| own.axes.len()).unwrap_or(&self.variables[0])
    }
}

/// The length of the axis after the first that a variable has beyond the `plain` one, such as the
/// levels of a profile beside a value at the surface. Each level is a channel.
fn levels(
    (own, shape): (&Variable, &[usize]),
    (plain, plain_shape): (&Variable, &[usize]),
) -> Result<Option<usize>> {
    let levels = (shape.len() == plain_shape.len() + 1).then(|| shape[1]);
    let is_alike = |a: Option<&String>, b: Option<&String>| match (a, b) {
        (Some(a), Some(b)) => a == b || a.is_empty() || b.is_empty(),
        _ => true,
    };
    // Staggered grids name their axes apart, so only an axis that stands elsewhere is a fault.
    let is_swapped = levels.is_none()
        && (own.axes.iter().zip(&plain.axes))
            .any(|(a, b)| !is_alike(Some(a), Some(b)) && plain.axes.contains(a));
    let has_other_start = shape.len() == own.axes.len()
        && !is_alike(own.axes.first(), plain.axes.first())
        && own.starts_with_time() != plain.starts_with_time();
    let described = |own: &Variable| match own.axes.iter().all(String::is_empty) {
        true => format!("`{}` is {:?}", own.name, own.shape()),
        false => format!("`{}` is {:?} over {}", own.name, own.shape(), own.axes.join(", ")),
    };
    ensure!(
        shape[0] == plain_shape[0]
            && shape[1 + usize::from(levels.is_some())..] == plain_shape[1..]
            && !is_swapped
            && !has_other_start,
        Shape: "{}, but {}: they cannot be channels of one array",
        described(own),
        described(plain)
    );
    Ok(levels)
}
