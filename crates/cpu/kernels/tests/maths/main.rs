//! Fused loops, elementary functions, reductions and transforms, against one element at a time.

mod accuracy;
mod fourier;
mod fused;
#[path = "../harness/mod.rs"]
mod harness;
mod reduce;
mod reference;
#[path = "../scalars/mod.rs"]
mod scalars;
mod support;
