//! Every kind of layer is reached with its keys, has the size that it should, trains and saves.

use tritonia::Tensor;
use tritonia::nn::Module;

use crate::folder::{Folder, assert_close, random};

/// Puts `layers` on samples of shape `input`. They must give `output` with `parameters` parameters.
#[track_caller]
fn check(input: &[usize], layers: &str, output: &[usize], parameters: usize) {
    let folder = Folder::new();
    let [input, output] = [input, output].map(|shape| [&[3], shape].concat());
    folder.save("x.npy", &random(0, input).abs().floor());
    folder.save("y.npy", &random(1, &output));
    let data = "data = { inputs = 'x.npy', targets = 'y.npy', test = { inputs = 'x.npy', targets = 'y.npy' } }";
    folder.write("job.toml", format!("{data}\nmodel.layers = [{layers}]"));
    folder.run("train job.toml --out run");
    assert_eq!(folder.metric("run", "parameters"), parameters as f64);
    let error = folder.predict("x.npy").cast(tritonia::DType::F64) - folder.array("y.npy");
    let loss = folder.metric("run", "test_loss");
    assert_close(&error.square().mean(), &Tensor::scalar(loss, error.dtype()), 1e-5 * loss);
}

#[test]
fn layers_on_grids() {
    let layers = "
        { kind = 'pad', padding = [[1, 0], 2], padding_mode = ['circular', 0.5] },
        { kind = 'conv', outputs = 4, size = [3, 1], groups = 2, dilation = 2, padding = 'full', padding_mode = 'reflect' },
        { kind = 'max_pool', size = 2, ceil = true },
        { kind = 'conv_transpose', outputs = 2, size = 2, stride = 2, output_padding = [1, 0], bias = false },
        { kind = 'drop_block', rate = 0.1, size = 3 },
        { kind = 'avg_pool', size = 3, stride = [2, 1], padding = 1, count_padding = false },
        { kind = 'upsample', factor = [1, 2], interpolation = 'linear' },
        { kind = 'channel_dropout', rate = 0.1 }";
    check(&[2, 6, 4], layers, &[2, 7, 16], (4 * 3 + 4) + 4 * 2 * 4);
    let layers = "
        { kind = 'upsample', size = [4, 4, 6] }, 'prelu',
        { kind = 'adaptive_max_pool', size = 3 }, { kind = 'adaptive_avg_pool', size = [1, 2, 3] },
        'global_max_pool', { kind = 'reshape', shape = [-1, 1] }, { kind = 'permute', order = [0, 2, 1] }";
    check(&[2, 2, 3, 4], layers, &[1, 2], 2);
}

#[test]
fn normalisations() {
    let layers = "
        { kind = 'batch_norm', momentum = 0.2, epsilon = 1e-3 }, { kind = 'group_norm', groups = 2 },
        { kind = 'instance_norm' }, { kind = 'layer_norm', axes = 2 }, { kind = 'rms_norm' }";
    check(&[4, 5], layers, &[4, 5], 8 + 8 + 40 + 5);
}

#[test]
fn layers_on_sequences() {
    let layers = "
        { kind = 'embedding', entries = 9, outputs = 4, name = 'words' },
        { kind = 'attention', heads = 2, causal = true, name = 'mixed' },
        { kind = 'add', from = ['words', 'mixed'] },
        { kind = 'elman', outputs = 3, hidden_activation = 'relu' },
        { kind = 'gru', outputs = 2, reverse = true },
        { kind = 'lstm', outputs = 1, last_only = true }";
    check(&[5], layers, &[1], 36 + 4 * 20 + 27 + 3 * 14 + 4 * 5);
}

#[test]
fn layers_on_vectors() {
    let layers = "
        { kind = 'linear', outputs = 2, weight_initialiser = { kind = 'he_normal', fan = 'out' }, bias_initialiser = 'zeros' },
        { kind = 'kan', outputs = 3, intervals = 4, degree = 2, range = [-3, 3] },
        { kind = 'gaussian_kan', outputs = 1 }";
    check(&[], layers, &[1], 4 + (9 + 6 * 6) + (4 + 3 * 8));
    let kinds = [
        "fixed_exponentials",
        "learned_exponentials",
        "cosine_filter",
        "orthogonal_basis",
        "gated_basis",
    ];
    let layers =
        kinds.map(|kind| format!("{{ kind = '{kind}', outputs = 4, modes = 2 }},")).concat();
    let own = 4 + 4 + 2 + (4 + 8) + (8 + 8 + 16 + 8) + 4;
    check(&[4], &(layers + "{ kind = 'mean_operator', outputs = 4 }"), &[4], 6 * 20 + own);
}

#[test]
fn a_dry_run_prints_the_layers_and_writes_nothing() {
    let folder = Folder::with_regression();
    let summary = folder.run("train job.toml --dry-run --set model.layers.0.outputs=5");
    assert!(summary.contains("[8, 5]") && summary.contains("26 values"), "{summary}");
    assert!(!folder.path("runs").exists());
}

/// Stores a layer as it was made.
fn untrained(folder: &Folder, layer: &str) {
    let data = "data = { inputs = 'x.npy', targets = 'y.npy' }\noptimiser.learning_rate = 0";
    let model = format!("model.layers = {{ kind = 'linear', {layer} }}");
    folder.write("job.toml", format!("dtype = 'f64'\ntrain.epochs = 1\n{data}\n{model}"));
    folder.run("train job.toml --out run --overwrite");
}

#[test]
fn activations_have_the_defaults_of_the_library() {
    let (folder, x) = (Folder::new(), random(0, [6, 3]) * 4.0);
    folder.save("x.npy", &x);
    folder.save("y.npy", &x);
    let names = "identity relu6 leaky_relu elu selu gelu_tanh swish mish softplus softsign sigmoid \
                 log_sigmoid hard_tanh sine piecewise gaussian";
    for name in names.split(' ') {
        let plain = "outputs = 3, bias = false, weight_initialiser = 'identity'";
        untrained(&folder, &format!("{plain}, activation = '{name}'"));
        folder.run("predict run/model.safetensors x.npy -o found.npy");
        let activation: tritonia::nn::Activation = name.parse().unwrap();
        assert_close(&folder.array("found.npy"), &activation.apply(&x), 1e-14);
    }
}

#[test]
fn initialisers_have_their_variances() {
    let folder = Folder::new();
    folder.save("x.npy", &random(0, [2, 50]));
    folder.save("y.npy", &random(1, [2, 150]));
    let mean_squares = [
        ("'default'", 1.0 / 150.0),
        ("'glorot_uniform'", 0.01),
        ("'glorot_normal'", 0.01),
        ("'he_uniform'", 0.04),
        ("'lecun_uniform'", 0.02),
        ("'lecun_normal'", 0.02),
        ("{ kind = 'constant', value = 0.5 }", 0.25),
    ];
    for (initialiser, expected) in mean_squares {
        untrained(&folder, &format!("outputs = 150, weight_initialiser = {initialiser}"));
        let found = folder.parameter("run", "0.weight").square().mean().item().unwrap();
        assert!((found / expected - 1.0).abs() < 0.06, "{initialiser}: {found}");
    }
}

#[test]
fn a_step_of_a_linear_layer_before_an_lstm_is_that_of_its_accumulated_pairs() {
    let folder = Folder::with_job(
        "
        dtype = 'f64'
        data = { inputs = 'x.npy', targets = 'y.npy' }
        optimiser = { kind = 'sgd', learning_rate = 0.5 }
        train = { epochs = 1, shuffle = false }
        [model]
        layers = [
            { kind = 'linear', outputs = 16, activation = 'tanh' },
            { kind = 'lstm', outputs = 16, last_only = true },
            { kind = 'linear', outputs = 1 },
        ]",
    );
    folder.save("x.npy", &random(0, [32, 10, 8]));
    folder.save("y.npy", &random(1, [32, 1]));
    folder.run("train job.toml --out whole");
    folder.run("train job.toml --out parts --set train.batch_size=2 --set train.accumulate=16");
    let [whole, parts] = ["whole", "parts"].map(|run| folder.model(run).flat_parameters().unwrap());
    assert_close(&whole, &parts, 1e-14);
}
