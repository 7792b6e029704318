//! The commands and their flags. The comments here are the text of `--help`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

/// Neural networks for the physical sciences: fast on CPUs, with derivatives of any order.
#[derive(Parser)]
#[command(name = "tritonia", version, after_help = "Start with:\n  tritonia demo")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to compute on [default: TRITONIA_THREADS, or the cores that this job may use]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// What computes: cpu, cuda, or xla for the plug-in TRITONIA_PJRT_PLUGIN [default: TRITONIA_DEVICE, or cpu]
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    pub device: Option<tritonia_core::Device>,
    /// Train alone, although mpirun or srun has started several processes
    #[arg(long, global = true, display_order = 101)]
    pub no_mpi: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Solve Burgers' equation with a physics-informed network. Needs no files
    #[command(after_help = "Example:\n  tritonia demo --out burgers")]
    Demo(Demo),
    /// Run a job file: train a model, solve differential equations, or design an input
    #[command(
        after_help = "Examples:\n  tritonia train job.toml --out run --set train.epochs=5\n  \
                            tritonia train job.toml --out run --set train.epochs=9 --resume\n\n\
                            Exit status: 0 if the result can be used, 1 for an error, 2 for a wrong flag,\n\
                            3 if the run was interrupted, 4 if it diverged, 5 if it is unconverged"
    )]
    Train(Train),
    /// Run a model on data
    #[command(after_help = "Example:\n  tritonia predict run/model.safetensors x.npy -o y.csv")]
    Predict(Predict),
    /// Pick the frames of a trajectory that a potential is least sure of, for labelling
    #[command(
        after_help = "Example:\n  tritonia select run/model.safetensors md.xyz -n 20 -o next.xyz"
    )]
    Select(Select),
    /// Differentiate a model by its input: the gradient of sum(W * model(x))
    #[command(after_help = "Examples:\n  tritonia grad net.onnx x.npy -o gradient.npy\n  \
                            tritonia grad net.onnx x.npy --along v.npy -o hessian_times_v.npy")]
    Grad(Grad),
    /// Write a model or a data file in another format
    #[command(after_help = "Examples:\n  tritonia convert run/model.safetensors net.onnx\n  \
                            tritonia convert CHGCAR density.npy")]
    Convert(Convert),
    /// Describe a model or a data file
    #[command(after_help = "Example:\n  tritonia inspect frames.xyz --json")]
    Inspect(Inspect),
}

#[derive(Args)]
pub struct Demo {
    /// Folder for the results
    #[arg(long, value_name = "DIR", default_value = "runs/demo")]
    pub out: PathBuf,
    /// Seed of the first weights and of the points
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Train {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    pub job: PathBuf,
    /// Folder for the results [default: runs/JOB]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Set a key as if the job file did. May be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Go on from the folder's checkpoint, or start afresh if the folder holds no run
    #[arg(long)]
    pub resume: bool,
    /// Replace an earlier run, once this one has ended well
    #[arg(long, conflicts_with = "resume")]
    pub overwrite: bool,
    /// Read the job and its data, print the model's shapes and sizes, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Predict {
    /// A model file: ours, ONNX or athena's
    pub model: PathBuf,
    /// One data file for each input of the model, in the order that `inspect` lists. One is enough
    /// if all inputs are columns or arrays of it
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// File for the first output: .npy, .csv, .tsv or .nc. Repeat it for further outputs. A potential
    /// also writes .xyz, and a PDE .vtu
    #[arg(short, long, value_name = "OUT.npy", required = true)]
    pub out: Vec<PathBuf>,
    /// Start each row of a table with its cell of this column of the input
    #[arg(long, value_name = "COLUMN")]
    pub id: Option<String>,
    /// For a model that predicts the next time step: take N steps, and feed it its own predictions
    #[arg(long, value_name = "N")]
    pub steps: Option<NonZero<usize>>,
    /// The time step of the input at which those begin, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0, requires = "steps")]
    pub start: usize,
    /// For the model of a PDE: evaluate this, such as "-k*T_x", instead of the fields. Repeat it
    /// for further columns
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub expression: Vec<String>,
    /// For the model of a PDE: predict on an even grid instead of an input, with so many points along
    /// each variable, as in 101 or 201,51. An input may also be a .msh or .stl mesh
    #[arg(long, value_name = "COUNTS", value_delimiter = ',')]
    pub grid: Vec<usize>,
    /// Give a variable one value on a grid or a mesh, as in t=0.5
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub at: Vec<(String, f64)>,
    /// Write a PDE's table with the coordinates and a column `inside`, as for a grid
    #[arg(long)]
    pub coordinates: bool,
    #[command(flatten)]
    pub feeding: Feeding,
}

#[derive(Args)]
pub struct Select {
    /// The model file of a potential
    pub model: PathBuf,
    /// Extended XYZ files
    #[arg(value_name = "TRAJECTORY.xyz", required = true)]
    pub inputs: Vec<PathBuf>,
    /// File for the frames, the most uncertain first
    #[arg(short, long, value_name = "OUT.xyz", value_parser = xyz_file)]
    pub out: PathBuf,
    /// How many frames to pick
    #[arg(short = 'n', long, value_name = "N", default_value = "10")]
    pub count: NonZero<usize>,
    /// Pick at most one frame of each N in a row, since neighbouring frames teach the same
    #[arg(long, value_name = "N", default_value = "1")]
    pub one_in: NonZero<usize>,
}

#[derive(Args)]
pub struct Grad {
    /// A model file: ours, ONNX or athena's
    pub model: PathBuf,
    /// One data file for each input of the model. The first is x
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// File for the gradient g: .npy, .csv or .tsv
    #[arg(short, long, value_name = "OUT.npy")]
    pub out: PathBuf,
    /// Weights in the shape of the output [default: ones]
    #[arg(long, value_name = "W")]
    pub upstream: Option<PathBuf>,
    /// Replace g with the gradient of sum(V * g). Each use adds an order
    #[arg(long, value_name = "V")]
    pub along: Vec<PathBuf>,
    /// The output to differentiate [default: the first]
    #[arg(long, value_name = "NAME")]
    pub of: Option<String>,
    /// The input to differentiate by [default: the first]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
    #[command(flatten)]
    pub feeding: Feeding,
}

#[derive(Args)]
pub struct Convert {
    /// A model or a data file
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// .safetensors, .onnx or .mlir (StableHLO) for a model; .npy, .csv, .tsv or .nc for data
    pub out: PathBuf,
    /// For .mlir: the length of a free axis, such as batch=8. May be repeated
    #[arg(long, value_name = "AXIS=N", value_parser = named_length)]
    pub length: Vec<(String, usize)>,
    #[command(flatten)]
    pub picks: Picks,
}

#[derive(Args)]
pub struct Inspect {
    /// A model or a data file
    pub file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub layout: Layout,
}

#[derive(Args)]
pub struct Feeding {
    /// Run this many samples at a time, to save memory. The model must treat samples apart
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub batch_size: Option<u32>,
    #[command(flatten)]
    pub picks: Picks,
}

#[derive(Args)]
#[command(next_help_heading = "Reading data")]
pub struct Picks {
    /// A variable of a NetCDF, HDF5 or MATLAB file, or several as in u,v. Or an array of an .npz, or a
    /// column or key of an XYZ file. Repeat it for further inputs
    #[arg(long, value_name = "NAME")]
    pub array: Vec<String>,
    /// Columns of a table, by name or by number from 1. Repeat it for further inputs
    #[arg(long, value_name = "A,B")]
    pub columns: Vec<String>,
    #[command(flatten)]
    pub layout: Layout,
}

#[derive(Args)]
#[command(next_help_heading = "Reading data")]
pub struct Layout {
    /// Whether a table has a header, where the file cannot show it
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    pub header: Option<bool>,
    /// Whether a table's decimal mark is the comma, where the file cannot show it
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    pub decimal_comma: Option<bool>,
}

fn assignment(text: &str) -> Result<(String, f64), &'static str> {
    let pair = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)));
    pair.ok_or("write a variable and a number, as in t=0.5")
}

fn xyz_file(name: &str) -> Result<PathBuf, &'static str> {
    let is_xyz = [".xyz", ".extxyz"].iter().any(|ending| name.to_lowercase().ends_with(ending));
    is_xyz.then(|| name.into()).ok_or("the name must end in .xyz or .extxyz")
}

fn named_length(text: &str) -> Result<(String, usize), &'static str> {
    let (name, length) = text.rsplit_once('=').ok_or("it needs the form AXIS=N")?;
    let length: NonZero<u32> = length.trim().parse().map_err(|_| "N must be a count from 1")?;
    Ok((name.trim().into(), length.get() as usize))
}
