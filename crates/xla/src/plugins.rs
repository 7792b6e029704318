//! Finds a plug-in, and what it needs beside it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use libloading::Library;
use tritonia_ir::environment::variable;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::{Error, ErrorKind, Result, bail, ensure};

use crate::pjrt::Client;

const PLUGIN_VARIABLE: &str = "TRITONIA_PJRT_PLUGIN";
/// Where launchers tell a process its rank on its node: Open MPI, MPICH and Intel MPI, MVAPICH,
/// Cray's PALS, and Slurm.
const RANK_VARIABLES: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];
/// Within a folder of Python's packages.
const CUDA_PLUGIN: &str = "jax_plugins/xla_cuda13/xla_cuda_plugin.so";
const CUDA_TOOLKIT: &str = "nvidia/cu13";
/// The plug-in asks for these by name, and so gets the copies that are loaded already.
const CUDA_LIBRARIES: [&str; 10] = [
    "cu13/lib/libcudart.so.13",
    "cu13/lib/libnvJitLink.so.13",
    "cu13/lib/libnvrtc.so.13",
    "cu13/lib/libcublasLt.so.13",
    "cu13/lib/libcublas.so.13",
    "cu13/lib/libcupti.so.13",
    "cu13/lib/libcusparse.so.12",
    "cu13/lib/libcusolver.so.12",
    "cu13/lib/libcufft.so.12",
    "cudnn/lib/libcudnn.so.9",
];

static PACKAGES: PerProcess<Mutex<Option<Vec<PathBuf>>>> = PerProcess::new();

/// Names the folders of Python's packages, for a process that is Python.
pub fn search_for_plugins_in(folders: Vec<PathBuf>) {
    *PACKAGES.lock() = Some(folders);
}

fn rank_on_node() -> usize {
    RANK_VARIABLES.into_iter().find_map(|name| variable(name)?.parse().ok()).unwrap_or(0)
}

/// The plug-in that the environment names, and a client of it.
pub fn named() -> Result<(PathBuf, Client)> {
    let Some(path) = variable(PLUGIN_VARIABLE) else {
        bail!("the device `xla` needs a PJRT plug-in: set {PLUGIN_VARIABLE} to its library")
    };
    // A bare name would be looked for among the system's libraries.
    let path = std::path::absolute(path)?;
    ensure!(path.is_file(), NotFound: "{PLUGIN_VARIABLE} is {}, which is no file", path.display());
    let client = Client::open(&path, &[], &[], rank_on_node());
    Ok((path.clone(), client.map_err(|error| error.within(path.display()))?))
}

/// NVIDIA's plug-in, as pip has installed it, and a client of it.
pub fn cuda() -> Result<(PathBuf, Client)> {
    let folders = PACKAGES.lock().clone().unwrap_or_else(packages_of_python);
    let Some(folder) = folders.iter().find(|folder| folder.join(CUDA_PLUGIN).is_file()) else {
        bail!(
            NotFound: "the device `cuda` needs NVIDIA's plug-in, which is not among Python's packages: \
             run `pip install 'tritonia[cuda]'`, with Python 3.12 or later on Linux"
        )
    };
    keep_loaded(Path::new("libcuda.so.1")).map_err(|error| {
        let message =
            format_args!("the device `cuda` needs NVIDIA's driver, 580 or later: {error}");
        Error::of(ErrorKind::NotFound, message)
    })?;
    // The plug-in reports those that it needs and lacks.
    CUDA_LIBRARIES.iter().for_each(|name| drop(keep_loaded(&folder.join("nvidia").join(name))));
    let toolkit = Some(folder.join(CUDA_TOOLKIT)).filter(|toolkit| toolkit.is_dir());
    let flags = toolkit.map(|toolkit| ("xla_gpu_cuda_data_dir", toolkit.display().to_string()));
    // A simulation may need the GPU's memory too, so it is taken only as needed.
    let (path, switches) = (folder.join(CUDA_PLUGIN), [("preallocate", false)]);
    let client = Client::open(&path, &switches, flags.as_slice(), rank_on_node());
    Ok((path, client.map_err(|error| error.within("the device `cuda`"))?))
}

fn keep_loaded(library: &Path) -> Result<(), libloading::Error> {
    // SAFETY: NVIDIA's libraries are made to be loaded so.
    unsafe { Library::new(library) }.map(std::mem::forget)
}

/// Where `python3` finds packages, but for the working directory.
fn packages_of_python() -> Vec<PathBuf> {
    let script = "import sys; print(*filter(None, sys.path), sep='\\n')";
    let printed = Command::new("python3").args(["-c", script]).stdin(Stdio::null()).output();
    let printed = printed.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&printed).lines().map(PathBuf::from).collect()
}
