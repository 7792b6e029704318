//! Padding, pooling, placing and indexing, against naive loops on seeded random shapes.

mod harness;
mod indexing;
mod pad;
mod place;
mod pool;
