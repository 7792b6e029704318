//! Padding, pooling, placing and indexing, against naive loops on seeded random shapes.

#[path = "../harness/mod.rs"]
mod harness;
mod indexing;
mod pad;
mod place;
mod pool;
#[path = "../scalars/mod.rs"]
mod scalars;
mod support;
