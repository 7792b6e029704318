//! How the solution of a differential equation is judged.
