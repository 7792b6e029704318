//! Fused loops, elementary functions and reductions, against one element at a time.

mod accuracy;
mod fused;
mod reduce;
mod reference;
mod support;
