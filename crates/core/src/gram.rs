//! Sums `J'J` over the rows of a Jacobian, wherever those are computed.

use tritonia_cpu::{NormalEquations, Prepared, Refinement, Rows, Slice};

use crate::device::is_on_a_device;
use crate::{DType, Result, Tensor, compile};

/// Row after row of f64s.
#[allow(missing_docs)]
pub enum Tile<'a> {
    Host(&'a [f64]),
    Device(Tensor),
}

impl<'a> Tile<'a> {
    /// Those of a tensor, where this thread's work is done.
    pub fn of(rows: &'a Tensor) -> Result<Self> {
        Ok(if is_on_a_device() { Self::Device(rows.clone()) } else { Self::Host(rows.elements()?) })
    }

    /// The one output of `plan`, if that is for a device.
    pub fn on_device(plan: &Prepared, inputs: &[Slice<'_>]) -> Result<Option<Self>> {
        let outputs = plan.run_on_device(inputs)?.into_iter().flatten().zip(plan.outputs());
        Ok(outputs
            .map(|(own, (dtype, shape))| Self::Device(Tensor::from_storage(dtype, shape, own)))
            .next())
    }

    /// The numbers, on the host.
    pub fn values(&self) -> Result<&[f64]> {
        match self {
            Self::Host(values) => Ok(values),
            Self::Device(rows) => rows.elements(),
        }
    }
}

enum Target<'a> {
    Plain(&'a mut NormalEquations),
    /// With the inverse of its outer factor, once a device needs that.
    Refined(&'a mut Refinement, Option<Tensor>),
}

/// Adds rows to normal equations. A device's are summed there, and the sum is copied at the end.
pub struct Gram<'a> {
    target: Target<'a>,
    sum: Option<Tensor>,
}

impl<'a> Gram<'a> {
    /// For plain normal equations.
    pub fn of(normal: &'a mut NormalEquations) -> Self {
        Self { target: Target::Plain(normal), sum: None }
    }

    /// For refined ones.
    pub fn refining(refinement: &'a mut Refinement) -> Self {
        Self { target: Target::Refined(refinement, None), sum: None }
    }

    /// Adds these `columns` of rows that are `pitch` long, each times its weight. Rows beyond the last
    /// weight do not count.
    pub fn add(
        &mut self,
        tile: Tile,
        pitch: usize,
        columns: &[usize],
        weights: &[f64],
    ) -> Result<()> {
        let (rows, inverse) = match (tile, &mut self.target) {
            (Tile::Host(values), Target::Plain(own)) => {
                return own.add(Rows { values, pitch, columns, weights });
            }
            (Tile::Host(values), Target::Refined(own, _)) => {
                return own.add(Rows { values, pitch, columns, weights });
            }
            (Tile::Device(rows), Target::Plain(_)) => (rows, None),
            (Tile::Device(rows), Target::Refined(_, Some(inverse))) => (rows, Some(&*inverse)),
            (Tile::Device(rows), Target::Refined(own, none)) => {
                (rows, Some(&*none.insert(Tensor::new(&own.inverse()?, [columns.len(); 2])?)))
            }
        };
        let mut weights = weights.to_vec();
        weights.resize(rows.ty.count().size() / pitch, 0.0);
        let weights = Tensor::vector(&weights);
        let columns = Tensor::vector(&Vec::from_iter(columns.iter().map(|&own| own as i64)));
        self.sum = Some(compile(|| {
            let rows =
                rows.reshape([weights.dim(0), rows.count() / weights.dim(0)]).take(1, &columns);
            let weights = weights.unsqueeze(1);
            let rows = weights.equal(0).select(0, rows.cast(DType::F64) * &weights);
            let rows = inverse.map_or(rows.clone(), |inverse| rows.matmul(inverse));
            Ok(self.sum.iter().fold(rows.transpose().matmul(&rows), |own, sum| own + sum))
        })?);
        Ok(())
    }

    /// Must follow the last rows.
    pub fn finish(self) -> Result<()> {
        let Some(sum) = &self.sum else { return Ok(()) };
        match self.target {
            Target::Plain(own) => own.add_square(sum.elements()?),
            Target::Refined(own, _) => own.inner_mut().add_square(sum.elements()?),
        }
        Ok(())
    }
}
