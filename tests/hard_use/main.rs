//! Jobs, equations and models that are damaged, or past the limits of `docs/limits.md`.

mod equations;
#[allow(dead_code)]
#[path = "../cli/folder.rs"]
mod folder;
#[path = "../fuzz/mod.rs"]
mod fuzz;
mod jobs;
mod memory;
mod output;
