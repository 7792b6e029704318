//! Files of each format version, which every later release must open and reproduce.
//!
//! Never change or write again what lies in a `version_` folder. A new version gets a folder of its own.

mod coverage;
mod damage;
#[allow(dead_code)]
#[path = "../cli/folder.rs"]
mod folder;
#[path = "../fuzz/mod.rs"]
mod fuzz;
mod operations;
mod runs;
mod support;
