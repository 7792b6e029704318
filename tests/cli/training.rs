//! What the keys of `[train]`, `[optimiser]` and `[inverse_design]` do, against closed forms.

use tritonia::nn::Linear;
use tritonia::{DType, Input, Program, Rng, Tensor};

use crate::folder::{DIVERGED, Folder, assert_close, random};

/// One weight `w`, from 1, with inputs of 1 and targets of 0: the loss is `w^2`.
fn with_one_weight() -> Folder {
    let folder = Folder::with_job(
        r#"dtype = "f64"
        data.inputs = { file = "data.csv", columns = "x" }
        data.targets = { file = "data.csv", columns = "y" }
        model.layers = { kind = "linear", outputs = 1, bias = false, weight_initialiser = "ones" }
        optimiser = { kind = "sgd", learning_rate = 0.1 }"#,
    );
    folder.write("data.csv", "x,y,weight\n1,0,3\n1,0,0\n");
    folder
}

#[test]
fn optimiser_keys_give_the_steps_of_their_formulas() {
    let folder = with_one_weight();
    let cases = [
        ("", 1.0 - 0.1 * 2.0),
        ("optimiser.momentum=0.5 train.epochs=2", 0.8 - 0.1 * (0.5 * 2.0 + 1.6)),
        ("optimiser.momentum=0.5 optimiser.nesterov=true", 1.0 - 0.1 * 3.0),
        ("optimiser.weight_decay=0.5", 1.0 - 0.1 * 2.5),
        ("optimiser.l1=0.25 optimiser.decoupled_decay=0.5", 0.95 - 0.1 * 2.25),
        ("optimiser.clip_value=0.5", 0.95),
        ("optimiser.clip_value=[-9,1.5] optimiser.clip_norm=0.25", 0.975),
        ("optimiser.kind=adam optimiser.epsilon=2", 0.95),
        ("optimiser.kind=adamw", 0.999 - 0.1),
        ("optimiser.kind=rmsprop optimiser.alpha=0.75", 0.8),
        ("optimiser.kind=adagrad", 0.9),
        ("train.batch_size=1", 0.64),
        ("train.batch_size=1 train.accumulate=2", 0.8),
        ("train.loss=mae", 0.9),
        ("train.loss=mse train.loss.kind=huber train.loss.delta=0.5", 0.95),
        ("train.loss=mse train.loss.weight=0.5", 0.9),
        ("train.loss={kind='mse',weight=2,output_weights=[1.5]}", 0.4),
        ("train.loss={kind='binary_cross_entropy'}", 1.0 - 0.1 / (1.0 + (-1f64).exp())),
        ("data.weights={file='data.csv',columns='weight'}", 1.0 - 0.1 * 6.0),
    ];
    for (settings, expected) in cases {
        folder.train("run", settings);
        let found = folder.parameter("run", "0.weight").item().unwrap();
        assert!((found - expected).abs() < 1e-6, "`{settings}` gives {found}, not {expected}");
    }
}

#[test]
fn schedules_give_the_rates_of_their_formulas() {
    let folder = with_one_weight();
    // The history has the rate of each epoch's last step, and an epoch has two.
    let cases = [
        ("{kind='exponential',factor=0.5}", [1.0, 0.5, 0.25]),
        ("{kind='exponential',factor=0.5,per='step'}", [0.5, 0.125, 0.03125]),
        ("{kind='step',every=2}", [1.0, 1.0, 0.1]),
        ("{kind='inverse',decay=1}", [0.5, 0.25, 1.0 / 6.0]),
        ("cosine", [1.0, 3.0, 5.0].map(|step: f64| 0.5 + 0.5 * (30.0 * step).to_radians().cos())),
        ("[{kind='warm_up',length=4},{kind='cosine',per='epoch'}]", [0.5, 0.75, 0.25]),
        ("{kind='plateau',patience=0,threshold=0.99,factor=0.5}", [1.0, 1.0, 0.5]),
        ("{kind='plateau',patience=0,threshold=0.99,factor=0.5,epsilon=0.06}", [1.0; 3]),
    ];
    for (schedule, shares) in cases {
        folder.train(
            "run",
            &format!("train.epochs=3 train.batch_size=1 optimiser.schedule={schedule}"),
        );
        let rates = Tensor::vector(&folder.history("run", "learning_rate"));
        assert_close(&rates, &(Tensor::vector(&shares) * 0.1), 1e-12);
    }
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    let folder = with_one_weight();
    // The weight falls through 0.8 and 0.64, where these rows are fitted best, to 0.
    folder.write("held.csv", "y,x\n0.65,1\n");
    let held = "{inputs='held.csv',targets='held.csv'}";
    let stopping =
        "train.epochs=50 train.metrics=mae train.early_stopping.patience=3 train.tensorboard=true";
    folder.train("run", &format!("{stopping} data.validation={held} data.test={held}"));
    assert_eq!(folder.metrics("run")["ending"], "stopped_early");
    assert_eq!(["best_epoch", "epochs"].map(|name| folder.metric("run", name)), [2.0, 5.0]);
    for name in ["validation_mae", "test_mae"] {
        assert!((folder.metric("run", name) - 0.01).abs() < 1e-12);
    }
    assert!(folder.bytes("run/history.png").starts_with(b"\x89PNG"));
    assert_eq!(folder.path("run/tensorboard").read_dir().unwrap().count(), 1);

    folder.train(
        "run",
        &format!("{stopping} data.validation={held} train.early_stopping.restore_best=false"),
    );
    assert!((folder.metric("run", "validation_mae") - (0.65 - 0.8f64.powi(5))).abs() < 1e-12);
}

#[test]
fn a_classifier_learns_and_gives_scores() {
    let folder = Folder::with_regression();
    let labels = folder.array("x.npy").arg_max(1);
    folder.save("y.npy", &labels);
    folder.train(
        "run",
        "train.loss=cross_entropy train.metrics=accuracy train.epochs=60 model.layers.1.outputs=3",
    );
    let right = folder.predict("x.npy").arg_max(1).equal(&labels).to_vec::<bool>().unwrap();
    assert!(right.iter().filter(|&&right| right).count() >= 38);
    assert!(folder.metric("run", "accuracy") >= 0.95);
}

#[test]
fn a_model_file_trains_on_with_parts_frozen() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out first");
    let sources =
        ["model={file='first/model.safetensors'}", "model.weights=first/model.safetensors"];
    for source in sources {
        folder.train("run", &format!("{source} model.freeze=['0'] seed=5"));
        let moved =
            |path| (folder.parameter("run", path) - folder.parameter("first", path)).norm().item();
        assert!(moved("0.weight").unwrap() == 0.0 && moved("1.weight").unwrap() > 0.0);
        assert!(folder.metric("run", "loss") < folder.metric("first", "loss"));
    }
}

#[test]
fn an_onnx_model_of_a_fixed_batch_size_trains_on() {
    let folder = Folder::with_regression();
    let linear = Linear::new(3, 1, DType::F32, &mut Rng::new(0)).unwrap();
    let program = Program::trace(&linear, &[Input::new("x", [8, 3], DType::F32)]).unwrap();
    program.save(folder.path("net.onnx")).unwrap();
    let settings = "model={file='net.onnx'} data.validation=0.2 data.test=0.2 optimiser.kind=sgd";
    folder.train("run", &format!("{settings} optimiser.learning_rate=0.2 train.epochs=40"));
    assert_close(&folder.predict("x.npy"), &folder.array("y.npy"), 1e-9);
    let line = "train job.toml --set model={file='net.onnx'} --set optimiser.learning_rate=1e200";
    assert!(folder.ends(line, DIVERGED).contains("learning rate"));
}

#[test]
fn a_graph_of_layers_joins_inputs_and_splits_into_outputs() {
    let folder = Folder::with_job(
        r#"[data]
        inputs = [{ file = "a.npy", name = "a" }, { file = "b.npy", name = "b" }]
        targets = ["sum.npy", "twice.npy"]
        [model]
        layers = [
            { kind = "concat", from = ["a", "b"] },
            { kind = "linear", outputs = 1, name = "sum" },
            { kind = "multiply", from = ["a", "a"], name = "square", activation = { kind = "scale", factor = 2 } },
        ]
        outputs = ["sum", "square"]
        [train]
        loss = ["mse", { kind = "mae", weight = 0.5 }]
        metrics = { kind = "rmse", output = 1 }
        epochs = 150
        [optimiser]
        kind = "sgd"
        learning_rate = 0.2"#,
    );
    let (a, b) = (random(0, [16, 2]), random(1, [16, 3]));
    let (sum, product) = (a.sum_over(1) + b.sum_over(1), &a * &a);
    [("a.npy", &a), ("b.npy", &b), ("sum.npy", &sum), ("twice.npy", &(2.0 * &product))]
        .iter()
        .for_each(|(name, values)| folder.save(name, values));
    folder.train("run", "");
    assert!(folder.metric("run", "rmse_1") < 1e-6);
    folder.run("predict run/model.safetensors a.npy b.npy -o first.npy -o second.npy");
    assert_close(&folder.array("first.npy"), &sum.unsqueeze(1), 1e-3);
    assert_close(&folder.array("second.npy"), &(2.0 * product), 1e-5);
}

#[test]
fn inverse_design_finds_the_input_within_its_bounds() {
    let folder = with_one_weight();
    folder.train("run", "");
    folder.write(
        "design.toml",
        r#"model.file = "run/model.safetensors"
        optimiser = { kind = "sgd", learning_rate = 1 }
        inverse_design = { start = [[0], [0]], target = [[0.4], [4]], upper = 2, steps = 60 }"#,
    );
    folder.refuses("train design.toml --out run --resume", &["another run"]);
    folder.refuses("train design.toml --set optimiser.schedule=plateau", &["only steps"]);
    folder.run("train design.toml");
    assert_close(&folder.array("runs/design/design.npy"), &Tensor::matrix(&[[0.5], [2.0]]), 1e-6);
    assert_close(
        &folder.array("runs/design/prediction.npy"),
        &Tensor::matrix(&[[0.4], [1.6]]),
        1e-6,
    );
}
