//! What a trained model knows of its inputs.

mod columns;
mod further;
mod lining_up;
mod masks;
mod screening;
mod settings;

use crate::folder::Folder;

const MODEL: &str = "run/model.safetensors";

/// Names no columns.
const JOB: &str = r#"dtype = "f64"
[data]
inputs = { file = "x.csv", scaling = "standard" }
targets = { file = "y.csv", scaling = "standard" }
[model]
layers = [{ kind = "linear", outputs = 6, activation = "tanh" }, { kind = "linear", outputs = 1 }]
[train]
epochs = 3
metrics = "mae"
[optimiser]
learning_rate = 0.02
"#;

/// 40 pressures from 1 to 2 and temperatures from 300 to 400.
fn states() -> Vec<(f64, f64)> {
    (0..40).map(|n| (1.0 + f64::from(n) / 39.0, 300.0 + f64::from(n * 7 % 40) / 0.39)).collect()
}

fn table(header: &str, row: impl Fn(f64, f64) -> String) -> String {
    states().into_iter().fold(format!("{header}\n"), |text, (p, t)| text + &row(p, t) + "\n")
}

/// With `job.toml` and its tables, and inputs with their columns `swapped` and in `pascal`.
fn with_tables() -> Folder {
    let folder = Folder::with_job(JOB);
    folder.write("x.csv", table("p [bar],T [K]", |p, t| format!("{p},{t}")));
    folder.write("swapped.csv", table("T [K],p [bar]", |p, t| format!("{t},{p}")));
    folder.write("pascal.csv", table("p [Pa],T [K]", |p, t| format!("{},{t}", p * 1e5)));
    folder.write("y.csv", table("rate [1/s]", |p, t| (500.0 + p * t).to_string()));
    folder
}

/// The same, with the job trained into `run`.
fn trained() -> Folder {
    let folder = with_tables();
    folder.train("run", "");
    folder
}

/// A file that release 0.1.0 stored.
fn stored(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/stored/version_1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
