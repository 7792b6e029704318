//! Programs, and the files that hold them: our own, ONNX and athena's. Not public API.

// The name by which `#[derive(Module)]` finds its trait.
extern crate tritonia_learn as tritonia;

mod athena;
mod limits;
mod load;
mod model_file;
mod onnx;
pub mod program;
mod save;
mod weights;

pub use athena::load_athena_with_state;
pub use load::{ModelOrData, model_or_data};
pub use onnx::import::ModuleGraphs;
pub use program::Program;
pub use save::{names_onnx, names_stablehlo};
pub use tritonia_learn::input::Input;
pub use weights::{load_weights, set_weights};
