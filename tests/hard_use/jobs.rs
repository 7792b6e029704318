//! Fuzzes jobs, and tries their limits.

use std::fs;
use std::path::Path;

use tritonia::nn::Example;
use tritonia::{DType, Tensor, checked, job};

use crate::folder::Folder;
use crate::fuzz::{self, pick};

/// Every kind of layer that needs no graph, with its keys, after the shape of a sample for it.
const LAYERS: [(&[usize], &str); 3] = [
    (&[2, 6, 4], "
        'pad', padding = [[1, 0], 2], padding_mode = ['circular', 0.5]
        'conv', outputs = 4, size = [3, 1], groups = 2, dilation = 2, stride = 1, padding = 'full', padding_mode = 'reflect'
        'conv', outputs = 1, size = 2, dilation = 1, padding = 'same'
        'conv_transpose', outputs = 2, size = 2, stride = 2, dilation = 1, padding = 0, output_padding = [1, 0]
        'max_pool', size = 2, stride = 1, dilation = 1, padding = 1, ceil = true
        'avg_pool', size = 3, stride = [2, 1], padding = 1, padding_mode = 'replicate'
        'adaptive_avg_pool', size = [2, 3]
        'upsample', factor = [1, 2], interpolation = 'linear'
        'upsample', size = [4, 6], interpolation = 'fourier'
        'drop_block', rate = 0.1, size = 3
        'reshape', shape = [-1, 2]
        'permute', order = [0, 2, 1, 3]
        'softmax', axis = 1
        'batch_norm', momentum = 0.2, epsilon = 1e-3
        'group_norm', groups = 2
        'layer_norm', axes = 2
        'fourier', outputs = 2, modes = [2, 2]
        'fno', outputs = 1, modes = [2, 2], width = 2, depth = 1, projection = 2, padding = 0.25"),
    (&[3, 4], "
        'attention', heads = 2, causal = true, dropout = 0.1
        'embedding', entries = 9, outputs = 4
        'gru', outputs = 2, reverse = true
        'lstm', outputs = 1, last_only = true
        'concat', axis = 1, from = ['input', 'input']"),
    (&[4], "
        'linear', outputs = 2, weight_initialiser = { kind = 'orthogonal', scale = 1 }
        'linear', outputs = 2, weight_initialiser = { kind = 'uniform', range = [0, 1] }, bias_initialiser = { kind = 'normal', deviation = 1 }
        'kan', outputs = 3, intervals = 4, degree = 2, range = [-3, 3]
        'gaussian_kan', outputs = 1, intervals = 3
        'deep_onet', outputs = 1, branch = [3, 2], trunk = [2], from = ['input', 'input']
        'fixed_exponentials', outputs = 4, modes = 2
        'learned_exponentials', outputs = 4, modes = 2
        'cosine_filter', outputs = 4, modes = 2
        'gated_basis', outputs = 4, modes = 2
        'orthogonal_basis', outputs = 4, modes = 2"),
];

const TRAINING: [&str; 4] = [
    "train = { loss = { kind = 'huber', delta = 1, weight = 2 }, batch_size = 2, accumulate = 2, metrics = [{ kind = 'mae', output = 0 }] }",
    "optimiser = { betas = [0.9, 0.99], clip_value = [-1, 1], clip_norm = 1, schedule = [{ kind = 'cosine', length = 4 }, { kind = 'step', every = 2 }] }",
    "optimiser = { kind = 'sgd', momentum = 0.5, l1 = 0.1, schedule = [{ kind = 'warm_up', length = 2 }, { kind = 'inverse', decay = 1 }] }",
    "optimiser = { kind = 'lbfgs', history = 3 }",
];

#[test]
fn a_mutated_model_in_job_text_is_refused_or_takes_a_step() {
    let lines = |&(shape, lines): &(&'static [usize], &'static str)| {
        lines.trim().lines().map(move |line| (shape, line.trim()))
    };
    let layers: Vec<_> = LAYERS.iter().flat_map(lines).collect();
    fuzz::cases(400, |rng, folder| {
        let &(shape, layer) = pick(&layers, rng);
        let mut parts = [
            format!("model.layers = [{{ kind = {layer} }}, 'prelu']"),
            pick(&TRAINING, rng).to_string(),
        ];
        let part = &mut parts[usize::from(rng.below(5) == 0)];
        *part = String::from_utf8_lossy(&fuzz::text(&*part, rng)).into();
        let (text, shape) = (parts.join("\n"), [&[2], shape].concat());
        fs::write(folder.join("job.toml"), &text).unwrap();
        let step = || {
            let (mut program, mut training) =
                job::build(&text, &[Example::new(&shape, DType::F32)])?;
            let x = Tensor::ones(&shape, program.inputs()[0].dtype());
            let y = program.run(std::slice::from_ref(&x))?;
            let batch =
                tritonia::data::Dataset::batch(&tritonia::data::Arrays::new([x], y)?, &[0, 1])?;
            training.step(&mut program, &batch)
        };
        checked(step).is_ok()
    });
}

const SHAPES: &str = r#"model = { hidden = [2], harmonics = 1 }
train = { points = 8, candidates = 2, causal = { variable = "y", tolerance = 1 } }
[pde]
variables = { x = [-1, 1], y = [-1, 1] }
fields.u = { offset = 1, scale = 2 }
equation = { equation = "u_x = 2*y", weight = 1 }
domain = [
    { kind = "ball", name = "outer", centre = [0, 0], radius = 1 },
    { kind = "box", low = [0, 0], high = [0.2, 0.2], cut = true },
    { kind = "polygon", vertices = [[-0.5, 0], [-0.2, 0], [-0.3, 0.3]], cut = true },
]
conditions = [{ on = ["outer", "polygon"], equation = "u_n = 1", points = 4 }, { at = [0.5, 0.5], equation = "u = 1" }]
reference.u = "x"
"#;

#[test]
fn a_mutated_job_file_is_refused_or_runs() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/version_1");
    let job = |name: &str| fs::read_to_string(stored.join(format!("{name}.toml"))).unwrap();
    // How long a job runs is the user's to say, so it is set from outside.
    let one_epoch = "--set train.epochs=1";
    let jobs = [
        (job("trainer"), one_epoch),
        (job("graph"), one_epoch),
        (job("potential"), one_epoch),
        (job("pde"), "--set optimiser=[{steps=5}]"),
        (SHAPES.into(), "--set train.steps=1"),
    ];
    fuzz::cases(60, |rng, folder| {
        for name in ["table.csv", "points.csv", "vertices.csv", "edges.csv", "frames.xyz"] {
            fs::copy(stored.join(name), folder.join(name)).unwrap();
        }
        let (text, length) = pick(&jobs, rng);
        fs::write(folder.join("job.toml"), fuzz::text(text, rng)).unwrap();
        let dry = if rng.below(3) > 0 { "--dry-run" } else { "" };
        fuzz::command(&format!("train job.toml {length} {dry}"), folder)
    });
}

#[test]
fn jobs_past_the_limits_are_refused_with_the_place() {
    let folder = Folder::with_regression();
    let keys = |count: usize| (0..count).map(|n| format!("k{n} = 1\n")).collect::<String>();
    let cases = [
        (keys(100_000), "may have 1000000 bytes"),
        (keys(10_001), "line 10001: a table may have 10000 keys"),
        (format!("a = [{}]", "1,".repeat(10_001)), "`a` may have 10000 items, not 10001"),
        (format!("a = {}", "[".repeat(100_000)), "line 1: not valid TOML"),
        (format!("{}b = 1", "a.".repeat(100_000)), "line 1"),
        (format!("{} = [1]", "a".repeat(1000)), "a key may have 256 bytes"),
    ];
    for (text, phrase) in cases {
        folder.write("vast.toml", text);
        folder.refuses("train vast.toml", &["vast.toml", phrase]);
    }
    folder.refuses(&format!("train job.toml --set {}b=1", "a.".repeat(10_000)), &["256 bytes"]);
    folder.refuses_settings(
        "model.layers.0.outputs=1e12",
        &["`model.layers.0.outputs` must be at most 2147483647"],
    );
    folder.write("pde.toml", SHAPES);
    folder.refuses("train pde.toml --set train.points=2e9", &["points", "1 to 10000000"]);
    folder.run("train job.toml --out run");
    let along = "--along x.npy ".repeat(12);
    folder.refuses(&format!("grad run/model.safetensors x.npy -o g.npy {along}"), &["order 12"]);
}
