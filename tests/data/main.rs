//! Data files and data sets.

mod binary;
mod support;
