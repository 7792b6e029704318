//! Makes the Rust in the manual doctests.

macro_rules! pages {
    ($($name:ident = $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme = "../README.md",
    athena_files = "../docs/athena-files.md",
    clusters = "../docs/clusters.md",
    data = "../docs/data.md",
    derivatives = "../docs/derivatives.md",
    devices = "../docs/devices.md",
    graphs = "../docs/graphs.md",
    guide = "../docs/guide.md",
    jobs = "../docs/jobs.md",
    layers = "../docs/layers.md",
    line_searches = "../docs/line-searches.md",
    mace = "../docs/mace.md",
    models = "../docs/models.md",
    operators = "../docs/operators.md",
    pdes = "../docs/pdes.md",
    performance = "../docs/performance.md",
    solvers = "../docs/solvers.md",
    training = "../docs/training.md",
}
