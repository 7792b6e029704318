//! Data files and data sets.

mod binary;
mod damage;
mod grids;
mod published;
mod sets;
mod support;
mod tables;
mod xyz;
