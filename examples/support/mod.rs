//! The command line, the report and the baseline that the examples share.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use serde_json::{Map, Value};
use tritonia::metric::{Metric, Rmse};
use tritonia::{Error, Result, Tensor};

/// An example of Tritonia. docs/examples.md describes them all.
#[derive(Parser)]
pub struct Run {
    /// The data set's own folder, for an example that reads data
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to write metrics.json
    #[arg(long, value_name = "DIR", default_value = concat!("runs/", env!("CARGO_CRATE_NAME")))]
    out: PathBuf,
}

impl Run {
    /// Reads `--data` and `--out`.
    pub fn from_command_line() -> Self {
        Self::parse()
    }

    /// The path of a file of the data set.
    #[allow(dead_code, reason = "some examples make their own data")]
    pub fn data(&self, file: &str) -> Result<PathBuf> {
        let missing =
            || Error::new(format_args!("give `--data DIR`, the folder that holds {file}"));
        Ok(self.data.as_ref().ok_or_else(missing)?.join(file))
    }

    /// Prints these numbers, and writes them to `metrics.json`.
    pub fn report(&self, metrics: &[(&str, f64)]) -> Result<()> {
        let mut object = Map::new();
        for &(name, value) in metrics {
            println!("{name:<28} {value:.6}");
            object.insert(name.into(), value.into());
        }
        let path = self.out.join("metrics.json");
        fs::create_dir_all(&self.out)
            .and_then(|()| fs::write(&path, format!("{:#}\n", Value::Object(object))))
            .map_err(|error| Error::from(error).within(path.display()))
    }
}

/// The error on the `test` targets of always answering the mean of the `training` targets.
#[allow(dead_code, reason = "some examples have another baseline")]
pub fn rmse_of_mean(training: &Tensor, test: &Tensor) -> Result<f64> {
    Rmse.measure(&training.mean_over(0).broadcast_to(test.dims()), test)
}
