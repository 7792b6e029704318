//! Differential equations, solved by physics-informed networks.
//!
//! A [`Problem`] states variables, fields, equations and [`Condition`]s, with the mathematics as
//! text. A [`Solver`] trains a network on it, and gives a [`Solution`] and a [`Verdict`].
//!
//! ```
//! use tritonia::Tensor;
//! use tritonia::physics::pde::{Architecture, Condition, Problem, Solver};
//!
//! let problem = Problem::new()
//!     .variable("x", 0.0, 1.0)
//!     .field("u")
//!     .equation("u_xx + pi^2 * sin(pi*x) = 0")
//!     .condition(Condition::on(["x_min", "x_max"]).equation("u = 0"));
//! let mut solver = Solver::new(&problem, &Architecture::automatic())?;
//! let (solution, _) = solver.solve()?;
//! assert!(solver.verdict().is_some_and(|verdict| verdict.error_estimate() < 1e-6));
//! let slope = solution.evaluate(["u_x"], &Tensor::matrix(&[[0.0]]))?;
//! assert!((slope.item()? - std::f64::consts::PI).abs() < 1e-4);
//! # Ok::<(), tritonia::Error>(())
//! ```

mod adaptive;
mod architecture;
mod collocation;
mod condition;
mod domain;
mod expression;
mod geometry;
mod identity;
mod loss;
mod network;
mod problem;
mod resume;
mod run;
mod sampling;
mod scales;
mod setup;
mod smoothness;
mod solution;
mod solver;
mod statistics;
mod system;
mod text;
mod verdict;

pub use architecture::Architecture;
pub use condition::Condition;
pub use domain::{Cloud, Shape};
pub use expression::Table;
pub use problem::{Field, Problem, Unknown};
pub use solution::{Region, Solution};
pub use solver::Solver;
pub use text::Text;
pub use verdict::Verdict;
