//! Steps with solvers of matrices and of implicit equations.

use tritonia_core::{
    DType, Iteration, Result, Tensor, fixed_point, linalg, linear_solve, while_loop,
};

use super::Generator;
use crate::random_graphs::labelled::Labelled;

impl Generator {
    /// With a matrix for each row, or one for all.
    pub(super) fn matrices(&mut self, x: Labelled) -> Result<Labelled> {
        let (Labelled { tensor: x, axes }, size) = self.with_features(x);
        let shared = self.parameter(&[size, size], 0.5 / size as f64);
        let apart = Tensor::eye(size, DType::F64) * (Tensor::arange(size, DType::F64) * 2 + 2);
        let own = &shared * x.sin().unsqueeze(-1) + &apart;
        let tensor = match self.choices.below(if size <= 8 { 8 } else { 3 }) {
            0 => linalg::solve(&(shared + apart), &x.unsqueeze(-1))?.squeeze(-1),
            1 => linalg::solve_tridiagonal(&x.sin(), &(x.cos() + 4), &shared.at(0, 0), &x)?,
            2 => {
                self.has_kinks = true;
                x.sort(-1)
            }
            3 => linalg::solve(&own, &x.unsqueeze(-1))?.squeeze(-1),
            4 => {
                linalg::cholesky(&own)?.sum_over(-1) * linalg::log_det(&own)?.1.unsqueeze(-1).sin()
            }
            5 => linalg::eigh(&own).map(|(w, v)| w.sin() + v.sum_over(-1))?,
            6 => linalg::svd(&own).map(|(u, s, vt)| s.sin() + (u + vt).sum_over(-1))?,
            _ => linalg::qr(&own).map(|(q, r)| (q + r.sin()).sum_over(-1))?,
        };
        Ok(Labelled { tensor, axes })
    }

    pub(super) fn iteration(&mut self, x: Labelled) -> Result<Labelled> {
        let (Labelled { tensor: x, axes }, size) = self.with_features(x);
        let weights = self.parameter(&[size, size], 0.05 / size as f64);
        let options = Iteration::new().tolerance(1e-14);
        let tensor = match self.choices.below(3) {
            0 => fixed_point(&x, options, |y| Ok((y.matmul(&weights) + &x).cos()))?,
            1 => linear_solve(&x.cos(), options, |v| Ok(v + v.matmul(&weights) * x.sin()))?,
            _ => {
                let first = (x.clone(), Tensor::zeros([1], DType::I64));
                let step =
                    |(y, count): &(Tensor, Tensor)| Ok((y.matmul(&weights).cos() * y, count + 1));
                while_loop(self.pick(&[5, 36]), &first, |(_, count)| Ok(count.less(3)), step)?.0
            }
        };
        Ok(Labelled { tensor, axes })
    }
}
