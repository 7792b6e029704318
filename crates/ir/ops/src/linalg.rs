//! Solvers and decompositions of matrices.

/// Works on the last axes, of each matrix of a batch. A matrix that is not finite gives NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linalg {
    /// `a [n, n]` and `b [n, k]` give the `x` of `a x = b`.
    Solve,
    /// The same for three diagonals and a right side, all `[n]`. Row `i` is
    /// `lower[i] x[i - 1] + diagonal[i] x[i] + upper[i] x[i + 1]`.
    Tridiagonal,
    /// Outputs: the determinant, its sign, and the logarithm of its size.
    Determinant,
    /// The lower factor of a symmetric matrix.
    Cholesky,
    /// Of a symmetric matrix. Outputs: rising eigenvalues, and eigenvectors of any sign as columns.
    Eigh,
    /// Outputs: `u [m, k]`, falling `s [k]` and `v [n, k]`, with `k = min(m, n)`.
    Svd,
    /// Of `[m, n]` with `m >= n`. Outputs: `q [m, n]` and `r [n, n]`.
    Qr,
    /// The first half of `Solve`, as f64 `[n + FACTOR_ROWS, n]`. It cannot fail. Made by the compiler.
    Factor,
    /// The second half, from those factors and `b`. Made by the compiler.
    Substitute {
        /// Whether to solve with the transpose of the matrix that was factored.
        transposed: bool,
    },
}

impl Linalg {
    /// The rows that [`Linalg::Factor`] keeps below its triangles.
    pub const FACTOR_ROWS: usize = 4;

    /// How many of the last axes of each operand make one item of the batch.
    pub fn item_rank(self) -> usize {
        if self == Self::Tridiagonal { 1 } else { 2 }
    }

    /// The error for a matrix that it cannot take, in every back end.
    pub fn refusal(self) -> &'static str {
        match self {
            Self::Cholesky => "cholesky: a matrix is not positive definite, to working precision",
            Self::Tridiagonal => "solve_tridiagonal: a matrix is singular, to working precision",
            Self::Eigh => "eigh: the eigenvalues do not converge",
            Self::Svd => "svd: the singular values do not converge",
            _ => "solve: a matrix is singular, to working precision",
        }
    }
}
