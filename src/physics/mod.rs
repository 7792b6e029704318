//! Models and solvers for physical problems.
